"""Node features that are stored as a sparse matrix."""

from typing import Any, TypeAlias

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._types import Array

# An array, or a SciPy CSR array with sorted columns and no stored zero.
Features: TypeAlias = Any

_MOST_DENSE_CELLS = 1 << 30


def is_sparse(values: object) -> bool:
    return hasattr(values, "tocsr")


def as_csr(values: Any) -> Features:
    """A read-only copy, the same however the matrix was stored."""
    from scipy.sparse import csr_array

    # SciPy has no half precision.
    rows = csr_array(values, dtype=np.float32 if values.dtype == np.float16 else None, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    for part in (rows.data, rows.indices, rows.indptr):
        part.flags.writeable = False
    return rows


def from_torch(tensor: Any) -> Features:
    from scipy.sparse import coo_array

    entries = tensor.detach().cpu().to_sparse_coo().coalesce()
    return coo_array((entries.values().numpy(), entries.indices().numpy()), shape=entries.shape)


def dense(features: Features) -> Array:
    """For whatever cannot read a sparse matrix."""
    if not is_sparse(features):
        return np.asarray(features)
    rows, columns = features.shape
    if rows * columns > _MOST_DENSE_CELLS:
        raise GraphCertError(
            f"This needs the sparse node features as a dense matrix, and {rows:,} x {columns:,} is "
            "too large. Use fewer columns, or a built-in model of nodes, which keeps them sparse."
        )
    return np.asarray(features.toarray())


def sparse_parts(features: Features) -> list[Array]:
    """All that decides a sparse matrix, in types that do not depend on the platform."""
    indices = (features.shape, features.indptr, features.indices)
    return [*(np.asarray(part, np.int64) for part in indices), features.data]
