"""Model files: safetensors, with the settings, classes and noise as JSON in its header."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import plain
from graphcert._noise import toml
from graphcert._noise.noise import Noise
from graphcert._types import PathLike
from graphcert.models._model import Model

if TYPE_CHECKING:
    from graphcert.models._builtin import BuiltIn

FORMAT_VERSION = 1
BUILT_INS = ("WL", "VertexHistogram", "Graphlet", "NSPD", "GCN", "GIN")
_TRAINED_ON = "graphcert.trained_on"


def load(path: PathLike) -> "BuiltIn":
    """Read a built-in model that `save` wrote. Reading runs no code from the file."""
    return read(path)[0]


def dumps(model: Any, smoothing: Noise | None) -> bytes:
    if type(model).__name__ not in BUILT_INS or model.classes is None:
        raise GraphCertError(
            f"Only a trained built-in model can be saved, which {model!r} is not. "
            "Keep a model of your own in its framework's format, and the noise with noise.save."
        )
    try:
        training = None if model.noise is None else toml.dumps(model.noise.regions)
    except GraphCertError:  # Its rules are Python functions; the weights are still worth keeping.
        training = None
    header = {
        "format_version": FORMAT_VERSION,
        "kind": type(model).__name__,
        "settings": model._settings(),
        "classes": model.classes,
        "training_noise": training,
        "smoothing_noise": None if smoothing is None else toml.dumps(smoothing.regions),
    }
    state = {name: np.ascontiguousarray(values) for name, values in model._state().items()}
    state[_TRAINED_ON] = model._trained_on
    return safetensors.numpy.save(state, {"graphcert": json.dumps(header)})


def save(model: Model, path: PathLike, smoothing: Noise | None) -> None:
    content = dumps(model, smoothing)
    try:
        Path(path).write_bytes(content)
    except OSError as error:
        raise GraphCertError(f"Cannot write {path}: {error.strerror}.") from error


def read(path: PathLike) -> tuple["BuiltIn", Noise | None]:
    """The model, and the noise that it was bundled with or else trained on."""
    from graphcert import models

    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["graphcert"])
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["format_version"] != FORMAT_VERSION or header["kind"] not in BUILT_INS:
            raise GraphCertError(f"{path} is from a newer graphcert. Upgrade to read it.")
        model = getattr(models, header["kind"])(**header["settings"])
        model.classes = tuple(map(plain, header["classes"]))
        model.noise, smoothing = (
            header[key] and Noise(toml.loads(header[key]))
            for key in ("training_noise", "smoothing_noise")
        )
        model._trained_on = state.pop(_TRAINED_ON)
        model._restore(state)
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise GraphCertError(f"{path} is not a readable graphcert model: {error}") from error
    return model, smoothing or model.noise
