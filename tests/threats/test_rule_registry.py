"""A rule is one new file, and one parser reads it from noise files and from stored runs."""

import sys

import pytest

from graphcert import Graph, GraphCertError, Noise, Region, Smoothed, load_run, pairs
from graphcert._threats import toml
from graphcert._threats.pairs import rules

TOY = '''
from dataclasses import dataclass

import numpy as np

from graphcert._threats.pairs.rules import RULES, Listing, Syntax


@dataclass(frozen=True, repr=False)
class Apart(Listing):
    """Nodes that stand `gap` places apart."""

    gap: int

    def pairs(self, graph):
        first = np.arange(graph.num_nodes - self.gap)
        return np.column_stack([first, first + self.gap])

    def spelling(self):
        return {"apart": self.gap}


RULES.add("apart", Syntax(Apart, int, "2"))
'''
PATH = Graph(4, [(0, 1), (1, 2), (2, 3)])


@pytest.fixture
def toy_file(tmp_path, monkeypatch):
    """The package with one more file, which nothing has imported yet."""
    (tmp_path / "apart.py").write_text(TOY)
    monkeypatch.setattr(rules.RULES, "_entries", dict(rules.RULES))
    monkeypatch.setattr(rules.RULES, "_packages", (rules.__name__,))
    monkeypatch.setattr(rules, "__path__", [*rules.__path__, str(tmp_path)])
    yield
    del sys.modules[f"{rules.__name__}.apart"], rules.apart


def region(rule):
    return f"[[region]]\nname = 'r'\n{rule}\ndelete = 1\n"


def stored_and_loaded(noise, folder):
    Smoothed(lambda samples: [0] * len(samples), noise).certify([PATH], seed=0, out=folder)
    return load_run(folder)


@pytest.mark.usefixtures("toy_file")
def test_a_new_file_adds_a_rule_to_noise_files_and_stored_runs(tmp_path):
    (near,) = toml.loads(region("apart = 1"))
    far = ~(near.pairs | pairs.listed([(0, 2)]))
    noise = Noise([near, Region("far", far, add=1)])
    assert noise.sample(PATH, 1, seed=0).edges.tolist() == [[0, 3], [1, 3]]

    noise.save(tmp_path / "noise.toml")
    assert Noise.load(tmp_path / "noise.toml") == noise
    run = stored_and_loaded(noise, tmp_path / "run")
    assert run.noise == noise
    assert run[0].certifies({"r": 3})

    with pytest.raises(GraphCertError, match="Write apart = 2; got 'two'"):
        toml.loads(region("apart = 'two'"))
    with pytest.raises(GraphCertError, match="Did you mean 'apart'"):
        toml.loads(region("appart = 1"))


@pytest.mark.parametrize(
    "rule", ["function = 'f'", "not = { function = 'f' }", "any = [{ function = 'f' }]"]
)
def test_a_noise_file_cannot_name_a_function(rule):
    with pytest.raises(GraphCertError, match="'function' is unknown") as refusal:
        toml.loads(region(rule))
    assert str(refusal.value).endswith(
        "name, flip, add, delete, within, touching, between, same, listed, rest, existing_edges, "
        "ring_edges, all, any, not."
    )


def test_a_stored_run_reads_functions_as_stand_ins(tmp_path):
    rule = ~pairs.where(lambda nodes, u, v: u == 0) & (
        pairs.anchored(lambda graph: graph.edges) | pairs.same("id")
    )
    noise = Noise([Region("r", rule, delete=1)])
    loaded = stored_and_loaded(noise, tmp_path).noise
    assert repr(loaded) == repr(noise)
    assert loaded.anchored
    with pytest.raises(GraphCertError, match="only the name of the rule '<lambda>'"):
        loaded.sample(PATH, 1)
