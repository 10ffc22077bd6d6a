import copy
import subprocess
import sys
import time
import warnings

import cloudpickle
import numpy as np
import pytest
import torch
from torch_geometric import nn, transforms
from torch_geometric.data import Data

from graphcert import Graph, GraphCertError, Noise, Smoothed, models
from tests.builders import random_graph
from tests.models.pytorch.modules import DELETING, NOISE, Net, close, graph, own_scores, scores


def certify(model, graphs=None, noise=NOISE, **options):
    graphs = [graph(), graph(6, seed=1)] if graphs is None else graphs
    return Smoothed(model, noise).certify(graphs, samples=100, seed=0, **options)


def reading_edge_features(conv=None):
    conv = conv or nn.GINEConv(torch.nn.Linear(3, 8), edge_dim=2)
    return Net(conv, body=lambda m, d: m.read(m.conv(d.x, d.edge_index, d.edge_attr), d))


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize(
    "build",
    [
        Net,
        lambda: Net(nn.GINConv(torch.nn.Linear(3, 8))),
        reading_edge_features,
        lambda: Net(nn.GATConv(3, 4, heads=2)),
        lambda: Net(nn.SAGEConv(3, 8)),
    ],
    ids=["gcn", "gin", "gine", "gat", "sage"],
)
def test_same_answers_as_pygs_data_loader(build, directed, fast):
    module = build()
    noise = DELETING if module.body else NOISE
    samples = noise.sample(graph(directed=directed, loops=True, edge_features=True), 150, seed=0)
    found = scores(models.PyG(module, fast=fast, batch_size=64), samples)[0]
    expected = own_scores(module, samples)
    assert close(found, expected)
    assert (found.argmax(1) == expected.argmax(1)).all()


class ByName(Net):
    def forward(self, batch, edge_index, x, edge_weight=None):
        return self.head(self.pool(self.conv(x, edge_index, edge_weight).relu(), batch))


class WithEdgeAttr(Net):
    def forward(self, x, edge_index, edge_attr, batch):
        return self.head(self.pool(self.conv(x, edge_index).relu(), batch))


class OneGraph(Net):
    def forward(self, x, edge_index):
        return self.head(self.conv(x, edge_index).relu().amax(0))


class Sparse(Net):
    def forward(self, x, adj_t, batch):
        return self.head(self.pool(self.conv(x, adj_t.to_sparse_csr()).relu(), batch))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("kind", [ByName, WithEdgeAttr, OneGraph, Sparse])
def test_arguments_are_bound_by_name(kind):
    reference = Net(nn.GCNConv(3, 8, normalize=kind is not Sparse))
    module = kind(reference.conv)
    module.head = reference.head
    samples = NOISE.sample(graph(directed=True, edge_features=True), 20, seed=0)
    assert close(models.PyG(module)(samples), own_scores(reference, samples))


def test_unknown_arguments_and_outputs_are_explained():
    class Renamed(Net):
        def forward(self, h, edges): ...

    class Needy(Net):
        def forward(self, x, edge_index, batch, pos): ...

    for module, message in [
        (Renamed(), "bound by name"),
        (Needy(), "needs 'pos'"),
        (nn.GCN(3, 8, 2), "row per node"),
        (Net(body=lambda m, d: (d.x, d.x)), "returned a tuple"),
        (Net(nn.GCNConv(5, 8)), "an x of 3 columns"),
    ]:
        with pytest.raises(GraphCertError, match=message):
            certify(module)


def test_the_module_sees_no_label_and_votes_without_the_clean_edges():
    seen = []
    module = Net(body=lambda m, d: seen.append(d) or m.read(m.hidden(d), d))
    clean = graph().to_pyg()
    clean.pos = torch.rand(9, 2)
    with warnings.catch_warnings(action="ignore"):
        Smoothed(module, Noise.uniform(delete=1)).predict([clean])
    assert {key for data in seen for key in data.keys()} <= {  # noqa: SIM118
        *("x", "pos", "edge_index", "batch", "ptr", "num_nodes")
    }
    assert torch.equal(seen[-1].pos[:9], clean.pos)
    assert (seen[-1].edge_index.shape, seen[-1].edge_index.dtype) == ((2, 0), torch.long)


@pytest.mark.parametrize("fast", [True, False])
def test_isolated_nodes_and_graphs_without_nodes_count(fast):
    module = Net(pool=nn.global_add_pool)
    isolated = Data(x=torch.ones(5, 3), edge_index=torch.tensor([[0, 1], [1, 0]]))
    samples, nothing = DELETING.sample(isolated, 9, seed=0), NOISE.sample(graph(0), 3, seed=0)
    model = models.PyG(module, fast=fast)
    assert close(scores(model, samples)[0], own_scores(module, samples))
    assert close(
        scores(model, nothing, [samples])[0], module.head.bias.detach().numpy()[None].repeat(3, 0)
    )


