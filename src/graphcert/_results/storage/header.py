"""run.json: what holds for all graphs of a run."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from graphcert._errors import GraphCertError, probability
from graphcert._files import write_atomically
from graphcert._graphs.schema import Schema
from graphcert._noise.noise import Noise
from graphcert._results import floor
from graphcert._results.journal import DamagedError
from graphcert._results.method import METHODS, Method
from graphcert._results.proofs.values import OF_VALUES
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._results.storage.values import count_from, typed
from graphcert._tasks.graph_class import GraphClass
from graphcert._tasks.graph_value import GraphScore, GraphValue
from graphcert._tasks.node_class import NodeClass
from graphcert._tasks.task import Task
from graphcert._threats.budget import format_budget
from graphcert._types import Label

HEADER, CERTIFICATES, MODEL = "run.json", "certificates.jsonl", "model.safetensors"
SUMMARY, REPORT, VOTES = "summary.csv", "report.html", "votes.json"
# Of folders that hold several runs.
FOLDS, TASKS = "folds.json", "tasks.json"

_OF_NODES = {"data": "the data, or the nodes to certify", "baselines": "the training nodes"}
_FINGERPRINTED = {
    "data": "the data",
    "graph_attrs": "the graph-level attributes",
    "model": "the model (its code, its weights, or values that it reads)",
    "classes": "the names of the model's classes",
    "rules": "the functions that choose regions",
    "baselines": "the training graphs",
}


@dataclass(frozen=True)
class Header:
    method: Method
    graphs: int
    # The order of the counts in each line. It only ever grows, so earlier lines stay valid.
    classes: tuple[Label, ...]
    settings: Settings

    @property
    def noise(self) -> Noise | None:
        return self.method.noise


def write_header(folder: Path, header: Header) -> None:
    settings, until, task = header.settings, header.settings.until, header.method.task
    document = {
        "format_version": header.method.format_version,
        "graphs": header.graphs,
        **({} if task == GraphClass() else {"task": task.name}),
        **({"about": values.encoded(task.settings())} if task.settings() else {}),
        **header.method.stored(),
        "classes": values.encoded(header.classes),
        "method": header.method.procedure(settings),
        **vars(settings),
        "until": None if until is None else values.encoded_budget(until),
        "schema": settings.schema and values.encoded(settings.schema.stored()),
    }
    if not settings.other_baselines:
        del document["other_baselines"]
    text = json.dumps(document, indent=2, allow_nan=False)
    write_atomically(folder / HEADER, text.encode() + b"\n")


def read_header(folder: Path) -> Header:
    path = folder / HEADER
    try:
        document = json.loads(path.read_bytes())
        version = count_from(document["format_version"])
        name = "smoothing" if version <= 1 else document.get("proof", document.get("method"))
        kind = METHODS.get(str(name))
        if version <= Method.format_version and not isinstance(name, str):
            raise ValueError(f"its method cannot be {name!r}")
        if kind is not None and version <= kind.format_version:
            return _header_from(document, kind)
    except OSError as error:
        raise GraphCertError(
            f"{folder} is not a stored run: cannot read {HEADER} there ({error.strerror}). "
            "Give the folder that --out or Run.save wrote."
        ) from error
    except values.MALFORMED as error:
        raise damaged(path, error) from error
    raise too_new(path, version, (kind or METHODS["smoothing"]).format_version)


def damaged(path: Path, error: Exception) -> DamagedError:
    return DamagedError(
        f"{path} is damaged: {values.reason(error)}. Restore it, or certify into a new folder."
    )


def too_new(path: Path, version: int, newest: int) -> GraphCertError:
    return GraphCertError(
        f"{path} has format version {version}, from a newer graphcert; this one reads version "
        f"{newest}. Upgrade graphcert."
    )


def _header_from(document: dict[str, Any], kind: type[Method]) -> Header:
    def optional(key: str, read: Any) -> Any:
        return None if document[key] is None else read(document[key])

    settings = Settings(
        **{key: typed(document, key, str | None) for key in ("model", "data", "command")},
        **{key: optional(key, count_from) for key in ("samples", "pilot")},
        versions=typed(document, "versions", dict),
        fingerprints=_fingerprints_from(typed(document, "fingerprints", dict)),
        seed=typed(document, "seed", int | None),
        alpha=optional("alpha", lambda alpha: probability(alpha, "alpha", strict=True)),
        until=optional("until", values.budget_from),
        deterministic=typed(document, "deterministic", bool | None),
        baselines={name: probability(v, name) for name, v in document["baselines"].items()},
        other_baselines=floor.read_other_baselines(document.get("other_baselines", {})),
        schema=optional("schema", lambda record: Schema.from_stored(values.decoded(record)))
        if document["format_version"] >= 3
        else None,
    )
    floor.check_keys(settings.baselines)
    classes = tuple(map(values.label_from, typed(document, "classes", list)))
    if len(set(classes)) < len(classes):
        raise ValueError("its classes repeat")
    task = _task_from(document)
    kind = OF_VALUES[kind.name] if isinstance(task, GraphValue) else kind
    method: Any = kind.from_stored(document)
    method = replace(method, task=task) if "task" in document else method
    method.threat.allowances(settings.until or {})
    if not count_from(document["graphs"]):
        raise ValueError("it counts no graphs")
    if document["method"] != method.procedure(settings):
        raise ValueError(f"the method {document['method']!r} does not fit the other settings")
    return Header(method, document["graphs"], classes, settings)


def _fingerprints_from(record: dict[str, Any]) -> dict[str, str]:
    return {key: typed(record, key, str) for key in record}


def _task_from(document: dict[str, Any]) -> Task:
    if "task" not in document:
        return GraphClass()
    name = document["task"]
    if name not in ("node", "value", "score") or document["format_version"] < 2:
        raise ValueError(f"there is no task {name!r}")
    if name == "node":
        return NodeClass()
    about = document["about"]
    target = typed(about, "target", str | None)
    classes = tuple(map(values.label_from, typed(about, "classes", list)))
    if (classes or name == "score") and not len(classes) == len({*classes} - {None}) == 2:
        raise ValueError("a score ranks two classes")
    if name == "value":
        return GraphValue(target, classes)
    return GraphScore(target, classes, typed(about, "threshold", float | None))


def differences(stored: Header, wanted: Header) -> list[str]:
    """What keeps `wanted` from continuing `stored`."""
    old, new = stored.settings, wanted.settings
    found = [
        f"{what} (stored: {was}; now: {now})"
        for (what, was), now in zip(_terms(stored).items(), _terms(wanted).values(), strict=True)
        if was != now
    ]
    found += wanted.method.differences(stored.method)
    words = _FINGERPRINTED | (_OF_NODES if wanted.method.task == NodeClass() else {})
    return found + [
        what
        for key, what in words.items()
        if old.fingerprints.get(key) != new.fingerprints.get(key)
    ]


def _terms(header: Header) -> dict[str, Any]:
    settings, about = header.settings, header.method.task.settings()
    until = None if settings.until is None else dict(sorted(settings.until.items()))
    return {
        **{key: getattr(settings, key) for key in ("samples", "alpha", "seed", "deterministic")},
        "until": None if until is None else format_budget(until),
        "the task": header.method.task.name,
        **{f"the {key}": about.get(key) for key in ("target", "classes", "threshold")},
        f"the number of {header.method.task.noun}s": header.graphs,
        "the sampler's version": settings.versions.get("sampler"),
    }
