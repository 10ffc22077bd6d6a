"""Estimators in the style of scikit-learn: which output is read, and on which features."""

import copy
import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from graphcert._errors import MODEL_FAILURES, GraphCertError
from graphcert._graphs.labels import plain
from graphcert._graphs.targets import Column, classes_of_targets
from graphcert._noise.samples import Samples
from graphcert._threats.pairs.rules import function_name
from graphcert._types import Array, Label
from graphcert._wording import counted
from graphcert.models._model import Model, not_a_classifier

_CHANCES, _MARGINS = "predict_proba", "decision_function"


class Estimated(Model):
    # The classifier's method that gives scores in place of labels. Only `for_values` sets it.
    _scores_by: str | None = None

    @abstractmethod
    def _head(self) -> Any:
        """The estimator, or None until it is fitted."""

    def _answers(self, rows: Any) -> Any:
        head = self._head()
        if self._scores_by is None:
            return head.predict(rows)
        scores = getattr(head, self._scores_by)(rows)
        if isinstance(scores, list):
            seen = _classes_by_output(head)
            return np.column_stack(list(map(_of_second, scores, seen, _yes_or_no(seen))))
        return np.column_stack([-scores, scores]) if np.ndim(scores) == 1 else scores

    def for_graphs(self) -> Model:
        if is_regressor(head := self._head()) or _classes_by_output(head):
            raise not_a_classifier(type(head).__name__, _outputs(head) not in (None, 1))
        return self

    def for_values(self) -> Model:
        if not hasattr(head := self._head(), "classes_"):
            return self
        own, kind = copy.copy(self), type(head).__name__
        if by_output := _classes_by_output(head):
            yes_or_no = all(_yes_or_no(by_output))
        elif _outputs(head) not in (None, 1):  # Its classes_ number the labels of a multilabel y.
            yes_or_no, own.classes = True, None
        else:
            yes_or_no = len(head.classes_) == 2
        if not yes_or_no:
            raise GraphCertError(
                f"This {kind} does not answer yes or no, so it has no one score for a target. Use "
                "certify, with a classifier of one output."
            )
        own._scores_by = next((name for name in (_CHANCES, _MARGINS) if hasattr(head, name)), None)
        if own._scores_by is None:
            raise GraphCertError(
                f"This {kind} has neither {_CHANCES} nor {_MARGINS}, so it gives no scores. Use "
                "certify for its labels."
            )
        return own

    def with_scores(self) -> Model | None:
        """A copy that gives the scores behind its labels, if it has any."""
        own, head = copy.copy(self), self._head()
        own._scores_by = next((name for name in (_CHANCES, _MARGINS) if hasattr(head, name)), None)
        return own if own._scores_by else None

    def columns(self) -> tuple[Column, ...] | None:
        if by_output := _classes_by_output(head := self._head()):
            return tuple(Column(None, classes) for classes in _yes_or_no(by_output))
        count = _outputs(head) if is_regressor(head) else None
        return None if count is None else (Column(None),) * count

    def gives_probabilities(self) -> bool:
        return self._scores_by == _CHANCES

    def cutoff(self) -> float | None:
        return {_CHANCES: 0.5, _MARGINS: 0.0}.get(self._scores_by or "")


def fitted_classes(estimator: Any) -> tuple[Label, ...] | None:
    """A classifier's labels; None if it does not answer with one class, or does not tell them."""
    if isinstance(estimator, type) or not hasattr(estimator, "predict"):
        raise GraphCertError(
            f"{estimator!r} is not a fitted classifier or regressor. Give one with predict()."
        )
    if hasattr(estimator, "classes_"):
        return None if _classes_by_output(estimator) else tuple(map(plain, estimator.classes_))
    if hasattr(estimator, "get_params") and not (is_regressor(estimator) and _is_fitted(estimator)):
        raise GraphCertError(
            f"This {type(estimator).__name__} is not fitted, or is neither a classifier nor a "
            "regressor. Fit one of those first."
        )
    return None


def is_regressor(estimator: Any) -> bool:
    from sklearn import base

    return isinstance(estimator, base.BaseEstimator) and bool(base.is_regressor(estimator))


