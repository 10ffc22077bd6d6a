"""What a module's operations show: its state, its threshold, and whether batches are safe."""

import itertools
from collections import Counter
from contextlib import nullcontext
from enum import Enum
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from graphcert import Graph, GraphCertError, Noise, Partitioned, Smoothed, Verified, models
from tests.builders import random_graph

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric.nn")
from torch.nn import functional  # noqa: E402
from torch_geometric.data import Data  # noqa: E402
from torch_geometric.nn.conv.gcn_conv import gcn_norm  # noqa: E402
from torch_geometric.transforms import ToSparseTensor  # noqa: E402
from torch_geometric.utils import degree  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:Sparse CSR", "ignore:Sparse invariant")
GRAPH = random_graph(8, labels=0, node_features=np.random.default_rng(0).normal(size=(8, 2)))


class OfNodes(torch.nn.Module):
    def __init__(self, keep, **state):
        super().__init__()
        self.conv, self.keep = pyg.GCNConv(2, 2, normalize=False), keep
        vars(self).update(state)

    def forward(self, x, edge_index):
        return self.keep(self, x, edge_index)


def edges(m, x, index):
    if m.norm is None:
        m.norm = gcn_norm(index, num_nodes=len(x))
    return m.conv(x, *m.norm)


def degrees(m, x, index):
    if not hasattr(m, "norm"):
        m.norm = 1 / (1 + degree(index[1], len(x)))[:, None]
    return m.norm * m.conv(x, index)


def by_size(m, x, index):
    if index.shape[1] not in m.norm:
        m.norm[index.shape[1]] = degree(index[1], len(x)).numpy()
    return m.conv(x, index) / (1 + torch.tensor(m.norm[index.shape[1]]))[:, None]


def a_number(m, x, index):
    if m.norm.mean is None:
        m.norm.mean = 1 + index.shape[1] / len(x)
    return m.conv(x, index) / m.norm.mean


class Normaliser:
    scale = None

    def __call__(self, index, count):
        if self.scale is None:
            self.scale = 1 / (1 + degree(index[1], count))[:, None]
        return self.scale

    def __repr__(self):
        return repr(self.scale)


def in_data(m, x, index):
    if "scale" not in m.norm:
        m.norm.scale = 1 / (1 + degree(index[1], len(x)))[:, None]
    return m.norm.scale * m.conv(x, index)


def in_slots(m, x, index):
    if m.norm[len(x)] is None:
        m.norm[len(x)] = 1 / (1 + degree(index[1], len(x)))[:, None]
    return m.norm[len(x)] * m.conv(x, index)


def in_a_part(find):
    def keep(m, x, index):
        cache = find(m.norm, len(x))
        if len(x) not in cache:
            cache[len(x)] = gcn_norm(index, num_nodes=len(x))
        return m.conv(x, *cache[len(x)])

    return keep


def among_zeros(m, x, index):
    if not m.norm[len(x)]:
        m.norm[len(x)] = 1 + index.shape[1] / len(x)
    return m.conv(x, index) / float(m.norm[len(x)])


class Flagged(Normaliser):
    def __init__(self):
        self.ready, self.power = False, 0.5

    def __call__(self, index, count):
        if not self.ready:
            self.scale, self.ready = (1 + degree(index[1], count))[:, None] ** -self.power, True
        return self.scale


class Sized(OfNodes):
    def forward(self, x, edge_index):
        if self.count != len(x):
            self.norm, self.count = gcn_norm(edge_index, num_nodes=len(x)), len(x)
        return self.conv(x, *self.norm)


def beside_its_size(m, x, index):
    if m.norm["size"] != len(x):
        m.norm.update(size=len(x), edges=gcn_norm(index, num_nodes=len(x)))
    return m.conv(x, *m.norm["edges"])


class Namespaced(OfNodes):
    def forward(self, x, edge_index):
        if not self.norm.ready:
            self.fill(x, edge_index)
        return self.conv(x, *self.norm.edges)

    def fill(self, x, edge_index):
        self.norm.edges, self.norm.ready = gcn_norm(edge_index, num_nodes=len(x)), True


