"""votes.json: the votes so far of nodes that share their samples, and so all finish together."""

import json
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphcert._files import write_atomically
from graphcert._results.journal import DamagedError
from graphcert._results.storage import values
from graphcert._types import Array, Label

# It is written this often at most, and takes at most a tenth of the time.
_SECONDS, _WORK_PER_WRITE = 1.0, 10


class Counted(NamedTuple):
    """The first so many blocks of a phase."""

    blocks: int
    # For each label, its votes at each node that takes part in the phase.
    votes: dict[Label, Array]
    read_graph_attrs: bool


class Checkpoint:
    """Without a path, it keeps nothing."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._due = path, time.monotonic() + _SECONDS
        self._phases: dict[int, Counted] = {}
        self._unsaved = False
        if path is not None and path.exists():
            try:
                self._phases = dict(map(_phase_from, json.loads(path.read_bytes())))
            except (OSError, *values.MALFORMED) as error:
                raise self.damaged(values.reason(error)) from error

    def get(self, phase: int) -> Counted:
        return self._phases.get(phase, Counted(0, {}, False))

    def put(self, phase: int, counted: Counted) -> None:
        if self._path is not None:
            self._phases[phase], self._unsaved = counted, True
            if time.monotonic() >= self._due:
                self.save()

    def save(self) -> None:
        if self._path is None or not self._unsaved:
            return
        started = time.monotonic()
        phases = [
            {
                "phase": phase,
                **counted._asdict(),
                "votes": [[values.encoded(k), v.tolist()] for k, v in counted.votes.items()],
            }
            for phase, counted in self._phases.items()
        ]
        write_atomically(self._path, json.dumps(phases, separators=(",", ":")).encode() + b"\n")
        now, self._unsaved = time.monotonic(), False
        self._due = now + max(_SECONDS, _WORK_PER_WRITE * (now - started))

    def damaged(self, reason: str) -> DamagedError:
        return DamagedError(
            f"{self._path} is damaged: {reason}. Delete it, and its votes will be drawn again."
        )


def _phase_from(record: dict[str, object]) -> tuple[int, Counted]:
    votes = {
        values.label_from(label): np.array(list(map(values.count_from, counts)), np.int64)
        for label, counts in values.typed(record, "votes", list)
    }
    blocks, read = (
        values.count_from(record["blocks"]),
        values.typed(record, "read_graph_attrs", bool),
    )
    return values.count_from(record["phase"]), Counted(blocks, votes, read)
