"""Finds the form of input that a module was trained on, and refuses what is in doubt: the layout of
a dense `adj`, and the columns where a file has labels and PyG makes a one-hot code of them."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn import Module, functional

from graphcert._errors import MODEL_FAILURES, GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.schema import Schema
from graphcert._graphs.schema.conversion import one_hot_columns
from graphcert._graphs.schema.fields import (
    ATTRS,
    EDGE_FEATURES,
    FEATURES,
    LABELS,
    ONE_HOT,
    answering_to,
)
from graphcert._noise.samples import Samples
from graphcert._types import Array, Label
from graphcert._wording import counted
from graphcert.models._checks.behaviour import differ
from graphcert.models._torch import inspection
from graphcert.models._torch.inputs import Inputs, TransformError
from graphcert.models._torch.lacking import FEATURIZE, GIVE_FEATURES, LackingError, not_features
from graphcert.models._torch.ordinary import Forward, path_on, repeated

_PADDING = 3
_WEIGHTS = (
    "Each edge has a number, which the module's adj may or may not hold as a weight. Say which: "
    'models.PyG(module, arguments={"adj": "weighted adj"}), or {"adj": "adj"} for 0 and 1.'
)
_UNNAMED_WEIGHTS = (
    "Each edge has a number, which the module may or may not take as its weight. If it does, {}. "
    "If not, give models.PyG(module, edge_features=False)."
)
_WITHOUT_TRANSFORM = "If it needs n nodes, pad them: models.PyG(module, transform=ToDense(n))."
_WITH_TRANSFORM = (
    "Check the adj that the transform makes. ToDense gives it a further dimension for edge "
    "features, unless you give edge_features=False."
)


def settled(module: Module, inputs: Inputs, probes: Sequence[Samples], alone: bool) -> Inputs:
    """`inputs` with a layout. `alone`: the module will get one graph at a time in any case."""
    signature = inputs.signature
    if signature.adjacency is None or not probes:
        return inputs
    probes = [probe for probe in probes if probe.num_nodes > 1] or probes
    if guessed := _is_guessed(inputs):
        _refuse_weights(inputs, probes)
    layout = signature.adjacency.layout or _layout(module, inputs, probes, alone)
    inputs = _laid_out(inputs, layout)
    if inputs.signature.batched and (problems := inspection.batch_statistics(module)):
        raise GraphCertError(" ".join(problems))
    if guessed and not inspection.has_dense_layers(module):
        raise GraphCertError(
            "The module takes an adj, and nothing shows whether that was normalised. If it was, as "
            'DeepRobust\'s are, give models.PyG(module, arguments={"adj": "gcn adj"}), or a '
            'transform that sets data.adj. For 0 and 1 with no loops added, give {"adj": "adj"}.'
        )
    if guessed and layout == "stacked" and _feels_padding(module, inputs, probes[0]):
        raise GraphCertError(
            "The module takes a mask, yet its scores change with padding. If it was trained on "
            "graphs padded to n nodes, give models.PyG(module, transform=ToDense(n)). For no "
            'padding, give arguments={"adj": "adj"}.'
        )
    return inputs


def unmapped_weights(inputs: Inputs, graphs: Dataset) -> list[str]:
    """What `settled` cannot see where the noise adds edges: samples then hide their features."""
    if not _is_guessed(inputs) or not inputs.edge_features or inputs.signature.takes_edge_features:
        return []
    return [_WEIGHTS] if any(_has_one_column(graph.edge_features) for graph in graphs) else []


def _is_guessed(inputs: Inputs) -> bool:
    signature = inputs.signature
    return signature.adjacency is not None and not signature.described and inputs.transform is None


def _refuse_weights(inputs: Inputs, probes: Sequence[Samples]) -> None:
    """`ToDense` puts a vector of edge features into `adj`, and other ways to make one do not."""
    stored = any(p.nodes._form.edge_vector or _has_one_column(p._features) for p in probes)
    offered = callable(inputs.edge_features) or (inputs.edge_features and stored)
    if offered and not inputs.signature.takes_edge_features:
        raise GraphCertError(_WEIGHTS)


def _has_one_column(features: object) -> bool:
    return getattr(features, "shape", ())[1:] == (1,)


def _laid_out(inputs: Inputs, layout: str) -> Inputs:
    # A transform may give each sample another size, and padding must not depend on batch mates.
    return replace(inputs, signature=inputs.signature.laid_out(layout, bool(inputs.transform)))


def _layout(module: Module, inputs: Inputs, probes: Sequence[Samples], alone: bool) -> str:
    """The one in which the module gives a row of scores for each graph."""
    answers: dict[str, list[Array]] = {}
    failures: dict[str, GraphCertError] = {}
    for layout in ("stacked", "single", "sparse")[0 if inputs.signature.may_stack else 1 :]:
        try:
            answers[layout] = _answers(Forward(module, _laid_out(inputs, layout), 0), probes, alone)
        except (TransformError, LackingError):
            raise
        except GraphCertError as error:
            # The module ran, or the matrix is too large: a size must not decide the layout.
            if layout == "single" and not answers and error.__cause__ is None:
                raise
            failures[layout] = error
            continue
        if layout != "stacked" or inspection.has_dense_layers(module):
            break
    if not answers:
        raise _no_layout(failures, inputs.transform is not None)
    (layout, first), *others = answers.items()
    for other, second in others:
        if any(differ(a, b).any() for a, b in zip(first, second, strict=True)):
            raise GraphCertError(
                "The module answers on an adj of shape (graphs, n, n) and on one of shape (n, n), "
                "with different scores. Say which it was trained on: models.PyG(module, "
                f'arguments={{"adj": "stacked adj"}}), or "{other} adj".'
            )
    return layout


def _answers(forward: Forward, probes: Sequence[Samples], alone: bool) -> list[Array]:
    for probe in probes if forward.inputs.signature.batched and not alone else ():
        # With as many graphs as nodes, a row per node would pass for a row per graph.
        forward.scores(repeated(probe, 3 if probe.num_nodes == 2 else 2))
    return [forward.scores(repeated(probe, 1)).reshape(1, -1) for probe in probes]


def _no_layout(failures: dict[str, GraphCertError], transformed: bool) -> GraphCertError:
    reasons = {layout: str(error).partition(" It got ")[0] for layout, error in failures.items()}
    listed = "".join(f"\n- {layout}: {reason}" for layout, reason in reasons.items())
    advice = _WITH_TRANSFORM if transformed else _WITHOUT_TRANSFORM
    return GraphCertError(
        f"The module gave no scores for a graph with any layout of adj:{listed}\n{advice} If its "
        'adj is a list of edges, give arguments={"adj": "edge_index"}.'
    )


def _feels_padding(module: Module, inputs: Inputs, probe: Samples) -> bool:
    if "mask" not in inputs.signature.roles.values():
        return False
    assert inputs.signature.adjacency is not None
    forward, batch = Forward(module, inputs, 0), inputs.batch(repeated(probe, 1))
    padded, size = copy.copy(batch), batch.num_nodes
    padded.adj = functional.pad(
        inputs.signature.adjacency.matrix(batch, inputs.dtype)[0], (0, _PADDING) * 2
    )
    padded.mask = torch.arange(size + _PADDING, device=inputs.device) < size
    if batch.x is not None:
        padded.x = torch.cat([batch.x, batch.x.new_zeros(_PADDING, *batch.x.shape[1:])])
    try:
        before, after = (forward.scores_of(each).reshape(1, -1) for each in (batch, padded))
    except MODEL_FAILURES:  # Then it was not trained on such graphs.
        return False
    return bool(differ(before, after).any())


def node_columns(
    schema: Schema, given: Sequence[Label] | None, width: int | None
) -> Sequence[Label] | None:
    """The label of each column of x, or None if x is the features. `width` is the first layer's."""
    coded = {each.shape[0] for each in schema.types_of(LABELS) if each.kind == ONE_HOT}
    if given is not None:
        return None if coded == {len(given)} else given
    if not width or coded or not any(answering_to("label", name) for name in schema.types):
        return None
    labels = schema.vocabulary.node_labels
    if FEATURES not in schema.types:
        columns = one_hot_columns(labels, width)
        # Further columns may hold something else, as after OneHotDegree.
        if columns is None or not (columns == labels or schema.vocabulary.open_ended):
            seen = f"the labels {labels[0]} to {labels[-1]}" if labels else "labels"
            numeric = [
                name.removeprefix(ATTRS)
                for name, types in schema.types.items()
                if name.startswith(ATTRS) and any(each.dtype for each in types)
            ]
            raise GraphCertError(
                f"The module's first layer takes {counted(width, 'column')}, and the nodes have "
                f"{seen} and no features. {not_features(numeric)}List the label of each column of "
                "a one-hot x in models.PyG(module, node_labels=[...]), and any transform= that "
                f"adds columns. Or give the graphs node_features: {GIVE_FEATURES}.{FEATURIZE}"
            )
        return columns
    # PyG's TUDataset leaves a set's attributes out, unless it is told otherwise.
    if labels and any(each.shape == (width - len(labels),) for each in schema.types[FEATURES]):
        raise GraphCertError(
            f"The module's first layer takes {width} columns: the nodes' features and a one-hot "
            "code of their labels, it seems. Give the graphs as TUDataset(use_node_attr=True) "
            "makes them, or put both into node_features."
        )
    if labels is None or len(labels) != width:
        return None
    if any(each.shape == (width,) for each in schema.types[FEATURES]):
        raise GraphCertError(
            f"The nodes have {counted(width, 'feature')} and {counted(width, 'label')}, and the "
            "module's x could be either. For the labels, give "
            f"models.PyG(module, node_labels={labels!r}); for the features, drop the labels with "
            "graph.replace(node_labels=None)."
        )
    return labels


