"""Reading a folder of any kind."""

from pathlib import Path

from graphcert._results.evaluation import Evaluation
from graphcert._results.storage.header import FoldsManifest, TasksManifest, kind_in
from graphcert._results.storage.reading import fitting_parts, load_run
from graphcert._results.tasks_folder import load_tasks
from graphcert._types import PathLike


def load_folds(path: PathLike) -> Evaluation:
    """A folder of folds, of tasks, or of one run."""
    parts = [folder := Path(path)]
    if kind_in(folder) is FoldsManifest:
        parts = fitting_parts(FoldsManifest.read(folder), folder)
    each = [load_tasks(p) if kind_in(p) is TasksManifest else load_run(p) for p in parts]
    return Evaluation(each, folder)
