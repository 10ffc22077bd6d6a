"""The floor as the first term of a score: its weight, and a jump at its boundary.

Without a jump, a flip breaks the many graphs near that boundary. With it, the edges overrule the
floor only where they clearly disagree. No flip moves either term, so no bound needs to know them.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from graphcert._types import Array
from graphcert.models._learning.selection import sure_gain
from graphcert.models._robust.for_budget import UNIT

_WEIGHTS, _BONUSES = (1, 0.75, 0.5, 0.25, 1.5, 2), (0, 0.25, 0.5, 1, 1.5, 3)
_LARGEST = 16
# The best of so many jumps gains one standard error by luck.
_ERRORS = 2
# A margin counts by degrees within about this of 0, which steadies the choice.
_BLUR = 0.1


class Jump(NamedTuple):
    # On the floor's log chances.
    weight: float = 1.0
    # For the floor's class.
    bonus: float = 0.0

    def __call__(self, floor: Array) -> Array:
        """From log chances, with the classes last."""
        is_answer = np.arange(floor.shape[-1]) == floor.argmax(axis=-1)[..., None]
        return np.asarray(self.weight * floor + self.bonus * is_answer)

    def whole(self, floor: Array) -> Array:
        """The same in whole multiples of 1 / UNIT."""
        return np.asarray(np.rint(UNIT * self(floor / UNIT)), np.int64)

    def state(self) -> dict[str, Array]:
        return {} if self == Jump() else {"jump": np.array(self, np.float64)}

    @classmethod
    def restored(cls, state: dict[str, Array]) -> "Jump":
        own = state.get("jump", np.array(cls()))
        if own.dtype != np.float64 or own.shape != (2,) or not all((own >= 0) & (own <= _LARGEST)):
            raise ValueError("its jump is out of range")
        return cls(*own.tolist())


_JUMPS = [Jump(*pair) for pair in product(_WEIGHTS, _BONUSES)]


class HeldOut(NamedTuple):
    """Graphs that neither the floor nor the weights have seen, with a row for each."""

    # For each rival, the true class's least lead without the floor's term. Over itself, infinite.
    leads: Array
    floor: Array
    # What the model multiplies the floor's term by.
    trust: Array
    targets: Array
    importance: Array

    @classmethod
    def joined(cls, folds: list["HeldOut"]) -> "HeldOut":
        return cls(*map(np.concatenate, zip(*folds, strict=True)))

    def margins(self, jump: Jump) -> Array:
        start = self.trust[:, None] * jump(self.floor)
        own = np.take_along_axis(start, self.targets[:, None], axis=1)
        return np.asarray((self.leads + own - start).min(axis=1))

    def gains(self, jump: Jump) -> Array:
        """In what is right under every attack, over the floor."""
        right = self.floor.argmax(axis=1) == self.targets
        return np.asarray(self.importance * (self.margins(jump) > 0) - self.importance * right)

    def can_gain(self) -> bool:
        return any(self.gains(jump).sum() > 0 for jump in _JUMPS)

    def best_jump(self) -> Jump:
        """That which keeps most graphs right, if it surely keeps more than none does."""
        margins = np.array([self.margins(jump) for jump in _JUMPS])
        best = int((np.tanh(margins / _BLUR) @ self.importance).argmax())
        kept = (margins[[best, 0]] > 0) * self.importance
        return _JUMPS[best] if sure_gain(kept[0] - kept[1], _ERRORS) > 0 else Jump()
