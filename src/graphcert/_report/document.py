"""A summary as the document that --json prints."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from graphcert._report import notes
from graphcert._report.budgets import own_radii
from graphcert._report.summary import Summary
from graphcert._results.evaluation import Evaluation
from graphcert._results.figures import (
    ACCURACY,
    BALANCED,
    CERTIFIED,
    CONFIDENCE,
    NO_ATTACK,
    Figure,
    Spread,
    is_labelled,
    labelled_count,
)
from graphcert._results.results import Results
from graphcert._threats.budget import Quotas, format_budget, has_share

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate

Document = dict[str, Any]


def document(summary: Summary) -> Document:
    found = _settings(summary) | _in_detail(summary) if summary.is_detailed else _of_runs(summary)
    folds, shares = summary.evaluation._folds, filter(has_share, _budgets(summary))
    idle = {format_budget(budget): notes.without_flips(folds, budget) for budget in shares}
    found = {"answer": str(summary.opening), **found}
    found["is_floor"] = summary.evaluation._is_floor
    if summary.task.shares_graph:
        found |= {"budgets_spent": "on each node anew", "shared": _shared(summary)}
    if summary.run._method.threat.of_molecules:
        found["breaking_edits"] = dict(summary.edit_counts)
    return found | ({"without_flips": idle} if idle else {})


def _budgets(summary: Summary) -> list[Quotas]:
    return summary.from_no_attack(summary.answered)


def _shared(summary: Summary) -> Document | None:
    if (shared := summary.evaluation._shared) is None:
        return None
    return {
        "budget": format_budget(shared.budget),
        "flips": notes.shared_flips(summary.evaluation),
        "accuracy" if is_labelled(summary.run) else "certified": shared.mean,
        "floor": shared.floor and shared.floor.mean,
        "below_floor": shared.is_below_floor(ACCURACY),
    }


def _of_runs(summary: Summary) -> Document:
    evaluation = summary.evaluation
    # Without intervals each fold may have its own proof, so the settings are with its run.
    found = _settings(summary) if summary.task.has_intervals or not summary.has_folds else {}
    if summary.has_folds:
        found |= {
            "folds": len(evaluation._folds),
            "seed": summary.run.seed,
            "folder": evaluation.folder,
            "anchored": evaluation.anchored,
            "interval": {"method": "Nadeau-Bengio corrected t", "confidence": CONFIDENCE},
        }
    found |= _figures(summary)
    if summary.task.has_intervals:
        known = filter(evaluation._knows, _budgets(summary))
        found["unbounded"] = {format_budget(b): notes.unbounded_count(evaluation, b) for b in known}
    found |= {"guarantees": summary.guarantees, "warnings": summary.cautions}
    if not evaluation.targets:
        return found | _runs(summary)
    leads = {name: lead for lead in summary.leads for name in evaluation._having(lead)}
    found["tasks"] = {}
    for name, target in evaluation.targets.items():
        own, remark = Summary(target, summary.answered), notes.why_missing(target, leads[name])
        found["tasks"][name] = {**_figures(own), "remark": remark or None, **_runs(own)}
        found["tasks"][name]["is_floor"] = target._is_floor
    return found


def _settings(summary: Summary) -> Document:
    evaluation, run, task = summary.evaluation, summary.run, summary.task
    found: Document = {
        "method": run._method.name,
        "task": "tasks" if evaluation.targets else task.name,
    }
    keys = ["model", "data", "samples", "alpha", "seed"]
    if summary.is_detailed:
        keys += ["until", "baselines"]
    found |= {key: getattr(run.settings, key) for key in keys}
    found |= {"graphs": sum(map(len, evaluation._folds)), **run._description.document()}
    verdicts = {format_budget(b): run._description.verdicts(b) for b in _budgets(summary)}
    if any(verdicts.values()):
        found["verdicts"] = verdicts
    return found | {"anchored": evaluation.anchored}


def _figures(summary: Summary) -> Document:
    """Over folds, each number has its mean, deviation and the folds' own."""
    evaluation = summary.evaluation

    def number(spread: Spread | None) -> Document | float | None:
        if spread is None or not summary.has_folds:
            return spread and spread.mean
        return {"mean": spread.mean, "sd": spread.sd, "folds": spread.each}

    def at(figure: Figure, budget: Quotas) -> Document:
        reading = evaluation._reading(figure, budget)
        found: Document = {"value": number(reading.value), "floor": number(reading.floor)}
        if summary.has_folds:
            found |= {"difference": number(reading.difference), "interval": reading.interval}
        return found | {"below_floor": reading.is_below_floor(figure)}

    figures = {
        figure.key: {format_budget(budget): at(figure, budget) for budget in _budgets(summary)}
        for figure in summary.figures
    }
    if not summary.task.has_intervals:
        return {"figures": figures}
    plain = {
        figure.name.lower(): number(evaluation._reading(figure, NO_ATTACK).value)
        for lead in summary.leads
        for figure in lead.uncertified
    }
    return {"uncertified": plain, "figures": figures}


