"""Runs of every shape, made from counts so that no model has to vote."""

import html
import re
from functools import cache

import numpy as np
import pytest

from graphcert import Certificate, Graph, Noise, Region, Run, Smoothed, attack, load_run, pairs
from graphcert._report import page as pages
from graphcert._report.section import Section
from graphcert._report.summary import Summary
from graphcert._report.tables import entries
from graphcert._results.evaluation import Evaluation
from graphcert._results.settings import Settings
from tests.builders import random_graph

MARKUP = '</script><img src=x onerror="alert(1)"><b>$\\frac{$ & {{ 7 * 7 }}'
BASELINES = {"majority": 0.5, "edge_blind": 0.625}

NOISES = {
    "isotropic": Noise.uniform(flip=0.3),
    "sparse": Noise.uniform(add=0.02, delete=0.6),
    "regions": Noise(
        [
            Region("core", pairs.within(label=0), flip=0.4),
            Region("rest", add=0.05, delete=0.7),
        ]
    ),
    "erased and bare": Noise(
        [
            Region("gone", pairs.within(label=[0, 1]), flip=0.5),
            Region("thin", pairs.touching(label=0), delete=0.8),
        ]
    ),
    "blocks": Noise.blocks(
        "label", range(3), add=0.1, delete=0.6 + 0.05 * np.add.outer(*[range(3)] * 2)
    ),
    "deletions": Noise.uniform(delete=0.9),
    "anchored": Noise([Region("edges", pairs.existing_edges(), flip=0.3), Region("o", flip=0.4)]),
}


def page(runs):
    """The report of whatever `table` takes."""
    return pages.page(dict(entries(runs)))


def words(markup):
    visible = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", markup, flags=re.DOTALL)
    return " ".join(html.unescape(visible).split())


@pytest.fixture
def no_plots(monkeypatch):
    """Each plot is a blank of its size, since drawing takes most of a page's time."""
    blank = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='480' height='365'/>"
    for module in ("page", "section", "examples", "findings"):
        monkeypatch.setattr(f"graphcert._report.{module}.figure", lambda _: blank)


def section_of(run, **options):
    return Section(Summary(Evaluation([run])), **options)


@cache
def voted(noise="regions", count=24, *, labels=("a", "b", "c"), labelled=True, features=False):
    """Graphs of many sizes, with unanimous, split, three-way, wrong and tied votes."""
    random = np.random.default_rng(0)
    certificates = []
    for i in range(count):
        graph = random_graph(2 + i % 9, seed=i, name=MARKUP if i == 1 else f"g{i}")
        if features:
            graph = graph.replace(edge_features=np.ones(len(graph.edges)))
        top, second, third = np.roll(labels, i).tolist()
        lost = 5_000 if i % 8 == 7 else int(10 ** random.uniform(-1, 3.3))
        rivals = {second: lost // 2, third: lost - lost // 2} if i % 3 == 2 else {second: lost}
        votes = {top: 10_000 - lost, **rivals}
        y = (second if i % 6 == 5 else top) if labelled else None
        certificates.append(
            Certificate.from_votes(
                NOISES[noise], pilot=votes, votes=votes, alpha=0.01, graph=graph, y=y
            )
        )
    settings = Settings(data="toy", samples=10_000, baselines=BASELINES if labelled else {})
    return Run(certificates, settings=settings)


def attacked(folder, *, honest):
    """A stored run with findings. Dishonest votes claim unanimity where two flips decide."""

    def has_edges(samples):
        return (np.diff(samples.offsets) >= 1).astype(int)

    noise = Noise.uniform(delete=0.3)
    graphs = [Graph(4, [(0, 1), (1, 2), (2, 3)][: 1 + i % 3], y=1) for i in range(6)]
    smoothed = Smoothed(has_edges, noise)
    if honest:
        smoothed.certify(graphs, samples=1000, seed=0).save(folder)
    else:
        votes = {"pilot": {1: 100}, "votes": {1: 1000}, "alpha": 0.01}
        Run(Certificate.from_votes(noise, graph=graph, **votes) for graph in graphs).save(folder)
    run = load_run(folder)
    for flips in (1, 2):
        attack(smoothed, graphs, {"delete": flips}, run=run, samples=200, seed=0)
    attack(has_edges, graphs, {"delete": 2}, run=run)
    return run


def bounded(noise, bounds):
    return Run(Certificate.from_bounds(noise, p_lower=p) for p in bounds)
