"""A y that is no class is not scored as one."""

import numpy as np
import pandas as pd
import pytest

from graphcert import (
    Dataset,
    Graph,
    GraphCertError,
    GraphCertWarning,
    Noise,
    Smoothed,
    attack,
    load,
    models,
    tune,
)
from tests.builders import sparse_or_dense
from tests.runs import NOISE, growing, is_dense


def labelled(labels):
    return [graph.replace(y=y) for graph, y in zip(growing(len(labels)), labels, strict=True)]


def scores(samples):
    return np.eye(2)[is_dense(samples)]


def test_a_label_of_nan_is_unknown():
    graphs = Dataset(labelled([0, 1, np.float32("nan"), [np.nan], pd.NA]))
    run = Smoothed(is_dense, NOISE).certify(graphs, samples=500, seed=0)
    assert (run.accuracy, graphs.classes) == (1, {0: 1, 1: 1})


@pytest.mark.parametrize(
    ("model", "classes"), [(is_dense, None), (scores, None), (scores, [0, 1]), (is_dense, [0, 1])]
)
def test_a_row_of_targets_is_refused_where_the_model_gives_one_class(model, classes):
    graphs = labelled([[0.0, 1.0, 1.0], [1.0, 0.0, 1.0]])
    with pytest.raises(GraphCertError, match=r"row of 3 targets.*one target at a time"):
        Smoothed(model, NOISE, classes=classes).certify(graphs, samples=100)


def test_rows_with_gaps_are_trained_on_as_tasks_and_never_as_classes():
    graphs = labelled([[0.0, np.nan], [1.0, 0.0], [0.0, 1.0], [1.0, 0.0]])
    model = models.WL().fit(graphs)
    assert [list(row) for row in model.predict(graphs)] == [["y_0", "y_1"]] * 4
    with pytest.raises(GraphCertError, match="certify_tasks"):
        Smoothed(model, NOISE).certify(graphs, samples=100)


@pytest.mark.parametrize("classes", [(("a", 0), ("a", 1)), (0.5, 1.5)])
def test_tuples_and_a_few_fractions_are_still_classes(classes):
    graphs = sparse_or_dense(labels=classes)
    for model in (models.WL().fit(graphs, noise=NOISE), scores):
        run = Smoothed(model, NOISE, classes=classes).certify(graphs, samples=200, seed=0)
        assert run.accuracy > 0.8


def test_real_values_are_not_trained_on_as_classes():
    graphs = Dataset(labelled(np.linspace(-3.1, 2.2, 12)))
    assert sum(map(len, graphs.split(test=0.5))) == 12
    for train in (
        models.WL().fit,
        tune,
        lambda g: Smoothed(is_dense, NOISE).certify(g, baselines=g),
    ):
        with pytest.raises(GraphCertError, match=r"real values such as .*Cut them"):
            train(graphs)


def test_freesolv_is_read_but_not_trained_on(data, cli):
    pytest.importorskip("rdkit")
    source = (data / "FreeSolv.csv", "--label-column", "expt")
    assert len(load(source[0], label_column="expt").split()[1]) > 0
    assert cli("inspect", *source).status == 0
    status, _, err = cli("certify", *source)
    assert (status, "real values" in err) == (2, True)


def test_a_graph_without_nodes_is_named_and_not_counted():
    graphs = [*labelled([1, 1]), Graph(0, [], y=0, name="void")]
    smoothed = Smoothed(is_dense, Noise.uniform(delete=0.01))
    with pytest.warns(GraphCertWarning, match=r"no node in graph 2 \('void'\)"):
        run = smoothed.certify(graphs, samples=500, seed=0, baselines=labelled([0, 0, 1]))
    assert (run.accuracy, run.certified_accuracy(50), run.baselines["majority"]) == (0.5, 0, 0)
    assert attack(smoothed, graphs, 1, run=run, queries=2).accuracy == 0.5
