"""graphcert attack"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from graphcert._cli import model as choosing
from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.output import note, print_json, say, table
from graphcert._errors import GraphCertError, choices, probability

if TYPE_CHECKING:
    from graphcert import Dataset, Run
    from graphcert._attacks.findings import Findings

_TARGETS = ("smoothed", "base", "both")
_EXAMPLES, _FLIPS_SHOWN = 5, 6

_RUN_HELP = "A stored run: attack its graphs and model, and store the findings beside it."
_MODEL_HELP = "As for certify. By default the model that the run keeps, or else WL."
_TARGET_HELP = "smoothed, base (the undefended model) or both."
_QUERIES_HELP = "Changed graphs to try for each graph. By default 1000 if smoothed, else 100000."
_METHOD_HELP = "auto (all candidates if they are few, else a guided search) or random."


@reads_data
def attack(
    data: Data,
    budget: options.Budgets = None,
    run: Annotated[Path | None, Option("--run", metavar="DIR", help=_RUN_HELP)] = None,
    noise: options.NoiseOption = None,
    model: Annotated[str | None, Option("--model", metavar="MODEL", help=_MODEL_HELP)] = None,
    classes: choosing.ClassesOption = None,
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
) -> None:
    """Search for edge flips that change a model's answers, and print its accuracy under attack."""
    from graphcert._attacks.campaign import carry_out
    from graphcert._attacks.log import refresh_report
    from graphcert._attacks.plan import METHODS, make_plan
    from graphcert._engine.cluster import connect
    from graphcert._engine.engine import Engine
    from graphcert._noise.noise import checked_seed
    from graphcert._results.storage.reading import load_run
    from graphcert._threats.budget import parse_budget

    # Fail before the long work, not after it.
    for flag, given, known in (("--target", target, _TARGETS), ("--method", method, METHODS)):
        if given not in known:
            raise GraphCertError(f"{flag} cannot be {given!r}. {choices(given, known)}")
    probability(alpha, "--alpha", strict=True)
    budgets = [parse_budget(text) for text in dict.fromkeys(budget or ["1"])]
    stored = None if run is None else load_run(run)
    seed = checked_seed(stored.seed if seed is None and stored else seed)
    if stored:
        regions = stored.noise
    else:
        found = choosing.find_model(model or "WL")
        regions = choosing.choose_noise(found, noise)
    for each in budgets:
        regions._problem(each)

    dataset = data.load()
    if stored:
        chosen = _of_run(stored, dataset, model, noise, classes)
    elif target == "base" and found.untrained:
        # The undefended model is trained below, and nobody needs the one trained with noise.
        split = choosing.held_out(dataset, options.TEST_SHARE, seed)
        chosen = choosing.Chosen(choosing.smooth(found, dataset, noise, classes), *split)
    else:
        chosen = choosing.choose_model(found, dataset, noise, seed, classes, device)
    victims: dict[str, dict[str, Any]] = {}
    if target != "base":
        victims["smoothed"] = {"model": chosen.smoothed, "noise": None, "classes": None}
    if target != "smoothed":
        victims["base"] = _undefended(chosen, seed, device)
    settings: dict[str, Any] = {"method": method, "samples": samples, "alpha": alpha, "seed": seed}
    graphs = chosen.test[:limit]
    plans = [
        {
            name: make_plan(graphs=graphs, budget=b, run=stored, queries=queries, **v, **settings)
            for name, v in victims.items()
        }
        for b in budgets
    ]
    with connect(scheduler) as client:
        engine = Engine(workers, client, device)
        results = [{name: carry_out(plan, engine) for name, plan in row.items()} for row in plans]
    refresh_report(stored)

    certified = stored[: len(graphs)] if stored and len(graphs) < len(stored) else stored
    if json:
        documents = [_document(row, certified) for row in results]
        print_json({**settings, "graphs": len(graphs), "budgets": documents})
    else:
        say(f"Data:   {len(graphs):,} graphs" + (f" of {graphs.name}" if graphs.name else ""))
        say(f"Model:  {chosen.smoothed.model!r}")
        say(f"Noise:  {chosen.smoothed.noise}")
        say(f"Search: {method}, seed {seed}")
        _print(results, certified)
    if stored:
        note(f"The findings are stored in {run}, and its report shows them.")
    if any(each.violations > each.allowed_violations for row in results for each in row.values()):
        note("FAILED: more certificates were broken than alpha allows for.")
        raise Exit(1)


