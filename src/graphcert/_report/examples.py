"""The graphs that a report draws: some counterexamples, and some neighbourhoods of nodes."""

import base64
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from graphcert._errors import warn
from graphcert._graphs.graph import Graph
from graphcert._noise.noise import Noise
from graphcert._report.drawing import draw
from graphcert._report.grids import capitalised
from graphcert._report.html import Plot, figure
from graphcert._results.description import Broken, Description
from graphcert._results.results import Results
from graphcert._text import abridged, one_line

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate
    from graphcert._results.proofs.verification.proof import Counterexample

_DRAWN = 3


def counterexamples(run: Results) -> list[Plot]:
    regions = run._method.all_regions()
    drawn = (
        _counterexample(each, each.graph, regions)
        for each in run._description.broken()
        # Flips of features show in no drawing.
        if each.graph is not None and (each.counterexample.flips or each.counterexample.edits)
    )
    return list(islice(drawn, _DRAWN))


def _counterexample(broken: Broken, graph: Graph, regions: Noise | None) -> Plot:
    found = broken.counterexample
    added, deleted = found.by_ids()
    # An edge that comes back with other features is drawn as deleted.
    added = [pair for pair in added if pair not in deleted]
    image = molecule_image(graph, found, regions, broken.title) or figure(
        lambda ax: draw(ax, graph, None, added, deleted, None, edits=found.node_edits)
    )
    caption = f"{one_line(broken.flips, 80)}, and {broken.change}."
    return Plot(image, f"{capitalised(broken.title)}:", caption)


def molecule_image(
    graph: Graph, found: "Counterexample", regions: Noise | None, title: str = "a molecule"
) -> str | None:
    """The address of an SVG image. None without RDKit, or for a graph that is no molecule."""
    try:
        from rdkit import rdBase

        from graphcert._report.molecule import molecule_svg
    except ImportError:  # RDKit's drawing also needs libraries of the system.
        return None
    try:
        with rdBase.BlockLogs():
            svg = molecule_svg(graph, found, regions)
    except Exception as error:  # One picture must not cost the page.
        warn(f"The report draws {title} as a plain graph, since RDKit failed on it: {error!r}")
        return None
    return None if svg is None else "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def neighbourhoods(run: Results) -> list[Plot]:
    sketched = [c for c in run if c._location and c._location.sketch][:_DRAWN]
    return [_neighbourhood(certificate, run._description) for certificate in sketched]


def _neighbourhood(certificate: "Certificate", description: Description) -> Plot:
    location = certificate._location
    assert location is not None and location.sketch is not None
    ids, edges, directed = location.sketch
    rows = np.array(edges, np.int64).reshape(-1, 3)
    graph = Graph(
        len(ids), rows[:, :2], directed=directed, node_labels=ids, edge_features=rows[:, 2]
    )
    assert graph.edge_features is not None
    marks: dict[str, Any] = {
        "regions": graph.edge_features[:, 0],
        "target": 0,
        "roles": description.region_roles(),
    }
    image = figure(lambda ax: draw(ax, graph, description.drawn_regions(), (), (), None, **marks))
    answer = certificate.prediction
    said = "it gets no answer" if answer is None else f"its answer is {one_line(answer, 30)}"
    truth = "" if certificate.y is None else f", and its class {one_line(certificate.y, 30)}"
    title = f"Node {abridged(certificate.name)}:"
    return Plot(image, title, f"its degree is {location.degree:,}; {said}{truth}.")
