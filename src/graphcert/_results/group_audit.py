"""Checks a folder of tasks or of folds: each run in it, and that they belong together."""

from dataclasses import dataclass, field
from pathlib import Path

from graphcert._errors import GraphCertError
from graphcert._results.audit import Audit, audit
from graphcert._results.journal import DamagedError
from graphcert._results.storage.header import GroupManifest, Header, TasksManifest, kind_in
from graphcert._results.storage.model_file import stray_model


@dataclass
class GroupAudit:
    # "folds" or "tasks".
    kind: str
    parts: dict[Path, "Audit | GroupAudit"] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def audit_folder(folder: Path) -> Audit | GroupAudit:
    """Of a run, of tasks, or of folds of either."""
    if (kind := kind_in(folder)) is not None and issubclass(kind, GroupManifest):
        return _audit_group(folder, kind)
    found = audit(folder)
    if not found.problems:
        found.problems += _strays(folder, folder)
    return found


def _audit_group(folder: Path, kind: type[GroupManifest]) -> GroupAudit:
    found = GroupAudit(kind.noun)
    try:
        manifest = kind.read(folder)
        parts = manifest.parts_to_check(folder)
        begun = [part for part in parts if kind_in(part) is not None]
        found.parts = {part: audit_folder(part) for part in begun}
        found.problems = manifest.misfits(folder)
        # Tasks share one model file, and where they fit together, one fingerprint.
        if kind is TasksManifest and not found.problems:
            found.problems = _strays(folder, parts[0])
    except DamagedError as error:
        found.problems = [str(error)]
    found.problems += [f"{part.name} failed" for part, own in found.parts.items() if own.problems]
    return found


def _strays(folder: Path, run: Path) -> list[str]:
    """What is wrong with the folder's model file, as that of the run."""
    header = Header.read(run)
    try:
        stray = stray_model(folder, header.method, header.settings.fingerprints.get("model"))
    except GraphCertError as error:
        return [str(error)]
    return [stray] if stray else []
