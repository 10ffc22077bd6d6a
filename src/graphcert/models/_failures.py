"""Errors that name the graph on which a model, or a library inside it, failed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from graphcert._errors import MODEL_FAILURES, GraphCertError, machine_fault, model_raised, on_graph
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph


def about_graph(graphs: Dataset, index: int) -> str:
    """How an error about it starts, with whatever sets it apart."""
    where = on_graph(index, graphs[index].name, graphs._noun)
    odd = _oddities(graphs[index], graphs) if graphs._noun == "graph" else []
    return f"{where}, which has {' and '.join(odd)}" if odd else where


def _oddities(graph: Graph, graphs: Sequence[Graph]) -> list[str]:
    if not graph.num_nodes:
        return ["no node"]
    found = ["one node"] if graph.num_nodes == 1 else []
    if not len(graph.edges):
        found.append("no edge")
    for kind in ("node_labels", "node_features"):
        if getattr(graph, kind) is None and any(getattr(g, kind) is not None for g in graphs):
            found.append(f"no {kind.replace('_', ' ')}")
    return found


@contextmanager
def naming_graph(graphs: Dataset, index: int) -> Iterator[None]:
    try:
        yield
    except GraphCertError as error:
        raise GraphCertError(f"{about_graph(graphs, index)}: {error}") from error.__cause__ or error
    except MODEL_FAILURES as error:
        raise GraphCertError(f"{about_graph(graphs, index)}: {model_raised(error)}") from error


@contextmanager
def finding_the_graph(
    graphs: Dataset, alone: Callable[[int], object], among: Sequence[int] | None = None
) -> Iterator[None]:
    """For work on many graphs at once. After a refusal, the first graph is named for whose
    index `alone` is refused in the same words."""
    try:
        yield
    except GraphCertError as error:
        if not machine_fault(error):
            for index in range(len(graphs)) if among is None else among:
                if _refusal(alone, index) == str(error):
                    error.args = (f"{about_graph(graphs, index)}: {error}",)
                    break
        raise


def _refusal(alone: Callable[[int], object], index: int) -> str | None:
    try:
        alone(index)
    except MODEL_FAILURES as error:
        return str(error)
    return None
