"""Groups of graphs that a split keeps together, from the name that a user gives."""

from collections.abc import Sequence

from graphcert._errors import GraphCertError, choices, on_graph
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import key, known
from graphcert._graphs.molecules import molecule_text, scaffold
from graphcert._types import Label
from graphcert._wording import option, quoted

SCAFFOLD = "scaffold"


def named_groups(graphs: Sequence[Graph], name: str) -> list[Label]:
    """A value for each graph. A column that is called scaffold stands for the scaffolds."""
    columns = list(dict.fromkeys(column for graph in graphs for column in _columns(graph)))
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


def _columns(graph: Graph) -> list[str]:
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
