"""The --out folder of a command that does not resume."""

import os
from collections.abc import Iterable
from pathlib import Path

from graphcert._errors import GraphCertError


def check_folder(folder: Path, files: Iterable[str]) -> None:
    """Before the long work: the files can be written there, and overwrite nothing."""
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise GraphCertError(f"{folder} already holds {taken[0]}. Give --out another folder.")
    existing = next(path for path in [folder, *folder.absolute().parents] if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise GraphCertError(f"Cannot write to {folder}. Give --out a folder that you may write.")
