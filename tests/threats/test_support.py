"""Every cell of the table of support works or is refused, and the manual shows that table."""

import re
from functools import reduce
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import typer

import graphcert
from graphcert import (
    FeatureRegion,
    GraphCertError,
    MoleculeEdits,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    models,
)
from graphcert._cli import app
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._threats import support
from tests.builders import random_graph

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

EDGES = Region("edges", delete=0.7)
NODES = NodeRegion("nodes", drop=0.7, labels=[0, 1, 2])
# By their words in the manual: the row, its regions and its budget key.
CHANGES = {
    "Flips an edge": (support.EDGE_FLIP, [EDGES], "edges"),
    "Flips a feature": (support.FEATURE_FLIP, [EDGES, FeatureRegion(delete=0.7)], "features"),
    "Removes a node": (support.REMOVED_NODE, [EDGES, NODES], "nodes.delete"),
    "Swaps a label": (support.SWAPPED_LABEL, [EDGES, NODES], "nodes.label"),
    "Adds a node": (support.ADDED_NODE, [EDGES, NODES], "nodes.add"),
    "Changes a node": (support.CHANGED_NODE, [EDGES, NODES], "nodes"),
    "Edits a molecule": (support.MOLECULE_EDIT, [MoleculeEdits(elements=["C", "O"])], "edits"),
}
USES = {
    "smoothing": support.SMOOTHING,
    "partition by pairs": support.PARTITION["pairs"],
    "partition by nodes": support.PARTITION["nodes"],
    "verification": support.VERIFICATION,
    "`fit(budget=)`": support.TRAINING,
    "`attack`": support.ATTACK,
    "`defend`": support.DEFEND,
    "`tune`": support.TUNE,
}
TASKS = {"graphs": support.GRAPH_CLASSES, "nodes": support.NODE_CLASSES, "values": support.VALUES}
QUIET = {"workers": 1, "progress": False}


def graph(seed, **options):
    features = np.random.default_rng(seed).integers(2, size=(6, 2)).astype(float)
    return random_graph(6, 0.4, seed=seed, node_ids=range(6), node_features=features, **options)


DATA = {
    "graphs": [graph(i, y=i % 2) for i in range(10)],
    "nodes": graph(0, node_y=np.arange(6) % 2),
    "values": [graph(i, y=i + 0.5) for i in range(4)],
}


CHAINS = [MoleculeForm().graph("C" * (i + 1) + "O" * (i % 2)) for i in range(10)]
MOLECULES = {
    "graphs": [each.replace(y=i % 2) for i, each in enumerate(CHAINS)],
    "nodes": MoleculeForm().graph("CCCCCO").replace(node_y=np.arange(6) % 2),
    "values": [each.replace(y=i + 0.5) for i, each in enumerate(CHAINS[:4])],
}


def of_graphs(samples):
    return np.zeros(len(samples), int)


def of_nodes(samples):
    return np.zeros((len(samples), samples.num_nodes), int)


def of_values(samples):
    return np.diff(samples.offsets) / 2


def certify(classifier, task, data, **options):
    if task == "nodes":
        return classifier.certify_nodes(data, [0, 1], **options, **QUIET)
    method = classifier.certify_values if task == "values" else classifier.certify
    return method(data[:2], **options, **QUIET)


def attempt(use, task, regions, budget):
    """Something with an entry for each answer or candidate."""
    data, noise = (MOLECULES if "edits" in budget else DATA)[task], Noise(regions)
    model = {"graphs": of_graphs, "nodes": of_nodes, "values": of_values}[task]
    nodes = {"nodes": range(6)} if task == "nodes" else {}
    if use == "smoothing":
        return certify(Smoothed(model, noise), task, data, samples=200, seed=0)
    if use.startswith("partition"):
        return certify(Partitioned(model, noise, parts=3, by=use.split()[-1]), task, data)
    if use == "verification":
        return certify(Verified(model, noise), task, data, budget=budget)
    if use == "`fit(budget=)`":
        if task == "nodes":
            own = Verified(models.Neighbours(), noise).fit_nodes(data, range(6), budget=budget)
            return own.predict_nodes(data, [0], **QUIET)
        own = models.WL(rounds=1, task="value" if task == "values" else "class")
        own = models.Morgan(task="value") if task == "values" and "edits" in budget else own
        return own.fit(data, budget=budget, regions=noise).predict(data[:1])
    if use == "`defend`":
        options = {"budget": budget, "regions": noise, "model": model, **nodes, **QUIET}
        return graphcert.defend(data, **options).candidates.dropna()[1:]
    # Nothing says of a function that it gives values.
    model = models.VertexHistogram(task="value").fit(data) if task == "values" else model
    if use == "`attack`":
        return graphcert.attack(model, data, budget, noise=noise, queries=5, **nodes, **QUIET)
    options = {"budget": budget, "regions": noise, "trials": 1, "samples": 200}
    return graphcert.tune(data, model, **options, **nodes, **QUIET).trials


