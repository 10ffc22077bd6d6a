"""graphcert attack"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from graphcert._cli import model as choosing
from graphcert._cli import nodes, options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.folder import resumable
from graphcert._cli.output import note, print_json, say, table
from graphcert._errors import GraphCertError, choices, probability
from graphcert._progress import step

if TYPE_CHECKING:
    from graphcert import Run
    from graphcert._attacks.findings import Findings

_TARGETS = ("defended", "smoothed", "base", "both")
_EXAMPLES, _FLIPS_SHOWN = 5, 6

_RUN_HELP = "A stored run: attack its graphs and model, and store the findings beside it."
_MODEL_HELP = "As for certify. By default the model that the run keeps, or else WL."
_TARGET_HELP = "defended (the classifier that is certified), base (the undefended model) or both."
_QUERIES_HELP = (
    "Changed graphs to try for each graph. By default 1000 if smoothed, 10000 if partitioned, "
    "else 100000."
)
_METHOD_HELP = "auto (all candidates if they are few, else a guided search) or random."


@reads_data
def attack(
    data: Data,
    budget: options.Budgets = None,
    run: Annotated[Path | None, Option("--run", metavar="DIR", help=_RUN_HELP)] = None,
    noise: options.NoiseOption = None,
    model: Annotated[str | None, Option("--model", metavar="MODEL", help=_MODEL_HELP)] = None,
    classes: choosing.ClassesOption = None,
    score_threshold: choosing.ThresholdOption = None,
    target: Annotated[str, Option("--target", metavar="TARGET", help=_TARGET_HELP)] = "both",
    queries: Annotated[int | None, Option("--queries", min=1, help=_QUERIES_HELP)] = None,
    method: Annotated[str, Option("--method", metavar="METHOD", help=_METHOD_HELP)] = "auto",
    samples: Annotated[int, Option("--samples", min=1, help="Votes that confirm a find.")] = 10_000,
    alpha: Annotated[float, Option("--alpha", help="The chance of a false confirmation.")] = 0.01,
    seed: options.Seed = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: choosing.DeviceOption = None,
    json: options.Json = False,
    task: nodes.TaskOption = None,
    per_class: nodes.PerClassOption = None,
) -> None:
    """Search for flips that change a model's answers, and print its accuracy under attack."""
    from graphcert import Partitioned, Smoothed
    from graphcert._attacks.campaign import carry_out
    from graphcert._attacks.log import refresh_report
    from graphcert._attacks.plan import METHODS, make_plan
    from graphcert._attacks.same_run import proof_of, regions_of
    from graphcert._attacks.targets.smoothed import warn_unless_enough_to_confirm
    from graphcert._cli import victims
    from graphcert._engine.cluster import connect
    from graphcert._engine.engine import Engine
    from graphcert._noise.noise import checked_seed
    from graphcert._results.method import METHODS as PROOFS
    from graphcert._results.proofs.verification import Verification
    from graphcert._results.storage.reading import load_run
    from graphcert._threats.budget import parse_budget

    # Fail before the long work, not after it.
    for flag, given, known in (("--target", target, _TARGETS), ("--method", method, METHODS)):
        if given not in known:
            raise GraphCertError(f"{flag} cannot be {given!r}. {choices(given, known)}")
    probability(alpha, "--alpha", strict=True)
    budgets = [parse_budget(text) for text in dict.fromkeys(budget or ())]
    stored = None if run is None else load_run(run)
    seed = checked_seed(stored.seed if seed is None and stored else seed)
    if stored:
        found, regions = victims.find_for_run(stored, model), regions_of(stored)
        found = found.for_task(task or stored._method.task.name, per_class).of_classes("attack")
    else:
        found = victims.find_alone(
            model or (nodes.MODEL if task == "node" else None), noise, classes
        )
        found = found.for_task(task, per_class).of_classes("attack")
        own = found.classifier
        regions = own._regions if own else choosing.choose_noise(found, noise)
    found = found.with_threshold(score_threshold)
    if not budgets and stored and isinstance(stored._method, Verification):
        budgets = [dict(stored._method.budget)]
    budgets = budgets or [found.budget or {"any": 1}]
    for each in budgets:
        regions._threat.check_budget(each)

    smooths = stored._method.noise is not None if stored else found.classifier is None
    if smooths and target != "base":
        smoothed = Smoothed(found.model, regions, deterministic=found.deterministic)
        warn_unless_enough_to_confirm(smoothed, samples, alpha)

    dataset = found.data(data.load(), per_class, seed)
    if stored:
        victim = victims.of_run(stored, found, dataset, noise, classes)
    elif found.classifier:
        victim = victims.Victim(found.classifier, *choosing.for_trained(found.model, dataset))
    elif target == "base" and found.untrained:
        # The undefended model is trained below, and nobody needs the one trained with noise.
        split = choosing.held_out(dataset, options.TEST_SHARE, seed)
        victim = victims.Victim(choosing.smooth(found, dataset, noise, classes), *split)
    else:
        victim = victims.Victim(
            *choosing.choose_model(found, dataset, noise, seed, classes, device)
        )
    classifier = victim.classifier
    adjective = PROOFS[proof_of(classifier)].adjective
    if target == "smoothed" != adjective:
        raise GraphCertError(f"This classifier is {adjective}. Use --target defended.")
    attacked: dict[str, dict[str, Any]] = {}
    # A verified classifier is its base model.
    if target != "base" or adjective == "verified":
        attacked[adjective] = {"model": classifier, "noise": None, "classes": None}
    if target in ("base", "both") and adjective != "verified":
        attacked["base"] = victims.undefended(victim, seed, device)
    settings: dict[str, Any] = {"method": method, "samples": samples, "alpha": alpha, "seed": seed}
    graphs = victim.test[:limit]
    plans = [
        {
            name: make_plan(graphs=graphs, budget=b, run=stored, queries=queries, **v, **settings)
            for name, v in attacked.items()
        }
        for b in budgets
    ]
    with connect(scheduler) as client, resumable(run):
        engine = Engine(workers, client, device)
        results = [{name: carry_out(plan, engine) for name, plan in row.items()} for row in plans]
        with step("Making the report"):
            refresh_report(stored)

    certified = stored[: len(graphs)] if stored and len(graphs) < len(stored) else stored
    if json:
        documents = [_document(row, certified) for row in results]
        if adjective != "smoothed":
            del settings["samples"], settings["alpha"]
        print_json({**settings, "graphs": len(graphs), "budgets": documents})
    else:
        say(
            f"Data:   {len(graphs):,} {graphs._noun}s"
            + (f" of {graphs.name}" if graphs.name else "")
        )
        say(f"Model:  {classifier.model!r}")
        if isinstance(classifier, Smoothed):
            say(f"Noise:  {classifier.noise}")
        elif isinstance(classifier, Partitioned):
            say(f"Parts:  {classifier._method}")
        say(f"Search: {method}, seed {seed}")
        _print(results, certified, adjective)
    if stored:
        note(f"The findings are stored in {run}.")
    if any(each.violations > each.allowed_violations for row in results for each in row.values()):
        if adjective == "smoothed":
            note("FAILED: more certificates were broken than alpha allows for.")
        else:
            note("FAILED: certificates were broken.")
        raise Exit(1)


