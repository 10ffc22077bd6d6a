import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def figures(capsys, monkeypatch):
    """Runs an example, and gives the number that ends each of its last lines."""
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(name, count):
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()[-count:]]

    return run


def test_a_users_module_is_certified(figures):
    assert figures("certify_pyg_model.py", 1)[0] >= 0.8
