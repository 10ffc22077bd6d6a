"""What a folder holds: a run, tasks, folds or a defence. Each has a manifest, a JSON file.

All four are begun and resumed alike. Under the folder's lock, `Manifest.begin` compares what is
wanted with what is stored, and takes that up, or refuses, or else starts afresh.
"""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from graphcert import _migrations
from graphcert._errors import GraphCertError, probability
from graphcert._files import is_report, write_atomically, writing
from graphcert._graphs.schema import Schema
from graphcert._results import floor
from graphcert._results.journal import DamagedError, Record
from graphcert._results.method import METHODS, OF_VALUES, Method
from graphcert._results.settings import DataSplit, NodeDataRead, Settings, SharedAttack
from graphcert._results.storage import values
from graphcert._results.storage.values import count_from, typed
from graphcert._tasks.task import Task
from graphcert._threats.budget import format_budget
from graphcert._types import Label
from graphcert._wording import option

HEADER, TASKS, FOLDS, DEFENCE = "run.json", "tasks.json", "folds.json", "defence.json"
CERTIFICATES, MODEL, ACCOUNT = "certificates.jsonl", "model.safetensors", "defence.txt"
PROBES, VOTES, ATTACKS = "probes.json", "votes.json", "attacks.jsonl"
SUMMARY, AT_RISK, REPORT = "summary.csv", "at_risk.csv", "report.html"

_MOST_FOLDS = 1_000_000
_MOST_MISSING = 1_000


class OtherRunError(GraphCertError):
    """A folder holds work that this cannot continue."""


class _NewerError(GraphCertError):
    """A file is from a later release, and need not be damaged."""


class Manifest(ABC):
    file: ClassVar[str]
    # The format that is written, and the newest that is read.
    version: ClassVar[int]
    # For messages: the folder holds "no ...", and "... " than the one wanted.
    noun: ClassVar[str]
    another: ClassVar[str]

    @abstractmethod
    def stored(self) -> Record:
        """The file's keys, but for its version."""

    @classmethod
    @abstractmethod
    def from_stored(cls, document: Record, folder: Path) -> Self:
        """The file is anyone's: raise ValueError or KeyError for what `stored` never wrote."""

    @abstractmethod
    def differences(self, stored: Self) -> list[str]:
        """In words, what keeps it from continuing the stored one."""

    @abstractmethod
    def has_work(self, folder: Path) -> bool:
        """Whether anything was kept. A start that failed before then binds nobody."""

    @classmethod
    @abstractmethod
    def outputs(cls, folder: Path) -> list[str]:
        """The files that a start there would overwrite."""

    @abstractmethod
    def stored_seed(self, folder: Path) -> int | None: ...

    def remedy(self) -> str:
        """For whoever wants the folder for another kind of work."""
        return "Use another folder."

    @classmethod
    def path(cls, folder: Path) -> Path:
        return folder / cls.file

    @classmethod
    def is_in(cls, folder: Path) -> bool:
        return os.path.lexists(cls.path(folder))

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = cls.path(folder)
        try:
            document = json.loads(path.read_bytes())
            if (version := cls._version_of(document)) > cls.version:
                raise _NewerError(
                    f"{path} has format version {version}, from a newer graphcert; this one reads "
                    f"version {cls.version}. Upgrade graphcert."
                )
            return cls.from_stored(document, folder)
        except _NewerError:
            raise
        except OSError as error:
            raise GraphCertError(
                f"{folder} holds no stored {cls.noun}: cannot read {cls.file} there "
                f"({error.strerror}). Give the folder that {option('out')} or Run.save wrote."
            ) from error
        except values.MALFORMED as error:
            raise DamagedError(
                f"{path} is damaged: {values.reason(error)}. Restore it, or use a new folder."
            ) from error

    @classmethod
    def _version_of(cls, document: Record) -> int:
        return count_from(document["format_version"])

    def write(self, folder: Path) -> None:
        document = {"format_version": self.version, **self.stored()}
        text = json.dumps(document, indent=2, allow_nan=False)
        write_atomically(folder / self.file, text.encode() + b"\n")

    @classmethod
    def earlier(cls, folder: Path) -> Self | None:
        """The one to resume, or None where there is room to start. Refuses any other folder."""
        with writing(folder):
            for kind in cls._rivals(folder):
                if kind.is_in(folder) and (other := kind.read(folder)).has_work(folder):
                    raise GraphCertError(f"{folder} already holds {kind.file}. {other.remedy()}")
            if cls.is_in(folder):
                stored = cls.read(folder)
                return stored if stored.has_work(folder) else None
            if names := _taken(folder, cls.outputs(folder)):
                raise GraphCertError(
                    f"{folder} has no {cls.file}, but holds {' and '.join(names)}, which this "
                    "would overwrite. Use another folder."
                )
        return None

    @classmethod
    def _rivals(cls, folder: Path) -> list[type["Manifest"]]:
        """The kinds that cannot share the folder with it."""
        return [kind for kind in (Header, FoldsManifest, TasksManifest) if kind is not cls]

    def resumes(self, folder: Path) -> bool:
        """Whether the folder holds this very work. It changes nothing, and refuses any other."""
        if (stored := self.earlier(folder)) is not None:
            self.refuse(folder, self.differences(stored))
        return stored is not None

    def begin(self, folder: Path) -> None:
        """Take up the stored work, or else start. The caller holds the folder's lock."""
        if not self.resumes(folder):
            self.start(folder)

    def start(self, folder: Path) -> None:
        """In place of any start that failed there."""
        with writing(folder):
            for kind in self._rivals(folder):
                (folder / kind.file).unlink(missing_ok=True)
        self.write(folder)

    @classmethod
    def refuse(cls, folder: Path, different: list[str]) -> None:
        if different:
            raise OtherRunError(
                f"{folder} holds {cls.another}. These differ: {'; '.join(different)}. Repeat the "
                "original settings to resume, or use another folder."
            )


