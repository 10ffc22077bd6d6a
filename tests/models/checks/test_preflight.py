import itertools
import time
import warnings

import numpy as np
import pytest

from graphcert import GraphCertError, GraphCertWarning, Noise, Smoothed, load, models
from graphcert._graphs.dataset import examined_dataset
from graphcert._noise.samples import unperturbed
from graphcert._tasks.graph_class import graph_reader
from graphcert._tasks.task import Preflight
from graphcert.models._adapters.users_model import as_model
from graphcert.models._model import Function
from tests.builders import random_graph, sparse_or_dense

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")

GRAPHS = [random_graph(9 + i % 3, seed=i) for i in range(6)]
NOISE = Noise.uniform(flip=0.1)
NOISES = [NOISE, Noise.uniform(delete=0.01), Noise.uniform(delete=1), Noise.uniform(flip=0)]


def check(model, noise=NOISE, graphs=GRAPHS, deterministic=True):
    how = Preflight(None, noise, deterministic, None, False)
    with graph_reader(as_model(model), examined_dataset(graphs), how):
        pass


def sizes(samples):
    return np.diff(samples.offsets).astype(float)


def scores(values):
    return np.column_stack([values, 12.5 - values])


def centred(samples):
    return scores(sizes(samples) - sizes(samples).mean())


def above_median(samples):
    return sizes(samples) > np.median(sizes(samples))


def by_first(samples):
    return scores(np.full(len(samples), sizes(samples)[0]))


def by_position(samples):
    return np.arange(len(samples)) % 2


def running_mean():
    seen = []

    def model(samples):
        seen.extend(sizes(samples))
        return scores(sizes(samples) - np.mean(seen))

    return model


def cached(key):
    answers = {}
    return lambda samples: answers.setdefault(key(samples), scores(sizes(samples)))


def largest_so_far():
    most = [0]

    def model(samples):
        most[0] = max(most[0], samples.num_nodes)
        return scores(sizes(samples) / most[0])

    return model


def as_labels(model):
    return lambda samples: model(samples).argmax(axis=1)


def noisy(scale, seed=0):
    random = np.random.default_rng(seed)
    return lambda samples: scores(sizes(samples) + scale * random.normal(size=len(samples)))


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: centred, "other samples in the call"),
        (lambda: above_median, "other samples in the call"),
        (lambda: by_first, "other samples in the call"),
        (lambda: by_position, "position"),
        (lambda: cached(lambda s: (len(s), s.num_nodes)), "caches"),
        (lambda: cached(lambda s: 0), "cached graph"),
        (running_mean, "state"),
        (largest_so_far, "after calls on other samples"),
        (lambda: noisy(0.5), "deterministic=False"),
        (lambda: as_labels(noisy(3)), "deterministic=False"),
        (lambda: lambda s: np.zeros((len(s) * s.num_nodes, 2)), "shape"),
    ],
)
def test_unsound_models_are_refused(make, cause, noise):
    with pytest.raises(GraphCertError, match=cause):
        check(make(), noise)


def test_a_random_tie_break_is_refused_where_one_vote_would_count_as_exact():
    random = np.random.default_rng(0)

    def model(samples):
        return 1 + sizes(samples)[:, None] + 1e-9 * random.random((len(samples), 2))

    with pytest.raises(GraphCertError, match="deterministic=False"):
        Smoothed(model, Noise.uniform(delete=1)).certify(GRAPHS)


def reusing_its_array(samples, out=np.empty((64, 2))):  # noqa: B008
    out[: len(samples)] = scores(sizes(samples))
    return out[: len(samples)]


def untrained_network(samples):
    random = np.random.default_rng(0)
    x = np.eye(3, dtype=np.float32)[samples.nodes.labels]
    for width in (32, 32, 2):
        weights = random.normal(size=(x.shape[-1], width)).astype(np.float32)
        x = samples.dense() @ np.maximum(x, 0) + x
        x = (x.reshape(-1, x.shape[-1]) @ weights).reshape(len(samples), -1, width)
    return x.sum(axis=1)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(
    "model",
    [
        untrained_network,
        reusing_its_array,
        lambda s: ["few" if size < 6 else "many" for size in sizes(s)],
        lambda s: scores(sizes(s)) * (1 + 1e-7 * len(s)) + 1e-6 * np.arange(len(s))[:, None],
        lambda s: np.column_stack([np.log(sizes(s)), np.ones(len(s))]),
    ],
)
def test_sound_models_pass(model, noise):
    check(model, noise)
    check(model, noise, deterministic=False)


