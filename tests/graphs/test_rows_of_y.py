"""A `y` that is a row of numbers is targets, with or without gaps."""

import pytest

from graphcert import Dataset, GraphCertError, GraphCertWarning, Partitioned, load, models
from tests.builders import random_graph

ONE_HOT = [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
TARGETS = [(1, 1), (0, 1), (0, 0)]


def with_rows(rows):
    return Dataset(random_graph(7, 0.2 + i % 3 / 4, seed=i, y=rows[i % 3]) for i in range(12))


def test_one_hot_rows_are_trained_on_only_once_they_are_called_targets():
    with pytest.raises(GraphCertError, match=r"one-hot row.*position.*targets="):
        models.WL().fit(with_rows(ONE_HOT))
    named = load(with_rows(ONE_HOT), targets="*")
    assert [column.name for column in models.WL().fit(named).columns()] == ["y_0", "y_1", "y_2"]


def test_reading_one_hot_rows_warns_and_reading_others_does_not():
    with pytest.warns(GraphCertWarning, match="one-hot row"):
        load(with_rows(ONE_HOT))
    assert load(with_rows(TARGETS)).notes == ()


@pytest.mark.parametrize("rows", [ONE_HOT, TARGETS])
def test_rows_are_no_classes_even_if_they_are_listed(rows):
    def model(samples):
        return [[1.0, 0.0, 0.0]] * len(samples)

    with pytest.raises(GraphCertError, match=r"row of \d targets.*certify_tasks"):
        Partitioned(model, parts=3, classes=rows).certify(with_rows(rows))


def test_rows_are_split_as_named_targets_are():
    rows = with_rows(TARGETS)
    for ours, theirs in zip(rows.split(), load(rows, targets="*").split(), strict=True):
        assert list(map(hash, ours)) == list(map(hash, theirs))
