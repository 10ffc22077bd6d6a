"""A named set of node pairs, with its noise."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from graphcert._bounds.atoms import Coin
from graphcert._errors import GraphCertError, probability
from graphcert._threats.pairs.axes import axis_of
from graphcert._threats.pairs.rules import Listing, Rest, Rule

_RESERVED = ("any", "add", "delete", "features")


class Noisy:
    """Bits, such as pairs, with a chance of flipping for those that are 0, and one for the 1s."""

    name: str
    add: float
    delete: float

    @property
    def flip(self) -> float | None:
        """The one probability of both directions; None where they differ."""
        return self.add if self.add == self.delete else None

    @property
    def erased(self) -> bool:
        """Whether samples are drawn without a look at the bits, so that flips cost nothing."""
        return self.add + self.delete == 1

    def _chances(self) -> dict[str, float]:
        """The keywords that make this region's noise."""
        if self.flip is not None:
            return {"flip": self.flip}
        return {"add": self.add, "delete": self.delete}


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
        raise GraphCertError(f"{name!r} cannot name a region. Use letters, digits, _ and -.")
    if name in _RESERVED:
        raise GraphCertError(f"{name!r} is reserved for budgets. Give the region another name.")
    return name


def unused_name(regions: Sequence[Noisy]) -> str:
    """For one more region, which takes the rest."""
    name, taken = "rest", {region.name for region in regions}
    while name in taken:
        name += "_"
    return name


def checked_chances(
    name: str, flip: float | None, add: float | None, delete: float | None
) -> dict[str, float]:
    if flip is not None:
        if add is not None or delete is not None:
            raise GraphCertError(f"Region {name!r}: give flip alone, or add and delete.")
        add = delete = probability(flip, f"flip in region {name!r}")
    return {
        "add": probability(0 if add is None else add, f"add in region {name!r}"),
        "delete": probability(0 if delete is None else delete, f"delete in region {name!r}"),
    }


@dataclass(frozen=True, init=False, repr=False)
class Region(Noisy):
    """Pairs where an absent edge appears with probability `add`, and a present one vanishes with
    probability `delete`. `flip` sets both. A pair belongs to the first region that matches it.
    """

    name: str
    pairs: Rule
    add: float
    delete: float

    def __init__(
        self,
        name: str,
        pairs: Rule = Rest(),  # noqa: B008 (rules are immutable)
        *,
        flip: float | None = None,
        add: float | None = None,
        delete: float | None = None,
    ) -> None:
        checked_name(name)
        if not isinstance(pairs, Rule):
            raise GraphCertError(
                f"Region {name!r} needs a rule from graphcert.pairs, such as "
                f'pairs.within(label="C"); got {pairs!r}. Probabilities go by keyword: flip=0.1.'
            )
        self.__dict__.update(name=name, pairs=pairs, **checked_chances(name, flip, add, delete))

    def _with(self, **chances: float) -> "Region":
        return Region(self.name, self.pairs, **chances)

    def _place(self) -> str:
        return repr(self.pairs)

    @property
    def anchored(self) -> bool:
        """Whether the rule reads a trusted graph's edges."""
        return any(isinstance(rule, Listing) and rule.anchored for rule in self.pairs.leaves())

    def __repr__(self) -> str:
        return f"Region({self.name!r}, {self.pairs!r}, {describe(self, ', ')})"


def describe(region: Noisy, separator: str = ",") -> str:
    return separator.join(f"{key}={value:.6g}" for key, value in region._chances().items())


def coins(region: Noisy) -> tuple[Coin | None, Coin | None]:
    """The Bernoulli parameters of an addition and a deletion; None where flips leave no trace."""
    if region.erased:
        return None, None
    return Coin(region.add, region.delete), Coin(region.delete, region.add)


def keys_of(regions: Sequence[Noisy], first: int) -> tuple[dict[str, tuple[int, ...]], list[str]]:
    """The budget keys of regions whose axes start at `first`, and the default ones among them."""
    keys: dict[str, tuple[int, ...]] = {}
    default: list[str] = []
    for index, region in enumerate(regions):
        add, delete = first + axis_of(index, False), first + axis_of(index, True)
        directions = {f"{region.name}.add": (add,), f"{region.name}.delete": (delete,)}
        keys |= {region.name: (add, delete), **directions}
        default += [region.name] if region.flip is not None or region.erased else directions
    return keys, default


def by_axes(
    pairs: Sequence[Noisy], features: Sequence[Noisy]
) -> list[tuple[str | None, float, float]]:
    """Each region's name and chances, in the order of the axes. The pairs in none have no name."""
    first, last = ([(r.name, r.add, r.delete) for r in each] for each in (pairs, features))
    return [*first, (None, 0.0, 0.0), *last]
