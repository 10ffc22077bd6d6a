from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

from graphcert import Noise
from graphcert._cli.method import read_noise
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._threats.pairs.rules import RULES
from tests.builders import random_graph
from tests.fuzz.mutations import mutated_text, mutated_toml

FIXTURES = Path(__file__).parents[1] / "fixtures"
OF_PAIRS = b"""version = 1
[[region]]
name = "core"
within = { label = [0, 1], id = { start = 0, stop = 4 } }
not = { any = [{ same = "side" }, { listed = [[0, 1], [2, 5]] }] }
flip = 0.2
[[region]]
name = "rings"
all = [{ ring_edges = true }, { existing_edges = true }, { touching = { side = "left" } }]
delete = 1
[[region]]
name = "across"
between = [{ label = 0 }, { label = 2 }]
add = 0.1
[[region]]
name = "other"
rest = true
add = 0.01
delete = 0.5
"""
OF_FEATURES_AND_NODES = b"""version = 2
[[region]]
name = "edges"
delete = 0.3
[[region]]
kind = "features"
name = "words"
columns = { start = 0, stop = 2 }
nodes = { side = "left" }
flip = 0.1
[[region]]
kind = "features"
columns = [2, 3]
add = 0.1
delete = 0.4
[[region]]
kind = "nodes"
name = "atoms"
nodes = { side = ["right"] }
drop = 0.5
labels = [0, 1]
"""
OF_EDITS = b"""[[region]]
kind = "edits"
kinds = ["swap", "bond"]
elements = ["C", "N"]
keep = ["scaffold", "C=O"]
within = "[CX4]"
rules = ["[Cl:1]>>[Br:1]"]
"""
VALID = [
    OF_PAIRS,
    OF_FEATURES_AND_NODES,
    OF_EDITS,
    *map(Path.read_bytes, sorted(FIXTURES.glob("*/*.toml"))),
]
TELLING = [
    *(reduce(lambda rule, _: {"not": rule}, range(depth), {"rest": True}) for depth in (190, 210)),
    *RULES,
    *("all", "not", "function", "kind", "pairs", "features", "nodes", "columns", "labels", "drop"),
    *("id", "label", "flip", "start", {"start": 0, "stop": 10**30}, {"start": -5, "stop": 10**9}),
]
GRAPH = random_graph(6, 0.5).replace(
    node_attrs={"side": ["left", "right"] * 3}, node_features=np.eye(6, 4)
)


def use(noise):
    assert str(noise) and repr(noise)
    if noise._threat.of_molecules:
        noise.regions[0].variants(MoleculeForm().graph("ClCC"))
        return
    noise.required_probability(0)
    for key in noise._threat.default_keys:
        noise.required_probability({key: 0})
    assert len(noise.sample(GRAPH, 3, seed=0)) == 3


def read_file(content, path):
    path.write_bytes(content)
    noise = Noise.load(path)
    noise.save(path)
    Noise.load(path)
    use(noise)


@pytest.mark.parametrize("valid", VALID, ids=range(len(VALID)))
def test_the_valid_files_are_read(valid, tmp_path):
    read_file(valid, tmp_path / "noise.toml")
    assert Noise.load(tmp_path / "noise.toml").regions


def test_noise_files(fuzz, tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    files = st.one_of([mutated_toml(valid, TELLING) for valid in VALID])
    fuzz(files, lambda content: read_file(content, tmp_path / "noise.toml"), examples=150)


def test_noises_as_typed(fuzz, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    valid = ["flip=0.05", "add=0.002, delete=0.6,features.flip=0.1,nodes.drop=0.8", "noise.toml"]
    fuzz(st.one_of(*map(mutated_text, valid)), lambda text: use(read_noise(text)), examples=60)
