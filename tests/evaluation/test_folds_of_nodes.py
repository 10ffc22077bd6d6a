"""Folds and groups of nodes."""

import numpy as np
import pytest

from graphcert import GraphCertError, Verified, evaluate, models, verify
from tests.builders import communities

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")]

GRAPH = communities(45, node_attrs={"town": [f"t{i // 5}" for i in range(45)]})
GRAPH = GRAPH.replace(node_y=[None, *GRAPH.node_y[1:]])
ASKED = {"task": "node", "budget": {"delete": 1}, "seed": 0, "workers": 1}


def test_each_labelled_node_is_tested_once_by_a_model_that_never_saw_it(tmp_path):
    pairs, asked = [], {**ASKED, "folds": 2, "shared": {"delete": 1}, "out": tmp_path}
    result = evaluate(Verified(models.SGC()), GRAPH, on_split=pairs.extend, **asked)
    assert sorted(np.concatenate([test.nodes for _, test in pairs])) == list(range(1, 45))
    for (train, test), run in zip(pairs, result.runs, strict=True):
        assert sorted(train.hidden) == sorted(test.nodes)
        assert len(train) + len(run) == 44
        assert run.baselines and run.shared_accuracy is not None
    assert "node" in (tmp_path / "report.html").read_text()
    assert verify(tmp_path, data=GRAPH)


@pytest.mark.parametrize(("groups", "folds"), [("town", 2), (np.arange(45) // 5, None)])
def test_groups_stay_on_one_side(groups, folds):
    pairs, asked = [], {**ASKED, "folds": folds, "groups": groups, "first": 1}
    evaluate(Verified(models.SGC()), GRAPH, on_split=pairs.extend, **asked)
    for train, test in pairs:
        assert not set(train.nodes // 5) & set(test.nodes // 5)
        assert sorted(train.hidden) == sorted(test.nodes)


def test_it_refuses_two_splits_and_a_trained_model():
    with pytest.raises(GraphCertError, match="makes one split"):
        evaluate(Verified(models.SGC()), GRAPH, folds=2, per_class=3, **ASKED)
    with pytest.raises(GraphCertError, match="the very nodes"):
        evaluate(Verified(models.SGC().fit_nodes(GRAPH, range(1, 9))), GRAPH, folds=2, **ASKED)