def _taken(folder: Path, names: Iterable[str]) -> list[str]:
    """Those that the folder holds, but for a report of ours, which can be made again."""
    return [name for name in names if (folder / name).exists() and not is_report(folder / name)]


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [
        f"{what} (stored: {old.get(what, 'not given')}; now: {new.get(what, 'not given')})"
        for what in {**old, **new}
        if old.get(what) != new.get(what)
    ]


def _has_lines(folder: Path) -> bool:
    return (folder / CERTIFICATES).exists() and bool((folder / CERTIFICATES).stat().st_size)


@dataclass(frozen=True)
class Header(Manifest):
    """What holds for all graphs of a run."""

    method: Method
    graphs: int
    # The order of the counts in each line. It only ever grows, so earlier lines stay valid.
    classes: tuple[Label, ...]
    settings: Settings

    file, version, noun, another = HEADER, 3, "run", "another run"

    def stored(self) -> Record:
        settings, until, task = self.settings, self.settings.until, self.method.task
        document = {
            "graphs": self.graphs,
            "task": task.name,
            "about": values.encoded(task.settings()),
            "proof": self.method.stored_as,
            **self.method.stored(),
            "classes": values.encoded(self.classes),
            "method": self.method.procedure(settings),
            **vars(settings),
            "until": None if until is None else values.encoded_budget(until),
            "schema": settings.schema and values.encoded(settings.schema.stored()),
            "split": settings.split and asdict(settings.split),
        }
        del document["_budgets"]
        if not settings.molecules:
            del document["molecules"]
        if document.pop("_floor_model") != _migrations.is_named_as_floor(settings.model):
            document["floor_model"] = settings._floor_model
        if node_data := document.pop("node_data"):
            document["node_data"] = asdict(node_data)
        if shared := document.pop("shared"):
            document["shared"] = vars(shared) | {"budget": values.encoded_budget(shared.budget)}
        return document

    @classmethod
    def from_stored(cls, document: Record, folder: Path) -> Self:
        document = _migrations.migrated_run(document)
        if (name := typed(document, "proof", str)) not in METHODS:
            raise _NewerError(
                f"{folder} holds proofs by {name!r}, which this graphcert lacks. Upgrade graphcert."
            )
        settings = _settings_from(document)
        classes = tuple(map(values.label_from, typed(document, "classes", list)))
        if len(set(classes)) < len(classes):
            raise ValueError("its classes repeat")
        typed(document, "about", dict)
        task = Task.named(document["task"], values.decoded(document["about"]))
        kind = OF_VALUES[name] if task.has_intervals else METHODS[name]
        method: Any = kind.from_stored(document)
        method = method if method.task == task else replace(method, task=task)
        method.threat.reached(settings.until or {})
        if not count_from(document["graphs"]):
            raise ValueError("it counts no graphs")
        if shared := settings.shared:
            method.threat.check_budget(shared.budget)
            if not task.shares_graph or shared.targets not in (None, document["graphs"]):
                raise ValueError("its shared attack is not on its nodes")
        if document["method"] != method.procedure(settings):
            raise ValueError(f"the method {document['method']!r} does not fit the other settings")
        return cls(method, document["graphs"], classes, settings)

    def differences(self, stored: Self) -> list[str]:
        noun = self.method.task.noun
        digests = {
            "data": f"the data, or the {noun}s to certify",
            "graph_attrs": "the graph-level attributes",
            "molecules": "the molecules, with their charges and stereochemistry",
            "model": "the model (its code, its weights, or values that it reads)",
            "classes": "the names of the model's classes",
            "rules": "the functions that choose regions",
            "baselines": f"the training {noun}s",
        }
        old, new = stored.settings.fingerprints, self.settings.fingerprints
        return [
            *_changed(stored._terms(), self._terms()),
            *self.method.differences(stored.method),
            *(what for key, what in digests.items() if old.get(key) != new.get(key)),
        ]

    def _terms(self) -> dict[str, Any]:
        settings, task = self.settings, self.method.task
        until = None if settings.until is None else dict(sorted(settings.until.items()))
        names = ("samples", "alpha", "seed", "deterministic")
        return {
            **{name: getattr(settings, name) for name in names},
            "until": None if until is None else format_budget(until),
            "the task": task.name,
            **{f"the {key}": value for key, value in task.settings().items()},
            f"the number of {task.noun}s": self.graphs,
            "the sampler's version": settings.versions.get("sampler"),
            "RDKit's version": settings.versions.get("rdkit"),
        }

    def has_work(self, folder: Path) -> bool:
        return _has_lines(folder) or any((folder / name).exists() for name in (MODEL, VOTES))

    @classmethod
    def outputs(cls, folder: Path) -> list[str]:
        names = [SUMMARY, AT_RISK, REPORT, VOTES, ATTACKS]
        if _has_lines(folder):
            return [*names, CERTIFICATES]
        # A start that failed may have left its own probes.
        return names if (folder / CERTIFICATES).exists() else [*names, PROBES]

    def stored_seed(self, folder: Path) -> int | None:
        return self.settings.seed


