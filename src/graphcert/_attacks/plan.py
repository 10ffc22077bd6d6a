"""An attack's settings, checked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from graphcert._errors import GraphCertError, choices, probability, warn, whole_number
from graphcert._graphs.dataset import Dataset, examined_dataset
from graphcert._graphs.targets import scored_label
from graphcert._methods.noiseless import probing_noise
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.noise import Noise, checked_noise, checked_seed
from graphcert._results import fingerprints
from graphcert._results.run import Run
from graphcert._results.storage.values import encoded_noise
from graphcert._threats.budget import Budget, normalised
from graphcert._types import Label

METHODS = ("auto", "random")
_BASE_QUERIES, _SMOOTHED_QUERIES = 100_000, 1_000


@dataclass(frozen=True)
class Plan:
    # A base model is wrapped too, to get the same checks; its noise then only makes probes.
    victim: Smoothed
    smoothed: bool
    graphs: Dataset
    run: Run | None
    # The regions that the budget speaks of.
    noise: Noise
    budget: Mapping[str, float]
    queries: int
    method: str
    samples: int
    alpha: float
    seed: int


def make_plan(
    model: Any,
    graphs: Any,
    budget: Budget,
    *,
    run: Run | None,
    noise: Noise | None,
    classes: Iterable[Label] | None,
    queries: int | None,
    method: str,
    samples: int,
    alpha: float,
    seed: int | None,
) -> Plan:
    graphs, budget = examined_dataset(graphs), normalised(budget)
    if not graphs:
        raise GraphCertError("There are no graphs to attack. Give at least one.")
    if method not in METHODS:
        raise GraphCertError(f"method cannot be {method!r}. {choices(method, METHODS)}")
    if run is not None and not isinstance(run, Run):
        raise GraphCertError(f"run must come from certify or load_run; got {run!r}.")
    smoothed = isinstance(model, Smoothed)
    if smoothed:
        if noise is not None or classes is not None:
            raise GraphCertError("A Smoothed brings its own noise and classes. Leave them out.")
        victim, noise = model, model.noise
    else:
        victim = Smoothed(model, probing_noise(graphs), classes=classes)
        if noise is None:
            noise = Noise.uniform(flip=0) if run is None else run.noise
    checked_noise(noise)._threat.check_budget(budget)
    if run is not None:
        _check_run(run, graphs, noise, victim if smoothed else None)
    if queries is None:
        queries = _SMOOTHED_QUERIES if smoothed else _BASE_QUERIES
    return Plan(
        victim,
        smoothed,
        graphs,
        run,
        noise,
        budget,
        whole_number(queries, "queries", 1),
        method,
        whole_number(samples, "samples", 1),
        probability(alpha, "alpha", strict=True),
        checked_seed(run.seed if seed is None and run is not None else seed),
    )


def is_about(run: Run, graphs: Dataset, noise: Noise) -> bool:
    """Whether these are the run's graphs, or its first, as far as it has the means to tell."""
    recorded = run.settings.fingerprints.get("data")
    if recorded and len(graphs) == len(run):
        return fingerprints.is_same_data(recorded, graphs)
    return len(graphs) <= len(run) and all(
        graph.name == certificate.name
        and certificate.y in (graph.y, scored_label(graph))
        and noise._threat.sizes(graph) == certificate._room.sizes
        for graph, certificate in zip(graphs, run, strict=False)
    )


def _check_run(run: Run, graphs: Dataset, noise: Noise, smoothed: Smoothed | None) -> None:
    """A find says nothing about the certificate of another graph, noise or model."""
    recorded = run.settings.fingerprints
    if noise != run.noise:
        # A stored run knows a rule that is a Python function by its name and digest alone.
        rules = fingerprints.rules_fingerprint(noise)
        if (
            encoded_noise(noise) != encoded_noise(run.noise)
            or recorded.get("rules", rules) != rules
        ):
            raise GraphCertError(
                f"The run was certified under other noise or regions ({run.noise}). Attack with "
                "those, or leave the run out."
            )
    if not is_about(run, graphs, noise):
        raise GraphCertError(
            "These are not the graphs of the run. Give the graphs that it certified, or the first "
            "few of them, in the same order."
        )
    if smoothed is None or "model" not in recorded:
        return
    if recorded["model"] != fingerprints.model_fingerprint(smoothed.model):
        if smoothed.model.content_digest():
            raise GraphCertError("The run certified another model. Attack the one that it did.")
        warn(
            "The model's code or data has changed since the run. Unless it still gives the same "
            "answers, these findings say nothing about the run's certificates."
        )
