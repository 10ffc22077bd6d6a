"""The --model, --classes, --device and --fine-tune options."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from graphcert._cli import nodes, user_code, values
from graphcert._cli.noise import read_noise
from graphcert._cli.options import DEFAULT_NOISE, TEST_SHARE
from graphcert._cli.output import note
from graphcert._errors import GraphCertError, choices, warn
from graphcert.models._catalogue import BUILT_INS, built_in

if TYPE_CHECKING:
    from graphcert import Dataset, Noise, Partitioned, Smoothed, Verified
    from graphcert._graphs.schema import Schema
    from graphcert.models._builtin import BuiltIn

BUILT_IN_NAMES = " or ".join(", ".join(BUILT_INS).rsplit(", ", 1))
_MODEL_HELP = (
    f"{BUILT_IN_NAMES}, trained on a split of DATA; a saved model; or Python code to run, as "
    "file.py:name or package.module:name."
)
ModelOption = Annotated[str, Option("--model", metavar="MODEL", help=_MODEL_HELP)]
ClassesOption = Annotated[
    str | None,
    Option("--classes", metavar="A,B", help="The labels that the model's score columns stand for."),
]
_THRESHOLD_HELP = "Where a model has one score for two classes: the second wins above this."
ThresholdOption = Annotated[
    float | None, Option("--score-threshold", metavar="SCORE", help=_THRESHOLD_HELP)
]
DeviceOption = Annotated[
    str | None,
    Option("--device", metavar="DEVICE", help="Where a PyTorch model runs, such as cuda."),
]
_FINE_TUNE_HELP = "Train a copy of your PyTorch module for each noise, and save the best's weights."
FineTuneOption = Annotated[
    int, Option("--fine-tune", metavar="EPOCHS", min=0, help=_FINE_TUNE_HELP, show_default=False)
]


class Chosen(NamedTuple):
    smoothed: "Smoothed"
    # What the model was trained on just now; None if it came trained.
    train: "Dataset | None"
    test: "Dataset"


class Found(NamedTuple):
    """What --model names, with whatever it brings along."""

    spec: str
    model: Any
    noise: "Noise | None" = None
    classes: tuple[Any, ...] | None = None
    deterministic: bool = True
    # The classifier without noise that `model` is part of, and the budget that a defence is for.
    classifier: "Verified | Partitioned | None" = None
    budget: dict[str, float] | None = None
    of_nodes: bool = False
    answers: values.Answers = "class"
    # What the smoothed classifier that it names has certified.
    schema: "Schema | None" = None

    def for_task(self, task: str | None, per_class: int | None = None) -> "Found":
        of_nodes = nodes.is_of_nodes(task, self.model, per_class)
        return self._replace(of_nodes=of_nodes, answers=values.answers_of(task, self.model))

    def with_threshold(self, threshold: float | None) -> "Found":
        """--score-threshold for one class. For tasks it goes to the classifier's own method."""
        from graphcert.models._adapt import as_model

        if threshold is None or self.answers == "tasks":
            return self
        model = as_model(self.model).with_threshold(threshold)
        if model is None or self.answers == "value" or self.classifier or self.schema:
            raise GraphCertError(
                "--score-threshold is for several tasks, or for a PyTorch module that gives one "
                f"score for two classes. Leave it out for {self.spec}."
            )
        return self._replace(model=model)

    def of_classes(self, command: str) -> "Found":
        if self.answers != "class":
            raise values.refuse_values(command)
        return self

    def for_targets(self, dataset: "Dataset", named: bool) -> "tuple[Found, Dataset]":
        """With what the data tells. `named` says whether --targets was given."""
        if self.of_nodes or (self.answers == "class" and self.classes_alone):
            return self, dataset
        answers = values.answers_for(self.answers, dataset, named, self.untrained)
        dataset = values.with_targets_alone(dataset) if answers == "tasks" else dataset
        asked = self.answers == "value" and self.untrained
        if asked and not values.are_all_yes_or_no(dataset, answers):
            self.model._set_task("value")
        return self._replace(answers=answers), dataset

    @property
    def classes_alone(self) -> bool:
        """Whether the model is known to answer with one class."""
        from graphcert.models._model import Model

        return bool(self.classes or (isinstance(self.model, Model) and self.model.classes))

    def data(self, dataset: "Dataset", per_class: int | None = None, seed: int = 0) -> "Dataset":
        """What it answers for: the graphs, or the nodes of the one graph."""
        if self.of_nodes:
            return nodes.all_nodes(dataset, per_class, seed)
        if nodes.has_node_classes_alone(dataset):
            note("This graph's nodes have classes. To work on those, give --task node.")
        self.check_labels(dataset)
        return dataset

    def check_labels(self, dataset: "Dataset") -> None:
        if self.untrained and not dataset.tasks and all(graph.y is None for graph in dataset):
            raise GraphCertError(
                f"The graphs have no labels to train {self.spec} on. Name the column to learn "
                "with --targets (and --task value, if it holds real numbers), give a table of "
                "--labels, or give a trained --model."
            )

    @property
    def default_noise(self) -> str:
        return nodes.NOISE if self.of_nodes else DEFAULT_NOISE

    @property
    def untrained(self) -> bool:
        from graphcert.models._builtin import needs_training

        return needs_training(self.model)

    @property
    def trained_for_budget(self) -> bool:
        from graphcert.models._robust.for_budget import ForBudget

        model = self.model
        return isinstance(model, ForBudget) and model.is_incremental() and model.noise is None

    def check_classes(self, classes: str | None) -> None:
        if self.untrained and classes is not None:
            raise GraphCertError(
                f"{self.spec} learns its classes from the data. Leave --classes out."
            )