def _settings_from(document: Record) -> Settings:
    def optional(key: str, read: Any) -> Any:
        return None if document[key] is None else read(document[key])

    digests = typed(document, "fingerprints", dict)
    settings = Settings(
        **{key: typed(document, key, str | None) for key in ("model", "data", "command")},
        **{key: optional(key, count_from) for key in ("samples", "pilot")},
        versions=typed(document, "versions", dict),
        fingerprints={key: typed(digests, key, str) for key in digests},
        seed=typed(document, "seed", int | None),
        alpha=optional("alpha", lambda alpha: probability(alpha, "alpha", strict=True)),
        until=optional("until", values.budget_from),
        deterministic=typed(document, "deterministic", bool | None),
        baselines={name: probability(v, name) for name, v in document["baselines"].items()},
        other_baselines=floor.read_other_baselines(document["other_baselines"]),
        schema=optional("schema", lambda record: Schema.from_stored(values.decoded(record))),
        split=optional("split", _split_from),
        balanced=typed(document, "balanced", bool),
        shared=optional("shared", _shared_from) if "shared" in document else None,
        molecules="molecules" in document and typed(document, "molecules", bool),
        node_data=_node_data_from(document["node_data"]) if "node_data" in document else None,
        _floor_model=typed(document, "floor_model", bool),
    )
    floor.check_keys(settings.baselines)
    return settings


def _node_data_from(record: Record) -> NodeDataRead:
    def names(key: str) -> tuple[str, ...]:
        if not all(isinstance(name, str) for name in typed(record, key, list)):
            raise ValueError("its node data has no names")
        return tuple(record[key])

    floor = None if record["floor"] is None else names("floor")
    return NodeDataRead(names("present"), names("model"), floor)


def _shared_from(record: Record) -> SharedAttack:
    hops, targets, kept = (
        None if record[key] is None else count_from(record[key])
        for key in ("hops", "targets", "kept")
    )
    if (kept is None) != (targets is None) or (kept or 0) > (targets or 0):
        raise ValueError(f"a shared attack cannot leave {kept} of {targets} nodes")
    budget, both_ways = values.budget_from(record["budget"]), typed(record, "both_ways", bool)
    return SharedAttack(budget, hops, both_ways, targets, kept)


