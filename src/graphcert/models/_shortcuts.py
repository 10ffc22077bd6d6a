"""What a built-in model can tell of a graph's variants without building them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from graphcert._threats.nodes.moves import Moves
from graphcert._types import Array


class Shortcuts(ABC):
    """For one graph and one thread. The answer is the first class with the greatest score."""

    # The model's scores for the graph as it is.
    scores: Array

    @abstractmethod
    def scores_after(self, u: Array, v: Array, rows: Array) -> Array:
        """Exactly the model's scores for each variant, with a column for each class.

        Variant r flips the pairs `(u[f], v[f])` for each f in `rows[r]` but -1. Those are distinct
        and no self loops; undirected ones have u < v. All three arrays are contiguous int64.
        """

    def scores_after_moves(self, moves: Moves, rows: Array) -> Array | None:
        """The same for variants that each make the moves of a row, on distinct nodes; or None."""
        return None

    @property
    def has_bound(self) -> bool:
        return type(self).survives is not Shortcuts.survives

    def survives(self, additions: int, deletions: int) -> bool:
        """True only if no graph with at most so many edges added and deleted gets another answer.

        False where a bound does not show that, or would take too long.
        """
        return False

    def worst_flips(self, additions: int, deletions: int) -> Iterable[Array]:
        """Guesses at pairs, within those numbers, whose flips together change the answer."""
        return ()
