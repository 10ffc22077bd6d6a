"""What a command may write to its --out, be that a file or a folder."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from typer import Context

from graphcert._cli.exits import saying_if_interrupted
from graphcert._cli.model import is_reference
from graphcert._errors import GraphCertError
from graphcert._files import is_record, is_report, locked, record_error, writing

# Those of the options that can name something to read.
_INPUT_METAVARS = ("DATA", "FILE", "NOISE", "MODEL")


def check_outputs(context: Context, paths: Iterable[Path]) -> None:
    """Refuses an input and a run's record; and without --force, any file but one of our reports."""
    for path in paths:
        if is_record(path):
            raise record_error(path)
        if not os.path.exists(path):  # noqa: PTH110 (Path raises on a long name)
            continue
        if path.is_dir():
            raise GraphCertError(f"Cannot write {path}: it is a folder. Give another --out.")
        if not is_report(path):
            _refuse_input(context, path)
            if not context.params["force"]:
                raise GraphCertError(
                    f"{path.parent.absolute()} already holds {path.name}. Give another --out, or "
                    "--force to replace it."
                )


def files_in_the_way(context: Context, folder: Path, names: Iterable[str]) -> list[Path]:
    """Those among `names` that must go before work starts there. Work that resumes has none."""
    from graphcert._results.storage.manifests import kind_in

    paths = [folder / name for name in names if os.path.lexists(folder / name)]
    if kind_in(folder) is None:
        check_outputs(context, paths)
        return paths
    for path in paths:
        # The run's folder may lie in DATA, whose reader passes it over.
        _refuse_input(context, path, in_folders=False)
    return []


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with writing(path):
            path.unlink(missing_ok=True)


def _refuse_input(context: Context, path: Path, *, in_folders: bool = True) -> None:
    if option := input_option(context, path, in_folders=in_folders):
        raise GraphCertError(
            f"{path} is an input of this command ({option}), and is never replaced. Give another "
            "--out."
        )


def input_option(context: Context, path: Path, *, in_folders: bool = True) -> str | None:
    """The option through which the command reads this file, under whatever name."""
    for parameter in context.command.params:
        given, metavar = context.params[str(parameter.name)], parameter.metavar
        if given is None or parameter.name == "out" or metavar not in _INPUT_METAVARS:
            continue
        for source in _sources(str(given), metavar):
            files = _files_in(source) if in_folders else ()
            if _is_same(path, source) or any(_is_same(path, file) for file in files):
                return "DATA" if metavar == "DATA" else parameter.opts[0]
    return None


def _sources(given: str, metavar: str) -> list[Path]:
    from graphcert._readers import download
    from graphcert._readers.formats import CollectionFormat, formats_of

    if metavar == "MODEL" and is_reference(given):
        source = given.rpartition(":")[0]
        given = getattr(sys.modules.get(source), "__file__", None) or source
    found = [Path(given), path := Path(os.path.expanduser(given))]  # noqa: PTH111 (it may raise)
    if metavar == "DATA":
        if download.is_name(given) and not os.path.lexists(given):
            return [download.fetch(given)]
        # One file of such a set stands for the others.
        for kind in formats_of(CollectionFormat).values():
            for suffix in set(kind.extensions) & {each.lower() for each in path.suffixes}:
                stem = path.name.lower().rpartition(suffix)[0]
                names = tuple(stem + each for each in kind.extensions)
                found += [f for f in path.parent.glob("*") if f.name.lower().startswith(names)]
    return list(dict.fromkeys(found))


def _files_in(folder: Path) -> Iterator[Path]:
    """As readers do, it follows links."""
    seen = set()
    for here, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(here)) in seen:
            folders.clear()
        else:
            seen.add(real)
            yield from (Path(here, name) for name in names)


def _is_same(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except (OSError, ValueError):
        return False


def claimed(folder: Path | None) -> AbstractContextManager[None]:
    """The folder's lock, which comes before any look at what the folder holds."""
    if folder is None:
        return nullcontext()
    existing = next(path for path in [folder, *folder.absolute().parents] if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        cause = "is read-only, or not yours" if existing.is_dir() else "is not a folder"
        raise GraphCertError(
            f"Cannot write {folder}: {existing} {cause}. Give --out a folder that you may write."
        )
    return locked(folder)


def resumable(folder: Path | None) -> AbstractContextManager[None]:
    words = f"Interrupted. What is done is kept in {folder}; the same command resumes."
    return nullcontext() if folder is None else saying_if_interrupted(words)
