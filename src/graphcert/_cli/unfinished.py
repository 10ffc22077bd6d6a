"""Tells the folder of a `defend` that was stopped from that of a finished one, or of another."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._files import write_atomically, writing

_MARK = ".unfinished.json"


def unfinished_settings(folder: Path) -> dict[str, Any] | None:
    """With "--seed". A mark that cannot be read is none, so the folder is refused as taken."""
    try:
        found = json.loads((folder / _MARK).read_bytes())
    except (OSError, ValueError):
        return None
    return found if isinstance(found, dict) and type(found.get("--seed")) is int else None


def refuse_other_settings(folder: Path, wanted: Mapping[str, Any]) -> None:
    stored = unfinished_settings(folder) or wanted
    if different := [key for key in {**stored, **wanted} if stored.get(key) != wanted.get(key)]:
        raise GraphCertError(
            f"{folder} holds another, unfinished defence. These differ: {', '.join(different)}. "
            "Repeat the original command to resume it, or use another folder."
        )


def mark_unfinished(folder: Path, settings: Mapping[str, Any]) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / _MARK, json.dumps(settings).encode())


def mark_finished(folder: Path) -> None:
    with writing(folder):
        (folder / _MARK).unlink(missing_ok=True)
