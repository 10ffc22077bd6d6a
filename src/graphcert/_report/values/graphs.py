"""Each graph's value and intervals, as columns that the page's script sorts and filters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphcert._report.comparing import budget_title
from graphcert._report.rounding import DOWN, NEAREST, UP, end
from graphcert._results.figures import classes_of
from graphcert._results.results import Results
from graphcert._text import one_line
from graphcert._threats.budget import Budget


def columns(run: Results, budgets: Sequence[Budget]) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = [
        {"title": "#", "kind": "number", "values": list(range(len(run)))}
    ]
    # The filter looks at columns of text, so there is always one.
    found.append(_texts("Graph", [c.name for c in run]))
    ys, of_scores = [c.y for c in run], bool(classes_of(run))
    if any(y is not None for y in ys):
        found.append(_texts("Label", ys) if of_scores else _numbers("Truth", ys))
    if run._method.task.has_accuracy:
        found.append(
            _texts(
                "Prediction", ["abstains" if c.prediction is None else c.prediction for c in run]
            )
        )
    found.append(_numbers("Score" if of_scores else "Value", [c.value for c in run]))
    for budget in budgets:
        ends = [certificate.interval(budget) for certificate in run]
        texts = [" to ".join(map(end, both, (DOWN, UP))) for both in ends]
        widths = [0 if low == high else high - low for low, high in ends]
        found.append(_ranked(budget_title(budget), widths, texts))
    return found


def _texts(title: str, values: Sequence[object]) -> dict[str, Any]:
    shown = [None if value is None else one_line(value, 200) for value in values]
    return {"title": title, "kind": "text", "values": shown}


def _numbers(title: str, values: Sequence[Any]) -> dict[str, Any]:
    texts = ["" if value is None else end(float(value), NEAREST) for value in values]
    return _ranked(title, values, texts)


def _ranked(title: str, keys: Sequence[Any], texts: list[str]) -> dict[str, Any]:
    """JSON has no infinity, so the script sorts by ranks. Unknown ones come last."""
    ranks = np.unique(np.array(keys, float), return_inverse=True)[1]
    return {"title": title, "kind": "real", "values": ranks.tolist(), "texts": texts}
