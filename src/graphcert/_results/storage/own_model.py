"""A user's model in a classifier's file. The file holds no code: only the weights and settings,
and what tells that model from another."""

import copy
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from graphcert._errors import MODEL_FAILURES, GraphCertError, machine_fault, warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._graphs.schema import Schema
from graphcert._noise.samples import chunks
from graphcert._results.fingerprints import is_same_model, model_fingerprint
from graphcert._results.journal import Record
from graphcert._results.storage import values
from graphcert._results.storage.model_file import damaged
from graphcert._tasks.task import Task
from graphcert._types import Array, Label, PathLike
from graphcert.models._adapters.molecular import Molecular
from graphcert.models._adapters.on_molecules import OnMolecules
from graphcert.models._adapters.sklearn import Estimated
from graphcert.models._builtin import BuiltIn
from graphcert.models._checks.made_up import Outline, known_molecules
from graphcert.models._checks.references import Answers, answers_of, same_answers
from graphcert.models._classifier import Classifier
from graphcert.models._model import Function, Model
from graphcert.models._nodes.classifier import NodeClassifier
from graphcert.models._saving import Absent, what_was_learnt, with_learning

# Larger graphs are made up only for a model that takes no smaller ones.
_SMALL, _WATCHED = 64, 16
_MOST_NODES, _MOST_SIZES = 1 << 24, 3
# Models that differ give the same labels, or a few steps of a score, to most graphs. It takes so
# many distinct scores to show that other code is alike.
_TELLING = 8
# By the task that it was last certified for: how the model is asked.
_READINGS: dict[str, Callable[[Model], Model]] = {
    "class": lambda model: model.for_graphs(),
    "value": lambda model: model.for_values(),
    "node": lambda model: model.for_nodes(),
}


class Probes(NamedTuple):
    """What a model is asked. Without an outline, it gets well-known molecules."""

    task: str
    outline: Outline | None

    @classmethod
    def of(cls, task: Task, graphs: Dataset, of_molecules: bool) -> "Probes":
        reading = "node" if task.shares_graph else "value" if task.has_intervals else "class"
        return cls(reading, None if of_molecules else Outline.of(graphs._whole))

    def answers(self, model: Model, schema: Schema) -> list[Answers]:
        own = _READINGS[self.task](model.settled(schema))
        # An estimator may give one label to all made-up graphs, but hardly one score.
        scored = own.with_scores() if isinstance(own, Estimated) and self.task == "class" else None
        return [block for each in (own, scored) if each for block in self._asked(each, schema)]

    def _asked(self, own: Model, schema: Schema) -> list[Answers]:
        if self.outline is None and not own.takes_molecules:
            own = OnMolecules(own, MoleculeForm.of(schema))
        found = []
        for block in self.outline.blocks(schema) if self.outline else known_molecules():
            classifier = Classifier(own)
            if self.task == "node":
                watched = np.arange(min(block.num_nodes, _WATCHED))
                classifier = NodeClassifier(own, None, (), watched)
            # A model of nodes returns a row for each node of each sample.
            most = 2 if self.task == "node" and block.num_nodes > _SMALL else len(block)
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                rows = [row for part in chunks(block, most) for row in answers_of(classifier, part)]
            # A value, unlike a label, may differ by rounding.
            found.append([[row] if type(row) is float else row for row in rows])
        return found

    def stored(self) -> Record:
        outline = self.outline and values.encoded(self.outline._asdict())
        return {"task": self.task, "outline": outline}

    @classmethod
    def from_stored(cls, record: Record) -> "Probes":
        if record["task"] not in _READINGS:
            raise ValueError(f"there is no task {record['task']!r}")
        if (own := record["outline"]) is None:
            return cls(record["task"], None)
        sizes = tuple(map(values.count_from, own["sizes"]))
        if len(sizes) > _MOST_SIZES or not 0 < min(sizes) <= max(sizes) <= _MOST_NODES:
            raise ValueError(f"its probes cannot have {sizes} nodes")
        labels, rows = (tuple(map(values.label_from, own[key])) for key in ("labels", "edge_rows"))
        return cls(record["task"], Outline(sizes, values.count_from(own["degree"]), labels, rows))


