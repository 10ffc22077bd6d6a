"""How data becomes graphs to train on and to test, and which splits would flatter a model."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError, choices, warn
from graphcert._evaluation import TEST_SHARE, log
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet, chosen_nodes
from graphcert._methods.base import CertifiedClassifier
from graphcert._results.fingerprints import is_about, nodes_of
from graphcert._results.run import Run
from graphcert._results.settings import DataSplit
from graphcert._tasks.resolving import has_node_classes_alone
from graphcert._tasks.task import Task
from graphcert._types import Label, ModelLike
from graphcert._wording import option
from graphcert.models._builtin import BuiltIn, _digests, needs_training

# What a run records of groups that were given as a value for each graph.
LISTED_GROUPS = "(listed)"


class Pair(NamedTuple):
    # None if the model came trained, and there is nothing for the floor to learn from.
    train: Dataset | None
    test: Dataset


def check_split(split: DataSplit, task: Task, model: ModelLike) -> None:
    """Refuses what does not suit the task or the model. It needs no data."""
    own = "folds" if split.folds else "groups" if split.groups is not None else None
    if own and split.name is not None:
        raise GraphCertError(
            f"{option('split')} takes the split that came with the data, and {option(own)} makes "
            "another. Give one of them."
        )
    if split.name == "train":
        raise GraphCertError(
            f"{option('split')} names the graphs to test on. Give test, and not train."
        )
    if split.per_class is not None and not task.shares_graph:
        raise GraphCertError(
            f"{option('per_class')} counts nodes. Give {option('task', 'node')}, or leave it out."
        )
    if own and split.per_class is not None:
        raise GraphCertError(
            f"{option('per_class')} makes one split, and {option(own)} another. Give one of them."
        )
    if split.folds and not needs_training(model):
        loop = "splits of your own" if task.shares_graph else "dataset.folds(k)"
        raise GraphCertError(
            "Each fold trains a new model, and this one comes trained, perhaps on the very "
            f"{task.noun}s that a fold tests. Give an untrained built-in, such as "
            f"{'SGC' if task.shares_graph else 'WL'}, or leave {option('folds')} out. In Python, "
            f"train your own in a loop over {loop}."
        )


def check_trained(model: ModelLike, split: DataSplit, balanced: bool, seed: int | None) -> None:
    """Refuses the options that would be wrong about a model that comes trained."""
    if needs_training(model):
        return
    if balanced:
        raise GraphCertError(
            f"{option('balanced')} changes how a model is trained, and this one comes trained. "
            "Leave it out: the results have the balanced figures anyway."
        )
    if split.groups is not None and seed is None:
        raise GraphCertError(
            f"The model comes trained, so {option('groups')} must make the very split that it was "
            f"trained with. Give the {option('seed')} of that split, or leave the groups out."
        )


def data_for(
    task: Task, model: ModelLike, graphs: Dataset, per_class: int | None = None, seed: int = 0
) -> Dataset:
    """All that the task answers for. Refuses graphs from which the model could learn nothing."""
    if task.shares_graph:
        return task.everything(graphs, per_class, seed)
    if has_node_classes_alone(graphs):
        hint = f"This graph's nodes have classes. To work on those, give {option('task', 'node')}."
        if needs_training(model) and not graphs.tasks:
            raise GraphCertError(hint)
        log.info(hint)
    if needs_training(model) and not graphs.tasks and all(graph.y is None for graph in graphs):
        raise GraphCertError(
            f"The graphs have no labels to train {type(model).__name__} on. Load them with "
            f"{option('targets')} to name the column to learn, or with a table of "
            f"{option('labels')}; or give a trained model."
        )
    return task.everything(graphs, per_class, seed)


def pairs_for(
    model: ModelLike,
    task: Task,
    data: Dataset,
    split: DataSplit,
    seed: int,
    groups: Iterable[Label] | None = None,
) -> list[Pair]:
    """A model that comes trained meets all graphs, or the test nodes, unless a split is named."""
    if needs_training(model):
        return pairs_of(task, data, split, seed, groups=groups)
    if replace(split, per_class=None) != DataSplit():
        pairs = pairs_of(task, data, split, seed, groups=groups, trains=False)
        check_held_out(model, pairs[0])
        return pairs
    train, test = None, data
    if task.shares_graph and data.splits.get("test"):
        train, test = data.splits.get("train") or None, data.splits["test"]
    if isinstance(model, BuiltIn) and (seen := model.count_training_graphs(test)):
        items, are = f"{task.noun}s", "is" if seen == 1 else "are"
        which = f"{seen:,} of these {len(test):,} {items}" if len(test) > 1 else f"This {task.noun}"
        warn(
            f"{which} {are} among the model's training {items}. The certificates hold, but the "
            f"accuracies flatter it: certify held-out {items}."
        )
    elif not isinstance(model, BuiltIn) and test is data and any(g.y is not None for g in data):
        log.info(
            f"The model comes trained, so every {task.noun} is certified, and there is no floor. "
            "Any that it was trained on flatter the figures. To hold those out and get the floor, "
            f"mark train and test in a column `split`, and give {option('split', 'test')}."
        )
    return [Pair(train and _labelled(train), test)]


def pairs_of(
    task: Task,
    data: Dataset,
    split: DataSplit,
    seed: int,
    *,
    groups: Iterable[Label] | None = None,
    trains: bool = True,
    share: float = TEST_SHARE,
) -> list[Pair]:
    """One for each fold, or else one: the split that came with the data, or a random `share`.

    `groups` has a value for each graph, where `split` cannot name them. `trains` says whether a
    model needs training graphs.
    """
    if split.name is not None:
        return [_own_split(data, split.name, trains)]
    if not share:
        return [Pair(_labelled(data), data[:0])]
    if split.folds is None and split.groups is None:
        if data.splits.get("train") and data.splits.get("test"):
            return [Pair(_labelled(data.splits["train"]), data.splits["test"])]
        if data.splits and not task.shares_graph:
            log.info("The split that came with the data lacks train or test, so one is drawn.")
        return [Pair(*task.random_split(_labelled(data), share, seed))]
    if data.splits:
        own = option("split", "test")
        log.info(f"The split that came with the data is not used. For that, give {own}.")
    known = _labelled(data)
    by = split.groups if groups is None else data._group_codes(groups)[_labelled_rows(data)]
    if split.folds is None:
        return [_apart(*known.split(test=share, groups=by, seed=seed))]
    return [_apart(*pair) for pair in known.folds(split.folds, groups=by, seed=seed)]


def _apart(train: Dataset, test: Dataset) -> Pair:
    """Test nodes are hidden in training."""
    if isinstance(train, NodeSet) and isinstance(test, NodeSet):
        train = train.at(train.nodes, hiding=test.nodes)
    return Pair(train, test)


def pair_of_run(run: Run, classifier: CertifiedClassifier, data: Dataset) -> Pair:
    """What a stored run certified, with what its model was trained on if that is in the data too.
    If no part of the data is the run's, this is the likeliest."""
    task, split = run._method.task, run.settings.split or DataSplit()
    if task.shares_graph:
        return _pair_of_nodes(classifier.model, data, nodes_of(run) or [])

    def fits(graphs: Dataset) -> bool:
        seen = task.with_answers(classifier._to_certify(graphs[: len(run)]))
        return is_about(run, seen, classifier._regions)

    if split.groups == LISTED_GROUPS or len(data) <= len(run) or fits(data):
        return Pair(None, data[: len(run)])

    def drawn(graphs: Dataset) -> list[Pair]:
        pairs = pairs_of(task, graphs, split, run.seed or 0, trains=False)
        return pairs[split.fold - 1 :] if split.fold else pairs

    # Earlier releases read no column of splits, and let equal molecules part.
    earlier = data[_labelled_rows(data)]
    earlier._joins_repeats = False
    for graphs in (data, earlier):
        with suppress(GraphCertError):
            for train, test in (pair for pair in drawn(graphs) if fits(pair.test)):
                return Pair(train, test[: len(run)])
    train, test = drawn(data)[0]
    return Pair(train, test[: len(run)])


