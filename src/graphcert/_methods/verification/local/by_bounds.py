"""The route for a network: a greedy attack, and then branch and bound for each split."""

from contextlib import suppress

import numpy as np
from cachetools import LRUCache

from graphcert._compiled import bare_kernel
from graphcert._methods.verification.attacker import ADD, ANY, Attacker
from graphcert._methods.verification.local import greedy
from graphcert._methods.verification.local.branching import (
    BROKEN,
    CLOSE,
    PAUSED,
    PROVEN,
    Reach,
    Stack,
    branch,
    unwind,
)
from graphcert._methods.verification.local.far_ends import Anywhere
from graphcert._methods.verification.local.forward import copy, of_layer
from graphcert._methods.verification.local.rounding import ERROR, FarErrors, find_slack
from graphcert._methods.verification.local.route import Break, Findings, Route, Target
from graphcert._methods.verification.local.workspace import Workspace
from graphcert._results.proofs.verification.proof import Obstacle
from graphcert._threats.pairs.extent import Extent, outermost
from graphcert._types import Array
from graphcert.models._circuits.adjacency import Adjacency
from graphcert.models._circuits.balls import Ball, leads
from graphcert.models._circuits.network import Network, Sizes

# In variants: the work between looks at the clock, and that before a target gets bounds of its own
# on what additions can bring it.
_QUANTUM, _BEFORE_OWN_ENDS = 1 << 14, 1 << 9
# The closest rivals that a greedy attack tries: with additions, and without.
_RIVALS, _RIVALS_BY_DELETIONS = 8, 3
_KEPT_BYTES = 1 << 28
# The work that leaving compiled code counts as.
_FOR_A_CALL = 16


