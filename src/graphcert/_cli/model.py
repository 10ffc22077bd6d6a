"""What --model names."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from graphcert._cli import user_code
from graphcert._errors import GraphCertError, choices
from graphcert.models._catalogue import BUILT_INS, built_in

if TYPE_CHECKING:
    from graphcert import Dataset
    from graphcert._methods.base import BaseClassifier
    from graphcert._tasks.task import Task
    from graphcert._types import Label, ModelLike
    from graphcert.models._builtin import BuiltIn


class Found(NamedTuple):
    """A model, with whatever it brings along."""

    spec: str
    model: "ModelLike"
    # The one that the model is part of, and the budget that a defence is for.
    classifier: "BaseClassifier | None" = None
    budget: dict[str, float] | None = None

    @property
    def untrained(self) -> bool:
        from graphcert.models._builtin import needs_training

        return needs_training(self.model)

    @property
    def deterministic(self) -> bool:
        return getattr(self.classifier, "deterministic", True)

    def check_classes(self, classes: str | None) -> None:
        if self.untrained and classes is not None:
            raise GraphCertError(
                f"{self.spec} learns its classes from the data. Leave --classes out."
            )

    def classes(self, dataset: "Dataset", text: str | None) -> "Collection[Label] | None":
        """--classes, or else the classifier's own."""
        if text is not None:
            return _spelt_as_in(dataset.classes, text)
        return None if self.classifier is None else self.classifier.classes

    def resolved(
        self, task: str | None, dataset: "Dataset", named_targets: bool, threshold: float | None
    ) -> "tuple[Found, Task, Dataset]":
        """--task, --targets and --score-threshold, with what the data tells."""
        from graphcert._tasks.resolving import resolve

        asked, model, dataset = resolve(
            task,
            self.model,
            dataset,
            has_classes=bool(self.classes(dataset, None)),
            named_targets=named_targets,
            threshold=threshold,
        )
        found = self if model is self.model else self._with_model(model)
        return found.with_threshold(threshold, asked), asked, dataset

    def with_threshold(self, threshold: float | None, task: "Task") -> "Found":
        """--score-threshold goes to the model, unless the task has taken it."""
        from graphcert.models._adapt import as_model

        if threshold is None or task.threshold is not None:
            return self
        model = as_model(self.model).with_threshold(threshold)
        if model is None or task.has_intervals or (self.classifier and self.classifier._own_schema):
            raise GraphCertError(
                "--score-threshold is for several tasks, or for a PyTorch module that gives one "
                f"score for two classes. Leave it out for {self.spec}."
            )
        return self._with_model(model)

    def _with_model(self, model: Any) -> "Found":
        classifier = self.classifier and self.classifier._with_model(model)
        return self._replace(model=model, classifier=classifier)


def find_model(spec: str, *, to_train: bool = False) -> Found:
    """It reads the file or runs the user's code, so a command calls it once."""
    from graphcert._methods.defence import defence_from
    from graphcert._results.storage.model_file import refuse_unless_certified
    from graphcert.models import _saving

    if (kind := built_in_called(spec)) is not None:
        return Found(spec, kind())
    if user_code.is_reference(spec):
        return _unpacked(spec, user_code.evaluate(spec, to_train=to_train))
    if spec.endswith(".py"):
        raise GraphCertError(f"Say which name in {spec} is the model, as in {spec}:model.")
    if not Path(spec).exists():
        raise GraphCertError(
            f"There is no model {spec!r}. {choices(spec, BUILT_INS)} Or give the path of "
            "a saved model, file.py:name or package.module:name."
        )
    saved = _saving.read(spec)
    defence = defence_from(saved, spec)
    refuse_unless_certified(spec, saved)
    is_alone = saved.classifier is None and saved.noise is None
    budget = None if saved.defence is None else defence.budget
    return Found(spec, saved.model, None if is_alone else defence.classifier, budget)


def _unpacked(spec: str, value: Any) -> Found:
    from graphcert import Smoothed
    from graphcert._methods.base import BaseClassifier
    from graphcert._methods.defence import Defence
    from graphcert.models._builtin import BuiltIn

    if isinstance(value, Defence):
        return Found(spec, value.classifier.model, value.classifier, value.budget)
    if isinstance(value, BaseClassifier):
        return Found(spec, value.model, value)
    if isinstance(value, BuiltIn) and value.noise is not None:
        return Found(spec, value, Smoothed(value, value.noise))
    return Found(spec, value)


def built_in_called(name: str) -> "type[BuiltIn] | None":
    key = name.lower().replace("-", "").replace("_", "")
    return next((built_in(known) for known in BUILT_INS if known.lower() == key), None)


def _spelt_as_in(known: Collection[Any], text: str) -> list[Any]:
    """The labels that `text` lists: "1" is the number 1 where the data's labels are numbers."""
    by_text = {str(label): label for label in known}

    def label(name: str) -> Any:
        if name in by_text or any(isinstance(each, str) for each in known):
            return by_text.get(name, name)
        for kind in (int, float):
            try:
                number = kind(name)
            except ValueError:
                continue
            return next((each for each in known if each == number), number)
        return name

    named = [label(name.strip()) for name in text.split(",")]
    missing = [each for each in known if each not in named]
    if missing and (foreign := [each for each in named if each not in known]):
        raise GraphCertError(
            f"--classes names {foreign[0]!r}, which no graph has, and leaves out {missing[0]!r}. "
            f"{choices(foreign[0], known)}"
        )
    return named
