"""The ordinary path: the user's own `forward`, on batches of a size that a short trial finds."""

import math
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from graphcert._errors import MODEL_FAILURES, GraphCertError, machine_fault, model_raised
from graphcert._graphs.graph_attrs import offer
from graphcert._noise.samples import Samples, chunks, one_sample
from graphcert._types import Array
from graphcert._wording import counted
from graphcert.models._checks.behaviour import differ
from graphcert.models._torch.dataflow import Dataflow, Meaning
from graphcert.models._torch.inputs import AbsentArgumentError, Inputs
from graphcert.models._torch.inspection import Snapshot, pads_to_longest, selects_nodes
from graphcert.models._torch.lacking import gaps, lacking, lacking_argument, unfilled
from graphcert.models._torch.program import load
from graphcert.models._torch.runtime import CPU, bytes_per_call, repeatable

# Batches are sized in nodes plus arcs, so that one trial serves graphs of every size.
# The largest wins near ties: it holds the GIL least, which a trial on one thread cannot see.
_CPU_LOADS = (1 << 16, 1 << 15, 1 << 14, 1 << 13, 1 << 12)
# So many entries of a dense adjacency matrix take the memory of a node or an arc.
_ENTRIES = 16
_TRIAL_SECONDS = 0.25
_THRESHOLDS: dict[Meaning, float] = {"logit": 0.0, "sigmoid": 0.5, "softmax": 0.5}
_NO_THRESHOLD = (
    "The module returns one score for two classes, and it is not certain whether that is a "
    "logit: it does not always end in a linear layer, or always in a sigmoid. Say above which "
    "score the second class wins: "
    "models.PyG(module, threshold=0.5) for a probability, or 0 for a logit (--score-threshold)."
)
_SOMETIMES_SOFTMAX = (
    "The module ends in a softmax on some graphs only, so its two scores have no one meaning. "
    "Return one column, such as scores[:, 1] - scores[:, 0]."
)
_ROW_PER_NODE = (
    " That is a row per node: pool them, as global_mean_pool(x, batch) does, or use "
    "certify_nodes (--task node)."
)
_RANKING = ("sort", "argsort", "topk")
_STATIC_SHAPES = " Export it with dynamic_shapes= for the numbers of nodes and of edges."
_SELF_LOOPS = (
    " PyG's aggregation may fail where a node has no neighbour, so call add_self_loops in forward."
)
_NEED_NEIGHBOURS = ("MedianAggregation", "QuantileAggregation", "SetTransformerAggregation")
# By words in the errors of PyTorch and PyG.
_REMEDIES = {
    "'index' tensor is not sorted": (
        " For edges sorted by target, give "
        "models.PyG(module, transform=lambda data: data.sort(sort_by_row=False), batch_size=1)."
    ),
    "sequence length to be larger than 0": (
        " An LSTM or a GRU takes no empty sequence, so give it one self loop there: "
        "`if not edge_index.numel(): edge_index = edge_index.new_zeros(2, 1)`."
    ),
    "Guard failed": _STATIC_SHAPES,
    "Expected input at *args": _STATIC_SHAPES,
}

_one_at_a_time = threading.RLock()


