"""graphcert train"""

import inspect
from json import loads
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.folder import check_outputs
from graphcert._cli.method import method_to_train
from graphcert._cli.model import Found, built_in_called
from graphcert._cli.output import print_json, say
from graphcert._errors import GraphCertError, choices, probability
from graphcert._evaluation import TEST_SHARE
from graphcert._wording import counted
from graphcert.models._catalogue import BUILT_INS

if TYPE_CHECKING:
    from graphcert import Dataset
    from graphcert._tasks.task import Task
    from graphcert._types import Label
    from graphcert.models._builtin import BuiltIn

Out = Annotated[
    Path, Option("--out", metavar="FILE", help="The file to write, such as model.safetensors.")
]
Kind = Annotated[
    str,
    Option(
        "--model", metavar="MODEL", help=f"The built-in model to train: {options.BUILT_IN_NAMES}."
    ),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=VALUE",
        help="An argument of the model, such as rounds=2. It may be repeated.",
    ),
]
_BUDGET_HELP = (
    "Train WL, Additive, Morgan or Neighbours to be verified at this budget, in place of "
    "training with noise."
)
Budget = Annotated[str | None, Option("--budget", metavar="BUDGET", help=_BUDGET_HELP)]
_SHARED_HELP = "Train Neighbours against one attack on all the nodes, within this budget."
Shared = Annotated[str | None, Option("--shared", metavar="BUDGET", help=_SHARED_HELP)]
Regions = Annotated[
    str | None,
    Option("--regions", metavar="FILE", help="A noise file whose regions --budget can name."),
]
Test = Annotated[
    float,
    Option(
        "--test",
        metavar="SHARE",
        help="The share of the graphs to hold out. With 0, it trains on all.",
    ),
]


