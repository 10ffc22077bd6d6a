"""graphcert inspect"""

import json as json_text
from typing import Any

import graphcert
from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.noise import read_noise
from graphcert._cli.output import print_json, say, table
from graphcert._errors import warn

_MOST_CLASSES = 20


@reads_data
def inspect(data: Data, noise: options.NoiseOption = None, json: options.Json = False) -> None:
    """Show what was read and, with --noise, what each region holds."""
    smoothing = None if noise is None else read_noise(noise)
    dataset = data.load()
    found = _facts(dataset)
    found["anchored"] = any(g.anchored for g in dataset) or bool(smoothing and smoothing.anchored)
    found |= {"regions": []} if smoothing is None else _regions(dataset, smoothing)
    if json:
        print_json(found)
    else:
        _show(found)
    _warn_of_swamping(found["regions"], len(dataset))


def _facts(dataset: "graphcert.Dataset") -> dict[str, Any]:
    from graphcert._graphs import profile

    nodes, edges = [g.num_nodes for g in dataset], [g.num_edges for g in dataset]
    return {
        "name": dataset.name,
        "graphs": len(dataset),
        "nodes": sum(nodes),
        "edges": sum(edges),
        "classes": dataset.classes,
        "unlabelled": len(dataset) - sum(dataset.classes.values()),
        "directed": dataset.directed,
        "self_loops": sum(len(graph.edges) for graph in dataset) - sum(edges),
        "nodes_per_graph": profile.spread(nodes),
        "edges_per_graph": profile.spread(edges),
        "splits": {name: len(part) for name, part in dataset.splits.items()},
        "node_features": profile.widths([graph.node_features for graph in dataset]),
        "edge_features": profile.widths([graph.edge_features for graph in dataset]),
        "attributes": [attribute._asdict() for attribute in profile.attributes(dataset)],
        "notes": dataset.notes,
    }


def _regions(dataset: "graphcert.Dataset", noise: "graphcert.Noise") -> dict[str, Any]:
    from graphcert._noise.coverage import coverage, feature_coverage, warn_of_empty_regions

    sizes = [noise._threat.sizes(graph) for graph in dataset]
    warn_of_empty_regions(noise, sizes)
    found = {"regions": [row._asdict() for row in coverage(noise, sizes) if row.name or row.pairs]}
    keys = ("name", "features", "ones", "expected_added", "expected_deleted")
    rows = [dict(zip(keys, row, strict=True)) for row in feature_coverage(noise, sizes)]
    return found | ({"feature_regions": rows} if rows else {})


def _show(found: dict[str, Any]) -> None:
    graphs = found["graphs"]
    totals = ", ".join(
        f"{found[what]:,} {what[:-1] if found[what] == 1 else what}"
        for what in ("graphs", "nodes", "edges")
    )
    say(f"{totals} ({'directed' if found['directed'] else 'undirected'})")
    for what in ("nodes", "edges") if graphs > 1 else ():
        low, median, high = found[f"{what}_per_graph"].values()
        say(f"{what.capitalize()} per graph: {low:,} to {high:,}, median {median:,.10g}")
    classes = list(found["classes"].items())
    listed = _counted(classes[:_MOST_CLASSES], len(classes)) or "none"
    rest = f"; {found['unlabelled']:,} without a label" if classes and found["unlabelled"] else ""
    say(f"Classes: {listed}{rest}")
    if found["splits"]:
        say("Splits: " + ", ".join(f"{name} ({n:,})" for name, n in found["splits"].items()))
    for item in ("node", "edge"):
        if widths := found[f"{item}_features"]:
            say(f"Features per {item}: {' or '.join(map(str, widths))}")
    if found["anchored"]:
        say("Certificates will be anchored: nodes, their data or regions derive from the edges.")
    say()
    rows = [[a["name"], _values(a), f"{a['distinct']:,}"] for a in found["attributes"]]
    table(["node attribute", "commonest values", "distinct"], rows, left=2)
    for key, *held in (("regions", "pairs", "edges"), ("feature_regions", "features", "ones")):
        if found.get(key):
            say()
            rows = [
                [name or "(no region)", *(f"{n / graphs:,.1f}" for n in counts)]
                for name, *counts in map(dict.values, found[key])
            ]
            table(["region, per graph", *held, "expected added", "expected deleted"], rows)


def _values(attribute: dict[str, Any]) -> str:
    commonest, distinct = attribute["commonest"], int(attribute["distinct"])
    unique = distinct == attribute["nodes"]
    if attribute["span"] and (attribute["name"] == "id" or (unique and distinct > len(commonest))):
        return "{} to {}".format(*attribute["span"])
    if unique:
        return ", ".join(_spelt(value) for value, _ in commonest[:4]) + ", ..." * (distinct > 4)
    return _counted(commonest, distinct)


def _counted(counts: list[tuple[Any, int]], distinct: int) -> str:
    listed = ", ".join(f"{_spelt(value)} ({count:,})" for value, count in counts)
    return listed + ", ..." * (distinct > len(counts))


def _spelt(value: Any) -> str:
    """As a noise file spells it, so that 1 and "1" can be told apart."""
    text = "missing" if value is None else json_text.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 40 else f"{text[:37]}..."


def _warn_of_swamping(regions: list[dict[str, Any]], graphs: int) -> None:
    edges, added, deleted = (
        sum(row[key] for row in regions) / graphs
        for key in ("edges", "expected_added", "expected_deleted")
    )
    if added > edges > 0:
        worst = max(regions, key=lambda row: row["expected_added"])["name"]
        warn(
            f"This noise would swamp the graphs: it adds {added:,.1f} edges to the {edges:,.1f} "
            f"that a graph has. Lower add in region {worst!r}, and raise delete in its place."
        )
    elif deleted > 0.95 * edges > 0:
        warn(
            f"This noise would swamp the graphs: it deletes {deleted / edges:.0%} of the edges, "
            "so a model sees little but the nodes. Lower delete where the edges matter."
        )
