"""models.Sklearn and models.GraKeL, against the libraries used directly."""

import copy
import copyreg
import pickle
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import grakel
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from graphcert import Graph, GraphCertError, Noise, Smoothed, models
from graphcert._noise.samples import chunks, unperturbed
from graphcert._results.fingerprints import model_fingerprint
from tests.builders import random_graph

NOISE = Noise.uniform(flip=0.1)
GRAPHS = [random_graph(6, (0.3, 0.8)[i % 2], seed=i, y=(-1, 1)[i % 2]) for i in range(12)]
TRUTH = [graph.y for graph in GRAPHS]
SAMPLES = Noise.uniform(flip=0.4).sample(GRAPHS[0], 12, seed=0)


def triangles(matrices):
    return matrices[:, *np.triu_indices(6, 1)]


def fitted(estimator):
    return estimator.fit(triangles(np.vstack([unperturbed(g).dense() for g in GRAPHS])), TRUTH)


def test_sklearn_votes_as_the_estimator_predicts():
    estimator = fitted(make_pipeline(StandardScaler(), SVC()))
    expected = estimator.predict(triangles(SAMPLES.dense()))
    assert set(expected) == {-1, 1}
    assert np.array_equal(models.Sklearn(estimator)(SAMPLES), expected)
    run = Smoothed(models.Sklearn(estimator), NOISE).certify(GRAPHS, samples=300, seed=0)
    assert run.accuracy > 0.9


def test_sklearn_takes_sparse_features_and_they_count_in_its_fingerprint():
    estimator = fitted(LogisticRegression())
    plain = models.Sklearn(estimator)
    own = models.Sklearn(estimator, lambda s: sparse.csr_array(triangles(s.dense())))
    assert np.array_equal(own(SAMPLES), plain(SAMPLES))
    others = (own, models.Sklearn(fitted(LogisticRegression(C=2))))
    assert model_fingerprint(plain) == model_fingerprint(pickle.loads(pickle.dumps(plain)))
    assert model_fingerprint(plain) not in map(model_fingerprint, others)


def test_the_ready_made_features_hold_both_directions_and_no_loops():
    samples = unperturbed(Graph(3, [(0, 2), (1, 1), (2, 1)], directed=True))
    assert models.Sklearn.upper_triangle(samples).tolist() == [[0, 1, 0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: models.Sklearn(SVC()), "not fitted"),
        (lambda: models.Sklearn(Ridge()), "not fitted"),
        (
            lambda: Smoothed(models.Sklearn(fitted(Ridge())), NOISE).certify(GRAPHS),
            "certify_values",
        ),
        (lambda: models.Sklearn(SVC), "not a fitted classifier"),
        (lambda: models.Sklearn(fitted(SVC()), np.ones((2, 2))), "must be a function"),
        (lambda: models.Sklearn(fitted(SVC()))(unperturbed(random_graph(5))), "15 features"),
        (lambda: models.GraKeL(SVC(), SVC()), "not a GraKeL kernel"),
        (lambda: models.GraKeL(grakel.VertexHistogram(), SVC())(SAMPLES), "not fitted"),
        (lambda: adapter(grakel.VertexHistogram(), node_labels="degrees"), "node_labels must"),
        (lambda: adapter(grakel.EdgeHistogram(), edge_labels=True), "needs edge features"),
    ],
)
def test_misuse_is_explained(use, cause):
    with pytest.raises(GraphCertError, match=cause):
        use()


class Rows:
    """A classifier that shows the kernel matrix that it is given."""

    def fit(self, matrix, y):
        self.n_features_in_ = matrix.shape[1]

    def predict(self, matrix):
        return matrix


def adapter(kernel, graphs=GRAPHS, **options):
    return models.GraKeL(kernel, Rows(), **options).fit(graphs)


def by_hand(samples):
    labels = dict(enumerate(samples.nodes.labels.tolist()))
    return [[matrix, labels] for matrix in samples.dense(int)]


def nspd():
    return grakel.NeighborhoodSubgraphPairwiseDistance(r=1, d=2, normalize=True)


KERNELS = {
    "wl": lambda: grakel.WeisfeilerLehman(n_iter=2, normalize=True),
    "paths": lambda: grakel.ShortestPath(normalize=True),
    "nspd": nspd,
    "graphlets": lambda: grakel.GraphletSampling(k=3, normalize=True),
    "sampled": lambda: grakel.GraphletSampling(k=4, sampling={"n_samples": 8}, normalize=True),
    "wrapped": lambda: grakel.GraphKernel({"name": "GR", "k": 3, "sampling": {"n_samples": 8}}),
}


