"""A module is certified as PyG would run it, and what shows the clean edges is marked."""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor

import pytest
import torch
from torch_geometric import transforms, utils
from torch_geometric.data import Batch, Data

from graphcert import Graph, GraphCertError, GraphCertWarning, Noise, Smoothed, load, models
from tests.models.pytorch.modules import DELETING, Net, close, graph, scores
from tests.runs import edit_header, no_report  # noqa: F401

UNTOUCHED = Noise.uniform(delete=0)


def certify(model, data, noise=DELETING, **options):
    return Smoothed(model, noise).certify(data, samples=100, seed=0, **options)


def shifted(by, **extra):
    """The second class's score rises with `by(data)`, a value for each graph."""

    def body(m, data):
        return m.read(m.hidden(data), data) + torch.tensor([0, 1]) * by(data).reshape(-1, 1)

    return Net(body=body, **extra)


def weighted():
    data = graph().to_pyg()
    return data.update({"edge_weight": 0.3 + data.edge_index.sum(0) ** 0.5})


def laplacian(normalization):
    def transform(data):
        data.edge_index, data.edge_weight = utils.get_laplacian(
            data.edge_index, data.edge_weight, normalization
        )
        return data

    return transform


def diffused(data):
    sparse = {"method": "threshold", "eps": 0.02}
    data.edge_weight = None
    return transforms.GDC(normalization_out="sym", sparsification_kwargs=sparse)(data)


def reads_weights():
    def body(m, data):
        weights = data.edge_attr if data.edge_weight is None else data.edge_weight
        return m.read(m.conv(data.x, data.edge_index, weights.reshape(-1).abs()), data)

    return Net(body=body)


@pytest.mark.parametrize("start", [lambda: graph().to_pyg(), weighted])
@pytest.mark.parametrize(
    "transform", [transforms.GCNNorm(), transforms.GCNNorm(False), laplacian("sym"), diffused]
)
def test_normalised_weights_are_anchored(transform, start):
    with pytest.warns(GraphCertWarning, match="weights are normalised"):
        assert certify(reads_weights(), transform(start())).anchored


def halved(data):
    return data.update({"edge_weight": data.edge_weight.half()})


@pytest.mark.filterwarnings("ignore:The two directions")
@pytest.mark.parametrize(
    "transform",
    [
        transforms.GDC(sparsification_kwargs={"method": "threshold", "eps": 1e-6}),
        laplacian(None),
        transforms.Compose([transforms.GCNNorm(), transforms.ToUndirected()]),
        transforms.Compose([transforms.GCNNorm(), halved]),
        lambda _: transforms.AddSelfLoops("edge_weight", "mean")(weighted()),
        transforms.TargetIndegree(),
    ],
)
def test_the_kin_of_normalised_weights_are_anchored(transform):
    with pytest.warns(GraphCertWarning, match="weights are normalised"):
        assert Graph.from_pyg(transform(graph().to_pyg())).anchored


@pytest.mark.parametrize("name", [None, "rwse"])
@pytest.mark.parametrize("kind", [transforms.AddRandomWalkPE, transforms.AddLaplacianEigenvectorPE])
def test_positional_encodings_are_anchored_under_any_name(kind, name):
    with pytest.warns(GraphCertWarning, match="positional encoding"):
        assert Graph.from_pyg(kind(3, attr_name=name)(graph().to_pyg())).anchored


def test_atom_features_stay_anchored_after_other_transforms():
    pytest.importorskip("rdkit")
    ring = utils.from_smiles("C1CCCCC1")
    bare = Data(ring.x.float(), ring.edge_index)
    coded = ring.update({"x": torch.nn.functional.one_hot(ring.x).flatten(1)})
    for data in (transforms.VirtualNode()(bare), transforms.Constant()(bare), coded):
        with pytest.warns(GraphCertWarning, match="Atom features"):
            assert Graph.from_pyg(data).anchored


def test_the_anchored_classifier_keeps_the_trusted_weights():
    seen, normalised = [], transforms.GCNNorm()
    whole = graph()
    trusted, changed = (
        normalised(g.to_pyg()) for g in (whole, whole.replace(edges=whole.edges[1:]))
    )
    smoothed = Smoothed(lambda s: seen.append(s.edge_features) or [0] * len(s), UNTOUCHED)
    with warnings.catch_warnings(action="ignore"):
        smoothed.predict(changed, anchors=trusted, workers=1)
        kept = Graph.from_pyg(trusted)
    assert seen[-1].tolist() == kept.edge_features[(kept.edges != whole.edges[0]).any(1)].tolist()


def test_lengths_are_anchored_only_if_they_were_scaled_by_the_longest():
    placed = graph().to_pyg().update({"pos": torch.rand(9, 2)})
    assert certify(reads_weights(), transforms.Distance()(placed)).anchored
    assert not certify(reads_weights(), transforms.Distance(norm=False)(placed)).anchored
    assert not certify(reads_weights(), weighted()).anchored


