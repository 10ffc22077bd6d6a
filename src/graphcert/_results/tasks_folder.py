"""A folder of tasks: tasks.json, and an ordinary run for each task."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from graphcert._errors import GraphCertError
from graphcert._files import write_atomically, writing
from graphcert._results.run import Run
from graphcert._results.storage import values
from graphcert._results.storage.header import (
    CERTIFICATES,
    FOLDS,
    HEADER,
    REPORT,
    SUMMARY,
    TASKS,
    damaged,
    read_header,
    too_new,
)
from graphcert._results.storage.reading import load_run
from graphcert._results.storage.writing import taken
from graphcert._tasks.graph_value import GraphValue
from graphcert._types import PathLike

_VERSION = 1


def holds_tasks(folder: Path) -> bool:
    return os.path.lexists(folder / TASKS) and not os.path.lexists(folder / HEADER)


def task_folders(folder: Path, names: Sequence[str]) -> dict[str, Path]:
    """Numbered, since a target's name may be anything."""
    digits = len(str(len(names)))
    return {name: folder / f"task-{number:0{digits}}" for number, name in enumerate(names, 1)}


def read_names(folder: Path) -> list[str]:
    path = folder / TASKS
    try:
        document = json.loads(path.read_bytes())
        if (version := values.count_from(document["format_version"])) <= _VERSION:
            names: list[str] = values.typed(document, "tasks", list)
            if not names or len({name for name in names if isinstance(name, str)}) < len(names):
                raise ValueError("it does not list distinct names")
            return names
    except OSError as error:
        raise GraphCertError(
            f"{folder} holds no tasks: cannot read {TASKS} there ({error.strerror}). Give the "
            "folder that certify_tasks wrote."
        ) from error
    except values.MALFORMED as error:
        raise damaged(path, error) from error
    raise too_new(path, version, _VERSION)


def stored_seed(folder: Path) -> int | None:
    begun = task_folders(folder, read_names(folder)).values() if holds_tasks(folder) else ()
    return next((read_header(f).settings.seed for f in begun if (f / HEADER).exists()), None)


def begin_tasks(folder: Path, names: Sequence[str]) -> dict[str, Path]:
    """Take up the stored tasks if they are those wanted, or else start. Gives their folders.

    The caller holds the folder's lock.
    """
    with writing(folder):
        stored = read_names(folder) if holds_tasks(folder) else None
        kept = (f / CERTIFICATES for f in task_folders(folder, stored or ()).values())
        # A start that failed before it had anything to keep binds nobody.
        bound = any(path.exists() and path.stat().st_size for path in kept)
        if bound and stored != list(names):
            raise GraphCertError(
                f"{folder} holds other tasks: {stored}. Repeat the original targets to resume "
                "them, or use another folder."
            )
        if not bound and (found := taken(folder, (HEADER, FOLDS, REPORT, SUMMARY))):
            raise GraphCertError(f"{folder} already holds {found[0]}. Use another folder.")
    if stored != list(names):
        text = json.dumps({"format_version": _VERSION, "tasks": list(names)}, indent=2)
        write_atomically(folder / TASKS, text.encode() + b"\n")
    return task_folders(folder, names)


def misfit_tasks(folder: Path) -> list[str]:
    """What keeps the runs in the folder from being its tasks, from one set of samples."""
    problems, first = [], None
    for name, own in task_folders(folder, read_names(folder)).items():
        if not (own / HEADER).exists():
            problems.append(f"{own.name} is missing: the run is unfinished, or it was removed")
            continue
        header = read_header(own)
        task, settings = header.method.task, header.settings
        made = header.method.stored(), header.graphs, settings.seed, settings.samples
        made += (settings.alpha, settings.fingerprints.get("model"))  # type: ignore[assignment]
        first = first or (own.name, made)
        if not isinstance(task, GraphValue) or task.target != name:
            problems.append(f"{own.name} is not about the target {name!r}")
        elif made != first[1]:
            problems.append(f"{own.name} has another model or other settings than {first[0]}")
    return problems


def load_tasks(path: PathLike) -> dict[str, Run]:
    """Read the folder that `certify_tasks(out=...)` wrote: a run for each task, as `load_run`."""
    if problems := misfit_tasks(folder := Path(path)):
        raise GraphCertError(
            f"In {folder}, {problems[0]}. Remove any task that does not belong there, and repeat "
            "the command that started them: it will resume."
        )
    return {name: load_run(own) for name, own in task_folders(folder, read_names(folder)).items()}
