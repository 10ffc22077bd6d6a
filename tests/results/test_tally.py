import math

import numpy as np
import pytest

from graphcert import Noise
from graphcert._report import notes
from graphcert._report.budgets import Survey
from graphcert._results.tally import Clock, Tally
from graphcert._text import percent
from tests.report.runs import NOISES, bounded, voted

RUNS = {
    **{name: lambda name=name: voted(name) for name in NOISES},
    "blocks": lambda: voted("blocks", 10),
    "edge features": lambda: voted("deletions", features=True),
    "unlabelled": lambda: voted("sparse", labelled=False),
    "thousands": lambda: bounded(Noise.uniform(flip=0.49), [0.4, 0.6, 0.99, 0.9999, 0.9999, 1]),
    "erased": lambda: bounded(Noise.uniform(flip=0.5), [0.4, 0.6]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_the_survey_agrees_with_each_certificate(name):
    run = RUNS[name]()
    survey = Survey(run, math.inf)
    assert survey.exact
    for key in survey.keys:
        expected = [-1 if c.prediction is None else c.radius(key) for c in run]
        assert survey.radii[key].low.tolist() == expected
    random = np.random.default_rng(0)
    for table in survey.tables():
        for cell in random.permutation(list(np.ndindex(table.counts.shape)))[:60]:
            budget = {k: lv[i] for k, lv, i in zip(table.keys, table.levels, cell, strict=True)}
            share = table.counts[tuple(cell)] / survey.tally.total
            assert share == notes.certified_share(run, budget), budget


class Ticks(Clock):
    def __init__(self, ticks):
        self.ticks = ticks

    def check(self):
        self.ticks -= 1
        Clock(math.inf if self.ticks > 0 else 0).check()


@pytest.mark.parametrize("ticks", [0, 5, 30, 60, 120])
def test_running_out_of_time_never_overstates_a_radius(ticks):
    run = voted("regions")
    tally, clock = Tally(run), Ticks(ticks)
    radii = tally.sharpen(tally.radii("delete", clock), clock)
    truth = np.array([-1 if c.prediction is None else c.radius("delete") for c in run])
    assert (radii.low <= truth).all()
    assert (truth <= radii.high).all()
    for flips, count in radii.counts.items():
        assert count / len(run) == run.certified_accuracy({"delete": flips})


def test_percentages_keep_all_and_none_for_themselves():
    shares = [0, 1e-4, 0.0005, 0.875, 0.99949, 0.9999, 1]
    assert list(map(percent, shares)) == ["0%", "<0.1%", "0.1%", "87.5%", "99.9%", ">99.9%", "100%"]
