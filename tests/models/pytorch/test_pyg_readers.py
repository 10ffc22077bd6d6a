"""Modules that were trained on what PyG's own readers give answer the same through graphcert."""

import copy
import shutil
import zipfile

import pytest

from graphcert import (
    Graph,
    GraphCertError,
    NodeRegion,
    Noise,
    Region,
    Smoothed,
    Verified,
    load,
    models,
    pairs,
)

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric.nn")
from torch_geometric.data import Batch  # noqa: E402
from torch_geometric.datasets import TUDataset  # noqa: E402
from torch_geometric.transforms import ToSparseTensor  # noqa: E402
from torch_geometric.utils import from_smiles  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")


def tu_dataset(data, folder, name):
    raw = folder / name / "raw"
    if (data / name).is_dir():
        shutil.copytree(data / name, raw)
        return TUDataset(folder, name), data / name
    with zipfile.ZipFile(data / f"{name}.zip") as archive:
        archive.extractall(folder / "unpacked")
    shutil.copytree(folder / "unpacked" / name, raw)
    return TUDataset(folder, name), data / f"{name}.zip"


@pytest.fixture(scope="module")
def sets(data, tmp_path_factory):
    return {
        name: tu_dataset(data, tmp_path_factory.mktemp(name), name) for name in ("NCI1", "MUTAG")
    }


