"""A run as a table or as JSON."""

from collections.abc import Sequence
from typing import Any

from graphcert._cli.output import note, say
from graphcert._report import summary, verdicts
from graphcert._report.terminal import run_text
from graphcert._results.certificate import Certificate
from graphcert._results.figures import BALANCED, is_labelled
from graphcert._results.proofs.verification.proof import Verdicts
from graphcert._results.results import Results
from graphcert._results.rows import place_of
from graphcert._results.tally import Tally
from graphcert._threats.budget import Budget, format_budget
from graphcert._threats.pairs.toml import spelling

_SETTINGS = ("model", "data", "samples", "alpha", "seed", "until", "baselines")


def print_run(run: Results, budgets: Sequence[Budget], balanced: bool = False) -> None:
    say(run_text(run, budgets, balanced))


def print_cautions(run: Results) -> None:
    for caution in summary.cautions(run):
        note(f"Note: {caution}")


def run_document(run: Results, budgets: Sequence[Budget]) -> dict[str, Any]:
    labelled = is_labelled(run)
    measure = "certified_accuracy" if labelled else "certified"
    method, knows = run._method, Tally(run).knows
    shares = {
        format_budget(b): summary.certified_share(run, b) if knows(b) else None for b in budgets
    }
    floors = {format_budget(budget): summary.floor_of(run, budget) for budget in budgets}
    return {
        "method": method.name,
        **({} if method.task.noun == "graph" else {"task": method.task.name}),
        **{key: getattr(run.settings, key) for key in _SETTINGS},
        "graphs": len(run),
        "noise": method.noise and [spelling(region) for region in method.noise.regions],
        **({} if method.noise else _without_noise(run, budgets)),
        "anchored": run.anchored,
        "accuracy": run.accuracy if labelled else None,
        "abstentions": run.abstentions,
        measure: shares,
        "below_floor": [
            b for b, share in shares.items() if share is not None and share < floors[b]
        ],
        **(_by_class(run, [b for b in budgets if knows(b)]) if labelled else {}),
        "guarantee": summary.guarantee(run),
        "warnings": summary.cautions(run),
        "certificates": [_certificate_document(certificate) for certificate in run],
    }


def _by_class(run: Results, budgets: Sequence[Budget]) -> dict[str, Any]:
    named = {format_budget(budget): budget for budget in budgets}
    shares = {name: BALANCED.value(run, budget) for name, budget in named.items()}
    below = [n for n, b in named.items() if BALANCED.is_worse(shares[n], BALANCED.floor(run, b))]
    return {
        "balanced": {
            "accuracy": summary.clean_share(run, BALANCED),
            "certified_accuracy": shares,
            "baselines": run.balanced_baselines,
            "below_floor": below,
        },
        "certified_by_class": {name: run.certified_by_class(b) for name, b in named.items()},
    }


def _without_noise(run: Results, budgets: Sequence[Budget]) -> dict[str, Any]:
    document = run._method.stored()
    if (asked := run._method.budget_asked()) is not None:
        document["budget"] = format_budget(asked)
        document["verdicts"] = {format_budget(b): verdicts.counts(run, b) for b in budgets}
    return document


def _certificate_document(certificate: Certificate) -> dict[str, Any]:
    def fields(*names: str) -> dict[str, Any]:
        own = {name: getattr(certificate, name) for name in ("name", "y", "prediction", *names)}
        return own | place_of(certificate)

    if certificate._method.noise is not None:
        return fields("votes", "samples", "p_lower", "p_upper")
    if not isinstance(proof := certificate._proof, Verdicts):
        return {**fields("votes"), "radius": certificate.radius("any")}
    verdict, found = proof.verdict(proof.budget), next(iter(proof.breaks), None)
    added, deleted = found.by_ids(proof.graph) if found and proof.graph else (None, None)
    return {
        **fields(),
        "verdict": verdict,
        "reason": proof.check(proof.budget).reason if verdict == "open" else None,
        "answer": found and found.answer,
        # By position, and then by node id.
        "flips": found and found.flips,
        "added": added,
        "deleted": deleted,
        **({"edits": [edit._asdict() for edit in found.edits]} if found and found.edits else {}),
    }
