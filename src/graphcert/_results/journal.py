"""Files that survive a kill or a full disk: JSON lines that only grow, and atomic replacement."""

import json
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, TypeAlias

from graphcert._errors import GraphCertError
from graphcert._files import holding, write_atomically, writing

Record: TypeAlias = dict[str, Any]

# A killed process loses no line. A machine that loses power may lose this many seconds of them.
_SYNC_SECONDS = 1.0


class DamagedError(GraphCertError):
    """A file is there, but does not hold what was written."""


class Journal:
    """A file of JSON objects, one a line, that one process at a time adds to.

    Entering takes the lock, cuts off a torn last line, and reads the others into `records`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.records: list[Record] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack, writing(self.path):
            stack.enter_context(holding(self.path.with_name(f".{self.path.name}.lock"), self.path))
            content = _content(self.path)
            self.records, whole = _parsed(content, self.path)
            self._file = stack.enter_context(self.path.open("ab", buffering=0))
            if whole < len(content):
                self._file.truncate(whole)
            elif content and not content.endswith(b"\n"):
                self._file.write(b"\n")
            self._synced = time.monotonic()
            self._opened = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._opened, suppress(OSError, ValueError):
            os.fsync(self._file.fileno())

    def append(self, record: Mapping[str, Any]) -> None:
        """Add a line of strict JSON, which has no infinity and no NaN."""
        left = _line(record)
        with writing(self.path):
            while left:
                left = left[self._file.write(left) :]
            if time.monotonic() > self._synced + _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        self.records.append(dict(record))

    def rewrite(self, records: Iterable[Record]) -> None:
        """Replace all lines at once. Nothing can be appended afterwards."""
        self._file.close()
        self.records = list(records)
        write_atomically(self.path, b"".join(map(_line, self.records)))


def read_journal(path: Path) -> list[Record]:
    """The whole lines, without a lock; none if there is no file."""
    return _parsed(_content(path), path)[0]


def _line(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record, allow_nan=False).encode() + b"\n"


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise GraphCertError(f"Cannot read {path}: {error.strerror}.") from error


def _parsed(content: bytes, path: Path) -> tuple[list[Record], int]:
    """The records, and the number of bytes before a torn last line."""
    records, whole = [], 0
    for number, line in enumerate(content.splitlines(keepends=True), 1):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            records.append(record)
        elif line.strip():
            if not content[whole + len(line) :].strip():
                break
            raise DamagedError(
                f"Line {number} of {path} is damaged. Delete it, and repeat the command that "
                "wrote it."
            )
        whole += len(line)
    return records, whole
