"""The commands, for verification and partitions."""

import json

import numpy as np
import pytest

from graphcert import Graph, Noise, Partitioned, Region, Verified, load, load_run, models, pairs
from graphcert._methods.loading import load_defence
from graphcert.models._robust.for_budget import anywhere
from tests.builders import sparse_or_dense, write_tu
from tests.fixtures.write_v2 import graphs as overlapping

REGIONS = Noise([Region("core", pairs.within(label=0), delete=0.5), Region("other", delete=1)])
VERIFY, PARTITION = ("--method", "verification"), ("--method", "partition")
CODE = """
import numpy as np
from graphcert import Partitioned

def model(samples):
    return (np.diff(samples.offsets) > 8).astype(int)

voting = Partitioned(model, parts=3)
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tu(tmp_path / "TOY", [g.replace(y=int(g.y == "dense")) for g in overlapping(60, 0)])
    REGIONS.save("regions.toml")
    (tmp_path / "ours.py").write_text(CODE)


def document(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out, parse_constant=pytest.fail)


def test_verdicts_and_flips_are_those_of_the_model(cli):
    result = document(cli("certify", "TOY", *VERIFY, "--model=ours.py:model", "--json"))
    assert (result["method"], result["budget"], result["alpha"]) == ("verification", "any=1", None)
    for graph, row in zip(load("TOY"), result["certificates"], strict=True):
        assert row["verdict"] == ("broken" if graph.num_edges in (8, 9) else "proven")
        if row["verdict"] == "broken":
            assert [len(row["added"]), len(row["deleted"])] == [
                9 - graph.num_edges,
                row["prediction"],
            ]
    assert 0 < result["verdicts"]["any=1"]["broken"] < 60


@pytest.mark.slow
@pytest.mark.parametrize(
    "method", [VERIFY, (*VERIFY, "--model=Additive", "--budget=2"), (*PARTITION, "--parts=3")]
)
def test_a_run_resumes_without_training_and_keeps_its_classifier(cli, tmp_path, method):
    command = ("certify", "TOY", *method, "--out=run", "--json")
    first = cli(*command, "--seed=5")
    lines = tmp_path / "run/certificates.jsonl"
    lines.write_text("".join(lines.read_text().splitlines(keepends=True)[:3]))
    again = cli(*command, "--workers=2")
    assert ("Training" in first.err, "Training" in again.err) == (True, False)
    assert document(first) == document(again)
    run = load_run("run")
    assert (run.seed, run.settings.command.endswith("--seed 5")) == (5, True)
    assert document(cli("verify", "run", "--json"))["method"] == method[1]
    assert cli("report", "run").status == 0
    assert "These differ" in cli(*command, "--regions=regions.toml").err

    said = document(cli("predict", "TOY", "--model=run/model.safetensors", "--json"))
    labels = {row["name"]: row["prediction"] for row in said["predictions"]}
    assert said["method"] == method[1]
    assert all(labels[c.name] == c.prediction for c in run)


def test_dask_gives_the_same_verdicts(cli, client):
    command = ("certify", "TOY", *VERIFY, "--model=ours.py:model", "--limit=8", "--json")
    there = cli(*command, "--scheduler", client.scheduler.address)
    assert document(there) == document(cli(*command))


@pytest.mark.slow
def test_train_for_a_budget_saves_it_with_the_verified_model(cli):
    train = ("train", "TOY", "--seed=0", "--out=m.safetensors", "--regions=regions.toml")
    assert document(cli(*train, "--budget=core.delete=2", "--json"))["method"] == "verification"
    assert type(load_defence("m.safetensors").classifier) is Verified
    result = document(cli("certify", "TOY", "--model=m.safetensors", "--json"))
    assert (result["method"], result["budget"]) == ("verification", "core.delete=2")
    smoothed = cli("certify", "TOY", "--model=m.safetensors", "--method=smoothing", "--samples=99")
    assert (smoothed.status, "another classifier" in smoothed.err) == (0, True)


@pytest.mark.slow
def test_a_model_alone_is_verified_only_if_it_was_trained_for_a_budget(cli):
    for budget, method in ((1, "verification"), (None, "smoothing")):
        models.WL(rounds=1).fit(sparse_or_dense(labels=(0, 1)), budget=budget).save("m")
        assert (
            document(cli("certify", "TOY", "--model=m", "--limit=1", "--json"))["method"] == method
        )


def test_predict_is_the_partitioned_classifier_that_the_code_or_the_options_name(cli):
    def labels(*options):
        rows = document(cli("predict", "TOY", *options, "--json"))["predictions"]
        return [row["prediction"] for row in rows]

    voting = Partitioned(lambda samples: (np.diff(samples.offsets) > 8).astype(int), parts=3)
    expected = voting.predict(load("TOY"))
    assert labels("--model=ours.py:voting") == expected
    assert labels("--model=ours.py:model", *PARTITION, "--parts=3") == expected
    assert labels("--model=ours.py:model", *VERIFY) != expected


@pytest.mark.slow
def test_the_budget_that_holds_the_others_is_verified(cli):
    command = ("certify", "TOY", *VERIFY, "--model=ours.py:model", "--json")
    both = document(cli(*command, "--budget=delete=1", "--budget=2", "--require=add=2:0"))
    assert (both["budget"], list(both["certified_accuracy"])) == (
        "any=2",
        ["delete=1", "any=2", "add=2"],
    )
    assert document(cli(*command, "--require=delete=3:0"))["budget"] == "delete=3"
    assert document(cli(*command, "--require=0:0"))["budget"] == "any=1"
    assert cli(*command, "--require=2:1").status == 1


def test_too_many_variants_are_open_and_said_once(cli):
    status, out, err = cli("certify", "TOY", *VERIFY, "--model=ours.py:model", "--max-variants=5")
    assert (status, "60 open" in out, err.count("--max-variants")) == (0, True, 1)


def test_training_relaxes_regions_to_flips_anywhere():
    budget = {"core.add": 1, "other.add": 2, "core": 1, "core.delete+other.delete": 4}
    assert anywhere(budget, REGIONS._threat) == {"add": 3, "any": 1, "delete": 4}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("certify --method verify", "verification"),
        ("certify --parts 3", "--parts means nothing for smoothing"),
        ("certify --regions regions.toml", "takes its regions from --noise"),
        ("certify --method partition --unbatched", "give --method verification"),
        ("certify --method partition --by edges", "by cannot be 'edges'"),
        ("certify --method partition --budget core=1", "'core' is not a region"),
        ("certify --method verification --alpha 0.01", "--alpha means nothing"),
        ("certify --method verification --until 1", "use --budget"),
        ("certify --method verification --edge-value a", "--edge-value takes"),
        ("certify --method verification --edge-value 1,0", "edge_values must"),
        ("certify --method verification --budget add=1 --require delete=1:0", "holds all"),
        ("certify --model ours.py:voting --noise flip=0.1", "the method of ours.py:voting"),
        ("predict --model ours.py:voting --samples 9", "--samples means nothing"),
        ("predict --model ours.py:voting --seed 0", "nothing is random"),
        ("train --out m --budget 1 --noise flip=0.1", "not both"),
        ("train --out m --budget 1 --model NSPD", "WL or Additive"),
        ("train --out m --regions regions.toml", "goes with --budget"),
    ],
)
def test_what_means_nothing_is_refused(cli, line, message):
    status, _, err = cli(*line.split(), "TOY")
    assert (status, message in err) == (2, True), err


@pytest.mark.slow
def test_verify_puts_counterexamples_to_the_stored_model(cli, tmp_path):
    cli("certify", "TOY", *VERIFY, "--model=VertexHistogram", "--seed=0", "--out=run")
    found = document(cli("verify", "run", "--json"))
    assert found["replayed"] == found["broken"] > 0
    path = tmp_path / "run/certificates.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    next(line for line in lines if line["breaks"])["breaks"][0]["answer"] = 7
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    status, out, _ = cli("verify", "run")
    assert (status, "does not give the answers" in out) == (1, True)
    (tmp_path / "run/model.safetensors").unlink()
    assert "not put to the model again" in cli("verify", "run").out


@pytest.mark.slow
def test_listed_edge_values_let_additions_be_proven_and_the_guarantee_says_so(cli, tmp_path):
    write_tu(tmp_path / "PATH", [Graph(3, [(0, 1), (1, 2)], node_labels=[0, 1, 2], y=0)])
    (tmp_path / "PATH/TOY_edge_attributes.txt").write_text("2\n2\n3\n3\n")
    (tmp_path / "heavy.py").write_text(
        "import numpy as np\n"
        "def model(s):\n"
        "    return np.array([(x > 5).any() for x in np.split(s.edge_features, s.offsets[1:-1])])\n"
    )
    command = ("certify", "PATH", *VERIFY, "--model=heavy.py:model", "--unbatched", "--json")
    unlisted, light, heavy = (
        document(cli(*command, *(f"--edge-value={value}" for value in values)))
        for values in ((), (2, 3), (2, 9))
    )
    verdicts = [each["certificates"][0]["verdict"] for each in (unlisted, light, heavy)]
    assert verdicts == ["open", "proven", "broken"]
    assert light["guarantee"].startswith("If an added edge has one of the 2 listed")
    assert heavy["certificates"][0]["flips"] == [[0, 2]]
