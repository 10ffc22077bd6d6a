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
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert import Run
    from graphcert._attacks.findings import Findings
    from graphcert._evaluation.splitting import Pair
    from graphcert._methods.base import CertifiedClassifier
    from graphcert._tasks.task import Task
    from graphcert._threats.budget import Quotas

# The certificates of each target, or under None those of the only one.
Runs = dict[str | None, "Run"]

_ATTACKED = ("defended", "base", "both")
_EXAMPLES, _FLIPS_SHOWN = 5, 6

_RUN_HELP = (
    "Attack the graphs and the classifier of this stored run, and store the findings "
    "there. If the run keeps no model, give --model."
)
_MODEL_HELP = "The model, as for certify. By default it is the one that --run keeps, or else WL."
_TARGET_HELP = (
    "What to attack: the certified classifier (defended), the undefended model (base), or both."
)
_QUERIES_HELP = (
    "The most changed graphs to try for each graph. The default is 1,000 against "
    "smoothing, 10,000 against a partition, and else 100,000."
)
_METHOD_HELP = (
    "How to search. With auto, it tries all candidates if they are few, and else guides "
    "the search. With random, it draws them."
)


@reads_data
def attack(
    data: Data,
    budget: options.Budgets = None,
    run: Annotated[Path | None, Option("--run", metavar="DIR", help=_RUN_HELP)] = None,
    noise: options.NoiseOption = None,
    model: Annotated[str | None, Option("--model", metavar="MODEL", help=_MODEL_HELP)] = None,
    code: options.Code = None,
    classes: options.Classes = None,
    score_threshold: options.Threshold = None,
    takes: options.Takes = None,
    featurize: options.Featurize = None,
    target: Annotated[str, Option("--target", metavar="TARGET", help=_TARGET_HELP)] = "both",
    queries: Annotated[int | None, Option("--queries", min=1, help=_QUERIES_HELP)] = None,
    method: Annotated[str, Option("--method", metavar="METHOD", help=_METHOD_HELP)] = "auto",
    samples: Annotated[
        int,
        Option(
            "--samples",
            min=1,
            help="The number of votes that confirm a find against a smoothed classifier.",
        ),
    ] = 10_000,
    alpha: Annotated[
        float, Option("--alpha", help="The largest chance that one such confirmation is false.")
    ] = 0.01,
    seed: options.Seed = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: options.Device = None,
    json: options.Json = False,
    task: options.TaskOption = None,
    per_class: options.PerClass = None,
) -> None:
    """Search for attacks that change a model's answers, and print its figures under attack.

    Certificates bound robust accuracy from below, and attacks bound it from above. The default
    budget is that of a saved defence or of a verification run, or else 1.

    A saved classifier or defence is attacked as it is. So is a model that was trained for a budget,
    unless you give --noise. Any other model is smoothed. If a built-in is trained on a split of
    DATA, the undefended model is the same kind, trained on the clean, whole graphs; otherwise it is
    your model as it is. A verified classifier is its own undefended model, and is attacked once.

    With --run, each find is checked against its graph's certificate, and the run's report shows the
    results. The same command resumes. It exits with 1 if more certificates are broken than chance
    allows for, which for verification and partitions is none.

    --json lists every finding. With several targets, its `budgets` has an entry for each budget and
    `target`.
    """
    from graphcert._attacks.api import carry_out
    from graphcert._attacks.log import refresh_report
    from graphcert._attacks.plan import METHODS, TARGETS, make_plans, regions_of
    from graphcert._engine.cluster import connect
    from graphcert._engine.engine import Engine
    from graphcert._evaluation.api import trained
    from graphcert._evaluation.splitting import check_split, data_for, pair_of_run, pairs_for
    from graphcert._noise.noise import checked_seed
    from graphcert._results.settings import DataSplit
    from graphcert._tasks.resolving import task_for
    from graphcert._threats.budget import parse_budget

    # Fail before the long work, not after it.
    for flag, given, known in (("--target", target, _ATTACKED), ("--method", method, METHODS)):
        if given not in known:
            raise GraphCertError(f"{flag} cannot be {given!r}. {choices(given, known)}")
    probability(alpha, "--alpha", strict=True)
    budgets = [parse_budget(text) for text in dict.fromkeys(budget or ())]
    runs = {} if run is None else _runs_in(run)
    stored = next(iter(runs.values()), None)
    seed = checked_seed(stored.seed if seed is None and stored else seed)
    named: dict[str, Any] = {"code": code, "takes": takes, "featurize": featurize}
    if stored:
        found = _model_of_run(stored, model, named)
        asked = task_for(task or stored._method.task, found.model)
    else:
        found = find_model(model or task_for(task).default_model, **named)
        asked = task_for(found.task(task), found.model)
    check_split(split := DataSplit(per_class=per_class), asked, found.model)
    found.check_classes(classes)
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

    dataset = data.load()
    if stored is None:
        found, asked, dataset = found.resolved(task, dataset, bool(data.targets), score_threshold)
    elif asked.target is None:
        found = found.with_threshold(score_threshold, asked)
    dataset = data_for(asked, found.model, dataset, per_class, seed)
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
    about: dict[str, Any] = {"graphs": graphs, "queries": queries, "task": asked}
    about["threshold"] = asked.threshold if asked.target is None else score_threshold
    about["run"] = runs if len(runs) > 1 else stored
    plans = [
        {name: make_plans(budget=b, **about, **v, **settings) for name, v in attacked.items()}
        for b in budgets
    ]
    with connect(scheduler) as client, resumable(run):
        engine = Engine(workers, client, device)
        results = [{name: carry_out(plan, engine) for name, plan in row.items()} for row in plans]
        with step("Making the report"):
            refresh_report(runs.values())

    by_chance = choice.by_chance(classifier)
    certified = {k: r[: len(graphs)] if len(graphs) < len(r) else r for k, r in runs.items()}
    if json:
        documents = [_document(*each) for row in results for each in _by_target(row, certified)]
        if not choice.is_random:
            del settings["samples"], settings["alpha"]
        print_json({**settings, "graphs": len(graphs), "budgets": documents})
    else:
        say(
            f"Data:   {counted(len(graphs), graphs._noun)}"
            + (f" of {graphs.name}" if graphs.name else "")
        )
        say(f"Model:  {classifier.model!r}")
        for title, fact in choice.facts(classifier).items():
            say(f"{title}:  {fact}")
        say(f"Search: {method}, seed {seed}")
        _print(results, certified, choice, asked, by_chance)
    if stored:
        note(f"The findings are stored in {run}.")
    if any(each.violations > each.allowed_violations for row in results for each in row.values()):
        if by_chance:
            note("FAILED: more certificates were broken than alpha allows for.")
        else:
            note("FAILED: certificates were broken.")
        raise Exit(1)


