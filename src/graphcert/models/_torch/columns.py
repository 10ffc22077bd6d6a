"""What a module was trained on, where a file has labels and PyG makes a one-hot code of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch.nn import Module

from graphcert._errors import GraphCertError
from graphcert._graphs.schema import Schema
from graphcert._graphs.schema.conversion import one_hot_columns
from graphcert._graphs.schema.fields import FEATURES, LABELS, ON_EDGES, ONE_HOT, answering_to
from graphcert._noise.samples import Samples
from graphcert._types import Array, Label
from graphcert.models._torch.inputs import FEATURIZE, Inputs
from graphcert.models._torch.ordinary import Forward, path_on

_WEIGHTS = (
    "Each edge has a number, which the module may or may not take as its weight. If it does, {}. "
    "If not, give models.PyG(module, edge_features=False)."
)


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
            raise GraphCertError(
                f"The module's first layer takes {width} columns, and the nodes have {seen} and no "
                "features. List the label of each column of a one-hot x in models.PyG(module, "
                f"node_labels=[...]), and any transform= that adds columns; or give the graphs "
                f"node_features.{FEATURIZE}"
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
            f"The nodes have {width} features and {width} labels, and the module's x could be "
            f"either. For the labels, give models.PyG(module, node_labels={labels!r}); for the "
            "features, drop the labels with graph.replace(node_labels=None)."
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
    if {each.shape for each in schema.types_of(ON_EDGES)} != {(1,)}:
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
    one_column = any(each.shape == (1,) for each in schema.types_of(ON_EDGES))
    if not one_column or schema.form.weighted or schema.vocabulary.edge_values:
        return
    if signature.takes_adj_t:
        raise GraphCertError(_WEIGHTS.format("give PyG data that has it as edge_weight"))
    if signature.has_weights:
        raise GraphCertError(
            _WEIGHTS.format('give models.PyG(module, arguments={"edge_weight": "edge_weight"})')
        )
