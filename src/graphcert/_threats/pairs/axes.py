"""The numbers of the axes of pairs: each region has one for added edges, then one for deleted.

Pairs in no region come last, as one more region. The functions take numbers or arrays.
"""

from typing import Any

from graphcert._threats.budget import Sizes


def axis_of(region: Any, deletes: Any) -> Any:
    return 2 * region + deletes


def region_of(axis: Any) -> Any:
    return axis // 2


def deletes(axis: Any) -> Any:
    return axis % 2 == 1


def by_region(sizes: Sizes) -> list[tuple[float, float]]:
    """The non-edges and the edges of each region."""
    return list(zip(sizes[::2], sizes[1::2], strict=True))