def _is_fitted(estimator: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _classes_by_output(estimator: Any) -> list[list[Label]]:
    """Empty unless it has a list of classes for each output."""
    classes = getattr(estimator, "classes_", [])
    return [list(map(plain, each)) for each in classes if np.ndim(each)]


def _yes_or_no(by_output: list[list[Label]]) -> list[tuple[Label, ...]]:
    guesses = zip(by_output, classes_of_targets(by_output), strict=True)
    return [tuple(seen) if len(seen) == 2 else guess for seen, guess in guesses]


def _outputs(estimator: Any) -> int | None:
    """No attribute tells this of all estimators, so it is asked about a row of zeros."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return int(np.size(estimator.predict(np.zeros((1, estimator.n_features_in_)))))
    except MODEL_FAILURES:
        return None


def _of_second(chances: Array, seen: list[Label], classes: tuple[Label, ...]) -> Array:
    """An output that saw one class only has one column, which may be the first's."""
    return np.asarray(chances[:, -1] * (seen[-1] == classes[1]))


class Sklearn(Estimated):
    """A fitted scikit-learn classifier, regressor or pipeline, on features of your own.

    The features are computed again for every sample. Use the same function to make noisy training
    rows, so that the estimator has seen the noise that it will vote under:

    ```python
    import numpy as np
    from sklearn.linear_model import LogisticRegression

    from graphcert import Noise, Smoothed, datasets, models


    def sorted_degrees(samples):
        return np.sort(samples.dense().sum(axis=2), axis=1)


    task = datasets.motifs(train=20, validation=2, test=4)
    noise = Noise.uniform(delete=0.2)
    rows = [sorted_degrees(noise.sample(g, 10, seed=i)) for i, g in enumerate(task.train)]
    labels = np.repeat([g.y for g in task.train], 10)
    estimator = LogisticRegression().fit(np.vstack(rows), labels)

    model = models.Sklearn(estimator, sorted_degrees)
    run = Smoothed(model, noise).certify(task.test, samples=200, seed=0)
    ```

    The estimator's `predict` casts the votes, or gives a regressor's values. Where a classifier's
    score is bounded, as by `certify_values` and `certify_tasks`, the score is that of
    `predict_proba`, or else of `decision_function`.

    Args:
        estimator: A fitted estimator.
        features: A function from `Samples` to a dense or sparse matrix with a row for each sample.
            The default is `Sklearn.upper_triangle`, which gives a 0 or 1 for each pair of nodes.
            That suits graphs that all have the same nodes, such as brain networks.

    Attributes:
        classes: The classifier's labels. It is `None` for a regressor, and for a classifier with a
            list of classes for each of several outputs.

    Raises:
        GraphCertError: If the estimator is not fitted or has no `predict`, or `features` is not a
            function. Certifying raises it if the default features are not as many as the estimator
            was fitted on, or if scores are needed and the estimator gives none for a yes or no.
    """

    def __init__(self, estimator: Any, features: Callable[[Samples], Any] | None = None) -> None:
        if features is not None and not callable(features):
            raise GraphCertError(
                f"features must be a function from Samples to a matrix; got a "
                f"{type(features).__name__}. They are computed again for every sample."
            )
        self.classes = fitted_classes(estimator)
        self.estimator, self.features = estimator, features or self.upper_triangle
        self._reads_edge_features = self.features is not self.upper_triangle

    # Stored fingerprints cover this function's code, of which the docstring is a part.
    @staticmethod
    def upper_triangle(samples: Samples) -> Array:
        """A 0 or 1 for each pair, in the order of `np.triu_indices(n, 1)`. For directed graphs,
        for each entry off the diagonal, row by row."""
        n = samples.num_nodes
        pairs = ~np.eye(n, dtype=bool) if samples.directed else ~np.tri(n, dtype=bool)
        return samples.dense().reshape(len(samples), n * n).compress(pairs.ravel(), axis=1)

    def __call__(self, samples: Samples) -> Any:
        rows = self.features(samples)
        wanted = getattr(self.estimator, "n_features_in_", None)
        if self.features is self.upper_triangle and wanted not in (None, rows.shape[1]):
            raise GraphCertError(
                f"The estimator was fitted on {counted(wanted, 'feature')}, and this graph has "
                f"{counted(rows.shape[1], 'pair')} of nodes. Give the function that made them as "
                "features=."
            )
        return self._answers(rows)

    def _head(self) -> Any:
        return self.estimator

    def fingerprinted(self) -> dict[str, Any]:
        return {"_reads_edge_features": self._reads_edge_features}

    def __repr__(self) -> str:
        return f"Sklearn({type(self.estimator).__name__}, {function_name(self.features)})"
