"""The classes of the training nodes, which a model finds again by their ids."""

from typing import NamedTuple

import numpy as np

from graphcert._graphs.ids import UnstableIdError, id_words
from graphcert._graphs.nodes import Nodes
from graphcert._types import Array


class KnownClasses(NamedTuple):
    """The sorted keys of some ids, and the position of each one's class among the classes."""

    keys: Array = np.empty(0, np.uint64)
    targets: Array = np.empty(0, np.int64)

    @classmethod
    def of(cls, data: Nodes, nodes: Array, targets: Array) -> "KnownClasses | None":
        """None if the ids are objects, by which no node is sure to be found again."""
        ids = data._lasting_ids()
        assert ids is not None
        try:
            keys, first = np.unique(id_words(ids)[nodes], return_index=True)
        except UnstableIdError:
            return None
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
        at = np.searchsorted(self.keys, keys := id_words(ids)).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.targets[at], -1)
