"""Digests that tell whether data, a model or a noise is still the one that a run began with."""

from collections.abc import Iterable

from graphcert._graphs.graph import Graph
from graphcert._noise.noise import Noise
from graphcert.models._digest import Walk, combined
from graphcert.models._model import Model


def data_fingerprint(graphs: Iterable[Graph]) -> str:
    """Covers each graph's edges, node data, label and name, and the order of the graphs."""
    return combined(Walk().digest(graph) for graph in graphs).hex()


def model_fingerprint(model: Model) -> str:
    """The model's own fingerprint, or else a digest of the code and values that it can reach.

    It cannot see into files, services or installed libraries that the model calls.
    """
    return model._fingerprint() or Walk().digest(model).hex()


def rules_fingerprint(noise: Noise) -> str | None:
    """Covers the rules that are Python functions, which a file records by name alone."""
    leaves = (rule for region in noise.regions for rule in region.pairs.leaves())
    functions = [rule.function for rule in leaves if hasattr(rule, "function")]
    return Walk().digest(functions).hex() if functions else None