def _summary(findings: "Findings") -> dict[str, Any]:
    from graphcert._graphs.targets import scored_label

    labelled = any(scored_label(finding.graph) is not None for finding in findings)
    statuses = [finding.status for finding in findings]
    return {
        "accuracy": findings.accuracy if labelled else None,
        "attacked_accuracy": findings.attacked_accuracy if labelled else None,
        "broken": statuses.count("broken"),
        "robust": statuses.count("robust"),
        "not_found": statuses.count("not found"),
        "abstained": statuses.count("abstained"),
    }


def _certified(run: "Run | None", budget: Mapping[str, float]) -> float | None:
    from graphcert._report.summary import share_if_known

    return share_if_known(run, budget) if run else None


def _document(row: dict[str, "Findings"], run: "Run | None") -> dict[str, Any]:
    from graphcert._attacks.findings import row_of
    from graphcert._threats.budget import format_budget

    budget = next(iter(row.values())).budget
    return {
        "budget": format_budget(budget),
        "certified": _certified(run, budget),
        **{
            name: {
                **_summary(findings),
                "anchored": findings.anchored,
                "violations": findings.violations,
                "allowed_violations": findings.allowed_violations,
                "findings": [row_of(finding) for finding in findings],
            }
            for name, findings in row.items()
        },
    }


