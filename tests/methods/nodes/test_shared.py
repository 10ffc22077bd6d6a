"""One attack on all targets: never above the best that brute force finds, and how runs keep it."""

import json
from itertools import combinations

import numpy as np
import pytest
from matplotlib.figure import Figure

from graphcert import (
    Evaluation,
    FeatureRegion,
    Graph,
    GraphCertError,
    GraphCertWarning,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Run,
    Smoothed,
    Verified,
    evaluate,
    load,
    load_run,
    models,
    pairs,
    plots,
    table,
    verify,
)
from graphcert._methods.partition.parts import node_hashes, pair_parts
from graphcert._threats.pairs import fields
from graphcert._threats.pairs.flips import flipped
from graphcert.models._model import Model
from tests.builders import all_pairs, communities, random_graph, write_npz
from tests.runs import flat

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")


class Sums(Model):
    """Whole numbers, summed along arcs so many times. It feels every arc that it can reach."""

    def __init__(self, hops, *, both_ways=False, tells=True):
        self.hops, self.both_ways, self.tells = hops, both_ways, tells

    def on(self, adjacency, x):
        arcs = adjacency + adjacency.swapaxes(1, 2) if self.both_ways else adjacency
        x = np.tile(x, (len(arcs), 1))
        for _ in range(self.hops):
            x = x + np.einsum("suv,su->sv", arcs, x)
        return (x > 0) * 1

    def __call__(self, samples):
        x = samples.nodes.features[:, 0].astype(int)
        return np.eye(2)[self.on(samples.dense().astype(int), x)]

    def reach(self):
        return self.hops if self.tells else None

    def reads_arcs_out(self):
        return self.both_ways


class World:
    """A tiny graph. A state has a flag for each of its pairs."""

    def __init__(self, n, seed, directed, degree=1.6):
        self.x = np.random.default_rng(seed).integers(-9, 10, n)
        density = degree / n / (1 + 0.3 * directed)
        self.graph = random_graph(
            n, density, seed=seed, directed=directed, labels=0, node_features=self.x[:, None] * 1.0
        )
        self.pairs = np.array(all_pairs(n, directed))
        edges = set(map(tuple, self.graph.edges.tolist()))
        self.clean = np.array([tuple(pair) in edges for pair in self.pairs.tolist()])

    def answers(self, model, states):
        adjacency = np.zeros((len(states), *[self.graph.num_nodes] * 2), int)
        adjacency[:, *self.pairs.T] = states
        return model.on(adjacency | adjacency.swapaxes(1, 2) * (not self.graph.directed), self.x)

    def attacks(self, budget):
        """The clean state comes first."""
        most = {kind: budget.get(kind, 0) + budget.get("any", 0) for kind in ("add", "delete")}
        total = sum(n for key, n in budget.items() if "/" not in key)
        allowed = np.flatnonzero(np.where(self.clean, most["delete"], most["add"]))
        chosen = [each for n in range(total + 1) for each in combinations(allowed, n)]
        flips = np.zeros((len(chosen), len(self.pairs)), bool)
        for row, each in zip(flips, chosen, strict=True):
            row[list(each)] = True
        kinds = {"add": flips & ~self.clean, "delete": flips & self.clean, "any": flips}
        ends = (self.pairs[:, :, None] == np.arange(self.graph.num_nodes)).sum(axis=1)
        kept = np.ones(len(flips), bool)
        for kind, own in kinds.items():
            kept &= own.sum(axis=1) <= most.get(kind, total)
            kept &= (own @ ends).max(axis=1) <= budget.get(f"{kind}/node", total)
        return flips[kept] ^ self.clean

    def compare(self, classifier, answers, budget, /, **options):
        """The bound, the accuracy under the best attack, and that if each node had its own."""
        after = answers(self.attacks(budget))
        right = after == after[0]
        graph = self.graph.replace(node_y=after[0])
        nodes = range(graph.num_nodes)
        run = classifier.certify_nodes(graph, nodes, shared=budget, workers=1, **options)
        assert run.shared_accuracy <= right.mean(axis=1).min()
        return run.shared_accuracy, right.mean(axis=1).min(), right.all(axis=0).mean()


