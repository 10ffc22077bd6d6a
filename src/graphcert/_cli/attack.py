"""graphcert attack"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.folder import resumable
from graphcert._cli.method import CHOICES, MethodChoice, classifier_of_run, method_to_attack
from graphcert._cli.model import Found, find_model
from graphcert._cli.output import note, print_json, say, table
from graphcert._errors import GraphCertError, choices, probability
from graphcert._progress import step

if TYPE_CHECKING:
    from graphcert import Run
    from graphcert._attacks.findings import Findings
    from graphcert._evaluation.splitting import Pair
    from graphcert._methods.base import CertifiedClassifier
    from graphcert._tasks.task import Task
    from graphcert._threats.budget import Quotas

_ATTACKED = ("defended", "base", "both")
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
    classes: options.Classes = None,
    score_threshold: options.Threshold = None,
    takes: options.Takes = None,
    featurize: options.Featurize = None,
    target: Annotated[str, Option("--target", metavar="TARGET", help=_TARGET_HELP)] = "both",
    queries: Annotated[int | None, Option("--queries", min=1, help=_QUERIES_HELP)] = None,
    method: Annotated[str, Option("--method", metavar="METHOD", help=_METHOD_HELP)] = "auto",
    samples: Annotated[int, Option("--samples", min=1, help="Votes that confirm a find.")] = 10_000,
    alpha: Annotated[float, Option("--alpha", help="The chance of a false confirmation.")] = 0.01,
    seed: options.Seed = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: options.Device = None,
    json: options.Json = False,
    task: options.TaskOption = None,
    per_class: options.PerClass = None,
) -> None:
    """Search for flips that change a model's answers, and print its accuracy under attack."""
    from graphcert._attacks.api import carry_out
    from graphcert._attacks.log import refresh_report
    from graphcert._attacks.plan import METHODS, TARGETS, make_plan, regions_of
    from graphcert._engine.cluster import connect
    from graphcert._engine.engine import Engine
    from graphcert._evaluation.api import trained
    from graphcert._evaluation.splitting import check_split, data_for, pair_of_run, pairs_for
    from graphcert._noise.noise import checked_seed
    from graphcert._results.settings import DataSplit
    from graphcert._results.storage.reading import load_run
    from graphcert._tasks.resolving import task_for
    from graphcert._threats import support
    from graphcert._threats.budget import parse_budget

    # Fail before the long work, not after it.
    for flag, given, known in (("--target", target, _ATTACKED), ("--method", method, METHODS)):
        if given not in known:
            raise GraphCertError(f"{flag} cannot be {given!r}. {choices(given, known)}")
    probability(alpha, "--alpha", strict=True)
    budgets = [parse_budget(text) for text in dict.fromkeys(budget or ())]
    stored = None if run is None else load_run(run)
    seed = checked_seed(stored.seed if seed is None and stored else seed)
    if stored:
        support.require(support.ATTACK, stored._method.task)
        found = _model_of_run(stored, model)
        asked = task_for(task or stored._method.task, found.model)
    else:
        found = find_model(model or task_for(task).default_model)
        asked = task_for(task, found.model)
    support.require(support.ATTACK, asked)
    check_split(split := DataSplit(per_class=per_class), asked, found.model)
    found.check_classes(classes)
    found = found.of_molecules(takes, featurize).with_threshold(score_threshold, asked)
    if stored:
        choice, usual = (
            CHOICES[stored._method.name](regions_of(stored)),
            stored._method.budget_asked(),
        )
    else:
        choice, usual = method_to_attack(found, asked, noise, classes, budgets), None
    classifier = choice.classifier(found)
    budgets = budgets or [dict(usual or found.budget or {classifier._regions._threat.main_key: 1})]
    for each in budgets:
        classifier._regions._threat.check_budget(each)
    # The undefended model may be the classifier itself.
    defends = target != "base" or choice.is_the_model
    if defends:
        TARGETS[classifier._method_name].preview(classifier, samples, alpha)

    dataset = data_for(asked, found.model, data.load(), per_class, seed)
    if stored:
        classifier = classifier_of_run(stored, found, dataset, noise, classes)
        pair = pair_of_run(stored, classifier, dataset)
    else:
        classifier = choice.classifier(found, dataset, classes)
        (pair,) = pairs_for(found.model, asked, dataset, split, seed)
        if found.untrained and defends:
            classifier = trained(classifier, pair, seed, device=device)
    attacked: dict[str, dict[str, Any]] = {}
    if defends:
        attacked[choice.adjective] = {"model": classifier, "noise": None, "classes": None}
    if target != "defended" and not choice.is_the_model:
        if not found.deterministic:
            raise GraphCertError(
                "A random model has no one answer to change. Use --target defended."
            )
        balanced = stored is not None and stored.settings.balanced
        attacked["base"] = _undefended(classifier, pair, seed, balanced, device)
    settings: dict[str, Any] = {"method": method, "samples": samples, "alpha": alpha, "seed": seed}
    graphs = pair.test[:limit]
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
        if not choice.is_random:
            del settings["samples"], settings["alpha"]
        print_json({**settings, "graphs": len(graphs), "budgets": documents})
    else:
        say(
            f"Data:   {len(graphs):,} {graphs._noun}s"
            + (f" of {graphs.name}" if graphs.name else "")
        )
        say(f"Model:  {classifier.model!r}")
        for title, fact in choice.facts(classifier).items():
            say(f"{title}:  {fact}")
        say(f"Search: {method}, seed {seed}")
        _print(results, certified, choice, asked)
    if stored:
        note(f"The findings are stored in {run}.")
    if any(each.violations > each.allowed_violations for row in results for each in row.values()):
        if choice.is_random:
            note("FAILED: more certificates were broken than alpha allows for.")
        else:
            note("FAILED: certificates were broken.")
        raise Exit(1)


