"""Compiled code is cached, even where the installed package cannot be written to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import graphcert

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
