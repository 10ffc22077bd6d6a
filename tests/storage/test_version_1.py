"""The files in fixtures/v1 were written by the first release. Never change them: every later
release must open them, and give the answers in expected.jsonl."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.numpy

from graphcert import Graph, GraphCertError, Noise, Region, Smoothed, load_run, models, pairs
from graphcert._noise.samples import unperturbed
from tests.runs import certify, contents, edit_header

V1 = Path(__file__).parents[1] / "fixtures/v1"
EXPECTED = [json.loads(line) for line in (V1 / "expected.jsonl").read_text().splitlines()]
NOISE = Noise(
    [
        Region("core", pairs.within(label=[0, 1]) & ~pairs.touching(id=range(2)), flip=0.2),
        Region("other", add=0.05, delete=0.4),
    ]
)


def test_a_noise_of_version_1_opens():
    assert Noise.load(V1 / "noise.toml") == NOISE


def test_a_model_of_version_1_gives_the_same_scores():
    smoothed = Smoothed.load(V1 / "model.safetensors")
    assert (smoothed.noise, smoothed.classes) == (NOISE, ("dense", "sparse"))
    for row in EXPECTED:
        graph = Graph(len(row["node_labels"]), row["edges"], node_labels=row["node_labels"])
        scores = smoothed.model(unperturbed(graph))[0]
        assert scores.tolist() == pytest.approx(row["scores"], rel=1e-4)


def test_a_run_of_version_1_gives_the_same_answers(cli):
    run = load_run(V1 / "run")
    assert (run.noise, run.seed, run.settings.samples) == (NOISE, 0, 1000)
    for certificate, row in zip(run, EXPECTED, strict=True):
        assert certificate.prediction == row["prediction"]
        assert all(certificate.radius(key) == float(n) for key, n in row["radii"].items())
    assert cli("verify", V1 / "run").status == 0


def test_a_newer_run_is_refused_and_left_alone(tmp_path, cli):
    folder = shutil.copytree(V1 / "run", tmp_path / "run")
    edit_header(folder, format_version=4, regions="spelt in a new way")
    before = contents(folder)
    for use in (load_run, certify):
        with pytest.raises(GraphCertError, match=r"version 4.*Upgrade"):
            use(folder)
    assert (cli("verify", folder).status, contents(folder)) == (2, before)


def test_a_newer_noise_is_refused(tmp_path):
    path = tmp_path / "noise.toml"
    path.write_text((V1 / "noise.toml").read_text().replace("version = 1", "version = 3"))
    with pytest.raises(GraphCertError, match=r"version 3.*Upgrade"):
        Noise.load(path)


def test_a_newer_model_is_refused(tmp_path):
    with safetensors.safe_open(V1 / "model.safetensors", "numpy") as file:
        header = {**json.loads(file.metadata()["graphcert"]), "format_version": 4}
    arrays = safetensors.numpy.load_file(V1 / "model.safetensors")
    safetensors.numpy.save_file(arrays, tmp_path / "new", {"graphcert": json.dumps(header)})
    with pytest.raises(GraphCertError, match=r"newer graphcert.*Upgrade"):
        models.load(tmp_path / "new")


MODELS = json.loads((V1 / "models/expected.json").read_text())


@pytest.mark.parametrize("name", MODELS["scores"])
def test_every_kind_of_model_of_version_1_gives_its_scores(name):
    scores = models.load(V1 / f"models/{name}.safetensors")(unperturbed(Graph(**MODELS["graph"])))
    assert scores[0].tolist() == pytest.approx(MODELS["scores"][name], abs=1e-4)


def test_an_edge_blind_model_of_version_1_gives_its_scores():
    scores = models.load(V1 / "models/edge-blind.safetensors")(
        unperturbed(Graph(**MODELS["graph"]))
    )
    assert scores[0].tolist() == pytest.approx([0, 7.814274], abs=1e-4)
