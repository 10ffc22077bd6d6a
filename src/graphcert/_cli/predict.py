"""graphcert predict"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Context, Option

from graphcert._cli import options, verdicts
from graphcert._cli.certify import EdgeValues, MaxVariants, Seconds
from graphcert._cli.data import Data, reads_data
from graphcert._cli.method import choose_method
from graphcert._cli.model import find_model
from graphcert._cli.output import note, print_json, table
from graphcert._errors import GraphCertError, optional_seconds, probability
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert import Dataset, Graph
    from graphcert._methods.verdicts import Verdict

Trained = Annotated[
    str,
    Option(
        "--model",
        metavar="MODEL",
        help="The file of a saved model or classifier, or Python code to run, as file.py:name or "
        "package.module:name.",
    ),
]
Anchors = Annotated[
    str | None,
    Option(
        "--anchors",
        metavar="DATA",
        help="The trusted graphs that an anchored classifier needs, read as DATA is: one for each "
        "graph, or one for all.",
    ),
]
Trusted = Annotated[
    bool,
    Option(
        "--trusted", help="Say that DATA holds the trusted graphs, so that each is its own anchor."
    ),
]
Alpha = Annotated[
    float,
    Option(
        "--alpha",
        help="The largest chance that one label is not the smoothed classifier's, or that one "
        "proof is false.",
    ),
]
Seed = Annotated[
    int | None,
    Option(
        "--seed",
        min=0,
        help="The seed of the noise, for tests only: an attacker who knows it knows the noise. By "
        "default it is new, and never shown.",
    ),
]
_BUDGET_HELP = (
    "Also say whether each answer is proven, broken or open within this budget, such as 1, add=1% "
    "or edits=1."
)
Budget = Annotated[str | None, Option("--budget", metavar="BUDGET", help=_BUDGET_HELP)]
_SAMPLES_HELP = (
    "The number of votes for each graph or node. The default is 1,000, or 10,000 with --budget."
)
Samples = Annotated[int | None, Option("--samples", min=1, help=_SAMPLES_HELP)]

_TO_LABEL, _TO_PROVE = 1_000, 10_000
_REJECTED = "(rejected)"


@reads_data
def predict(
    data: Data,
    context: Context,
    model: Trained,
    code: options.Code = None,
    method: options.MethodOption = None,
    noise: options.NoiseOption = None,
    classes: options.Classes = None,
    score_threshold: options.Threshold = None,
    takes: options.Takes = None,
    featurize: options.Featurize = None,
    samples: Samples = None,
    alpha: Alpha = 0.01,
    seed: Seed = None,
    regions: options.Regions = None,
    parts: options.Parts = None,
    by: options.By = None,
    anchors: Anchors = None,
    trusted: Trusted = False,
    limit: options.Limit = None,
    workers: options.Workers = None,
    device: options.Device = None,
    json: options.Json = False,
    task: options.TaskOption = None,
    budget: Budget = None,
    max_variants: MaxVariants = 1_000_000,
    seconds: Seconds = None,
    edge_value: EdgeValues = None,
) -> None:
    """Answer for new graphs or nodes with the very classifier that certificates are about.

    It prints a label, a value or an abstention for each. The inputs need no labels, and a model of
    nodes also answers for nodes that are new since its training. An anchored classifier needs its
    trusted graphs as --anchors, or --trusted if DATA holds those.

    With --budget, it certifies each answer as it gives it, with one of these verdicts:

    \b
    - proven: No attack within the budget changes the answer.
    - bounded: A real value may move, but only within its interval. Whether
      that is narrow enough is for you to judge.
    - broken: The listed changes make the model give the answer beside them.
      Only verification finds any.
    - open: Neither was shown. For verification, raise --max-variants or
      --seconds, or list each --edge-value.

    A note below the table says what the proofs assume. Regions that derive from the edges need
    --trusted here.

    In JSON, that note is `certainty`. Each prediction has its `verdict`, `anchored`, the `reason`
    if it is open, and its `counterexample`; several targets have theirs under `verdicts`. A
    counterexample has the `added` and `deleted` pairs and `switched` features by node id, the
    `edits`, a molecule's new `smiles`, and the `answer` after them. For a real value of a molecule,
    it is the edit that moves the value most.
    """
    from graphcert._evaluation.splitting import data_for
    from graphcert._methods.verdicts import verdicts as decided
    from graphcert._noise.noise import checked_seed
    from graphcert._tasks.resolving import task_for
    from graphcert._threats.budget import format_budget, parse_budget

    probability(alpha, "--alpha", strict=True)
    optional_seconds(seconds)
    within = None if budget is None else parse_budget(budget)
    for name in ("max_variants", "seconds", "edge_value") if within is None else ():
        if options.was_given(context, name):
            raise GraphCertError(f"--{name.replace('_', '-')} goes with --budget. Give that too.")
    found = find_model(model, code=code, takes=takes, featurize=featurize)
    asked = task_for(found.task(task), found.model)
    if found.untrained:
        raise GraphCertError(
            f"{model} is not trained. Run graphcert train, and give --model the file it writes."
        )
    choice = choose_method(context, found, asked, [within or {}])
    if choice.is_random and noise is None and not choice.is_that_of(found):
        note("The model is being smoothed. For its own answers, give --method verification.")
    loaded = data.load()
    found, asked, dataset = found.resolved(task, loaded, bool(data.targets), score_threshold)
    clean = None if anchors is None else replace(data, source=anchors).load()
    trusted_graphs: Sequence[Graph] | None = clean
    if asked.shares_graph:
        # An anchored classifier answers for its anchor's nodes.
        answered = data_for(asked, found.model, clean or dataset)
        request, graphs = dataset, answered[:limit]
        places = _Places.of(answered, len(graphs))
    else:
        answered, request = dataset, dataset[:limit]
        graphs, places = request, _Places.of(loaded, len(request))
        trusted_graphs = None if clean is None else _anchors(graphs, places, clean)
    classifier = choice.classifier(found, answered, classes)
    usual = _TO_LABEL if within is None else _TO_PROVE
    # It is shown to nobody, and too long to guess.
    voting = choice.options(samples=samples or usual, alpha=alpha, seed=checked_seed(seed, 128))
    how: dict[str, Any] = {"anchors": trusted_graphs, "trusted": trusted}
    how |= {"workers": workers, "device": device}
    about = {
        "method": choice.name,
        "noise": str(classifier._regions) if choice.is_random else None,
        **{k: voting[k] if choice.by_chance(classifier) else None for k in ("samples", "alpha")},
    }
    judged: dict[str | None, list[Verdict]] = {}
    if within is None:
        by_target = classifier._predict(asked, request, graphs, **how, **voting)
    else:
        classifier._regions._threat.check_budget(within)
        listed, schema = choice.edge_values(edge_value, found), classifier._own_schema
        listed = schema.edge_values if listed is None and schema else listed
        proving = choice.options(limit=max_variants, seconds=seconds, edge_values=listed)
        judged = decided(classifier, asked, request, graphs, within, **how, **voting, **proving)
        by_target = {name: [each.prediction for each in own] for name, own in judged.items()}
        every = [each for own in judged.values() for each in own]
        about |= {"budget": format_budget(within), "verdicts": verdicts.counts(every)}
        about["certainty"] = verdicts.certainty(every)
    if (labels := by_target.get(None)) is None:
        _show_tasks(graphs, places, by_target, judged, about, json)
    else:
        _show(graphs, places, labels, judged.get(None), asked.has_intervals, about, json)
    if json:
        return
    if within is not None:
        verdicts.sum_up(every, format_budget(within))
    abstentions = sum(label is None for label in labels or ())
    if abstentions and not choice.by_chance(classifier):
        note(f"On {abstentions:,} of {counted(len(graphs), graphs._noun)} the model returned NaN.")
    elif abstentions:
        note(
            f"On {abstentions:,} of {counted(len(graphs), graphs._noun)} the vote was too close to "
            "call. Raise --samples."
        )


def _show(
    graphs: "Dataset",
    places: "_Places",
    labels: list[Any],
    judged: "list[Verdict] | None",
    are_values: bool,
    about: dict[str, Any],
    json: bool,
) -> None:
    answers = [
        {"y": graph.y, "prediction": label} for graph, label in zip(graphs, labels, strict=True)
    ]
    blank: dict[str, Any] = {"y": None, "prediction": None}
    if judged is not None:
        blank |= verdicts.document(None, are_values)
        for answer, verdict in zip(answers, judged, strict=True):
            answer |= verdicts.document(verdict, are_values)
    rows = places.rows(graphs, answers, blank)
    if json:
        abstentions = sum(label is None for label in labels)
        print_json({**about, **places.counts(), "abstentions": abstentions, "predictions": rows})
        return
    columns = [key for key in ("index", "name", "y") if any(r[key] is not None for r in rows)]
    _print(
        [
            {key: "" if row[key] is None else row[key] for key in columns}
            | {
                "prediction": _REJECTED
                if row["rejected"]
                else _shown(row["prediction"], are_values)
            }
            | ({} if judged is None else verdicts.cells(row))
            for row in rows
        ]
    )


def _print(rows: list[dict[str, Any]]) -> None:
    """Smoothing and partitions find no changes."""
    header = [
        key
        for key in (rows or [{"prediction": ""}])[0]
        if key != "changes" or any(row[key] for row in rows)
    ]
    table(header, [[row[key] for key in header] for row in rows], left=len(header))


class _Places(NamedTuple):
    """Where the first graphs stood in their source, and the rejected molecules among them."""

    numbers: list[int]
    rejected: dict[int, str | None]
    # Whether no graph follows them.
    whole: bool

    @classmethod
    def of(cls, dataset: "Dataset", count: int) -> "_Places":
        rejected = dict(dataset._rejected)
        numbers = [n for n in range(len(dataset) + len(rejected)) if n not in rejected][:count]
        if count < len(dataset):
            last = max(numbers, default=0)
            rejected = {number: name for number, name in rejected.items() if number < last}
        return cls(numbers, rejected, count == len(dataset))

    def counts(self) -> dict[str, int]:
        return {"graphs": len(self.numbers), "rejected": len(self.rejected)}

    def rows(
        self, graphs: "Dataset", answers: list[dict[str, Any]], blank: dict[str, Any]
    ) -> list[dict[str, Any]]:
        found = [
            {"index": number, "name": graph.name, **own, "rejected": False}
            for number, graph, own in zip(self.numbers, graphs, answers, strict=True)
        ]
        found += [
            {"index": number, "name": name, **blank, "rejected": True}
            for number, name in self.rejected.items()
        ]
        return sorted(found, key=lambda row: row["index"])


def _anchors(graphs: "Dataset", places: _Places, trusted: "Dataset") -> "Sequence[Graph]":
    """By name, or else row by row: a molecule that only one file loses must not shift the rest."""
    from graphcert._graphs.derived.anchors import by_name

    count = len(trusted) + len(trusted._rejected)
    if (named := by_name(graphs, trusted)) or count == 1:
        return named or trusted
    needed = len(places.numbers) + len(places.rejected)
    if count < needed or (places.whole and count > needed):
        raise GraphCertError(
            f"Got {counted(count, 'anchor')} for {counted(needed, 'graph')}. Give one each."
        )
    by_row = dict(zip(_Places.of(trusted, len(trusted)).numbers, trusted, strict=True))
    for number in (number for number in places.numbers if number not in by_row):
        raise GraphCertError(
            f"Row {number:,} has no anchor: RDKit rejected that row of --anchors. Correct it, or "
            "delete the row from both files."
        )
    return [by_row[number] for number in places.numbers]


def _show_tasks(
    graphs: "Dataset",
    places: _Places,
    answers: dict[Any, list[Any]],
    judged: "dict[Any, list[Verdict]]",
    about: dict[str, Any],
    json: bool,
) -> None:
    each = [
        {"targets": dict(graph.targets), "predictions": dict(zip(answers, own, strict=True))}
        for graph, *own in zip(graphs, *answers.values(), strict=True)
    ]
    blank = {"targets": {}, "predictions": dict.fromkeys(answers)}
    if judged:
        blank["verdicts"] = dict.fromkeys(judged, verdicts.document(None, True))
        for index, own in enumerate(each):
            own["verdicts"] = {k: verdicts.document(v[index], True) for k, v in judged.items()}
    rows = places.rows(graphs, each, blank)
    if json:
        print_json({**about, **places.counts(), "tasks": list(answers), "predictions": rows})
        return
    if judged:  # A row for each answer, since each has its own changes.
        _print(
            [
                {"index": row["index"], "name": row["name"] or "", "task": task}
                | {"prediction": _REJECTED if row["rejected"] else _shown(answer, True)}
                | verdicts.cells(row["verdicts"][task])
                for row in rows
                for task, answer in row["predictions"].items()
            ]
        )
        return
    cells = [
        [
            row["index"],
            row["name"] or "",
            *(
                _REJECTED if row["rejected"] else _shown(a, True)
                for a in row["predictions"].values()
            ),
        ]
        for row in rows
    ]
    table(["index", "name", *answers], cells, left=2)


def _shown(label: object, is_value: bool) -> object:
    if is_value and isinstance(label, float):
        return f"{label:.6g}"
    return "(abstains)" if label is None else label
