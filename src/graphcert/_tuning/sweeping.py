"""Which part is fragile: what giving up each candidate region costs in accuracy, AUC or error."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from graphcert._engine.streams import validation_seed
from graphcert._errors import GraphCertError, GraphCertWarning, choices, warn, whole_number
from graphcert._graphs.dataset import Dataset, examined_dataset
from graphcert._graphs.labels import ordered
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.coverage import coverage
from graphcert._noise.noise import Noise, checked_seed
from graphcert._progress import repeated
from graphcert._results.figures import ACCURACY, ERROR, Figure
from graphcert._results.run import Run
from graphcert._tasks.task import Task
from graphcert._text import aligned, one_line, percent
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Between, Listed, NodeTest
from graphcert._tuning.goals import leading_figure
from graphcert._tuning.proposals import OTHER
from graphcert._tuning.validation import (
    as_smoothed,
    resolved,
    smoothed_for,
    training_and_validation,
    trains_for_each,
    validation_runs,
)
from graphcert._types import Array, GraphsLike, Label, ModelLike
from graphcert._wording import counted, option, some
from graphcert.models._adapters.users_model import fine_tuner
from graphcert.models._kernels.wl import WL

MOST_CANDIDATES = 20
# Erasure is not random, so only a model that is can split these.
_VOTES = 100
# Built-ins choose their head by the kind of noise, so the reference erases too: no pair at all.
_NOTHING = Region("nothing", Listed(()), delete=1)
_LABELS = ("label", "labels")


class SweptRegion(NamedTuple):
    """One region that `sweep` erased, and what that cost.

    Attributes:
        description: Its pairs in words, such as "between 1 and 4".
        noise: The noise that erases the region, ready for `fit` and `Smoothed`. Budgets call the
            region by `noise.regions[0].name`. A second region, `other`, has any remaining pairs,
            and leaves them alone.
        edge_share: The share of the training graphs' edges that the region holds. For a model that
            is used as it is, and a share as `validation`, that is of all the graphs.
        accuracy: The accuracy on the validation graphs under that noise. For values it is the mean
            absolute error, and for scores the AUC.
        cost: How much worse that figure is than with all edges. It is negative if it is better.
        error: The standard error of the cost, from the differences graph by graph. A cost within
            two of them may be chance.
    """

    description: str
    noise: Noise
    edge_share: float
    accuracy: float
    cost: float
    error: float


class Sweep(Sequence[SweptRegion]):
    """What `sweep` found: a sequence of `SweptRegion`s, the dearest first.

    Print it for a table. The figures are from validation graphs, so certify test graphs for those
    that you quote.

    Attributes:
        accuracy: The accuracy with all edges. For values it is the mean absolute error, and for
            scores the AUC.
        anchored: Whether certificates with these noises would be anchored, because the data that
            the regions or the model read derives from the edges.
    """

    def __init__(
        self,
        parts: Iterable[SweptRegion],
        figure: Figure,
        accuracy: float,
        anchored: bool,
        held: Dataset,
        untried: int,
        unseen: Sequence[str],
    ) -> None:
        self._parts = sorted(parts, key=lambda part: -part.cost)
        self._figure, self.accuracy, self.anchored = figure, accuracy, anchored
        self._validated_on = counted(len(held), f"validation {held._noun}")
        self._untried, self._unseen = untried, unseen

    def __len__(self) -> int:
        return len(self._parts)

    @overload
    def __getitem__(self, index: int) -> SweptRegion: ...
    @overload
    def __getitem__(self, index: slice) -> list[SweptRegion]: ...
    def __getitem__(self, index: int | slice) -> SweptRegion | list[SweptRegion]:
        return self._parts[index]

    def __repr__(self) -> str:
        if self._figure == ACCURACY:
            name, unit, show, show_cost = "accuracy", " in points", percent, _in_points
        else:
            name, unit = self._figure.uncertified[0].name, ""
            show, show_cost = "{:.4g}".format, "{:.3g}".format
        rows = [
            [
                one_line(part.description, 50),
                percent(part.edge_share),
                show(part.accuracy),
                f"{show_cost(part.cost)} ± {show_cost(part.error)}",
            ]
            for part in self
        ]
        whole = f"with all edges: {show(self.accuracy)}, on {self._validated_on}."
        lines = [f"{name[0].upper()}{name[1:]} {whole}", ""]
        lines += aligned(["pairs given up", "edges", name, f"cost{unit}"], rows)
        lines += ["", "± is one standard error. A cost within two of them may be chance."]
        if self._unseen:
            which = some(one_line(each, 50) for each in self._unseen)
            lines.append(f"The cost says little where no validation graph has an edge: {which}.")
        if self._untried:
            lines.append(f"Regions with fewer edges, not tried: {self._untried:,}. Raise trials.")
        if self.anchored:
            lines.append("Certificates would be anchored: the data derives from the edges.")
        return "\n".join(lines)


def _in_points(share: float) -> str:
    return f"{100 * share:.1f}"


def sweep(
    graphs: GraphsLike,
    model: ModelLike | Smoothed | None = None,
    *,
    by: str = "label",
    validation: float | GraphsLike = 0.25,
    trials: int = MOST_CANDIDATES,
    seed: int | None = 0,
    workers: int | None = None,
    device: str | None = None,
    progress: bool | None = None,
    fine_tune: int | bool = False,
    task: str | Task | None = None,
) -> Sweep:
    """Find the fragile part: erase regions one at a time, and rank them by what that costs.

    No flip in an erased region can change an answer. So the cheapest regions can be made safe for
    next to nothing, and the dearest are where the answers depend on the edges. No extra is needed.

    An untrained built-in is trained anew without each region, so the cost is that of a model that
    makes up for the loss as well as it can. Two regions that tell the same are then each cheap,
    and may be dear together. Any other model is used as it is.

    Values are judged by their mean absolute error, scores by their AUC, and several targets by the
    mean of that figure.

    ```python
    from graphcert import Graph, models, sweep

    # The class is whether the two nodes with the label 1 are joined.
    graphs = [
        Graph(3, [(0, 1), (1, 2)][: 1 + i % 2], node_labels=[0, 1, 1], y=i % 2) for i in range(16)
    ]
    ranked = sweep(graphs, models.VertexHistogram())
    print(ranked)
    cheapest = ranked[-1].noise
    ```

    The command is `graphcert tune DATA --sweep BY`. With `--out DIR` it writes the table to
    `sweep.txt`, and a noise file for each region.

    Args:
        graphs: Labelled training graphs. Keep the test graphs out.
        model: As for [`tune`][graphcert.tune]. By default `models.WL()`.
        by: With `"label"` there is a region for each pair of node labels, which is ordered in
            directed graphs. With the name of another node attribute there is one for each value:
            the pairs that touch a node with that value. Edge data, such as a bond's type, cannot
            be swept, since a pair without an edge has none.
        validation: The share of `graphs` on which the cost is measured, or other graphs. A model
            that is used as it is needs no training, so with a share all of `graphs` are used.
        trials: How many regions are tried, those with the most edges first.
        seed: For the split, the training and the votes. `None` draws a new one.
        workers: As for `Smoothed.certify`.
        device: As for `Smoothed.certify`. A network is also trained there.
        progress: As for `Smoothed.certify`.
        fine_tune: As for `tune`: fine-tune a copy of a PyTorch module without each region.
        task: As for `tune`.

    Returns:
        The regions that were tried, the dearest first.

    Raises:
        GraphCertError: If some nodes lack the attribute, if it holds real values (cut them into a
            few ranges first), or if no edge has nodes with a known value. If a graph has no label,
            or `fine_tune` is given for a model that is no PyTorch module.
    """
    if not isinstance(by, str):
        raise GraphCertError(f'by names a node attribute, such as "label"; got {by!r}.')
    trials, seed = whole_number(trials, "trials", 1), checked_seed(seed)
    graphs = examined_dataset(graphs)
    base = as_smoothed(WL() if model is None else model)
    tuner = fine_tuner(fine_tune, base.model, base.classes, seed)
    asked, base, graphs = resolved(task, base, graphs)
    trains = trains_for_each(asked, base, graphs, tuner)
    train, held = training_and_validation(asked, graphs, validation, trains, seed)
    found = candidates(train or held, by)
    voting: dict[str, Any] = {"workers": workers, "device": device, "progress": False}
    voting |= {"samples": _VOTES, "seed": validation_seed(seed, 0)}

    def under(noise: Noise) -> tuple[Figure, Array, bool]:
        smoothed = smoothed_for(base, noise, train, seed, device, tuner)
        runs = validation_runs(smoothed, asked, held, **voting)
        figure, runs = leading_figure(runs) if asked.has_intervals else (ACCURACY, runs)
        each = np.mean([_by_graph(figure, run) for run in runs], axis=0)
        return figure, each, any(run.anchored for run in runs)

    parts, unseen, ours = [], [], [OTHER]
    with (
        warnings.catch_warnings(record=True) as caught,
        repeated(
            "Sweeping", len(found[:trials]) + 1, progress, f"lower {option('trials')}"
        ) as advance,
    ):
        warnings.simplefilter("always", GraphCertWarning)
        figure, whole, anchored = under(Noise([_NOTHING, Region(OTHER)]))
        del caught[:]
        for candidate in found[:trials]:
            advance(1)
            noise = Noise([candidate.region, Region(OTHER)])
            _, own, anchors = under(noise)
            lost, anchored = own - whole if figure == ERROR else whole - own, anchored or anchors
            error = lost.std(ddof=1) / math.sqrt(len(lost)) if len(lost) > 1 else math.nan
            figures = map(float, (own.mean(), lost.mean(), error))
            ours.append(candidate.region.name)
            erased, other, _ = coverage(noise, [noise._threat.sizes(g) for g in held._whole])
            unseen += [] if erased.edges else [candidate.description]
            if not (other.pairs or _leaves_pairs(noise, train)):
                noise = Noise([candidate.region])
            parts.append(SweptRegion(candidate.description, noise, candidate.edge_share, *figures))
        advance(1)
    for message in dict.fromkeys(str(w.message) for w in caught if w.category is GraphCertWarning):
        # The user wrote none of these regions, and so cannot mend one that is empty.
        if not any(f"region {name!r}" in message for name in ours):
            warn(message)
    untried = len(found) - len(parts)
    return Sweep(parts, figure, float(whole.mean()), anchored, held, untried, unseen)


def _leaves_pairs(noise: Noise, graphs: Dataset) -> bool:
    """Whether the first region leaves any to the second."""
    whole = graphs._whole if graphs else []
    return any(coverage(noise, [noise._threat.sizes(graph)])[1].pairs for graph in whole)


def _by_graph(figure: Figure, run: Run) -> Array:
    """Their mean is the figure without an attack, and their spread gives its standard error. For
    an AUC that is the one of DeLong, DeLong and Clarke-Pearson (1988)."""
    if figure == ACCURACY:
        return np.array([each._right for each in run], float)
    values, ys = np.array([each.value for each in run]), [each.y for each in run]
    known = np.array([y is not None for y in ys])
    if figure == ERROR:
        groups = [(known, np.abs(values - np.array(ys, float))[known])]
    else:
        positive = np.array([y == run._task.classes[1] for y in ys])
        high, low = values[positive], values[negative := known & ~positive]
        groups = [(positive, _share_below(low, high)), (negative, 1 - _share_below(high, low))]
    each = np.full(len(run), mean := groups[0][1].mean())
    for members, own in groups:
        each[members] += (own - mean) * len(run) / len(own)
    return each


def _share_below(others: Array, values: Array) -> Array:
    """A tie counts half."""
    halves = np.sort(others).searchsorted(values) + np.sort(others).searchsorted(values, "right")
    return np.asarray(halves / (2 * len(others)))


class _Erasure(NamedTuple):
    description: str
    # Erased.
    region: Region
    edge_share: float


def candidates(graphs: Dataset, by: str) -> list[_Erasure]:
    """The regions to give up in turn: all that hold an edge, those with most first. Their rules
    read node data alone."""
    graphs, key = graphs._whole, "label" if by in _LABELS else by
    ends = _edges_by_ends(graphs, key)
    rank = {value: i for i, value in enumerate(ordered(v for pair in ends for v in pair))}
    held: Counter[tuple[Label, ...]] = Counter()
    for pair, count in ends.items():
        if key == "label":
            parts = [pair if graphs.directed else tuple(sorted(pair, key=rank.__getitem__))]
        else:
            parts = [(value,) for value in set(pair)]
        held.update({part: count for part in parts if all(v is not None and v == v for v in part)})
    if not held:
        raise GraphCertError(f"No edge has nodes with a known {key}. Sweep by another attribute.")
    found: list[_Erasure] = []
    names: Counter[str] = Counter()
    for part in sorted(held, key=lambda part: (-held[part], [rank[value] for value in part])):
        tests = [NodeTest.of({key: [value]}) for value in part]
        name = _name([key, *part], names)
        if key == "label":
            rule, joint = Between(*tests), "to" if graphs.directed else "and"
            words = f"{'from' if graphs.directed else 'between'} {part[0]} {joint} {part[1]}"
        else:
            rule, words = Between(tests[0], None), f"touching {key} {part[0]}"
        found.append(_Erasure(words, Region(name, rule, delete=1), held[part] / ends.total()))
    return found


def _edges_by_ends(graphs: Dataset, key: str) -> Counter[tuple[Label, Label]]:
    shared = [k for k in graphs[0].nodes.keys() if all(k in g.nodes.keys() for g in graphs)]  # noqa: SIM118
    if key not in shared:
        raise GraphCertError(
            f"Not all nodes have an attribute {key!r} to sweep by. {choices(key, shared)} Edge "
            "data will not do: a pair without an edge has none, so it cannot define a region."
        )
    ends: Counter[tuple[Label, Label]] = Counter()
    for graph in graphs:
        codes, values = graph.nodes._codes(key)
        if any(isinstance(value, float) and value % 1 > 0 for value in values):
            raise GraphCertError(
                f"The attribute {key!r} holds real values. Cut them into a few ranges, and sweep "
                "by those."
            )
        edges = graph.edges[graph.edges[:, 0] != graph.edges[:, 1]]
        pairs, counts = np.unique(codes[edges] @ [len(values), 1], return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            ends[values[pair // len(values)], values[pair % len(values)]] += count
    return ends


def _name(words: list[Label], taken: Counter[str]) -> str:
    """Fit for a budget and for a file, also where letter case does not tell files apart."""
    name = "-".join(re.sub(r"[^A-Za-z0-9]+", "_", str(word))[:24] for word in words)
    taken[name.lower()] += 1
    return name if taken[name.lower()] == 1 else f"{name}--{taken[name.lower()]}"