@pytest.mark.parametrize("smiles", ["CO", "CC(=O)Oc1ccccc1C(=O)O"])
def test_atom_features_are_anchored(smiles):
    pytest.importorskip("rdkit")
    data = utils.from_smiles(smiles)
    del data.smiles
    module = Net(body=lambda m, d: m.read(m.conv(d.x[:, :3].float(), d.edge_index), d))
    with pytest.warns(GraphCertWarning, match="marked as anchored"):
        assert certify(module, data).anchored


def test_ogbs_atom_features_are_anchored_without_their_mark(data):
    molecule = load(data / "ogbg_molbace", bond_derived=True)[0].to_pyg()
    bare = Data(molecule.x.float(), molecule.edge_index)
    module = Net(body=lambda m, d: m.read(m.conv(d.x[:, :3], d.edge_index), d))
    with pytest.warns(GraphCertWarning, match="marked as anchored"):
        assert certify(module, bare).anchored


@pytest.mark.filterwarnings("ignore:Unable to accurately infer")
def test_a_node_count_that_pyg_takes_from_the_edges_is_anchored():
    trusted, changed = (
        Data(edge_index=utils.to_undirected(torch.tensor(edges).T), node_type="atom")
        for edges in ([(0, 1), (1, 2)], [(0, 1)])
    )
    smoothed = Smoothed(lambda s: [s.num_nodes] * len(s), Noise.uniform(delete=1))
    assert smoothed.certify(trusted).anchored
    assert smoothed.predict(changed, anchors=trusted) == [3]


def warm():
    extras = {"temperature": 500.0, "descriptors": torch.ones(1, 5), "solvent": "CCO"}
    return graph(y=1).to_pyg().update(extras)


class ByName(Net):
    def forward(self, x, edge_index, batch, temperature=None):
        out = self.head(self.pool(self.conv(x, edge_index), batch))
        return out if temperature is None else out + torch.tensor([0, 1]) * temperature[:, None]


def heating(data):
    return data.update({"heat": torch.tensor([data.temperature if "temperature" in data else 0])})


def by_text(m, data):
    hidden = m.hidden(data)
    return m.read(hidden, data) * m.bias if data.solvent[0] == "CCO" else m.read(hidden, data)


READERS = {
    "if present": lambda: shifted(
        lambda d: d.temperature if "temperature" in d else torch.tensor(-500)
    ),
    "a row": lambda: shifted(lambda d: 100 * d["descriptors"].sum(1)),
    "text": lambda: shifted(lambda d: torch.tensor([200 * len(each) for each in d.solvent])),
    "in a copy": lambda: shifted(lambda d: d.clone().to("cpu").temperature),
    "by name": ByName,
    "in a transform": lambda: models.PyG(shifted(lambda d: d.heat), transform=heating),
    "after a transform": lambda: models.PyG(
        shifted(lambda d: d.temperature), transform=transforms.AddSelfLoops()
    ),
    "in a function": lambda: lambda s: Batch.from_data_list(s.pyg()).temperature > 100,
}


@pytest.mark.parametrize("reader", READERS)
def test_graph_level_attributes_reach_the_model_and_anchor_it(reader):
    model, cold = READERS[reader](), warm().update({"temperature": -500.0, "solvent": ""})
    run = certify(model, load([warm()]))
    assert (run[0].prediction, run.anchored) == (1, True)
    assert "graph-level attributes" in str(run)
    smoothed = Smoothed(model, DELETING)
    assert smoothed.predict(cold, anchors=warm(), samples=64) == [1]
    assert smoothed.predict(warm(), trusted=True, samples=64) == [1]
    with pytest.raises(GraphCertError, match=r"graph-level attributes.*trusted=True"):
        smoothed.predict(cold, samples=64)


def test_an_optional_target_is_not_given():
    class WithLoss(Net):
        def forward(self, x, edge_index, batch, labels=None):
            out = self.head(self.pool(self.conv(x, edge_index), batch))
            return out if labels is None else torch.nn.functional.cross_entropy(out, labels)

    assert not certify(WithLoss(), warm().update({"labels": torch.tensor([1])})).anchored


@pytest.mark.usefixtures("no_report")
def test_votes_of_a_random_model_that_never_saw_the_attributes_are_not_kept(tmp_path):
    smoothed = Smoothed(READERS["if present"](), DELETING, deterministic=False)
    smoothed.certify(graph(y=1).to_pyg(), samples=100, out=tmp_path)
    with pytest.raises(GraphCertError, match="stored votes never saw"):
        smoothed.certify(warm(), samples=100, out=tmp_path)


def test_text_does_not_steer_the_fast_path_unseen():
    run = certify(Net(body=by_text, bias=torch.nn.Parameter(torch.ones(2))), warm())
    assert run.anchored
    assert "ordinary path: it reads graph-level attributes" in run.settings.model


def test_a_worker_process_reports_that_it_read_them():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        assert certify(READERS["in a function"](), warm(), executor=processes).anchored