CACHING = {
    "beside its size": lambda: OfNodes(beside_its_size, norm={"size": 0, "edges": None}),
    "beside its flag": lambda: Namespaced(None, norm=SimpleNamespace(ready=False, edges=None)),
    "in a dict of dicts": lambda: OfNodes(
        in_a_part(lambda c, _: c["edges"]), norm={"edges": {}, "scale": 0.5}
    ),
    "in a dict for each layer": lambda: OfNodes(in_a_part(lambda c, _: c[0]), norm=[{}, {}]),
    "in one of many dicts": lambda: OfNodes(
        in_a_part(lambda c, n: c[n]), norm=[{} for _ in range(500)]
    ),
    "in a helper's dict": lambda: OfNodes(
        in_a_part(lambda c, _: c.by_size), norm=SimpleNamespace(by_size={})
    ),
    "in an array of objects": lambda: OfNodes(in_slots, norm=np.full(20, None)),
    "among zeros in a list": lambda: OfNodes(among_zeros, norm=[0.0] * 500),
    "among zeros in an array": lambda: OfNodes(among_zeros, norm=np.zeros(20)),
    "among zeros in a tensor": lambda: OfNodes(among_zeros, norm=torch.zeros(20)),
    "behind a flag": lambda: OfNodes(lambda m, x, i: m.norm(i, len(x)) * x, norm=Flagged()),
    "until the size changes": lambda: Sized(None, count=0, norm=None),
    "in many slots": lambda: OfNodes(in_slots, norm=[None] * 500),
    "before many others": lambda: OfNodes(in_slots, norm=[None] * 100 + [torch.ones(1)] * 100),
    "in a helper": lambda: OfNodes(
        lambda m, x, i: m.norm(i, len(x)) * m.conv(x, i), norm=Normaliser()
    ),
    "in a Data": lambda: OfNodes(in_data, norm=Data()),
    "in the class": lambda: type("Shared", (OfNodes,), {"norm": {}})(by_size),
    "edges": lambda: OfNodes(edges, norm=None),
    "degrees": lambda: OfNodes(degrees),
    "by size": lambda: OfNodes(by_size, norm={}),
    "a number": lambda: OfNodes(a_number, norm=SimpleNamespace(mean=None)),
}
PROOFS = {
    "verification": lambda m: Verified(m).certify_nodes(GRAPH, range(8), budget=1, workers=1),
    "partition": lambda m: Partitioned(m, parts=9).certify_nodes(GRAPH, range(8), workers=1),
    "smoothing": lambda m: Smoothed(m, Noise.uniform(add=0.1, delete=0.6)).certify_nodes(
        GRAPH, range(8), samples=300, workers=1
    ),
    "predict": lambda m: Verified(m).predict_nodes(GRAPH, range(8), workers=1),
}


@pytest.mark.parametrize("filled", [False, True])
@pytest.mark.parametrize("proof", PROOFS)
@pytest.mark.parametrize("kind", CACHING)
def test_a_cache_is_refused_whether_or_not_training_has_filled_it(kind, proof, filled):
    module, data = CACHING[kind](), GRAPH.to_pyg()
    if filled:
        module(data.x, data.edge_index)
    before = repr(vars(module).get("norm"))
    with pytest.raises(GraphCertError, match="stores 'norm' in one call and reads it in later"):
        PROOFS[proof](module)
    assert repr(vars(module).get("norm")) == before


def test_weights_that_a_first_call_sets_are_refused_and_left_as_they_were():
    class Centred(OfNodes):
        def forward(self, x, edge_index):
            if self.is_new:
                self.conv.bias.data.sub_(self.conv(x, edge_index).mean(0))
                self.is_new = False
            return self.conv(x, edge_index)

    module = Centred(None, is_new=True)
    before = module.conv.bias.tolist()
    with pytest.raises(GraphCertError, match="stores 'is_new'"):
        PROOFS["verification"](module)
    assert (module.conv.bias.tolist(), module.is_new) == (before, True)


def test_no_flag_or_number_of_a_trained_module_gets_another_value():
    class Built(OfNodes):
        def set_tolerance(self, tolerance):
            self.tolerances = [tolerance]

        def forward(self, x, edge_index):
            if self.tolerances == [0]:
                pytest.fail("A loop that waits for this tolerance would never end.")
            if not self.built:
                self.head, self.built = torch.nn.Linear(2, 2), True
            if self.training:
                self.mean = x.mean(0)
            self.scale = self.scale.to(x.device)
            return self.head(self.conv(self.scale * (x - self.mean), edge_index))

    module, data = Built(None, built=False, tolerances=[1e-3], scale=torch.ones(2)), GRAPH.to_pyg()
    module.register_buffer("mean", torch.zeros(2))
    own, head = module(data.x, data.edge_index).argmax(1).tolist(), module.head
    assert PROOFS["predict"](module) == own and module.head is head


class Scale(Enum):
    HALF = 0.5


class Options(dict):
    __getattr__ = dict.__getitem__


