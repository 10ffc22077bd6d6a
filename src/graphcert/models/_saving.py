"""Model files: safetensors, with the settings, classes and noise as JSON in its header."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np
import safetensors.numpy

from graphcert import _migrations
from graphcert._errors import GraphCertError, warn
from graphcert._files import write_atomically
from graphcert._graphs.labels import plain
from graphcert._graphs.schema import Schema
from graphcert._graphs.targets import Column
from graphcert._noise.noise import Noise
from graphcert._noise.samples import Samples
from graphcert._text import one_line
from graphcert._threats import toml
from graphcert._threats.pairs.region import Region
from graphcert._types import Array, Label, PathLike
from graphcert.models._catalogue import SAVED, built_in
from graphcert.models._model import Model

if TYPE_CHECKING:
    from graphcert.models._builtin import BuiltIn

FORMAT_VERSION = 3
_TRAINED_ON = "graphcert.trained_on"
_UNITS = "graphcert.units"
# The kind of a file whose model is the user's.
_OWN = "Own"

# What a file holds of a user's model: a part of the header, and the arrays.
Contents = tuple[dict[str, Any], dict[str, Array]]


class Absent(Model):
    """In the place of a user's model, whose file holds all but its code."""

    # That of its training, if it is a subclass of a built-in.
    noise: Noise | None = None

    def __init__(self, about: dict[str, Any], state: dict[str, Array]) -> None:
        if not all(isinstance(about[key], str) for key in ("model", "fingerprint")):
            raise ValueError("it does not name its model")
        self.about, self.state = about, state

    def __call__(self, samples: Samples) -> NoReturn:
        raise self.refusal("The file")

    def refusal(self, path: PathLike) -> GraphCertError:
        return GraphCertError(
            f"{path} holds a classifier of your own model, {self!r}, and no file holds code. Give "
            "that too: load_defence(path, model=), or --code file.py:name."
        )

    def content_digest(self) -> str:
        return str(self.about["fingerprint"])

    def __repr__(self) -> str:
        return one_line(self.about["model"], 200)


def load(path: PathLike) -> "BuiltIn":
    """Read a built-in model from a file.

    The file is in the safetensors format and has a checksum, so reading it runs no code. It holds
    the model's weights, settings, classes, training noise and schema. It also holds a short hash of
    each training graph, by which graphcert notices when accuracy is measured on those graphs.

    A saved classifier also holds its noise, regions or parts. To read all of it, use
    [`load_defence`][graphcert.load_defence].

    Args:
        path: A file from a model's `save`, a classifier's `save` or `graphcert train`.

    Returns:
        The trained model, without any classifier around it.

    Raises:
        GraphCertError: If the file is missing, damaged or edited, or is from a newer graphcert; or
            if it holds a classifier of your own model, whose code no file holds.
    """
    if isinstance(model := read(path).model, Absent):
        raise model.refusal(path)
    return model


def is_built_in(model: object) -> bool:
    """Whether it is one of those very classes. A subclass may do anything."""
    kind: type = type(model)
    return _is_saved(kind)


@lru_cache
def _is_saved(kind: type) -> bool:
    return kind.__name__ in SAVED and kind is built_in(kind.__name__)


def dumps(
    model: Any,
    smoothing: Noise | None,
    *,
    schema: Schema | None,
    needs_noise: bool = False,
    extras: Mapping[str, Any] | None = None,
    own: Contents | None = None,
) -> bytes:
    """With `needs_noise`, the file gives `smoothing` or no noise at all, never the training noise.
    A noise that no file can spell is then left to whoever loads the model.

    `extras` are the entries `classifier` and `defence`, and `own` stands for a user's model."""
    if own is None:
        header, state = _contents(model, smoothing)
    else:
        header = {"format_version": FORMAT_VERSION, "kind": _OWN, "own": own[0]}
        training = noise if isinstance(noise := getattr(model, "noise", None), Noise) else None
        header |= {"training_noise": _spelling(training), "smoothing_noise": _spelling(smoothing)}
        state = {name: np.ascontiguousarray(values) for name, values in own[1].items()}
    header |= {key: value for key, value in (extras or {}).items() if value is not None}
    if schema is not None:
        header["schema"] = schema.stored()
    if header["smoothing_noise"] is None:
        if needs_noise and (smoothing is not None or model.noise is not None):
            header["needs_noise"] = True
        elif smoothing is not None:
            toml.dumps(smoothing.regions)  # Says why not.
    return pack(header, state)


