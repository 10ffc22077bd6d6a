"""What brings the files and fingerprints of earlier releases to their form of today."""

import copy
import math
import re
import shlex
from abc import ABCMeta
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph

# Manifests: each function gives one in the form that is written today.

Document = dict[str, Any]

# Where a `defend` that was stopped kept its settings, before there was a defence.json.
UNFINISHED_DEFENCE = ".unfinished.json"
_MODEL = "the model's code or weights"


def migrated_run(document: Document) -> Document:
    """run.json."""
    version = document["format_version"]
    if version < 2 and document.get("task", "class") != "class":
        raise ValueError(f"there is no task {document['task']!r}")
    proof = "smoothing" if version < 2 else document.get("method")
    # These were left out wherever they had their usual value.
    found = {"proof": proof, "task": "class", "about": {}, "other_baselines": {}, **document}
    found.setdefault("floor_model", is_named_as_floor(found.get("model")))
    if version < 3:
        found["schema"] = None
        if found.get("batched") is True:  # That was the default, and nobody's word.
            found["batched"] = None
    return found if "split" in found else found | _recorded_options(found["command"])


def is_named_as_floor(model: object) -> bool:
    """What a run without the key `floor_model` records."""
    return isinstance(model, str) and model.startswith(("EdgeBlind(", "ByTarget("))


def _recorded_options(command: str | None) -> Document:
    """The command line alone told how the data was split. It does not tell which fold a run is."""
    try:
        words = shlex.split(command or "")
    except ValueError:  # It was edited beyond reading.
        words = []
    given = dict(pairwise(words))
    folds, per_class = (given.get(flag, "") for flag in ("--folds", "--per-class"))
    split = {
        "folds": int(folds) if folds.isdecimal() else None,
        "fold": None,
        "name": given.get("--split"),
        "groups": given.get("--groups"),
        "per_class": int(per_class) if per_class.isdecimal() else None,
    }
    return {"split": split if words else None, "balanced": "--balanced" in words}


def migrated_folds(document: Document, *, of_defences: bool) -> Document:
    """folds.json. Version 1 also listed the flags of `certify`, which each fold's run records."""
    if document["format_version"] < 2 and not of_defences:
        return {**document, "settings": {}}
    return document


def migrated_defence(document: Document) -> Document:
    """defence.json, or `UNFINISHED_DEFENCE`, which lists all its settings side by side."""
    if "--seed" not in document:
        return document
    flags = {key: value for key, value in document.items() if key.startswith("--")}
    return {
        "format_version": 1,
        "seed": flags.pop("--seed"),
        "data": document["the graphs"],
        "model": (document[_MODEL] or "") if _MODEL in document else None,
        "settings": flags,
    }


# Model files


def fingerprinted_header(
    header: Mapping[str, Any], arrays: Collection[str], *, only_pairs: bool
) -> dict[str, Any]:
    """A built-in's fingerprint is that of its file in the earliest format that holds it, so no
    later format changes it. `only_pairs`: its training noise has no other kind of region."""
    for_budget = header["kind"] == "Additive" or "places" in arrays
    version = 2 if "task" in header or for_budget or not only_pairs else 1
    noise = header["training_noise"]
    noise = noise and re.sub(r"\Aversion = \d+", f"version = {1 if only_pairs else 2}", noise)
    return {**header, "format_version": version, "training_noise": noise}


def refuse_flags_as_labels(graphs: Iterable[Graph]) -> None:
    """A model file without a schema is from when readers took True and False for text."""
    read = (graph.node_labels for graph in graphs if graph._row.number is not None)
    if any(labels is not None and labels.dtype == bool for labels in read):
        raise GraphCertError(
            "The node labels load as booleans, and this model from an earlier release may know "
            "them as text. Train it again, or give them as it learnt them with "
            "graph.replace(node_labels=graph.node_labels.astype(str))."
        )


# Fingerprints of data


def with_nan_labels(graphs: Iterable[Graph]) -> list[Graph]:
    """Some stored runs were made when a label of NaN stayed NaN."""
    whole = graphs._whole if isinstance(graphs, Dataset) else graphs
    copies = [copy.copy(graph) for graph in whole]
    for graph in copies:
        vars(graph)["y"] = math.nan if graph.y is None else graph.y
    return copies


# Fingerprints of code that reaches a data set, a noise, a region or a rule. They covered the names
# of the classes and attributes of that time, so stand-ins with those names get the same digest.
# `table` is how a run stores the object, and `functions` are those that it names, in order.


def old_dataset(graphs: Dataset) -> object:
    state = {key: value for key, value in vars(graphs).items() if key == "_rejected"}
    state |= {"name": graphs.name, "notes": graphs.notes, "splits": graphs.splits}
    return _instance("Dataset", ABCMeta, _graphs=tuple(graphs), **state)


def old_noise(tables: Sequence[Mapping[str, Any]], functions: Iterator[Any]) -> object:
    regions = tuple(old_region(table, functions) for table in tables)
    return _instance("Noise", _regions=regions, _axes=_old_axes(tables))


