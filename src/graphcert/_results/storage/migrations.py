"""What opens the folders of earlier releases: each function gives a manifest in today's form."""

import shlex
from itertools import pairwise
from typing import Any

Document = dict[str, Any]

# Where a `defend` that was stopped kept its settings, before there was a defence.json.
UNFINISHED_DEFENCE = ".unfinished.json"


def migrated_run(document: Document) -> Document:
    """run.json."""
    version = document["format_version"]
    if version < 2 and document.get("task", "class") != "class":
        raise ValueError(f"there is no task {document['task']!r}")
    proof = "smoothing" if version < 2 else document.get("method")
    # These were left out wherever they had their usual value.
    found = {"proof": proof, "task": "class", "about": {}, "other_baselines": {}, **document}
    if version < 3:
        found["schema"] = None
        if found.get("batched") is True:  # That was the default, and nobody's word.
            found["batched"] = None
    return found if "split" in found else found | _recorded_options(found["command"])


def _recorded_options(command: str | None) -> Document:
    """The command line alone told how the data was split. It does not tell which fold a run is."""
    try:
        words = shlex.split(command or "")
    except ValueError:  # It was edited beyond reading.
        words = []
    given = dict(pairwise(words))
    folds, per_class = (given.get(flag, "") for flag in ("--folds", "--per-class"))
    split = {
        "folds": int(folds) if folds.isdecimal() else None,
        "fold": None,
        "name": given.get("--split"),
        "groups": given.get("--groups"),
        "per_class": int(per_class) if per_class.isdecimal() else None,
    }
    return {"split": split if words else None, "balanced": "--balanced" in words}


def migrated_folds(document: Document, *, of_defences: bool) -> Document:
    """folds.json. Version 1 also listed the flags of `certify`, which each fold's run records."""
    if document["format_version"] < 2 and not of_defences:
        return {**document, "settings": {}}
    return document


def migrated_defence(document: Document) -> Document:
    """defence.json, or `UNFINISHED_DEFENCE`, which lists all its settings side by side."""
    if "--seed" not in document:
        return document
    flags = {key: value for key, value in document.items() if key.startswith("--")}
    return {
        "format_version": 1,
        "seed": flags.pop("--seed"),
        "data": document["the graphs"],
        "model": None,
        "settings": flags,
    }