@pytest.mark.parametrize(
    "held",
    [Scale.HALF, Counter(calls=4), Options(scale=0.5), sparse.dok_matrix(np.eye(2))],
    ids=lambda each: type(each).__name__,
)
def test_whatever_else_a_module_holds_stays_as_it_is(held):
    module = OfNodes(lambda m, x, index: m.conv(x, index) * len(m.held), held=[held])
    before, data = repr(held), GRAPH.to_pyg()
    assert PROOFS["predict"](module) == module(data.x, data.edge_index).argmax(1).tolist()
    assert repr(held) == before


def test_lazy_weights_and_state_that_no_later_call_reads_are_no_cache():
    def keeps(m, x, index):
        m.hidden = m.conv(x, index)
        m.seen.append(len(x))
        m.calls += 1
        m.weights = m.conv.lin.weight.detach()
        return m.lazy(m.hidden) * m.scale

    module = OfNodes(keeps, seen=[], calls=0, scale=torch.tensor([1.0, 2.0]))
    module.lazy = torch.nn.LazyLinear(2)
    run, data = PROOFS["verification"](module), GRAPH.to_pyg()
    assert [c.prediction for c in run] == module(data.x, data.edge_index).argmax(1).tolist()


class OneColumn(torch.nn.Module):
    def __init__(self, end, bias=-4.0):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.head, self.end = pyg.GCNConv(2, 4), torch.nn.Linear(4, 1), end
        self.head.bias.data.fill_(bias)
        self.share = SHARE

    def forward(self, x, edge_index):
        return self.end(self.head(self.conv(x, edge_index).mean(0, keepdim=True)), edge_index)


CERTAIN = {
    "a linear layer": (lambda z, _: z, 0),
    "a logit, scaled and copied": (lambda z, _: (z / 2 + 1).clone().squeeze(), 0),
    "a sigmoid": (lambda z, _: z.sigmoid(), 0.5),
    "a sigmoid, copied": (lambda z, _: z.sigmoid().double().view(-1), 0.5),
    "a column of a softmax": (lambda z, _: torch.cat([-z, z], 1).softmax(1)[:, 1], 0.5),
}
SHARE = torch.nn.Parameter(torch.tensor(0.9))
UNCERTAIN = {
    "clamped": lambda z, _: z.sigmoid().clamp(1e-6, 1 - 1e-6),
    "a mean": lambda z, _: (z.sigmoid() + (2 * z).sigmoid()) / 2,
    "a learnt share": lambda z, _: z.sigmoid().mean(0) * SHARE,
    "a logarithm": lambda z, _: functional.logsigmoid(z),
    "a weighted mean": lambda z, _: torch.cat([z, z], 1).sigmoid() @ torch.zeros(2, 1).softmax(0),
    "by hand": lambda z, _: 1 / (1 + (-z).exp()),
    "a tanh": lambda z, _: (z.tanh() + 1) / 2,
    "through NumPy": lambda z, _: torch.from_numpy(1 / (1 + np.exp(-z.numpy()))),
}


@pytest.mark.parametrize("inference", [False, True])
@pytest.mark.parametrize("kind", CERTAIN)
def test_a_certain_threshold_is_settled_once(kind, inference):
    end, threshold = CERTAIN[kind]
    for bias, label in ((-4, 0), (4, 1)):
        verified = Verified(OneColumn(end, bias))
        with torch.inference_mode(inference):
            run = verified.certify(GRAPH, budget={"delete": 1}, workers=1)
        assert (run[0].prediction, run.settings.schema.threshold) == (label, threshold)
        assert verified.predict(GRAPH) == [label]


@pytest.mark.parametrize("kind", UNCERTAIN)
def test_any_other_threshold_must_be_given(kind):
    module = OneColumn(UNCERTAIN[kind])
    with pytest.raises(GraphCertError, match=r"threshold=0\.5"):
        Verified(module).certify(GRAPH, budget=1, workers=1)
    cut = np.log(0.5) if kind == "a logarithm" else 0.5
    assert Verified(models.PyG(module, threshold=cut)).predict(GRAPH) == [0]


ENDINGS = {
    "relu": torch.relu,
    "a gate": lambda h: h.sigmoid() * h.tanh(),
    "sigmoid": torch.sigmoid,
    "a mean of sigmoids": lambda h: torch.stack([h, 2 * h]).sigmoid().mean(0),
    "a clamped sigmoid": lambda h: h.sigmoid().clamp(1e-6, 1 - 1e-6),
}


