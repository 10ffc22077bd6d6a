import gc
import os
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from graphcert import load
from graphcert._cli import main
from graphcert.models._learning import remembering
from tests.builders import shrink_forests

# Tests run side by side, and spinning OpenMP threads would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


NEEDS_MORE = re.compile(
    r"(?:No module named \\?'|No package metadata was found for |`Import )"
    r"(torch|rdkit|pyarrow|grakel|distributed|optuna|playwright|griffe|grimp)"
)


def pytest_addoption(parser):
    parser.addoption("--core", action="store_true", help="Skip what needs an extra that is missing")


def skip_beyond_the_core(report, node):
    """Only on request: otherwise a missing install step would pass for a skipped test."""
    is_asked = report.failed and node.config.getoption("core")
    if is_asked and (found := NEEDS_MORE.search(report.longreprtext + report.capstderr)):
        report.outcome, report.longrepr = "skipped", (str(node.path), 0, f"needs {found[1]}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return skip_beyond_the_core((yield), collector)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return skip_beyond_the_core((yield), item)


def pytest_itemcollected(item):
    """Slow without a mark of their own: real data, a cluster, PyTorch, fuzzing and the pins."""
    folders = item.path.relative_to(Path(__file__).parent).parts
    if {"data", "client"} & {*item.fixturenames} or {"pytorch", "fuzz", "pinned"} & {*folders}:
        item.add_marker("slow")


def pytest_collection_finish():
    """The libraries' millions of objects need not be searched for garbage again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch, tmp_path_factory):
    """A missing file's name must not send a test to the network, or to the user's cache."""
    monkeypatch.setenv("GRAPHCERT_TU_URL", "no-downloads-in-tests")
    monkeypatch.setenv("GRAPHCERT_CACHE", str(tmp_path_factory.getbasetemp() / "downloads"))


@pytest.fixture(autouse=True)
def no_step_is_long(monkeypatch):
    """What a test prints must not depend on the machine's speed."""
    monkeypatch.setattr("graphcert._estimates.clock", lambda: 0.0)


@pytest.fixture(autouse=True)
def small_forests_on_toy_data(request, monkeypatch):
    """Many tests train a floor or a forest in passing. Real data, pinned results and their own
    tests get all the trees."""
    is_real = "data" in request.fixturenames and "cli" not in request.fixturenames
    if not is_real and not {"floor", "kernels", "robust", "pinned"} & {*request.path.parts}:
        shrink_forests(monkeypatch)


@pytest.fixture(autouse=True)
def nothing_remembered():
    """What was trained with fewer trees must not reach another test."""
    remembering._results.clear()
    yield
    remembering._results.clear()


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("GRAPHCERT_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets; point GRAPHCERT_TEST_DATA at their folder")
    return folder


@pytest.fixture(scope="session")
def mutag(data):
    return load(data / "MUTAG")


@pytest.fixture(scope="module")
def client():
    """Of a real Dask cluster on this machine."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, scheduler_kwargs=scheduler, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
