"""A small version of `make paper`."""

from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from experiments.paper import mutag, nspd
from experiments.paper.__main__ import main
from experiments.paper.normalised_nspd import NormalisedNSPD
from graphcert import datasets, models
from graphcert._noise.samples import chunks, unperturbed


@pytest.mark.slow
def test_the_synthetic_experiments_run_and_draw(tmp_path, capsys):
    main(["--small", "--out", str(tmp_path), "headline", "sweep", "kernels", "sample_sizes"])
    assert "N = 100: accuracy 100%; 100% at (0, 45), 0% at (1, 0)" in capsys.readouterr().out
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_the_mutag_experiment_runs_and_draws(data, tmp_path, capsys):
    main(["--small", "--out", str(tmp_path), "--data", str(data), "mutag"])
    assert "regions (anchored)" in capsys.readouterr().out
    assert (tmp_path / "mutag.png").exists()


def test_the_outlines_are_the_published_ones():
    outlines = [mutag.outline(*variant, 100_000) for variant in mutag.noises(0.04).values()]
    assert outlines == [[9, 5, 2], [5, 4, 2, 0, 0]]


@pytest.mark.slow
def test_the_nspd_experiments_run(tmp_path, capsys):
    main(["--small", "--workers", "1", "--out", str(tmp_path), "nspd_votes", "nspd_certificates"])
    assert "allows 2 wrong votes in 10,000" in capsys.readouterr().out


@pytest.mark.parametrize(("y", "edges"), [(0, 10 + 4), (1, 45 - 4)])
def test_a_stratum_flips_so_many_chords(y, edges):
    task = datasets.motifs(train=2, validation=0, test=0)
    random = np.random.default_rng(0)
    sample = nspd.with_flipped_chords(task.train[y], 4, task.noise(motif=0), random)
    assert sample.dense()[0, :10, :10].sum() == 2 * edges


def test_the_swapped_head_votes_as_an_svc_on_the_built_in_counts():
    task = datasets.motifs(train=10, validation=0, test=2)
    samples = task.noise(motif=0.3).sample(task.test[1], 40, seed=0)
    kernel = models.NSPD(radius=3, distance=4, degrees=True)
    each = [*map(unperturbed, task.train), *chunks(samples, 1)]
    counts = [Counter(kernel._occurrences(one).key.tolist()) for one in each]
    rows = normalize(DictVectorizer(sparse=False).fit_transform(counts))
    expected = SVC(kernel="linear").fit(rows[:10], [g.y for g in task.train]).predict(rows[10:])
    assert set(expected) == {0, 1}
    assert np.array_equal(NormalisedNSPD(by_level=False).fit(task.train)(samples), expected)
