"""What a split keeps together, what it spreads evenly over its parts, and how."""

from collections.abc import Mapping, Sequence

import numpy as np

from graphcert._errors import GraphCertError, choices, on_graph
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import column, factorize, key, known
from graphcert._graphs.molecules.source import molecule_text, scaffold
from graphcert._graphs.targets import are_values, have_no_class
from graphcert._types import Array, Label
from graphcert._wording import option, quoted

SCAFFOLD = "scaffold"


def named_groups(graphs: Sequence[Graph], name: str) -> list[Label]:
    """A value for each graph. A column that is called scaffold stands for the scaffolds."""
    columns = list(dict.fromkeys(column for graph in graphs for column in _column_names(graph)))
    alike = [column for column in columns if column.casefold() == name.casefold()]
    if name in columns or len(alike) == 1:
        return [_cell(g, i, name if name in columns else alike[0]) for i, g in enumerate(graphs)]
    if name.casefold() == SCAFFOLD:
        return [_scaffold(graph, index) for index, graph in enumerate(graphs)]
    if any(map(molecule_text, graphs)):
        columns.append(SCAFFOLD)
    remedy = f"Add it to a table of {option('labels')}, or give a value for each graph."
    raise GraphCertError(
        f"There is no column {name!r} to group by. {choices(name, columns) if columns else remedy}"
    )


def _column_names(graph: Graph) -> list[str]:
    return [*graph._row.names, *graph.nodes._graph_attrs.names()]


def _cell(graph: Graph, index: int, name: str) -> str:
    # Not through `read`, which would count as a model's look at it.
    value = graph._row.cell(name) or known(graph.nodes._graph_attrs._values.get(name))
    if value is None:
        raise GraphCertError(
            f"{on_graph(index, graph.name)}: {name} is empty, so its group is unknown. Fill it in; "
            "a graph that belongs with no other needs a value of its own."
        )
    return key(value)


def _scaffold(graph: Graph, index: int) -> str:
    if (text := molecule_text(graph)) is None:
        raise GraphCertError(
            f"{on_graph(index, graph.name)}: a scaffold needs the molecule, and this graph was not "
            f"read from one. Load SMILES or SDF, give a table of {option('labels')} with a column "
            "smiles, or group by another column."
        )
    try:
        found = scaffold(text)
    except (ValueError, RuntimeError) as error:
        raise GraphCertError(
            f"{on_graph(index, graph.name)}: RDKit raised {error!r} on {quoted(text)}, so it has "
            "no scaffold. Correct it, or leave that graph out."
        ) from error
    if found is None:
        raise GraphCertError(
            f"{on_graph(index, graph.name)}: RDKit rejects {quoted(text)}, so it has no scaffold. "
            "Correct it, or leave that graph out."
        )
    return found


def joined_groups(groups: Array, firsts: Array) -> Array:
    """Codes of groups, of which those that share a molecule become one."""
    if np.array_equal(groups, groups[firsts]):
        return groups
    from scipy.sparse import coo_array, csgraph

    count = groups.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, groups[firsts])), shape=(count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.int64)[groups]


_MOST_BINS = 10


def strata(ys: Sequence[Label], targets: Sequence[Mapping[str, Label]], parts: int) -> Array:
    """A code for each graph: of its class, of its value's quantile, or of its rarest target."""
    names = dict.fromkeys(name for own in targets for name in own)
    if not names or not have_no_class(ys):
        return _codes(ys, parts)
    columns = [[own.get(name) for own in targets] for name in names]
    rarest, fewest = np.zeros(len(ys), np.int64), np.full(len(ys), np.inf)
    for task, values in enumerate([c for c in columns if not are_values(c)] or columns[:1]):
        codes = _codes(values, parts)
        sizes = np.where([value is None for value in values], np.inf, np.bincount(codes)[codes])
        rarest = np.where(sizes < fewest, 1 + task * len(ys) + codes, rarest)
        fewest = np.minimum(sizes, fewest)
    return factorize(rarest)[0]


def _codes(labels: Sequence[Label], parts: int) -> Array:
    if not are_values(labels):
        return factorize(column(labels))[0]
    values = np.array(labels, float)
    known = np.sort(values[~np.isnan(values)])
    count = min(_MOST_BINS, max(1, len(known) // parts))
    bins = np.searchsorted(known, values) * count // len(known)
    return factorize(np.where(np.isnan(values), -1, bins))[0]


def stratify(labels: Array, groups: Array, shares: Array, random: np.random.Generator) -> Array:
    """The part of each graph: groups go, largest first, where their classes are most lacking."""
    if not len(labels):
        return labels
    by_group = np.argsort(groups, kind="stable")
    members = np.split(labels[by_group], np.cumsum(np.bincount(groups))[:-1])
    lacking = np.outer(shares, np.bincount(labels))
    wanted = lacking.copy()
    part = np.zeros(len(members), np.int64)
    for group in sorted(random.permutation(len(members)), key=lambda g: -len(members[g])):
        classes, counts = np.unique(members[group], return_counts=True)
        # The fall in the chi-square distance from the wanted counts, by class and in total.
        gain = ((lacking[:, classes] - counts / 2) / wanted[:, classes]) @ counts
        totals = (lacking.sum(axis=1) - counts.sum() / 2) / (shares * len(labels)) * counts.sum()
        part[group] = np.argmax(gain + totals)
        lacking[part[group], classes] -= counts
    return part[groups]