@pytest.mark.parametrize("end", ENDINGS)
def test_embeddings_end_in_a_logit_and_a_learnt_mean_of_sigmoids_in_nothing_certain(end):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.atoms, self.weights = torch.nn.Embedding(3, 4), torch.nn.Parameter(torch.ones(4))

        def forward(self, label, edge_index, batch):
            hidden = self.atoms(label)
            hidden = pyg.global_add_pool(
                hidden.index_add(0, edge_index[1], hidden[edge_index[0]]), batch
            )
            return ENDINGS[end](hidden) @ self.weights

    with pytest.raises(GraphCertError, match="threshold=") if "sigmoid" in end else nullcontext():
        assert Verified(Net()).certify(random_graph(6), budget=0).settings.schema.threshold == 0


def test_a_linear_layer_after_a_sigmoid_gives_a_logit():
    class Net(OneColumn):
        def forward(self, x, edge_index):
            return self.head(self.conv(x, edge_index).mean(0, keepdim=True).sigmoid())

    assert Verified(Net(None)).certify(GRAPH, budget=0).settings.schema.threshold == 0


def test_two_scores_are_probabilities_after_a_softmax_alone():
    data = GRAPH.to_pyg()
    for end, value in (
        (lambda z: z.softmax(1), lambda p: p[0, 1]),
        (lambda z: z.sigmoid(), lambda p: p[0, 1] - p[0, 0]),
    ):
        module = OneColumn(lambda z, _, end=end: end(torch.cat([-z, z], 1)))
        own = value(module(data.x, data.edge_index)).item()
        assert Verified(module).predict_values(GRAPH) == pytest.approx([own])


def test_a_module_that_ends_otherwise_on_some_samples_is_refused():
    module = OneColumn(lambda z, index: z.sigmoid() if index.numel() else torch.full((1, 1), 0.1))
    path, noise = GRAPH.replace(edges=[(0, 1), (1, 2)]), Noise.uniform(delete=0.7)
    with pytest.raises(GraphCertError, match="threshold="):
        Smoothed(module, noise).certify(path, samples=500, seed=0, workers=1)
    smoothed = Smoothed(models.PyG(module, threshold=0.5), noise)
    assert smoothed.predict(path.replace(edges=[(1, 2)]), samples=100) == [0]


class Pooled(torch.nn.Module):
    def __init__(self, step):
        super().__init__()
        self.conv, self.unused = pyg.GCNConv(2, 8), pyg.GraphConv(8, 8)
        self.head, self.step = torch.nn.Linear(8, 2), step

    def forward(self, x, edge_index, batch):
        hidden = self.step(self.conv(x, edge_index), x, edge_index, batch)
        return self.head(pyg.global_add_pool(hidden, batch))


def key_node(h, x, index, batch):
    return h * (h[:, :1] == pyg.global_max_pool(h[:, :1], batch)[batch])


JUMPING = {
    "==": key_node,
    ">": lambda h, *_: h * (h.mean(1, keepdim=True) > 0),
    "sign": lambda h, *_: h.sign(),
    "round": lambda h, *_: h.round(),
    "argmax": lambda h, *_: functional.one_hot(h.argmax(1), 8).float(),
    "max's indices": lambda h, *_: h + h.max(1, keepdim=True).indices,
    "a cast": lambda h, *_: h.long().float(),
    "floor division": lambda h, *_: torch.div(h, 0.3, rounding_mode="floor"),
    "half precision": lambda h, *_: h.half().float(),
    "NumPy": lambda h, *_: torch.from_numpy(np.sign(h.numpy())),
    "TorchScript": None,
}
CONTINUOUS = {
    "activations": lambda h, *_: functional.gelu(h).relu().tanh().max(1, keepdim=True)[0] + h,
    "a comparison of inputs": lambda h, x, *_: h * (x[:, :1] > 0),
    "a comparison of degrees": lambda h, x, i, _: h * (degree(i[0], len(h)) > 1)[:, None],
    "a test for NaN": lambda h, *_: h.masked_fill(~h.isfinite(), 0),
}


def scripted_sign(h: torch.Tensor) -> torch.Tensor:
    return h.sign()


def safely_ahead(step):
    torch.manual_seed(0)
    module = Pooled(step)
    module.head.bias.data[1] += 1_000
    return module


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("kind", JUMPING)
def test_a_module_that_is_not_seen_to_be_continuous_gets_no_batches(kind):
    script = torch.jit.script(scripted_sign)
    module = safely_ahead(JUMPING[kind] or (lambda h, *_: script(h)))
    (certificate,) = Verified(module).certify(GRAPH, budget=1, workers=1)
    assert certificate.certifies(1) and "assuming" not in str(certificate)


@pytest.mark.parametrize("kind", CONTINUOUS)
def test_a_continuous_module_gets_batches(kind):
    (certificate,) = Verified(safely_ahead(CONTINUOUS[kind])).certify(GRAPH, budget=1, workers=1)
    assert certificate.certifies(1) and "assuming batch error below 0.001)" in str(certificate)


