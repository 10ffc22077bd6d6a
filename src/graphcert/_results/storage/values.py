"""Labels, counts of flips and regions in strict JSON, and back."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import plain
from graphcert._noise.noise import Noise
from graphcert._threats import toml
from graphcert._threats.budget import Quota, Quotas, normalised
from graphcert._threats.molecules.edit import EDIT_KINDS, MoleculeEdit
from graphcert._threats.nodes.edits import NodeEdit
from graphcert._threats.nodes.threat import KINDS
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules.functions import stand_in
from graphcert._threats.regions import AnyRegion, Edit
from graphcert._types import Label


def encoded(value: Any) -> Any:
    """A tuple becomes a list, and what JSON lacks an object such as `{"float": "inf"}`."""
    if type(value) in (int, str):
        return value
    if isinstance(value, Mapping):
        return {key: encoded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encoded(item) for item in value]
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    raise GraphCertError(
        f"The label {value!r} cannot be stored. Use numbers, text, booleans or tuples of them."
    )


def decoded(value: Any) -> Any:
    match value:
        case {"bytes": str(digits)}:
            return bytes.fromhex(digits)
        case {"float": str(text)}:
            return float(text)
        case dict():
            return {key: decoded(item) for key, item in value.items()}
        case list():
            return [decoded(item) for item in value]
    return value


def label_from(value: Any) -> Label:
    return plain(decoded(value))


def encoded_flips(count: float) -> int | str:
    return "inf" if count == math.inf else int(count)


def flips_from(value: Any) -> float:
    return math.inf if value == "inf" else count_from(value)


def encoded_budget(budget: Quotas) -> dict[str, int | str]:
    return {key: n if isinstance(n, str) else encoded_flips(n) for key, n in budget.items()}


def budget_from(record: Mapping[str, Any]) -> dict[str, Quota]:
    return {key: _quota_from(key, quota) for key, quota in record.items()}


def _quota_from(key: str, value: Any) -> Quota:
    with suppress(GraphCertError):
        if isinstance(value, str) and normalised({key: value}) == {key: value}:
            return value
    return flips_from(value)


def count_from(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**62:
        raise ValueError(f"{value!r} is not a count")
    return value


def typed(record: Mapping[str, Any], key: str, kind: Any) -> Any:
    if not isinstance(record[key], kind):
        raise ValueError(f"{key} cannot be {record[key]!r}")
    return record[key]


def reason(error: Exception) -> str:
    """Why a record could not be read."""
    return f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")


# All that reading a record of the wrong shape can raise.
MALFORMED = (
    *(GraphCertError, LookupError, TypeError, ValueError),
    *(AttributeError, OverflowError, RecursionError),
)


def encoded_noise(noise: Noise) -> list[Any]:
    return [_encoded_region(region) for region in noise.regions]


def noise_from(tables: list[Any]) -> Noise:
    return Noise([region_from(table) for table in tables])


def _encoded_region(region: AnyRegion) -> Any:
    """Its table of a noise file, where a Python function appears by name."""
    try:
        return json.loads(json.dumps(encoded(toml.spelling(region))))
    except GraphCertError:  # The rule names values, such as dates, that JSON cannot spell.
        if not isinstance(region, Region):
            raise
        rule = stand_in(repr(region.pairs), region.anchored)
        return {"name": region.name, **rule.spelling(), **region._chances()}


def region_from(table: Mapping[str, Any]) -> AnyRegion:
    return toml.region_from(decoded(table), stored=True)


def edits_from(records: list[Any]) -> tuple[Edit, ...]:
    if records and records[0]["kind"] in EDIT_KINDS:
        return tuple(map(_molecule_edit_from, records))
    if any(record["kind"] not in KINDS for record in records):
        raise ValueError("it names an attack on nodes that there is not")
    return tuple(
        NodeEdit(
            record["kind"],
            count_from(record["node"]),
            label_from(record["label"]),
            None if record["like"] is None else count_from(record["like"]),
            tuple((str(key), label_from(value)) for key, value in record["attrs"]),
            tuple(map(count_from, record["neighbours"])),
        )
        for record in records
    )


def _molecule_edit_from(record: Mapping[str, Any]) -> MoleculeEdit:
    if record["kind"] not in EDIT_KINDS:
        raise ValueError("it names an edit that there is not")
    return MoleculeEdit(
        record["kind"],
        count_from(record["node"]),
        typed(record, "label", str | None),
        typed(record, "was", str),
        tuple(map(count_from, record["others"])),
        typed(record, "smiles", str),
    )
