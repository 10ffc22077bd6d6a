"""Which part is fragile: what giving up each candidate region costs in accuracy."""

import math
import warnings
from typing import Any

import numpy as np

from graphcert._engine.streams import judging_seed
from graphcert._errors import GraphCertError, GraphCertWarning, warn, whole_number
from graphcert._graphs.dataset import examined_dataset
from graphcert._graphs.targets import refuse_values_as_classes
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.noise import Noise, checked_seed
from graphcert._progress import progress_bar
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Listed
from graphcert._tuning.candidates import candidates
from graphcert._tuning.judge import smoothed_for
from graphcert._tuning.parts import judged_parts
from graphcert._tuning.proposals import OTHER
from graphcert._tuning.ranking import Part, Sweep
from graphcert._types import Array
from graphcert.models._builtin import needs_training
from graphcert.models._fine_tuner import fine_tuner
from graphcert.models._kernels.wl import WL

MOST_CANDIDATES = 20
# Erasure is not random, so only a model that is can split these.
_VOTES = 100
# Built-ins choose their head by the kind of noise, so the reference erases too: no pair at all.
_NOTHING = Region("nothing", Listed(()), delete=1)


def sweep(
    graphs: Any,
    model: Any = None,
    *,
    by: str = "label",
    validation: Any = 0.25,
    trials: int = MOST_CANDIDATES,
    seed: int | None = 0,
    workers: int | None = None,
    device: str | None = None,
    progress: bool | None = None,
    fine_tune: int | bool = False,
) -> Sweep:
    """Rank regions by the accuracy that is lost when their pairs are erased, the dearest first.

    No flip in an erased region can change an answer, so a cheap one is safe for little, and a dear
    one is where the answers depend on the edges. Keep the test graphs out of `graphs`.

    With `by="label"` there is a region for each pair of node labels. With another node attribute
    there is one for each value, of the pairs that touch a node with it. The `trials` regions with
    most edges are tried. `model`, `validation` and `fine_tune` are as for `tune`: an untrained
    built-in is trained anew without each region, and any other model is used as it is.
    """
    if not isinstance(by, str):
        raise GraphCertError(f'by names a node attribute, such as "label"; got {by!r}.')
    trials, seed = whole_number(trials, "trials", 1), checked_seed(seed)
    graphs = examined_dataset(graphs)
    if not isinstance(model, Smoothed):
        model = Smoothed(WL() if model is None else model, Noise.uniform())
    base: Smoothed = model
    tuner = fine_tuner(fine_tune, base.model, base.classes, seed)
    if trains := needs_training(base.model) or tuner is not None:
        refuse_values_as_classes(graphs.classes, len(graphs), f"{graphs._noun}s")
    train, held = judged_parts(graphs, validation, trains, seed)
    found = candidates(train or held, by)
    voting: dict[str, Any] = {"workers": workers, "device": device, "progress": False}

    def judged(noise: Noise) -> tuple[Array, bool]:
        smoothed = smoothed_for(base, noise, train, seed, device, tuner)
        run = smoothed.certify(held, samples=_VOTES, seed=judging_seed(seed, 0), **voting)
        return np.array([each.prediction == each.y for each in run], float), run.anchored

    parts = []
    with (
        warnings.catch_warnings(record=True) as caught,
        progress_bar("Sweeping", len(found[:trials]) + 1, progress) as advance,
    ):
        warnings.simplefilter("always", GraphCertWarning)
        whole, anchored = judged(Noise([_NOTHING, Region(OTHER)]))
        del caught[:]
        for candidate in found[:trials]:
            advance(1)
            noise = Noise([candidate.region, Region(OTHER)])
            right, anchors = judged(noise)
            lost, anchored = whole - right, anchored or anchors
            error = lost.std(ddof=1) / math.sqrt(len(lost)) if len(lost) > 1 else math.nan
            figures = map(float, (right.mean(), lost.mean(), error))
            parts.append(Part(candidate.description, noise, candidate.edge_share, *figures))
        advance(1)
    for message in dict.fromkeys(str(w.message) for w in caught if w.category is GraphCertWarning):
        warn(message)
    return Sweep(parts, float(whole.mean()), anchored, held, len(found) - len(parts))