def _split_from(record: Record) -> DataSplit:
    folds, fold, per_class = (
        None if record[key] is None else count_from(record[key])
        for key in ("folds", "fold", "per_class")
    )
    if fold is not None and not 1 <= fold <= (folds or 0):
        raise ValueError(f"it is fold {fold} of {folds}")
    name, groups = (typed(record, key, str | None) for key in ("name", "groups"))
    return DataSplit(folds, fold, name, groups, per_class)


class GroupManifest(Manifest):
    """Of a folder whose parts are numbered folders."""

    @abstractmethod
    def parts(self, folder: Path) -> list[Path]: ...

    @abstractmethod
    def misfits(self, folder: Path) -> list[str]:
        """What keeps the runs in the folder from being its parts."""

    def parts_to_check(self, folder: Path) -> list[Path]:
        return self.parts(folder)

    def has_work(self, folder: Path) -> bool:
        return any(map(holds_work, self.parts_to_check(folder)))


@dataclass(frozen=True)
class TasksManifest(GroupManifest):
    """A run for each of several targets, from one model and one set of samples."""

    names: tuple[str, ...]

    file, version, noun, another = TASKS, 1, "tasks", "other tasks"

    def stored(self) -> Record:
        return {"tasks": self.names}

    @classmethod
    def from_stored(cls, document: Record, folder: Path) -> Self:
        names = typed(document, "tasks", list)
        if not names or len({name for name in names if isinstance(name, str)}) < len(names):
            raise ValueError("it does not list distinct names")
        return cls(tuple(names))

    def differences(self, stored: Self) -> list[str]:
        return _changed({"the targets": list(stored.names)}, {"the targets": list(self.names)})

    @classmethod
    def outputs(cls, folder: Path) -> list[str]:
        return [SUMMARY, REPORT]

    def stored_seed(self, folder: Path) -> int | None:
        return next(map(seed_in, filter(Header.is_in, self.parts(folder))), None)

    def parts(self, folder: Path) -> list[Path]:
        """Numbered, since a target's name may be anything."""
        return _numbered(folder, "task", len(self.names))

    def misfits(self, folder: Path) -> list[str]:
        problems, first = [], None
        for name, part in zip(self.names, self.parts(folder), strict=True):
            if not Header.is_in(part):
                problems.append(f"{part.name} is missing: the run is unfinished, or it was removed")
                continue
            header = Header.read(part)
            settings, model = header.settings, header.settings.fingerprints.get("model")
            drawn = settings.seed, settings.samples, settings.alpha
            made = header.method.stored(), header.graphs, model, drawn
            first = first or (part.name, made)
            if header.method.task.settings().get("target") != name:
                problems.append(f"{part.name} is not about the target {name!r}")
            elif made != first[1]:
                problems.append(f"{part.name} has another model or other settings than {first[0]}")
        return problems


