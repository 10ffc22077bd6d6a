"""A find says nothing about the certificate of another graph, other regions or another model."""

import numpy as np

from graphcert._errors import GraphCertError, warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.targets import scored_label
from graphcert._methods.defence import AnyClassifier
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.noise import Noise
from graphcert._results import fingerprints
from graphcert._results.run import Run
from graphcert._results.storage.header import MODEL
from graphcert._results.storage.values import encoded_noise
from graphcert._tasks.graph_value import GraphValue


def proof_of(classifier: AnyClassifier) -> str:
    """The method of its certificates."""
    if isinstance(classifier, Smoothed):
        return "smoothing"
    return "partition" if isinstance(classifier, Partitioned) else "verification"


def regions_of(run: Run) -> Noise:
    if isinstance(run._method.task, GraphValue):
        raise GraphCertError(
            "An attack searches for another class, and this run bounds values. Verification gives "
            "the least and the greatest value that an attack can reach."
        )
    return run._method.pair_regions() or run.noise


def nodes_of(run: Run) -> list[int] | None:
    """The positions of its targets, if it is a run of nodes."""
    return [certificate._spot.position for certificate in run if certificate._spot] or None


def is_about(run: Run, graphs: Dataset, noise: Noise) -> bool:
    """Whether these are the run's graphs, or its first, as far as it has the means to tell."""
    recorded = run.settings.fingerprints.get("data")
    if isinstance(graphs, NodeSet):
        targets = np.array(nodes_of(run) or [], np.int64)
        if not np.array_equal(graphs.nodes, targets[: len(graphs)]):
            return False
        graphs = graphs.at(targets) if recorded else graphs[:1]
    elif nodes_of(run):
        return False
    if recorded and len(graphs) == len(run):
        return fingerprints.is_same_data(recorded, graphs)
    return len(graphs) <= len(run) and all(
        graph.name == certificate.name
        and certificate.y in (graph.y, scored_label(graph))
        and noise._threat.sizes(graph) == certificate._room.sizes
        for graph, certificate in zip(graphs, run, strict=False)
    )


def check_regions(run: Run, regions: Noise, *, with_noise: bool) -> None:
    own, theirs = regions, regions_of(run)
    if not with_noise:
        own, theirs = own._without_noise(), theirs._without_noise()
    if own == theirs:
        return
    # A stored run knows a rule that is a Python function by its name and digest alone.
    rules = fingerprints.rules_fingerprint(own)
    recorded = run.settings.fingerprints.get("rules", rules)
    if encoded_noise(own) != encoded_noise(theirs) or recorded != rules:
        raise GraphCertError(
            f"The run was certified under other noise or regions ({_described(run)}). Attack with "
            "those, or leave the run out."
        )


def check_graphs(run: Run, graphs: Dataset, regions: Noise) -> None:
    if not is_about(run, graphs, regions):
        noun = run._method.task.noun
        raise GraphCertError(
            f"These are not the {noun}s of the run. Give the {noun}s that it certified, or the "
            "first few of them, in the same order."
        )


def check_method(run: Run, classifier: AnyClassifier) -> None:
    method = run._method
    same = method.name == proof_of(classifier)
    if same and isinstance(classifier, Partitioned):
        own, theirs = classifier._method.stored(), method.stored()
        same = all(own[key] == theirs[key] for key in own if key != "regions")
    if not same:
        raise GraphCertError(
            f"The run is about another classifier than {classifier!r}: a {method.adjective} one "
            f"({_described(run)}). Attack that one, or leave the run out."
        )


def check_model(run: Run, classifier: AnyClassifier) -> None:
    recorded = run.settings.fingerprints.get("model") or (run._model_digest and run._model_digest())
    if recorded is None or recorded == fingerprints.model_fingerprint(classifier.model):
        return
    # A model with a digest of its own never looks different for having been used.
    kept = run._model_digest or (run.folder and (run.folder / MODEL).exists())
    if kept or classifier.model.content_digest():
        raise GraphCertError("The run certified another model. Attack the one that it did.")
    warn(
        "The model's code or data has changed since the run. Unless it still gives the same "
        "answers, these findings say nothing about the run's certificates."
    )


def _described(run: Run) -> str:
    return str(run._method.noise or run._method)
