"""One input for each kind of failure that was found."""

import math
import shutil
from functools import reduce
from pathlib import Path

import pytest

from graphcert import Noise, Region, load, models, pairs, table
from graphcert._cli.method import read_noise
from graphcert._cli.require import Requirement
from graphcert._threats.budget import parse_budget
from graphcert.models import _saving
from tests.builders import random_graph
from tests.fuzz.harness import read_or_refused
from tests.fuzz.model_files import sealed
from tests.runs import edit_header, lines, write_lines

FIXTURES = Path(__file__).parents[1] / "fixtures"
REGION = '[[region]]\nname = "a"\n'


def refusal(read, given):
    with read_or_refused() as refusals:
        read(given)
    (error,) = refusals
    return str(error)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (f"flip = {10**400}", "from 0 to 1"),
        (f'kind = "nodes"\nlabels = {{ start = 0, stop = {10**30} }}', "2 to 1,000"),
        (f"within.id = 0x{'f' * 5000}", "digits"),
        ("not." * 300 + "rest = true", "nested"),
        ("listed = " + "[" * 5000, "nested"),
        (REGION, "own name"),
    ],
    ids=range(6),
)
def test_a_noise_file_is_refused_by_name(tmp_path, rest, cause):
    (path := tmp_path / "noise.toml").write_text(REGION + rest)
    message = refusal(Noise.load, path)
    assert str(path) in message and cause in message


def test_a_long_range_is_not_searched_for_what_is_no_int():
    graph = random_graph(4, 0).replace(node_labels=["C", 1.0, 2.5, 3])
    rule = pairs.within(label=range(10**30)) | pairs.touching(label=10**400)
    with read_or_refused():
        edges = Noise([Region("a", rule, add=1)]).sample(graph, 1).edges
    assert edges.tolist() == [[1, 3]]


@pytest.mark.parametrize(("text", "edges"), [(",0\n", []), ("FALSE", []), ("1\n", [[0, 0]])])
def test_one_cell_is_the_matrix_of_one_node(tmp_path, text, edges):
    (path := tmp_path / "graph.csv").write_text(text)
    (graph,) = load(path)
    assert (graph.num_nodes, graph.edges.tolist()) == (1, edges)


def test_what_is_typed_may_be_long():
    assert parse_budget("9" * 5000) == {"any": math.inf}
    assert "not a requirement" in refusal(Requirement.parse, "1:1e999999999")
    assert "no noise file" in refusal(read_noise, "a" * 5000)


@pytest.mark.parametrize(
    ("run", "keys", "value"),
    [
        ("v1/run", ["p_upper"], 10**400),
        ("v2-values/value-partition", ["value"], 10**400),
        ("v2/verification", ["graph", "edges", "type"], "(,)i"),
    ],
    ids=range(3),
)
def test_a_damaged_line_is_refused(tmp_path, run, keys, value):
    records = lines(folder := shutil.copytree(FIXTURES / run, tmp_path / "run"))
    reduce(dict.get, keys[:-1], records[1])[keys[-1]] = value
    write_lines(folder, records)
    assert "certificates.jsonl is inconsistent at line 2" in refusal(table, folder)


def test_a_stored_graph_is_small(tmp_path):
    records = lines(folder := shutil.copytree(FIXTURES / "v2/verification", tmp_path / "run"))
    records[1]["graph"]["num_nodes"] = 10**8
    write_lines(folder, records)
    assert "too large to have been stored" in refusal(table, folder)


@pytest.mark.parametrize(
    "change",
    [
        {"fingerprints": {"data": 0.3}},
        {"baselines": {"majority": 1, "edge_blind": 1, f"edge_blind at any={'9' * 5000}": 1}},
    ],
)
def test_a_damaged_header_is_refused(tmp_path, change):
    edit_header(folder := shutil.copytree(FIXTURES / "v1/run", tmp_path / "run"), **change)
    assert "run.json is damaged" in refusal(table, folder)


def test_a_million_missing_folds_are_not_all_looked_for(tmp_path, cli):
    manifest = (FIXTURES / "v2-values/folds/folds.json").read_text()
    (tmp_path / "folds.json").write_text(manifest.replace('"folds": 2', '"folds": 1000000'))
    with read_or_refused():
        outcome = cli("verify", tmp_path)
    assert outcome.status == 1 and "fold-0000001 is missing" in outcome.out


@pytest.mark.parametrize(
    ("file", "settings", "reshaped", "cause"),
    [
        ("v1/model", {"rounds": 10**12}, None, "rounds may be"),
        ("v1/models/gcn", {"layers": 2**32}, None, "layers"),
        ("v2-nodes/GCN", {"layers": 2**32}, None, "layers"),
        ("v1/models/gin", {}, "labels", "encoding"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, file, settings, reshaped, cause):
    header, state = _saving.unpack(FIXTURES / f"{file}.safetensors")
    header["settings"] |= settings
    state |= {reshaped: state[reshaped][:, None]} if reshaped else {}
    (path := tmp_path / "model").write_bytes(sealed(header, state))
    message = refusal(models.load, path)
    assert f"{path} is damaged" in message and cause in message