def _runs(summary: Summary) -> Document:
    """Of one target: each fold's."""
    runs = summary.evaluation.runs
    if not summary.task.has_intervals:
        if not summary.has_folds:
            return _certificates(runs[0])
        return {"runs": [document(Summary(Evaluation([run]), summary.answered)) for run in runs]}
    each = [_intervals(run, summary) for run in runs]
    own = {"runs": each} if summary.has_folds else each[0]
    return {"classes": summary.task.classes or None, **own}


def _intervals(run: Results, summary: Summary) -> Document:
    named = {format_budget(budget): budget for budget in _budgets(summary)}
    return {
        "labelled": labelled_count(run),
        "baselines": {f.key: found for f in summary.figures if (found := f.baselines(run))},
        "certificates": [_certificate(c, value=c.value, **_ends(c, named)) for c in run],
    }


def _ends(certificate: "Certificate", named: Mapping[str, Quotas]) -> Document:
    found: Document = {"intervals": {name: certificate.interval(b) for name, b in named.items()}}
    cells = certificate._method.description.end_cells
    ends = {
        name: own for name, b in named.items() if b != NO_ATTACK and (own := cells(certificate, b))
    }
    return found | ({"ends": ends} if ends else {})


def _in_detail(summary: Summary) -> Document:
    evaluation, run, labelled = summary.evaluation, summary.run, is_labelled(summary.run)
    named = {format_budget(budget): budget for budget in _budgets(summary)}
    known = {name: budget for name, budget in named.items() if evaluation._knows(budget)}

    def shares(figure: Figure) -> dict[str, float]:
        return {name: evaluation._reading(figure, budget).mean for name, budget in known.items()}

    def below(figure: Figure) -> list[str]:
        return [
            n for n, b in known.items() if evaluation._reading(figure, b).is_below_floor(figure)
        ]

    figure, key = (ACCURACY, "certified_accuracy") if labelled else (CERTIFIED, "certified")
    found: Document = {
        "accuracy": run.accuracy if labelled else None,
        "abstentions": run.abstentions,
        key: dict.fromkeys(named) | shares(figure),
        "below_floor": below(figure),
    }
    if BALANCED in summary.figures:
        found["balanced"] = {
            "accuracy": notes.clean_share(run, BALANCED),
            "certified_accuracy": shares(BALANCED),
            "baselines": run.balanced_baselines,
            "below_floor": below(BALANCED),
        }
        found["certified_by_class"] = {n: run.certified_by_class(b) for n, b in known.items()}
    found |= {"guarantee": summary.guarantees[0], "warnings": summary.cautions}
    return found | _certificates(run)


def _certificates(run: Results) -> Document:
    own, pairs = run._description.certificate_document, zip(run, own_radii(run), strict=True)
    return {"certificates": [_certificate(c, **own(c) | radius) for c, radius in pairs]}


def _certificate(certificate: "Certificate", **own: object) -> Document:
    found = {key: getattr(certificate, key) for key in ("name", "y", "prediction")}
    return found | own | certificate._place
