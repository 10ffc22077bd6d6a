"""graphcert train"""

import inspect
from json import loads
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.model import BUILT_IN_NAMES, DeviceOption, built_in_called, fit, held_out
from graphcert._cli.noise import read_noise
from graphcert._cli.output import note, print_json, say
from graphcert._errors import GraphCertError, choices, probability
from graphcert.models._catalogue import BUILT_INS

if TYPE_CHECKING:
    from graphcert.models._builtin import BuiltIn

Out = Annotated[Path, Option("--out", metavar="FILE", help="Where to write the model.")]
Kind = Annotated[str, Option("--model", metavar="MODEL", help=f"{BUILT_IN_NAMES}.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting, such as rounds=2. May be repeated."),
]
Test = Annotated[
    float, Option("--test", metavar="SHARE", help="The share to hold out; 0 trains on all graphs.")
]


@reads_data
def train(
    data: Data,
    out: Out,
    noise: options.NoiseOption = None,
    model: Kind = "WL",
    settings: Settings = None,
    test: Test = options.TEST_SHARE,
    seed: options.Seed = None,
    device: DeviceOption = None,
    json: options.Json = False,
) -> None:
    """Train a built-in model with noise, and save it together with that noise."""
    from graphcert import Smoothed
    from graphcert._graphs.targets import scored_label
    from graphcert._noise.noise import checked_seed

    base = _configured(model, settings or [])
    smoothing, seed = read_noise(noise), checked_seed(seed)
    # Fail before the long work, not after it.
    probability(test, "--test")
    if out.is_dir() or not out.parent.is_dir():
        raise GraphCertError(f"Cannot write {out}. Give --out a file in a folder that exists.")

    dataset = data.load()
    known, unknown = held_out(dataset, test, seed)
    note(f"Training {base!r} on {len(known):,} graphs; {len(unknown):,} are held out.")
    fit(base, known, smoothing, seed, device)
    smoothed = Smoothed(base, smoothing)
    smoothed.save(out)

    judged = [graph for graph in unknown if scored_label(graph) is not None]
    accuracy = None
    if judged:
        labels = smoothed.predict(judged, seed=seed, anchors=judged, device=device)
        accuracy = sum(a == graph.y for a, graph in zip(labels, judged, strict=True)) / len(labels)
    if json:
        about = {"model": repr(base), "file": str(out), "noise": str(smoothing), "seed": seed}
        sizes = {"training_graphs": len(known), "test_graphs": len(judged)}
        print_json({**about, "classes": base.classes, **sizes, "accuracy": accuracy})
        return
    say(f"Saved {base!r} to {out}, with the noise {smoothing}. Seed {seed}.")
    if accuracy is not None:
        say(f"Smoothed accuracy on {len(judged):,} held-out graphs: {accuracy:.1%}")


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
