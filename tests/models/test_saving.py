import datetime
import json
import pickle

import numpy as np
import pytest
import safetensors.numpy

from graphcert import (
    GraphCertError,
    GraphCertWarning,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    models,
    pairs,
)
from graphcert._results.storage.model_file import stray_model
from graphcert.models import _saving
from graphcert.models._catalogue import BUILT_INS
from tests.builders import sparse_or_dense

# SGC and Neighbours are of nodes, and Morgan takes no noise. Their own tests save them.
OF_GRAPHS = [kind for kind in BUILT_INS if kind not in ("SGC", "Neighbours", "Morgan")]

NOISE = Noise.uniform(add=0.01, delete=0.5)
GRAPHS = sparse_or_dense(24)


def quick(kind):
    return getattr(models, kind)(**({"epochs": 2} if kind in ("GCN", "GIN") else {}))


@pytest.fixture
def file(tmp_path):
    models.VertexHistogram().fit(GRAPHS).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("kind", OF_GRAPHS)
def test_train_certify_and_predict_on_mutag(cli, data, mutag, tmp_path, kind):
    file, settings = tmp_path / "model", ["--set=epochs=2"] * (kind in ("GCN", "GIN"))
    options = ("--noise=flip=0.01", "--seed=0", "--test=0.7", *settings)
    assert cli("train", data / "MUTAG", "--model", kind, "--out", file, *options).status == 0
    command = (data / "MUTAG", "--model", file, "--limit=6", "--seed=0", "--samples=500", "--json")
    outcome = cli("certify", *command)
    assert "among the model's training graphs" in outcome.err
    certified = [row["prediction"] for row in json.loads(outcome.out)["certificates"]]
    predicted = [
        row["prediction"] for row in json.loads(cli("predict", *command).out)["predictions"]
    ]
    run = Smoothed.load(file).certify(mutag[:6], samples=500, seed=0)
    assert certified == [certificate.prediction for certificate in run]
    agreed = [a == b for a, b in zip(certified, predicted, strict=True) if None not in (a, b)]
    assert agreed
    assert all(agreed)


@pytest.mark.slow
@pytest.mark.parametrize("kind", OF_GRAPHS)
def test_a_reloaded_model_gives_the_same_scores_and_votes(tmp_path, kind):
    smoothed = Smoothed(quick(kind).fit(GRAPHS, noise=NOISE), Noise.uniform(flip=0.2))
    smoothed.save(tmp_path / "model")
    loaded, samples = Smoothed.load(tmp_path / "model"), NOISE.sample(GRAPHS[1], 70, seed=0)
    assert (loaded.noise, loaded.model.noise) == (smoothed.noise, NOISE)
    assert loaded.model.content_digest() == smoothed.model.content_digest()
    assert np.array_equal(loaded.model(samples), smoothed.model(samples))
    a, b = (each.certify(GRAPHS[:4], samples=500, seed=0) for each in (smoothed, loaded))
    assert [c.votes for c in a] == [c.votes for c in b]


@pytest.mark.parametrize("kind", ["WL", "GCN"])
def test_arrays_that_do_not_fit_are_refused_even_with_the_right_checksum(tmp_path, kind):
    file = tmp_path / "model"
    quick(kind).fit(GRAPHS, noise=NOISE).save(file)
    header, state = _saving.unpack(file)
    # Any number of training graphs or of trees is sound, and NumPy alone reads the encoding.
    free = {"graphcert.trained_on", "label_trees.roots", "mean", "scale", "labels"}
    for name in state.keys() - free:
        values = state[name]
        others = {key: value for key, value in state.items() if key != name}
        edits = [np.zeros((*values.shape, 2), values.dtype), np.zeros(values.shape, np.int8)]
        edits += [values[:0], values[:-1]] if len(values) else [np.ones(3, values.dtype)]
        for edited in [others, *({**others, name: edit} for edit in edits)]:
            file.write_bytes(_saving.pack(header, edited))
            with pytest.raises(GraphCertError, match="damaged"):
                models.load(file)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 4, "kind": None}, "newer"),
        ({"kind": "Transformer"}, "newer"),
        ({"kind": ["WL"]}, "damaged"),
        ({"format_version": "1"}, "damaged"),
        ({"classes": ["a", "b", "c"]}, "damaged"),
        ({"classes": ["a", "a"]}, "distinct"),
        ({"classes": "ab"}, "distinct"),
        ({"settings": {"rounds": 1}}, "damaged"),
        ({"training_noise": 3}, "damaged"),
    ],
)
def test_an_edited_header_is_refused(file, change, cause):
    header, state = _saving.unpack(file)
    file.write_bytes(_saving.pack({**header, **change}, state))
    with pytest.raises(GraphCertError, match=cause):
        models.load(file)


