"""A graph convolution without its nonlinearities."""

from itertools import islice
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import sparse

from graphcert._errors import GraphCertError, whole_number
from graphcert._graphs.edges import both_ways
from graphcert._graphs.nodes import Features, Nodes, is_sparse
from graphcert._types import Array
from graphcert.models._builtin import LearnsNodes
from graphcert.models._nodes.encoding import NodeEncoding
from graphcert.models._nodes.head import Convolutions, NodeHead
from graphcert.models._nodes.layers import Rows, dealt, share_right
from graphcert.models._nodes.logistic import logistic_layer
from graphcert.models._nodes.training_data import TrainingNodes

# Noisy copies are drawn until they give about so many rows to train on.
_ROWS, _MOST_COPIES = 2_000, 16
_MOST_HOPS, _FOLDS = 16, 3
# Training nodes hide their classes in so many turns.
_TURNS = 10
# Where no two training nodes are near each other, a node is taken to be like its neighbours.
_LIKE_TO_LIKE = 0.1


class SGC(LearnsNodes):
    """A model of nodes that averages their features as a GCN does, with a linear model on top.

    This is the simple graph convolution of Wu et al. (2019). It trains in seconds with `fit_nodes`,
    needs no PyTorch, and suits all three proofs.

    **What it reads.** It reads the node features, and keeps sparse ones sparse. Without features it
    reads the labels and numeric attributes.

    **Nodes without data.** Where no data tells the nodes apart, it reads the classes of the
    training nodes, and finds those nodes again by their ids. This has some consequences:

    - A later graph may have new nodes, but must keep the ids of the old ones. As in tables, 7 and
      `"7"` are one id. Ids that are arbitrary Python objects are not read.
    - The model's file holds the training nodes' ids, or hashes of them, with their classes.
    - Attacks on nodes need ids that are more than positions. The model finds the ids in samples and
      parts too, although those show no ids to a model of your own.
    - With `balanced`, each training node counts for one over its class's share.

    **Directed graphs.** It reads a directed graph as the undirected one. An arc and its reverse
    count once, so an attacker must delete both. If the budget adds arcs, and an arc's region
    differs from that of its reverse, verification tries the variants instead of bounding them.

    Args:
        hops: Over how many steps the features are averaged, from 1 to 16.
        task: Must be `"class"`. Of nodes, only classes are learnt.

    Attributes:
        classes: The labels of the score columns, or `None` before training.
        noise: The noise that it was trained with, or `None`.

    Raises:
        GraphCertError: If an argument is out of range.
    """

    def __init__(self, hops: int = 2, *, task: str = "class") -> None:
        self._set_task(task)
        self.hops = whole_number(hops, "hops", 1)
        if self.hops > _MOST_HOPS:
            raise GraphCertError(f"hops may be {_MOST_HOPS} at most; got {hops}.")

    def _head_for(self, train: TrainingNodes) -> NodeHead:
        members = train.within(self.hops + 1)
        own = np.searchsorted(members, train.nodes)
        copies = min(_MOST_COPIES, -(-_ROWS // len(own))) if train.varies else 1
        fold = dealt(train.targets, _FOLDS)

        drawn = [
            _Copy.of(nodes, _averaging(len(members), edges), self.hops, own)
            for nodes, edges in islice(train.copies(members), copies)
        ]

        def trained(encoding: NodeEncoding) -> tuple[float, NodeHead]:
            clean, knows = encoding(train.data(members)), encoding.known is not None
            if knows:
                rows = [np.vstack([_without_own(each, own, clean) for each in drawn])]
            else:
                rows = _factors(drawn, clean, encoding)
            # Known nodes are rarer once the hidden ones are back, and a bias would drown them.
            layer, scores, _ = logistic_layer(Rows(rows), train.targets, fold, copies, not knows)
            if knows:
                layer = layer._replace(weight=layer.weight + _LIKE_TO_LIKE * np.eye(encoding.width))
            head = Convolutions.trained(train, encoding, [layer], self.hops)
            return share_right(scores, train.targets), head

        return max(map(trained, train.encodings()), key=lambda each: each[0])[1]

    def _head_from(self, state: dict[str, Array], classes: int) -> NodeHead:
        return Convolutions.from_state(state, [classes], self.hops)

    def _refuse_graphs(self, *_: Any, **__: Any) -> NoReturn:
        raise GraphCertError(
            "SGC is a model of nodes. Train it with fit_nodes (--task node), or use a model of "
            "whole graphs, such as WL."
        )

    _fit = _scores = _state = _restore = _refuse_graphs


def _averaging(count: int, edges: Array) -> Features:
    """GCN's matrix, with a row for each node that receives."""
    source, target = both_ways(edges[edges[:, 0] != edges[:, 1]], count)[0].T
    source, target = (np.append(ends, np.arange(count)) for ends in (source, target))
    scale = 1 / np.sqrt(np.bincount(target), dtype=np.float32)
    return sparse.csr_array((scale[source] * scale[target], (target, source)), (count, count))


class _Copy(NamedTuple):
    """Of the graph. The product of the `steps` averages the data of the nodes `read`."""

    steps: list[Features]
    read: Array
    # Theirs, if the noise changed it.
    data: Nodes | None

    @classmethod
    def of(cls, data: Nodes | None, step: Features, hops: int, rows: Array) -> "_Copy":
        """Each step is taken only at the nodes that the next one reads."""
        steps = []
        for _ in range(hops):
            rows = np.unique((part := step[rows]).indices)
            steps.append(part[:, rows])
        return cls(steps, rows, None if data is None else data._taken(rows))


def _factors(copies: list[_Copy], clean: Features, encoding: NodeEncoding) -> list[Features]:
    """Their product has the averaged rows of each copy in turn."""
    by_hop = zip(*(each.steps for each in copies), strict=True)
    *later, first = (sparse.block_diag(steps, "csr") for steps in by_hop)
    if any(each.data is not None for each in copies):
        x = [clean[each.read] if each.data is None else encoding(each.data) for each in copies]
        return [*later, first, sparse.vstack(x, "csr") if is_sparse(clean) else np.vstack(x)]
    # The copies share the products with the data, which cost the most.
    read, columns = np.unique(np.concatenate([each.read for each in copies]), return_inverse=True)
    cells = first.data, columns[first.indices], first.indptr
    return [*later, sparse.csr_array(cells, (first.shape[0], len(read))), clean[read]]


def _without_own(copy: _Copy, rows: Array, x: Array) -> Array:
    """No node's row holds its own class, which would come back to it over any edge."""
    found = np.empty((len(rows), x.shape[1]), x.dtype)
    for turn in range(min(_TURNS, len(rows))):
        others = x[copy.read]
        others[np.isin(copy.read, rows[turn::_TURNS])] = 0
        for step in reversed(copy.steps):
            others = step @ others
        found[turn::_TURNS] = others[turn::_TURNS]
    return found
