"""Writing files so that nothing is lost."""

import os
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from graphcert._errors import GraphCertError, remedy_for

# Each of these marks a folder as that of a run, of folds, of tasks or of a defence.
_HEADERS = ("run.json", "folds.json", "tasks.json", "defence.json")
_CERTIFICATES = "certificates.jsonl"
_CLASSIFIER = ("model.safetensors", "weights.safetensors")
_RECORD = (
    *(*_HEADERS, _CERTIFICATES, *_CLASSIFIER),
    *("attacks.jsonl", "probes.json", "votes.json", "summary.csv", "defence.txt"),
)
_REPORT = re.compile(
    rb'\s*<!doctype html>.*graphcert report</title>\s*<link rel="icon" href="data:,">', re.DOTALL
)

# The folders that this process has locked, each with its thread.
_held: dict[Path, int] = {}


def write_atomically(path: Path, content: bytes) -> None:
    """Readers find the old file or the new one, never a part.

    A stored run's record is replaced only under its folder's lock, and its classifier never.
    """
    with writing(path):
        target = _real(path)
        if target.exists() and not target.is_file():
            raise GraphCertError(f"Cannot write {path}: it is not a file. Give the name of one.")
        may_update = _real(path.parent) in _held and target.name == path.name not in _CLASSIFIER
        if not may_update and target.exists() and is_record(path):
            if target.read_bytes() == content:
                return
            raise record_error(path)
        draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            with suppress(OSError):  # It must not hide why the writing failed.
                draft.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GraphCertError(
            f"Cannot write {path}: {error.strerror or error}. {remedy_for(error)}"
        ) from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The folder, made if need be, for this thread alone. The thread may ask for it again."""
    key, thread = _real(folder), threading.get_ident()
    if _held.get(key) == thread:
        yield
        return
    with holding(folder / ".graphcert.lock", folder):
        _held[key] = thread
        try:
            yield
        finally:
            del _held[key]


@contextmanager
def holding(lock: Path, what: Path) -> Iterator[None]:
    """The lock file that stands for `what`. The system frees it if the process dies."""
    import filelock

    with ExitStack() as stack:
        with writing(what):
            lock.parent.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(filelock.FileLock(lock, timeout=0))
            except filelock.Timeout:
                raise GraphCertError(
                    f"Another process is writing {what}. Wait for it, or use another folder."
                ) from None
        yield


def is_record(path: Path) -> bool:
    """Whether it is, or leads to, a place where a stored run keeps a file. Its report apart."""
    # Letter case does not tell files apart on every system.
    return any(each.name.lower() in _RECORD and _holds_run(each.parent) for each in _ways(path))


def record_error(path: Path) -> GraphCertError:
    return GraphCertError(
        f"{path} is part of a stored run, and is never replaced. Write to another place."
    )


def is_report(path: Path) -> bool:
    """Whether graphcert wrote this page."""
    return bool(_REPORT.match(_start(path)))


def spare_users_page(path: Path) -> None:
    """Before a report takes its place without being asked for."""
    if path.exists() and path.stat().st_size and not is_report(path):
        raise GraphCertError(f"graphcert did not write {path}. Move it, and run this again.")


def _ways(path: Path) -> Iterator[Path]:
    """The path, and each link that it leads through."""
    seen = set()
    while (path := _real(path.parent) / path.name) not in seen:
        seen.add(path)
        yield path
        with suppress(OSError):  # It is no link.
            path = path.parent / path.readlink()


def _holds_run(folder: Path) -> bool:
    """By content, since other programs have a run.json too."""
    has_header = any(b'"format_version"' in _start(folder / name) for name in _HEADERS)
    return has_header or b'"index"' in _start(folder / _CERTIFICATES)


def _start(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4096)
    return b""


def _real(path: Path) -> Path:
    """`Path.resolve` raises on a loop of links."""
    return Path(os.path.realpath(path))