class ByBounds(Route):
    def __init__(
        self,
        folded: tuple[Network, Sizes],
        graph: Adjacency,
        attacker: Attacker,
        extent: Extent,
        limit: int,
    ) -> None:
        self.space, self.extent, self.limit = Workspace.of(*folded, graph, attacker), extent, limit
        self.stack, self.counts = Stack.for_(self.space), self.space.state.counts[0]
        self.unread = Anywhere.unread(self.space.network)
        kept = max(2, _KEPT_BYTES // (6 * self.space.network.base.nbytes))
        self._anywhere: LRUCache[tuple[int, int], Anywhere] = LRUCache(kept)

    def scores(self, nodes: Array) -> Ball:
        balls = []
        for node in nodes.tolist():
            self.counts["target"] = node
            balls.append(self.scores_now())
        return Ball.joined(balls)

    def scores_now(self) -> Ball:
        mid, rad = np.empty((2, 1, self.stack.rivals.shape[1]))
        _scores_now(self.space, self.unread.errors, mid[0], rad[0])
        return Ball(mid, rad)

    def anywhere(self, additions: int, deletions: int) -> Anywhere:
        if (split := (additions, deletions)) not in self._anywhere:
            self._anywhere[split] = Anywhere.of(*self.space[:4], *split)
        return self._anywhere[split]

    def search(self, target: Target) -> Findings:
        self.counts["target"], self.counts["own"], self.counts["work"] = target.node, target.own, 0
        search = _Search(self, target)
        try:
            with suppress(_OutOfTimeError):
                search.run()
        finally:
            unwind(self.space, self.stack)
        found = search.found
        found.proven, found.tried = outermost(found.proven), min(search.work, self.limit)
        return found


@bare_kernel
def _scores_now(space: Workspace, far: FarErrors, mid: Array, rad: Array) -> None:
    network, last = space.network, space.network.layers[len(space.network.layers) - 1]
    greedy.margin_now(space, 0)
    find_slack(
        network,
        space.sizes,
        space.field,
        space.errors,
        far,
        (space.values, space.values),
        0,
        0,
        rad,
    )
    copy(mid, of_layer(space.values.rows, 0, last))
    copy(rad, of_layer(space.errors.rows[ERROR], 0, last))


class _OutOfTimeError(Exception):
    pass


class _Search:
    """It walks down the staircase of splits, from no additions to most."""

    def __init__(self, route: ByBounds, target: Target) -> None:
        self._route, self._target, self.found = route, target, Findings("bounds")
        self._space, self._stack, self._counts = route.space, route.stack, route.counts

    @property
    def work(self) -> int:
        return int(self._counts["work"])

    def _until(self, share: float) -> int:
        """The work at which that share of what is left is spent."""
        return self.work + int(min(share * (self._route.limit - self.work), 2**61))

    def run(self) -> None:
        extent, found = self._route.extent, self.found
        # With two layers, the first dive of a search is a better attack.
        if extent.additions or not self._space.two_layers:
            self._attack_greedily()
        if extent.additions > 2 and not found.breaks:
            if self._proves(extent.additions, extent.deletions, self._until(1 / 16)):
                return
            found.obstacle = None
        deletions = extent.deletions
        for additions in range(extent.additions + 1):
            deletions = self._most_deletions(additions, min(deletions, extent.total - additions))
            if deletions < 0:
                break

    def _most_deletions(self, additions: int, most: int) -> int:
        """That are proven beside so many additions; -1 if not even none are."""
        while True:
            for a, d in (each.split for each in self.found.breaks):
                most = min(most, d - 1 if a <= additions else a + d - additions)
            if most < 0 or not (additions or most):
                return most
            known = len(self.found.breaks)
            # Once the budget is broken, only the radius is left to find.
            if self._proves(additions, most, self._until(1 / 2 if known else 3 / 4)):
                return most
            if len(self.found.breaks) == known:
                break
        # The radius is still worth having.
        proven = -1 if additions else 0
        while (more := max(proven + 1, proven * 3 // 2)) < most:
            if not self._proves(additions, more, self._until(1 / 8)):
                break
            proven = more
        return proven

    def _proves(self, additions: int, deletions: int, until: int) -> bool:
        route, space, node = self._route, self._space, self._target.node
        anywhere = route.anywhere(additions, deletions) if additions else route.unread
        most = min(additions, *space.attacker.limits[[ADD, ANY]], len(space.may) - 1)
        for at_target in range(most if space.attacker.may_gain[node] else 0, -1, -1):
            left = additions - at_target, deletions, at_target
            reach = Reach(anywhere.ends, anywhere.ends, anywhere.errors)
            soon = min(until, self.work + _BEFORE_OWN_ENDS)
            outcome = self._branch(left, reach, soon if at_target else until)
            if outcome == "limit" and at_target and self.work < until:
                self._counts["work"] += len(space.may) // 4
                ends = anywhere.joined_to(space.network, space.graph.directed, node, left[0])
                outcome = self._branch(left, reach._replace(to_target=ends), until)
            if outcome is not True:
                self.found.obstacle = outcome or self.found.obstacle
                return False
        self.found.proven.append((additions, deletions))
        return True

    def _branch(self, left: tuple[int, int, int], reach: Reach, until: int) -> bool | Obstacle:
        """Whether no variant changes the answer, or why that is unknown."""
        counts, close = self._counts, dict[bytes, tuple[float, Break]]()
        unwind(self._space, self._stack)
        counts["additions"], counts["deletions"], counts["at_target"] = left
        while True:
            self._check_time()
            outcome = branch(self._space, self._stack, reach, min(until, self.work + _QUANTUM))
            if outcome == BROKEN:
                self.found.breaks.append(self._as_break(self._route.scores_now()))
                return False
            # Asking the model is dear, and a clear counterexample may yet make it needless.
            if outcome == CLOSE and len(close) <= self._target.most_calls:
                found = self._as_break(None)
                close[found.moves.tobytes()] = self._lead(), found
            counts["work"] += _FOR_A_CALL * (outcome == CLOSE)
            if outcome not in (CLOSE, PAUSED) or self.work >= until:
                return self._settled(list(close.values()), outcome == PROVEN)

    def _settled(self, close: list[tuple[float, Break]], rest_is_proven: bool) -> bool | Obstacle:
        too_many = len(close) > self._target.most_calls
        outcome: bool | Obstacle = "rounding" if too_many else rest_is_proven or "limit"
        for lead, each in sorted(close, key=lambda pair: pair[0]):
            if lead > 0 and outcome is not True:
                break
            self._check_time()
            if (breaks := self._target.breaks(each.moves)) is True:
                self.found.breaks.append(each)
                return False
            outcome = breaks or outcome
        return outcome

    def _attack_greedily(self) -> None:
        route, space, own = self._route, self._space, self._target.own
        rivals = [each for each in np.argsort(-route.scores_now().mid[0]).tolist() if each != own]
        far = (route.anywhere(0, 0) if route.extent.additions else route.unread).ends
        flips, until = route.extent.total, self._until(1 / 8)
        unbanned, proposals = self._stack.banned[:0], np.empty(greedy.PROPOSALS, np.int64)
        for rival in rivals[: _RIVALS if route.extent.additions else _RIVALS_BY_DELETIONS]:
            self._check_time()
            if greedy.attack(space, far, unbanned, rival, flips, until, proposals):
                scores = route.scores_now()
                if leads(scores.mid, scores.radius(), np.array([own]))[1][0] < 0:
                    self.found.breaks.append(self._as_break(scores))
                    flips = sum(self.found.breaks[-1].split) - 1
            unwind(space, self._stack)

    def _lead(self) -> float:
        """In the variant that was evaluated last."""
        scores, own = self._space.values.rows[0, -self._stack.rivals.shape[1] :], self._target.own
        return float(scores[own] - np.delete(scores, own).max())

    def _check_time(self) -> None:
        if self._target.stop.is_set():
            self.found.obstacle = "seconds"
            raise _OutOfTimeError

    def _as_break(self, scores: Ball | None) -> Break:
        state, counts = self._space.state, self._counts
        added = state.added[: counts["added"], ::-1]
        added = added if self._space.graph.directed else np.sort(added, axis=1)
        attacker, deleted = self._space.attacker, state.deleted[: counts["deleted"]]
        reverses = attacker.ends[deleted[attacker.reverse_axes[deleted] >= 0], ::-1]
        pairs = np.concatenate([added, attacker.ends[deleted], reverses])
        split = len(added), len(pairs) - len(added)
        return Break(np.sort(pairs[:, 0] << 32 | pairs[:, 1]), split, scores)
