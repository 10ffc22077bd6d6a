"""A PyG module behind the user's function from a SMILES to a `Data`."""

from collections.abc import Callable
from typing import Any

from torch_geometric.data import Batch, Data

from graphcert._errors import MODEL_FAILURES, GraphCertError
from graphcert._graphs import pyg
from graphcert._graphs.graph import Graph
from graphcert._noise.molecules import as_molecules
from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._model import Batching, Model
from graphcert.models._torch.ordinary import Forward

Featurize = Callable[[str], Any]


def data_of(featurize: Featurize, smiles: str) -> Any:
    try:
        data = featurize(smiles)
    except MODEL_FAILURES as error:
        raise GraphCertError(
            f"featurize raised {error!r} on {smiles!r}. It must take any molecule that an edit can "
            "make: give it what it lacks, or narrow the edits with elements= or keep=."
        ) from error
    if not isinstance(data, Data):
        raise GraphCertError(f"featurize must return a PyG Data; got a {type(data).__name__}.")
    return data


def graph_of(featurize: Featurize, smiles: str) -> Graph:
    """Only for a look at the module's operations."""
    return pyg.from_pyg([data_of(featurize, smiles)], True, Graph, examine=False)[0]


class Featurized(Model):
    """The module in eval mode. It gets the very `Data` that is made, as PyG collates it."""

    takes_molecules = holds_the_gil = True

    def __init__(self, forward: Forward, featurize: Featurize, batch_size: int | None) -> None:
        self._forward, self._featurize, self._batch_size = forward, featurize, batch_size

    def __call__(self, samples: Samples) -> Array:
        inputs = self._forward.inputs
        each = [data_of(self._featurize, smiles) for smiles in as_molecules(samples, self).smiles]
        each = each if inputs.transform is None else list(map(inputs.transform, each))
        return self._forward.scores_of(Batch.from_data_list(each).to(inputs.device))

    def batching(self) -> Batching:
        if not self._forward.batched or self._batch_size == 1:
            return "exact"  # Each call has one molecule.
        return "rounded" if self._forward.is_continuous else "jumps"

    def most_samples_per_call(self, samples: Samples) -> int:
        return (self._batch_size or len(samples)) if self._forward.batched else 1

    def own_scores(self, row: Array) -> Array:
        return self._forward.own_scores(row)

    def cutoff(self) -> float | None:
        return self._forward.cutoff()

    def gives_probabilities(self) -> bool:
        return self._forward.ends_in_softmax()

    def __repr__(self) -> str:
        own = self._forward.threshold
        threshold = "" if own is None else f", threshold={own:g}"
        return f"PyG({type(self._forward.module).__name__}{threshold}, featurized)"