def test_all_unsound_layers_are_refused_at_once():
    module = Net(
        nn.GCNConv(3, 8, cached=True),
        smooth=nn.APPNP(2, 0.1, cached=True),
        norm=nn.BatchNorm(8, track_running_stats=False),
    )
    with pytest.raises(GraphCertError) as refusal:
        certify(module)
    message = str(refusal.value)
    assert message.count("cached=False") == 2 and "track_running_stats=True" in message


def test_a_cache_left_from_training_is_refused():
    module = Net(nn.GCNConv(3, 8, cached=True))
    own_scores(module, NOISE.sample(graph(), 1))
    module.conv.cached = False
    with pytest.raises(GraphCertError, match="still holds a cached graph"):
        certify(module)


@pytest.mark.parametrize("norm", [nn.GraphNorm, nn.InstanceNorm, nn.LayerNorm, nn.PairNorm])
def test_norms_mix_samples_unless_they_get_the_batch(norm):
    def build(with_batch):
        def body(m, d):
            return m.read(m.norm(m.hidden(d), d.batch if with_batch else None), d)

        return Net(body=body, norm=norm() if norm is nn.PairNorm else norm(8))

    assert len(certify(build(True))) == 2
    with pytest.raises(GraphCertError, match="batch"):
        certify(build(False))


def test_dropout_that_ignores_eval_mode_must_be_declared():
    module = Net(body=lambda m, d: m.read(torch.nn.functional.dropout(m.hidden(d)), d))
    with pytest.raises(GraphCertError, match="deterministic=False"):
        certify(module)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(
    "ending",
    [lambda s: s, torch.squeeze, lambda s: s.sigmoid().view(-1), lambda s: s.view(-1).sigmoid()],
    ids=["logit", "squeezed", "probability", "flat probability"],
)
def test_one_column_is_a_logit_or_a_probability(ending, fast):
    samples, logit = NOISE.sample(graph(), 40, seed=0), Net(outputs=1)
    with torch.no_grad():
        logit.head.bias -= float(own_scores(logit, samples).mean())
    module = Net(logit.conv, body=lambda m, d: ending(m.read(m.hidden(d), d)), head=logit.head)
    expected = own_scores(logit, samples)[:, 0] > 0
    assert 5 < expected.sum() < 35
    for size in (1, 40):
        found, path = scores(models.PyG(module, fast=fast, batch_size=size), samples)
        assert (found.argmax(1) == expected).all()
        assert ("fast path)" in path) == fast


def test_one_column_in_the_unit_interval_is_not_guessed_to_be_a_probability():
    module = Net(outputs=1, body=lambda m, d: m.read(m.hidden(d), d).clamp(0.1, 0.2))
    samples = NOISE.sample(graph(), 5, seed=0)
    with pytest.raises(GraphCertError, match=r"threshold=0\.5"):
        models.PyG(module)(samples)
    assert not models.PyG(module, threshold=0.5)(samples).argmax(1).any()
    with pytest.raises(GraphCertError, match="one column"):
        models.PyG(Net(), threshold=0.5)(samples)


def test_a_transform_runs_on_every_sample():
    module, degrees = Net(nn.GCNConv(12, 8)), transforms.OneHotDegree(8)
    samples = NOISE.sample(graph(edge_features=True), 30, seed=0)
    found, path = scores(models.PyG(module, transform=degrees), samples)
    assert close(found, own_scores(module, samples, transform=degrees))
    assert "a transform" in path


def test_node_labels_become_a_one_hot_x():
    labelled, module = random_graph(8).replace(node_labels=[0, 1, 2, 1] * 2), Net()
    hot = labelled.replace(node_features=np.eye(3)[labelled.node_labels])
    named = labelled.replace(node_labels=np.array(["O", "C", "N"])[labelled.node_labels])
    expected = own_scores(module, NOISE.sample(hot, 9, seed=0))
    assert close(scores(models.PyG(module), NOISE.sample(labelled, 9, seed=0))[0], expected)
    samples = NOISE.sample(named, 9, seed=0)
    assert close(scores(models.PyG(module, node_labels=["O", "C", "N"]), samples)[0], expected)
    with pytest.raises(GraphCertError, match="node_labels="):
        models.PyG(module)(samples)


@pytest.mark.parametrize("conv", [None, nn.GATConv(3, 8, edge_dim=2)])
@pytest.mark.parametrize("transform", [None, lambda data: data])
def test_edge_features_under_added_edges_are_refused(conv, transform):
    model = models.PyG(reading_edge_features(conv), transform=transform)
    with pytest.raises(GraphCertError, match="which edges are original"):
        certify(model, [graph(edge_features=True)])


