"""A new threat and a new proof, in this file alone, get all that smoothing has.

The attacker cuts nodes off from all their edges. The proof tries every such set up to a limit.
"""

import csv
import json
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertError, Noise, Smoothed, load_run, plots
from graphcert._engine.engine import Engine, ModelSetup
from graphcert._engine.jobs import Request
from graphcert._graphs.schema import Schema
from graphcert._methods import driver
from graphcert._methods.certifier import Certifier
from graphcert._noise.samples import unperturbed
from graphcert._results.method import Method
from graphcert._results.proof import Proof
from graphcert._tasks.task import Task
from graphcert._threats.support import Change
from graphcert._threats.threat import Capacity, Component, Threat
from graphcert.models._model import Function
from tests.runs import in_full


class CutNodes(Component):
    keys = dict.fromkeys(["any", "nodes"], (0,))
    default_keys, unlimited = ("nodes",), (math.inf,)
    changes = (Change(*["Only cutting certifies cuts."] * 6, changes_nodes=False),)
    promise, legend, noun = "cuts within a certified budget", "A flip cuts a node off.", "cuts"

    def sizes(self, graph):
        return (graph.num_nodes,)


THREAT = Threat(CutNodes())


class Survived(Proof):
    """`kept[k]` says whether every set of k cuts kept the answer."""

    def __init__(self, capacity, prediction, kept):
        self.capacity, self.prediction, self.kept = capacity, prediction, kept

    def holds(self, budget):
        cuts = min(sum(flips for flips, _ in THREAT.allowances(budget)), self.capacity.sizes[0])
        return cuts < len(self.kept) and all(self.kept[: int(cuts) + 1])

    def stored(self, classes):
        return {"kept": self.kept}


@dataclass(frozen=True)
class Cutting(Method):
    most: int
    task: Task = field(default=Method.task, repr=False)

    name, adjective, threat = "cutting", "uncut", THREAT

    def stored(self):
        return {"most": self.most}

    @classmethod
    def from_stored(cls, document):
        return cls(document["most"])

    def proof_from(self, line, capacity, classes, settings):
        if len(line["kept"]) > self.most + 1:
            raise ValueError("it claims more cuts than were tried")
        return Survived(capacity, line["prediction"], line["kept"])


def cut(graph, nodes):
    return graph.replace(edges=graph.edges[~np.isin(graph.edges, nodes).any(axis=1)])


class Answers(Request):
    def __init__(self, graph, cuts):
        self.graph, self.sets = graph, list(combinations(range(graph.num_nodes), cuts))
        self.blocks = self.variants = len(self.sets)

    def ask(self, classifier, blocks, stop):
        return {classifier.labels(unperturbed(cut(self.graph, self.sets[b])))[0] for b in blocks}

    def combine(self, answers):
        return set().union(*answers)


class TryAll(Certifier):
    def __init__(self, most):
        self.method = Cutting(most)

    def prove(self, model, graph, streams):
        (prediction,) = yield Answers(graph, 0)
        kept = [True]
        while kept[-1] and len(kept) <= min(self.method.most, graph.num_nodes):
            kept.append((yield Answers(graph, len(kept))) == {prediction})
        return Survived(Capacity(THREAT, THREAT.sizes(graph)), prediction, kept)


# An edge of a clique of n nodes survives n - 2 cuts.
CLIQUES = Dataset(Graph(n, list(combinations(range(n), 2)), y=1, name=f"K{n}") for n in range(2, 8))
RADII = [0, 1, 2, 3, 3, 3]


def has_edges(samples):
    return (np.diff(samples.offsets) > 0).astype(int)


def certify(most=3, *, out=None, baselines=None, fail_on=None, **where):
    asked = []

    class Watched(TryAll):
        def prove(self, model, graph, streams):
            if graph.name == fail_on:
                raise GraphCertError("The power failed.")
            asked.append(graph.name)
            return super().prove(model, graph, streams)

    setup = ModelSetup(Function(has_edges), None, Noise.uniform(delete=0.5), Schema.of(CLIQUES))
    train = baselines and Dataset(baselines)
    (run,) = driver.certify(Watched(most), setup, CLIQUES, Engine(**where), train=train, out=out)
    return run, asked


def radii(run):
    return [certificate.radius("nodes") for certificate in run]


@pytest.mark.parametrize("workers", [1, 3])
def test_it_runs_on_threads(workers):
    run, _ = certify(workers=workers)
    assert radii(run) == RADII
    assert (run.accuracy, run.certified_accuracy(2)) == (1, 4 / 6)
    assert (run[2].front(), run[2].grid({"any": 3}).tolist()) == ([{"nodes": 2}], [1, 1, 1, 0])
    assert (repr(run[0]), run[0].p_lower) == ("Certificate(prediction=1)", None)


def test_it_runs_on_processes_and_on_dask(client):
    assert radii(certify(executor=client)[0]) == RADII
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        assert radii(certify(executor=processes)[0]) == RADII


def test_it_resumes_and_refuses_another_run(tmp_path):
    with pytest.raises(GraphCertError, match=r"power failed\. 3 of 6 graphs are kept"):
        certify(out=tmp_path, fail_on="K5")
    with pytest.raises(GraphCertError, match=r"the method \(stored: Cutting\(most=3\); now: .*=2"):
        certify(2, out=tmp_path)
    with pytest.raises(GraphCertError, match=r"holds another run.*the method"):
        Smoothed(has_edges, Noise.uniform(flip=0.1)).certify(CLIQUES, out=tmp_path)
    run, asked = certify(out=tmp_path)
    assert asked == ["K5", "K6", "K7"]
    assert radii(run) == radii(load_run(tmp_path)) == RADII


def test_it_has_the_table_the_report_and_the_plots(tmp_path):
    train = [graph.replace(y=i % 2) for i, graph in enumerate([*CLIQUES] * 2)]
    run, _ = certify(baselines=train)
    table = in_full(run)
    assert "uncut accuracy 1.000" in table
    assert "certified accuracy at any=2 0.667" in table
    assert "edge-blind model (any budget)" in table
    guarantee = "With certainty, the uncut classifier keeps its answer under cuts within"
    assert guarantee in table
    run.save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(text in page for text in (guarantee, THREAT.legend, "data:image/svg"))
    assert not any(word in page for word in ("moothed", "Noise", "p_lower"))
    with (tmp_path / "summary.csv").open() as file:
        assert [int(row["radius"]) for row in csv.DictReader(file)] == RADII
    assert "cuts" in run[0]._repr_html_() + run._repr_html_()
    assert plots.certified_accuracy(run).get_xlabel() == "cuts"


@pytest.mark.slow
def test_verify_derives_its_proofs_again(tmp_path, cli):
    certify(out=tmp_path)
    passed = cli("verify", tmp_path)
    assert (passed.status, "6 of 6 proofs were derived again" in passed.out) == (0, True)
    path = tmp_path / "certificates.jsonl"
    first, *others = path.read_text().splitlines()
    path.write_text("\n".join([json.dumps(json.loads(first) | {"kept": [True] * 9}), *others]))
    failed = cli("verify", tmp_path)
    assert (failed.status, "claims more cuts" in failed.out) == (1, True)