def test_a_kernel_that_the_user_fitted_votes_as_it_does_directly_and_is_left_alone():
    kernel = KERNELS["wl"]()
    matrix = kernel.fit_transform([by_hand(unperturbed(graph))[0] for graph in GRAPHS])
    svm, before = SVC(kernel="precomputed", C=10).fit(matrix, TRUTH), cloudpickle.dumps(kernel)
    model = models.GraKeL(kernel, svm)
    fingerprint, votes = model_fingerprint(model), model(SAMPLES)
    assert cloudpickle.dumps(kernel) == before
    assert np.array_equal(votes, svm.predict(kernel.transform(by_hand(SAMPLES))))
    assert model_fingerprint(model) == fingerprint != model_fingerprint(adapter(nspd()))


@pytest.mark.parametrize("name", KERNELS)
def test_rows_depend_on_no_batch_mate_earlier_call_or_copy(name):
    model = adapter(KERNELS[name]())
    rows = model(SAMPLES)
    assert len(np.unique(rows, axis=0)) > 1
    np.testing.assert_allclose(rows, np.vstack([model(one) for one in chunks(SAMPLES, 1)]))
    np.testing.assert_allclose(rows, cloudpickle.loads(cloudpickle.dumps(model))(SAMPLES))


@pytest.mark.parametrize("n", [0, 1, 5])
@pytest.mark.parametrize("name", KERNELS)
def test_an_edgeless_graph_votes(name, n):
    rows = adapter(KERNELS[name]())(Noise.uniform(delete=1).sample(random_graph(n), 3))
    assert rows.shape == (3, len(GRAPHS))
    assert np.isfinite(rows).all()


def test_isolated_nodes_count():
    graphs = [Graph(4, [(0, 1)], y=0), Graph(2, [(0, 1)], y=1)]
    model = adapter(grakel.VertexHistogram(), graphs, node_labels="stored")
    assert model(unperturbed(graphs[0])).tolist() == [[16, 8]]


def test_degrees_are_those_of_the_sample():
    bare = [graph.replace(node_labels=None) for graph in GRAPHS]

    def histograms(samples):
        return np.array([np.bincount(a.sum(axis=0), minlength=6) for a in samples.dense(int)])

    expected = histograms(SAMPLES) @ np.vstack([histograms(unperturbed(g)) for g in GRAPHS]).T
    for labels in ("degree", lambda matrix, nodes: matrix.sum(axis=0)):
        assert np.array_equal(
            adapter(grakel.VertexHistogram(), node_labels=labels)(SAMPLES), expected
        )
    samples = Noise.uniform(flip=0.4).sample(bare[0], 12, seed=0)
    assert np.array_equal(adapter(grakel.VertexHistogram(), bare)(samples), expected)


def test_edge_labels_go_both_ways_and_need_noise_that_adds_no_edge():
    path = [(0, 1), (1, 2)]
    graphs = [Graph(3, path, edge_features=np.eye(2)[[0, y]], y=y) for y in (0, 1)]
    model = adapter(grakel.EdgeHistogram(), graphs, edge_labels=True)
    assert model(unperturbed(graphs[0])).tolist() == [[16, 8]]
    with pytest.raises(GraphCertError, match="add=0"):
        Smoothed(model, NOISE).certify(graphs, samples=10)


def test_threads_do_not_share_a_kernel():
    model = adapter(nspd())
    blocks = [NOISE.sample(graph, 4, seed=0) for graph in GRAPHS[:6]]
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_allclose(list(threads.map(model, blocks)), list(map(model, blocks)))


@pytest.mark.slow
def test_a_kernel_that_pickle_refuses_votes_in_worker_processes():
    model = models.GraKeL(KERNELS["graphlets"](), SVC(kernel="precomputed")).fit(GRAPHS)
    with pytest.raises((pickle.PicklingError, AttributeError)):
        pickle.dumps(model.kernel)
    a, b = (
        Smoothed(model, NOISE).certify(GRAPHS[:2], samples=50, seed=0, workers=w) for w in (1, 2)
    )
    assert [c.votes for c in a] == [c.votes for c in b]
    assert [c.prediction for c in a] == TRUTH[:2]


@pytest.mark.parametrize("name", ["graphlets", "wrapped"])
def test_graphlets_are_copied_without_a_reducer_for_the_whole_process(name):
    fitted = adapter(KERNELS[name]())
    model = models.GraKeL(fitted.kernel, fitted.classifier)
    for twin in (copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(twin(SAMPLES), fitted(SAMPLES))
    assert not [kind for kind in copyreg.dispatch_table if "bliss" in str(kind.__module__)]