def test_a_model_need_not_answer_on_graphs_that_the_noise_does_not_draw():
    check(lambda s: [100 // int(size) for size in sizes(s)])


def test_a_declared_random_model_passes_if_each_vote_draws_afresh():
    for seed, scale in itertools.product(range(10), (0.01, 3, 100)):
        model = noisy(scale, seed)
        check(model, graphs=GRAPHS[:1], deterministic=False)
        check(as_labels(model), graphs=GRAPHS[:1], deterministic=False)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda s, r=np.random.default_rng(0): scores(sizes(s) + r.normal()), "one random draw"),  # noqa: B008
        (lambda s: noisy(1)(s), "same random draws"),
        (centred, "other samples in the call"),
        (lambda s, f=noisy(0.1): f(s) + centred(s), "other samples in the call"),  # noqa: B008
    ],
)
def test_declaring_a_model_random_excuses_nothing_else(model, cause):
    with pytest.raises(GraphCertError, match=cause):
        check(model, deterministic=False)


def test_all_problems_are_listed_at_once():
    class Flawed(Function):
        def unsound_parts(self):
            return ["Layer 1 is odd. Mend it."]

    with pytest.raises(GraphCertError) as refusal:
        check(Flawed(lambda s, f=noisy(0.1): f(s) + centred(s)))  # noqa: B008
    starts = [line[:14] for line in str(refusal.value).splitlines()[1:]]
    assert starts == ["- Layer 1 is o", "- It gave diff", "- Its answer f"]


@pytest.mark.parametrize("noise", NOISES)
def test_a_model_that_ignores_edges_gets_a_warning(noise):
    with pytest.warns(GraphCertWarning, match="never reacted"):
        check(lambda s: scores(np.full(len(s), s.nodes.labels.sum())), noise)


def test_a_slow_model_gets_few_calls():
    calls = []

    def slow(samples):
        calls.append(len(samples))
        time.sleep(0.006 * len(samples))
        return scores(sizes(samples))

    check(slow)
    assert len(calls) <= 13
    assert sum(calls) <= 64


def test_built_ins_are_not_called(monkeypatch):
    model = models.WL().fit(sparse_or_dense(6))
    monkeypatch.setattr(model, "_scores", None)
    check(model)


def test_edge_features_are_shown_only_where_they_are_sound():
    graph = GRAPHS[0].replace(edge_features=GRAPHS[0].edges)

    def reader(samples):
        assert np.array_equal(samples.edge_features, samples.edges)
        read.append(len(samples))
        return scores(sizes(samples))

    read = []
    with pytest.raises(GraphCertError, match="add=0"):
        check(reader, graphs=[graph])
    assert not read
    check(reader, Noise.uniform(delete=0.3), [graph])
    assert max(read) == 64
    check(lambda samples: scores(sizes(samples)), graphs=[graph])


def test_probes_do_not_depend_on_erased_edges_and_keep_self_loops():
    def shown(graph):
        seen = []
        check(lambda s: seen.append(s.dense()) or scores(sizes(s)), NOISES[2], [graph])
        return seen[-1]

    a, b = (shown(g.replace(edges=[*g.edges, (1, 1)])) for g in (GRAPHS[0], GRAPHS[3]))
    assert np.array_equal(a[:4], b[:4])
    assert np.array_equal(a.diagonal(axis1=1, axis2=2), np.tile(np.eye(9)[1], (len(a), 1)))


@pytest.mark.parametrize(
    "stored",
    [
        lambda d, r: {"node_features": d},
        lambda d, r: {"node_labels": d},
        lambda d, r: {"node_attrs": {"centrality": d / (len(d) - 1)}},
        lambda d, r: {"node_features": np.column_stack([r, np.log1p(d)])},
        lambda d, r: {"node_features": np.eye(5)[np.minimum(d, 4)]},
        lambda d, r: {"node_features": np.column_stack([d + r, r])},
    ],
)
def test_stored_degrees_get_a_warning_unless_the_graphs_are_anchored(stored):
    graphs = [
        g.replace(**stored(unperturbed(g).dense(int)[0].sum(axis=0), g.node_labels)) for g in GRAPHS
    ]
    with pytest.warns(GraphCertWarning, match="computed from the clean edges"):
        check(lambda s: scores(sizes(s)), graphs=graphs)
    check(lambda s: scores(sizes(s)), graphs=[g.replace(anchored=True) for g in graphs])


@pytest.mark.parametrize("name", ["MUTAG", "ENZYMES.zip", "Letter-high.zip"])
def test_real_node_data_gets_no_warning(data, name):
    with warnings.catch_warnings(action="error", category=GraphCertWarning):
        check(lambda s: sizes(s) % 2 == 0, graphs=load(data / name))