def fingerprint(model: "BuiltIn") -> str:
    """Of what its file holds, but for the schema and the classifier that is made of it."""
    header, state = _contents(model, None)
    regions = model.noise.regions if model.noise else ()
    only_pairs = all(isinstance(region, Region) for region in regions)
    header = _migrations.fingerprinted_header(header, state, only_pairs=only_pairs)
    return hashlib.sha256(pack(header, state)).hexdigest()


def _contents(model: Any, smoothing: Noise | None) -> Contents:
    if not is_built_in(model):
        raise GraphCertError(
            f"Only a trained built-in model can be saved by itself, which {model!r} is not. Save "
            "the classifier that is made of it."
        )
    learning, state = what_was_learnt(model)
    header = {
        "format_version": FORMAT_VERSION,
        "kind": type(model).__name__,
        "settings": model.constructor_settings(),
        "classes": learning.pop("classes"),
        "training_noise": _spelling(model.noise),
        "smoothing_noise": _spelling(smoothing),
        **learning,
    }
    return header, state


def what_was_learnt(model: "BuiltIn") -> Contents:
    """All that `with_learning` needs."""
    if model.classes is None:
        raise GraphCertError(
            f"Only a trained built-in model can be saved, which {model!r} is not. Call fit first."
        )
    for label in (*model.classes, *(c for _, pair in model._columns or () for c in pair)):
        if not _survives_json(label):
            raise GraphCertError(
                f"A model file cannot hold the class {label!r}. Label the graphs with numbers, "
                "text or tuples of those, and train again."
            )
    state = {**learnt(model), _TRAINED_ON: model._trained_on}
    arrays = {name: np.ascontiguousarray(values) for name, values in state.items()}
    return {"classes": model.classes, **_task(model)}, arrays


def _task(model: "BuiltIn") -> dict[str, Any]:
    if model._columns is not None:
        return {"task": "columns", "columns": model._columns}
    return {} if model._node_head is None else {"task": "node"}


def pack(header: dict[str, Any], state: dict[str, Array]) -> bytes:
    signed = {**header, "sha256": _checksum(header, state)}
    return safetensors.numpy.save(state, {"graphcert": json.dumps(signed)})


def save(model: "BuiltIn", path: PathLike, smoothing: Noise | None, schema: Schema | None) -> None:
    """A model by itself. Whatever goes wrong, an earlier file at `path` stays whole."""
    write_atomically(Path(path), dumps(model, smoothing, schema=schema))
    if model.noise is not None and _spelling(model.noise) is None:
        warn(
            f"{path} holds no noise, as its rules are Python functions. Give the noise on loading."
        )


class Saved(NamedTuple):
    model: "BuiltIn | Absent"
    # The noise that it was bundled with or else trained on; None beside a `classifier`.
    noise: Noise | None
    # Unchecked: how it is made a classifier without noise, and what `defend` knew of that.
    classifier: Any
    defence: Any
    # Whether it belongs with a noise that no file can spell.
    lacks_noise: bool


def read(path: PathLike) -> Saved:
    header, state = unpack(path)
    kind = None if header["kind"] == _OWN else built_in(header["kind"])
    model: BuiltIn | Absent
    try:
        if _checksum(header, state) != header["sha256"]:
            raise ValueError("its checksum does not match")
        if kind is None:
            model = Absent(header["own"], state)
        else:
            model = with_learning(kind(**header["settings"]), header, state)
        if "schema" in header:
            model._schema = Schema.from_stored(header["schema"])
        else:
            model._stored_without_schema = True
        training, smoothing = (
            None if header[key] is None else Noise(toml.loads(header[key]))
            for key in ("training_noise", "smoothing_noise")
        )
    except Exception as error:  # The file is anyone's, so any part may be anything.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise GraphCertError(
            f"{path} is damaged or was edited: {cause}. Copy it or train the model again."
        ) from error
    model.noise = training
    classifier = header.get("classifier")
    lacks_noise = bool(header.get("needs_noise")) and classifier is None
    noise = None if lacks_noise or classifier is not None else smoothing or training
    return Saved(model, noise, classifier, header.get("defence"), lacks_noise)


