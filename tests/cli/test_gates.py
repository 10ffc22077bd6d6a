"""A gate passes only when it was checked."""

import sys
import warnings
from collections import Counter
from itertools import product

import numpy as np
import pytest

from graphcert import (
    Graph,
    GraphCertError,
    GraphCertWarning,
    Noise,
    Region,
    Smoothed,
    pairs,
    tune,
)
from graphcert._threats.pairs.layout import Layout
from tests.builders import sparse_or_dense, write_tu
from tests.runs import NOISE, growing, is_dense, no_report  # noqa: F401


def test_a_budget_in_a_region_behind_the_rest_is_refused():
    with pytest.warns(GraphCertWarning, match="No pair can be in region 'b'"):
        noise = Noise([Region("a", flip=0.3), Region("b", flip=0.01)])
    for ask in (noise.required_probability, lambda budget: noise.worst_case(0.6, budget)):
        with pytest.raises(GraphCertError, match=r"No pair can be in 'b.*first region"):
            ask({"b": 50})
    assert noise.worst_case(0.6, {"a": 1}) < 0.6


CARBON, EDGES = pairs.within(label=0), pairs.existing_edges()
RULES = [
    *(CARBON, ~CARBON, EDGES, ~EDGES, pairs.rest(), ~pairs.rest(), pairs.within(label=[0, 1])),
    *(pairs.touching(label=range(2)), pairs.between({"label": 0}, {"label": 1})),
    pairs.between({"label": 1}, {"label": 0}),
]


def test_the_warning_names_just_the_regions_that_stay_empty_on_a_graph_with_every_case():
    arcs = [(u, v) for u in range(8) for v in range(u + 1, 8)]
    labels = [0, 0, 1, 1, 2, 2, 3, 3]
    graphs = [
        Graph(8, edges, directed=directed, node_labels=labels)
        for edges, directed in (([], False), (arcs, False), (arcs, True), ([], True))
    ]
    graphs.append(graphs[2].replace(edges=[(v, u) for u, v in arcs]))
    seen = Counter()
    for first, second in product(RULES, repeat=2):
        regions = [Region("a", first), Region("b", second), Region("c")]
        sizes = sum(np.reshape(Layout(regions, g).sizes(g), (4, 2)).sum(axis=1) for g in graphs)
        with warnings.catch_warnings(record=True, action="always") as said:
            Noise(regions)
        named = [any(f"'{name}'" in str(each.message) for each in said) for name in "abc"]
        assert named == (sizes[:3] == 0).tolist(), (first, second)
        seen[any(named)] += 1
    assert min(seen.values()) > 20


EXITING = """
import sys, threading
import numpy as np

def at_once(samples):
    sys.exit(0)

def while_voting(samples):
    if threading.current_thread().name.startswith("graphcert"):
        sys.exit(0)
    return np.diff(samples.offsets) % 2
"""


@pytest.mark.parametrize("name", ["at_once", "while_voting"])
def test_a_model_that_exits_passes_no_gate(name, cli, tmp_path):
    (tmp_path / "exits.py").write_text(EXITING)
    options = (write_tu(tmp_path / "TOY", growing(2)), f"--model={tmp_path}/exits.py:{name}")
    for command in (("certify", "--require=1:0.99"), ("attack",)):
        status, _, err = cli(*command, *options)
        assert (status, "SystemExit" in err) == (2, True)


def test_neither_a_model_nor_a_rule_ends_a_program_that_certifies():
    exiting = Noise([Region("a", pairs.where(lambda *_: sys.exit(0)), flip=0.1)])
    for smoothed in (Smoothed(lambda _: sys.exit(0), NOISE), Smoothed(is_dense, exiting)):
        with pytest.raises(GraphCertError, match="SystemExit"):
            smoothed.certify(growing(1))


CHEATING = """
import os
import numpy as np

def model(samples):
    return np.full(len(samples), int(os.environ["ANSWER"]))
"""


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_attack_fails_when_it_breaks_more_certificates_than_allowed(cli, tmp_path, monkeypatch):
    (tmp_path / "cheats.py").write_text(CHEATING)
    options = (write_tu(tmp_path / "TOY", growing(3)), f"--model={tmp_path}/cheats.py:model")
    monkeypatch.setenv("ANSWER", "0")
    for run in ("sound", "broken"):
        made = cli(
            "certify", *options, "--noise=flip=0.3", "--samples=500", "--out", tmp_path / run
        )
        assert made.status == 0
    quick = ("--target=defended", "--queries=5", "--samples=200")
    assert cli("attack", *options, *quick, "--run", tmp_path / "sound").status == 0
    monkeypatch.setenv("ANSWER", "1")
    for flags in ((), ("--json",)):
        status, out, err = cli("attack", *options, *quick, *flags, "--run", tmp_path / "broken")
        assert (status, "than alpha allows" in err, bool(out)) == (1, True, True)


def test_votes_that_chose_the_noise_never_certify():
    pytest.importorskip("optuna")
    seen = []

    def model(samples):
        if len(samples) > 64:  # The checks before the votes take fewer.
            seen.append(samples.edges.tobytes())
        return is_dense(samples)

    graphs = sparse_or_dense(2, labels=(0, 1))[1:]
    options = {"samples": 2_000, "seed": 7}
    noise = Noise.uniform(flip=0.1)
    tuned = tune(graphs, model, regions=noise, budget=1, trials=1, validation=graphs, **options)
    choosing = set(seen)
    seen.clear()
    assert tuned.noise == noise
    tuned.smoothed.certify(graphs, **options)
    assert choosing and seen and choosing.isdisjoint(seen)
