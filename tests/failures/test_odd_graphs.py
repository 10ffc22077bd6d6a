"""An error on an odd graph names the graph, what is odd about it, and the cause."""

import warnings

import numpy as np
import pytest

from graphcert import (
    Graph,
    GraphCertError,
    GraphCertWarning,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    attack,
    load,
    models,
    pairs,
)
from tests.builders import random_graph

NOISE = Noise.uniform(delete=0.3)
USUAL = [random_graph(8, 0.6, seed=i, y=i % 2) for i in range(4)]
LONE = Graph(1, [], node_labels=[0], y=0, name="odd")
UNLABELLED = Graph(3, [(0, 1)], y=0, name="odd")
ON_LONE = r"On graph \d \('odd'\), which has one node and no edge: "

WAYS = {
    "predict": lambda model, graphs: Smoothed(model, NOISE).predict(graphs, samples=64),
    "smooth": lambda model, graphs: Smoothed(model, NOISE).certify(graphs, samples=64),
    "verify": lambda model, graphs: Verified(model).certify(graphs, budget={"delete": 1}),
    "partition": lambda model, graphs: Partitioned(model, parts=3).certify(graphs),
    "attack": lambda model, graphs: attack(model, graphs, {"delete": 1}),
}


def second_node(samples):
    return samples.dense()[:, 1].sum(axis=1).astype(int) % 2


def picky_module():
    torch = pytest.importorskip("torch")
    nn = pytest.importorskip("torch_geometric.nn")

    class Picky(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.GCNConv(3, 2)

        def forward(self, x, edge_index, batch):
            if (torch.bincount(batch) == 1).any():
                raise ValueError("too small")
            return nn.global_add_pool(self.conv(x, edge_index), batch)

    return models.PyG(Picky(), node_labels=[0, 1, 2])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("others", [[], USUAL], ids=["in the preflight", "after it"])
def test_a_function_that_fails(way, others):
    with pytest.raises(GraphCertError, match=f"^{ON_LONE}The model raised IndexError"):
        WAYS[way](second_node, [*others, LONE])


def test_a_module_that_fails_as_it_is_prepared_or_fine_tuned():
    with pytest.raises(GraphCertError, match=f"^{ON_LONE}.*too small"):
        WAYS["smooth"](picky_module(), [LONE])
    with pytest.raises(GraphCertError, match=f"^{ON_LONE}In training mode.*too small"):
        models.fine_tune(picky_module(), [*USUAL, LONE], NOISE, epochs=1)


def test_a_kernel_that_cannot_be_fitted():
    grakel = pytest.importorskip("grakel")
    from sklearn.svm import SVC

    model = models.GraKeL(grakel.NeighborhoodSubgraphPairwiseDistance(), SVC(kernel="precomputed"))
    with pytest.raises(GraphCertError, match=f"^{ON_LONE}Fitting Neighborhood.*labels for edges"):
        model.fit([*USUAL, LONE])


def test_a_rule_that_needs_labels():
    noise, graphs = Noise([Region("a", pairs.same("label"), delete=0.3)]), [*USUAL, UNLABELLED]
    words = r"^On graph 4 \('odd'\), which has no node labels: .*no attribute 'label'"
    with pytest.raises(GraphCertError, match=words):
        models.VertexHistogram().fit(graphs, noise=noise)
    with pytest.raises(GraphCertError, match=words):
        Smoothed(models.VertexHistogram().fit(USUAL), noise).certify(graphs, samples=64)


def test_a_molecule_that_rdkit_cannot_draw_is_named_and_costs_no_report(tmp_path, monkeypatch):
    depictor = pytest.importorskip("rdkit.Chem.rdDepictor")

    def has_no_bond(samples):
        return (np.diff(samples.offsets) == 0) * ("X" not in samples.nodes.labels)

    (tmp_path / "m.csv").write_text("name,smiles,y\nmethane,C,0\nethane,CC,0\nsalt,[Na+].[Cl-],1\n")
    run = Verified(has_no_bond).certify(load(tmp_path / "m.csv"), budget=1)
    with warnings.catch_warnings(action="error", category=GraphCertWarning):
        run.report(tmp_path / "drawn.html")
    # No molecule is known on which it fails.
    monkeypatch.setattr(depictor, "Compute2DCoords", lambda molecule: {}["no template"])
    with pytest.warns(
        GraphCertWarning, match=r"graph \d \((salt|ethane)\).*RDKit failed.*no template"
    ):
        run.report(tmp_path / "plain.html")
    assert "salt" in (tmp_path / "plain.html").read_text()


@pytest.mark.parametrize("command", ["certify", "train", "tune", "defend", "attack"])
def test_graphs_without_labels_are_refused_before_training_is_announced(command, cli, tmp_path):
    pytest.importorskip("rdkit")
    rows = "".join(f"{'C' * n},{n / 7},{n / 3}\n" for n in range(2, 30))
    (tmp_path / "m.csv").write_text(f"smiles,expt,calc\n{rows}")
    done = cli(command, tmp_path / "m.csv", *[f"--out={tmp_path}/out"] * (command != "attack"))
    assert (done.status, "held out" in done.err) == (2, False)
    assert "--targets" in done.err.partition("Error:")[2]
