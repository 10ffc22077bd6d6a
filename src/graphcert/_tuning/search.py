"""The noises that tuning may try, and the loop that asks Optuna for them."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from graphcert._errors import import_extra
from graphcert._estimates import Pace
from graphcert._noise.noise import Noise
from graphcert._progress import progress_bar
from graphcert._threats.features import FeatureRegion
from graphcert._threats.nodes.threat import NodeRegion
from graphcert._threats.regions import AnyRegion
from graphcert._tuning.validation import NoiseEvaluator, Trial
from graphcert._wording import option

_LEAST_FLIP, _LEAST_ADD, _LEAST_KEEP = 0.001, 1e-5, 0.01
_MOST_FEATURE_ADD = 0.05
# Starting points get the least noise under which this vote share certifies the budget.
_EASY_SHARES = {"delete": 0.8, "flip": 0.99}
# Few models keep a large lead on few nodes, so dropping starts at several rates.
_NODE_SHARES = (0.8, 0.95, 0.7)
_LADDER = (0.002, 0.005, 0.01, 0.02, 0.05, *(k / 20 for k in range(2, 20)), 0.97, 0.99)
# After this many useless candidates in a row, the space has no more to give.
_PATIENCE = 100

Parameters = dict[str, Any]


@dataclass(frozen=True)
class SearchSpace:
    """One of `partitions` gives the rules. Each region then gets a kind of noise and its amount."""

    partitions: Sequence[Noise]
    flip_only: bool
    most_add: float
    # Whether the graph is so large that flipping pairs at any useful rate would drown it.
    stays_sparse: bool = False

    def _kinds(self, region: AnyRegion) -> list[str]:
        if isinstance(region, NodeRegion):
            # To erase all nodes would leave nothing to answer from.
            return ["none", "delete"] if region.nodes is None else ["none", "erase", "delete"]
        if self.flip_only:
            return ["none", "erase", "flip"]
        return ["none", "erase", *([] if self.stays_sparse else ["flip"]), "delete", "sparse"]

    def suggest(self, trial: Any) -> Noise:
        """The noise of an Optuna trial."""
        partition = trial.suggest_categorical("partition", range(len(self.partitions)))
        chosen = {"partition": partition}
        for region in self.partitions[partition].regions:
            name = region.name
            most_add = _MOST_FEATURE_ADD if isinstance(region, FeatureRegion) else self.most_add
            kind = chosen[name] = trial.suggest_categorical(name, self._kinds(region))
            spans = {
                "flip": {"flip": (_LEAST_FLIP, 0.5)},
                "delete": {"keep": (_LEAST_KEEP, 0.998)},
                "sparse": {
                    "keep": (_LEAST_KEEP, 0.998),
                    "add": (min(_LEAST_ADD, most_add / 10), most_add),
                },
            }
            for amount, span in spans.get(kind, {}).items():
                key = f"{name}.{amount}"
                chosen[key] = trial.suggest_float(key, *span, log=True)
        return self.noise(chosen)

    def noise(self, chosen: Parameters) -> Noise:
        regions = self.partitions[chosen["partition"]].regions
        return Noise([r._with(**self._chances(chosen, r)) for r in regions])

    def _chances(self, chosen: Parameters, region: AnyRegion) -> dict[str, float]:
        name = region.name

        def short(amount: str) -> float:
            return float(f"{chosen[f'{name}.{amount}']:.2g}")

        if chosen[name] == "erase":
            # Deleting is the better erasure: it leaves no random edges, and needs one vote.
            return {"delete": 1} if "delete" in self._kinds(region) else {"flip": 0.5}
        if chosen[name] in ("none", "flip"):
            return {"flip": short("flip") if chosen[name] == "flip" else 0}
        add = short("add") if chosen[name] == "sparse" else 0
        return {"add": add, "delete": round(1 - short("keep"), 6)}

    def starts(self, budget: dict[str, float]) -> Iterator[Parameters]:
        regions = self.partitions[0].regions
        for start in self._starts(budget):
            if all(start[region.name] in self._kinds(region) for region in regions):
                yield start

    def _starts(self, budget: dict[str, float]) -> Iterator[Parameters]:
        """Erase the regions that the budget reaches. Then spare one of them, or all."""
        first = self.partitions[0]
        axes, attacks = set(first._threat.reached(budget)), first._threat.node_attacks
        hit = {attacks.axis(axis)[0] for axis in axes.intersection(attacks.axes)}
        nodes = [first._nodes[index].name for index in sorted(hit)]
        reached = [
            r.name
            for r in first.regions
            if r.name in nodes or axes.intersection(first._threat.reach(r.name))
        ]
        erased: Parameters = {
            r.name: "erase" if r.name in reached else "none" for r in first.regions
        }
        # With every region erased, all partitions are the same.
        partitions = range(len(self.partitions) if len(reached) < len(erased) else 1)
        yield from ({**erased, "partition": index} for index in partitions)
        singles = [[name] for name in reversed(reached)] if 1 < len(reached) <= 4 else []
        start = {**erased, "partition": 0}
        for kind, share in _EASY_SHARES.items():
            for spared in [*singles, reached]:
                yield from self._mildest(start, spared, kind, budget, share)
        for share in _NODE_SHARES if nodes else ():
            yield from self._mildest(start, nodes, "delete", budget, share)

    def _mildest(
        self,
        start: Parameters,
        spared: list[str],
        kind: str,
        budget: dict[str, float],
        share: float,
    ) -> Iterator[Parameters]:
        if any(r.name in spared and kind not in self._kinds(r) for r in self.partitions[0].regions):
            return
        for chance in (step for step in _LADDER if kind == "delete" or step < 0.5):
            amount, value = (
                ("flip", chance) if kind == "flip" else ("keep", max(_LEAST_KEEP, 1 - chance))
            )
            chosen = start | dict.fromkeys(spared, kind) | {f"{n}.{amount}": value for n in spared}
            if self.noise(chosen).required_probability(budget) <= share:
                yield chosen
                return


def search(
    space: SearchSpace,
    evaluator: NoiseEvaluator,
    trials: int | None,
    seconds: float | None,
    progress: bool | None,
) -> list[Trial]:
    """Every distinct candidate, in order. Those that are out of reach cost no trial."""
    seen: dict[Noise, tuple[Trial, float]] = {}
    started, spent, useless, shown = time.monotonic(), 0, 0, 0.0

    remedy = f"lower {option('trials')}, or " if trials else ""
    pace = Pace(
        f"{remedy}{'lower' if seconds else 'set'} {option('seconds')}", limit=seconds or math.inf
    )
    total = trials or 1
    with _study(evaluator.seed) as study, progress_bar("Tuning", total, progress, pace) as advance:
        for start in space.starts(evaluator.goal.budget):
            study.enqueue_trial(start)
        # Probabilities that came with the regions go first, so the result is no worse than they.
        given = [n for n in space.partitions if any(r.add or r.delete for r in n.regions)]
        given = [
            n
            for n in given
            if not space.flip_only or all(r.add == r.delete for r in (*n._pairs, *n._features))
        ]
        while useless < _PATIENCE:
            asked = None if given else study.ask()
            noise = given.pop() if given else space.suggest(asked)
            fresh = noise not in seen
            if fresh:
                seen[noise] = evaluator.evaluate(noise)
            trial, rank = seen[noise]
            if asked is not None:
                study.tell(asked, rank)
            counts = fresh and trial.state != "unreachable"
            spent, useless = spent + counts, 0 if counts else useless + 1
            done = max(
                spent / trials if trials else 0,
                (time.monotonic() - started) / seconds if seconds and spent else 0,
                float(trial.validation_score == evaluator.goal.perfect),
            )
            advance(total * (min(1, done) - shown))
            shown = min(1, done)
            if done >= 1:
                break
    return [trial for trial, _ in seen.values()]


@contextmanager
def _study(seed: int) -> Iterator[Any]:
    optuna = import_extra("optuna", "tune")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=8)
        yield optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