class Plain(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv, self.head = pyg.GraphConv(width, 16), torch.nn.Linear(16, 2)

    def forward(self, x, edge_index, batch):
        return self.head(pyg.global_add_pool(self.conv(x, edge_index).relu(), batch))


class Sparse(Plain):
    def forward(self, x, adj_t, batch):
        return super().forward(x, adj_t, batch)


class Bonds(torch.nn.Module):
    def __init__(self, width, bonds):
        super().__init__()
        self.conv = pyg.GINEConv(torch.nn.Linear(width, 16), edge_dim=bonds)
        self.head = torch.nn.Linear(16, 2)

    def forward(self, data):
        hidden = self.conv(data.x.float(), data.edge_index, data.edge_attr.float())
        return self.head(pyg.global_mean_pool(hidden.relu(), data.batch))


class EmbeddedBonds(Bonds):
    def __init__(self, width, bonds):
        super().__init__(width, bonds)
        self.bonds = torch.nn.Parameter(torch.randn(bonds, bonds))

    def forward(self, data):
        hidden = self.conv(data.x, data.edge_index, self.bonds[data.edge_attr.argmax(1)])
        return self.head(pyg.global_mean_pool(hidden.relu(), data.batch))


class Winner(torch.nn.Module):
    def forward(self, scores):
        return scores.argmax(1)


def scores(module, graphs):
    batch = Batch.from_data_list(list(graphs))
    if isinstance(module, Bonds):
        return module(batch)
    return module(
        batch.x, batch.adj_t if isinstance(module, Sparse) else batch.edge_index, batch.batch
    )


def trained(make, graphs):
    """With its own answers, of which each class has half. None is near a tie."""
    torch.manual_seed(0)
    module, some = make(), graphs[:: 1 + len(graphs) // 100]
    optimiser, y = torch.optim.Adam(module.parameters(), 0.01), torch.cat([g.y for g in some])
    for _ in range(10):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(scores(module, some), y).backward()
        optimiser.step()
    with torch.no_grad():
        leads = scores(module.eval(), graphs).diff()[:, 0]
        middle = leads.sort().values[len(leads) // 3 : -len(leads) // 3]
        cut = middle[(gap := middle.diff().argmax()) : gap + 2].mean()
        module.head.bias[1] -= cut
    return module, (leads > cut).long().tolist()


def unlabelled(graphs):
    return [graph.replace(y=None) for graph in graphs]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", ["NCI1", "MUTAG"])
def test_tu_sets_from_files_and_from_data(sets, name, sparse):
    dataset, path = sets[name]
    graphs = [ToSparseTensor()(data) if sparse else data for data in dataset]
    module, own = trained(lambda: (Sparse if sparse else Plain)(dataset.num_features), graphs)
    assert Verified(module).predict(unlabelled(load(path)), workers=1) == own
    assert Verified(module).predict(graphs, workers=1) == own


def test_one_hot_bonds_from_a_file_of_their_labels(sets):
    dataset, path = sets["MUTAG"]
    module, own = trained(lambda: Bonds(7, 4), list(dataset))
    assert Verified(module).predict(dataset) == own
    assert Verified(module).predict(unlabelled(load(path))) == own

    module, own = trained(lambda: EmbeddedBonds(7, 4), list(dataset))
    with pytest.raises(GraphCertError, match=r"edge_labels=range\(0, 4\)"):
        Verified(module).predict(unlabelled(load(path)))
    # Nor may labels hide that the two forms differ.
    labelling = torch.nn.Sequential(copy.deepcopy(module), Winner())
    labelling[0].head.bias.data[1] += 1e6
    with pytest.raises(GraphCertError, match="edge_labels="):
        Verified(labelling).predict(unlabelled(load(path))[:1])
    model = models.PyG(module, edge_labels=range(4))
    assert Verified(model).predict(unlabelled(load(path))) == own


@pytest.mark.parametrize("name", ["NCI1", "MUTAG"])
def test_what_was_certified_in_one_form_answers_the_same_in_the_other(sets, name):
    dataset, path = sets[name]
    step = len(dataset) // 40
    forms = unlabelled(load(path)[::step]), list(dataset[::step])
    module = trained(lambda: Plain(37) if name == "NCI1" else Bonds(7, 4), forms[1])[0]
    for first, second in (forms, forms[::-1]):
        ys = [graph.replace(y=i % 2) for i, graph in enumerate(load(first))]
        for model in (module, models.WL().fit(ys)):
            verified = Verified(model)
            run = verified.certify(first, budget={"delete": 1}, workers=1)
            assert verified.predict(second) == [c.prediction for c in run]
            assert verified.predict(second[3]) == [run[3].prediction]
            read = [Graph.from_pyg(data) for data in forms[1]]
            for again in ([g.to_pyg() for g in read], [g.to_networkx() for g in read]):
                assert verified.predict(again) == [c.prediction for c in run]


def test_a_set_with_attributes_answers_the_same_in_both_forms(data, tmp_path):
    dataset, path = tu_dataset(data, tmp_path, "PROTEINS")
    forms = unlabelled(load(path)[::40]), list(dataset[::40])
    for first, second in (forms, forms[::-1]):
        model = models.WL().fit([graph.replace(y=i % 2) for i, graph in enumerate(load(first))])
        assert Verified(model).predict(second) == Verified(model).predict(first)


def test_labels_of_their_own_outlast_attacks_on_nodes(sets):
    dataset, path = sets["NCI1"]
    data = list(dataset[::100])
    model, noise = models.WL().fit(data), Noise([NodeRegion("atoms", drop=0.1)])
    with pytest.raises(GraphCertError, match="none for node_labels"):
        Smoothed(model, noise).certify(data, samples=50)
    own = [graph.replace(node_labels=graph.node_labels) for graph in load(data)]
    runs = [Smoothed(model, noise).certify(g, samples=50, seed=0) for g in (own, load(path)[::100])]
    assert [c.votes for c in runs[0]] == [c.votes for c in runs[1]]


def test_labels_that_a_region_names_are_not_renumbered(sets):
    dataset, path = sets["NCI1"]
    forms, atoms = (load(path)[::100], list(dataset[::100])), [NodeRegion("atoms", labels=[1, 2])]
    for first, second in (forms, forms[::-1]):
        verified = Verified(models.WL().fit(first), atoms)
        with pytest.raises(GraphCertError, match="number them differently"):
            verified.certify(second[0], budget={"atoms.label": 1})
        assert len(verified.certify(first[0], budget={"atoms.label": 1})) == 1


def test_a_function_is_refused_renumbered_labels_only_if_it_reads_them(sets):
    dataset, path = sets["NCI1"]
    model = models.WL().fit(load(path)[::100])

    def certify(rule):
        return Verified(model, [Region("some", pairs.where(rule))]).certify(dataset[0], budget=1)

    assert len(certify(lambda nodes, u, v: abs(u - v) < 3)) == 1
    for rule in (lambda nodes, u, v: nodes.labels[u] == 1, lambda n, u, v: n["label"][u] == 1):
        with pytest.raises(GraphCertError, match="number them differently"):
            certify(rule)


def test_labels_that_may_be_shifted_are_asked_for(sets):
    dataset, path = sets["NCI1"]
    module, own = trained(lambda: Plain(37), list(dataset[:60]))
    by_hand = [Graph(g.num_nodes, g.edges, node_labels=g.node_labels) for g in load(path)[:60]]
    with pytest.raises(GraphCertError, match="node_labels="):
        Verified(module).predict(by_hand)
    model = models.PyG(module, node_labels=range(1, 38))
    assert Verified(model).predict(by_hand) == Verified(model).predict(dataset[:60]) == own


def test_columns_that_a_transform_added_are_not_left_empty(sets):
    with pytest.raises(GraphCertError, match=r"12 columns.*labels 0 to 6.*transform="):
        Verified(Plain(12)).predict(load(sets["MUTAG"][1]))


def test_from_smiles_from_a_file_and_from_data(data):
    pytest.importorskip("rdkit")
    molecules = load(data / "BBBP.csv")[::4]
    graphs = [from_smiles(each.smiles).update({"y": torch.tensor([each.y])}) for each in molecules]
    module, own = trained(lambda: Bonds(9, 3), graphs)

    with pytest.raises(GraphCertError, match="trusted=True"):
        Verified(module).predict(graphs[:20])
    assert Verified(module).predict(graphs, trusted=True, workers=1) == own
    with pytest.raises(GraphCertError, match="featurize=from_smiles"):
        Verified(module).predict(molecules[:20])
    model = models.PyG(module, featurize=from_smiles)
    assert Verified(model).predict(molecules, workers=1) == own

    first = molecules[0]
    cut = first.replace(edges=first.edges[1:], edge_features=first.edge_features[1:])
    with pytest.raises(GraphCertError, match="not those of the SMILES"):
        Verified(model).predict(cut)
    with pytest.raises(GraphCertError, match="counts flips of edges"):
        Verified(model).certify(first, budget=1)
    with pytest.raises(GraphCertError, match="Its one threat"):
        Smoothed(model, Noise.uniform(delete=0.1)).predict(first)
