"""A PyTorch Geometric module of the user's, as a model."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
import torch
from torch.nn.parameter import is_lazy

from graphcert._errors import GraphCertError, import_extra, whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._graphs.schema import Schema
from graphcert._graphs.schema.fields import (
    EDGE_FEATURES,
    FEATURES,
    LABELS,
    NAMING,
    NODE_IDS,
    ONE_HOT,
    answering_to,
)
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.molecules import as_molecules
from graphcert._noise.samples import Samples, chunks, unperturbed
from graphcert._types import Array, Label
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._digest import Digester
from graphcert.models._model import Batching, Model, Thresholded, checked_threshold
from graphcert.models._torch import inspection, layout, weights
from graphcert.models._torch.fast_path import FastPath, NodePath
from graphcert.models._torch.inputs import Inputs, PairFeatures
from graphcert.models._torch.lacking import gaps
from graphcert.models._torch.ordinary import Forward, repeated
from graphcert.models._torch.runtime import checked_device, full_precision, one_thread_each
from graphcert.models._torch.signature import Arguments, Signature, checked_arguments
from graphcert.models._torch.state import State, cached_state
from graphcert.models._torch.trace import Unsupported


class PyG(Thresholded):
    """A module that gives a row of scores for each graph, or for `certify_nodes` one for each
    node. It is left as it was found.

    `forward` takes one `data`, or by name any of `x`, `edge_index`, `edge_attr`, `adj_t`, `batch`,
    `ptr`, a dense `adj` with its `mask`, and the nodes' attributes. It never gets `y`. `arguments`
    maps other names to those, as in `{"h": "x"}`, or lists them by position. There `"adj"` may
    follow `gcn`, `transposed`, `weighted`, and one of `stacked`, `single` and `sparse`.

    `transform` maps a `Data` to a `Data`, and is applied to every sample: it is the place for
    features that are computed from edges. `node_labels` lists the label of each column of a one-hot
    `x`, for graphs that have labels and no features. By default they are those that PyG's reader
    gives a TU set, or 0, 1, 2 and so on if a label is 0. `edge_labels` does the same for
    `edge_attr`; with `False` the module gets the column of labels.

    `featurize` makes a `Data` of a canonical SMILES, as `from_smiles` does. The module then answers
    for molecules, and is verified against `MoleculeEdits` alone.

    `edge_features=True` shows the module the features of surviving edges, which is refused if the
    noise adds edges and the module reads them. `False` shows none, and a vectorised
    `function(nodes, u, v)` computes them from each edge's ends.

    With one column of scores, the second class wins above `threshold`: by default 0.5 if the module
    ends in a sigmoid, and 0 if it ends in a linear layer. Any other must be given one. For
    `certify_tasks` that holds of each column.

    `fast=False` always runs the module's own `forward`, and `batch_size` fixes the most graphs that
    it gets at once, in place of a short trial.
    """

    # Set only if they are given, since the fingerprint of a lazy module covers the attributes.
    arguments: Arguments | None = None
    edge_labels: tuple[Label, ...] | Literal[False] | None = None
    featurize: Callable[[str], Any] | None = None
    _per_node = _trusts_batches = False
    _settled: Schema | None = None

    def __init__(
        self,
        module: torch.nn.Module,
        *,
        transform: Callable[[Any], Any] | None = None,
        node_labels: Iterable[Label] | None = None,
        edge_features: PairFeatures | bool = True,
        threshold: float | None = None,
        fast: bool = True,
        batch_size: int | None = None,
        arguments: Arguments | None = None,
        edge_labels: Iterable[Label] | Literal[False] | None = None,
        featurize: Callable[[str], Any] | None = None,
    ) -> None:
        import_extra("torch_geometric", "torch")
        if not isinstance(module, torch.nn.Module):
            raise GraphCertError(
                f"PyG takes a torch.nn.Module; got a {type(module).__name__}. If you have a state "
                "dict, build the module and call load_state_dict first. Of an ExportedProgram, "
                "give its module()."
            )
        if transform is not None and not callable(transform):
            raise GraphCertError(f"transform must map a Data to a Data; got {transform!r}.")
        if not (isinstance(edge_features, bool) or callable(edge_features)):
            raise GraphCertError("edge_features must be True, False or a function(nodes, u, v).")
        # What torch.compile wraps: the wrapper would compile again for batches of new shapes.
        module = getattr(module, "_orig_mod", module)
        self.module, self.transform, self.edge_features = module, transform, edge_features
        self.node_labels = None if node_labels is None else _checked_labels(node_labels, "node")
        self.threshold, self.fast = checked_threshold(threshold), fast
        self.batch_size = None if batch_size is None else whole_number(batch_size, "batch_size", 1)
        if arguments is not None:
            self.arguments = checked_arguments(arguments, module)
        if edge_labels is not None:
            self.edge_labels = edge_labels is not False and _checked_labels(edge_labels, "edge")
        if featurize is not None:
            if not callable(featurize):
                raise GraphCertError(f"featurize must map a SMILES to a Data; got {featurize!r}.")
            if node_labels is not None or edge_labels is not None or edge_features is not True:
                raise GraphCertError(
                    "featurize makes all that the module gets. Leave node_labels, edge_labels and "
                    "edge_features out."
                )
            self.featurize, self.takes_molecules = featurize, True
        takes = transform is not None or Signature(module, self.arguments).takes_edge_features
        self._reads_edge_features = edge_features is True and takes

    def __call__(self, samples: Samples) -> Array:
        """The module's own scores, by the ordinary path."""
        if self.featurize is not None:
            with self.prepared_to_vote([samples], None) as featurized:
                return np.concatenate([featurized(one) for one in chunks(samples, 1)])
        with self._borrowed([repeated(samples, min(2, len(samples)))], None) as running:
            return running(samples)

    def most_samples_per_call(self, samples: Samples) -> int:
        return len(samples) if self.takes_molecules else super().most_samples_per_call(samples)

    def for_nodes(self) -> Model:
        own = copy.copy(self)
        own._per_node = True
        return own

    def settled(self, schema: Schema, *, batched: bool = False) -> "PyG":
        own = copy.copy(self)
        own._settled, own._trusts_batches = schema, batched
        return own

    def reads(self, field: str) -> bool:
        signature = Signature(self.module, self.arguments)
        if field == EDGE_FEATURES:
            weighted = self.edge_features is True and signature.may_take_weights
            return self._reads_edge_features or weighted
        if callable(self.edge_features):
            return True
        if field in (NODE_IDS, NAMING):
            return False
        schema = self._settled or Schema(False, {})
        if field in schema.types and all(each.dtype is None for each in schema.types[field]):
            # A batch has no text, but x may be a code of it.
            return answering_to("label", field) and self._node_columns(schema) is not None
        asked, x = signature.asked, "label" if self._node_columns(schema) else FEATURES
        everything = self.transform is not None or "data" in asked
        if field == FEATURES:
            return x == FEATURES and (everything or "x" in asked)
        names = [*filter(None, asked), *([x] if "x" in asked else [])]
        if field == LABELS and any(each.kind == ONE_HOT for each in schema.types_of(LABELS)):
            return x == "label" or "label" in names
        return everything or any(answering_to(name, field) for name in names)

    def _node_columns(self, schema: Schema) -> Sequence[Label] | None:
        width = None if self.transform else inspection.input_width(self.module)
        return layout.node_columns(schema, self.node_labels, width)

    def may_be_local(self, graph: Graph) -> bool:
        from graphcert.models._torch.faithfulness import losses

        # A piece is not compared with the user's own `Data`, whose class may compute anything.
        data, plain_data = graph._origin.data, import_extra("torch_geometric.data", "torch").Data
        is_plain = data is None or type(data) is plain_data
        return self.fast and self.transform is None and is_plain and not any(losses(graph))

    @contextmanager
    def prepared_to_vote(self, probes: Sequence[Samples], device: str | None) -> Iterator[Model]:
        if self.featurize is not None:
            with self._featurized(self.featurize, probes, device) as featurized:
                yield featurized
            return
        with one_thread_each(), self._borrowed(probes, device) as running:
            if reason := running.why_ordinary():
                running._path = f"ordinary path: {reason}"
            elif _flip_features(probes) and (not self._per_node or running.forward.one_at_a_time):
                running._path = "ordinary path: the noise flips features"
            elif self.fast:
                running.try_fast_path(probes)
            # A traced module runs the same operations on every graph.
            running.forward.is_traced = running.fast is not None or running.local is not None
            runs_itself = (
                running.local is None if running.fast is None else running.fast.may_leave(probes)
            )
            if runs_itself and self.batch_size is None and probes:
                running.forward.tune(probes)
            yield running

    @contextmanager
    def _featurized(
        self, featurize: Callable[[str], Any], probes: Sequence[Samples], device: str | None
    ) -> Iterator[Model]:
        from graphcert.models._torch.featurized import Featurized, graph_of

        graphs = [graph_of(featurize, as_molecules(probe, self).smiles[0]) for probe in probes]
        own = self.settled(Schema.of(graphs), batched=self._trusts_batches)
        twice = [repeated(unperturbed(graph), 2) for graph in graphs]
        with one_thread_each(), own._borrowed(twice, device) as running:
            yield Featurized(running.forward, featurize, self.batch_size)

    @contextmanager
    def _borrowed(self, probes: Sequence[Samples], device: str | None) -> Iterator["_PreparedPyG"]:
        chosen, module = checked_device(device), self.module
        signature, schema = Signature(module, self.arguments), self._settled or _schema_of(probes)
        inputs = Inputs(
            signature,
            self._node_columns(schema),
            self.edge_features,
            self.transform,
            inspection.float_type(module),
            chosen,
            self.edge_features is True and schema.form.weighted and signature.may_take_weights,
            self._per_node,
            self.edge_labels or None,
            inspection.needs_arcs_by_target(module),
        )
        layout.refuse_unnamed_weights(inputs, schema)
        with full_precision(), inspection.borrowed(module, chosen) as loan:
            with inspection.exclusive:
                state = None if loan.checked or not probes else State(module)
                inputs = layout.settled(module, inputs, probes, self.batch_size == 1)
                if self.edge_labels is None and self.edge_features is True:
                    inputs = layout.with_edge_columns(module, inputs, schema, probes)
                forward = Forward(module, inputs, self.threshold, self._as_values)
                if state and (problem := cached_state(state, forward, probes)):
                    raise GraphCertError(problem)
                loan.checked |= bool(probes)
            running = _PreparedPyG(self, forward)
            # The user's function of a pair's nodes may read the features of one sample.
            forward.one_at_a_time = callable(self.edge_features) and _flip_features(probes)
            if probes:
                sized = [running.sized(probe) for probe in probes]
                forward.prepare(sized, schema.threshold, trusts_batches=self._trusts_batches)
                if "data" in signature.asked and self.transform is None:
                    running.data_read = forward.data_read(sized[0])
            yield running

    def unsound_parts(self) -> list[str]:
        signature = Signature(self.module, self.arguments)
        return signature.problems() + inspection.unsound_layers(self.module, signature.batched)

    def content_digest(self) -> str | None:
        options = (self.transform, self.node_labels, self.edge_features, self.threshold)
        mapped: list[Any] = [] if self.arguments is None else [self.arguments]
        mapped += [] if self.edge_labels is None else [["edge_labels", self.edge_labels]]
        mapped += [] if self.featurize is None else [["featurize", self.featurize]]
        shared = torch.nn.modules.module
        hooks = [*shared._global_forward_pre_hooks.values(), *shared._global_forward_hooks.values()]
        with inspection.exclusive:
            if any(map(is_lazy, (*self.module.parameters(), *self.module.buffers()))):
                return None
            return Digester().digest([self.module, options, hooks, *mapped]).hex()

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        with inspection.exclusive:
            arrays, types = weights.arrays_of(self.module)
        options = self._options()
        code = [name for name, value in options.items() if callable(value)]
        data = {name: value for name, value in options.items() if name not in code}
        return {"options": data, "code": code, "threshold": self.threshold, "types": types}, arrays

    def restored(self, settings: dict[str, Any], state: dict[str, Array]) -> Model:
        """The options that are data come from the file, and those that are code from the user."""
        if "types" not in settings:
            raise ValueError("the saved one is no PyTorch module")
        options = self._options()
        for name in (name for name in settings["code"] if not callable(options[name])):
            raise ValueError(f"it lacks the function of models.PyG(module, {name}=...)")
        for name in (name for name in settings["options"] if callable(options[name])):
            raise ValueError(f"the saved one has no function as its {name}")
        own = self._with_saved_threshold(settings["threshold"])
        with inspection.exclusive:
            module = weights.with_arrays(self.module, state, settings["types"])
        PyG.__init__(own, module, threshold=own.threshold, **options | settings["options"])
        return own

    def _options(self) -> dict[str, Any]:
        names = ("transform", "node_labels", "edge_features", "fast", "batch_size", "arguments")
        return {name: getattr(self, name) for name in (*names, "edge_labels", "featurize")}

    def fingerprinted(self) -> dict[str, Any]:
        return {"_reads_edge_features": self._reads_edge_features}

    def __repr__(self) -> str:
        return f"PyG({type(self.module).__name__})"


