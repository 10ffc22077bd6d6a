import pytest

from experiments.attacks import main


def test_the_figures_can_be_repeated(data, capsys):
    pytest.importorskip("torch")
    main(["--data", str(data), "--small"])
    out = capsys.readouterr().out
    for start in ("| all | 12 |", "| MUTAG | 3 |", "| GIN, smoothed, certified |"):
        assert start in out
    assert "Broken inside a certified budget: 0" in out
