"""Writing files so that nothing is lost."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graphcert._errors import GraphCertError, remedy_for


def write_atomically(path: Path, content: bytes) -> None:
    """Readers find the old file or the new one, never a part."""
    target = path.resolve()
    with writing(path):
        if target.exists() and not target.is_file():
            raise GraphCertError(f"Cannot write {path}: it is not a file. Give the name of one.")
        draft = target.with_name(f".{target.name[:100]}.part")
        try:
            with draft.open("wb") as file:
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
