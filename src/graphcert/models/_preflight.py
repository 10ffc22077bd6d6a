"""Gets a model ready to vote, or refuses it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._noise.noise import Noise
from graphcert._types import Label
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model


@contextmanager
def ready(
    model: Model,
    classes: Sequence[Label] | None,
    graphs: Dataset,
    noise: Noise,
    deterministic: bool,
    device: str | None,
) -> Iterator[Classifier]:
    if problems := model._problems():
        raise GraphCertError("\n".join(problems))
    probes = [noise.sample(graph, 16, seed=0) for graph in graphs[:3]]
    with model._running(probes, device) as running:
        yield Classifier(running, classes, graphs.classes)
