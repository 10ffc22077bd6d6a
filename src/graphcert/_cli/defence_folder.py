"""defence.json: the settings of the `defend` that a folder belongs to, so that it resumes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._files import write_atomically

SETTINGS = "defence.json"
# Where earlier releases kept the settings of an unfinished one, without `FINGERPRINT`.
_OLD_SETTINGS = ".unfinished.json"
FINGERPRINT = "the model's code or weights"


def stored_settings(folder: Path) -> dict[str, Any] | None:
    """With "--seed". A file that cannot be read gives none, so the folder is refused as taken."""
    for name in (SETTINGS, _OLD_SETTINGS):
        try:
            found = json.loads((folder / name).read_bytes())
        except (OSError, ValueError, RecursionError):
            continue
        is_sound = isinstance(found, dict) and type(found.get("--seed")) is int
        if is_sound and found.pop("format_version", 1) == 1:
            return dict(found)
    return None


def refuse_other_settings(folder: Path, wanted: Mapping[str, Any]) -> None:
    stored = {FINGERPRINT: wanted[FINGERPRINT], **(stored_settings(folder) or wanted)}
    if different := [key for key in {**stored, **wanted} if stored.get(key) != wanted.get(key)]:
        raise GraphCertError(
            f"{folder} holds another defence. These differ: {', '.join(different)}. "
            "Repeat the original command to resume it, or use another folder."
        )


def store_settings(folder: Path, settings: Mapping[str, Any]) -> None:
    text = json.dumps({"format_version": 1, **settings}, indent=2)
    write_atomically(folder / SETTINGS, text.encode() + b"\n")