def _runs_in(folder: Path) -> Runs:
    from graphcert._results.storage.manifests import TasksManifest, kind_in
    from graphcert._results.storage.reading import load_run, load_tasks

    runs = load_tasks(folder).values() if kind_in(folder) is TasksManifest else [load_run(folder)]
    return {run._method.task.target: run for run in runs}


def _model_of_run(run: "Run", spec: str | None, named: dict[str, Any]) -> Found:
    """--model, or else the model that the run keeps."""
    from graphcert._attacks.plan import home_of
    from graphcert._results.storage.manifests import MODEL

    if spec is not None and not (found := find_model(spec, **named)).untrained:
        return found
    if not (kept := home_of(run) / MODEL).exists():
        raise GraphCertError(
            f"{run.folder} keeps no model. Give the file or the code of the model that it "
            "certified with --model."
        )
    if spec is not None:
        note(f"{spec} is not trained, so the model that the run keeps is attacked.")
    return find_model(str(kept), **named)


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


def _by_target(
    row: dict[str, "Findings"], runs: Runs
) -> list[tuple[dict[str, "Findings"], "Run | None"]]:
    """For each target, its findings against each model, and its run."""
    return [
        ({name: findings._by_target[target] for name, findings in row.items()}, runs.get(target))
        for target in next(iter(row.values()))._by_target
    ]


def _summary(findings: "Findings") -> dict[str, Any]:
    """Of one target."""
    from graphcert._attacks.findings import figure_of
    from graphcert._graphs.targets import scored_label

    labelled = any(scored_label(finding.graph) is not None for finding in findings)
    statuses, figure = [finding.status for finding in findings], figure_of(findings[0]._task)
    return {
        **{k: getattr(findings, k) if labelled else None for k in (figure, f"attacked_{figure}")},
        "broken": statuses.count("broken"),
        "robust": statuses.count("robust"),
        "not_found": statuses.count("not found"),
        "abstained": statuses.count("abstained"),
    }