def _print(results: list[dict[str, "Findings"]], run: "Run | None", adjective: str) -> None:
    from graphcert._report.summary import ANCHORED, floor_in_words, floor_of
    from graphcert._threats.budget import format_budget

    rows = []
    for name, findings in (item for row in results for item in row.items()):
        proven = _certified(run, findings.budget) if name == adjective else None
        before, after, *counts = _summary(findings).values()
        shares = ["-" if share is None else f"{share:.3f}" for share in (before, proven, after)]
        rows.append([format_budget(findings.budget), name, *shares, *counts])
    say()
    shown = ["accuracy", "certified", "under attack", "broken", "robust", "not found", "abstained"]
    table(["budget", "model", *shown], rows, left=2)
    say()
    how = "tried or covered by a bound" if adjective == "verified" else "tried"
    say(f'"Robust" is exact: every graph within the budget was {how}. "Not found" proves nothing.')
    if run and adjective in results[0]:
        budgets = [row[adjective].budget for row in results]
        certified = ((_certified(run, budget), floor_of(run, budget)) for budget in budgets)
        if any(share is not None and share < floor for share, floor in certified):
            say(floor_in_words(run))
        for findings in (row[adjective] for row in results):
            allowed = f"; alpha allows for {findings.allowed_violations:.3g}"
            say(
                f"Broken inside a certified budget at {format_budget(findings.budget)}: "
                f"{findings.violations}{allowed * (adjective == 'smoothed')}."
            )
    for name, findings in results[-1].items():
        _print_examples(f"{name} model at {format_budget(findings.budget)}", findings)
    if any(findings.anchored for findings in results[0].values()):
        note(f"Note: {ANCHORED}" if run else "Note: each graph served as its own anchor.")


def _print_examples(title: str, findings: "Findings") -> None:
    def spelt(pairs: list[tuple[Any, Any]], link: str) -> str:
        edges = [f"{u}{link}{v}" for u, v in pairs[:_FLIPS_SHOWN]]
        return ", ".join(edges + [f"{len(pairs) - len(edges)} more"] * (len(pairs) > len(edges)))

    broken = [(i, finding) for i, finding in enumerate(findings) if finding.status == "broken"]
    if broken:
        say()
        say(f"Counterexamples for the {title} (--json lists all {len(broken):,}):")
        rows = [
            [f.graph.name if findings._noun == "node" else i, f"{f.prediction} -> {f.answer}"]
            + [spelt(pairs, "->" if f.graph.directed else "-") for pairs in (f.added, f.deleted)]
            for i, f in broken[:_EXAMPLES]
        ]
        titles = [findings._noun, "answer", "added", "deleted"]
        if any(f.switched for _, f in broken[:_EXAMPLES]):
            titles.append("switched (node:column)")
            for row, (_, f) in zip(rows, broken, strict=False):
                row.append(spelt(f.switched, ":"))
        if any(f.edits for _, f in broken[:_EXAMPLES]):
            titles.append("nodes")
            for row, (_, f) in zip(rows, broken, strict=False):
                row.append("; ".join(f._edits_in_words))
        table(titles, rows, left=len(titles))
