"""The classes of the training nodes, which a model finds again by their ids."""

import re
from typing import NamedTuple

import numpy as np

from graphcert._graphs.labels import key
from graphcert._graphs.nodes import Nodes
from graphcert._types import Array, Label
from graphcert.models._vocabulary import label_key

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,39}")


class KnownClasses(NamedTuple):
    """The sorted keys of some ids, and the position of each one's class among the classes."""

    keys: Array = np.empty(0, np.uint64)
    targets: Array = np.empty(0, np.int64)

    @classmethod
    def of(cls, data: Nodes, nodes: Array, targets: Array) -> "KnownClasses":
        ids = data._lasting_ids()
        assert ids is not None
        keys, first = np.unique(_keys(ids[nodes]), return_index=True)
        return cls(keys, np.asarray(targets, np.int64)[first])

    @classmethod
    def stored(cls, state: dict[str, Array], classes: int) -> "KnownClasses":
        return cls(state["keys"], state["targets"]).checked(classes)

    def state(self) -> dict[str, Array]:
        return self._asdict()

    def checked(self, classes: int) -> "KnownClasses":
        """For those from a file."""
        keys, targets = self
        typed = keys.dtype == np.uint64 and targets.dtype == np.int64
        if not typed or keys.ndim != 1 or keys.shape != targets.shape:
            raise ValueError("it does not have a class for each node that it knows")
        if (keys[1:] <= keys[:-1]).any() or ((targets < 0) | (targets >= classes)).any():
            raise ValueError("the nodes that it knows are out of order, or of no class")
        return self

    def __call__(self, data: Nodes) -> Array:
        """For each node its class, or -1."""
        if not len(self.keys) or (ids := data._lasting_ids()) is None:
            return np.full(len(data), -1)
        at = np.searchsorted(self.keys, keys := _keys(ids)).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.targets[at], -1)


def _keys(ids: Array) -> Array:
    """Each is the same whatever the types of the other ids are."""
    if ids.dtype.kind in "iu":
        return ids.astype(np.uint64)
    return np.fromiter(map(_key, ids.tolist()), np.uint64, len(ids))


def _key(node: Label) -> int:
    """7 and "7" are one id: a single new node called "x" makes a reader take all ids for text."""
    text = key(node)
    return int(text) % 2**64 if _WHOLE.fullmatch(text) else label_key(text)
