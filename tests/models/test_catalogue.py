import subprocess
import sys

import pytest

from graphcert import models
from graphcert.models._builtin import BuiltIn
from graphcert.models._catalogue import BUILT_INS
from graphcert.models._saving import is_built_in


def test_help_lists_the_built_ins_in_order(cli):
    listed = "WL, VertexHistogram, Graphlet, NSPD, GCN, GIN, EdgeBlind, Additive, SGC, Neighbours"
    listed += " or Morgan."
    assert listed in " ".join(cli("train", "--help").out.split())


@pytest.mark.slow
def test_only_the_networks_import_torch():
    code = (
        "import sys\n"
        "from graphcert.models._catalogue import BUILT_INS, built_in\n"
        "assert list(BUILT_INS) and 'numpy' not in sys.modules\n"
        "from graphcert.models._saving import is_built_in\n"
        "assert all(is_built_in(built_in(name)()) for name in BUILT_INS.keys() - {'GCN', 'GIN'})\n"
        "assert 'torch' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_subclass_is_no_built_in_even_in_its_parents_place(monkeypatch):
    original = models.WL
    monkeypatch.setattr(models, "WL", type("WL", (original,), {"__module__": original.__module__}))
    assert isinstance(models.WL(), BuiltIn)
    assert "WL" in BUILT_INS
    assert is_built_in(original())
    assert not is_built_in(models.WL())
