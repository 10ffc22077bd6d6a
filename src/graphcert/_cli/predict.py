"""graphcert predict"""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from graphcert._cli import method as methods
from graphcert._cli import nodes, options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.model import ClassesOption, DeviceOption, choose_noise, find_model, smooth
from graphcert._cli.output import note, print_json, table
from graphcert._errors import GraphCertError, probability

if TYPE_CHECKING:
    from graphcert import Dataset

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
Alpha = Annotated[
    float, Option("--alpha", help="The chance that a label is not the smoothed classifier's.")
]
Seed = Annotated[
    int | None,
    Option("--seed", min=0, help="For tests only: an attacker who knows it knows the noise."),
]


@reads_data
def predict(
    data: Data,
    context: Context,
    model: Trained,
    method: methods.MethodOption = None,
    noise: options.NoiseOption = None,
    classes: ClassesOption = None,
    samples: options.Samples = 1_000,
    alpha: Alpha = 0.01,
    seed: Seed = None,
    regions: methods.RegionsOption = None,
    parts: methods.PartsOption = None,
    by: methods.ByOption = None,
    anchors: Anchors = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    device: DeviceOption = None,
    json: options.Json = False,
    task: nodes.TaskOption = None,
) -> None:
    """Label graphs with the very classifier that certificates are about."""
    from graphcert._graphs.derived.anchors import by_name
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
    found, dataset = found.for_targets(data.load(), data.targets is not None)
    trusted = None if anchors is None else replace(data, source=anchors).load()
    # An anchored classifier answers for its anchor's nodes.
    answered = found.data(trusted or dataset) if found.of_nodes else dataset
    graphs = answered[:limit]
    settings: dict[str, Any] = {"workers": workers, "device": device}
    if trusted is not None:
        settings["anchors"] = (
            trusted if found.of_nodes else by_name(graphs, trusted) or trusted[:limit]
        )
    about: dict[str, Any] = {"method": method, "noise": None, "samples": None, "alpha": None}
    if smoothing is None:
        classifier: AnyClassifier = noiseless.classifier(found, answered, classes)
    else:
        classifier = smooth(found._replace(noise=smoothing), answered, None, classes)
        settings |= {"samples": samples, "alpha": alpha, "seed": seed}
        about |= {"noise": str(smoothing), "samples": samples, "alpha": alpha}
    if found.answers == "tasks":
        _show_tasks(graphs, classifier.predict_tasks(graphs, **settings), about, json)
        return
    if found.of_nodes:
        labels = classifier.predict_nodes(dataset, graphs, **settings)
    elif found.answers == "value":
        labels = classifier.predict_values(graphs, **settings)
    else:
        labels = classifier.predict(graphs, **settings)
    rows = [
        {"index": index, "name": graph.name, "y": graph.y, "prediction": label}
        for index, (graph, label) in enumerate(zip(graphs, labels, strict=True))
    ]
    abstentions = sum(label is None for label in labels)
    if json:
        print_json({**about, "graphs": len(rows), "abstentions": abstentions, "predictions": rows})
        return
    columns = [key for key in ("index", "name", "y") if any(r[key] is not None for r in rows)]
    cells = [
        [
            *("" if row[key] is None else row[key] for key in columns),
            _shown(row["prediction"], found.answers == "value"),
        ]
        for row in rows
    ]
    table([*columns, "prediction"], cells, left=len(columns) + 1)
    if abstentions and smoothing is None:
        note(f"On {abstentions:,} of {len(rows):,} {graphs._noun}s the model returned NaN.")
    elif abstentions:
        note(f"{abstentions:,} of {len(rows):,} votes were too close to call. Raise --samples.")


def _show_tasks(
    graphs: "Dataset", answers: dict[str, list[Any]], about: dict[str, Any], json: bool
) -> None:
    each = [dict(zip(answers, row, strict=True)) for row in zip(*answers.values(), strict=True)]
    rows = [
        {"index": index, "name": graph.name, "targets": dict(graph.targets), "predictions": own}
        for index, (graph, own) in enumerate(zip(graphs, each, strict=True))
    ]
    if json:
        print_json({**about, "graphs": len(rows), "tasks": list(answers), "predictions": rows})
        return
    cells = [
        [index, graph.name or "", *(_shown(answer, True) for answer in own.values())]
        for index, (graph, own) in enumerate(zip(graphs, each, strict=True))
    ]
    table(["index", "name", *answers], cells, left=2)


def _shown(label: object, is_value: bool) -> object:
    if is_value and isinstance(label, float):
        return f"{label:.6g}"
    return "(abstains)" if label is None else label