def with_edge_columns(
    module: Module, inputs: Inputs, schema: Schema, probes: Sequence[Samples]
) -> Inputs:
    """The labels of edges go one-hot, as from PyG's TU reader, if the module takes no others."""
    labels, signature = schema.vocabulary.edge_labels, inputs.signature
    shown = [probe for probe in probes if isinstance(probe._features, np.ndarray)]
    reads = inputs.transform is not None or signature.takes_edge_features
    if labels is None or len(labels) < 2 or not (shown and reads) or signature.adjacency:
        return inputs
    if {each.shape for each in schema.types_of(EDGE_FEATURES)} != {(1,)}:
        return inputs
    probe, hot = path_on(max(shown, key=lambda p: p.num_nodes)), replace(inputs, edge_labels=labels)
    assert isinstance(probe._features, np.ndarray)
    probe._features = np.resize(labels[::-1], probe._features.shape).astype(probe._features.dtype)
    stored, coded = (_answer(module, each, probe) for each in (inputs, hot))
    if stored is None or coded is None:
        return inputs if coded is None else hot
    # What a transform does with them shows in the scores alone.
    moves = inputs.transform is not None and not np.array_equal(stored, coded)
    if moves or Forward(module, hot, 0).reads_edge_attr(probe):
        raise GraphCertError(
            "The edges have labels, and the module runs on a column of them and on their one-hot "
            "code. If it was trained on PyG's TUDataset, give "
            f"models.PyG(module, edge_labels={labels!r}); for the column, edge_labels=False."
        )
    return inputs


def _answer(module: Module, inputs: Inputs, probe: Samples) -> Array | None:
    try:
        return Forward(module, inputs, 0).scores(probe)
    except GraphCertError:
        return None


def refuse_unnamed_weights(inputs: Inputs, schema: Schema) -> None:
    """Only PyG's `edge_weight` says that it is one, and only a reader that it is none."""
    signature = inputs.signature
    if inputs.edge_features is not True or inputs.transform or signature.takes_edge_features:
        return
    one_column = any(each.shape == (1,) for each in schema.types_of(EDGE_FEATURES))
    if not one_column or schema.form.weighted or schema.vocabulary.edge_values:
        return
    if signature.takes_adj_t:
        raise GraphCertError(_UNNAMED_WEIGHTS.format("give PyG data that has it as edge_weight"))
    if signature.has_weights:
        raise GraphCertError(
            _UNNAMED_WEIGHTS.format(
                'give models.PyG(module, arguments={"edge_weight": "edge_weight"})'
            )
        )
