"""Digests that tell whether data, a model or a noise is still the one that a run began with."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from graphcert import _migrations
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.canonical import smiles_of
from graphcert._graphs.targets import scored_label
from graphcert._noise.noise import Noise
from graphcert._tasks.node_class import task_of
from graphcert.models._digest import Digester, as_earlier_releases, code_of_rules, combined
from graphcert.models._model import Model

if TYPE_CHECKING:
    from graphcert._results.run import Run


def data_fingerprint(graphs: Iterable[Graph]) -> str:
    """Covers each graph's edges, node data, label and name, and the order of the graphs."""
    parts = task_of(graphs).fingerprinted(graphs)
    return combined(Digester().digest(part) for part in parts).hex()


def is_same_data(recorded: str | None, graphs: Sequence[Graph]) -> bool:
    """`recorded` is a fingerprint, or its start."""
    if not recorded or data_fingerprint(graphs).startswith(recorded):
        return bool(recorded)
    return data_fingerprint(_migrations.with_nan_labels(graphs)).startswith(recorded)


def molecules_fingerprint(graphs: Sequence[Graph]) -> str:
    """A graph holds neither charges nor stereochemistry."""
    return Digester().digest(smiles_of(graphs)).hex()


def graph_attrs_fingerprint(graphs: Iterable[Graph]) -> str | None:
    found = [graph.nodes._graph_attrs._values for graph in graphs]
    return combined(Digester().digest(each) for each in found).hex() if any(found) else None


def model_fingerprint(model: Model, recorded: str | None = None) -> str:
    """The model's own fingerprint, or else a digest of the code and values that it can reach.

    It cannot see into files, services or installed libraries that the model calls.
    """
    return _as_recorded(lambda: model.content_digest() or Digester().digest(model).hex(), recorded)


def is_same_model(recorded: str | None, model: Model) -> bool:
    return model_fingerprint(model, recorded) == recorded


def rules_fingerprint(noise: Noise, recorded: str | None = None) -> str | None:
    """Covers the rules that are Python functions, which a file records by name alone."""
    if not (code := code_of_rules(noise)):
        return None
    return _as_recorded(lambda: Digester().digest(code).hex(), recorded)


def are_same_rules(recorded: str | None, noise: Noise) -> bool:
    return rules_fingerprint(noise, recorded) == recorded


def _as_recorded(digest: Callable[[], str], recorded: str | None) -> str:
    """Today's digest, unless `recorded` is the one that an earlier release gave the same thing."""
    now = digest()
    if not recorded or recorded == now:
        return now
    with as_earlier_releases():
        return recorded if digest() == recorded else now


def nodes_of(run: "Run") -> list[int] | None:
    """The positions of its targets, if it is a run of nodes."""
    return [certificate._location.position for certificate in run if certificate._location] or None


def is_about(run: "Run", graphs: Dataset, noise: Noise) -> bool:
    """Whether these are the run's graphs, or its first, as far as it has the means to tell."""
    recorded, nodes = run.settings.fingerprints.get("data"), nodes_of(run)
    positions = task_of(graphs).positions(graphs)
    if positions != (nodes[: len(graphs)] if nodes else [None] * len(graphs)):
        return False
    if nodes:
        graphs = run._method.task.among(graphs, nodes) if recorded else graphs[:1]
    if recorded and len(graphs) == len(run):
        molecules = run.settings.fingerprints.get("molecules")
        is_same = is_same_data(recorded, graphs)
        return is_same and (molecules is None or molecules == molecules_fingerprint(graphs))
    return len(graphs) <= len(run) and all(
        graph.name == certificate.name
        and certificate.y in (graph.y, scored_label(graph))
        and noise._threat.sizes(graph) == certificate._capacity.sizes
        for graph, certificate in zip(graphs, run, strict=False)
    )