def test_batches_on_the_users_word_say_so(tmp_path):
    from graphcert import load_run

    module = safely_ahead(JUMPING["sign"])
    run = Verified(module).certify(GRAPH, budget=1, batched=True, workers=1, out=tmp_path)
    assert "one sample at a time" not in run.settings.model
    for each in (run, load_run(tmp_path)):
        assert "on the user's word" in str(each[0])


def test_a_tie_that_rounding_decides_is_judged_alone():
    torch.manual_seed(181)
    random, module = np.random.default_rng(181), Pooled(key_node).eval()
    module.head.bias.data[1] += 1.4937727451324463
    n = int(random.integers(10, 22))
    tree = {(int(random.integers(max(0, i - 2), i)), i) for i in range(1, n)}
    graph = Graph(n, sorted(tree), node_features=np.eye(2)[(random.random(n) < 0.3).astype(int)])
    verified = Verified(module)
    (certificate,) = verified.certify(graph, budget=1, workers=1)
    flipped = [graph.replace(edges=sorted(tree ^ {p})) for p in itertools.combinations(range(n), 2)]
    unchanged = set(verified.predict(flipped, workers=1)) == {certificate.prediction}
    assert certificate.check(1).verdict == ("proven" if unchanged else "broken")


class Sparse(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = pyg.GCNConv(4, 16), torch.nn.Linear(16, 2)

    def forward(self, x, adj_t, batch):
        return self.head(pyg.global_max_pool(self.conv(x, adj_t).relu(), batch))


def weighted(random, dtype):
    matrix = np.triu(random.random((8, 8)) < 0.3, 1) * random.uniform(0.05, 5, (8, 8))
    matrix += matrix.T
    arcs = np.argwhere(matrix).T.copy()
    x, weights = (
        torch.tensor(a, dtype=dtype) for a in (random.normal(0, 3, (8, 4)), matrix[*arcs])
    )
    return Data(x=x, edge_index=torch.tensor(arcs), edge_weight=weights)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_adj_t_holds_the_weights(dtype):
    torch.manual_seed(1)
    random, module = np.random.default_rng(0), Sparse().to(dtype).eval()
    graphs = [weighted(random, dtype) for _ in range(30)]
    stored = [ToSparseTensor()(data.clone()) for data in graphs]
    with torch.no_grad():
        scores = torch.cat([module(d.x, d.adj_t, torch.zeros(8, dtype=int)) for d in stored])
        module.head.bias[1] -= (middle := scores.diff().median() + 0.01)
    labels = (scores.diff()[:, 0] > middle).long().tolist()
    assert [c.prediction for c in Verified(module).certify(graphs, budget={"delete": 1})] == labels
    assert Verified(module).predict(stored) == labels
    with pytest.raises(GraphCertError, match="edge_features=function"):
        Smoothed(module, Noise.uniform(flip=0.1)).certify(graphs[0], samples=100)


def test_a_stored_adj_t_that_holds_more_than_the_edges_is_refused():
    data = weighted(np.random.default_rng(0), torch.float32)
    data.adj_t = ToSparseTensor()(data.clone()).adj_t
    del data.edge_weight
    with pytest.raises(GraphCertError, match="in PyG's own Batch"):
        Verified(Sparse()).predict(data)


def test_a_number_on_each_edge_is_not_guessed_to_be_a_weight_or_not():
    class Optional(Sparse):
        def forward(self, x, edge_index, batch, edge_weight=None):
            return self.head(pyg.global_max_pool(self.conv(x, edge_index, edge_weight), batch))

    data = weighted(np.random.default_rng(0), torch.float32)
    data.edge_attr = data.pop("edge_weight")
    for module, remedy in ((Sparse(), "as edge_weight"), (Optional(), "arguments=")):
        with pytest.raises(GraphCertError, match=f"{remedy}.*edge_features=False"):
            Verified(module).predict(data)
    one = torch.zeros(8, dtype=int)
    for module, options in (
        (Sparse(), {"transform": ToSparseTensor("edge_attr")}),
        (Optional(), {"arguments": {"edge_weight": "edge_weight"}}),
    ):
        hidden = module.conv(data.x, data.edge_index, data.edge_attr)
        hidden = hidden.relu() if type(module) is Sparse else hidden
        own = module.head(pyg.global_max_pool(hidden, one)).diff().item()
        found = Verified(models.PyG(module, **options)).predict_values(data)
        assert found == pytest.approx([own], abs=1e-5)