def _of_run(
    run: "Run", dataset: "Dataset", spec: str | None, noise: str | None, classes: str | None
) -> choosing.Chosen:
    """The model and the graphs that a run certified: all of the data, or those held out."""
    from graphcert._attacks.same_run import is_about
    from graphcert._results.storage.header import MODEL

    assert run.folder is not None
    if spec is None or (found := choosing.find_model(spec)).untrained:
        if not (run.folder / MODEL).exists():
            raise GraphCertError(
                f"{run.folder} keeps no model. Give the file or the code of the model that it "
                "certified with --model."
            )
        found = choosing.find_model(str(run.folder / MODEL))
    # The run's own noise serves, unless the model brings rules that a file cannot hold.
    if found.noise is None or str(found.noise) != str(run.noise) or Path(found.spec).exists():
        found = found._replace(noise=run.noise)
    smoothed = choosing.smooth(found, dataset, noise, classes)
    if is_about(run, dataset[: len(run)], run.noise if noise else smoothed.noise):
        return choosing.Chosen(smoothed, None, dataset[: len(run)])
    train, test = choosing.held_out(dataset, options.TEST_SHARE, run.seed or 0)
    return choosing.Chosen(smoothed, train, test[: len(run)])


def _undefended(chosen: choosing.Chosen, seed: int, device: str | None) -> dict[str, Any]:
    """The same kind of model trained without noise; without training graphs, the model as it is."""
    from graphcert.models._builtin import BuiltIn

    model, classes = chosen.smoothed.model, chosen.smoothed._named_classes
    if not chosen.smoothed.deterministic:
        raise GraphCertError("A random model has no one answer to change. Use --target smoothed.")
    if chosen.train is not None and isinstance(model, BuiltIn):
        note(f"Training {type(model).__name__} without noise on {len(chosen.train):,} graphs.")
        model, classes = type(model)(**model.constructor_settings()), None
        choosing.fit(model, chosen.train, None, seed, device)
    return {"model": model, "noise": chosen.smoothed.noise, "classes": classes}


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


def _document(row: dict[str, "Findings"], run: "Run | None") -> dict[str, Any]:
    from graphcert._attacks.findings import row_of
    from graphcert._report.summary import certified_share
    from graphcert._threats.budget import format_budget

    budget = next(iter(row.values())).budget
    return {
        "budget": format_budget(budget),
        "certified": certified_share(run, budget) if run else None,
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


def _print(results: list[dict[str, "Findings"]], run: "Run | None") -> None:
    from graphcert._report.summary import ANCHORED, certified_share, floor_in_words, floor_of
    from graphcert._threats.budget import format_budget

    rows = []
    for name, findings in (item for row in results for item in row.items()):
        proven = certified_share(run, findings.budget) if run and name == "smoothed" else None
        before, after, *counts = _summary(findings).values()
        shares = ["-" if share is None else f"{share:.3f}" for share in (before, proven, after)]
        rows.append([format_budget(findings.budget), name, *shares, *counts])
    say()
    shown = ["accuracy", "certified", "under attack", "broken", "robust", "not found", "abstained"]
    table(["budget", "model", *shown], rows, left=2)
    say()
    say('"Robust" is exact: every graph within the budget was tried. "Not found" proves nothing.')
    if run and "smoothed" in results[0]:
        if any(certified_share(run, row["smoothed"].budget) < floor_of(run) for row in results):
            say(floor_in_words(run))
        for findings in (row["smoothed"] for row in results):
            say(
                f"Broken inside a certified budget at {format_budget(findings.budget)}: "
                f"{findings.violations}; alpha allows for {findings.allowed_violations:.3g}."
            )
    for name, findings in results[-1].items():
        _print_examples(f"{name} model at {format_budget(findings.budget)}", findings)
    if any(findings.anchored for findings in results[0].values()):
        note(f"Note: {ANCHORED}" if run else "Note: each graph served as its own anchor.")


def _print_examples(title: str, findings: "Findings") -> None:
    def spelt(pairs: list[tuple[Any, Any]], directed: bool) -> str:
        edges = [f"{u}{'->' if directed else '-'}{v}" for u, v in pairs[:_FLIPS_SHOWN]]
        return ", ".join(edges + [f"{len(pairs) - len(edges)} more"] * (len(pairs) > len(edges)))

    broken = [(i, finding) for i, finding in enumerate(findings) if finding.status == "broken"]
    if broken:
        say()
        say(f"Counterexamples for the {title} (--json lists all {len(broken):,}):")
        rows = [
            [i, f"{f.prediction} -> {f.answer}"]
            + [spelt(pairs, f.graph.directed) for pairs in (f.added, f.deleted)]
            for i, f in broken[:_EXAMPLES]
        ]
        table(["graph", "answer", "added", "deleted"], rows, left=4)