def check_remedies(message):
    """Each names a call that Python has, and a command with flags that it has."""
    remedies = re.findall(r"(?:Use|or) (\S+) \(graphcert (\w+)([^)]*)\)", message)
    assert remedies
    for call, command, words in remedies:
        assert callable(reduce(getattr, re.sub(r"\(.*\)", "", call).split("."), graphcert))
        options = typer.main.get_command(app).commands[command].params
        assert set(re.findall(r"--[\w-]+", words)) <= {flag for o in options for flag in o.opts}


@pytest.mark.slow
@pytest.mark.parametrize(("use", "task", "change"), list(product(USES, TASKS, CHANGES)))
def test_a_cell_works_or_is_refused_with_a_remedy(use, task, change, monkeypatch):
    monkeypatch.setattr("graphcert._defending.selection._ENOUGH_GRAPHS", 1)  # One fold.
    monkeypatch.setattr("graphcert._defending.candidates._SMOOTHING_VOTES", 200)
    row, regions, key = CHANGES[change]
    assert Noise(regions)._threat.changes_within({key: 1})[0] is row
    if not support.why_not(USES[use], TASKS[task], [row]):
        assert len(attempt(use, task, regions, {key: 1}))
        return
    with pytest.raises(GraphCertError) as refusal:
        attempt(use, task, regions, {key: 1})
    # A call may meet the threat before it knows the task.
    reasons = {support.why_not(USES[use], each, [row]) for each in (TASKS[task], TASKS["graphs"])}
    assert str(refusal.value).startswith(tuple(filter(None, reasons)))
    check_remedies(str(refusal.value))


def test_a_remedy_takes_the_whole_budget_and_the_task():
    noise, budget = Noise([FeatureRegion(delete=0.5), NODES]), {"features": 1, "nodes": 1}
    with pytest.raises(GraphCertError, match=r"Use Smoothed.certify_nodes .* --by nodes --task no"):
        Verified(of_nodes, noise).certify_nodes(DATA["nodes"], [0], budget=budget)


@pytest.mark.slow
def test_training_passes_over_regions_that_its_budget_does_not_reach():
    graphs, regions = DATA["graphs"], [EDGES, FeatureRegion(), NODES]
    for budget in ({"edges": 1}, {"nodes.label": 1}):
        found = [
            Verified(models.WL(rounds=1), own).fit(graphs, budget=budget).model.content_digest()
            for own in (regions, regions[::2])
        ]
        assert found[0] == found[1]


def test_the_manual_shows_the_table():
    def cell(use, row):
        tasks = [name for name, task in TASKS.items() if not support.why_not(use, task, [row])]
        return "All" if len(tasks) == len(TASKS) else ", ".join(tasks).capitalize() or "None"

    rows = [[name, *(cell(use, c[0]) for use in USES.values())] for name, c in CHANGES.items()]
    header, *lines = (
        f"| {' | '.join(row)} |" for row in [["one step of the attacker", *USES], *rows]
    )
    table = "\n".join([header, "|---" * (len(USES) + 1) + "|", *lines])
    assert f"\n{table}\n\n" in (Path(__file__).parents[2] / "docs/concepts/proofs.md").read_text(
        "utf-8"
    )


def test_these_tests_know_every_row_and_column():
    entries = [*vars(support).values(), *support.PARTITION.values()]
    assert {each for each in entries if isinstance(each, support.Use)} == set(USES.values())
    rows = {row for row, _, _ in CHANGES.values()}
    assert {each for each in entries if isinstance(each, support.Change)} == rows