class _PreparedPyG(Model):
    """The module in eval mode, and its fast path if it has one."""

    def __init__(self, adapter: PyG, forward: Forward) -> None:
        self.adapter, self.forward = adapter, forward
        self.fast: FastPath | None = None
        self.local: NodePath | None = None
        self._reads_edge_features = adapter._reads_edge_features or forward.inputs.weighted
        self._path, self._may_read = "ordinary path", dict[str, bool]()
        # What a module that takes a whole batch was seen to read of its nodes.
        self.data_read: set[str] | None = None

    def reads(self, field: str) -> bool:
        if self.data_read is None or callable(self.forward.inputs.edge_features):
            if field not in self._may_read:
                self._may_read[field] = self.adapter.reads(field)
            return self._may_read[field]
        x = FEATURES if self.forward.inputs.x_is_features else "label"
        names = [x if name == "x" else name for name in self.data_read]
        return field in names or any(answering_to(name, field) for name in names)

    def why_ordinary(self) -> str | None:
        """What rules the fast path out, and the user should know even if it was not asked for."""
        signature, reasons = self.forward.inputs.signature, []
        if signature.adjacency is not None:
            reasons.append(f"it takes a {signature.adjacency}")
        if self.forward.pads and signature.batched:
            reasons.append("one sample at a time, as its aggregation pads to the batch's longest")
        elif self.forward.ranks and signature.batched:
            reasons.append("one sample at a time, as it ranks nodes and ties depend on the batch")
        elif self.forward.jumps and signature.batched:
            reasons.append(
                f"one sample at a time, as rounding could decide its {self.forward.jumps}"
            )
        return "; ".join(reasons) or None

    def try_fast_path(self, probes: Sequence[Samples]) -> None:
        probes = [self.sized(probe) for probe in probes if probe.num_nodes]
        try:
            if self.forward.inputs.per_node:
                self.local = NodePath(self.forward, probes)
            else:
                self.fast = FastPath(self.forward, probes)
        except Unsupported as reason:
            self._path = f"ordinary path: {reason}"
        else:
            self._path = "fast path"
            paths = filter(None, (self.fast, self.local))
            self._reads_edge_features &= not next(paths).ignores_edge_features

    def __call__(self, samples: Samples) -> Array:
        scores = None if self.fast is None else self.fast.scores(samples)
        if scores is not None and not _may_show_gaps(scores, samples):
            return scores
        if self.forward.inputs.per_node:
            rows = self.rows(samples, np.arange(samples.num_nodes))
            return rows.reshape(-1, *rows.shape[2:])
        parts = chunks(samples, self._most_for_module(samples))
        return np.concatenate([self.forward.scores(part) for part in parts])

    def scores_of_joined(self, joined: Joined) -> Array | None:
        """Only a trace shows that graphs of different sizes cannot affect each other."""
        forward, sizes = self.forward, joined.sizes[joined.sizes > 0]
        by_pairs = callable(forward.inputs.edge_features)
        if self.fast is None or by_pairs or self.adapter.batch_size or not forward.batched:
            return None
        one = joined.as_one(joined.masked.nodes._alone(joined.members))
        scores = forward.scores_of_parts(one, sizes) if self.fast._covers(one) else None
        return None if scores is None or _may_show_gaps(scores, one) else scores

    def rows(self, samples: Samples, nodes: Array) -> Array:
        rows = None if self.local is None else self.local.rows(samples, nodes)
        if rows is not None and not _may_show_gaps(rows, samples):
            return rows
        found = []
        for part in chunks(samples, self._most_for_module(samples)):
            scores = self.forward.scores(part)
            found.append(scores.reshape(len(part), part.num_nodes, *scores.shape[1:])[:, nodes])
        return np.concatenate(found)

    def reach(self) -> int | None:
        # A function of a pair's nodes gets their positions, and the data of all others.
        alone = self.local is not None and not callable(self.forward.inputs.edge_features)
        return self.local.program.depth if self.local and alone else None

    def reads_arcs_out(self) -> bool:
        return self.local is None or self.local.program.both_ways

    def circuit(self, graph: Graph) -> Circuit | None:
        path = self.local or self.fast
        by_pairs = callable(self.forward.inputs.edge_features)
        return None if path is None or by_pairs else path.circuit(graph)

    def batching(self) -> Batching:
        return "rounded" if self.forward.is_continuous else "jumps"

    def cutoff(self) -> float | None:
        return self.forward.cutoff()

    def own_scores(self, row: Array) -> Array:
        return self.forward.own_scores(row)

    def gives_probabilities(self) -> bool:
        return self.forward.ends_in_softmax()

    def findings(self) -> dict[str, Any]:
        own = self.adapter.threshold is None and self.forward.threshold is not None
        return {"threshold": self.forward.threshold} if own else {}

    def by_itself(self) -> Model:
        own = copy.copy(self)
        own.fast = own.local = None
        return own

    def sized(self, samples: Samples) -> Samples:
        return repeated(samples, min(len(samples), self._most_for_module(samples)))

    def _most_for_module(self, samples: Samples) -> int:
        fixed = self.adapter.batch_size if self.forward.batched else None
        return fixed or self.forward.most_per_call(samples)

    def most_samples_per_call(self, samples: Samples) -> int:
        if self.forward.inputs.per_node and self.local is None:
            return self._most_for_module(samples)
        return len(samples) if self.fast is None else self.fast.most_per_call(samples)

    def mixes_samples(self, samples: Samples) -> bool:
        kept_apart = self.forward.keeps_apart and self.forward.inputs.signature.batched
        is_exempt = self.adapter.batch_size == 1 or self.forward.pads
        return kept_apart and not is_exempt and self.forward.mixes_samples(samples)

    def unfaithful_answers(self, graphs: Dataset, probe: Samples) -> list[str]:
        from graphcert.models._torch.faithfulness import unfaithful

        if problems := layout.unmapped_weights(self.forward.inputs, graphs):
            return problems
        alone = self.adapter.batch_size == 1 or not self.forward.batched
        return list(unfaithful(self.forward, self, graphs, 1 if alone else 2, self.sized(probe)))

    def content_digest(self) -> str | None:
        return self.adapter.content_digest()

    def __repr__(self) -> str:
        own = self.forward.threshold
        threshold = [] if own is None else [f"threshold={own:g}"]
        return f"PyG({', '.join([type(self.forward.module).__name__, *threshold, self._path])})"


def _may_show_gaps(scores: Array, samples: Samples) -> bool:
    """The module itself is asked then, and is refused if they are the cause."""
    return bool(scores.dtype.kind == "f" and np.isnan(scores).any() and gaps(samples._fixed_nodes))


def _flip_features(probes: Sequence[Samples]) -> bool:
    return any(isinstance(probe, FlippedFeatures) for probe in probes)


def _schema_of(probes: Sequence[Samples]) -> Schema:
    """For samples that are given without their graphs."""
    each = (probe._fixed_nodes for probe in probes)
    return Schema.of([Graph(len(nodes), [])._with_nodes(nodes) for nodes in each])


def _checked_labels(labels: Any, of: str) -> tuple[Label, ...]:
    listed = tuple(map(plain, labels)) if isinstance(labels, Iterable) else ()
    if isinstance(labels, str) or not listed or len(set(listed)) < len(listed):
        raise GraphCertError(f"{of}_labels must list distinct labels; got {labels!r}.")
    return listed
