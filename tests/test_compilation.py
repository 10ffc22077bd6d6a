"""Compiled code is cached, even where the installed package cannot be written to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import graphcert

pytestmark = pytest.mark.slow

DEMO = """
from numba.core import event
from graphcert._cli import app
with event.install_recorder("numba:compile") as recorder:
    app(["demo"], standalone_mode=False)
print(len(recorder.buffer))
"""


def test_a_second_demo_from_a_read_only_install_compiles_nothing(tmp_path):
    package = tmp_path / "site/graphcert"
    source = Path(graphcert.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not stop root; a file in the cache folder's place stops everyone.
    for folder in {file.parent for file in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    home = {name: str(tmp_path / "home") for name in ("HOME", "XDG_CACHE_HOME")}
    env = {**os.environ, **home, "PYTHONPATH": str(package.parent)}
    env.pop("NUMBA_CACHE_DIR", None)

    def compilations():
        out = subprocess.check_output([sys.executable, "-c", DEMO], cwd=tmp_path, env=env)
        return int(out.split()[-1])

    assert compilations() > 0
    assert compilations() == 0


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
