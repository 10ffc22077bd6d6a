"""Samples that are too few are named before the work, with a number that is just enough."""

import re
import warnings

import numpy as np
import pytest

from graphcert import GraphCertWarning, Noise, Smoothed, attack, models, tune
from tests.builders import communities, random_graph, sparse_or_dense, write_tu

NOISE = Noise.uniform(add=0.1, delete=0.3)
GRAPHS = [random_graph(8, 0.5, y=1)]
TASKS = [graph.replace(y=(i % 2, 1 - i % 2)) for i, graph in enumerate(GRAPHS * 2)]

pytestmark = pytest.mark.filterwarnings("ignore:The model never reacted")


def ones(samples):
    return np.ones(len(samples), int)


def needed(work, samples):
    """The number that the first warning names, which must come before any vote."""

    def model(samples):
        raise AssertionError("the model was asked first")

    with (
        warnings.catch_warnings(action="error", category=GraphCertWarning),
        pytest.raises(GraphCertWarning, match="too few") as said,
    ):
        work(model, samples)
    return int(re.search(r"takes ([\d,]+)", str(said.value))[1].replace(",", ""))


def certified(model, samples, until=None):
    run = Smoothed(model, NOISE).certify(GRAPHS, samples=samples, until=until)
    return run[0].certifies(until or 0)


WAYS = {
    "predict": (ones, lambda m, n: Smoothed(m, NOISE).predict(GRAPHS, samples=n) == [1]),
    "predict_nodes": (
        lambda samples: np.tile([0.0, 1.0], (len(samples), 30, 1)),
        lambda m, n: (
            Smoothed(m, NOISE, classes=["a", "b"]).predict_nodes(
                communities(30, classes=("a", "b")), [0], samples=n
            )
            == ["b"]
        ),
    ),
    "certify": (ones, certified),
    "certify_values": (
        lambda samples: [2.5] * len(samples),
        lambda m, n: (
            Smoothed(m, NOISE).certify_values(GRAPHS[0].replace(y=0.5), samples=n)[0].interval(0)
            == (2.5, 2.5)
        ),
    ),
    "predict_tasks": (
        lambda samples: [[1.0, 1.0]] * len(samples),
        lambda m, n: all(
            all(row)
            for row in Smoothed(m, NOISE).predict_tasks(TASKS, samples=n, threshold=0).values()
        ),
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_number_named_is_the_least_that_gives_an_answer(way):
    model, answers = WAYS[way]
    least = needed(answers, 5)
    with pytest.warns(GraphCertWarning, match="too few"):
        assert not answers(model, least - 1)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*too few")
        assert answers(model, least)


def test_the_number_named_for_a_budget_is_the_least_that_certifies_it():
    least = needed(lambda model, n: certified(model, n, until=2), 100)
    with pytest.warns(GraphCertWarning, match="too few to certify any=2"):
        assert not certified(ones, least - 1, until=2)
    assert certified(ones, least, until=2)


def test_one_vote_will_do_without_chance_and_a_small_graph_needs_fewer():
    path = random_graph(2, 1.0)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(too few|no number)")
        assert Smoothed(ones, Noise.uniform(delete=1)).predict(GRAPHS, samples=1) == [1]
        assert Smoothed(ones, NOISE).certify(path, samples=200, until=9)[0].certifies(9)


def test_a_budget_that_no_samples_reach_is_said_to_be_so():
    with pytest.warns(GraphCertWarning, match="no number of samples can certify add=1"):
        Smoothed(ones, Noise.uniform(delete=0.1)).certify(GRAPHS, samples=64, until={"add": 1})


def test_attack_and_tune_say_it_too():
    assert needed(lambda m, n: attack(Smoothed(m, NOISE), GRAPHS, 1, samples=n), 8) == 9
    pytest.importorskip("optuna")
    assert needed(lambda _, n: tune(GRAPHS, models.WL(), samples=n), 5) == 7


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("certify --samples=20 --require=3:0", "too few to certify any=3"),
        ("certify --samples=5 --task=value", "5 samples are too few to bound any median"),
        ("attack --samples=5 --queries=1 --target=defended", "too few to confirm"),
    ],
)
def test_a_command_says_it_once_and_before_training(command, words, cli, tmp_path):
    name, *options = command.split()
    data = write_tu(tmp_path / "TOY", sparse_or_dense(10, labels=(0, 1)))
    done = cli(name, data, "--noise=flip=0.2", "--model=VertexHistogram", *options)
    assert (done.status, done.err.count(words)) == (0, 1)
    assert done.err.index(words) < done.err.index("Training")
