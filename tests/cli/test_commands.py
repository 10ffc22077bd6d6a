import json
import re
import subprocess
import sys

import pytest

from tests.builders import sparse_or_dense, write_tu


@pytest.fixture
def toy(tmp_path):
    return write_tu(tmp_path / "TOY", sparse_or_dense(labels=(-1, 1)))


def test_certify_alone_prints_its_noise_baselines_and_guarantee(cli, toy):
    status, out, _ = cli("certify", toy)
    assert status == 0
    for words in ("add=0.002,delete=0.6", "abstentions", "majority", "edge-blind", "at least 0.99"):
        assert words in out


@pytest.mark.slow
def test_certify_as_json_repeats_with_a_seed(cli, toy):
    command = ("certify", toy, "--samples=999", "--seed=3", "--budget=all.delete=2", "--json")
    result = json.loads(cli(*command).out)
    assert result == json.loads(cli(*command, "--workers=1").out)
    assert (result["schema_version"], result["graphs"]) == (1, 8)
    assert result["certified_accuracy"]["all.delete=2"] > 0.5
    assert {row["y"] for row in result["certificates"]} == {-1, 1}


@pytest.mark.parametrize("name", ["MUTAG", "ENZYMES.zip", "IMDB-BINARY.zip", "Letter-high.zip"])
def test_certify_runs_on_public_sets(cli, data, name):
    result = json.loads(cli("certify", data / name, "--samples=2000", "--limit=20", "--json").out)
    assert [row["samples"] for row in result["certificates"]] == [2000] * 20


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--noise=flip=1.5"], "from 0 to 1"),
        (["--noise=flop=0.1"], "not a noise"),
        (["--noise=missing.toml"], "no noise file"),
        (["--budget=skeleton=1"], "not a region"),
        (["--budget=-1"], "not a budget"),
        (["--alpha=0"], "above 0"),
        (["--samples=0"], "--samples"),
        (["--model=svm"], "no model"),
    ],
)
def test_bad_options_exit_with_2(cli, toy, options, cause):
    status, out, err = cli("certify", toy, *options)
    assert (status, out) == (2, "")
    assert cause in err
    assert "Traceback" not in err


def test_missing_and_broken_files_exit_with_2(cli, tmp_path):
    (tmp_path / "broken.zip").write_bytes(b"PK\x03\x04")
    for name in ("missing.zip", "broken.zip"):
        status, _, err = cli("inspect", tmp_path / name)
        assert status == 2
        assert name in err


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "graphcert", "certify", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--samples" in result.stdout
    assert not re.search(r"\| +(numpy|numba|torch|matplotlib|pandas)\b", result.stderr)


def test_rows_without_a_label_are_left_out_of_training_with_a_note(cli, tmp_path):
    pytest.importorskip("rdkit")
    rows = [f"{'C' * (2 + i)}{'O' * (i % 2)},{i % 2 if i % 10 else ''}" for i in range(30)]
    (tmp_path / "gaps.csv").write_text("\n".join(["smiles,toxic", *rows]))
    status, _, err = cli("certify", tmp_path / "gaps.csv", "--samples=100")
    assert status == 0
    assert "Left out 3 of 30 graphs" in err
