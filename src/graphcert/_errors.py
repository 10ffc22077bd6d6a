"""The errors and warnings that users can cause, and the checks that most options share."""

import difflib
import importlib
import math
import numbers
import warnings
from collections.abc import Iterable
from types import ModuleType


class GraphCertError(Exception):
    """Base of every error that a user can cause. The message names the cause and the remedy."""


class GraphCertWarning(UserWarning):
    """Something that is legal, but probably not what was meant."""


# A model that calls sys.exit(0) must not end the program as if all were well.
MODEL_FAILURES = (Exception, SystemExit)


def warn(message: str) -> None:
    warnings.warn(message, GraphCertWarning, stacklevel=3)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that one of the package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise GraphCertError(
            f"This needs {module}, which did not import ({error}). "
            f'Install it with: pip install "graphcert[{extra}]"'
        ) from error


def on_graph(index: int, name: str | None, noun: str = "graph") -> str:
    """How an error starts when it is about one graph of many."""
    return f"On {noun} {index}" + ("" if name is None else f" ({name!r})")


def model_raised(error: BaseException) -> str:
    return (
        f"The model raised {type(error).__name__}: {error}. It must answer on every sample, "
        "edgeless ones too."
    )


def choices(wrong: object, known: Iterable[object], most: int = 12) -> str:
    """A sentence that lists what would have been accepted in place of `wrong`."""
    names = [str(name) for name in known]
    if not names:
        return "There are none."
    close = difflib.get_close_matches(str(wrong), names, n=1)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    return f"{guess}Choose from: {', '.join(names[:most])}{', ...' if len(names) > most else '.'}"


def whole_number(value: object, name: str, least: int = 0) -> int:
    """`value` as an int. Floats such as 1e5 pass when they are whole."""
    if type(value) is int and value >= least:
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise GraphCertError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    return int(value)


def optional_seconds(value: object) -> float:
    """A limit on time; infinite for None."""
    if value is None:
        return math.inf
    if isinstance(value, numbers.Real) and 0 < float(value) < math.inf:
        return float(value)
    raise GraphCertError(f"seconds must be a number above 0; got {value!r}.")


def probability(value: object, name: str, *, strict: bool = False) -> float:
    """`value` as a float in [0, 1], or in (0, 1) when `strict`."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        try:
            number = float(value)
        except OverflowError:
            number = math.inf
        if 0 < number < 1 or (number in (0, 1) and not strict):
            return abs(number)  # Turns -0.0 into 0.0.
    span = "above 0 and below 1" if strict else "from 0 to 1"
    raise GraphCertError(f"{name} must be a number {span}; got {value!r}.")
