"""Equal molecules in the folds that choose a model, and in runs of earlier releases."""

from pathlib import Path

import pytest

from graphcert import Dataset, Verified, evaluate, load, models, verify
from graphcert.models._robust.for_budget import Prior

pytest.importorskip("rdkit")
pytestmark = pytest.mark.slow
REPEATS = Path(__file__).parents[1] / "readers/cases/repeats.csv"


def test_the_folds_of_defend_keep_them_together():
    folds = list(Prior.of(load(REPEATS), 0).folds())
    assert folds
    for part, held in folds:
        assert {row // 2 for row in part.graphs.rows}.isdisjoint(row // 2 for row in held.rows)


@pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
def test_a_run_that_parted_them_and_ignored_the_splits_still_verifies(tmp_path, monkeypatch):
    data = load(REPEATS)
    with monkeypatch.context() as earlier:
        earlier.setattr(Dataset, "_joins_repeats", False)
        [run] = evaluate(Verified(models.WL()), data, seed=1, out=tmp_path, workers=1).runs
    assert [each.name for each in run] != [graph.name for graph in data.split(seed=1)[1]]
    assert verify(tmp_path, data=Dataset(data, splits={"train": range(8), "test": [8, 9]}))
