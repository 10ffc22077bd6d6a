"""A small task, and ways to look into and edit the folder of a run."""

import json

import numpy as np
import pytest

from graphcert import Noise, Smoothed
from graphcert._report import derived
from graphcert._report.summary import Summary
from graphcert._results.evaluation import Evaluation
from tests.builders import random_graph

NOISE = Noise.uniform(add=0.05, delete=0.3)


def growing(count=8, labels=(0, 1)):
    """Graph i has 6 + i nodes, so that a model can tell which one it is asked about."""
    return [
        random_graph(6 + i, (0.15, 0.7)[i % 2], seed=i, y=labels[i % 2], name=f"g{i}")
        for i in range(count)
    ]


def is_dense(samples):
    return (np.diff(samples.offsets) > 0.17 * samples.num_nodes * (samples.num_nodes - 1)) * 1


def certify(out=None, *, model=is_dense, noise=NOISE, graphs=None, deterministic=True, **options):
    smoothed = Smoothed(model, noise, deterministic=deterministic)
    options = {"samples": 600, "seed": 1, **options}
    return smoothed.certify(graphs or growing(), out=out, **options)


def tallies(run):
    return [(dict(c._proof.evidence.pilot), c.votes, c.p_lower, c.p_upper) for c in run]


def flat(shown):
    """What `print` shows of it, wherever its lines break."""
    return " ".join(str(shown).split())


def in_full(run):
    """What a command prints of a run or an evaluation, as one line."""
    summary = Summary(run if isinstance(run, Evaluation) else Evaluation([run]))
    return flat(" ".join([summary.text(), *summary.cautions]))


def lines(folder):
    return [json.loads(line) for line in (folder / "certificates.jsonl").read_text().splitlines()]


def write_lines(folder, records):
    (folder / "certificates.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))


def edit_header(folder, **changes):
    path = folder / "run.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the report takes longer than these runs do."""
    monkeypatch.setattr(derived, "write_report", lambda runs, path: None)
