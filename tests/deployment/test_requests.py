"""For every proof and task: certify, save, load, and send odd and ordinary requests."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphcert import (
    Dataset,
    Graph,
    GraphCertError,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    load_defence,
    models,
    pairs,
)

pytest.importorskip("torch_geometric")
pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

N = 10
STRANGERS = pairs.touching(role="guest") | pairs.touching(verified=False)
NOISE = Noise([Region("strangers", STRANGERS, delete=1), Region("other", add=0.15, delete=0.7)])
BUDGET = {"strangers": 1, "other.delete": 1}
TASKS = ("class", "value", "tasks", "node")
PROOFS = ("verification", "partition", "smoothing")


def made(seed, directed):
    random, y = np.random.default_rng(seed), seed % 2
    possible = (
        itertools.permutations(range(N), 2) if directed else itertools.combinations(range(N), 2)
    )
    return Graph(
        N,
        [pair for pair in possible if random.random() < 0.15 + 0.6 * y],
        directed=directed,
        y=y,
        node_ids=[f"n{i}" for i in range(N)],
        node_labels=(random.random(N) < 0.3 + 0.4 * y).astype(int),
        node_attrs={
            "age": random.integers(20, 60, N),
            "role": ["guest", *["member"] * (N - 1)],
            "verified": np.arange(N) != 1,
        },
        node_y=np.arange(N) % 2,
    )


def for_task(graph, task):
    if task == "tasks":
        return graph.replace(y=None, targets={"dense": graph.y, "sparse": 1 - graph.y})
    return graph.replace(y=graph.num_edges / 7) if task == "value" else graph


class Case(NamedTuple):
    task: str
    graphs: Dataset
    # For each graph its certificates: of its tasks, of its nodes, or its one.
    certificates: list
    options: dict
    path: object


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    @functools.cache
    def certified(proof, task, directed):
        train = Dataset(for_task(made(seed, directed), task) for seed in range(4, 28))
        graphs = Dataset(for_task(made(seed, directed), task) for seed in range(4))
        model = (
            models.SGC()
            if task == "node"
            else models.WL(task="value" if task == "value" else "class")
        )
        how = {"noise": NOISE} if proof == "smoothing" else {}
        classifier, options = {
            "verification": (Verified(model, NOISE), {"budget": BUDGET}),
            "partition": (Partitioned(model, NOISE, parts=5), {}),
            "smoothing": (Smoothed(model, NOISE), {"samples": 2_000, "alpha": 1e-9, "seed": 0}),
        }[proof]
        taught, folder = (
            classifier if proof == "partition" else model,
            tmp_path_factory.mktemp("run"),
        )
        options |= {"workers": 1, "out": folder}
        if task == "node":
            edges = [(u, v) for u, v in graphs[1].edges.tolist() if u % 2 == v % 2]
            graphs = Dataset([graphs[1].replace(edges=edges, node_labels=graphs[1].node_y)])
            taught.fit_nodes(graphs[0], range(N), **how)
            certificates = [classifier.certify_nodes(graphs[0], range(N), **options)]
        else:
            taught.fit(train, **how)
            if task == "tasks":
                runs = classifier.certify_tasks(graphs, threshold=0.25, **options).values()
            else:
                runs = [
                    (classifier.certify if task == "class" else classifier.certify_values)(
                        graphs, **options
                    )
                ]
            certificates = list(zip(*runs, strict=True))
        voting = (
            {"samples": 8_000 if task == "value" else 1_000, "seed": 1}
            if proof == "smoothing"
            else {}
        )
        return Case(
            task, graphs, certificates, voting | {"workers": 1}, folder / "model.safetensors"
        )

    return certified


def answers(classifier, case, request):
    """None for a refusal."""
    try:
        if case.task == "node":
            return classifier.predict_nodes(request, range(N), **case.options)
        if case.task == "tasks":
            return [own for (own,) in classifier.predict_tasks(request, **case.options).values()]
        call = classifier.predict if case.task == "class" else classifier.predict_values
        return call(request, **case.options)
    except GraphCertError:
        return None


def attribute(name, change):
    return lambda g: g.replace(node_attrs={**g.node_attrs, name: change(g.node_attrs[name])})


def one_way(graph):
    data = graph.to_pyg()
    data.edge_index = data.edge_index[:, data.edge_index[0] <= data.edge_index[1]]
    return graph if graph.directed else data


def other_direction(graph):
    if graph.directed:
        return graph.replace(edges=np.unique(np.sort(graph.edges), axis=0), directed=False)
    return graph.replace(directed=True)


ORDINARY = {
    "as it is": lambda g: g,
    "through networkx": lambda g: g.to_networkx(),
    "without its class": lambda g: g.replace(y=None, targets=None, node_y=None),
    "columns in another order": lambda g: g.replace(
        node_attrs=dict(reversed(g.node_attrs.items()))
    ),
}
ODD = {
    "PyG data": lambda g: g.to_pyg(),
    "edges listed one way": one_way,
    "the other direction": other_direction,
    "positions for ids": lambda g: g.replace(node_ids=None),
    "labels as text": lambda g: g.replace(node_labels=g.node_labels.astype(str)),
    "labels as floats": lambda g: g.replace(node_labels=g.node_labels.astype(float)),
    "no labels": lambda g: g.replace(node_labels=None),
    "labels as a one-hot x": lambda g: g.replace(
        node_labels=None, node_features=np.eye(2)[g.node_labels]
    ).to_pyg(),
    "names in upper case": lambda g: g.replace(
        node_attrs={k.upper(): v for k, v in g.node_attrs.items()}
    ),
    "a column less": lambda g: g.replace(
        node_attrs={k: v for k, v in g.node_attrs.items() if k != "role"}
    ),
    "a column more": lambda g: g.replace(node_attrs={"height": np.arange(N) / 3, **g.node_attrs}),
    "flags as text": attribute("verified", lambda a: a.astype(str)),
    "flags as numbers": attribute("verified", lambda a: a.astype(int)),
    "a value in upper case": attribute("role", np.char.upper),
    "a value with a space": attribute("role", lambda a: np.char.add(a, " ")),
    "numbers as floats": attribute("age", lambda a: a.astype(np.float32)),
    "numbers as text": attribute("age", lambda a: a.astype(str)),
}


def attacked(graph, seed):
    """Within `BUDGET`: any flip at a stranger, and the deletion of one other edge."""
    random, edges = np.random.default_rng(seed), set(map(tuple, graph.edges.tolist()))
    others = sorted(edge for edge in edges if min(edge) > 1)
    flips = {(int(random.integers(2)), int(random.integers(2, N)))}
    flips |= {others[random.integers(len(others))]} if others else set()
    return graph.replace(edges=sorted(edges ^ flips))


def is_covered(case, certificate, answer, budget):
    if case.task == "value":
        low, high = certificate.interval(budget)
        return low <= answer <= high
    return answer == certificate.prediction or not certificate.certifies(budget)


# Each form once, of some graph, which is clean or attacked.
requests = st.integers(0, 2**32).map(
    lambda seed: [
        (index % 4, form, index if index % 3 else None)
        for form, index in zip(
            ORDINARY | ODD,
            np.random.default_rng(seed).integers(999, size=99).tolist(),
            strict=False,
        )
    ]
)


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("proof", PROOFS)
@settings(max_examples=2)
@given(sent=requests)
def test_every_request_gets_the_certified_answer_or_a_refusal(case, proof, task, directed, sent):
    own = case(proof, task, directed)
    assert any(
        np.isfinite(c.interval(BUDGET)).all() if task == "value" else c.certifies(BUDGET)
        for certificates in own.certificates
        for c in certificates
    )
    found = []
    for order in (sent, sorted(sent, key=lambda each: (each[2] or 0, each[1]))):
        deployed, got = load_defence(own.path).classifier, {}
        for index, form, seed in order:
            graph, certificates = (
                each[index % len(each)] for each in (own.graphs, own.certificates)
            )
            request = (ORDINARY | ODD)[form](graph if seed is None else attacked(graph, seed))
            got[index, form, seed] = given_ = answers(deployed, own, request)
            assert given_ is not None or form in ODD
            for certificate, answer in zip(certificates, given_ or (), strict=bool(given_)):
                assert is_covered(own, certificate, answer, {} if seed is None else BUDGET)
        found.append(got)
    assert found[0] == found[1]
