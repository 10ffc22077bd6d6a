"""A batch as the module of a dense model takes it: an adjacency matrix, and rows to match."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from graphcert._errors import GraphCertError, choices

_LAYOUTS = ("stacked", "single", "sparse")
_WORDS = ("weighted", "transposed", "gcn", *_LAYOUTS)
# A matrix of a gibibyte. Each worker holds one, and layers copy it.
_MOST_NODES = 1 << 14


class Adjacency(NamedTuple):
    """As `ToDense` makes it, `adj[u, v]` is 1 for an arc from u to v. The fields change that."""

    # "stacked" is (graphs, n, n), "single" is (n, n), and "sparse" is that in COO. None: not known.
    layout: str | None = None
    weighted: bool = False
    transposed: bool = False
    # Kipf and Welling's: add the identity, then divide by the roots of both ends' row sums.
    gcn: bool = False

    @classmethod
    def named(cls, role: str | None) -> "Adjacency | None":
        """What a role such as "gcn sparse adj" describes. None for other roles."""
        *words, last = (role or "").split() or [""]
        if last != "adj":
            return None
        for word in words:
            if word not in _WORDS:
                raise GraphCertError(f"arguments knows no {word!r} adj. {choices(word, _WORDS)}")
        layouts = [word for word in words if word in _LAYOUTS]
        if len(layouts) > 1:
            raise GraphCertError(f"In arguments, adj is either {' or '.join(layouts)}. Keep one.")
        return cls(next(iter(layouts), None), *(word in words for word in cls._fields[1:]))

    @classmethod
    def check(cls, role: str | None) -> None:
        """Refuses a role that describes a matrix, and does not end in "adj"."""
        words = (role or "").split()
        if words and words[-1] != "adj" and set(words) <= {"adj", *_WORDS}:
            meant = " ".join([*(word for word in words if word != "adj"), "adj"])
            raise GraphCertError(f"In arguments, adj comes last: write {meant!r} for {role!r}.")

    def __str__(self) -> str:
        words = [word for word in self._fields[1:] if getattr(self, word)]
        return " ".join(filter(None, [*words, self.layout, "adj"]))

    def matrix(self, batch: Any, dtype: torch.dtype) -> Tensor:
        """From the batch's edges, or from the `adj` that a transform gave its one graph."""
        from torch_geometric.utils import to_dense_adj

        if "adj" in batch:
            return self._from_own(batch.adj)
        index, weights = batch.edge_index, self._weights(batch, dtype)
        if self.layout == "sparse":
            return self._sparse(index, weights, batch.num_nodes)
        if (size := _size(batch)) > _MOST_NODES:
            raise GraphCertError(
                f"A dense adj of {size:,} nodes takes {size**2 * dtype.itemsize / 2**30:.1f} GiB "
                "for each worker. If the module can multiply by a sparse one, as torch.spmm can, "
                'give models.PyG(module, arguments={"adj": "sparse adj"}).'
            )
        dense = to_dense_adj(index, batch.batch, weights, size, batch.num_graphs)
        return self._finished(dense if self.layout == "stacked" else dense[0])

    def rows(self, values: Any, batch: Any) -> Any:
        """Data on nodes gets a dimension for the graphs, if `adj` has one."""
        from torch_geometric.utils import to_dense_batch

        if self.layout != "stacked" or not isinstance(values, Tensor) or not values.ndim:
            return values
        if "adj" in batch:
            return values[None] if len(values) == batch.adj.shape[0] else values
        if len(values) != batch.num_nodes:
            return values
        size, count = _size(batch), batch.num_graphs
        if size * count == len(values):
            return values.reshape(count, size, *values.shape[1:])
        return to_dense_batch(values, batch.batch, 0, size, count)[0]

    def _weights(self, batch: Any, dtype: torch.dtype) -> Tensor:
        if not self.weighted:
            return torch.ones(batch.edge_index.shape[1], dtype=dtype, device=batch.ptr.device)
        weights: Tensor | None = batch.edge_attr if batch.edge_weight is None else batch.edge_weight
        if weights is None or weights.shape[1:] not in ((), (1,)):
            raise GraphCertError(
                "A weighted adj needs one number on each edge: an edge_weight, one column of edge "
                "features, or edge_features=function. For several, give transform=ToDense()."
            )
        return weights.flatten().to(dtype)

    def _from_own(self, adj: Tensor) -> Tensor:
        if self.gcn or self.transposed:
            adj = self._finished(adj.to_dense())
        if self.layout == "sparse" and adj.layout == torch.strided:
            return adj.to_sparse()
        return adj[None] if self.layout == "stacked" else adj

    def _finished(self, adj: Tensor) -> Tensor:
        adj = adj.mT.contiguous() if self.transposed else adj
        if not self.gcn:
            return adj
        adj = adj + torch.eye(adj.shape[-1], dtype=adj.dtype, device=adj.device)
        scale = _inverse_root(adj.sum(-1))
        return adj.mul_(scale[..., None]).mul_(scale[..., None, :])

    def _sparse(self, index: Tensor, weights: Tensor, size: int) -> Tensor:
        index = index.flip(0) if self.transposed else index
        if self.gcn:
            index = torch.cat([index, torch.arange(size, device=index.device).expand(2, -1)], 1)
            weights = torch.cat([weights, weights.new_ones(size)])
            scale = _inverse_root(weights.new_zeros(size).index_add_(0, index[0], weights))
            weights = weights * scale[index[0]] * scale[index[1]]
        shape = (size, size)
        return torch.sparse_coo_tensor(index, weights, shape, check_invariants=False).coalesce()


def _size(batch: Any) -> int:
    return int(batch.ptr.diff().max())


def _inverse_root(degrees: Tensor) -> Tensor:
    return degrees.rsqrt().masked_fill_(degrees == 0, 0)
