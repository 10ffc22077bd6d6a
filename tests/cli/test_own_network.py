"""From three CSV files and a user's module to a verified run, by commands alone."""

import json

import numpy as np
import pandas as pd
import pytest

from graphcert import load_run
from tests.builders import communities

MODEL = """
import torch
from torch_geometric.nn import GraphSAGE

torch.manual_seed(0)
model = GraphSAGE(12, 8, num_layers=2, out_channels=3).eval()
"""


def export(graph, folder):
    folder.mkdir()
    ids = np.array([f"acct{i}" for i in range(graph.num_nodes)])
    tables = {
        "edges": pd.DataFrame(ids[graph.edges], columns=["from", "to"]),
        "features": pd.DataFrame(graph.node_features * 1.0, ids)
        .add_prefix("f")
        .reset_index(names="account"),
        "classes": pd.DataFrame(
            {"account": ids, "kind": np.unique(graph.node_y, return_inverse=True)[1]}
        )[:90],
    }
    tables["classes"]["split"] = ["train", "test"] * 45
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return ids


@pytest.mark.slow
def test_graphsage_is_verified_and_scores_a_later_graph(tmp_path, cli):
    torch = pytest.importorskip("torch")
    later = communities(120)
    export(later._induced(np.arange(90)), tmp_path / "today")
    ids = export(later, tmp_path / "later")
    (tmp_path / "sage.py").write_text(MODEL)
    options = ["--model", f"{tmp_path}/sage.py:model", "--task=node", "--method=verification"]
    done = cli(
        "certify", tmp_path / "today", *options, "--budget=delete=1", "--out", tmp_path / "run"
    )
    assert done.status == 0, done.err
    assert "the model and to the floor: the features" in done.err and "anchored" not in done.out
    assert {c.check({"delete": 1}).verdict for c in load_run(tmp_path / "run")} <= {
        "proven",
        "broken",
    }
    assert cli("verify", tmp_path / "run").status == 0

    scored = cli("predict", tmp_path / "later", *options, "--json")
    assert scored.status == 0, scored.err
    exec(MODEL, own := {})
    data = later.to_pyg()
    with torch.no_grad():
        theirs = own["model"](data.x.float(), data.edge_index).argmax(dim=1).tolist()
    ours = {row["name"]: row["prediction"] for row in json.loads(scored.out)["predictions"]}
    assert ours == dict(zip(ids, theirs, strict=True))


def test_inspect_sums_up_many_columns_and_names_the_options(tmp_path, cli):
    table = pd.DataFrame(np.random.default_rng(0).random((8, 500))).add_prefix("f")
    table.iloc[2, 7] = np.nan
    table.assign(team=[0, 1] * 4).to_csv(tmp_path / "accounts.csv", index_label="id")
    (tmp_path / "ties.csv").write_text("source,target\n0,1\n")
    command = ["inspect", tmp_path / "ties.csv", "--nodes", tmp_path / "accounts.csv"]
    shown = cli(*command).out
    assert len(shown.splitlines()) < 15
    for part in ("500 columns of numbers", "with 1 gap", "--features 'f*'", "--node-y team"):
        assert part in shown
    assert "Features per node: 500" in cli(*command, "--features=f*", "--node-y=team").out
