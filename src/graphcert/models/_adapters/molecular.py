"""A user's function of molecules or SMILES, as a model."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._noise.molecules import as_molecules
from graphcert._noise.samples import Samples, chunks
from graphcert._threats.pairs.rules import function_name
from graphcert._types import Array
from graphcert.models._classifier import as_rows
from graphcert.models._model import Batching, Model, Thresholded, checked_threshold


class Molecular(Thresholded):
    """Your function of molecules or SMILES as a model, such as a forest on fingerprints.

    It is for `Verified`, against [`MoleculeEdits`][graphcert.MoleculeEdits], and needs the `chem`
    extra. The function must be deterministic. It always gets the canonical molecule, and a
    certificate speaks only of that one.

    ```python
    from rdkit.Chem import Crippen

    from graphcert import models


    def log_p(molecules):
        return [Crippen.MolLogP(molecule) for molecule in molecules]


    model = models.Molecular(log_p, threshold=3)
    ```

    **Return scores if you can.** The variants are then asked about in batches, which is far faster.
    Each batch also holds the unedited molecule, which must get the very scores that it gets alone.
    So must ties and counterexamples. The certificate says that it trusts the batches for the rest,
    and with `certify(..., batched=False)` it trusts nothing.

    A function that returns labels is asked about each variant alone, which is slow for a forest. So
    is a function whose scores move in a batch, unless you give `batched=True`.

    **For a regression,** `certify_values` gives the least and the greatest value, and a
    certificate's `extremes` gives the molecules that have them. `certify_tasks` does that for
    several targets from one set of variants.

    **Other models of molecules.** For a PyG module, use `models.PyG(module, featurize=...)`. A
    model of the graphs that `load` makes, such as `WL`, needs no adapter: give
    `Verified(model, [MoleculeEdits()])`. On the command line, `--takes molecules` and
    `--takes smiles` wrap a function in this adapter.

    Args:
        fn: Takes a list of RDKit molecules, and returns for each a label, a row of scores or a
            value.
        smiles: Give `fn` a list of canonical SMILES in place of RDKit's molecules.
        threshold: If `fn` returns one score for two classes, the score above which the second class
            wins. For `certify_tasks` it holds for each column. Labels, a score for each class, and
            values need none.

    Attributes:
        classes: Always `None`. Name the score columns with the classifier's `classes=`.

    Raises:
        GraphCertError: If `fn` is not a function, or `threshold` is not a finite number. Certifying
            raises it if one score is to give a class and there is no `threshold`; if `fn` answers
            differently when asked again; or if an answer depends on the other molecules in a call.
    """

    takes_molecules = holds_the_gil = True
    _batching: Batching = "unknown"

    def __init__(
        self,
        fn: Callable[[list[Any]], Any],
        *,
        smiles: bool = False,
        threshold: float | None = None,
    ) -> None:
        if isinstance(fn, type | Model) or not callable(fn):
            raise GraphCertError(
                f"Molecular takes a function of a list of molecules; got {fn!r}. For an estimator, "
                "write lambda molecules: estimator.predict_proba(features(molecules))."
            )
        self.fn, self.smiles, self.threshold = fn, bool(smiles), checked_threshold(threshold)

    def __call__(self, samples: Samples) -> Array:
        given = as_molecules(samples, self)
        output = self.fn(list(given.smiles) if self.smiles else given.molecules())
        # A squeeze makes one molecule's row a vector, and its one score a number.
        if len(given) == 1 and hasattr(output, "shape") and tuple(output.shape[:1]) != (1,):
            output = output[None]
        rows = as_rows(output, len(given))
        return rows if self._as_values else self._of_classes(rows)

    def _of_classes(self, rows: Array) -> Array:
        is_one_column = rows.shape[1:] in ((), (1,)) and rows.dtype.kind in "biuf"
        if self.threshold is None:
            if is_one_column and (rows.ndim == 2 or (np.nan_to_num(rows) % 1).any()):
                raise GraphCertError(
                    "The function returns one score for each molecule. For two classes, say above "
                    "which score the second wins: models.Molecular(fn, threshold=0.5) "
                    "(--score-threshold). For a real value, use certify_values (--task value)."
                )
            return rows
        if not is_one_column:
            raise GraphCertError("threshold is for one column of scores. Leave it out.")
        # In the scores' own precision, as `scores > threshold` compares them.
        scores = rows.ravel() if rows.dtype.kind == "f" else rows.ravel().astype(float)
        return np.column_stack([np.full_like(scores, self.threshold), scores])

    @contextmanager
    def prepared_to_vote(self, probes: Sequence[Samples], device: str | None) -> Iterator[Model]:
        """Where a batch moves even a score's last bit, it may move another's without limit."""
        with super().prepared_to_vote(probes, device):
            own = copy.copy(self)
            if not all(map(self._is_same_alone, probes)):
                own._batching = "jumps"
            yield own

    def _is_same_alone(self, probe: Samples) -> bool:
        alone = np.concatenate([np.array(self(one)) for one in chunks(probe, 1)])
        return np.array_equal(alone, self(probe), equal_nan=alone.dtype.kind == "f")

    def batching(self) -> Batching:
        return self._batching

    def most_samples_per_call(self, samples: Samples) -> int:
        return len(samples)

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"smiles": self.smiles, "threshold": self.threshold}, {}

    def restored(self, settings: dict[str, Any], state: dict[str, Array]) -> Model:
        if settings.get("smiles") != self.smiles or state:
            raise ValueError("it takes its molecules in another form")
        return self._with_saved_threshold(settings["threshold"])

    def own_scores(self, row: Array) -> Array:
        return row if self.threshold is None or self._as_values else row[1:]

    def __repr__(self) -> str:
        threshold = "" if self.threshold is None else f", threshold={self.threshold:g}"
        return f"Molecular({function_name(self.fn)}{threshold})"