class OwnModel(NamedTuple):
    """With all that its classifier knows of it."""

    model: Model
    classes: tuple[Label, ...] | None
    deterministic: bool
    probes: Probes

    def contents(
        self, schema: Schema, fingerprint: str | None = None, *, weights: bool = True
    ) -> tuple[dict[str, Any], dict[str, Array]]:
        """Its part of a file's header, and the arrays."""
        model = self.model
        settings, state = what_was_learnt(model) if isinstance(model, BuiltIn) else model.stored()
        probes, answers = self._answered(schema)
        about = {
            "model": repr(self.model),
            "fingerprint": fingerprint or model_fingerprint(self.model),
            "settings": values.encoded(settings),
            "classes": values.encoded(self.classes),
            "deterministic": self.deterministic,
            "probes": probes.stored(),
            "answers": answers,
        }
        return (about, state) if weights or not state else (about | {"withheld": True}, {})

    def _answered(self, schema: Schema) -> tuple[Probes, list[Any]]:
        """It need not answer on made-up graphs: it may look up its nodes' ids."""
        tries = [self.probes]
        if (outline := self.probes.outline) is not None:
            small = tuple(dict.fromkeys(min(size, _SMALL) for size in outline.sizes))
            real = tuple(min(size, _MOST_NODES) for size in outline.sizes)
            tries = [
                self.probes._replace(outline=outline._replace(sizes=sizes))
                for sizes in dict.fromkeys([small, real])
            ]
        for probes in tries if self.deterministic else ():
            try:
                return probes, [_encoded(own) for own in probes.answers(self.model, schema)]
            except MODEL_FAILURES as error:
                if machine_fault(error):
                    raise
        return tries[0], []


def with_code(absent: Absent, given: Model, path: PathLike) -> OwnModel:
    """The saved model, made of the user's code. Any other is refused."""
    about, schema = absent.about, absent._schema
    try:
        settings = values.decoded(values.typed(about, "settings", dict))
        probes, stored = Probes.from_stored(about["probes"]), list(map(_decoded, about["answers"]))
        classes = values.typed(about, "classes", list | None)
        named = None if classes is None else tuple(map(values.label_from, classes))
        deterministic = values.typed(about, "deterministic", bool)
        if schema is None:
            raise ValueError("it has no schema")
    except values.MALFORMED as error:
        raise damaged(path, error) from error
    other = f"This {given!r} is not the {absent!r} that {path} was saved with"
    remedy = "Give the saved one; or make a new classifier of this one, and certify that."
    if is_withheld := bool(about.get("withheld")):
        remedy = f"A run's file holds no weights, so the model must come with its own. {remedy}"
    if type(given) is Function and "smiles" in settings:
        given = Molecular(given.function, smiles=settings["smiles"])  # type: ignore[arg-type]
    try:
        model = _restored(given, settings, absent, is_withheld)
    except values.MALFORMED as error:
        raise GraphCertError(f"{other}: {values.reason(error)}. {remedy}") from error
    is_same = is_same_model(absent.content_digest(), model)
    try:
        now = probes.answers(model, schema) if stored else []
        agrees = len(now) == len(stored) and all(map(same_answers, stored, now))
    except MODEL_FAILURES as error:
        cause = machine_fault(error) or f"{values.reason(error)}. {remedy}"  # type: ignore[arg-type]
        raise GraphCertError(f"{other}, as it fails on the stored probes: {cause}") from error
    if not agrees:
        raise GraphCertError(f"{other}: it answers the stored probes otherwise. {remedy}")
    scores = {repr(answer) for block in stored for answer in block if isinstance(answer, list)}
    if not is_same and (deterministic or is_withheld) and len(scores) < _TELLING:
        raise GraphCertError(
            f"{other}, for all that the file can tell: its code or values differ, and the saved "
            f"one gave too few scores on made-up graphs to show them to be alike. {remedy}"
        )
    if not is_same:
        evidence = "It answers the stored probes alike" if stored else "It is random, so untested"
        warn(
            f"The code or values of {model!r} are not those that {path} was saved with. "
            f"{evidence}. If the model itself has changed, earlier certificates do not cover it."
        )
    return OwnModel(model, named, deterministic, probes)


def _restored(model: Model, settings: dict[str, Any], absent: Absent, is_withheld: bool) -> Model:
    if not isinstance(model, BuiltIn):
        return model.restored(settings, model.stored()[1] if is_withheld else dict(absent.state))
    if is_withheld:
        return model
    own = copy.copy(model)  # A user's subclass, which need not be trained.
    for name in ("_node_head", "_columns", "_units"):
        vars(own).pop(name, None)
    own._schema, own.noise = absent._schema, absent.noise
    return with_learning(own, settings, dict(absent.state))


def _encoded(answers: Answers) -> Record:
    return {"scores" if isinstance(answers[0], list) else "labels": values.encoded(answers)}


def _decoded(record: Record) -> Answers:
    if "scores" in record:
        return list(np.array(values.decoded(record["scores"]), float).tolist())
    return list(map(values.label_from, record["labels"]))
