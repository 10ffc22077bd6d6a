"""Names that tell several runs apart."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from graphcert._errors import GraphCertError
from graphcert._results.folds import Folds
from graphcert._results.results import Results

Runs = Results | Iterable[Results] | Mapping[str, Results]


def named(runs: Runs, folders: Sequence[Path | None] | None = None) -> list[tuple[str, Results]]:
    """Runs that came without names get the first of their traits that differs among them all.

    `folders` take the place of the runs' own.
    """
    given = runs.values() if isinstance(runs, Mapping) else runs
    listed = (
        [given] if isinstance(given, Results) or not isinstance(given, Iterable) else list(given)
    )
    if not listed or not all(isinstance(run, Results) and len(run) for run in listed):
        raise GraphCertError(
            "Expected one or more Runs, each with a certificate at least. "
            "Get them from certify or load_run."
        )
    if isinstance(runs, Mapping):
        return [(str(name), run) for name, run in runs.items()]
    folders = folders or [getattr(run, "folder", None) for run in listed]
    for names in (
        [folder and folder.name for folder in folders],
        [folder and str(folder) for folder in folders],
        [run.settings.data for run in listed],
        [run._method.name for run in listed] if len(listed) > 1 else [None],
        [run.settings.model for run in listed],
        [str(run._method) for run in listed],
    ):
        if all(names) and len(set(names)) == len(listed):
            return list(zip(map(str, names), listed, strict=True))
    return [(f"run {number}", run) for number, run in enumerate(listed, 1)]


def marked(name: str, run: Results | Folds) -> str:
    """A name for a legend. The warning comes first, where shortening cannot cut it off."""
    return "(anchored) " * run.anchored + name.removesuffix(" (anchored)")


def shared_baselines(runs: Iterable[Results]) -> dict[str, float]:
    """The baselines on which all the runs agree; others would describe only some of them."""
    first, *others = (run.baselines for run in runs)
    if all(other == first for other in others):
        return dict(first)
    # The figures under attack are the steps of one curve, so they are shared whole or not at all.
    unattacked = (key for key in ("majority", "edge_blind") if key in first)
    return {key: first[key] for key in unattacked if all(o.get(key) == first[key] for o in others)}
