"""Compiled code is cached, even where the installed package cannot be written to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import graphcert

pytestmark = pytest.mark.slow

COUNTING = """
from numba.core import event
import graphcert, graphcert._cli
with event.install_recorder("numba:compile") as recorder:
    {}
print(len(recorder.buffer))
"""


def compilations(code, site):
    home = {name: str(site.parent / "home") for name in ("HOME", "XDG_CACHE_HOME")}
    env = {**os.environ, **home, "PYTHONPATH": str(site)}
    env.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-c", COUNTING.format(code)]
    return int(subprocess.check_output(command, cwd=site.parent, env=env).split()[-1])


def installed(site, *left_out):
    source = Path(graphcert.__file__).parent
    return shutil.copytree(source, site / "graphcert", ignore=shutil.ignore_patterns(*left_out))


def test_a_second_demo_compiles_nothing(tmp_path):
    """The first starts from what other tests have compiled, in a copy that they cannot change."""
    installed(site := tmp_path / "site", "*.tmp*", "*.pyc.*")
    demo = 'graphcert._cli.app(["demo"], standalone_mode=False)'
    compilations(demo, site)
    assert compilations(demo, site) == 0


def test_a_read_only_install_compiles_once(tmp_path):
    package = installed(site := tmp_path / "site", "__pycache__")
    # Permissions do not stop root; a file in the cache folder's place stops everyone.
    for folder in {file.parent for file in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    code = "from graphcert.models._classifier import _winners, np; _winners(np.eye(2))"
    assert compilations(code, site) > 0
    assert compilations(code, site) == 0


SORTING = """
import numpy as np
from graphcert._compiled import kernel

@kernel
def ordered(values):
    values.sort()
    return values

@kernel
def order(values):
    return np.argsort(values)
"""


def test_kernels_that_two_processes_compiled_work_side_by_side(tmp_path):
    (tmp_path / "sorting.py").write_text(SORTING)

    def run(*names):
        calls = "".join(f"; print({name}(np.array([30, 10, 20])))" for name in names)
        code = [sys.executable, "-c", f"from sorting import *{calls}"]
        return subprocess.check_output(code, cwd=tmp_path, text=True).splitlines()

    alone = run("order") + run("ordered")
    assert run("order", "ordered") == alone == ["[1 2 0]", "[10 20 30]"]


RENAMED = """
from collections import namedtuple
from graphcert._compiled import kernel

{0} = namedtuple("{0}", "x")

@kernel
def first(given):
    return given.x

print(first({0}(7)))
"""


def test_the_cache_of_an_earlier_release_may_name_a_class_that_is_gone(tmp_path):
    for name in ("Old", "Renamed"):
        (tmp_path / "release.py").write_text(RENAMED.format(name))
        code = [sys.executable, "-c", "import release"]
        assert subprocess.check_output(code, cwd=tmp_path, text=True) == "7\n"
