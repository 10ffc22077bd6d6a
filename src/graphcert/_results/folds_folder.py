"""A folder of folds: folds.json, and for each fold an ordinary run or a folder of tasks."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from graphcert._errors import GraphCertError
from graphcert._files import write_atomically
from graphcert._results.folds import Folds
from graphcert._results.storage import values
from graphcert._results.storage.header import (
    FOLDS,
    HEADER,
    MODEL,
    REPORT,
    TASKS,
    damaged,
    read_header,
    too_new,
)
from graphcert._results.storage.reading import load_run
from graphcert._results.storage.writing import taken
from graphcert._results.tasks import gathered
from graphcert._results.tasks_folder import holds_tasks, load_tasks, read_names, task_folders
from graphcert._types import PathLike

_VERSION = 1
_MOST_FOLDS = 1_000_000
_MOST_MISSING = 1_000


class Manifest(NamedTuple):
    folds: int
    seed: int
    # A digest of the graphs, and of the fold that each is in.
    data: str
    # The options that decide what a fold holds. It resumes only where they are the same.
    settings: Mapping[str, str]


def holds_folds(folder: Path) -> bool:
    return os.path.lexists(folder / FOLDS) and not os.path.lexists(folder / HEADER)


def fold_folders(folder: Path, folds: int, most: int | None = None) -> list[Path]:
    return [folder / f"fold-{number:0{len(str(folds))}}" for number in range(1, folds + 1)[:most]]


def folds_to_check(folder: Path, folds: int) -> list[Path]:
    """All, unless it counts far more than there are. Then some of these are missing too."""
    return fold_folders(folder, folds, len([*folder.glob("fold-*")]) + _MOST_MISSING)


def read_manifest(folder: Path) -> Manifest:
    path = folder / FOLDS
    try:
        document = json.loads(path.read_bytes())
        if (version := values.count_from(document["format_version"])) <= _VERSION:
            kinds = zip(Manifest._fields, (int, int, str, dict), strict=True)
            found = Manifest(*(values.typed(document, key, kind) for key, kind in kinds))
            if not 2 <= found.folds <= _MOST_FOLDS or found.seed < 0:
                raise ValueError(f"it counts {found.folds} folds, with the seed {found.seed}")
            return found
    except OSError as error:
        raise GraphCertError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except values.MALFORMED as error:
        raise damaged(path, error) from error
    raise too_new(path, version, _VERSION)


def earlier_start(folder: Path) -> Manifest | None:
    """A start that failed before it had anything to keep binds nobody."""
    if not holds_folds(folder):
        return None
    found = read_manifest(folder)
    folders = fold_folders(folder, found.folds)
    return (
        found
        if any((f / name).exists() for f in folders for name in (HEADER, MODEL, TASKS))
        else None
    )


def begin(folder: Path, wanted: Manifest) -> list[Path]:
    """Take up the stored folds if they are those wanted, or else start. Gives their folders.

    The caller holds the folder's lock.
    """
    folders = fold_folders(folder, wanted.folds)
    if (stored := earlier_start(folder)) is None:
        own = [] if holds_folds(folder) else [each.name for each in folders]
        if names := taken(folder, [HEADER, REPORT, TASKS, *own]):
            raise GraphCertError(f"{folder} already holds {names[0]}. Give --out another folder.")
        text = json.dumps({"format_version": _VERSION, **wanted._asdict()}, indent=2)
        write_atomically(folder / FOLDS, text.encode() + b"\n")
    elif different := _differences(stored, wanted):
        raise GraphCertError(
            f"{folder} holds other folds. These differ: {'; '.join(different)}. Repeat the "
            "original settings to resume them, or use another folder."
        )
    return folders


def _differences(stored: Manifest, wanted: Manifest) -> list[str]:
    def terms(each: Manifest) -> dict[str, Any]:
        return {"--folds": each.folds, "--seed": each.seed, **each.settings}

    old, new = terms(stored), terms(wanted)
    found = [
        f"{what} (stored: {old.get(what, 'not given')}; now: {new.get(what, 'not given')})"
        for what in {**old, **new}
        if old.get(what) != new.get(what)
    ]
    return found or ["the data, or its groups"] * (stored.data != wanted.data)


def misfits(folder: Path) -> list[str]:
    """What keeps the runs in the folder from being its folds."""
    manifest, problems, seen = read_manifest(folder), [], dict[str | None, str]()
    first = None
    for fold in folds_to_check(folder, manifest.folds):
        names = read_names(fold) if holds_tasks(fold) else None
        # The first task stands for the others, which `misfit_tasks` holds against it.
        own = fold if names is None else task_folders(fold, names)[names[0]]
        if not (own / HEADER).exists():
            problems.append(f"{fold.name} is missing: the folds are unfinished, or it was removed")
            continue
        header = read_header(own)
        settings, about = header.settings, (names, header.method.task.name)
        first = first or (fold.name, about)
        if about != first[1]:
            problems.append(f"{fold.name} is about other targets than {first[0]}")
        if settings.seed != manifest.seed:
            problems.append(f"{fold.name} has the seed {settings.seed}, and not {manifest.seed}")
        if (twin := seen.setdefault(settings.fingerprints.get("data"), fold.name)) != fold.name:
            problems.append(f"{fold.name} certifies the same graphs as {twin}")
    return problems


def load_folds(path: PathLike) -> Folds:
    """A folder of folds, of tasks, or of one run."""
    folders = [folder := Path(path)]
    if holds_folds(folder):
        if problems := misfits(folder):
            raise GraphCertError(
                f"In {folder}, {problems[0]}. Remove any fold that does not belong there, and "
                "repeat the command that started them: it will resume."
            )
        folders = fold_folders(folder, read_manifest(folder).folds)
    return gathered([load_tasks(f) if holds_tasks(f) else load_run(f) for f in folders], folder)
