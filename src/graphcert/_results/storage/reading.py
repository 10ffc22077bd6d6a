"""Reading a stored run."""

from pathlib import Path

from graphcert._errors import GraphCertError
from graphcert._results.evaluation import Evaluation
from graphcert._results.journal import read_journal
from graphcert._results.run import Run
from graphcert._results.storage.lines import shared_misfit, sound_certificates, whole_run
from graphcert._results.storage.manifests import (
    CERTIFICATES,
    FoldsManifest,
    GroupManifest,
    Header,
    TasksManifest,
    kind_in,
)
from graphcert._types import PathLike
from graphcert._wording import counted


def load_run(path: PathLike) -> Run:
    """Read a stored run. It needs neither the data nor the model.

    Every bound is derived again from its votes. For further checks, use `verify`.

    Args:
        path: The folder that `certify(out=...)` or `Run.save` wrote. Of a folder of folds, give one
            fold, such as `fold-1`.

    Returns:
        The run, which answers budgets as it did when it was made.

    Raises:
        GraphCertError: If the folder holds no run, or several tasks, which `load_tasks` reads; if
            the run is unfinished, in which case the call that started it resumes it; if its files
            are damaged or contradict each other; or if a newer graphcert wrote it in a newer
            format.
    """
    folder = Path(path)
    if kind_in(folder) is TasksManifest:
        raise GraphCertError(f"{folder} holds a run for each of several tasks. Use load_tasks.")
    header = Header.read(folder)
    done = sound_certificates(read_journal(folder / CERTIFICATES), header, folder)
    if len(done) < header.graphs:
        raise GraphCertError(
            f"The run in {folder} is unfinished: it holds {len(done):,} of "
            f"{counted(header.graphs, header.method.task.noun)}. Repeat the command that started "
            "it, and it will resume."
        )
    if problem := shared_misfit(header, done):
        raise GraphCertError(f"In {folder}, {problem}. Restore run.json, or use a new folder.")
    return whole_run(Run, done, header, folder)


def fitting_parts(manifest: GroupManifest, folder: Path) -> list[Path]:
    if problems := manifest.misfits(folder):
        raise GraphCertError(
            f"In {folder}, {problems[0]}. Remove any of the {manifest.noun} that do not belong "
            "there, and repeat the command that started them: it will resume."
        )
    return manifest.parts(folder)


def load_tasks(path: PathLike) -> dict[str, Run]:
    """Read the stored runs of several targets.

    Args:
        path: The folder that `certify_tasks(out=...)` wrote.

    Returns:
        A run for each target, by name.

    Raises:
        GraphCertError: If the folder holds no tasks, its runs do not belong together, or `load_run`
            refuses one of them.
    """
    manifest = TasksManifest.read(folder := Path(path))
    return dict(zip(manifest.names, map(load_run, fitting_parts(manifest, folder)), strict=True))


def load_folds(path: PathLike) -> Evaluation:
    """A folder of folds, of tasks, or of one run."""
    parts = [folder := Path(path)]
    if kind_in(folder) is FoldsManifest:
        parts = fitting_parts(FoldsManifest.read(folder), folder)
    each = [load_tasks(p) if kind_in(p) is TasksManifest else load_run(p) for p in parts]
    return Evaluation(each, folder)