BUDGETS = [
    {"delete": 1},
    {"delete": 3},
    {"add": 1},
    {"add": 2},
    {"any": 2},
    {"add": 1, "delete": 2},
    {"delete": 3, "delete/node": 1},
    {"any": 2, "any/node": 1},
]
MODELS = [(False, Sums(1)), (False, Sums(2)), (True, Sums(1)), (True, Sums(2)), (True, Sums(3))]
MODELS += [(True, Sums(2, both_ways=True)), (False, Sums(1, tells=False))]


@pytest.mark.slow
@pytest.mark.parametrize(("directed", "model"), MODELS)
def test_verification_against_the_best_attack(directed, model):
    found = []
    for seed in range(24):
        world, shared = World(8, seed, directed), BUDGETS[seed % 8]
        # Some verify other kinds of flip than the attack has, or under tighter limits.
        own = [shared, {"delete": 2}, {"any": 1}, {"delete": 2, "delete/node": 1}][seed // 7]

        def answers(states, world=world):
            return world.answers(model, states)

        found.append(world.compare(Verified(model), answers, shared, budget=own))
    bound, best, anew = np.array(found).T
    assert (bound == best).any()
    assert (bound > anew).any() == model.tells


@pytest.mark.slow
@pytest.mark.parametrize("by", ["pairs", "nodes"])
@pytest.mark.parametrize(("directed", "model"), MODELS)
def test_a_partition_against_the_best_attack(directed, model, by):
    found, parts = [], 3
    for seed in range(16):
        world = World(8, seed, directed, degree=2.5)
        hashes = node_hashes(world.graph, 0)[world.pairs]
        if by == "pairs":
            home = pair_parts(*hashes.T, directed, parts)
            shown = [[home == part] * 8 for part in range(parts)]
        else:
            shown = [
                [((hashes % parts == part) | (world.pairs == v)).all(axis=1) for v in range(8)]
                for part in range(parts)
            ]

        def answers(states, world=world, shown=shown):
            votes = [
                [world.answers(model, states & m)[:, v] for v, m in enumerate(p)] for p in shown
            ]
            return (np.mean(votes, axis=0).T > 0.5) * 1

        found.append(
            world.compare(Partitioned(model, parts=parts, by=by), answers, BUDGETS[seed % 8])
        )
    assert np.max(found, axis=0)[0] > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(("add", "delete"), [(0, 0.7), (0.2, 0.5)])
@pytest.mark.parametrize(("directed", "model"), MODELS[:4] + MODELS[5:6])
def test_smoothing_against_the_best_attack(directed, model, add, delete):
    found, law = [], np.array([[1 - add, add], [delete, 1 - delete]])
    for seed in range(8):
        world = World(4 if directed else 6, seed, directed)
        bits = len(world.pairs)
        places = 1 << np.arange(bits)[::-1]
        chances = world.answers(model, np.arange(1 << bits)[:, None] & places > 0)
        chances = chances.reshape(*[2] * bits, -1)
        for bit in range(bits):
            chances = np.moveaxis(np.tensordot(law, chances, (1, bit)), 0, bit)

        def answers(states, chances=chances, places=places):
            return (chances.reshape(2 ** len(places), -1)[states @ places] > 0.5) * 1

        smoothed = Smoothed(model, Noise.uniform(add=add, delete=delete))
        found.append(world.compare(smoothed, answers, BUDGETS[seed], samples=2000, seed=seed))
    assert np.max(found, axis=0)[0] >= 0.5


def paths(count, length, **options):
    """Each starts at a node that the others outweigh, unless its first edge is gone."""
    edges = [(u + 1, u) for u in range(count * length) if (u + 1) % length]
    x = np.where(np.arange(count * length) % length, 5.0, -1)[:, None]
    graph = Graph(count * length, edges, node_features=x, node_y=[1] * len(x), **options)
    return graph, range(0, count * length, length)


@pytest.mark.parametrize(
    ("shared", "directed", "kept"),
    [
        (0, False, 6),
        ({"delete": 2}, False, 4),
        ({"delete": "25%"}, True, 3),
        # An edge has two ends that feel it, and an arc one.
        ({"add": 2}, False, 2),
        ({"add": 2}, True, 4),
        ({"delete/node": 1}, False, 0),
    ],
)
def test_targets_that_lie_apart_take_a_flip_each(shared, directed, kept):
    graph, nodes = paths(6, 3, directed=directed)
    run = Verified(Sums(2)).certify_nodes(graph, nodes, budget={"delete": 1}, shared=shared)
    assert run.certified_accuracy({"delete": 1}) == 0
    assert run.shared_accuracy == kept / 6


def test_flips_outside_the_budgets_regions_or_in_erased_ones_count_for_nothing():
    graph, nodes = paths(6, 2, node_attrs={"open": np.arange(12) < 4})
    regions = [Region("open", pairs.touching(open=True)), Region("other")]
    run = Verified(Sums(1), regions).certify_nodes(
        graph, nodes, budget=0, shared={"open.delete": 5}
    )
    assert run.shared_accuracy == 4 / 6
    noise = Noise([Region("open", pairs.touching(open=True), delete=1), Region("other")])
    run = Smoothed(Sums(1), noise).certify_nodes(
        graph, nodes, shared={"open": 9, "other.delete": 1}
    )
    assert (run.accuracy, run.shared_accuracy) == (4 / 6, 3 / 6)


def test_an_added_edge_brings_flips_that_lie_in_no_clean_field():
    """Each target takes two flips: an arc from node 4, and one deletion that serves them all."""
    x = np.array([-1.0, -1, -1, -1, 0, 9, -9])[:, None]
    graph = Graph(7, [(5, 4), (6, 4)], directed=True, node_features=x, node_y=[0] * 7)
    links = [(4, target) for target in range(4)]
    verified = Verified(Sums(2), [Region("links", pairs.listed(links)), Region("other")])
    budget = {"links.add": 4, "other.delete": 1}
    run = verified.certify_nodes(graph, range(4), budget=budget, shared=budget)
    assert run.to_frame()["radius_in_budget"].tolist() == [1] * 4
    assert verified.predict_nodes(flipped(graph, np.array([*links, (6, 4)])), range(4)) == [1] * 4
    assert run.shared_accuracy == 0


def test_fields_too_large_to_list_count_as_broken(monkeypatch):
    graph, nodes = paths(6, 3)
    options = {"budget": 0, "shared": {"delete": 1}}
    monkeypatch.setattr(fields, "_MOST_ENTRIES", 8)
    assert Verified(Sums(2)).certify_nodes(graph, nodes, **options).shared_accuracy == 3 / 6
    monkeypatch.setattr(fields, "_MOST_STEPS", 0)
    monkeypatch.setattr(fields, "_LEAST_STEPS_EACH", 0)
    assert Verified(Sums(2)).certify_nodes(graph, nodes, **options).shared_accuracy == 0


def test_noise_that_adds_edges_puts_every_pair_in_the_field():
    """Node 0 has no edge. It reads the far edge only through those that the noise adds."""
    graph = Graph(3, [(1, 2)], node_features=[[-1.0], [0], [9]], node_y=[0] * 3)
    shared = {"far.delete": 1}
    for add, kept in ((0, 1), (0.01, 0)):
        far = Region("far", pairs.listed([(1, 2)]))
        smoothed = Smoothed(Sums(2), Noise([far, Region("other", add=add, delete=0.5)]))
        run = smoothed.certify_nodes(graph, [0], samples=500, seed=0, shared=shared)
        assert (run.accuracy, run.shared_accuracy) == (1, kept)
        assert ("gains nothing" in flat(run)) == bool(add)


@pytest.mark.parametrize(
    ("samples", "alone", "together"), [(12, 0, 0), (13, 1, 0), (22, 1, 0), (23, 1, 1)]
)
def test_smoothing_divides_alpha_among_the_targets(samples, alone, together):
    """Every vote agrees, so the bound is alpha ** (1 / samples). A deletion needs 0.6875."""
    graph = Graph(50, [(0, 1)], node_features=np.ones((50, 1)), node_y=[1] * 50)
    smoothed = Smoothed(Sums(1, tells=False), Noise.uniform(delete=0.625))
    run = smoothed.certify_nodes(graph, range(50), samples=samples, seed=0, shared={"delete": 1})
    assert (run.certified_accuracy({"delete": 1}), run.shared_accuracy) == (alone, together)
    assert "alpha is divided" in flat(run)


def test_a_test_that_stops_early_divides_the_alpha_of_its_look():
    graph = Graph(50, [(0, 1)], node_features=np.ones((50, 1)), node_y=[1] * 50)
    smoothed, goal = Smoothed(Sums(1), Noise.uniform(delete=0.6)), {"delete": 1}
    run = smoothed.certify_nodes(graph, range(50), samples=5000, until=goal, shared=goal)
    alone, together = run[0]._proof, run[0]._proof.among(50)
    assert run[0].samples < 5000 and run.shared_accuracy == 1
    assert (together.p_lower / alone.p_lower) ** run[0].samples == pytest.approx(1 / 50)


def best_accuracy(model, graph, flips):
    states = [[], *([pair] for pair in flips)]
    graphs = (flipped(graph, np.array(each, int).reshape(-1, 2)) for each in states)
    return min(np.mean(model(each) == graph.node_y) for each in graphs)


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("kind", ["SGC", "GCNConv", "SAGEConv", "against the arcs"])
def test_the_reach_of_real_models(kind, directed):
    """With no radius, the bound rests on the fields alone."""
    kept = []
    for seed in range(3):
        x = np.random.default_rng(seed).normal(size=(14, 3)).astype(np.float32)
        graph = random_graph(14, 0.1, seed=seed, directed=directed, labels=0, node_features=x)
        model, answers = real_model(kind, graph.replace(node_y=np.arange(14) % 3), seed)
        graph = graph.replace(node_y=answers(graph))
        for key, flips in (("delete", graph.edges), ("any", all_pairs(14, directed))):
            run = Verified(model).certify_nodes(graph, range(14), budget=0, shared={key: 1})
            assert run.shared_accuracy <= best_accuracy(answers, graph, flips)
            kept.append(run.shared_accuracy)
        assert not directed or run.settings.shared.both_ways == (
            kind in ("SGC", "against the arcs")
        )
    assert max(kept) > 0.4


def real_model(kind, graph, seed):
    if kind == "SGC":
        sgc = models.SGC(hops=1).fit_nodes(graph, range(graph.num_nodes))
        return sgc, lambda g: sgc(Noise.uniform().sample(g, 1))[0].argmax(axis=1)
    torch, pyg = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.nn")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            layer = getattr(pyg, kind, pyg.SAGEConv)
            flow = {"flow": "target_to_source"} if " " in kind else {}
            self.first, self.second = layer(3, 8, bias=False), layer(8, 3, bias=False, **flow)

        def forward(self, x, edge_index):
            return self.second(self.first(x, edge_index).relu(), edge_index)

    torch.manual_seed(seed)
    net = Net().eval()

    def answers(graph):
        arcs = graph.edges if graph.directed else np.vstack([graph.edges, graph.edges[:, ::-1]])
        return net(torch.tensor(graph.node_features), torch.tensor(arcs.T)).argmax(1).numpy()

    return net, answers


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*experimental code")
def test_against_prbcd_on_cora(data):
    torch, pyg = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.nn")
    from torch_geometric.contrib.nn import PRBCDAttack

    cora = load(data / "cora_ml.npz", directed=False)[0]
    train, _, test = cora.split_nodes(per_class=40, seed=0)
    words = cora.node_features
    x = np.asarray(words @ np.random.default_rng(0).normal(size=(words.shape[1], 128)), np.float32)
    cora, test = cora.replace(node_features=x), test[:600]
    x, y = torch.tensor(x), torch.tensor(cora.node_y.astype(int))
    arcs = torch.tensor(np.vstack([cora.edges, cora.edges[:, ::-1]]).T)

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = pyg.GCNConv(128, 16), pyg.GCNConv(16, 7)

        def forward(self, x, edge_index, edge_weight=None):
            hidden = self.first(x, edge_index, edge_weight).relu()
            return self.second(hidden, edge_index, edge_weight)

    torch.manual_seed(0)
    optimiser = torch.optim.Adam((net := Net()).parameters(), 0.02, weight_decay=5e-3)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(net(x, arcs)[train], y[train]).backward()
        optimiser.step()
    attack = PRBCDAttack(net.eval(), block_size=20_000, epochs=25, epochs_resampling=15, log=False)
    for share, flips in (("0.05%", 4), ("0.1%", 8)):
        changed, made = attack.attack(x, arcs, y, flips, torch.tensor(test))
        attacked = (net(x, changed).argmax(1) == y)[test].double().mean().item()
        run = Verified(net).certify_nodes(cora, test, budget=1, shared=share)
        assert made.shape[1] <= flips
        assert 0 < run.shared_accuracy <= attacked < run.accuracy


# Runs that have one.

GRAPH = communities(300, node_ids=[f"n{i}" for i in range(300)], name="town")
GRAPH = GRAPH.replace(edges=GRAPH.edges[::3])
TRAIN, _, TEST = GRAPH.split_nodes(per_class=30, seed=0)
SHARED = {"delete": "1%"}


@pytest.fixture(scope="module")
def partitioned():
    return Partitioned(models.SGC(hops=1), parts=3).fit_nodes(GRAPH, TRAIN)


@pytest.fixture(scope="module")
def run(partitioned):
    return partitioned.certify_nodes(GRAPH, TEST, shared=SHARED, baselines=TRAIN)


def test_every_output_tells_the_shared_budget_from_the_others(run, partitioned):
    assert run.certified_accuracy(SHARED) < run.shared_accuracy < run.accuracy
    row = next(line for line in str(run).splitlines() if "at delete=1%, shared " in line)
    assert row.endswith(
        f"{run.shared_accuracy:.3f}  {max(run.baselines.values()):.3f}  below the floor"
    )
    assert "delete=1%, shared, is against one attack of 2 flips on all the nodes" in flat(run)
    assert str(run).count("anew") == 1
    header, *_, last = table(run, "csv").splitlines()
    assert "for each node anew" in header
    assert last.startswith(f'"delete=1%, shared by all nodes",{run.shared_accuracy},')
    assert "class a" in table([run, partitioned.certify_nodes(GRAPH, TEST)], by_class=True)
    assert "shared by all nodes" in run._repr_html_()
    twice = Evaluation([run, run])
    assert twice.shared_accuracy == run.shared_accuracy
    assert f"{run.shared_accuracy:.3f} ± 0.000" in str(twice)


@pytest.mark.slow
def test_the_figure_is_of_the_whole_run_alone(run, partitioned, tmp_path):
    by_hand = Run(list(run)[:5], settings=run.settings)
    others = Run([run[0]] * len(run), settings=run.settings)
    (assigned := Run(others)).settings = run.settings
    for each in (others, assigned):
        with pytest.raises(GraphCertError, match="no shared accuracy"):
            _ = each.shared_accuracy
    assigned.save(tmp_path)
    for part in (
        run[:5],
        run[:],
        load_run(tmp_path),
        by_hand,
        partitioned.certify_nodes(GRAPH, TEST),
    ):
        with pytest.raises(GraphCertError, match="no shared accuracy"):
            _ = part.shared_accuracy
        assert "shared" not in str(part)
    other = partitioned.certify_nodes(GRAPH, TEST, shared=1)
    with pytest.raises(GraphCertError, match="different shared budgets"):
        _ = Evaluation([run, other]).shared_accuracy


def test_without_classes_it_counts_the_answers_that_stay(partitioned):
    run = partitioned.certify_nodes(GRAPH.replace(node_y=None), TEST, shared=SHARED)
    assert "certified at delete=1%, shared" in str(run)
    with pytest.raises(GraphCertError, match="has a label"):
        _ = run.shared_accuracy


@pytest.mark.slow
def test_it_is_stored_resumed_and_derived_again(run, partitioned, tmp_path):
    def again(shared=SHARED):
        return partitioned.certify_nodes(GRAPH, TEST, shared=shared, out=tmp_path / "run")

    def change(**fields):
        path = tmp_path / "run/run.json"
        header = json.loads(path.read_text())
        path.write_text(json.dumps(header | {"shared": header["shared"] | fields}))

    run.save(tmp_path / "saved")
    figures = [again(), load_run(tmp_path / "run"), again(), load_run(tmp_path / "saved")]
    assert {each.shared_accuracy for each in figures} == {run.shared_accuracy}
    assert "shared by all nodes" in (tmp_path / "run/report.html").read_text()
    lines = (tmp_path / "run/certificates.jsonl").read_bytes()
    fresh = partitioned.certify_nodes(GRAPH, TEST, shared={"delete": 1}).shared_accuracy
    assert again({"delete": 1}).shared_accuracy == fresh > run.shared_accuracy
    assert load_run(tmp_path / "run").shared_accuracy == fresh
    assert "at delete=1, shared" in (tmp_path / "run/report.html").read_text()
    assert again(None).settings.shared is load_run(tmp_path / "run").settings.shared is None
    assert "shared by all nodes" not in (tmp_path / "run/report.html").read_text()
    assert again().shared_accuracy == run.shared_accuracy
    assert (tmp_path / "run/certificates.jsonl").read_bytes() == lines
    assert "shared attack was not derived again" in str(verify(tmp_path / "run"))
    assert "shared attack was derived again" in str(verify(tmp_path / "run", data=GRAPH))

    change(kept=run.settings.shared.kept + 1, hops=0)
    assert "deriving that again" in verify(tmp_path / "run", data=GRAPH).problems[0]
    change(kept=len(run), hops=2)
    assert not verify(tmp_path / "run")
    with pytest.raises(GraphCertError, match="survive the shared attack"):
        load_run(tmp_path / "run")
    # A figure of other lines is dropped, and one that a crash left out is made up for.
    lines = tmp_path / "run/certificates.jsonl"
    lines.write_text("".join(lines.read_text().splitlines(keepends=True)[:-3]))
    assert again().shared_accuracy == run.shared_accuracy
    change(kept=None, targets=None)
    assert "shared" not in str(load_run(tmp_path / "run"))
    assert again().shared_accuracy == load_run(tmp_path / "run").shared_accuracy


@pytest.mark.slow
def test_evaluate_and_the_command(tmp_path, cli):
    graph = communities(90)
    write_npz(tmp_path / "town.npz", graph)
    options = {"task": "node", "per_class": 10, "seed": 0}
    done = evaluate(Partitioned(models.SGC(), parts=3), graph, shared={"delete": 1}, **options)
    words = "--undirected --task node --per-class 10 --seed 0 --method partition --parts 3 --json"
    found = json.loads(
        cli("certify", tmp_path / "town.npz", *words.split(), "--shared", "delete=1").out
    )
    assert found["budgets_spent"] == "on each node anew"
    assert found["shared"] == {
        "budget": "delete=1",
        "flips": 1,
        "accuracy": done.shared_accuracy,
        "floor": max(done.baselines.values()),
        "below_floor": done.shared_accuracy < max(done.baselines.values()),
    }


def test_what_is_refused(partitioned):
    for shared, message in (
        ("0.01%", "comes to no flip"),
        ({"nowhere": 1}, "not a region"),
        (-1, "whole number"),
    ):
        with pytest.raises(GraphCertError, match=message):
            partitioned.certify_nodes(GRAPH, TEST, shared=shared)
    for region, key in (
        (FeatureRegion(flip=0.1), "features"),
        (NodeRegion("n", drop=0.5), "n.delete"),
    ):
        smoothed = Smoothed(partitioned.model, Noise([Region("all", delete=0.5), region]))
        with pytest.raises(GraphCertError, match="can only flip edges"):
            smoothed.certify_nodes(GRAPH, TEST, shared={"delete": 1, key: 1})
    graphs = [random_graph(5, seed=i, y=i % 2) for i in range(10)]
    with pytest.raises(GraphCertError, match="one attack on many nodes"):
        evaluate(Verified(models.WL()), graphs, shared=1)
    with pytest.raises(GraphCertError, match="one attack on many nodes"):
        Verified(lambda samples: np.zeros(len(samples))).certify_values(graphs, budget=1, shared=1)


@pytest.mark.parametrize(
    ("budget", "shared", "advice"),
    [
        ({"delete": 2}, {"delete": 2}, None),
        ({"delete": 1}, {"delete": 3}, "delete=3"),
        ({"delete": 1}, {"any": 5}, "any=2"),
        ({"delete": 3, "delete/node": 1}, {"delete": "100%"}, "delete=6"),
        ({"delete": 1}, {"delete": 3, "delete/node": 2}, "delete=3,delete/node=2"),
    ],
)
def test_a_note_names_the_budget_to_verify(budget, shared, advice):
    graph, _ = paths(3, 3)
    run = Verified(Sums(1)).certify_nodes(graph, [2, 5], budget=budget, shared=shared)
    assert f"(--budget {advice})" in flat(run) if advice else "too low" not in flat(run)


def test_no_note_blames_the_budget_where_attacks_end_the_radii():
    options = {"budget": {"delete": 1}, "shared": {"delete": 2}}
    assert "too low" not in str(Verified(Sums(1)).certify_nodes(*paths(3, 2), **options))


def test_noise_that_adds_edges_is_warned_of_before_the_work():
    def model(samples):
        raise RuntimeError

    smoothed = Smoothed(model, Noise.uniform(add=0.01, delete=0.5))
    warned = pytest.warns(GraphCertWarning, match="gains nothing: the noise adds edges")
    with warned, pytest.raises((RuntimeError, GraphCertError)):
        smoothed.certify_nodes(*paths(3, 2), shared=1)


@pytest.mark.slow
def test_the_commands_default_budget_and_gates(tmp_path, cli):
    write_npz(tmp_path / "town.npz", GRAPH)

    def certify(words):
        usual = "--undirected --task node --per-class 10 --seed 0 --limit 12 --method verification"
        return cli("certify", tmp_path / "town.npz", *f"{usual} {words}".split())

    said = certify("--shared delete=5% --require shared:1%").out
    assert "delete=10 (" in said and "met: certified accuracy at delete=5%, shared, is" in said
    said = certify("--shared delete=1 --require delete=1%:1").out
    assert "FAILED: certified accuracy at delete=1%, on each node anew, is" in said
    assert "delete=1% (1% is 2 flips; " in said
    assert "Give --shared once" in certify("--shared delete=1 --shared add=1").err
    assert "there is none" in certify("--require shared:0.5").err


@pytest.mark.slow
def test_plots_say_that_a_budget_is_spent_anew(run):
    for plot in (plots.certified_accuracy, plots.compare):
        assert "on each node anew" in plot(run, ax=Figure().add_subplot()).get_xlabel()


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        ({"delete": 3, "any/node": 0}, "any/node=0 allows none of delete=3"),
        ({"add": 1, "delete": "50%", "delete/node": 0}, "allows none of delete=50%"),
        ({"delete": "0.1%", "add": 1}, "delete=0.1% comes to no flip"),
    ],
)
def test_a_key_that_allows_no_flip_is_refused(run, budget, message):
    with pytest.raises(GraphCertError, match=message):
        Verified(Sums(1)).certify_nodes(*paths(3, 2), budget=budget)
    with pytest.raises(GraphCertError, match=message):
        run.certified_accuracy(budget)


@pytest.mark.slow
@pytest.mark.parametrize("budget", [{"any": 2, "add/node": 0}, {"delete": 2, "add/node": 0}])
def test_a_limit_of_zero_may_bar_another_kind_of_flip(budget, tmp_path):
    run = Verified(Sums(1)).certify_nodes(*paths(3, 2), budget=budget, shared=budget, out=tmp_path)
    assert "add/node=0" in str(run) and (tmp_path / "report.html").exists()