class Forward:
    """Calls a module that is in eval mode, and makes a row of scores of each answer."""

    def __init__(
        self,
        module: torch.nn.Module,
        inputs: Inputs,
        threshold: float | None,
        as_values: bool = False,
    ) -> None:
        self.module, self.inputs, self.threshold = module, inputs, threshold
        # Whether each column is an answer of its own, and no rival of the others.
        self.as_values = as_values
        self.load, self.one_column = _CPU_LOADS[2], False
        # Whether the scores are probabilities. Training needs to know, and no vote does.
        self.gives_chances = False
        # What its last operations make of the scores.
        self._ending: Meaning = None
        # Once that is relied on: the refusal if another graph takes other code, and ends otherwise.
        self._if_other_ending: str | None = None
        self.is_traced = False
        # Whether a call writes to the module, as in `self.hidden = x`, so calls must not overlap.
        self.writes = False
        # Whether it ranks nodes. Ties on any graph could then depend on the batch, so it gets none.
        self.ranks = selects_nodes(module)
        # The same holds for this operation, which rounding can make jump.
        self.jumps: str | None = None
        # Whether all operations were seen to be continuous.
        self.is_continuous = False
        # Whether the largest degree or graph in a batch would change the answers for all.
        self.pads = pads_to_longest(module)
        self.one_at_a_time = False

    def prepare(
        self, probes: Sequence[Samples], settled: float | None, *, trusts_batches: bool
    ) -> None:
        """Find what the module does from its operations, never from its values. `settled` is the
        threshold that it was certified with."""
        output, first = self.followed(probes[0])
        outputs, flows = [output, *map(self.output, probes[1:])], [first]
        with suppress(GraphCertError):  # It need not answer without edges.
            flows.append(self.followed(_with_edges(probes[0], np.empty((0, 2), int)))[1])
        self.ranks |= any(flow.ranks for flow in flows)
        jumps = next((flow.jumps for flow in flows if flow.jumps), None)
        self.jumps = None if trusts_batches else jumps
        unseen = any(flow.unknown or flow.result.decided_by for flow in flows)
        self.is_continuous = not (self.ranks or jumps or unseen)
        self._ending = first.result.meaning
        snapshot = Snapshot(self.module)  # Only now, since lazy layers change at first.
        self.output(probes[0])
        self.writes = snapshot.module_changed()
        self.one_column = outputs[0].shape[1:] == (1,)
        if self.threshold is not None and not (self.one_column or self.as_values):
            raise GraphCertError("threshold is for one column of scores. Leave it out.")
        if self.threshold is None and (self.one_column or self.as_values):
            self.threshold = settled
        if self.one_column and not self.as_values and self.cutoff() is None:
            raise GraphCertError(_NO_THRESHOLD)
        if self.threshold is None or 0 < self.threshold < 1:
            squashed = self._ending in ("sigmoid", "softmax")
            self.gives_chances = squashed or all(map(_like_chances, outputs))

    def followed(self, samples: Samples, marked: Iterable[Tensor] = ()) -> tuple[Tensor, Dataflow]:
        return self.output(samples, flow := Dataflow(self.module, marked)), flow

    def data_read(self, probe: Samples) -> set[str]:
        """Of the node data in a `Batch`, the names that the module asks for."""
        batch, read = self.inputs.batch(probe), set[str]()
        held = {key: batch.pop(key) for key in self.inputs.node_data(probe._fixed_nodes)}

        def asked(key: str) -> Tensor:
            read.add(key)
            return cast(Tensor, held[key])

        offer(batch, held, asked)
        try:
            self._call(batch)
        except MODEL_FAILURES:
            return set(held)
        return read

    def cutoff(self) -> float | None:
        """Asking for it settles it, if it is certain."""
        if self.threshold is None and self._ending in _THRESHOLDS:
            self.threshold, self._if_other_ending = _THRESHOLDS[self._ending], _NO_THRESHOLD
        return self.threshold

    def ends_in_softmax(self) -> bool:
        if self._ending == "softmax":
            self._if_other_ending = self._if_other_ending or _SOMETIMES_SOFTMAX
        return self._ending == "softmax"

    def reads_edge_attr(self, probe: Samples) -> bool:
        batch = self.inputs.batch(probe)
        flow = Dataflow(self.module, [] if batch.edge_attr is None else [batch.edge_attr])
        self._call(batch, flow)
        return flow.reads_marked

    @property
    def keeps_apart(self) -> bool:
        """Whether rounding in a batch could decide its answer."""
        return self.ranks or self.jumps is not None

    @property
    def batched(self) -> bool:
        alone = self.keeps_apart or self.pads or self.one_at_a_time
        return self.inputs.signature.batched and not alone

    def most_per_call(self, samples: Samples) -> int:
        return max(1, self.load // self._load(samples)) if self.batched else 1

    def _load(self, samples: Samples) -> int:
        adjacency = self.inputs.signature.adjacency
        if adjacency is None or adjacency.layout == "sparse":
            return load(samples)
        return load(samples) + samples.num_nodes**2 // _ENTRIES

    def mixes_samples(self, samples: Samples) -> bool:
        """Whether a batch changes the scores for another reason than ties."""
        together = chunks(samples, max(2, _CPU_LOADS[0] // self._load(samples)))
        with SettledTies():
            alone, joined = (
                np.concatenate([self.scores(part) for part in parts]).reshape(len(samples), -1)
                for parts in (chunks(samples, 1), together)
            )
        # Statistics of the batch move most samples. Rounding may still move a rare one.
        return bool(differ(alone, joined).any(axis=1).mean() > 0.25)

    def scores(self, samples: Samples) -> Array:
        if self.is_traced or self._if_other_ending is None:
            return self._as_array(self.output(samples))
        output, flow = self.followed(samples)
        if flow.result.meaning != self._ending:
            raise GraphCertError(self._if_other_ending)
        return self._as_array(output)

    def scores_of(self, batch: Any) -> Array:
        """For a batch that was made elsewhere."""
        return self._as_array(self._call(batch))

    def scores_of_parts(self, sample: Samples, sizes: Array) -> Array:
        """For one sample that is many graphs side by side, each with so many nodes."""
        batch = self.inputs.batch(sample)
        ptr, owners = np.append(0, sizes.cumsum()), np.arange(len(sizes)).repeat(sizes)
        batch.ptr, batch.batch = (torch.from_numpy(a).to(self.inputs.device) for a in (ptr, owners))
        batch._num_graphs = len(sizes)
        return self.scores_of(batch)

    def _as_array(self, output: Tensor) -> Array:
        output = output.float() if output.dtype == torch.bfloat16 else output
        return self.columns(output.cpu().numpy())

    def columns(self, output: Array) -> Array:
        """One column becomes two, of which the second wins above the threshold."""
        if self.as_values or output.shape[1:] != (1,):
            return output
        precision = np.float64 if output.dtype == np.float64 else np.float32
        return np.hstack([np.full(output.shape, self.threshold, precision), output])

    def own_scores(self, row: Array) -> Array:
        """What `columns` made the row of."""
        return row[1:] if self.one_column and not self.as_values else row

    def output(self, samples: Samples, flow: Dataflow | None = None) -> Tensor:
        try:
            with torch.no_grad():
                rows = len(samples) * (samples.num_nodes if self.inputs.per_node else 1)
                output = self._call(self.inputs.batch(samples), flow)[:rows]
        except GraphCertError:
            raise
        except MODEL_FAILURES as error:
            raise self._explained(error, samples) from error
        if output.isnan().any():
            self._refuse_gaps(samples, output.isnan())
        return output

    def _explained(self, error: BaseException, samples: Samples) -> GraphCertError:
        if machine_fault(error):
            return GraphCertError(model_raised(error))
        inputs, who, nodes = self.inputs, type(self.module).__name__, samples._fixed_nodes
        if isinstance(error, AbsentArgumentError):
            return lacking_argument(who, error.args[0], nodes)
        with suppress(*MODEL_FAILURES), torch.no_grad():  # Making the batch may be what failed.
            if names := inputs.wanted(self.module, inputs.batch(samples), error):
                return lacking(who, names, nodes)
        layers = " ".join(type(layer).__name__ for layer in self.module.modules())
        known = [remedy for words, remedy in _REMEDIES.items() if words in str(error)]
        if any(name in layers for name in _NEED_NEIGHBOURS):
            known.append(_SELF_LOOPS)
        x = inputs.x(nodes)
        advice = known[0] if known else inputs.signature.advice or inputs.advice(samples)
        given = "no x" if x is None else f"an x of {counted(x.shape[1], 'column')}"
        return GraphCertError(
            f"{who} raised {type(error).__name__}: {error}. It got {samples!r} with {given}, and "
            f"must answer on every sample, edgeless ones too.{advice}"
        )

    def _refuse_gaps(self, samples: Samples, unknown: Tensor) -> None:
        """If filling gaps in the nodes' data mends some of the `unknown` scores."""
        nodes = samples._fixed_nodes
        if not (found := gaps(nodes)):
            return
        batch = self.inputs.batch(samples)
        for key in filter(batch.__contains__, {*found, "x"}):
            batch[key] = batch[key].nan_to_num(1.0)
        with suppress(*MODEL_FAILURES):
            if self._call(batch)[: len(unknown)][unknown].isnan().all():
                return
        read = self.data_read(samples) if self.inputs.transform is None else set()
        found = {key: count for key, count in found.items() if key in read} or found
        raise unfilled(type(self.module).__name__, found)

    def _call(self, batch: Any, flow: Dataflow | None = None) -> Tensor:
        graphs, nodes = batch.num_graphs, batch.num_nodes
        with torch.no_grad(), repeatable(), _one_at_a_time if self.writes else nullcontext():
            call = partial(self.inputs.call, self.module, batch)
            output = call() if flow is None else flow.follow(call)
            if self.as_values and isinstance(output, Tensor) and output.dtype == torch.bool:
                output = output.long()
            rows = _as_node_rows if self.inputs.per_node else as_rows
            return rows(output, graphs, nodes).detach()

    def tune(self, probes: Sequence[Samples]) -> None:
        """Too small a batch is all Python, and too large a one falls out of the cache."""
        probe = max(probes, key=self._load)
        if not self.batched or self.inputs.transform is not None:
            return
        if self.inputs.device != CPU:
            self.load = self._gpu_load(probe)
            return
        counts = sorted({max(1, size // self._load(probe)) for size in _CPU_LOADS}, reverse=True)
        # A module that loops over its graphs would take seconds for the largest.
        each = self._seconds(repeated(probe, counts[-1])) / counts[-1]
        best, deadline = math.inf, time.perf_counter() + _TRIAL_SECONDS
        for count in [n for n in counts if n * each < _TRIAL_SECONDS] or counts[-1:]:
            batch = repeated(probe, count)
            taken = min(self._seconds(batch) for _ in range(3)) / count
            if taken < 0.85 * best:
                best, self.load = taken, count * self._load(probe)
            if time.perf_counter() > deadline:
                break

    def _seconds(self, samples: Samples) -> float:
        started = time.thread_time()
        self.scores(samples)
        return time.thread_time() - started

    def _gpu_load(self, probe: Samples) -> int:
        """As much as fits, judged by the memory that a small batch takes."""
        device, batch = self.inputs.device, repeated(probe, self.most_per_call(probe))
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        self.scores(batch)
        used = max(1, torch.cuda.max_memory_allocated(device) - before)
        return max(1, bytes_per_call(device) * len(batch) * self._load(probe) // used)


def as_rows(output: Any, graphs: int, nodes: int) -> Tensor:
    """Scores as a matrix, whatever was squeezed away; whole numbers in one column are labels."""
    if not isinstance(output, Tensor):
        raise GraphCertError(
            f"The module returned a {type(output).__name__}. Wrap it in a module that returns "
            "only the tensor of scores, with a row per answer. Only single numbers, such as "
            "losses, may follow it in a tuple."
        )
    rows = output.float() if output.dtype == torch.bool else output
    if rows.ndim < 2:
        rows = rows.reshape(1, -1) if graphs == 1 else rows.reshape(-1, 1)
    if rows.ndim > 2 or len(rows) != graphs:
        remedy = _ROW_PER_NODE if len(rows) == nodes else ""
        raise GraphCertError(
            f"For {counted(graphs, 'graph')} the module returned shape {tuple(output.shape)}, not "
            f"a row per graph.{remedy}"
        )
    if output.dtype == torch.bool:
        return torch.cat([1 - rows, rows], dim=1) if rows.shape[1] == 1 else rows
    return rows if rows.is_floating_point() or rows.shape[1] > 1 else rows[:, 0]


def _as_node_rows(output: Any, graphs: int, nodes: int) -> Tensor:
    if isinstance(output, Tensor):
        stacked = output.ndim == 3 and output.shape[:2] == (graphs, nodes // graphs)
        output = output.flatten(0, 1) if stacked else output
        if nodes > 1 and (output.shape[:1] != (nodes,) or output.ndim > 2):
            raise GraphCertError(
                f"For {nodes:,} nodes the module returned shape {tuple(output.shape)}, not a row "
                "per node. A model of whole graphs goes to certify."
            )
    return as_rows(output, nodes, nodes)


def _like_chances(output: Tensor) -> bool:
    if output.ndim != 2 or not ((output >= 0) & (output <= 1)).all():
        return False
    return output.shape[1] == 1 or bool(((output.sum(1) - 1).abs() < 1e-3).all())


def path_on(samples: Samples, *, star: bool = False, step: int = 1) -> Samples:
    """One sample in which every `step`-th node joins the one before; as a `star`, the first."""
    ends = np.arange(1, samples.num_nodes, step)
    return _with_edges(samples, np.column_stack([0 * ends if star else ends - 1, ends]))


def _with_edges(samples: Samples, edges: Array) -> Samples:
    features = samples._features
    if isinstance(features, np.ndarray):
        features = np.resize(features, (len(edges), features.shape[1]))
    return one_sample(samples._fixed_nodes, samples.directed, edges, features)


def repeated(samples: Samples, count: int) -> Samples:
    """The first `count` of the samples, which start again when they run out."""
    return samples if count == len(samples) else samples._picked(np.arange(count) % len(samples))


class SettledTies(TorchFunctionMode):
    """For modules that rank nodes, as `TopKPooling` does. A sort over a whole batch breaks ties,
    and rounding makes them, in ways that depend on the other graphs.

    Here, of numbers that are nearly equal, the earlier ranks first. This is for checks, never for
    votes: what still differs between two ways to score a graph is no matter of ties."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not _ranks(func, args, kwargs):
            return func(*args, **kwargs)
        if func.__name__ == "topk":
            return torch.return_types.topk(_top(*args, **kwargs))
        values, order = _sorted(*args, **kwargs)
        return order if func.__name__ == "argsort" else torch.return_types.sort((values, order))


def _ranks(func: Any, args: Any, kwargs: Any) -> bool:
    if getattr(func, "__name__", "") not in _RANKING:
        return False
    values = args[0] if args else kwargs.get("input")
    return isinstance(values, Tensor) and values.is_floating_point()


def _sorted(
    input: Tensor, dim: int = -1, descending: bool = False, **_: Any
) -> tuple[Tensor, Tensor]:
    order = input.bfloat16().argsort(dim=dim, descending=descending, stable=True)
    return input.gather(dim, order), order


def _top(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, *_: Any, **__: Any
) -> tuple[Tensor, Tensor]:
    values, order = _sorted(input, dim, largest)
    return values.narrow(dim, 0, k), order.narrow(dim, 0, k)
