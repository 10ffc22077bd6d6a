"""graphcert train"""

import inspect
from json import loads
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from graphcert._cli import nodes, options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.folder import check_outputs
from graphcert._cli.method import Noiseless, was_given
from graphcert._cli.model import (
    BUILT_IN_NAMES,
    DeviceOption,
    Found,
    built_in_called,
    check_training,
    fit,
)
from graphcert._cli.noise import read_noise
from graphcert._cli.output import note, print_json, say
from graphcert._cli.splitting import GroupsOption, SplitOption, Splitting
from graphcert._cli.training import train_for_proof
from graphcert._errors import GraphCertError, choices, probability
from graphcert.models._catalogue import BUILT_INS

if TYPE_CHECKING:
    from graphcert._methods.defence import Defence
    from graphcert.models._builtin import BuiltIn

Out = Annotated[Path, Option("--out", metavar="FILE", help="Where to write the model.")]
Kind = Annotated[str, Option("--model", metavar="MODEL", help=f"{BUILT_IN_NAMES}.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting, such as rounds=2. May be repeated."),
]
_BUDGET_HELP = "Train WL or Additive to be verified at this budget, in place of noise."
Budget = Annotated[str | None, Option("--budget", metavar="BUDGET", help=_BUDGET_HELP)]
Regions = Annotated[
    str | None,
    Option("--regions", metavar="FILE", help="A noise file, whose regions --budget can name."),
]
Test = Annotated[
    float, Option("--test", metavar="SHARE", help="The share to hold out; 0 trains on all graphs.")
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
    test: Test = options.TEST_SHARE,
    seed: options.Seed = None,
    device: DeviceOption = None,
    json: options.Json = False,
    task: nodes.TaskOption = None,
    per_class: nodes.PerClassOption = None,
    split: SplitOption = None,
    groups: GroupsOption = None,
    balanced: options.Balanced = False,
    force: options.Force = False,
) -> None:
    """Train a built-in model with noise or for a budget, and save it together with that."""
    import numpy as np

    from graphcert import Smoothed
    from graphcert._graphs.targets import scored_label
    from graphcert._noise.noise import checked_seed
    from graphcert._threats.budget import format_budget
    from graphcert.models._floor.scoring import balanced_share

    base = _configured(nodes.model_for(task, context, model), settings or [])
    found = Found(model, base).for_task(task, per_class)
    splitting = Splitting(None, split, groups).checked(found)
    if split is not None and was_given(context, "test"):
        raise GraphCertError("--split names the graphs to hold out. Leave --test out.")
    defence, seed = _defence(base, budget, regions, noise), checked_seed(seed)
    classifier = (
        defence.classifier if defence else Smoothed(base, read_noise(noise, found.default_noise))
    )
    # Fail before the long work, not after it.
    probability(test, "--test")
    if out.is_dir() or not out.parent.is_dir():
        raise GraphCertError(f"Cannot write {out}. Give --out a file in a folder that exists.")
    check_outputs(context, [out])

    found, dataset = found.for_targets(data.load(), data.targets is not None)
    if defence is not None and (found.answers == "tasks" or base.task == "value"):
        raise GraphCertError(
            "--budget trains for one class for each graph. To verify values or several tasks, use "
            "`graphcert certify --method verification`, or train with --noise flip=0."
        )
    dataset = found.data(dataset, per_class, seed)
    ((known, unknown),) = splitting.pairs(dataset, seed, share=test)
    assert known is not None
    target = {} if defence is None else defence.budget
    voting: dict[str, Any] = {}
    if isinstance(classifier, Smoothed):
        check_training(base, known, device)
        note(f"Training {base!r} on {len(known):,} {known._noun}s; {len(unknown):,} are held out.")
        fit(base, known, classifier.noise, seed, device, balanced)
        purpose = {"method": "smoothing", "noise": str(classifier.noise), "budget": None}
        words, kind, voting = f"with the noise {classifier.noise}", "Smoothed", {"seed": seed}
    else:
        train_for_proof(classifier, (known, unknown), target, seed, device, balanced)
        purpose = {"method": "verification", "noise": None, "budget": format_budget(target)}
        words, kind = f"to be verified at {format_budget(target)}", "Clean"
    check_outputs(context, [out])  # It may have appeared meanwhile.
    (defence or classifier).save(out)

    judged = unknown[[i for i, graph in enumerate(unknown) if scored_label(graph) is not None]]
    accuracy = balanced_accuracy = error = None
    voting |= {"trusted": True, "device": device}
    if judged and base.task == "value":
        guesses = np.array(classifier.predict_values(judged, **voting))
        error = float(np.abs(guesses - [graph.y for graph in judged]).mean())
    elif judged:
        if found.of_nodes:
            labels = classifier.predict_nodes(judged._whole, judged, **voting)
        else:
            labels = classifier.predict(judged, **voting)
        hits = np.array([a == graph.y for a, graph in zip(labels, judged, strict=True)])
        accuracy = float(hits.mean())
        balanced_accuracy = float(balanced_share([graph.y for graph in judged], hits))
    if json:
        about = {"model": repr(base), "file": str(out), **purpose, "seed": seed}
        sizes = {f"training_{known._noun}s": len(known), f"test_{known._noun}s": len(judged)}
        figures = {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy}
        figures |= {} if error is None else {"mean_absolute_error": error}
        print_json({**about, "classes": base.classes, **sizes, **figures})
        return
    say(f"Saved {base!r} to {out}, {words}. Seed {seed}.")
    if error is not None:
        say(f"Mean absolute error on {len(judged):,} held-out graphs: {error:.4g}")
    if accuracy is not None:
        shares = f"{accuracy:.1%}" + f"; balanced, {balanced_accuracy:.1%}" * balanced
        say(f"{kind} accuracy on {len(judged):,} held-out {judged._noun}s: {shares}")


def _defence(
    base: "BuiltIn", budget: str | None, regions: str | None, noise: str | None
) -> "Defence | None":
    """The model as a classifier to be verified, if there is a budget."""
    from graphcert._methods.defence import Defence
    from graphcert._threats.budget import parse_budget
    from graphcert.models._robust.for_budget import ForBudget

    if budget is None:
        if regions is not None:
            raise GraphCertError("--regions goes with --budget. A noise brings its own regions.")
        return None
    if noise is not None:
        raise GraphCertError(
            "Give --budget to verify the model itself, or --noise to smooth it, but not both."
        )
    if not isinstance(base, ForBudget):
        raise GraphCertError(
            f"{type(base).__name__} cannot be trained for a budget. Use --model WL or Additive."
        )
    verified = Noiseless.read("verification", regions).classifier(Found(repr(base), base))
    verified._regions._threat.check_budget(flips := parse_budget(budget))
    return Defence(verified, flips)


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
