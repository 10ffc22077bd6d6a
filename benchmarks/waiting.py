"""What users wait for, beside the last release. Each job of `waits.py` gets a fresh process."""

import io
import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Row

RELEASE = "5ef1a10"
_ROOT = Path(__file__).parents[1]

Figures = dict[str, float]


def figures(data: Path, source: Path, cache: Path, job: str) -> Figures:
    """`cache` is Numba's."""
    command = [sys.executable, "-P", str(_ROOT / "benchmarks/waits.py"), job, str(data)]
    settings = {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(cache)}
    return json.loads(subprocess.check_output(command, env=os.environ | settings))


def in_seconds(name: str, ours: float, other: float, ratio: float, target: str) -> Row:
    return Row(name, f"{ours:.3g} s", f"{other:.3g} s", ratio, target)


def rows(data: Path) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=_ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        now = partial(figures, data, _ROOT / "src", folder / "now")
        before = partial(figures, data, folder / "src", folder / "before")

        # The first job finds the caches empty, and fills them.
        for job, title, turns, target in (
            ("first use", "defend, MUTAG, with an empty cache", 1, ">= 2"),
            ("MUTAG", "defend, MUTAG", 3, ">= 3"),
            ("NCI1", "defend, NCI1", 2, ">= 2.5"),
            ("BlogCatalog", "The floor of BlogCatalog's nodes", 1, ">= 8"),
        ):
            by_side = zip(*((now(job), before(job)) for _ in range(turns)), strict=True)
            ours, old = (min(side, key=lambda each: each["seconds"]) for side in by_side)
            times = ours["seconds"], old["seconds"]
            yield in_seconds(f"{title} / {RELEASE}", *times, times[1] / times[0], target)
            if job != "first use":
                own, other = ours["accuracy"], old["accuracy"]
                scores = f"{own:.3f}", f"{other:.3f}"
                yield Row(f"{title}: accuracy", *scores, own / other, "within noise")
        first, again = now("BlogCatalog twice").values()
        yield in_seconds(
            f"{title}: a second call / the first", again, first, again / first, "<= 0.1"
        )

        many, two = now("500 classes"), now("2 classes")
        title, times = (
            "The floor of 2,000 graphs, 500 classes / 2",
            (many["seconds"], two["seconds"]),
        )
        yield in_seconds(f"{title}: time", *times, times[0] / times[1], "<= 10")
        sizes = (f"{each['bytes'] / 1e6:.0f} MB" for each in (many, two))
        yield Row(f"{title}: memory", *sizes, many["bytes"] / two["bytes"], "<= 10")
