"""Checks a folder of tasks or of folds: each run in it, and that they belong together."""

from dataclasses import dataclass, field
from pathlib import Path

from graphcert._errors import GraphCertError
from graphcert._results.audit import Audit, audit
from graphcert._results.folds_folder import folds_to_check, holds_folds, misfits, read_manifest
from graphcert._results.journal import DamagedError
from graphcert._results.storage.header import HEADER, read_header
from graphcert._results.storage.model_file import stray_model
from graphcert._results.tasks_folder import holds_tasks, misfit_tasks, read_names, task_folders
from graphcert._tasks.graph_value import GraphValue


@dataclass
class GroupAudit:
    # "folds" or "tasks".
    kind: str
    parts: dict[Path, "Audit | GroupAudit"] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def audit_folder(folder: Path) -> Audit | GroupAudit:
    """Of a run, of tasks, or of folds of either."""
    if holds_folds(folder) or holds_tasks(folder):
        return _audit_group(folder)
    found = audit(folder)
    # Values have no counterexamples to replay, which is where the model of classes is looked at.
    if not found.problems and isinstance(read_header(folder).method.task, GraphValue):
        found.problems += _strays(folder, folder)
    return found


def _audit_group(folder: Path) -> GroupAudit:
    found = GroupAudit("folds" if holds_folds(folder) else "tasks")
    try:
        if found.kind == "folds":
            parts = folds_to_check(folder, read_manifest(folder).folds)
        else:
            parts = list(task_folders(folder, read_names(folder)).values())
        begun = [part for part in parts if (part / HEADER).exists() or holds_tasks(part)]
        found.parts = {part: audit_folder(part) for part in begun}
        if found.kind == "folds":
            found.problems = misfits(folder)
        else:
            # The tasks share one model file, and where they fit together, one fingerprint.
            found.problems = misfit_tasks(folder) or _strays(folder, parts[0])
    except DamagedError as error:
        found.problems = [str(error)]
    found.problems += [f"{part.name} failed" for part, own in found.parts.items() if own.problems]
    return found


def _strays(folder: Path, run: Path) -> list[str]:
    """What is wrong with the folder's model file, as that of the run."""
    header = read_header(run)
    try:
        stray = stray_model(folder, header.method, header.settings.fingerprints.get("model"))
    except GraphCertError as error:
        return [str(error)]
    return [stray] if stray else []
