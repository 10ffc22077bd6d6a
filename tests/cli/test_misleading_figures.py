"""What would give a figure about another model, or about other graphs, than it names."""

import sys
from pathlib import Path

import pytest

from tests.builders import sparse_or_dense, write_tu
from tests.skewed import small_forests  # noqa: F401

GRAPHS = sparse_or_dense(20, labels=(0, 1))
NET = """
import torch
from torch_geometric.nn import global_add_pool
{}
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(3, 2)

    def forward(self, x, edge_index, batch):
        return self.head(global_add_pool(x, batch))
"""


@pytest.fixture
def do(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    write_tu(tmp_path / "TOY", GRAPHS)
    return lambda command: cli(*command.split())


@pytest.mark.parametrize(
    "command",
    ["defend --seconds 0.001", "tune --regions uniform --budget 1 --trials 1 --samples 200"],
)
def test_training_graphs_are_not_called_held_out(do, tmp_path, command):
    pytest.importorskip("optuna")
    write_tu(tmp_path / "TOY", [*GRAPHS, *GRAPHS[:10]])  # Twins on both sides are no fault.
    assert do("train TOY --model VertexHistogram --seed 0 --out m").status == 0
    other = do(f"{command} TOY --model m --seed 1 --out out")
    assert (other.status, "are to be held out" in other.err) == (2, True)
    same = do(f"{command} TOY --model m --seed 0 --out out")
    # defend would choose on the graphs that the model was trained on.
    assert "flatters" in same.err if command.startswith("defend") else same.status == 0


@pytest.mark.parametrize(("seeding", "status"), [("", 2), ("torch.manual_seed(0)", 0)])
def test_a_class_with_random_weights_is_no_model(do, seeding, status):
    pytest.importorskip("torch_geometric")
    Path("net.py").write_text(NET.format(seeding))
    done = do("certify TOY --model net.py:Net --samples 64 --limit 4")
    assert (done.status, "random weights" in done.err) == (status, bool(status)), done.err


def test_findings_against_a_changed_model_do_not_count_against_the_run(do):
    code = "def model(samples):\n    return samples.offsets[1:] - samples.offsets[:-1] > {}\n"
    attack = "attack TOY --model own.py:model --run run --queries 5"
    Path("own.py").write_text(code.format(15))
    assert do("certify TOY --model own.py:model --method verification --out run").status == 0
    # It keeps its answer on every clean graph, and gives the other on all that differ in size.
    clean = {graph.num_edges for graph in GRAPHS}
    lines = "def model(samples):\n    sizes = samples.offsets[1:] - samples.offsets[:-1]\n"
    Path("own.py").write_text(f"{lines}    return [(m > 15) == (m in {clean}) for m in sizes]\n")
    done = do(attack)
    assert (done.status, "certified another model" in done.err) == (2, True)
    assert not Path("run/attacks.jsonl").stat().st_size
    Path("own.py").write_text(code.format(15.5))
    assert do(attack).status == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "certify --method verification --budget delete=1 --out out",
        "certify --noise delete=0.3 --samples 64 --out out",
        "tune --regions uniform --budget 1 --trials 1 --samples 200 --out out",
    ],
)
def test_what_nothing_read_is_not_shown(do, command):
    pytest.importorskip("optuna")
    rows = [(g, u) for g in range(len(GRAPHS)) for u in range(3 + g % 4)]
    edges = "".join(f"{g},{u},{u + 1},{g % 2}\n" for g, u in rows)
    Path("edges.csv").write_text(f"graph,source,target,label\n{edges}")
    Path("nodes.csv").write_text("node,illness\n" + "".join(f"{u},secret{u}\n" for u in range(7)))
    Path("own.py").write_text("def model(s):\n    return (s.offsets[1:] - s.offsets[:-1]) % 2\n")
    data = "edges.csv --nodes nodes.csv --model own.py:model --json"
    done = [do(f"{command} {data}")]
    if command.startswith("certify"):
        done.append(do(f"attack {data} --run out --queries 9 --samples 64"))
    assert [each.status for each in done] == [0] * len(done), done[-1].err
    files = [path for path in Path("out").iterdir() if path.name != "certificates.jsonl"]
    shown = [*(each.out.encode() for each in done), *(path.read_bytes() for path in files)]
    assert not any(b"secret" in each for each in shown)
