"""Work that is shared between samples gives each sample the module's own scores."""

import itertools

import cloudpickle
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric import nn, utils

from graphcert import Graph, Noise, Smoothed, Verified, models
from graphcert.models._torch.sharing import neighbourhoods, runner, values
from tests.models.pytorch.modules import DELETING, Net, own_scores, scores, scrambled, vouched
from tests.models.pytorch.random_modules import JUMPS, LAYERS, READOUTS, ROWS, Assembled, W

SPARSE = Noise.uniform(add=0.05, delete=0.4)


def twins(n, edges, *, directed=False):
    """Few sorts of nodes and edges, so that many have the same data."""
    random = np.random.default_rng(n)
    edges = sorted({pair if directed else tuple(sorted(pair)) for pair in edges})
    return Graph(
        n,
        edges,
        directed=directed,
        y=0,
        node_features=random.normal(size=(2, 3))[random.integers(2, size=n)],
        node_attrs={"kind": (random.random(n) < 0.2).astype(int)},
        edge_features=random.normal(size=(2, 2))[random.integers(2, size=len(edges))],
    )


# A ring with a tail, a self loop, two leaves at one node, and two isolated nodes.
EDGES = [(0, 1), (1, 2), (2, 3), (3, 0), (3, 4), (4, 5), (4, 6), (2, 2), (1, 0)]
MOLECULE = twins(9, EDGES)


@st.composite
def graphs(draw):
    n = draw(st.integers(1, 9))
    pairs = st.tuples(*[st.integers(0, n - 1)] * 2)
    return twins(n, draw(st.lists(pairs, max_size=14)), directed=draw(st.booleans()))


def by_direction(nodes, u, v):
    return np.column_stack([nodes.features[u, 0] - nodes.features[v, 1] / 2, u < v])


def with_features(data):
    u, v = data.edge_index
    data.edge_attr = torch.stack([data.x[u, 0] - data.x[v, 1] / 2, (u < v).float()], dim=1)
    return data


def near(found, expected):
    slack = 1e-4 * max(1, np.abs(expected).max())
    return found.shape == expected.shape and np.allclose(found, expected, rtol=0, atol=slack)


def check(module, some, *, adding=False):
    """It is traced on one graph, and must then hold on others."""
    noise, change = (SPARSE, with_features) if adding else (DELETING, lambda data: data)
    model = models.PyG(scrambled(module), edge_features=by_direction if adding else True)
    probes = [noise.sample(MOLECULE, 8, seed=0)]
    with vouched(model, MOLECULE).prepared_to_vote(probes, None) as running:
        assert "fast path)" in repr(running)
        for graph in some:
            samples = noise.sample(graph, 70, seed=1)
            expected = own_scores(module, samples, transform=change)
            ways = list(running.fast.by_each_runner(samples))
            ways += [way for way in [looked_up(running, samples)] if way is not None]
            assert ways and all(near(way, expected) for way in ways)


def looked_up(running, samples):
    shared = getattr(running.fast._runner, "shared", running.fast._runner)
    return shared.looked_up(running.fast._given(shared, samples), samples)


blocks = st.tuples(st.sampled_from(list(LAYERS)), st.sampled_from(list(ROWS)), st.booleans())


@settings(max_examples=40)
@given(
    st.lists(blocks, max_size=3),
    st.sampled_from(list(JUMPS)),
    st.sampled_from(list(READOUTS)),
    st.lists(graphs(), min_size=1, max_size=2),
    st.booleans(),
)
def test_random_modules_give_their_own_scores(blocks, jump, readout, some, adding):
    torch.manual_seed(0)
    check(Assembled(blocks, jump, readout), some, adding=adding)


EACH_PART = list(zip(LAYERS, itertools.cycle(ROWS), itertools.cycle(READOUTS)))


@pytest.mark.parametrize(("layer", "rows", "readout"), EACH_PART)
def test_every_part_gives_its_own_scores(layer, rows, readout):
    module = Assembled([(layer, rows, True)] * 2, "last", readout)
    check(module, [MOLECULE, twins(9, EDGES, directed=True)])


@pytest.mark.parametrize("readout", ["sum", "mean"])
@pytest.mark.parametrize("bias", [True, False])
def test_linear_layers_on_both_sides_of_pooling_give_their_own_scores(readout, bias):
    module = Assembled([("gin", "dropout", False)], "last", readout)
    module.head = torch.nn.Sequential(torch.nn.Linear(W, W, bias), module.head)
    check(module, [MOLECULE])


def test_a_hub_gives_its_own_scores():
    star = twins(40, [(0, leaf) for leaf in range(1, 40)])
    check(Assembled([("gine", "relu", False), ("gat", "relu", False)], "last", "mean"), [star])


def deep():
    return Assembled([("gine", "relu", True), ("gatv2", "gelu", True)], "sum", "attention")


@pytest.fixture
def tables(monkeypatch):
    """The neighbourhoods that were numbered."""
    made = []

    def noting(*given):
        made.append(neighbourhoods.Neighbourhoods(*given))
        return made[-1]

    monkeypatch.setattr(runner, "Neighbourhoods", noting)
    return made