def choose_noise(found: Found, noise_text: str | None) -> "Noise":
    """--noise, or else the model's own, or else the default, with a note."""
    own = found.noise if noise_text is None else None
    return own or read_noise(noise_text, found.default_noise)


def choose_model(
    found: Found,
    dataset: "Dataset",
    noise_text: str | None,
    seed: int,
    classes: str | None = None,
    device: str | None = None,
) -> Chosen:
    """The smoothed model and the graphs to certify. An untrained built-in is trained on a split."""
    found.check_classes(classes)
    model = found.model
    if found.untrained:
        train, test = held_out(dataset, TEST_SHARE, seed)
        smoothed = smooth(found, dataset, noise_text, None)
        train_for_noise(model, (train, test), smoothed.noise, seed, device)
        return Chosen(smoothed, train, test)
    smoothed = smooth(found, dataset, noise_text, classes)
    return Chosen(smoothed, *for_trained(model, dataset))


def train_for_noise(
    model: "BuiltIn",
    split: "tuple[Dataset, Dataset]",
    noise: "Noise",
    seed: int,
    device: str | None,
    balanced: bool = False,
) -> None:
    name, (train, test) = type(model).__name__, split
    check_training(model, train, device)
    note(f"Training {name} on {len(train):,} {train._noun}s; {len(test):,} are held out.")
    fit(model, train, noise, seed, device, balanced)


def for_trained(model: Any, dataset: "Dataset") -> "tuple[Dataset | None, Dataset]":
    """What the baselines learn from, and what to certify: all graphs, or else the test nodes."""
    train, test = None, dataset
    if dataset._noun == "node" and dataset.splits.get("test"):
        train, test = dataset.splits.get("train") or None, dataset.splits["test"]
    warn_of_training_graphs(model, test)
    return train and labelled(train), test


def warn_of_training_graphs(model: Any, dataset: "Dataset") -> None:
    from graphcert.models._builtin import BuiltIn

    if isinstance(model, BuiltIn) and (seen := model.count_training_graphs(dataset)):
        items = f"{dataset._noun}s"
        warn(
            f"{seen:,} of these {len(dataset):,} {items} are among the model's training {items}. "
            f"Their certificates hold, but the accuracies flatter it: certify held-out {items}."
        )


def check_held_out(found: Found, train: "Dataset | None", test: "Dataset") -> None:
    """Refuses to call graphs held out that a built-in was trained on. Those with a twin among
    `train` pass, as they would for a model that is trained now."""
    import numpy as np

    from graphcert.models._builtin import BuiltIn, _digests

    if not isinstance(found.model, BuiltIn) or found.untrained or not test:
        return
    seen = found.model._was_trained_on(test)
    if train:
        seen &= ~np.isin(_digests(test), _digests(train))
    if seen.any():
        items = f"{test._noun}s"
        raise GraphCertError(
            f"{found.spec} was trained on {seen.sum():,} of the {len(test):,} {items} that are to "
            f"be held out. Give the --seed and the split that it was trained with, {items} that it "
            f"has not seen, or an untrained model such as --model {type(found.model).__name__}."
        )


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
    found = Found(spec, saved.model, saved.noise, schema=saved.model._schema)
    if saved.classifier is not None or saved.defence is not None:
        defence = defence_from(saved, spec)
        found = found if saved.classifier is None else _unpacked(spec, defence.classifier)
        found = found if saved.defence is None else found._replace(budget=defence.budget)
    refuse_unless_certified(spec, saved)
    return found


