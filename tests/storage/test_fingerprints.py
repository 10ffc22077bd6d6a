import copy
import inspect
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from graphcert import Dataset, Noise, Region, models, pairs
from graphcert._results.fingerprints import (
    are_same_rules,
    data_fingerprint,
    is_same_model,
    model_fingerprint,
    rules_fingerprint,
)
from graphcert.models._digest import Digester, as_earlier_releases
from graphcert.models._model import Function
from tests.builders import random_graph, sparse_or_dense

FIXTURES = Path(__file__).parents[1] / "fixtures"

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


@pytest.mark.slow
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


def rules_of_each_kind():
    some = pairs.within(label=[1, "C"]) & ~pairs.touching(size=range(3)) | pairs.same("part")
    ends = pairs.between({"label": 0}, {"label": 1})
    return [some, ends, pairs.listed([(0, 1)]), pairs.existing_edges(), pairs.ring_edges()]


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (Noise.load(FIXTURES / "v1/noise.toml"), "43138ec0e034d79f"),
        (Noise.load(FIXTURES / "v2-node-attacks/noise.toml"), "1d04577384c9e54f"),
        (rules_of_each_kind(), "6525c551de231bdd"),
        (Dataset([random_graph(4, y=0)], name="one", splits={"test": [0]}), "9a412e146d4e0f53"),
    ],
)
def test_what_a_model_can_reach_has_the_digest_that_stored_runs_hold(value, stored):
    with as_earlier_releases():
        assert Digester().digest(value).hex().startswith(stored)


def reaching(value):
    return Function(lambda samples: value)


def test_a_model_or_a_rule_that_reaches_a_noise_is_known_by_both_fingerprints():
    model, other = (reaching(Noise.uniform(flip=flip)) for flip in (0.1, 0.2))
    noise, changed = (Noise([Region("r", pairs.where(each.function))]) for each in (model, other))
    now = model_fingerprint(model), rules_fingerprint(noise)
    with as_earlier_releases():
        then = model_fingerprint(model), rules_fingerprint(noise)
    assert not set(now) & set(then)
    for of_model, of_rules in (now, then):
        assert is_same_model(of_model, model) and not is_same_model(of_model, other)
        assert are_same_rules(of_rules, noise) and not are_same_rules(of_rules, changed)


def test_a_noise_counts_by_its_regions_and_their_code_alone():
    rules = [*rules_of_each_kind(), pairs.where(lambda *_: 1), pairs.where(lambda *_: 2)]
    noises = [Noise([Region("r", rule, flip=flip)]) for rule in rules for flip in (0.1, 0.2)]
    assert len({model_fingerprint(reaching(noise)) for noise in noises}) == len(noises)
    renamed = copy.copy(noises[0])
    renamed._new_private_name = 1
    assert model_fingerprint(reaching(renamed)) == model_fingerprint(reaching(noises[0]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["WL", "EdgeBlind", "Additive", "GCN"])
def test_a_subclass_of_a_built_in_counts_by_what_it_learnt_and_what_it_adds(name):
    options = {"epochs": 1} if name == "GCN" and pytest.importorskip("torch") else {}
    model = type("Mine", (getattr(models, name),), {})(**options).fit(sparse_or_dense(12))
    private = {key for key in vars(model) if key.startswith("_")}
    annotated = {key for kind in type(model).__mro__ for key in inspect.get_annotations(kind)}
    assert private <= annotated
    before = model_fingerprint(model)
    assert model_fingerprint(copy.deepcopy(model)) == before
    model._shift = 1
    shifted = model_fingerprint(model)
    model.fit(
        [graph.replace(node_features=np.ones(graph.num_nodes)) for graph in sparse_or_dense(9)]
    )
    assert len({before, shifted, model_fingerprint(model)}) == 3