def unpack(path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the arrays of a file whose version and kind are known."""
    if not Path(path).is_file():
        raise GraphCertError(f"There is no model file {path}. Give one that save or train wrote.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["graphcert"])
            newer = header["format_version"] > FORMAT_VERSION
            names = [] if newer else file.keys()
            state = {name: file.get_tensor(name) for name in names}
        if not newer and not (header["format_version"] >= 1 and header["kind"].isidentifier()):
            raise ValueError("its header is broken")
    except Exception as error:
        raise GraphCertError(
            f"{path} is damaged, or not a graphcert model ({error}). For a PyTorch checkpoint or a "
            "pickle, load it in Python code of your own, which --model takes as file.py:name."
        ) from error
    if newer or header["kind"] not in (*SAVED, _OWN):
        raise GraphCertError(f"{path} is from a newer graphcert. Upgrade to read it.")
    return header, state


def with_learning(model: "BuiltIn", header: dict[str, Any], state: dict[str, Array]) -> "BuiltIn":
    """Compiled loops check no bounds, so nothing reaches them that training could not give."""
    classes, task = header["classes"], header.get("task")
    if task == "columns" and classes == []:
        model.classes, model._columns = (), _checked_columns(header["columns"], model.task)
        model._units = state[_UNITS].astype(np.float64).reshape(2, len(model._columns))
        if not all(np.isfinite(values).all() for values in state.values()):
            raise ValueError("it holds numbers that are not finite")
    elif task == "columns" or model.task == "value":
        raise ValueError("its task does not fit its classes")
    else:
        model.classes = _checked_classes(classes)
    model._trained_on = state.pop(_TRAINED_ON).astype(np.uint64).ravel()
    if any(np.isnan(values).any() for values in state.values()):
        raise ValueError("it holds NaN")
    if task == "node":
        model._node_head = model._head_from(dict(state), len(classes))
    elif task in (None, "columns"):
        model._restore(dict(state))
    else:
        raise ValueError(f"there is no task {task!r}")
    if _layout(learnt(model)) != _layout(state):
        raise ValueError("its arrays are not those of this kind of model")
    return model


def _checked_classes(classes: Any) -> tuple[Label, ...]:
    labels = tuple(map(plain, classes))
    if not isinstance(classes, list) or len(set(labels) - {None}) < max(2, len(labels)):
        raise ValueError("it needs two or more distinct classes")
    return labels


def _checked_columns(listed: Any, task: str) -> tuple[Column, ...]:
    columns = tuple(Column(name, _checked_classes(pair) if pair else ()) for name, pair in listed)
    names = {column.name for column in columns if isinstance(column.name, str)}
    named = len(names) == len(columns) or columns == (Column(None),)
    if not named or {len(column.classes) for column in columns} != {0 if task == "value" else 2}:
        raise ValueError("its columns are not distinct targets of its task")
    return columns


def learnt(model: "BuiltIn") -> dict[str, Array]:
    if model._columns is not None:
        return {**model._state(), _UNITS: model._units}
    return model._state() if model._node_head is None else model._node_head.state()


def _layout(state: dict[str, Array]) -> dict[str, Any]:
    return {name: (values.dtype.name, values.shape or (1,)) for name, values in state.items()}


def _checksum(header: dict[str, Any], state: dict[str, Array]) -> str:
    """Of the header without this sum, and of the arrays in the order of their names."""
    about = {key: value for key, value in header.items() if key != "sha256"}
    digest = hashlib.sha256(json.dumps([about, _layout(state)], sort_keys=True).encode())
    for name in sorted(state):
        digest.update(state[name].tobytes())
    return digest.hexdigest()


def _survives_json(label: Label) -> bool:
    try:
        return bool(plain(json.loads(json.dumps(label, allow_nan=False))) == label)
    except (TypeError, ValueError):
        return False


def _spelling(noise: Noise | None) -> str | None:
    try:
        return None if noise is None else toml.dumps(noise.regions)
    except GraphCertError:  # Its rules are Python functions; the weights are still worth keeping.
        return None