def test_no_damage_goes_unnoticed(file):
    whole, wanted = file.read_bytes(), models.load(file).content_digest()
    for at in range(0, len(whole), 3):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            with pytest.raises(GraphCertError):
                models.load(file)
    file.write_bytes(whole)
    assert models.load(file).content_digest() == wanted


def test_foreign_files_are_refused(file):
    for content in (pickle.dumps({}), safetensors.numpy.save({"weight": np.ones(2)})):
        file.write_bytes(content)
        with pytest.raises(GraphCertError, match="not a graphcert model"):
            models.load(file)
    with pytest.raises(GraphCertError, match="no model file"):
        models.load(file.parent)


def test_a_failed_write_keeps_the_earlier_file(file, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = file.read_bytes()
    monkeypatch.setattr("os.fsync", full)
    model = models.VertexHistogram().fit(GRAPHS[:4])
    for path, cause in [(file, "No space"), (file.parent, "not a file"), (file / "x", "Cannot")]:
        with pytest.raises(GraphCertError, match=cause):
            model.save(path)
    assert (file.read_bytes(), list(file.parent.iterdir())) == (before, [file])


@pytest.mark.parametrize("labels", [(False, True), (0.5, "é\n"), ((1, "a"), (2**70, "b"))])
def test_labels_come_back_as_they_were(file, labels):
    models.VertexHistogram().fit(sparse_or_dense(4, labels=labels)).save(file)
    assert repr(models.load(file).classes) == repr(labels)


@pytest.mark.parametrize("label", [b"x", datetime.date(2020, 1, 1), float("inf"), frozenset()])
def test_labels_that_json_cannot_hold_are_refused(file, label):
    model = models.VertexHistogram().fit(sparse_or_dense(4, labels=(0, label)))
    with pytest.raises(GraphCertError, match="cannot hold the class"):
        model.save(file)
    assert model.content_digest() is None


def test_noise_with_a_function_is_left_out_with_a_warning(file):
    noise = Noise([Region("odd", pairs.where(lambda nodes, u, v: (u + v) % 2 == 1), flip=0.1)])
    with pytest.warns(GraphCertWarning, match="holds no noise"):
        models.VertexHistogram().fit(GRAPHS, noise=noise).save(file)
    with pytest.raises(GraphCertError, match="holds no noise"):
        Smoothed.load(file)


def test_only_trained_built_ins_are_saved_unseen(file):
    class VertexHistogram(models.VertexHistogram): ...

    own = VertexHistogram().fit(GRAPHS)
    for saved in (Smoothed(models.WL(), NOISE), own):
        with pytest.raises(GraphCertError, match="Only a trained built-in"):
            saved.save(file)
    for model in (own, len):
        with pytest.raises(GraphCertError, match="Certify a few graphs first"):
            Smoothed(model, NOISE).save(file)


@pytest.mark.parametrize("training", [None, NOISE])
def test_a_run_without_noise_keeps_no_training_noise(tmp_path, training):
    model, path = models.WL().fit(GRAPHS, noise=training), tmp_path / "model.safetensors"
    method = Verified(model).certify(GRAPHS[:1], budget=0, out=tmp_path)._method
    assert _saving.read(path).noise is None
    assert stray_model(tmp_path, method, model.content_digest()) is None
    path.unlink()
    Smoothed(model, NOISE).save(path)
    assert "than the run (none)" in stray_model(tmp_path, method, model.content_digest())
    path.unlink()
    Partitioned(model).save(path)
    assert "not the verified classifier" in stray_model(tmp_path, method, model.content_digest())
