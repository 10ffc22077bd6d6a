"""A small version of `make paper`."""

from experiments.paper import mutag
from experiments.paper.__main__ import main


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
