"""graphcert predict"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Context, Option

from graphcert._cli import method as methods
from graphcert._cli import nodes, options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.model import (
    ClassesOption,
    DeviceOption,
    ThresholdOption,
    choose_noise,
    find_model,
    smooth,
)
from graphcert._cli.output import note, print_json, table
from graphcert._errors import GraphCertError, probability

if TYPE_CHECKING:
    from graphcert import Dataset, Graph

Trained = Annotated[
    str,
    Option("--model", metavar="MODEL", help="A saved model, file.py:name or package.module:name."),
]
Anchors = Annotated[
    str | None,
    Option(
        "--anchors",
        metavar="DATA",
        help="An anchored classifier's trusted graphs, read as DATA is: one each, or one for all.",
    ),
]
Trusted = Annotated[
    bool, Option("--trusted", help="DATA holds the clean graphs, so each is its own anchor.")
]
Alpha = Annotated[
    float, Option("--alpha", help="The chance that a label is not the smoothed classifier's.")
]
Seed = Annotated[
    int | None,
    Option("--seed", min=0, help="For tests only: an attacker who knows it knows the noise."),
]

_REJECTED = "(rejected)"


@reads_data
def predict(
    data: Data,
    context: Context,
    model: Trained,
    method: methods.MethodOption = None,
    noise: options.NoiseOption = None,
    classes: ClassesOption = None,
    score_threshold: ThresholdOption = None,
    samples: options.Samples = 1_000,
    alpha: Alpha = 0.01,
    seed: Seed = None,
    regions: methods.RegionsOption = None,
    parts: methods.PartsOption = None,
    by: methods.ByOption = None,
    anchors: Anchors = None,
    trusted: Trusted = False,
    limit: options.Limit = None,
    workers: options.Workers = None,
    device: DeviceOption = None,
    json: options.Json = False,
    task: nodes.TaskOption = None,
) -> None:
    """Label graphs with the very classifier that certificates are about."""
    from graphcert._methods.defence import AnyClassifier

    probability(alpha, "--alpha", strict=True)
    found = find_model(model).for_task(task)
    if found.untrained:
        raise GraphCertError(
            f"{model} is not trained. Run graphcert train, and give --model the file it writes."
        )
    method = methods.choose_method(context, found, method)
    if method == "smoothing" and noise is None and found.noise is None:
        note("The model is being smoothed. For its own answers, give --method verification.")
    smoothing = choose_noise(found, noise) if method == "smoothing" else None
    noiseless = methods.Noiseless.read(method, regions, parts, by)
    loaded = data.load()
    found, dataset = found.for_targets(loaded, data.targets is not None)
    found = found.with_threshold(score_threshold)
    clean = None if anchors is None else replace(data, source=anchors).load()
    # An anchored classifier answers for its anchor's nodes.
    answered = found.data(clean or dataset) if found.of_nodes else dataset
    graphs = answered[:limit]
    places = _Places.of(answered if found.of_nodes else loaded, len(graphs))
    settings: dict[str, Any] = {"workers": workers, "device": device, "trusted": trusted}
    if clean is not None:
        settings["anchors"] = clean if found.of_nodes else _anchors(graphs, places, clean)
    about: dict[str, Any] = {"method": method, "noise": None, "samples": None, "alpha": None}
    if smoothing is None:
        classifier: AnyClassifier = noiseless.classifier(found, answered, classes)
    else:
        classifier = smooth(found, answered, None, classes, smoothing)
        settings |= {"samples": samples, "alpha": alpha, "seed": seed}
        about |= {"noise": str(smoothing), "samples": samples, "alpha": alpha}
    if found.answers == "tasks":
        by_task = classifier.predict_tasks(graphs, threshold=score_threshold, **settings)
        _show_tasks(graphs, places, by_task, about, json)
        return
    if found.of_nodes:
        labels = classifier.predict_nodes(dataset, graphs, **settings)
    elif found.answers == "value":
        labels = classifier.predict_values(graphs, **settings)
    else:
        labels = classifier.predict(graphs, **settings)
    answers = [
        {"y": graph.y, "prediction": label} for graph, label in zip(graphs, labels, strict=True)
    ]
    rows = places.rows(graphs, answers, {"y": None, "prediction": None})
    abstentions = sum(label is None for label in labels)
    if json:
        print_json({**about, **places.counts(), "abstentions": abstentions, "predictions": rows})
        return
    columns = [key for key in ("index", "name", "y") if any(r[key] is not None for r in rows)]
    cells = [
        [
            *("" if row[key] is None else row[key] for key in columns),
            _REJECTED if row["rejected"] else _shown(row["prediction"], found.answers == "value"),
        ]
        for row in rows
    ]
    table([*columns, "prediction"], cells, left=len(columns) + 1)
    if abstentions and smoothing is None:
        note(f"On {abstentions:,} of {len(graphs):,} {graphs._noun}s the model returned NaN.")
    elif abstentions:
        note(f"{abstentions:,} of {len(graphs):,} votes were too close to call. Raise --samples.")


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
        raise GraphCertError(f"Got {count:,} anchors for {needed:,} graphs. Give one each.")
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
    answers: dict[str, list[Any]],
    about: dict[str, Any],
    json: bool,
) -> None:
    each = [
        {"targets": dict(graph.targets), "predictions": dict(zip(answers, own, strict=True))}
        for graph, *own in zip(graphs, *answers.values(), strict=True)
    ]
    rows = places.rows(graphs, each, {"targets": {}, "predictions": dict.fromkeys(answers)})
    if json:
        print_json({**about, **places.counts(), "tasks": list(answers), "predictions": rows})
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