def test_edge_features_can_be_a_function_of_the_pair():
    def difference(nodes, u, v):
        return nodes.features[u, :2] - nodes.features[v, :2]

    def attach(data):
        data.edge_attr = data.x[data.edge_index[0], :2] - data.x[data.edge_index[1], :2]
        return data

    module, samples = reading_edge_features(), NOISE.sample(graph(edge_features=True), 20, seed=0)
    model = models.PyG(module, edge_features=difference)
    assert close(scores(model, samples)[0], own_scores(module, samples, transform=attach))
    assert not model._reads_edge_features


def test_only_edge_features_that_may_be_read_widen_the_threat():
    probes = [DELETING.sample(graph(edge_features=True), 4, seed=0)]
    for model, reads in [
        (models.PyG(reading_edge_features(), batch_size=4), True),
        (models.PyG(Net(), fast=False, batch_size=4), True),
        (models.PyG(Net()), False),
        (models.PyG(ByName(), fast=False, batch_size=4), False),
        (models.PyG(Net(), fast=False, batch_size=4, edge_features=False), False),
    ]:
        with model.prepared_to_vote(probes, None) as running:
            assert running._reads_edge_features == reads


def test_the_module_and_the_threads_are_left_as_found_even_after_an_error():
    def body(m, data):
        m.last, m.calls = data.x, m.calls + 1
        m.norm.running_mean += 1
        if m.calls > 3:
            raise RuntimeError("broken")
        return m.read(m.hidden(data), data)

    module = Net(body=body, norm=torch.nn.BatchNorm1d(8).eval(), calls=0)
    state, threads = copy.deepcopy(module.state_dict()), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with pytest.raises(GraphCertError, match="broken"):
            certify(module)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    assert module.training and module.conv.training and not module.norm.training
    assert module.calls == 0 and not hasattr(module, "last") and "forward" not in vars(module.conv)
    assert all(torch.equal(value, state[key]) for key, value in module.state_dict().items())


def test_a_module_that_keeps_its_activations_is_not_shared_by_threads():
    def body(m, data):
        m.kept = hidden = m.hidden(data)
        time.sleep(0.002)
        assert m.kept is hidden
        return m.read(m.kept, data)

    run = certify(models.PyG(Net(body=body), batch_size=16), workers=4)
    assert run[0].samples == 100


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_lazy_double_and_scripted_modules_run():
    class Typed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = torch.nn.Linear(3, 2)

        def forward(self, x, edge_index, batch):
            x = x.index_add(0, edge_index[1], x[edge_index[0]])
            return self.head(nn.global_add_pool(x, batch))

    assert "fast path" in certify(Net(nn.SAGEConv(-1, 8))).settings.model
    assert "not float32" in certify(Net().double()).settings.model
    typed = Typed()
    assert certify(torch.jit.script(typed))[0].votes == certify(typed)[0].votes


@pytest.mark.parametrize("fast", [True, False])
def test_a_running_model_can_be_sent_to_a_worker(fast):
    samples = NOISE.sample(graph(), 9, seed=0)
    with models.PyG(Net(), fast=fast, batch_size=9).prepared_to_vote([samples], None) as running:
        sent, expected = cloudpickle.dumps(running), running(samples)
    assert close(cloudpickle.loads(sent)(samples), expected)


def test_the_fingerprint_follows_weights_settings_and_code():
    def of(build=Net, seed=0, **options):
        torch.manual_seed(seed)
        return models.PyG(build(), **options).content_digest()

    different = [
        of(),
        of(seed=1),
        of(ByName),
        of(lambda: Net(pool=nn.global_add_pool)),
        of(lambda: Net(nn.GCNConv(3, 8, normalize=False))),
        of(lambda: Net(body=lambda m, d: m.hidden(d) + 1)),
        of(lambda: Net(body=lambda m, d: m.hidden(d) + 2)),
        of(transform=transforms.OneHotDegree(3)),
        of(transform=transforms.OneHotDegree(4)),
    ]
    assert len(set(different)) == len(different)
    assert of() == of(lambda: Net().eval()) == of(fast=False)
    model = models.PyG(Net())
    before = model.content_digest()
    certify(model)
    assert model.content_digest() == before


def test_bad_options_are_refused():
    for options in [{"threshold": "x"}, {"batch_size": 0}, {"node_labels": "CN"}, {"transform": 1}]:
        with pytest.raises(GraphCertError, match=next(iter(options))):
            models.PyG(Net(), **options)
    with pytest.raises(GraphCertError, match="state dict"):
        models.PyG(Net().state_dict())
    for device in ("tpu", "cuda:99"):
        with pytest.raises(GraphCertError, match="device"):
            certify(Net(), [Graph(1, [], node_features=[[1.0, 2, 3]])], device=device)


def test_other_models_do_not_import_torch():
    code = "import sys, graphcert as g; g.Smoothed(len, g.Noise.uniform(flip=0.1)); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)
