import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from graphcert import Noise
from graphcert._results.fingerprints import data_fingerprint, model_fingerprint
from graphcert.models._digest import Walk
from graphcert.models._model import Function
from tests.builders import random_graph

SOURCE = """
import functools, threading
import numpy as np

WEIGHTS = np.array([1.0, 2.0])
LOCK, RANDOM = threading.Lock(), np.random.default_rng()

@functools.cache
def helper(x):
    return x + 3

class Scorer:
    SCALE = 4
    def __init__(self):
        self.table, self.me = {"a": [5]}, self
    def score(self, x):
        return x - 6

def make(cut):
    scorer = Scorer()
    def model(samples, shift=7, *, power=8, bound=0):
        with LOCK:
            RANDOM.random()
            inner = lambda: helper(9) * WEIGHTS
        return scorer.score(inner()) > cut and samples in {"x", "y", "z"}
    return functools.partial(model, bound=11)

model = make(10)
"""


def fingerprint(source, file="model.py"):
    namespace = {"__name__": "model"}
    exec(compile(source, file, "exec"), namespace)
    return model_fingerprint(Function(namespace["model"]))


@pytest.mark.parametrize(
    "word", ["2.0", "+ 3", "= 4", "[5", "- 6", "=7", "=8", "(9", "(10", "=11", '"z', "> cut"]
)
def test_a_change_to_anything_that_a_function_reaches_is_noticed(word):
    assert SOURCE.count(word) == 1
    changed = SOURCE.replace(word, ">= cut" if word == "> cut" else word + "1")
    assert fingerprint(changed) != fingerprint(SOURCE)


def test_comments_file_names_and_the_process_do_not_matter():
    assert fingerprint("# moved\n\n" + SOURCE, "other.py") == fingerprint(SOURCE)
    script = SOURCE + (
        "from graphcert._results.fingerprints import model_fingerprint as digest\n"
        "from graphcert.models._model import Function\n"
        "print(digest(Function(model)))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == fingerprint(SOURCE)


def test_the_weights_of_an_estimator_count_and_its_use_does_not():
    from sklearn.ensemble import RandomForestClassifier

    x = np.random.default_rng(0).random((20, 2))

    def digest(seed, use=False):
        forest = RandomForestClassifier(2, random_state=seed).fit(x, x[:, 0] > x[:, 1])
        if use:
            forest.predict(x)
        return model_fingerprint(Function(lambda samples: forest.predict(samples)))

    assert digest(0) == digest(0, use=True) != digest(1)


def test_the_weights_of_a_torch_module_count_and_its_mode_does_not():
    torch = pytest.importorskip("torch")
    net = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU())
    model = Function(torch.no_grad()(lambda samples: net(samples)))
    before = model_fingerprint(model)
    net.eval()
    assert model_fingerprint(model) == before
    net[0].bias.data[0] += 1e-3
    assert model_fingerprint(model) != before


def test_every_part_of_a_graph_counts():
    graph = random_graph(5, 0.5, y=0)
    changes = {
        "edges": graph.edges[1:],
        "directed": True,
        "y": "0",
        "name": "g",
        "node_ids": list("abcde"),
        "node_labels": graph.node_labels + 1,
        "node_features": np.ones(5),
        "node_attrs": {"a": [None, 1, "x", 2, 3]},
        "edge_features": np.ones(graph.num_edges),
        "anchored": True,
    }
    variants = [graph, *(graph.replace(**{key: value}) for key, value in changes.items())]
    assert len({data_fingerprint([each]) for each in variants}) == len(variants)
    assert data_fingerprint(variants) == data_fingerprint([each.replace() for each in variants])
    assert data_fingerprint(variants) != data_fingerprint(variants[::-1])


def test_a_noise_that_a_model_can_reach_has_the_digest_that_stored_runs_hold():
    noise = Noise.load(Path(__file__).parents[1] / "fixtures/v1/noise.toml")
    assert Walk().digest(noise).hex().startswith("43138ec0e034d79f")
