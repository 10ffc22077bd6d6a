"""file.py:name and package.module:name: the only arguments that run a user's code."""

import functools
import importlib
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from graphcert._errors import GraphCertError, choices, machine_fault, warn


def is_reference(spec: str) -> bool:
    source, _, name = spec.rpartition(":")
    return _is_dotted(name) and (source.endswith(".py") or _is_dotted(source))


def evaluate(spec: str, *, to_train: bool = False) -> Any:
    """The named object; for a class or a factory that needs no arguments, what it returns.
    Each call runs the code again."""
    value, name = _named(spec), spec.rpartition(":")[2]
    if not _needs_no_arguments(value):
        if inspect.isclass(value):
            raise GraphCertError(
                f"The class {name} needs arguments. Name an instance, or a function that returns "
                "one."
            )
        return value
    with _blamed(f"Calling {name}()"):
        made = value()
    if inspect.isclass(value) and hasattr(made, "load_state_dict") and not to_train:
        # A file runs again too, with any seed that it sets.
        again = _named(spec)
        with _blamed(f"Calling {name}()"):
            is_repeatable = _same_weights(made, again())
        remedy = "To use trained weights, name a function that loads them and returns the module."
        if not is_repeatable:
            raise GraphCertError(
                f"{name} is a class whose constructor gives it random weights, so no other process "
                f"would have this model. {remedy}"
            )
        warn(f"{name} is a class, so its weights are those that its constructor gives it. {remedy}")
    return made


def _same_weights(first: Any, second: Any) -> bool:
    if (torch := sys.modules.get("torch")) is None or not isinstance(first, torch.nn.Module):
        return True
    pairs = zip(first.parameters(), second.parameters(), strict=True)
    # Lazy weights are drawn on the first call.
    return all(not torch.nn.parameter.is_lazy(a) and torch.equal(a, b) for a, b in pairs)


def _named(spec: str) -> Any:
    source, _, name = spec.rpartition(":")
    code = None
    if source.endswith(".py"):
        path = Path(source).expanduser().resolve()
        try:
            source, code = str(path), path.read_bytes()
        except OSError as error:
            raise GraphCertError(f"Cannot read {source}: {error.strerror}.") from error
    with _blamed(f"Importing {source}"):
        value: Any = _import_module(source) if code is None else _run_file(path, code)
    for part in name.split("."):
        if not hasattr(value, part):
            public = [each for each in dir(value) if not each.startswith("_")]
            usable = [each for each in public if not inspect.ismodule(getattr(value, each, None))]
            raise GraphCertError(f"{source} defines no {name!r}. {choices(part, usable)}")
        value = getattr(value, part)
    return value


def _is_dotted(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def _import_module(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)


def _run_file(path: Path, code: bytes) -> ModuleType:
    import cloudpickle

    # As for a script, its neighbours can be imported. Its own name must hide no real module.
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    module = ModuleType(f"graphcert_user_{path.stem.replace('.', '_')}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(code, path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # Workers cannot import it.
    return module


def _needs_no_arguments(value: Any) -> bool:
    if not (inspect.isclass(value) or inspect.isroutine(value) or type(value) is functools.partial):
        return False
    try:
        signature = inspect.signature(value)
        signature.bind()
    except (TypeError, ValueError):
        return False
    # A decorated model often shows only *args.
    open_ended = any(p.kind is p.VAR_POSITIONAL for p in signature.parameters.values())
    return inspect.isclass(value) or not open_ended


@contextmanager
def _blamed(action: str) -> Iterator[None]:
    """An error in the user's code is bad input."""
    try:
        yield
    except GraphCertError:
        raise
    except (Exception, SystemExit) as error:
        if fault := machine_fault(error):
            raise GraphCertError(f"{action} raised {type(error).__name__}. {fault}") from error
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if f.filename != __file__ and "importlib" not in f.filename]
        where = f" ({own[0].filename}, line {own[0].lineno})" if own else ""
        raise GraphCertError(f"{action} raised {type(error).__name__}: {error}{where}.") from error
