"""graphcert inspect"""

import json as json_text
import os
import shlex
import string
from collections import Counter
from collections.abc import Iterator
from typing import Any

import graphcert
from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.method import read_noise
from graphcert._cli.output import print_json, say, table
from graphcert._errors import warn
from graphcert._wording import counted, some

_MOST_CLASSES, _MOST_TARGETS, _MOST_COLUMNS = 20, 30, 12


@reads_data
def inspect(data: Data, noise: options.NoiseOption = None, json: options.Json = False) -> None:
    """Show what was read from DATA and, with --noise, what each region holds.

    It counts the graphs, nodes, edges, classes, targets and splits, lists the node data, and says
    whether certificates would be anchored. With --noise, it counts each region's pairs and edges,
    and the edges that the noise is expected to add and delete. It warns of an empty region, and of
    noise that would swamp the graphs. Nothing is trained or written.
    """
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
    node_classes = profile.node_classes(dataset)
    has_node_y = any(graph.node_y is not None for graph in dataset)
    return {
        "name": dataset.name,
        "graphs": len(dataset),
        "nodes": sum(nodes),
        "edges": sum(edges),
        "classes": dataset.classes,
        "unlabelled": len(dataset) - sum(dataset.classes.values()),
        "targets": [target._asdict() for target in profile.targets(dataset)],
        "directed": dataset.directed,
        "self_loops": sum(len(graph.edges) for graph in dataset) - sum(edges),
        "nodes_per_graph": profile.spread(nodes),
        "edges_per_graph": profile.spread(edges),
        "splits": {name: len(part) for name, part in dataset.splits.items()},
        "node_classes": node_classes,
        "unknown_node_classes": sum(nodes) - sum(node_classes.values()) if has_node_y else None,
        "node_splits": profile.node_splits(dataset),
        "node_features": profile.widths([graph.node_features for graph in dataset]),
        "sparse_node_features": profile.sparse_features(dataset),
        "edge_features": profile.widths([graph.edge_features for graph in dataset]),
        "attributes": [attribute._asdict() for attribute in profile.attributes(dataset)],
        "notes": dataset.notes,
    }


def _regions(dataset: "graphcert.Dataset", noise: "graphcert.Noise") -> dict[str, Any]:
    from graphcert._noise.coverage import (
        coverage,
        feature_coverage,
        node_coverage,
        warn_of_empty_regions,
    )

    sizes = [noise._threat.sizes(graph) for graph in dataset]
    warn_of_empty_regions(noise, sizes)
    found = {"regions": [row._asdict() for row in coverage(noise, sizes) if row.name or row.pairs]}
    keys = ("name", "features", "ones", "expected_added", "expected_deleted")
    rows = [dict(zip(keys, row, strict=True)) for row in feature_coverage(noise, sizes)]
    nodes = [
        {"name": r.name, "nodes": count, "swappable": swaps, "expected_dropped": r.drop * count}
        for r, count, swaps in node_coverage(noise, sizes)
    ]
    return found | {k: v for k, v in (("feature_regions", rows), ("node_regions", nodes)) if v}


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
    _show_classes(found)
    for key, title in (("splits", "Splits"), ("node_splits", "Splits of nodes")):
        if found[key]:
            say(f"{title}: " + ", ".join(f"{name} ({n:,})" for name, n in found[key].items()))
    for item in ("node", "edge"):
        if widths := found[f"{item}_features"]:
            stored = _sparse(found["sparse_node_features"]) if item == "node" else ""
            say(f"Features per {item}: {' or '.join(map(str, widths))}{stored}")
    if found["anchored"]:
        say("Certificates will be anchored: nodes, their data or regions derive from the edges.")
    if graphs == 1 and found["node_classes"]:
        say("To certify its nodes: graphcert certify DATA --task node")
    for line in _next_options(found) if graphs == 1 else ():
        say(line)
    say()
    if targets := found["targets"]:
        rows = [[t["name"], _target_values(t), f"{t['known']:,}"] for t in targets]
        table(["target", "classes or values", "known"], rows[:_MOST_TARGETS], left=2)
        say(f"And {counted(more, 'more target')}.\n" if (more := len(rows[_MOST_TARGETS:])) else "")
    _show_attributes(found["attributes"])
    for key, *held in (
        ("regions", "pairs", "edges", "expected added", "expected deleted"),
        ("feature_regions", "features", "ones", "expected added", "expected deleted"),
        ("node_regions", "nodes", "swappable", "expected dropped"),
    ):
        if found.get(key):
            say()
            rows = [
                [name or "(no region)", *(f"{n / graphs:,.1f}" for n in counts)]
                for name, *counts in map(dict.values, found[key])
            ]
            table(["region, per graph", *held], rows)