def _certified(run: "Run | None", budget: "Quotas") -> float | None:
    """The figure that goes with that of `_summary`."""
    from graphcert._attacks.findings import figure_of
    from graphcert._report.notes import share_if_known
    from graphcert._results.figures import FIGURES, is_labelled

    if not run or run._task.has_accuracy:
        return share_if_known(run, budget) if run else None
    try:
        return FIGURES[figure_of(run._task)].value(run, budget) if is_labelled(run) else None
    except GraphCertError:  # The run says nothing of the budget.
        return None


def _document(row: dict[str, "Findings"], run: "Run | None") -> dict[str, Any]:
    from graphcert._attacks.findings import row_of
    from graphcert._threats.budget import format_budget, has_share

    first = next(iter(row.values()))
    budget = first.budget
    return {
        "budget": format_budget(budget),
        **({} if first[0].target is None else {"target": first[0].target}),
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
    results: list[dict[str, "Findings"]],
    runs: Runs,
    choice: MethodChoice,
    task: "Task",
    by_chance: bool,
) -> None:
    from graphcert._attacks.findings import figure_of
    from graphcert._report.notes import ANCHORED, floor_in_words, floor_of
    from graphcert._threats.budget import format_budget

    tables: dict[str, list[list[Any]]] = {}
    adjective, run = choice.adjective, next(iter(runs.values()), None)
    for row, own in (each for whole in results for each in _by_target(whole, runs)):
        for name, findings in row.items():
            proven = _certified(own, findings.budget) if name == adjective else None
            before, after, *counts = _summary(findings).values()
            shares = ["-" if share is None else f"{share:.3f}" for share in (before, proven, after)]
            about = [format_budget(findings.budget), *filter(None, [findings[0].target]), name]
            tables.setdefault(figure_of(findings[0]._task), []).append([*about, *shares, *counts])
    for figure, rows in tables.items():
        titles = ["budget", "target", "model"] if findings[0].target else ["budget", "model"]
        shown = [figure.replace("auc", "AUC"), "certified", "under attack"]
        shown += ["broken" if figure == "accuracy" else "moved", "robust", "not found", "abstained"]
        say()
        table([*titles, *shown], rows, left=len(titles))
    say()
    if tables.keys() != {"accuracy"}:
        say("Under attack, each graph counts with the worst value that was found for it.")
    how = "tried or covered by a bound" if choice.is_the_model else "tried"
    say(f'"Robust" is exact: every graph within the budget was {how}. "Not found" proves nothing.')
    for findings in (next(iter(row.values())) for row in results):
        if idle := findings.without_flips:
            say(
                f"{format_budget(findings.budget)} is rounded down to no flip on {idle:,} of the "
                f"{counted(len(findings) // len(findings._by_target), 'graph')}, which "
                f"{'counts as it does' if idle == 1 else 'count as they do'} without an attack."
            )
    if run and adjective in results[0]:
        budgets = [row[adjective].budget for row in results]
        certified = ((_certified(run, budget), floor_of(run, budget)) for budget in budgets)
        of_classes = not run._task.has_intervals
        if of_classes and any(share is not None and share < floor for share, floor in certified):
            say(floor_in_words(run))
        for findings in (row[adjective] for row in results):
            allowed = f"; alpha allows for {findings.allowed_violations:.3g}" if by_chance else ""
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

    def shown(answer: Any) -> Any:
        return f"{answer:.4g}" if isinstance(answer, float) and answer % 1 else answer

    each = (pair for own in findings._by_target.values() for pair in enumerate(own))
    broken = [(i, finding) for i, finding in each if finding.status == "broken"]
    if all(f.reached for _, f in broken):  # The largest moves first.
        broken.sort(key=lambda pair: -abs(pair[1].answer - pair[1].prediction))
    if broken:
        say()
        say(f"Counterexamples for the {title} (--json lists all {len(broken):,}):")
        rows = [
            [f.graph.name if by_name else i, f"{shown(f.prediction)} -> {shown(f.answer)}"]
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
        if broken[0][1].target is not None:
            titles.insert(1, "target")
            for row, (_, f) in zip(rows, broken, strict=False):
                row.insert(1, f.target)
        table(titles, rows, left=len(titles))
