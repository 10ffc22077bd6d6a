"""Reading a stored run."""

from pathlib import Path

from graphcert._errors import GraphCertError
from graphcert._results.journal import read_journal
from graphcert._results.run import Run
from graphcert._results.storage.header import CERTIFICATES, HEADER, TASKS, read_header
from graphcert._results.storage.lines import sound_certificates, whole_run
from graphcert._types import PathLike


def load_run(path: PathLike) -> Run:
    """Read the folder that `certify(out=...)` or `Run.save` wrote. It needs no data and no model.

    Every bound is derived again from its votes. A run that is unfinished, or whose lines contradict
    themselves, is refused.
    """
    folder = Path(path)
    if (folder / TASKS).exists() and not (folder / HEADER).exists():
        raise GraphCertError(f"{folder} holds a run for each of several tasks. Use load_tasks.")
    header = read_header(folder)
    done = sound_certificates(read_journal(folder / CERTIFICATES), header, folder)
    if len(done) < header.graphs:
        raise GraphCertError(
            f"The run in {folder} is unfinished: it holds {len(done):,} of {header.graphs:,} "
            f"{header.method.task.noun}s. Repeat the command that started it, and it will resume."
        )
    return whole_run(Run, done, header, folder)