def _model_of_run(run: "Run", spec: str | None) -> Found:
    """--model, or else the model that the run keeps."""
    from graphcert._results.storage.manifests import MODEL

    assert run.folder is not None
    if spec is not None and not (found := find_model(spec)).untrained:
        return found
    if not (run.folder / MODEL).exists():
        raise GraphCertError(
            f"{run.folder} keeps no model. Give the file or the code of the model that it "
            "certified with --model."
        )
    if spec is not None:
        note(f"{spec} is not trained, so the model that the run keeps is attacked.")
    return find_model(str(run.folder / MODEL))


def _undefended(
    classifier: "CertifiedClassifier", pair: "Pair", seed: int, balanced: bool, device: str | None
) -> dict[str, Any]:
    """The same kind of model trained plainly; without training graphs, the model as it is."""
    from graphcert._evaluation.api import check_training
    from graphcert.models._builtin import BuiltIn

    model, classes, train = classifier.model, classifier._named_classes, pair.train
    if train is not None and isinstance(model, BuiltIn):
        check_training(model, train, device)
        note(f"Training {type(model).__name__} without a defence on {len(train):,} {train._noun}s.")
        plain = type(model)(**model.constructor_settings())
        model, classes = plain.fit(train, balanced=balanced, seed=seed), None
    return {"model": model, "noise": classifier._regions, "classes": classes}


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


def _certified(run: "Run | None", budget: "Quotas") -> float | None:
    from graphcert._report.notes import share_if_known

    return share_if_known(run, budget) if run else None


def _document(row: dict[str, "Findings"], run: "Run | None") -> dict[str, Any]:
    from graphcert._attacks.findings import row_of
    from graphcert._threats.budget import format_budget, has_share

    first = next(iter(row.values()))
    budget = first.budget
    return {
        "budget": format_budget(budget),
        **({"without_flips": first.without_flips} if has_share(budget) else {}),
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


def _print(
    results: list[dict[str, "Findings"]], run: "Run | None", choice: MethodChoice, task: "Task"
) -> None:
    from graphcert._report.notes import ANCHORED, floor_in_words, floor_of
    from graphcert._threats.budget import format_budget

    rows, adjective = [], choice.adjective
    for name, findings in (item for row in results for item in row.items()):
        proven = _certified(run, findings.budget) if name == adjective else None
        before, after, *counts = _summary(findings).values()
        shares = ["-" if share is None else f"{share:.3f}" for share in (before, proven, after)]
        rows.append([format_budget(findings.budget), name, *shares, *counts])
    say()
    shown = ["accuracy", "certified", "under attack", "broken", "robust", "not found", "abstained"]
    table(["budget", "model", *shown], rows, left=2)
    say()
    how = "tried or covered by a bound" if choice.is_the_model else "tried"
    say(f'"Robust" is exact: every graph within the budget was {how}. "Not found" proves nothing.')
    for findings in (next(iter(row.values())) for row in results):
        if idle := findings.without_flips:
            say(
                f"{format_budget(findings.budget)} is rounded down to no flip on {idle:,} of the "
                f"{len(findings):,} graphs, which count as they do without an attack."
            )
    if run and adjective in results[0]:
        budgets = [row[adjective].budget for row in results]
        certified = ((_certified(run, budget), floor_of(run, budget)) for budget in budgets)
        if any(share is not None and share < floor for share, floor in certified):
            say(floor_in_words(run))
        for findings in (row[adjective] for row in results):
            allowed = (
                f"; alpha allows for {findings.allowed_violations:.3g}" if choice.is_random else ""
            )
            say(
                f"Broken inside a certified budget at {format_budget(findings.budget)}: "
                f"{findings.violations}{allowed}."
            )
    for name, findings in results[-1].items():
        _print_examples(
            f"{name} model at {format_budget(findings.budget)}", findings, task.shares_graph
        )
    if any(findings.anchored for findings in results[0].values()):
        note(f"Note: {ANCHORED}" if run else "Note: each graph served as its own anchor.")


def _print_examples(title: str, findings: "Findings", by_name: bool) -> None:
    def spelt(pairs: list[tuple[Any, Any]], link: str) -> str:
        edges = [f"{u}{link}{v}" for u, v in pairs[:_FLIPS_SHOWN]]
        return ", ".join([*edges, f"{more} more"] if (more := len(pairs) - len(edges)) else edges)

    broken = [(i, finding) for i, finding in enumerate(findings) if finding.status == "broken"]
    if broken:
        say()
        say(f"Counterexamples for the {title} (--json lists all {len(broken):,}):")
        rows = [
            [f.graph.name if by_name else i, f"{f.prediction} -> {f.answer}"]
            + [spelt(pairs, "->" if f.graph.directed else "-") for pairs in (f.added, f.deleted)]
            for i, f in broken[:_EXAMPLES]
        ]
        titles = [findings._task.noun, "answer", "added", "deleted"]
        if findings._threat.of_molecules:
            titles[2:] = "edits", "counterexample"
            for row, (_, f) in zip(rows, broken, strict=False):
                row[2:] = "; ".join(f._edits_in_words), f._twin["counterexample"]
        if any(f.switched for _, f in broken[:_EXAMPLES]):
            titles.append("switched (node:column)")
            for row, (_, f) in zip(rows, broken, strict=False):
                row.append(spelt(f.switched, ":"))
        if not findings._threat.of_molecules and any(f.edits for _, f in broken[:_EXAMPLES]):
            titles.append("nodes")
            for row, (_, f) in zip(rows, broken, strict=False):
                row.append("; ".join(f._edits_in_words))
        table(titles, rows, left=len(titles))