def _numeric(attributes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [a for a in attributes if a["span"] and a["name"] not in ("id", "label")]


def _outside_series(attributes: list[dict[str, Any]]) -> set[str]:
    """The names that differ from all others by more than a number, as f1 and f2 do not."""
    stems = Counter(a["name"].rstrip(string.digits) for a in attributes)
    return {a["name"] for a in attributes if stems[a["name"].rstrip(string.digits)] == 1}


def _may_be_classes(attribute: dict[str, Any]) -> bool:
    whole = all(float(end).is_integer() for end in attribute["span"] or ())
    return whole and 1 < attribute["distinct"] <= min(_MOST_CLASSES, attribute["nodes"] // 2)


def _next_options(found: dict[str, Any]) -> Iterator[str]:
    """What one graph still needs, if its nodes are to be classified."""
    attributes, classes = found["attributes"], None
    if found["unknown_node_classes"] is None:
        # Among hundreds of flags, the classes tend to have a name of their own, and stand last.
        alone = _outside_series(attributes)
        names = [a["name"] for a in attributes if a["name"] in alone and _may_be_classes(a)]
        if classes := "label" if "label" in names else next(reversed(names), None):
            others = some((name for name in names if name != classes), 4)
            yield (
                f"If {classes} holds the nodes' classes: --node-y {shlex.quote(classes)}"
                f"{others and f' (or: {others})'}"
            )
    columns = [a["name"] for a in _numeric(attributes) if a["name"] != classes]
    if columns and not found["node_features"]:
        start = os.path.commonprefix(columns)  # noqa: RUF071 (these are no paths)
        pattern = f"{start}*" if len(columns) > 3 else ",".join(columns)
        yield (
            f"To give a GNN {counted(len(columns), 'column')} of numbers as x: "
            f"--features {shlex.quote(pattern)}"
        )


def _show_attributes(attributes: list[dict[str, Any]]) -> None:
    """Many columns of numbers take one row."""
    numeric = _numeric(attributes)
    alone = _outside_series(numeric)
    many = [a for a in numeric if len(alone) > _MOST_COLUMNS or a["name"] not in alone]
    many = many if len(numeric) > _MOST_COLUMNS else []
    summed = {a["name"] for a in many}
    rest = [a for a in attributes if a["name"] not in summed]
    rows = [[a["name"], _values(a), f"{a['distinct']:,}"] for a in rest[:_MOST_TARGETS]]
    if many:
        low, high = min(a["span"][0] for a in many), max(a["span"][1] for a in many)
        gaps = counted(sum(a["gaps"] for a in many), "gap")
        values = f"{len(many):,} columns of numbers, {low:g} to {high:g}, with {gaps}"
        rows.append([f"{many[0]['name']} ... {many[-1]['name']}", values, ""])
    table(["node attribute", "commonest values", "distinct"], rows, left=2)
    if more := len(rest[_MOST_TARGETS:]):
        say(f"And {more:,} more attributes, which --json lists.")


def _show_classes(found: dict[str, Any]) -> None:
    def listed(counts: dict[Any, int]) -> str:
        return _counted(list(counts.items())[:_MOST_CLASSES], len(counts)) or "none"

    classes, unlabelled = found["classes"], found["unlabelled"]
    unknown = found["unknown_node_classes"]
    if classes or (unknown is None and not found["targets"]):
        rest = f"; {unlabelled:,} without a label" if classes and unlabelled else ""
        say(f"Classes: {listed(classes)}{rest}")
    if unknown is not None:
        say(f"Classes of nodes: {listed(found['node_classes'])}; {unknown:,} unknown")


def _target_values(target: dict[str, Any]) -> str:
    if target["span"]:
        return "{:g} to {:g}".format(*target["span"])
    return _counted(list(target["classes"].items())[:5], len(target["classes"]))


def _sparse(features: dict[str, Any] | None) -> str:
    if features is None:
        return ""
    binary = "binary" if features["binary"] else "not binary"
    return f" (sparse, {features['nonzero']:,} entries other than 0, {binary})"


def _values(attribute: dict[str, Any]) -> str:
    commonest, distinct = attribute["commonest"], int(attribute["distinct"])
    unique = distinct == attribute["nodes"]
    if attribute["span"] and (attribute["name"] == "id" or (unique and distinct > len(commonest))):
        return "{} to {}".format(*attribute["span"])
    if unique:
        listed = ", ".join(_spelt(value) for value, _ in commonest[:4])
        return f"{listed}, ..." if distinct > 4 else listed
    return _counted(commonest, distinct)


def _counted(counts: list[tuple[Any, int]], distinct: int) -> str:
    listed = ", ".join(f"{_spelt(value)} ({count:,})" for value, count in counts)
    return f"{listed}, ..." if distinct > len(counts) else listed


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
