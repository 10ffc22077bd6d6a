"""The --folds, --split and --groups options: how DATA becomes graphs to train on and to test."""

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

from graphcert._cli import model as choosing
from graphcert._cli.command import recorded_words
from graphcert._cli.options import TEST_SHARE
from graphcert._cli.output import note
from graphcert._errors import GraphCertError, choices

if TYPE_CHECKING:
    from graphcert import Dataset

_FOLDS_HELP = "Train and certify in each of K folds, and print the mean and spread."
FoldsOption = Annotated[int | None, Option("--folds", metavar="K", min=2, help=_FOLDS_HELP)]
_SPLIT_HELP = "Test on this split of DATA's own, such as test, and train on its train."
SplitOption = Annotated[str | None, Option("--split", metavar="NAME", help=_SPLIT_HELP)]
_GROUPS_HELP = "scaffold, or a column: graphs that share it stay on one side of a split."
GroupsOption = Annotated[str | None, Option("--groups", metavar="GROUPS", help=_GROUPS_HELP)]


class Pair(NamedTuple):
    # None if the model came trained, and there is nothing for the baselines to learn from.
    train: "Dataset | None"
    test: "Dataset"


class Splitting(NamedTuple):
    folds: int | None = None
    split: str | None = None
    groups: str | None = None

    @classmethod
    def recorded(cls, command: str | None) -> "Splitting":
        """That of a stored run's command."""
        given = dict(pairwise(recorded_words(command)))
        folds = given.get("--folds", "")
        return cls(
            int(folds) if folds.isdecimal() else None, *map(given.get, ("--split", "--groups"))
        )

    def checked(self, found: choosing.Found) -> "Splitting":
        """Refuses what does not suit the model, before any data is read."""
        own = "--folds" if self.folds else "--groups" if self.groups is not None else None
        if own and self.split is not None:
            raise GraphCertError(
                f"--split takes the split that came with the files, and {own} makes another. "
                "Give one of them."
            )
        if self.split == "train":
            raise GraphCertError("--split names the graphs to test on. Give test, and not train.")
        if own and found.of_nodes:
            raise GraphCertError(
                f"{own} splits many graphs. For nodes, give --per-class or --split."
            )
        if self.folds and not found.untrained:
            raise GraphCertError(
                f"--folds trains a new model in each fold, and {found.spec} comes trained, perhaps "
                "on the very graphs that a fold tests. Name a built-in, such as --model WL, or "
                "leave --folds out. In Python, train your own in a loop over dataset.folds(k)."
            )
        return self

    def pairs(
        self, dataset: "Dataset", seed: int, *, trains: bool = True, share: float = TEST_SHARE
    ) -> list[Pair]:
        """One for each fold, or else one. `trains` says whether a model needs training graphs."""
        if self.split is not None:
            return [self._own_split(dataset, trains)]
        if self.folds is None and (self.groups is None or not share):
            return [Pair(*choosing.held_out(dataset, share, seed))]
        if dataset.splits:
            note("The split that came with the files is not used. For that, give --split test.")
        known = choosing.labelled(dataset)
        if self.folds is None:
            return [Pair(*known.split(test=share, groups=self.groups, seed=seed))]
        return [Pair(*pair) for pair in known.folds(self.folds, groups=self.groups, seed=seed)]

    def _own_split(self, dataset: "Dataset", trains: bool) -> Pair:
        splits = {name: part for name, part in dataset.splits.items() if part}
        if not splits:
            raise GraphCertError(
                "No split came with these files. Leave --split out for a random one, or give "
                "--folds."
            )
        if self.split not in splits:
            raise GraphCertError(f"DATA has no split {self.split!r}. {choices(self.split, splits)}")
        if trains and "train" not in splits:
            raise GraphCertError(
                "DATA has no split 'train' to train on. Give --model a trained model, or leave "
                "--split out."
            )
        train = splits.get("train")
        return Pair(train and choosing.labelled(train), splits[self.split])