@pytest.mark.parametrize("options", [{}, {"fast": False}, {"transform": transforms.AddSelfLoops()}])
def test_attributes_that_are_not_read_anchor_nothing_and_y_is_never_given(options):
    def body(m, data):
        assert data.y is None
        assert "temperature" in data
        data = data.to("cpu")
        return m.read(m.hidden(data), data)

    run = certify(models.PyG(Net(body=body), **options), warm())
    assert not run.anchored
    assert ("fast path" in run.settings.model) == (not options)


@pytest.mark.usefixtures("no_report")
def test_a_stored_run_does_not_resume_under_other_attributes(tmp_path):
    for name, module in (("reads", READERS["if present"]()), ("ignores", Net())):
        run = certify(module, warm(), out=tmp_path / name)
        with pytest.raises(GraphCertError, match="These differ: the graph-level attributes"):
            certify(module, warm().update({"temperature": 1.0}), out=tmp_path / name)
        # As a8d721a stored it, which dropped them.
        earlier = {k: v for k, v in run.settings.fingerprints.items() if k != "graph_attrs"}
        edit_header(tmp_path / name, fingerprints=earlier)
        if name == "ignores":
            assert certify(module, warm(), out=tmp_path / name)[0].votes == run[0].votes
        else:
            with pytest.raises(GraphCertError, match="stored votes never saw"):
                certify(module, warm(), out=tmp_path / name)


@pytest.mark.parametrize(
    ("key", "value"),
    [("root_index", torch.tensor([4])), ("partner_index", torch.arange(9).flip(0))],
)
def test_indices_get_the_offsets_of_a_batch(key, value):
    def body(m, data):
        picked = m.hidden(data)[data[key]]
        return m.head(picked) if len(value) == 1 else m.read(picked * data.x[:, :1], data)

    module, data = Net(body=body), graph().to_pyg().update({key: value})
    samples = DELETING.sample(data, 5, seed=0)
    each = [one.update({key: value}) for one in samples.pyg()]
    expected = module(Batch.from_data_list(each)).detach().numpy()
    assert close(scores(models.PyG(module, batch_size=5), samples)[0], expected)


class Shifting(Data):
    def __inc__(self, key, value, *args, **kwargs):
        return self.num_nodes if key == "root" else super().__inc__(key, value, *args, **kwargs)


def with_edge_types():
    data = graph().to_pyg()
    return data.update({"edge_type": torch.ones(data.num_edges)})


def with_repeats():
    data = graph().to_pyg()
    return data.update({"edge_index": data.edge_index.repeat(1, 2)})


def with_directions():
    data = graph().to_pyg()
    return data.update({"edge_attr": 1.0 + 5 * data.edge_index[0]})


UNFAITHFUL = {
    "do not carry edge_type": (
        with_edge_types,
        lambda: shifted(lambda d: torch.tensor(9 if "edge_type" in d else 0)),
    ),
    "Repeated edges": (with_repeats, Net),
    "Both directions": (with_directions, reads_weights),
}


@pytest.mark.filterwarnings("ignore:The two directions")
@pytest.mark.parametrize("cause", UNFAITHFUL)
def test_a_module_that_scores_pygs_own_batch_differently_is_refused(cause):
    data, module = (make() for make in UNFAITHFUL[cause])
    sound = [graph(n).to_pyg() for n in range(4, 9)] * (cause != "Both directions")
    with pytest.raises(GraphCertError, match=f"PyG's own Batch.*{cause}"):
        certify(module, [*sound, data])


def test_a_data_that_batches_in_its_own_way_is_refused_unless_it_goes_alone():
    data = Shifting(**graph().to_pyg().to_dict(), root=torch.tensor([4]))
    module = Net(body=lambda m, d: m.head(m.hidden(d)[d.root]))
    with pytest.raises(GraphCertError, match="could be false"):
        certify(module, data)
    assert len(certify(models.PyG(module, batch_size=1), data)) == 1


def test_a_module_that_remembers_the_clean_graph_is_refused():
    def body(m, data):
        m.most = max(m.most, data.num_edges // data.num_graphs)
        return m.read(m.hidden(data), data) + torch.tensor([0, m.most])

    with pytest.raises(GraphCertError, match="stores 'most' in one call"):
        certify(Net(body=body, most=0), graph(edge_features=True), Noise.uniform(delete=0.9))


@pytest.mark.parametrize("strict", [False, True])
def test_votes_are_cast_with_deterministic_algorithms(strict):
    modes = set()

    def body(m, data):
        modes.add(torch.get_deterministic_debug_mode())
        return m.read(m.hidden(data), data)

    torch.set_deterministic_debug_mode(2 * strict)
    try:
        certify(models.PyG(Net(body=body), fast=False), graph())
        assert (modes, torch.get_deterministic_debug_mode()) == ({1 + strict}, 2 * strict)
        assert torch.utils.deterministic.fill_uninitialized_memory
    finally:
        torch.set_deterministic_debug_mode(0)
