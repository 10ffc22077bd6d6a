"""The --out folder of a command."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from graphcert._cli.interrupts import saying_if_interrupted
from graphcert._errors import GraphCertError


def recorded_seed(folder: Path | None, folds: int | None) -> int | None:
    """That of what the folder holds already. Refuses folds where one run is to go."""
    from graphcert._results.folds_folder import earlier_start
    from graphcert._results.storage.header import HEADER, read_header
    from graphcert._results.tasks_folder import stored_seed

    if folder is None:
        return None
    stored = earlier_start(folder)
    if folds:
        return stored.seed if stored else None
    if stored:
        raise GraphCertError(
            f"{folder} holds {stored.folds} folds. Give --folds {stored.folds} to resume them, or "
            "give --out another folder."
        )
    of_one = os.path.lexists(folder / HEADER)
    return read_header(folder).settings.seed if of_one else stored_seed(folder)


def resumable(folder: Path | None) -> AbstractContextManager[None]:
    words = f"Interrupted. What is done is kept in {folder}; the same command resumes."
    return nullcontext() if folder is None else saying_if_interrupted(words)


def check_folder(folder: Path, files: Iterable[str]) -> None:
    """Before the long work: the files can be written there, and overwrite nothing."""
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise GraphCertError(f"{folder} already holds {taken[0]}. Give --out another folder.")
    existing = next(path for path in [folder, *folder.absolute().parents] if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        cause = "is read-only, or not yours" if existing.is_dir() else "is not a folder"
        raise GraphCertError(
            f"Cannot write to {folder}: {existing} {cause}. Give --out a folder that you may write."
        )
