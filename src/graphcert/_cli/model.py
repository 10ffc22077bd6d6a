"""What --model names. file.py:name and package.module:name alone run a user's code."""

import functools
import importlib
import inspect
import sys
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from graphcert._errors import GraphCertError, choices, machine_fault, warn
from graphcert.models._catalogue import BUILT_INS, built_in

if TYPE_CHECKING:
    from graphcert import Dataset
    from graphcert._methods.base import CertifiedClassifier
    from graphcert._tasks.task import Task
    from graphcert._threats.budget import Quotas
    from graphcert._types import Label, ModelLike
    from graphcert.models._builtin import BuiltIn


_TAKES = ("molecules", "smiles")


class Found(NamedTuple):
    """A model, with whatever it brings along."""

    spec: str
    model: "ModelLike"
    # The one that the model is part of, and the budget that a defence is for.
    classifier: "CertifiedClassifier | None" = None
    budget: "Quotas | None" = None
    shared: "Quotas | None" = None
    edge_values: Any = None

    @property
    def untrained(self) -> bool:
        from graphcert.models._builtin import needs_training

        return needs_training(self.model)

    @property
    def deterministic(self) -> bool:
        return getattr(self.classifier, "deterministic", True)

    def task(self, asked: "str | Task | None") -> "str | Task | None":
        """--task; or else, for a user's model, the one that its classifier was certified for."""
        from graphcert._tasks.graph_value import SeveralTargets

        if self.classifier is None or (probes := self.classifier._probes) is None:
            return asked
        schema, own = self.classifier._schema, asked or probes.task
        return (
            SeveralTargets() if own == probes.task == "value" and schema and schema.tasks else own
        )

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
        self,
        task: "str | Task | None",
        dataset: "Dataset",
        named_targets: bool,
        threshold: float | None,
    ) -> "tuple[Found, Task, Dataset]":
        """--task, --targets and --score-threshold, with what the data tells."""
        from graphcert._tasks.resolving import resolve

        asked, model, dataset = resolve(
            self.task(task),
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
        from graphcert.models._adapters.users_model import as_model

        if threshold is None or task.threshold is not None:
            return self
        model = as_model(self.model).with_threshold(threshold)
        if model is None or task.has_intervals or (self.classifier and self.classifier._own_schema):
            raise GraphCertError(
                "--score-threshold is for several tasks, or for a PyTorch module that gives one "
                f"score for two classes. Leave it out for {self.spec}."
            )
        return self._with_model(model)

    @property
    def takes_molecules(self) -> bool:
        return getattr(self.model, "takes_molecules", False) is True

    def of_molecules(self, takes: str | None, featurize: str | None) -> "Found":
        """--takes and --featurize."""
        from graphcert import models
        from graphcert.models._adapters.users_model import as_model
        from graphcert.models._model import Function

        if takes is None and featurize is None:
            return self
        if takes not in (None, *_TAKES):
            raise GraphCertError(f"--takes cannot be {takes!r}. {choices(takes, _TAKES)}")
        model = as_model(self.model)
        if featurize is None and type(model) is Function and self.classifier is None:
            return self._replace(
                model=models.Molecular(cast(Any, self.model), smiles=takes == "smiles")
            )
        if takes is not None or model is self.model or type(model) is Function:
            raise GraphCertError(
                "--takes is for a plain function, and --featurize for a plain PyG module. For "
                f"{self.spec}, leave out the one that does not fit."
            )
        if featurize is None or not is_reference(featurize):
            raise GraphCertError(
                "--featurize takes file.py:name or package.module:name, such as "
                f"torch_geometric.utils:from_smiles; got {featurize!r}."
            )
        return self._replace(model=models.PyG(cast(Any, self.model), featurize=_named(featurize)))

    def _with_model(self, model: Any) -> "Found":
        classifier = self.classifier and self.classifier._with_model(model)
        return self._replace(model=model, classifier=classifier)


def find_model(
    spec: str,
    *,
    to_train: bool = False,
    code: str | None = None,
    takes: str | None = None,
    featurize: str | None = None,
) -> Found:
    """It reads the file or runs the user's code, so a command calls it once."""
    if code is None:
        return _found(spec, to_train, None).of_molecules(takes, featurize)
    if not is_reference(code):
        raise GraphCertError(f"--code takes file.py:name or package.module:name; got {code!r}.")
    if is_reference(spec) or built_in_called(spec):
        raise GraphCertError(
            f"--code goes with a saved classifier, which {spec} is not. Give --model its file."
        )
    # A class may have random weights, since the file's take their place.
    given = _unpacked(code, _value_of(code, to_train=True))._replace(classifier=None)
    return _found(spec, to_train, given.of_molecules(takes, featurize).model)


def _found(spec: str, to_train: bool, code: "ModelLike | None") -> Found:
    from graphcert._methods.loading import defence_from
    from graphcert._results.storage.model_file import refuse_unless_certified
    from graphcert.models import _saving

    if (kind := built_in_called(spec)) is not None:
        return Found(spec, kind())
    if is_reference(spec):
        return _unpacked(spec, _value_of(spec, to_train=to_train))
    if spec.endswith(".py"):
        raise GraphCertError(f"Say which name in {spec} is the model, as in {spec}:model.")
    if not Path(spec).exists():
        raise GraphCertError(
            f"There is no model {spec!r}. {choices(spec, BUILT_INS)} Or give the path of "
            "a saved model, file.py:name or package.module:name."
        )
    saved = _saving.read(spec)
    defence = defence_from(saved, spec, code)
    refuse_unless_certified(spec, saved)
    is_alone = saved.classifier is None and saved.noise is None
    found = _unpacked(spec, defence.classifier if saved.defence is None else defence)
    return found._replace(classifier=None) if is_alone else found


def _unpacked(spec: str, value: Any) -> Found:
    from graphcert import Smoothed
    from graphcert._methods.base import CertifiedClassifier
    from graphcert._methods.defence import Defence
    from graphcert.models._builtin import BuiltIn

    if isinstance(value, Defence):
        own = value.classifier
        return Found(spec, own.model, own, value.budget, value.shared, value._edge_values)
    if isinstance(value, CertifiedClassifier):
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


def is_reference(spec: str) -> bool:
    source, _, name = spec.rpartition(":")
    return _is_dotted(name) and (source.endswith(".py") or _is_dotted(source))


def _value_of(spec: str, *, to_train: bool = False) -> Any:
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
