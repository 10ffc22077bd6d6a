"""Files, and those of a folder or an archive, read in place; and guards for their parsers."""

import bz2
import gc
import gzip
import io
import lzma
import os
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._readers.limits import FILE_BYTES, check_limit
from graphcert._readers.reading import Reading
from graphcert._readers.text import decode
from graphcert._wording import option, quoted

_ERRORS = (
    *(OSError, EOFError, RuntimeError, ValueError, OverflowError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_PACKED = (".gz", ".bz2", ".xz")
_SYSTEM_FILES = ("__macosx", "thumbs.db", "desktop.ini", "__pycache__")
_CHUNK = 1 << 24


@dataclass(frozen=True)
class File:
    path: PurePosixPath  # Within its folder or archive.
    where: str  # As messages name it.
    stored: Callable[[], bytes]
    reading: Reading
    # It is CSV that was made of a table in another file.
    made_table: bool = False

    @classmethod
    def at(cls, path: Path, reading: Reading, inner: PurePosixPath | None = None) -> "File":
        return cls(inner or PurePosixPath(path.name), str(path), partial(_on_disk, path), reading)

    @property
    def unpacked(self) -> PurePosixPath:
        return self.path.with_suffix("") if self.path.suffix.lower() in _PACKED else self.path

    @property
    def suffix(self) -> str:
        return self.unpacked.suffix.lower()

    @property
    def stem(self) -> str:
        return self.unpacked.stem

    def content(self) -> bytes:
        with _readable(self.where):
            content = self.stored()
            for magic, unpack in _DECOMPRESSORS.items():
                if content.startswith(magic):
                    content = _unpacked(unpack, content, self.where)
        self.reading.totals["bytes"] += len(content)
        check_limit("unpacked bytes", self.reading.totals["bytes"], self.where)
        return content

    def text(self) -> str:
        text, assumed = decode(self.content(), self.where, self.reading.encoding)
        if assumed:
            self.reading.note(
                f"Read text that is not UTF-8 as Windows-1252; {option('encoding')} changes that."
            )
        return text


def is_archive(path: Path) -> bool:
    name = path.name.lower()
    if name.endswith((".zip", ".tar", ".tgz", *(f".tar{packed}" for packed in _PACKED))):
        return True
    return not path.suffix and zipfile.is_zipfile(path)


def list_files(path: Path, reading: Reading) -> list[File]:
    """The files of a folder or an archive, without what operating systems leave there."""
    with _readable(path):
        if path.is_dir():
            files = list(_walk(path, reading))
        elif path.suffix.lower() in (".zip", "") or zipfile.is_zipfile(path):
            files = zip_members(path, str(path), reading)
        else:
            files = list(_tar_members(path, reading))
    return [
        file for file in files if file.path.name and not any(map(_is_system_file, file.path.parts))
    ]


def namesakes(path: Path, reading: Reading) -> list[File]:
    """A file, and those beside it that have its name with another extension."""
    given = File.at(path, reading)
    with _readable(path.parent):
        beside = [File.at(other, reading) for other in path.parent.iterdir()]
    alike = (file for file in beside if file.stem.lower() == given.stem.lower())
    return [given, *(file for file in alike if file.suffix != given.suffix)]


def zip_members(source: Path | io.BytesIO, where: str, reading: Reading) -> list[File]:
    with _readable(where):
        archive = reading.open_files.enter_context(zipfile.ZipFile(source))
    entries = [entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\"))]
    check_limit("files", len(entries), where)
    check_limit("unpacked bytes", sum(entry.file_size for entry in entries), where)

    def read(entry: zipfile.ZipInfo) -> bytes:
        check_limit(FILE_BYTES, entry.file_size, f"{where}/{entry.filename}")
        with archive.open(entry) as member:
            return member.read(entry.file_size + 1)

    return [_member(where, entry.filename, partial(read, entry), reading) for entry in entries]


def _member(archive: object, name: str, stored: Callable[[], bytes], reading: Reading) -> File:
    path = PurePosixPath(name.replace("\\", "/").lstrip("/"))
    return File(path, f"{archive}/{path}", stored, reading)


def _tar_members(path: Path, reading: Reading) -> Iterator[File]:
    """A packed tar file can only be read in order, so its members are held in memory."""
    with tarfile.open(path) as archive:
        total = 0
        for count, entry in enumerate(archive, 1):
            total += entry.size
            check_limit("files", count, path)
            check_limit(FILE_BYTES, entry.size, f"{path}/{entry.name}")
            check_limit("unpacked bytes", total, path)
        for entry in archive:
            if entry.isfile() and (member := archive.extractfile(entry)):
                yield _member(path, entry.name, partial(bytes, member.read()), reading)
            elif not entry.isdir():
                reading.warn(f"Skipped {entry.name} in {path}: it is a link or a device.")


def _walk(root: Path, reading: Reading) -> Iterator[File]:
    def fail(error: OSError) -> None:
        raise error

    seen, count = set(), 0
    for folder, folders, names in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder)
        if here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        folders[:] = sorted(name for name in folders if not _is_system_file(name))
        check_limit("files", count := count + len(names), root)
        for name in names:
            yield File.at(here / name, reading, PurePosixPath(*here.relative_to(root).parts, name))


def _is_system_file(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_FILES


def _on_disk(path: Path) -> bytes:
    check_limit(FILE_BYTES, path.stat().st_size, path)
    if not path.is_file():
        raise OSError("it is not a regular file")
    return path.read_bytes()


def _unpacked(unpack: Callable[[Any], Any], content: bytes, where: str) -> bytes:
    """Measured in a first pass that keeps nothing, since a packed file may hide its size."""
    with unpack(io.BytesIO(content)) as stream:
        first: bytes = stream.read(_CHUNK)
        size = len(first)
        while chunk := stream.read(_CHUNK):
            check_limit(FILE_BYTES, size := size + len(chunk), where)
        check_limit(FILE_BYTES, size, where)
        if size == len(first):
            return first
        stream.seek(0)
        return bytes(stream.read())


@contextmanager
def parsed_by_library(where: str, what: str) -> Iterator[None]:
    """Other projects' parsers promise no kind of error for damaged input."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (GraphCertError, MemoryError):
        raise
    except Exception as error:
        cause = quoted(str(error) or type(error).__name__)
        raise GraphCertError(f"{where} is not sound {what} ({cause}). Save it again.") from error


@contextmanager
def _readable(where: object) -> Iterator[None]:
    try:
        yield
    except _ERRORS as error:
        raise GraphCertError(
            f"Cannot read {where}: {error}. If it is damaged or incomplete, get a new copy."
        ) from error


@contextmanager
def collector(*, running: bool) -> Iterator[None]:
    """Python's garbage collector, on or off for a while."""
    restore = gc.enable if gc.isenabled() else gc.disable
    (gc.enable if running else gc.disable)()
    try:
        yield
    finally:
        restore()