def _unpacked(spec: str, value: Any) -> Found:
    from graphcert import Partitioned, Smoothed, Verified
    from graphcert._methods.defence import Defence
    from graphcert.models._builtin import BuiltIn

    if isinstance(value, Defence):
        return _unpacked(spec, value.classifier)._replace(budget=value.budget)
    if isinstance(value, Smoothed):
        found = Found(spec, value.model, value.noise, value.classes, value.deterministic)
        return found._replace(schema=value._own_schema)
    if isinstance(value, Verified | Partitioned):
        return Found(spec, value.model, classes=value.classes, classifier=value)
    return Found(spec, value, value.noise if isinstance(value, BuiltIn) else None)


def built_in_called(name: str) -> "type[BuiltIn] | None":
    key = name.lower().replace("-", "").replace("_", "")
    return next((built_in(known) for known in BUILT_INS if known.lower() == key), None)


def smooth(
    found: Found,
    dataset: "Dataset",
    noise_text: str | None,
    classes: str | None,
    noise: "Noise | None" = None,
) -> "Smoothed":
    from graphcert import Smoothed

    if noise is None and noise_text is None and found.noise is not None:
        noise = found.noise
    elif noise is None:
        noise = read_noise(found.default_noise if noise_text is None else noise_text)
    named = found.classes if classes is None else spelt_as_in(dataset.classes, classes)
    smoothed = Smoothed(found.model, noise, classes=named, deterministic=found.deterministic)
    if str(noise) == str(found.noise):
        smoothed._adopt(found.schema)
    return smoothed


def held_out(dataset: "Dataset", share: float, seed: int) -> tuple["Dataset", "Dataset"]:
    """Training and test graphs: the split that came with the files, or else a random one.

    A share of 0 holds nothing out.
    """
    from graphcert._graphs.node_set import NodeSet

    if not share:
        return labelled(dataset), dataset[:0]
    if dataset.splits.get("train") and dataset.splits.get("test"):
        return labelled(dataset.splits["train"]), dataset.splits["test"]
    if isinstance(dataset, NodeSet):
        return nodes.split_at_random(dataset, share, seed)
    train, test = labelled(dataset).split(test=share, seed=seed)
    return train, test


def labelled(dataset: "Dataset") -> "Dataset":
    """The graphs that can be trained on. Where none has a label, training says so."""
    by_targets = not dataset.classes and len(dataset.tasks) > 1
    known = (graph.targets.values() if by_targets else [graph.y] for graph in dataset)
    rows = [index for index, each in enumerate(known) if any(y is not None for y in each)]
    if len(rows) in (0, len(dataset)):
        return dataset
    left = f"{len(dataset) - len(rows):,} of {len(dataset):,} {dataset._noun}s"
    note(f"Left out {left} that have no label.")
    return dataset[rows]


def fit(
    model: "BuiltIn",
    graphs: "Dataset",
    noise: "Noise | None",
    seed: int,
    device: str | None,
    balanced: bool = False,
) -> None:
    check_device(model, device)
    model.fit(graphs, noise=noise, balanced=balanced, seed=seed)


def check_training(model: "BuiltIn", graphs: "Dataset", device: str | None) -> None:
    """What training would refuse at once, before it is announced."""
    from graphcert.models._builtin import training_targets
    from graphcert.models._targets import has_several

    check_device(model, device)
    if graphs._noun == "graph" and model.task == "class" and not has_several(graphs):
        training_targets(graphs)


def check_device(model: "BuiltIn", device: str | None) -> None:
    """Training is on the CPU. A device that the votes could not use is refused before it."""
    from graphcert.models._kernels.kernel_model import KernelModel
    from graphcert.models._nodes.sgc import SGC

    if isinstance(model, KernelModel | SGC) and device not in (None, "cpu"):
        raise GraphCertError(f"{model!r} runs on the CPU alone. Leave --device out.")


def spelt_as_in(known: Collection[Any], text: str) -> list[Any]:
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