def _pair_of_nodes(model: ModelLike, every: Dataset, targets: Sequence[int]) -> Pair:
    """A built-in remembers its training nodes."""
    assert isinstance(every, NodeSet)
    test = every.at(chosen_nodes(every.graph, targets, "The run"))
    if not isinstance(model, BuiltIn):
        return Pair(None, test)
    train = np.flatnonzero(model._was_trained_on(every))
    return Pair(every.at(train, hiding=np.setdiff1d(test.nodes, train)) or None, test)


def check_held_out(model: ModelLike, pair: Pair) -> None:
    """Refuses to call graphs held out that a built-in was trained on. Those with a twin among the
    training graphs pass, as they would for a model that is trained now."""
    train, test = pair
    if not isinstance(model, BuiltIn) or needs_training(model) or not test:
        return
    seen = model._was_trained_on(test)
    if train:
        seen &= ~np.isin(_digests(test), _digests(train))
    if seen.any():
        items = f"{test._noun}s"
        raise GraphCertError(
            f"The model was trained on {seen.sum():,} of the {len(test):,} {items} that are to be "
            f"held out. Give the {option('seed')} and the split that it was trained with, {items} "
            f"that it has not seen, or an untrained {type(model).__name__}."
        )


def _own_split(data: Dataset, name: str, trains: bool) -> Pair:
    splits = {key: part for key, part in data.splits.items() if part}
    if not splits:
        raise GraphCertError(
            f"No split came with this data. Leave {option('split')} out for a random one."
        )
    if name not in splits:
        raise GraphCertError(f"The data has no split {name!r}. {choices(name, splits)}")
    if trains and "train" not in splits:
        raise GraphCertError(
            "The data has no split 'train' to train on. Give a trained model, or leave "
            f"{option('split')} out."
        )
    train = splits.get("train")
    return Pair(train and _labelled(train), splits[name])


def _labelled(data: Dataset) -> Dataset:
    if len(rows := _labelled_rows(data)) == len(data):
        return data
    left = f"{len(data) - len(rows):,} of {len(data):,} {data._noun}s"
    log.info(f"Left out {left} for lack of a label.")
    return data[rows]


def _labelled_rows(data: Dataset) -> list[int]:
    """Those that can be trained on. Where none has a label, all: training then says so."""
    by_targets = not data.classes and len(data.tasks) > 1
    known = (graph.targets.values() if by_targets else [graph.y] for graph in data)
    rows = [index for index, each in enumerate(known) if any(y is not None for y in each)]
    return rows or list(range(len(data)))
