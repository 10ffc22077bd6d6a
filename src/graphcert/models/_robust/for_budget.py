"""What the models that can be trained for a budget share."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._noise.noise import checked_seed
from graphcert._threats.budget import Budget, normalised
from graphcert._threats.nodes.threat import NodeAttacks
from graphcert._threats.threat import Threat
from graphcert._types import Array
from graphcert.models._builtin import BuiltIn, one_class_only
from graphcert.models._floor.edge_blind import EdgeBlind
from graphcert.models._robust.prior import Prior
from graphcert.models._targets import learns_one_class

_FLOOR = "floor."


class Flips(NamedTuple):
    """The most edges that an attacker adds, deletes, and flips in all. Each may be infinite."""

    additions: float
    deletions: float
    total: float

    @classmethod
    def of(cls, budget: Budget) -> "Flips":
        counts = normalised(budget)
        either, add, delete = (counts.pop(key, 0) for key in ("any", "add", "delete"))
        if counts:
            raise GraphCertError(
                f"A model is trained for flips anywhere, and knows no region {next(iter(counts))!r}"
                '. Give a number, or the keys "any", "add" and "delete". WL also takes regions=.'
            )
        return cls(either + add, either + delete, either + add + delete)


class Edits(NamedTuple):
    """The most labels that an attacker swaps, and nodes that it removes, on these axes."""

    swaps: float
    removals: float
    threat: NodeAttacks
    axes: list[int]

    @classmethod
    def of(cls, budget: Budget, threat: Threat) -> "Edits | None":
        if not (kinds := threat.edits(budget)) or not isinstance(threat, NodeAttacks):
            return None
        if kinds - {"label", "delete"}:
            raise GraphCertError(
                "A model is trained for swaps (.label) and removals (.delete). Against nodes that "
                "are added or changed at will, train it with noise= that drops nodes."
            )
        counts = normalised(budget)
        swaps, removals = (
            sum(n for key, n in counts.items() if kind in threat.edits({key: n}))
            for kind in ("label", "delete")
        )
        axes = sorted(axis for axis in threat.reached(budget) if axis >= threat.flip_axes)
        return cls(swaps, removals, threat, axes)


def anywhere(budget: Mapping[str, float], threat: Threat) -> dict[str, float]:
    """The same flips without their regions, of which training knows nothing."""
    relaxed: dict[str, float] = {}
    for key, flips in budget.items():
        if not (axes := set(threat.reach(key)) & set(threat.reach("any"))):
            continue
        kind = next(k for k in ("add", "delete", "any") if axes <= set(threat.reach(k)))
        relaxed[kind] = relaxed.get(kind, 0) + flips
    return relaxed


class ForBudget(BuiltIn):
    def fit_on(self, prior: Prior, flips: Flips, seed: int) -> Self:
        """`fit`, for those who share one floor among several models."""
        self._with_classes(prior.graphs)
        with self._training():
            self._fit_against(prior, flips, seed)
        self.remember(prior.graphs, prior.classes)
        return self

    def is_incremental(self) -> bool:
        """Whether it is trained, and has `shortcuts`."""
        return self.classes is not None

    def _fit_for(self, graphs: Any, budget: Budget, seed: int | None, balanced: bool) -> Self:
        flips, seed = Flips.of(budget), checked_seed(seed)
        return self.fit_on(Prior.of(self._with_classes(graphs), seed, balanced), flips, seed)

    def _with_classes(self, graphs: Any) -> Dataset:
        dataset = as_dataset(graphs)
        if not learns_one_class(dataset, self.task):
            raise one_class_only("A model that is trained for a budget")
        return dataset

    @abstractmethod
    def _fit_against(self, prior: Prior, flips: Flips, seed: int) -> None:
        """Learn what to add to the floor's scores; nothing, if that does worse on these graphs."""


def floor_state(floor: EdgeBlind) -> dict[str, Array]:
    return {_FLOOR + name: values for name, values in floor._state().items()}


def restored_floor(state: dict[str, Array], model: BuiltIn) -> EdgeBlind:
    floor = EdgeBlind()
    floor.classes = model.classes
    floor._restore({k.removeprefix(_FLOOR): v for k, v in state.items() if k.startswith(_FLOOR)})
    return floor
