"""The floor's weight, and the bonus for its class."""

import itertools

import numpy as np
import pytest

from graphcert import Dataset, GraphCertError, Verified, models
from graphcert._noise.samples import unperturbed
from graphcert.models import _saving
from graphcert.models._floor.edge_blind import constant
from graphcert.models._robust.additive_table import WeightTable
from graphcert.models._robust.for_budget import UNIT, Flips, floor_scores
from graphcert.models._robust.jump import HeldOut, Jump
from graphcert.models._robust.wl_head import RobustHead
from graphcert.models._robust.wl_training import Learnt, Trainer
from tests.builders import all_pairs, random_graph

GRAPHS = Dataset([random_graph(5, 0.4, seed=i, y=i % 4 % 3) for i in range(12)])
JUMP = Jump(0.5, 1.5)


def random_model(kind, jump):
    model, random, floor = kind(), np.random.default_rng(0), constant(GRAPHS)
    if kind is models.WL:
        weights = random.integers(-UNIT // 3, UNIT // 3, (2, 1 << 20), np.int32)
        model._head = RobustHead(floor, 3, np.zeros(3, np.int32), weights.astype("f4"), True, jump)
    else:
        weights = random.normal(size=(1, 1, 5, 3))
        model._table = WeightTable.blank(3)._replace(knots=np.arange(5), weights=weights)
        model._floor, model._jump, model.pooling = floor, jump, "sum"
    model.remember(GRAPHS, floor.classes)
    return model, floor


def scores_within(model, graph, flips):
    edges, pairs = set(map(tuple, graph.edges.tolist())), all_pairs(graph.num_nodes)
    sets = (set(each) for k in range(flips + 1) for each in itertools.combinations(pairs, k))
    return np.vstack([model(unperturbed(graph.replace(edges=sorted(edges ^ s)))) for s in sets])


@pytest.mark.slow
@pytest.mark.parametrize("kind", [models.WL, models.Additive])
def test_scores_and_proofs_follow_the_jump(kind):
    (model, floor), (plain, _) = random_model(kind, JUMP), random_model(kind, Jump())
    run = Verified(model).certify(GRAPHS, budget=2, workers=1)
    for graph, certificate in zip(GRAPHS, run, strict=True):
        scores = scores_within(model, graph, 2)
        change = np.array([1.5 * UNIT, 0, 0]) - floor_scores(floor, graph.nodes) / 2
        assert np.abs(scores[0] - plain(unperturbed(graph))[0] - change).max() <= 0.5
        assert certificate.certifies(2) == (len(set(scores.argmax(axis=1))) == 1)


def test_a_file_keeps_the_jump_and_one_without_has_none(tmp_path):
    (model, _), (plain, _) = (random_model(models.Additive, jump) for jump in (JUMP, Jump()))
    model.save(file := tmp_path / "model")
    assert models.load(file).content_digest() == model.content_digest() != plain.content_digest()
    header, state = _saving.unpack(file)
    for edited in ([1.0], [1, np.nan], [-1.0, 0], [1e9, 0], [1, 0]):
        file.write_bytes(_saving.pack(header, {**state, "jump": np.array(edited)}))
        with pytest.raises(GraphCertError, match="damaged"):
            models.load(file)
    del state["jump"]
    file.write_bytes(_saving.pack(header, state))
    assert models.load(file).content_digest() == plain.content_digest()


@pytest.mark.slow
def test_one_pass_gives_the_worst_margins_of_any_jump():
    (model, floor), rows = random_model(models.WL, JUMP), np.arange(len(GRAPHS))
    targets = np.array([floor.classes.index(graph.y) for graph in GRAPHS])
    learnt = Learnt(np.zeros(3), (model._head.weights / UNIT).astype(np.float32))
    leads = Trainer(GRAPHS, Flips.of(1), None, 3, 1 << 20, 0).leads(learnt, targets, rows)
    chances = np.array([floor_scores(floor, graph.nodes) for graph in GRAPHS]) / UNIT
    found = HeldOut(leads, chances, np.ones(12), targets, np.ones(12)).margins(JUMP)
    for graph, target, margin in zip(GRAPHS, targets, found, strict=True):
        scores = scores_within(model, graph, 1) / UNIT
        worst = (scores[:, target] - np.delete(scores, target, 1).max(axis=1)).min()
        assert margin == pytest.approx(worst, abs=1e-4)


@pytest.mark.parametrize(("lead", "jumps"), [(-1.0, True), (1.0, False)])
def test_a_jump_is_chosen_where_flips_break_a_floor_that_is_right(lead, jumps):
    floor, ones = np.log([[0.55, 0.45]] * 20), np.ones(20)
    held_out = HeldOut(np.array([[np.inf, lead]] * 20), floor, ones, np.zeros(20, int), ones)
    assert (held_out.best_jump() != Jump()) == jumps
    assert (held_out.margins(held_out.best_jump()) > 0).all()
