"""Storing a run, a graph at a time or all at once."""

import importlib.metadata
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from graphcert._errors import GraphCertError, import_extra
from graphcert._files import locked, spare_users_page, writing
from graphcert._graphs.labels import ordered
from graphcert._results.certificate import Certificate
from graphcert._results.journal import Journal
from graphcert._results.results import Results
from graphcert._results.settings import SharedAttack
from graphcert._results.storage.lines import (
    Whole,
    line_of,
    read_lines,
    sound_certificates,
    whole_run,
)
from graphcert._results.storage.manifests import (
    AT_RISK,
    CERTIFICATES,
    REPORT,
    SUMMARY,
    VOTES,
    Header,
)
from graphcert._results.storage.model_file import stray_model
from graphcert._types import PathLike
from graphcert._version import __version__


@cache
def versions() -> dict[str, str]:
    """Of all that decides the votes and bounds that a seed gives, the model apart."""
    from graphcert._noise import sampler

    return {
        "graphcert": __version__,
        "sampler": str(sampler.VERSION),
        "python": platform.python_version(),
        **{name: importlib.metadata.version(name) for name in ("numpy", "scipy", "numba")},
    }


def rdkit_version() -> dict[str, str]:
    """It decides which molecules are valid, and how they are spelt."""
    return {"rdkit": import_extra("rdkit", "chem").__version__}


@contextmanager
def open_store(path: PathLike) -> Iterator["Store"]:
    """The folder of a run, made if need be, and locked against other writers."""
    folder = Path(path)
    with locked(folder):
        Header.earlier(folder)  # Another's folder is refused before any file is touched.
        with Journal(folder / CERTIFICATES) as journal:
            yield Store(folder, journal)


def drop_derived_files(folder: Path) -> None:
    """They are out of date once the lines change."""
    spare_users_page(folder / REPORT)
    with writing(folder):
        for name in (SUMMARY, AT_RISK, REPORT):
            (folder / name).unlink(missing_ok=True)


class Store:
    def __init__(self, folder: Path, journal: Journal) -> None:
        self.folder, self._journal = folder, journal
        self.done: dict[int, Certificate] = {}
        self._added = False
        # Only now has the journal cut off a torn line, which is no work.
        self.stored = Header.earlier(folder)

    def resume(self, wanted: Header) -> None:
        """Take up the stored run, if it is the one wanted."""
        assert self.stored is not None
        self.refuse(wanted.differences(self.stored))
        settings = replace(self.stored.settings, _budgets=wanted.settings._budgets)
        self._header = replace(self.stored, method=wanted.method, settings=settings)
        self.done = sound_certificates(self._journal.records, self._header, self.folder)

    def refuse(self, different: list[str]) -> None:
        Header.refuse(self.folder, different)

    def begin(self, header: Header) -> None:
        header.start(self.folder)
        self._header = header

    def add(self, index: int, certificate: Certificate) -> None:
        classes = self._header.classes
        if new := ordered(set(certificate._proof.labels()) - set(classes)):
            self._header = replace(self._header, classes=(*classes, *new))
            self._header.write(self.folder)
        if not self._added:
            drop_derived_files(self.folder)
            if (shared := self._header.settings.shared) and shared.kept is not None:
                self.set_shared(replace(shared, targets=None, kept=None))  # It was of other lines.
            self._added = True
        self._journal.append(line_of(index, certificate, self._header))
        self.done[index] = certificate

    def set_shared(self, shared: SharedAttack | None) -> None:
        drop_derived_files(self.folder)
        self._header = replace(self._header, settings=replace(self._header.settings, shared=shared))
        self._header.write(self.folder)

    def finish(self, kind: type[Whole]) -> Whole:
        """Put the lines in order, and give them as a run of that kind."""
        run = whole_run(kind, self.done, self._header, self.folder)
        lines = [line_of(index, each, self._header) for index, each in enumerate(run)]
        if _layout(lines) != _layout(self._journal.records):
            drop_derived_files(self.folder)
            self._journal.rewrite(lines)
        with writing(self.folder):
            (self.folder / VOTES).unlink(missing_ok=True)
        return run


def _layout(lines: list[dict[str, object]]) -> list[list[object]]:
    return [[line.get(key) for key in ("index", "votes", "y", "anchored")] for line in lines]


@contextmanager
def saving(run: Results, path: PathLike) -> Iterator[Store]:
    """A new store that holds the whole run, and is yet to be finished."""
    method, proofs = run._method, [certificate._proof for certificate in run]
    settings = replace(run.settings, versions=run.settings.versions or versions())
    settings = replace(settings, shared=run._attack)
    classes = ordered(label for proof in proofs for label in proof.labels())
    header = Header(method, len(run), tuple(classes), method.completed(settings, proofs))
    lines = [line_of(index, certificate, header) for index, certificate in enumerate(run)]
    if problems := read_lines(lines, header)[1]:
        raise GraphCertError(
            f"The run's settings do not describe {problems[0]}. Save Run(certificates) instead."
        )
    with open_store(path) as store:
        if store.stored is not None:
            raise GraphCertError(f"{path} already holds a run. Save to another folder.")
        if stray := stray_model(store.folder, method, settings.fingerprints.get("model")):
            raise GraphCertError(f"{stray} Move that file, or save to another folder.")
        store.begin(header)
        store.done = dict(enumerate(run))
        yield store
