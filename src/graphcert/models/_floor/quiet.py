"""How scikit-learn is run on small tables."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quietly_on_one_thread() -> Iterator[None]:
    """These tables are small: more threads would only wait for each other. A candidate that does
    not converge loses to the others."""
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield
