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
    """Your PyTorch Geometric module as a model, certified as it stands.

    A classifier wraps a bare module in this adapter by itself, so you need to name `PyG` only to
    give an option. It needs the `torch` extra: `pip install "graphcert[torch]"`.

    ```python
    import torch
    from torch_geometric.nn import GCNConv, global_max_pool

    from graphcert import Graph, Noise, Smoothed


    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.head = GCNConv(3, 16), torch.nn.Linear(16, 2)

        def forward(self, x, edge_index, batch):
            return self.head(global_max_pool(self.conv(x, edge_index).relu(), batch))


    module = Net()  # Load your weights here.
    graph = Graph(3, [(0, 1), (1, 2)], node_features=torch.eye(3).numpy(), y=1)
    run = Smoothed(module, Noise.uniform(delete=0.3)).certify([graph], samples=100, seed=0)
    print(run.settings.model)  # PyG(Net, fast path)
    ```

    `forward` takes one `data`, or arguments with PyG's usual names. It returns a row of scores for
    each graph or, for `certify_nodes`, for each node. The graphs may be a PyG data set or a list of
    `Data`. Unless their labels are 0, 1, 2 and so on, name the score columns with the classifier's
    `classes=`. On the command line, give `--model file.py:name`.

    The module runs in eval mode, and afterwards has its modes, device and buffers back. If it has
    seen only clean graphs, [`fine_tune`][graphcert.models.fine_tune] it before smoothing under
    heavy noise.

    Args:
        module: A `torch.nn.Module` with its trained weights.
        transform: A function from `Data` to `Data`, which is applied to every sample. It is the
            place for features that are computed from the edges.
        node_labels: The label of each column of a one-hot `x`. For a TU set, the default is what
            PyG's reader makes, from the set's smallest label on; that must fill the first layer's
            width. For other labels of which one is 0, it is 0, 1, 2 and so on up to that width.
            Any other labels must be listed.
        edge_features: `True` shows the module the stored features of the edges that survive.
            `False` shows it none. A vectorised `function(nodes, u, v)` computes a row for each arc
            from `u` to `v`, whether original or added.
        threshold: With one column of scores, the score above which the second class wins. For
            `certify_tasks` it holds for each column. The default is 0.5 if the module always ends
            in a sigmoid or a softmax. It is 0 if the module always ends in a linear layer, or in
            sums or multiples of that layer's output. After anything else, such as `clamp` or a
            weighted mean of sigmoids, it is required. Off the fast path, giving it also saves a
            check of each call.
        fast: `False` turns the fast path off, so that the module's own `forward` always runs.
        batch_size: The most graphs in one call of `forward`. By default a short trial chooses.
        arguments: What `forward` takes, if its parameters' names do not say. Give a mapping such
            as `{"h": "x", "edges": "edge_index"}`, or a list by position such as
            `["x", "edge_index", None, "batch"]`. A value is one of the names below, `"data"`, or
            `None`, which is passed as it is.
        edge_labels: The label of each column of a one-hot `edge_attr`, or `False` to give the
            module the column of labels. For a TU set the default is the form that the module runs
            on. It is required if the module reads the labels and runs on both forms.
        featurize: A function from a canonical SMILES to a `Data`, such as PyG's `from_smiles`
            (`--featurize torch_geometric.utils:from_smiles`). The module then answers for whole
            molecules, and is verified against `MoleculeEdits` alone. To certify flips of bonds,
            leave it out and give the `Data` as the graphs.

    Attributes:
        classes: Always `None`. Name the score columns with the classifier's `classes=`.

    Raises:
        GraphCertError: If `module` is not a `torch.nn.Module`; if an option is malformed; if
            `arguments` does not fit `forward`, or asks for `y`; or if `featurize` comes with
            `node_labels`, `edge_labels` or `edge_features`. The refusals that are described below
            come later, when the module is put to work.

    # What the module gets

    `forward` takes a single `data`, which is a PyG `Batch`, or any of these by name:

    - `x`: the node features, in the shape that the `Data` had. Without features it is a one-hot
      code of the node labels. Attributes are not features, so name a table's columns with
      `load(..., features=)` or `--features`.
    - `edge_index`: the sample's edges, sorted by source. They go in both directions unless the
      graph is directed.
    - `adj_t`: the same edges as `ToSparseTensor` makes them, in CSR layout. Its values are the
      `Data`'s `edge_weight`, or else ones. The graphs may come with an `adj_t` too.
    - `adj` and `mask`: see "Dense models".
    - `edge_attr`: see "Edge features".
    - `edge_weight`: the `Data`'s weights, which count as edge features. Without those it is the
      one column of edge features, if the parameter has no default or the features come from a
      function. If it is in doubt whether that column is a weight, the module is refused.
    - `batch`, `ptr`, `batch_size`, `num_graphs` and `num_nodes`: as in a `Batch`. A module that
      takes none of `data`, `batch` and `ptr` gets one graph at a time. A module of nodes needs none
      of them.
    - A node attribute, such as `pos`: its values. One with `index` in its name gets offsets, as in
      a `Batch`.
    - A graph-level attribute, such as `temperature`: its values as a `Batch` collates them. Such an
      attribute may derive from the edges, so reading it anchors the run. Code that walks through
      all attributes reads them all, as `ToUndirected` and `to_data_list()` do.

    The module never gets `y`, a graph-level `label` or `labels`, or the graph's `name`. No vote
    sees the clean edges.

    Real numbers come in the type of the module's weights. A gap in the features or in an attribute
    comes as NaN. If that makes a score NaN, the run stops and counts the gaps. Fill them as in
    training, either with `graph.replace(node_features=...)` or inside `forward`.

    PyG's own `GCN` and `GIN` return a row for each node, so for whole graphs they need pooling
    after them. Single numbers, such as DiffPool's losses, may follow the scores in a tuple.

    # Features computed from edges

    Degrees, ring flags and positional encodings that are stored in `x` show the model the clean
    graph, and an attacker's changes would alter them. Give the graphs without such features, and
    pass the transform that computes them, as in
    `models.PyG(module, node_labels=range(7), transform=OneHotDegree(30))`.

    The transform must cope with every sample, so allow for the degrees that added edges bring. It
    runs in Python on each sample, which is far slower than computing the features inside `forward`.

    Graphs that store such features are marked as anchored where graphcert notices it. Some such
    features go unnoticed.

    # Edge features

    - **If no region adds edges,** the surviving edges keep their features. Changing an edge's
      features counts as a deletion plus an addition.
    - **If the noise adds edges,** a module that reads stored edge features is refused. Filler
      values on the added edges would show which edges are original.
    - **A function gives features to added edges too.** An example for `edge_features=` is
      `lambda nodes, u, v: (nodes["label"][u] == nodes["label"][v]).astype(float)`.
    - **A module that does not read them** is not affected. `edge_features=False` hides them from a
      module that would.

    A `Data`'s `edge_weight` follows the same rules. If the `Data` has `edge_attr` too, the weights
    are dropped, with a warning. An undirected edge has one row of features, so features that differ
    by direction, such as those of `Cartesian`, need a function or a transform.

    # Directed graphs

    A `Data` does not say whether it is directed. It is read as directed, with a warning, if some
    edge in the data set is listed one way only. An attacker could make such a graph symmetric, and
    it would then get undirected noise. So its certificate is anchored.

    A classifier whose schema or anchors are directed reads PyG data as directed. If the classifier
    has no schema yet, say which it is with `Graph.from_pyg(data, directed=True)`, or `False`.

    # What is refused

    The introduction to `graphcert.models` lists the checks of every model. A module is also refused
    in these cases:

    - **A layer has `cached=True`.** It reuses the first graph, and so ignores the noise. Build it
      with `cached=False`.
    - **A call stores something that later calls read,** such as normalised edges. Compute it in
      every call or in `__init__`, and keep what training learns with `register_buffer`. To find
      such state, the module is compared before and after its first call. That is repeated with each
      stored tensor cleared, since training may have filled a cache. Nor may the answer read a
      tensor that `forward` assigned in an earlier call. Lazy weights do not count.
    - **`BatchNorm` has `track_running_stats=False`.** It then mixes samples, even in eval mode.
      Train it with running statistics.
    - **`GraphNorm`, `InstanceNorm`, `PairNorm` or PyG's `LayerNorm` gets no `batch`.** It then
      mixes samples. Pass `batch`.
    - **`F.dropout` gets no `training=self.training`.** It then stays random. Pass that, or declare
      `Smoothed(..., deterministic=False)`.
    - **The module scores a clean graph differently in PyG's own `Batch`.** The message names what
      the samples lack: further data on edges, repeated edges, features that differ by direction,
      the order of the edges, or a subclass's own batching.

    The last comparison applies the adapter's options, and allows for rounding. It covers a few
    graphs, one graph for each set of attributes, and every graph that lost something on reading. A
    module that is declared random is exempt from it.

    # Dense models

    `forward(x, adj)` and `forward(x, adj, mask)` get each sample's matrix as `ToDense` makes it.
    `adj[u, v]` is 1 for an arc from `u` to `v`, the diagonal holds the graph's own self loops, and
    nothing is padded. Give the graphs with an `edge_index`, not after `ToDense`.

    A trial finds whether the module takes a stack of graphs or a single one. If it takes both and
    scores them differently, it is refused. To choose, or to get another matrix, put words before
    `adj` in `arguments`, as in `arguments={"features": "x", "adj": "gcn adj"}`:

    | word | the matrix |
    |---|---|
    | `gcn` | Is A + I, with each entry divided by the roots of its two ends' row sums |
    | `transposed` | Has the targets of arcs as its rows. This is applied before `gcn` |
    | `weighted` | Holds the edges' weights, which count as edge features |
    | `stacked` | Has the shape (graphs, n, n). `x` and `mask` have that first axis too |
    | `single` | Has the shape (n, n) |
    | `sparse` | Is `single` as a COO tensor. With `batch`, it has many graphs on its diagonal |

    Modules in DeepRobust's style expect `gcn`. A dense matrix of more than 16,384 nodes is refused,
    so use `sparse` there.

    Without a transform, and without `adj` in `arguments`, three doubtful cases are refused:

    - **The module has none of PyG's dense layers,** so it may expect a normalised matrix. Say
      `"gcn adj"` or `"adj"`.
    - **It takes a `mask`, yet padding changes its scores.** Give `transform=ToDense(n)`, or say
      `"adj"`.
    - **The edges have weights, or one column of features,** as MUTAG's do. Say `"weighted adj"` or
      `"adj"`.

    A transform that sets `data.adj` replaces the matrix. `ToDense(150)` pads to 150 nodes, and a
    function of your own can normalise in any way. `ToDense` puts edge features into `adj`, unless
    you give `edge_features=False`. A dense module with a transform gets one graph at a time.

    A dense module never votes on an `adj` that is stored in a `Data`. Without a transform, it must
    score that stored matrix as it scores the one that is made from the edges.

    To a module that reads `data.adj`, or that takes `edge_index` too, a stored `adj` is an
    attribute, which anchors the run. To give it each sample's matrix, name `adj` in `arguments`, or
    give `transform=ToDense(), batch_size=1`.

    # Modules that rank or compare

    `TopKPooling`, `SAGPooling` and sort pooling keep the nodes of highest score. Nodes with equal
    rows tie, and which of them stay depends on the rest of the batch. So a module votes one sample
    at a time if it has one of PyG's pooling layers, or calls `sort`, `argsort` or `topk` on real
    numbers. That is slower, and `run.settings.model` says so.

    The same holds where rounding could decide a comparison, `sign`, `round`, `argmax` or a cast to
    whole numbers. Such operations on stored features and on degrees are exact, and do not count.
    Nor do tests for NaN or infinity, or a last `argmax` that gives the label. A normalisation that
    would mix the samples of a batch is still refused.

    # Modules that read neighbours in order

    `aggr="lstm"` reads a node's neighbours as a sequence. So do PyG's GRU, sort, MLP, LCM, set
    transformer and patch transformer aggregations. Such a module gets the edges sorted by target,
    as by `data.sort(sort_by_row=False)`. A node's neighbours then come in the order of their
    positions, in `certify` and `predict` alike, and the certificate holds for that order of the
    nodes. A `Data` that lists the neighbours otherwise, and so scores otherwise, is refused.

    The LSTM, GRU, LCM and patch transformer also read the padding up to the largest degree in the
    call. In a `DataLoader`, their answer therefore depends on the rest of the batch. graphcert
    certifies the answer for a graph alone, and asks one sample at a time.

    PyG's LSTM and GRU fail on a graph without edges. Give it a self loop in `forward`, with
    `if not edge_index.numel(): edge_index = edge_index.new_zeros(2, 1)`.

    # Compiled, exported and Lightning modules

    - **`torch.compile`:** the module inside the wrapper runs.
    - **`torch.jit.script` and `torch.jit.freeze`:** the module takes the ordinary path. A frozen
      module cannot be fine-tuned.
    - **`torch.export`:** give `program.module()`. Export it after `eval()`, with `dynamic_shapes`
      for the numbers of nodes and edges. It takes the ordinary path.
    - **Lightning:** the trainer and the running totals of metrics do not count as part of the
      model. So a run resumes with the module from `load_from_checkpoint`, unless `forward` reads
      the epoch or the step.

    # The fast path

    Under sparse noise, a node has the same few neighbourhoods in most samples. So graphcert records
    the tensor operations of one call of `forward`, and runs them once for each distinct
    neighbourhood in a block of samples. Verification reads the same record. Your own
    `MessagePassing` layers are supported as much as PyG's, such as `GINEConv`, `GATv2Conv`,
    `PNAConv` and `AttentiveFP`, if they keep to these operations:

    - **On each row:** linear layers, embeddings, GRU cells, activations, arithmetic, batch norm,
      `torch.nn.LayerNorm`, and dropout in eval mode. Also joining, slicing, reshaping, reducing and
      softmax along columns.
    - **Along edges:** gathering rows at either end; sum, mean, min, max and softmax over a node's
      edges; degrees; and adding or removing self loops.
    - **Over a graph:** sum, mean, min, max and attention pooling. The result may be handed back to
      the nodes, if it then crosses no edge.

    None of these can mix graphs, or hand Python a value or a size to branch on. The result is also
    checked against the module on real samples. While it is recorded, a module gets its numbers of
    rows as tensors: if yours branches on their type, give `fast=False`.

    Any other module takes the ordinary path, which is its own `forward` on batches of samples.
    `run.settings.model` names the cause, as in `ordinary path: it calls cumsum`. A module also
    takes the ordinary path if:

    - it has a virtual node or a transform, takes a dense `adj`, or reads graph-level attributes;
    - it keeps state, draws random numbers, or is not in float32;
    - it votes one sample at a time, for a reason given above;
    - it answers for whole graphs, and takes no `batch` or the noise flips features.

    Dense noise leaves little to share, so every row is then computed, and the fast path gains less.
    The two paths, and different batch sizes, give the same votes, except for ties within rounding.

    # GPUs

    **The CUDA path has never been run on a GPU.** Its tests skip without one. To run them in a
    checkout, use `pytest tests/models/pytorch -k cuda`.

    `certify(..., device="cuda")` and `--device cuda` run a module, or the built-in `GCN` or `GIN`,
    on a GPU. Worker threads draw samples while it computes, and batches are sized to its free
    memory. Only the CPU shares rows between samples, so under sparse noise try the CPU too.

    While a module votes, graphcert changes some of PyTorch's settings, and afterwards restores
    them. It asks for deterministic algorithms. On any device, it sets the precision of float32
    matrix products to `"highest"`. It turns TF32 off for matrix products and cuDNN, since TF32 errs
    by more than a batch may move a score.

    It also sets `CUBLAS_WORKSPACE_CONFIG`, unless you have. That variable counts only if it is set
    before CUDA's first matrix product.

    With the same seed:

    - The samples are always the same, since they are drawn on the CPU.
    - The votes are the same on one kind of GPU, with the same versions and `batch_size`. They may
      differ if PyTorch warns that an operation has no deterministic algorithm, or if an extension
      such as `torch_scatter` brings its own kernels.
    - On another device, or with a batch size that follows the free memory, the votes are the same
      except for ties within rounding.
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
