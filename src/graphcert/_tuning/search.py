"""The loop that asks Optuna for candidates until the trials or the time are spent."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphcert._errors import import_extra
from graphcert._noise.noise import Noise
from graphcert._progress import progress_bar
from graphcert._tuning.judge import Judge, Trial
from graphcert._tuning.space import Space

# After this many useless candidates in a row, the space has no more to give.
_PATIENCE = 100


def search(
    space: Space, judge: Judge, trials: int | None, seconds: float | None, progress: bool | None
) -> list[Trial]:
    """Every distinct candidate, in order. Those that are out of reach cost no trial."""
    seen: dict[Noise, tuple[Trial, float]] = {}
    started, spent, useless, shown = time.monotonic(), 0, 0, 0.0

    with _study(judge.seed) as study, progress_bar("Tuning", 1, progress) as advance:
        for start in space.starts(judge.goal.budget):
            study.enqueue_trial(start)
        # Probabilities that came with the regions go first, so the result is no worse than they.
        given = [n for n in space.partitions if any(r.add or r.delete for r in n.regions)]
        given = [
            n for n in given if not space.flip_only or all(r.add == r.delete for r in n.regions)
        ]
        while useless < _PATIENCE:
            asked = None if given else study.ask()
            noise = given.pop() if given else space.suggest(asked)
            fresh = noise not in seen
            if fresh:
                seen[noise] = judge.judge(noise)
            trial, rank = seen[noise]
            if asked is not None:
                study.tell(asked, rank)
            counts = fresh and trial.state != "unreachable"
            spent, useless = spent + counts, 0 if counts else useless + 1
            done = max(
                spent / trials if trials else 0,
                (time.monotonic() - started) / seconds if seconds and spent else 0,
                float(trial.validation_score == judge.goal.perfect),
            )
            advance(min(1, done) - shown)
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
