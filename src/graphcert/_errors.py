"""The errors and warnings that users can cause, and the checks that most options share."""

import difflib
import errno
import importlib
import math
import numbers
import sys
import traceback
import warnings
from collections.abc import Iterable
from types import ModuleType


class GraphCertError(Exception):
    """The base of every error that a user can cause.

    The message names the cause and the remedy. A command prints it, and exits with status 2.
    """


class GraphCertWarning(UserWarning):
    """Something that is legal, but probably not what was meant.

    The warning points at your line that called graphcert. To make every such warning an error, call
    `warnings.simplefilter("error", GraphCertWarning)`. Commands print them to standard error.
    """


class FewSamplesWarning(GraphCertWarning):
    """Not even unanimous votes would give what was asked."""


class FutileSharingWarning(GraphCertWarning):
    """A shared budget cannot give a better figure than one that is spent on each node anew."""


class UnwrittenWarning(GraphCertWarning):
    """The results are stored, but a file that is made from them is not."""


# A model that calls sys.exit(0) must not end the program as if all were well.
MODEL_FAILURES = (Exception, SystemExit)

_NO_MEMORY = "The machine ran out of memory{}. Free some, or use fewer workers or graphs."
# How PyTorch, C++, the loader and the threads of Python say so.
_WORDS_FOR_NO_MEMORY = (
    "can't allocate memory",
    "out of memory",
    "bad_alloc",
    "failed to map segment",
    "can't start new thread",
)
_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Free some space, or write elsewhere."),
    **dict.fromkeys((errno.EACCES, errno.EPERM), "Check the permissions."),
    **dict.fromkeys((errno.EIO, errno.ESTALE), "Check the disk or the terminal."),
    **dict.fromkeys((errno.EMFILE, errno.ENFILE), "Raise the limit, or use fewer workers."),
    **dict.fromkeys((errno.ENOMEM, errno.EAGAIN), "Free some memory, or use fewer workers."),
    errno.EFBIG: "Raise the limit on the size of files.",
    errno.EROFS: "Write elsewhere.",
    errno.EPIPE: "The program that read the output has closed the pipe.",
}


def warn(message: str, kind: type[GraphCertWarning] = GraphCertWarning) -> None:
    """Points at the line that called graphcert, however deep the cause lies."""
    modules = [f.f_globals.get("__name__", "") for f, _ in traceback.walk_stack(sys._getframe())]
    ours = [level for level, name in enumerate(modules, 1) if name.startswith("graphcert.")]
    warnings.warn(message, kind, stacklevel=ours[-1] + 1)


def remedy_for(error: OSError) -> str:
    return _REMEDIES.get(error.errno or 0, "Check the path and the free space.")


def machine_fault(error: BaseException | None) -> str | None:
    """The cause and the remedy, if the machine is behind the error, and no code or input."""
    if error is None:
        return None
    if isinstance(error, OSError) and error.errno in _REMEDIES:
        place = f": {error.filename}" if error.filename else ""
        return f"{error.strerror}{place}. {remedy_for(error)}"
    may_tell = isinstance(error, RuntimeError | ImportError | OSError)
    if isinstance(error, MemoryError) or (
        may_tell and any(words in str(error) for words in _WORDS_FOR_NO_MEMORY)
    ):
        return _NO_MEMORY.format(f" ({error})" if str(error) else "")
    return machine_fault(error.__cause__)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that one of the package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise GraphCertError(
            machine_fault(error)
            or f"This needs {module}, which did not import ({error}). "
            f'Install it with: pip install "graphcert[{extra}]"'
        ) from error


def on_graph(index: int, name: str | None, noun: str = "graph") -> str:
    """How an error starts when it is about one graph of many."""
    return f"On {noun} {index}" + ("" if name is None else f" ({name!r})")


def model_raised(error: BaseException) -> str:
    if fault := machine_fault(error):
        return f"The model raised {type(error).__name__}. {fault}"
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