@dataclass(frozen=True)
class FoldsManifest(GroupManifest):
    """A run or a folder of tasks for each fold. Those compare their own settings."""

    folds: int
    seed: int
    # A digest of the graphs, and of the fold that each is in.
    data: str
    # Those that no run records: how `defend` chooses.
    settings: Mapping[str, str]

    file, version, noun, another = FOLDS, 2, "folds", "other folds"

    def stored(self) -> Record:
        return asdict(self)

    @classmethod
    def from_stored(cls, document: Record, folder: Path) -> Self:
        of_defences = any(folder.glob(f"fold-*/{ACCOUNT}"))
        document = _migrations.migrated_folds(document, of_defences=of_defences)
        folds, seed = typed(document, "folds", int), typed(document, "seed", int)
        if not 2 <= folds <= _MOST_FOLDS or seed < 0:
            raise ValueError(f"it counts {folds} folds, with the seed {seed}")
        return cls(folds, seed, typed(document, "data", str), typed(document, "settings", dict))

    def differences(self, stored: Self) -> list[str]:
        old, new = (
            {option("folds"): each.folds, option("seed"): each.seed, **each.settings}
            for each in (stored, self)
        )
        if (found := _changed(old, new)) or stored.data == self.data:
            return found
        return [f"the data, or its {option('groups')}"]

    def has_work(self, folder: Path) -> bool:
        defended = any((part / MODEL).exists() for part in self.parts_to_check(folder))
        return defended or super().has_work(folder)

    @classmethod
    def outputs(cls, folder: Path) -> list[str]:
        return [REPORT, *sorted(part.name for part in folder.glob("fold-[0-9]*"))]

    def stored_seed(self, folder: Path) -> int | None:
        return self.seed

    def remedy(self) -> str:
        return f"Give {option('folds', self.folds)} to resume those, or use another folder."

    def parts(self, folder: Path) -> list[Path]:
        return _numbered(folder, "fold", self.folds)

    def parts_to_check(self, folder: Path) -> list[Path]:
        """All, unless it counts far more than there are. Then some of these are missing too."""
        return _numbered(folder, "fold", self.folds, len([*folder.glob("fold-*")]) + _MOST_MISSING)

    def misfits(self, folder: Path) -> list[str]:
        problems, seen, first = [], dict[str | None, str](), None
        for number, part in enumerate(self.parts_to_check(folder), 1):
            tasks = TasksManifest.read(part) if kind_in(part) is TasksManifest else None
            # The first task stands for the others, which are held against it.
            own = tasks.parts(part)[0] if tasks else part
            if not Header.is_in(own):
                problems.append(
                    f"{part.name} is missing: the folds are unfinished, or it was removed"
                )
                continue
            header = Header.read(own)
            settings, about = header.settings, (tasks, header.method.task.name)
            first = first or (part.name, about)
            if about != first[1]:
                problems.append(f"{part.name} is about other targets than {first[0]}")
            if settings.seed != self.seed:
                problems.append(f"{part.name} has the seed {settings.seed}, and not {self.seed}")
            if (twin := seen.setdefault(settings.fingerprints.get("data"), part.name)) != part.name:
                problems.append(f"{part.name} certifies the same graphs as {twin}")
            elif settings.split and settings.split.fold not in (None, number):
                problems.append(f"{part.name} was made as fold {settings.split.fold}")
        return problems


def _numbered(folder: Path, word: str, count: int, most: int | None = None) -> list[Path]:
    digits = len(str(count))
    return [folder / f"{word}-{number:0{digits}}" for number in range(1, count + 1)[:most]]


@dataclass(frozen=True)
class DefenceManifest(Manifest):
    """How `graphcert defend` chose the classifier that the run beside it certifies."""

    seed: int
    # Digests of the training and the test graphs.
    data: list[str]
    # That of the user's model; empty if built-ins were trained, and None if it was not recorded.
    model: str | None
    settings: Mapping[str, str]

    file, version, noun, another = DEFENCE, 1, "defence", "another defence"

    def stored(self) -> Record:
        return asdict(self)

    @classmethod
    def path(cls, folder: Path) -> Path:
        former = folder / _migrations.UNFINISHED_DEFENCE
        return former if os.path.lexists(former) else folder / DEFENCE

    @classmethod
    def _rivals(cls, folder: Path) -> list[type[Manifest]]:
        """Once it is there, the run beside it is its own."""
        return [] if cls.is_in(folder) else super()._rivals(folder)

    @classmethod
    def _version_of(cls, document: Record) -> int:
        return super()._version_of(_migrations.migrated_defence(document))

    @classmethod
    def from_stored(cls, document: Record, folder: Path) -> Self:
        document = _migrations.migrated_defence(document)
        kinds = {"seed": int, "data": list, "model": str | None, "settings": dict}
        return cls(*(typed(document, key, kind) for key, kind in kinds.items()))

    def differences(self, stored: Self) -> list[str]:
        old, new = ({**each.settings, "--seed": each.seed} for each in (stored, self))
        found = _changed(old, new)
        if stored.data != self.data:
            found.append("the graphs")
        if stored.model not in (None, self.model):
            found.append("the model's code or weights")
        return found

    def has_work(self, folder: Path) -> bool:
        """It is written once the choice is made."""
        return True

    @classmethod
    def outputs(cls, folder: Path) -> list[str]:
        return [*Header.outputs(folder), ACCOUNT, MODEL]

    def stored_seed(self, folder: Path) -> int | None:
        return self.seed


def kind_in(folder: Path) -> type[Manifest] | None:
    """A defence counts as its run, once that has begun."""
    kinds = (Header, FoldsManifest, TasksManifest, DefenceManifest)
    return next((kind for kind in kinds if kind.is_in(folder)), None)


def holds_work(folder: Path) -> bool:
    return (kind := kind_in(folder)) is not None and kind.read(folder).has_work(folder)


def seed_in(folder: Path) -> int | None:
    """That of whatever was begun in the folder."""
    return None if (kind := kind_in(folder)) is None else kind.read(folder).stored_seed(folder)
