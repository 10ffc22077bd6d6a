"""Strategies that damage a model file. Most seal it again, or its checksum would stop them all."""

import json
from contextlib import suppress

import numpy as np
import safetensors.numpy
from hypothesis import strategies as st

from graphcert.models import _saving
from graphcert.models._catalogue import BUILT_INS
from tests.fuzz.mutations import (
    json_bytes,
    mutated_bytes,
    mutated_toml,
    mutated_value,
    one_of,
    position,
)

_TELLING = [
    *BUILT_INS,
    *("node", "columns", "value", "task", "verification", "partition", "nodes", "pairs", "mean"),
    *("classifier", "defence", "needs_noise", "training_noise"),
]
_OF_CONTAINER = ["F16", "BF16", "F8_E4M3", "BOOL", "I8", "U64", "F64", "C64"]
_TYPES = ["bool", "int8", "uint8", "int32", "int64", "uint64", "float16", "float32", "float64"]


@st.composite
def mutated_model(draw, path):
    header, state = _saving.unpack(path)
    match one_of(draw, ["bytes", "container", "noise", *["header"] * 6, *["arrays"] * 9]):
        case "bytes":
            return draw(mutated_bytes(path.read_bytes()))
        case "container":
            return _with_other_layout(draw, path.read_bytes())
        case "noise" if noise := header["training_noise"]:
            header["training_noise"] = draw(mutated_toml(noise.encode())).decode(errors="replace")
        case "header" | "noise":
            del header["sha256"]
            part = one_of(draw, [None, "settings"])
            header = (
                {**header, part: draw(mutated_value(header[part], _TELLING))}
                if part
                else draw(mutated_value(header, _TELLING))
            )
        case "arrays":
            for _ in range(one_of(draw, [1, 1, 2])):
                state = _with_other_arrays(draw, state)
    return sealed(header, state)


def sealed(header, state):
    state = {name: np.array(array, order="C") for name, array in state.items()}
    text = json_bytes(header).decode()
    with suppress(
        ValueError, TypeError, RecursionError, AttributeError
    ):  # Then it has no checksum.
        return _saving.pack(json.loads(text), state)
    return safetensors.numpy.save(state, {"graphcert": text})


def _with_other_layout(draw, content):
    end = 8 + int.from_bytes(content[:8], "little")
    layout = json_bytes(draw(mutated_value(json.loads(content[8:end]), _OF_CONTAINER)))
    return len(layout).to_bytes(8, "little") + layout + content[end:]


def _with_other_arrays(draw, state):
    name = one_of(draw, sorted(state))
    array = state[name]
    match one_of(draw, ["gone", "type", "shape", "shape", "axis", "axis", *["values"] * 5]):
        case "gone":
            return {key: each for key, each in state.items() if key != name}
        case "type":
            with np.errstate(all="ignore"):
                array = array.astype(one_of(draw, _TYPES))
        case "shape":
            flat = array.ravel()
            shapes = [flat, array.T, array[None], array[..., None], flat[:0], flat[1:], flat[::-1]]
            array = one_of(draw, [*shapes, np.tile(array, 2), np.zeros((), array.dtype)])
        case "axis" if array.ndim:
            # In all arrays alike, so that they still fit each other.
            old = one_of(draw, array.shape)
            new = one_of(draw, [0, 1, max(0, old - 1), old + 1])
            return {
                key: np.resize(each, [new if size == old else size for size in each.shape])
                for key, each in state.items()
            }
        case "values" if array.size:
            array = array.copy()
            at = position(draw, array.size) if position(draw, 4) else slice(None)
            array.flat[at] = one_of(draw, _telling_values(array))
    return {**state, name: array}


def _telling_values(array):
    if array.dtype.kind == "f":
        limits = np.finfo(array.dtype)
        return [0, 1, -1, limits.max, limits.min, limits.tiny, np.inf, -np.inf, np.nan]
    if array.dtype.kind == "b":
        return [False, True]
    limits, most = np.iinfo(array.dtype), int(array.max())
    near = [0, 1, 2, -1, array.size - 1, array.size, most, most + 1, 10**6, 2**31, 2**40]
    return [limits.min, limits.max, *(n for n in near if limits.min <= n <= limits.max)]