@pytest.fixture
def scored(monkeypatch):
    """How many samples were scored from each table."""
    counts, own = [], values.Table.scores

    def noting(table, states, count, row_bytes):
        counts.append(count)
        return own(table, states, count, row_bytes)

    monkeypatch.setattr(values.Table, "scores", noting)
    return counts


def test_each_neighbourhood_is_computed_once(tables, monkeypatch):
    """Against unrolled trees, which Python compares."""
    monkeypatch.setattr(runner, "_SUBTREES_PER_NODE", 0)
    samples = DELETING.sample(MOLECULE, 700, seed=0)
    scores(models.PyG(deep()), samples, [DELETING.sample(MOLECULE, 8, seed=0)])
    trees = set()
    for data in samples.pyg():
        now = list(map(repr, data.x.tolist()))
        arcs = list(zip(*data.edge_index.tolist(), data.edge_attr.tolist(), strict=True))
        for _ in range(2):
            into = [[(now[u], u == v, e) for u, v, e in arcs if v == w] for w in range(len(now))]
            now = [repr((own, sorted(others))) for own, others in zip(now, into, strict=True)]
        trees.update(now)
    assert (tables[-1].count, tables[-1].size(2)) == (700, len(trees))


@pytest.mark.parametrize("limit", ["TABLE_BYTES", "_TILE_BYTES", "_UNSHARED_BYTES"])
def test_past_a_limit_on_memory_the_scores_are_the_same(limit, tables, monkeypatch):
    module, samples = deep(), DELETING.sample(MOLECULE, 330, seed=0)
    home = values if limit == "_UNSHARED_BYTES" else runner
    monkeypatch.setattr(home, limit, 1 << 12 if limit != "_TILE_BYTES" else 1 << 16)
    monkeypatch.setattr(neighbourhoods, "_NODES_PER_STATE", 1 << 20)
    monkeypatch.setattr(neighbourhoods, "_LEAST_STATES", 0)
    with models.PyG(module).prepared_to_vote([DELETING.sample(MOLECULE, 8, seed=0)], None) as ready:
        tables.clear()
        (found,) = ready.fast.by_each_runner(samples)
    assert near(found, own_scores(module, samples))
    assert sum(table.count for table in tables) == 330
    assert (len(tables) > 1) == (limit != "_UNSHARED_BYTES")


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("last", ["gcn", "both ways"])
def test_a_whole_table_scores_every_subgraph_as_the_module_does(last, directed):
    """Walks go round the triangle, and through the self loop."""
    torch.manual_seed(0)
    graph = twins(6, [(0, 1), (1, 2), (2, 0), (2, 2), (2, 3), (3, 2), (3, 4)], directed=directed)
    module = scrambled(Assembled([("gine", "relu", True), (last, "gelu", True)], "sum", "sum"))
    samples = Noise.uniform(add=0, delete=0.5).sample(graph, 3_000, seed=0)
    kinds = [edges.tobytes() for edges, _ in samples._each()]
    _, first, kind = np.unique(np.array(kinds, object), return_index=True, return_inverse=True)
    assert len(first) == 2 ** (len(graph.edges) - 1)
    with models.PyG(module).prepared_to_vote([DELETING.sample(graph, 8, seed=0)], None) as running:
        assert near(looked_up(running, samples), own_scores(module, samples._picked(first))[kind])


def test_a_kept_table_changes_no_bit_and_serves_no_other_graph(tables):
    rolled = {"node_features": MOLECULE.node_features, "edge_features": MOLECULE.edge_features}
    others = [MOLECULE.replace(**{key: np.roll(a, 1, axis=0)}) for key, a in rolled.items()]
    others.append(twins(9, [(0, 7), *EDGES[1:-1]]).replace(**rolled))
    blocks = [DELETING.sample(g, 200, seed=i) for i, g in enumerate([MOLECULE, *others] * 2)]
    with models.PyG(deep()).prepared_to_vote([DELETING.sample(MOLECULE, 8, seed=0)], None) as ready:
        tables.clear()
        found = [looked_up(ready, block) for block in blocks]
        assert len(tables) == 4
        for block, kept in zip(blocks, found, strict=True):
            ready.fast._runner._kept.tables.clear()
            assert np.array_equal(kept, looked_up(ready, block))


def undecided(module, noise):
    """So that several classes get votes."""
    with torch.no_grad():
        samples = noise.sample(MOLECULE, 99, seed=0)
        module.head.bias -= torch.tensor(own_scores(module, samples).mean(axis=0))
    return module


def test_votes_depend_on_neither_the_workers_nor_the_path(scored):
    module = undecided(deep(), DELETING)
    votes = [
        Smoothed(models.PyG(module, fast=fast), DELETING)
        .certify(MOLECULE, samples=4_000, seed=0, workers=workers)[0]
        .votes
        for fast, workers in [(True, 1), (True, 3), (False, 1)]
    ]
    assert sorted(votes[0].values())[-2] > 100 and votes[0] == votes[1] == votes[2]
    assert sum(scored) >= 2 * 3_000


