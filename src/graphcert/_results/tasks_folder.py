"""Reading a folder of tasks."""

from pathlib import Path

from graphcert._results.run import Run
from graphcert._results.storage.header import TasksManifest
from graphcert._results.storage.reading import fitting_parts, load_run
from graphcert._types import PathLike


def load_tasks(path: PathLike) -> dict[str, Run]:
    """Read the folder that `certify_tasks(out=...)` wrote: a run for each task, as `load_run`."""
    manifest = TasksManifest.read(folder := Path(path))
    return dict(zip(manifest.names, map(load_run, fitting_parts(manifest, folder)), strict=True))
