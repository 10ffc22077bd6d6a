"""The files of a folder or an archive, read in place."""

import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

from graphcert._errors import GraphCertError

Files = dict[PurePosixPath, Callable[[], bytes]]

_READ_ERRORS = (OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def list_files(path: Path) -> Files:
    """A function that reads each file, by its path within the folder or archive."""
    if path.is_dir():
        found = [file for file in sorted(path.rglob("*")) if file.is_file()]
        files: Files = {PurePosixPath(*f.relative_to(path).parts): partial(_read, f) for f in found}
    else:
        try:
            with zipfile.ZipFile(path) as archive:
                names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        except _READ_ERRORS as error:
            raise GraphCertError(
                f"{path} is neither a folder nor a readable zip file ({error}). "
                "If it was downloaded, download it again."
            ) from error
        files = {PurePosixPath(name): partial(_read, path, name) for name in names}
    return {
        name: read
        for name, read in files.items()
        if not any(part.startswith((".", "__MACOSX")) for part in name.parts)
    }


def _read(path: Path, member: str | None = None) -> bytes:
    try:
        if member is None:
            return path.read_bytes()
        with zipfile.ZipFile(path) as archive:
            return archive.read(member)
    except _READ_ERRORS as error:
        raise GraphCertError(f"Cannot read {member or path}: {error}. Get a new copy.") from error