def test_a_program_can_be_sent_to_another_process():
    blocks = [("pna", "arithmetic", True), ("by hand", "halves", False), ("gat", "one hot", True)]
    module, samples = Assembled(blocks, "max", "attentive"), DELETING.sample(MOLECULE, 300, seed=0)
    with models.PyG(module).prepared_to_vote([DELETING.sample(MOLECULE, 8)], None) as running:
        copy = cloudpickle.loads(cloudpickle.dumps(running.fast._runner))
        found = copy.scores(running.fast._given(copy, samples), samples)
        assert np.array_equal(found, *running.fast.by_each_runner(samples))


@pytest.mark.parametrize(
    ("noise", "shares"),
    [(DELETING, True), *((Noise.uniform(add=add, delete=0.3), False) for add in (0.15, 0.4))],
)
@pytest.mark.parametrize("built_in", [True, False])
def test_the_pilot_chooses_between_the_dense_kernels_and_sharing(noise, shares, built_in, scored):
    graph = MOLECULE.replace(edge_features=None)
    model = models.PyG(Net(nn.GIN(3, 64, 3, 8)))
    if built_in:
        model = models.GIN(epochs=1).fit([graph, graph.replace(y=1)])
    samples = noise.sample(graph, 2_048, seed=0)
    found, _ = scores(model, samples, [noise.sample(graph, 8, seed=0)])
    assert (2_048 in scored) == shares
    assert near(found, model(samples))


@pytest.mark.parametrize(("add", "shares"), [(0, True), (0.4, False)])
def test_dense_noise_is_left_to_the_module(add, shares, scored):
    graph, module = MOLECULE.replace(edge_features=None), Net(nn.GAT(3, 8, 3))
    noise = Noise.uniform(add=add, delete=0.3)
    samples = noise.sample(graph, 2_048, seed=0)
    found, _ = scores(models.PyG(module), samples, [noise.sample(graph, 16, seed=0)])
    assert (2_048 in scored) == shares
    assert near(found, own_scores(module, samples))


def test_the_least_of_no_arcs_is_a_positive_zero():
    def body(m, data):
        lengths, targets = data.edge_attr[:, :1].abs(), data.edge_index[1]
        least = utils.scatter(lengths, targets, 0, data.x.size(0), "min")
        return m.read(m.embed(data.x) * (1 / least).clamp(-5, 5), data)

    check(Net(body=body, embed=torch.nn.Linear(3, 8)), [MOLECULE])


def test_variants_are_shared_too_whatever_features_the_attacker_gives_them(tables):
    torch.manual_seed(0)
    module = undecided(deep(), DELETING)
    spread = np.ptp(own_scores(module, DELETING.sample(MOLECULE, 64, seed=0)))
    module.head.bias.data[0] += 0.7 * float(spread)
    values = np.unique(MOLECULE.edge_features, axis=0)
    found = [
        Verified(models.PyG(module, fast=fast)).certify(MOLECULE, budget=2, edge_values=values)[0]
        for fast in (True, False)
    ]
    verdicts = [[each.check(flips).verdict for flips in (1, 2)] for each in found]
    assert verdicts[0] == verdicts[1] == ["proven", "broken"]
    assert max(table.count for table in tables) > 500


def test_an_error_of_the_module_is_shown_as_its_own():
    def body(m, data):
        degrees = torch.zeros_like(data.batch).index_add(
            0, data.edge_index[1], data.kind[data.edge_index[0]] * 0 + 1
        )
        return m.read(m.table(degrees), data)

    model = models.PyG(Net(body=body, table=torch.nn.Embedding(5, 8)))
    samples = DELETING.sample(twins(30, [(0, leaf) for leaf in range(1, 30)]), 200, seed=0)
    with model.prepared_to_vote([DELETING.sample(MOLECULE, 8, seed=0)], None) as running:
        assert "fast path)" in repr(running)
        with pytest.raises(Exception, match="Net raised IndexError"):
            running(samples)


def test_a_nan_in_one_message_reaches_the_scores():
    def body(m, data):
        x = (m.embed(data.x) * 0 + 0.5 - data.kind[:, None]).sqrt()
        return m.read(m.conv(x, data.edge_index), data)

    module = Net(
        nn.SAGEConv(W, 8, aggr="max", root_weight=False), body=body, embed=torch.nn.Linear(3, W)
    )
    plain, marked = (
        MOLECULE.replace(node_attrs={"kind": (np.arange(9) == at) * 1}) for at in (-1, 5)
    )
    samples = DELETING.sample(marked, 300, seed=0)
    found, path = scores(models.PyG(module), samples, [DELETING.sample(plain, 8, seed=0)])
    unknown = np.isnan(own_scores(module, samples))
    assert "fast path)" in path and 0 < unknown.mean() < 1
    assert np.array_equal(np.isnan(found), unknown)