def old_region(table: Mapping[str, Any], functions: Iterator[Any]) -> object:
    add, delete = _chances(table)
    state = {"name": table["name"], "add": add, "delete": delete}
    if "kind" not in table:
        rule = {key: table[key] for key in table.keys() - {"flip", *state}}
        return _instance("Region", pairs=old_rule(rule or {"rest": True}, functions), **state)
    state["nodes"] = _old_test(table["nodes"]) if "nodes" in table else None
    if table["kind"] == "features":
        return _instance("FeatureRegion", columns=_listed(table.get("columns"), tuple), **state)
    return _instance("NodeRegion", drop=delete, labels=_listed(table.get("labels"), tuple), **state)


def old_rule(table: Mapping[str, Any], functions: Iterator[Any]) -> object:
    if "function" in table:
        name = "Anchored" if "anchored" in table else "Where"
        return _instance(name, ABCMeta, function=next(functions, None))
    (key, value), *_ = table.items()
    state: dict[str, Any] = {}
    if key in ("within", "touching", "between"):
        ends = {"within": [value, value], "touching": [value, None], "between": value}[key]
        first, second = (end and _old_test(end) for end in ends)
        key, state = "between", {"first": first, "second": second}
    elif key in ("all", "any"):
        key, state = "combined", {"how": key, "rules": tuple(old_rule(r, functions) for r in value)}
    elif key == "not":
        state = {"rule": old_rule(value, functions)}
    elif key == "same":
        state = {"attr": value}
    elif key == "listed":
        state = {"id_pairs": tuple(map(tuple, value))}
    return _instance(key.title().replace("_", ""), ABCMeta, **state)


def _old_test(table: Mapping[str, Any]) -> object:
    conditions = tuple((key, _listed(values, frozenset)) for key, values in table.items())
    return _instance("NodeTest", conditions=conditions)


def _old_axes(tables: Sequence[Mapping[str, Any]]) -> object:
    """For each axis of a budget its Bernoulli parameters and its capacity, and their keys."""
    pairs, features, nodes = (
        [table for table in tables if table.get("kind") == kind]
        for kind in (None, "features", "nodes")
    )
    axes = tuple(range(2 * len(pairs) + 2))
    keys = {"any": axes, "add": axes[::2], "delete": axes[1::2]}
    coins: list[Any] = []
    unlimited: list[float] = []
    default, capacity = [], math.inf
    for table in [*pairs, None, *features]:
        if table is None:  # The pairs in no region.
            coins += [_tuple("Coin", 0.0, 0.0)] * 2
            unlimited += [capacity, capacity]
            capacity = math.inf
            continue
        (add, delete), name, at = _chances(table), table["name"], len(coins)
        keys |= {name: (at, at + 1), f"{name}.add": (at,), f"{name}.delete": (at + 1,)}
        erased = add + delete == 1
        default += [name] if add == delete or erased else [f"{name}.add", f"{name}.delete"]
        both = [_tuple("Coin", add, delete), _tuple("Coin", delete, add)]
        coins += [None, None] if erased else both
        unlimited += [capacity, capacity]
        if table.keys() <= {"name", "flip", "add", "delete"}:  # It takes the rest.
            capacity = 0
    for index, table in enumerate(nodes):
        names = [table["name"] + kind for kind in (".add", ".delete", "", ".label")]
        keys |= {name: (axis,) for axis, name in enumerate(names, len(coins))}
        default += names if "labels" in table else names[:3]
        drop, least = table["drop"], _least_drop(nodes, index)
        added = None if least == 1 else _tuple("Coin", 0.0, least)
        changed = None if least == 1 else _tuple("Replacement", drop, least, True)
        coins += [added, None if drop == 1 else _tuple("Coin", drop, 0.0), changed, changed]
        unlimited += [capacity, capacity, capacity, capacity if "labels" in table else 0]
        capacity = capacity if "nodes" in table else 0
    state = {"default_keys": default, "unlimited": tuple(unlimited)}
    return _instance("Axes", coins=coins, _keys=keys, **state)


def _least_drop(tables: Sequence[Mapping[str, Any]], index: int) -> Any:
    def reads_labels(table: Mapping[str, Any]) -> bool:
        return "label" in map(str.casefold, table.get("nodes", ()))

    rates = [table["drop"] for table in (tables[index], *filter(reads_labels, tables[:index]))]
    if reads_labels(tables[index]):
        for later in [*tables[index + 1 :], {"drop": 0.0}]:
            rates.append(later["drop"])
            if "nodes" not in later:
                break
    return min(rates)


def _chances(table: Mapping[str, Any]) -> tuple[float, float]:
    flip = table.get("flip")
    return table.get("add", flip or 0.0), table.get("delete", table.get("drop", flip))


def _listed(values: Any, kind: type) -> Any:
    if isinstance(values, Mapping):
        return range(values["start"], values["stop"])
    return None if values is None else kind(values)


def _instance(name: str, metaclass: type = type, /, **state: Any) -> object:
    instance = metaclass(name, (), {"__module__": __name__})()
    vars(instance).update(state)
    return instance


def _tuple(name: str, *items: Any) -> object:
    return type(name, (tuple,), {})(items)