@reads_data
def train(
    data: Data,
    context: Context,
    out: Out,
    noise: options.NoiseOption = None,
    budget: Budget = None,
    regions: Regions = None,
    model: Kind = "WL",
    settings: Settings = None,
    test: Test = TEST_SHARE,
    seed: options.Seed = None,
    device: options.Device = None,
    json: options.Json = False,
    task: options.TaskOption = None,
    per_class: options.PerClass = None,
    split: options.SplitOption = None,
    groups: options.Groups = None,
    balanced: options.Balanced = False,
    force: options.Force = False,
    shared: Shared = None,
) -> None:
    """Train a built-in model with noise or for a budget, and save it as a classifier.

    It holds out the test split that came with DATA, or else a random fifth, and prints the accuracy
    or error there. Those figures are not certified. The file keeps the noise or the budget, so
    `certify`, `predict` and `attack` need only --model FILE. An interrupted training starts again.
    """
    from graphcert._evaluation.api import trained
    from graphcert._evaluation.splitting import check_split, data_for, pairs_of
    from graphcert._graphs.targets import scored_label
    from graphcert._noise.noise import checked_seed
    from graphcert._results.settings import DataSplit
    from graphcert._tasks.resolving import resolve, task_for
    from graphcert._threats import support
    from graphcert._threats.budget import format_budget, parse_budget
    from graphcert.models._nodes.neighbours import Neighbours

    # Fail before the long work, not after it.
    found = Found(model, _configured(options.model_name(context), settings or []))
    asked, how = (
        task_for(task, found.model),
        DataSplit(name=split, groups=groups, per_class=per_class),
    )
    check_split(how, asked, found.model)
    if split is not None and options.was_given(context, "test"):
        raise GraphCertError("--split names the graphs to hold out. Leave --test out.")
    # Of values, only the data tells whether they are the scores of two classes.
    if budget is not None and not asked.has_intervals:
        support.require(support.TRAINING, asked)
    flips, seed = None if budget is None else parse_budget(budget), checked_seed(seed)
    on_all = None if shared is None else parse_budget(shared)
    if on_all is not None and not isinstance(found.model, Neighbours):
        raise GraphCertError("Only Neighbours is trained for --shared. Use --model Neighbours.")
    choice = method_to_train(found, asked, noise, regions, flips or on_all)
    (threat := choice.classifier(found)._regions._threat).check_budget(flips or {})
    probability(test, "--test")
    if out.is_dir() or not out.parent.is_dir():
        raise GraphCertError(f"Cannot write {out}. Give --out a file in a folder that exists.")
    check_outputs(context, [out])

    found, asked, dataset = found.resolved(task, data.load(), bool(data.targets), None)
    # For a score, the model learns classes.
    if asked.has_intervals and asked.names is None:
        asked = resolve(None, found.model, dataset).task
    if flips is not None:  # Of the two that learn from edits, WL learns only classes.
        support.require(support.TRAINING, asked, threat if found.takes_molecules else None, flips)
    dataset = data_for(asked, found.model, dataset, per_class, seed)
    (pair,) = pairs_of(asked, dataset, how, seed, share=test)
    untrained = choice.classifier(found)
    classifier = trained(
        untrained, pair, seed, budget=flips, shared=on_all, balanced=balanced, device=device
    )
    check_outputs(context, [out])  # It may have appeared meanwhile.
    classifier.save(out)

    scored = pair.test[[i for i, graph in enumerate(pair.test) if scored_label(graph) is not None]]
    figures: dict[str, float | None] = {"accuracy": None, "balanced_accuracy": None}
    if scored and asked.names is None:
        voting = {"trusted": True, "device": device, **choice.options(seed=seed)}
        answers = classifier._predict(asked, scored._whole, scored, **voting)[None]
        figures |= _figures(asked, scored, answers)
    base, items = classifier.model, f"{asked.noun}s"
    purpose = {
        "noise": str(classifier._regions) if choice.is_random else None,
        "budget": None if flips is None else format_budget(flips),
    }
    if on_all is not None:
        purpose["shared"] = format_budget(on_all)
    if json:
        about = {"model": repr(base), "file": str(out), "method": choice.name, **purpose}
        sizes = {f"training_{items}": len(pair.train or ()), f"test_{items}": len(scored)}
        print_json({**about, "seed": seed, "classes": base.classes, **sizes, **figures})
        return
    if choice.is_random:
        words, kind = f"with the noise {purpose['noise']}", "Smoothed"
    else:
        words, kind = "to be verified" + (f" at {purpose['budget']}" if flips else ""), "Clean"
        words += f" against one attack of {purpose['shared']} on all nodes" if on_all else ""
    say(f"Saved {base!r} to {out}, {words}. Seed {seed}.")
    held_out = counted(len(scored), f"held-out {asked.noun}")
    if (error := figures.get("mean_absolute_error")) is not None:
        say(f"Mean absolute error on {held_out}: {error:.4g}")
    if (accuracy := figures["accuracy"]) is not None:
        also = f"; balanced, {figures['balanced_accuracy']:.1%}" if balanced else ""
        say(f"{kind} accuracy on {held_out}: {accuracy:.1%}{also}")


def _figures(task: "Task", graphs: "Dataset", answers: "list[Label]") -> dict[str, float]:
    import numpy as np

    from graphcert.models._floor.scoring import balanced_share

    ys = [graph.y for graph in graphs]
    if not task.has_accuracy:
        return {"mean_absolute_error": float(np.abs(np.array(answers) - ys).mean())}
    hits = np.array(list(map(task.is_right, answers, ys)))
    return {"accuracy": float(hits.mean()), "balanced_accuracy": float(balanced_share(ys, hits))}


def _configured(name: str, settings: list[str]) -> "BuiltIn":
    if (kind := built_in_called(name)) is None:
        raise GraphCertError(f"There is no built-in model {name!r}. {choices(name, BUILT_INS)}")
    known, given = inspect.signature(kind).parameters, {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise GraphCertError(f"{setting!r} is not a setting. Write NAME=VALUE.")
        if key not in known:
            raise GraphCertError(f"{kind.__name__} has no setting {key!r}. {choices(key, known)}")
        try:
            given[key] = loads(value.lower())
        except ValueError:
            given[key] = None if value == "None" else value
    return kind(**given)
