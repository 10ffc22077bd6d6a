"""A budget decided for many graphs at once. Those that pose the same problem share one decision."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from graphcert._bounds import decide
from graphcert._results.method import Decider
from graphcert._results.proofs.smoothing.proof import VoteBounds
from graphcert._types import Array

# With fewer graphs on a problem, stopping at its first failing split beats its threshold.
_FEW = 4

_tight = lru_cache(maxsize=1 << 12)(decide.tight)


class PoolingDecider(Decider):
    def __init__(self, proofs: Sequence[VoteBounds]) -> None:
        super().__init__(proofs)
        self._threat, self._bounds = proofs[0].room.threat, [proof.bounds for proof in proofs]
        self._sizes = np.array([proof.room.sizes for proof in proofs], float)
        self._edge_features = np.array([proof.room.edge_features for proof in proofs])
        self._p_lower = np.array([bounds.p_lower for bounds in self._bounds])
        self._one_rival = np.array([decide.one_rival(bounds) for bounds in self._bounds])

    def __call__(
        self, budget: Mapping[str, float], asked: Array, check_time: Callable[[], None]
    ) -> tuple[Array, Array]:
        """Only a tight bound refutes: after a loose one, a larger budget may get a tight one."""
        holds, refuted = np.zeros((2, len(asked)), bool)
        for group in self._alike(budget, np.flatnonzero(asked)):
            check_time()
            problem, unsure = self._proofs[group[0]].room.problem(budget), group
            if len(group) >= _FEW:
                holds[group] = self._p_lower[group] > decide.required_up(problem)
                # Below the threshold there is hope with several rivals, or after a loose bound.
                hopeful = ~self._one_rival[group] | (not _tight(problem))
                unsure = group[~holds[group] & hopeful]
            for index in unsure.tolist():
                check_time()
                holds[index] = decide.certified(problem, self._bounds[index])
            if not holds[group].all() and _tight(problem):
                refuted[group] = ~holds[group]
        return holds, refuted

    def _alike(self, budget: Mapping[str, float], graphs: Array) -> Iterator[Array]:
        """The graphs in groups that differ only in capacity which the budget cannot use."""
        if not len(graphs):
            return
        spenders: dict[int, list[str]] = {}
        for key, flips in budget.items():
            for axis in self._threat.reach(key) if flips else ():
                spenders.setdefault(axis, []).append(key)
        # Edge features tie a region's two axes together, so that none can be pooled.
        apart = self._edge_features.any()
        pools: dict[object, list[int]] = {}
        for axis, keys in spenders.items():
            if coin := self._threat.coins[axis]:
                pools.setdefault(axis if apart else (coin, *keys), []).append(axis)
        columns = [self._edge_features[graphs]]
        for axes in pools.values():
            most = sum(budget[key] for key in spenders[axes[0]])
            columns.append(np.minimum(self._sizes[graphs[:, None], axes].sum(axis=1), most))
        order = np.lexsort(columns)
        rows = np.column_stack(columns)[order]
        yield from np.split(graphs[order], np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)) + 1)
