"""The stereochemistry of a rule's product, in which a new neighbour takes an old one's place.

`sources` has the place that each atom of the product had, and new atoms follow the last.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from graphcert._graphs.molecules.canonical import chem


def carried_tag(old: Any, new: Any, sources: Sequence[int]) -> Any:
    """The chiral tag that gives the product's atom the handedness that it had."""
    tags = chem().ChiralType
    turns = [tags.CHI_TETRAHEDRAL_CW, tags.CHI_TETRAHEDRAL_CCW]
    if old.GetChiralTag() not in turns:
        return old.GetChiralTag()
    # A tag goes by the order of the bonds, and then a hydrogen or a lone pair.
    was = [*_neighbours(old), None][:4]
    now = [*(sources[other] for other in _neighbours(new)), None][:4]
    come = [each for each in now if each not in was]
    if len(now) < 4 or len(come) > 1:
        return tags.CHI_UNSPECIFIED
    order = [now.index(each if each in now else come[0]) for each in was]
    swaps = sum(first > second for first, second in combinations(order, 2))
    return turns[(turns.index(old.GetChiralTag()) + swaps) % 2]


def geometry(bond: Any) -> bool | None:
    """Whether the first other neighbours of its ends are trans; None if that is unspecified."""
    if (name := bond.GetStereo().name.removeprefix("STEREO")) not in ("E", "Z", "TRANS", "CIS"):
        return None
    pairs = zip(_substituents(bond), bond.GetStereoAtoms(), strict=True)
    return (name in ("E", "TRANS")) ^ bool(sum(own.index(atom) for own, atom in pairs) % 2)


def carried_geometry(old: Any, new: Any, sources: Sequence[int]) -> bool | None:
    """The `geometry` that leaves the product's bond as it was."""
    if (is_trans := geometry(old)) is None or new.GetBondType() != old.GetBondType():
        return None
    ends = new.GetBeginAtom(), new.GetEndAtom()
    if any(end.GetTotalNumHs() + len(plain_hydrogens(end)) > 1 for end in ends):
        return None
    before = _substituents(old)[
        :: 1 if sources[new.GetBeginAtomIdx()] == old.GetBeginAtomIdx() else -1
    ]
    for own, others in zip(before, _substituents(new), strict=True):
        was, now = [*own, None][:2], [*(sources[other] for other in others), None][:2]
        if not 0 < len(others) < 3 or set(was).isdisjoint(now):
            return None
        is_trans ^= was[0] != now[0] and was[1] != now[1]
    return is_trans


def set_geometry(bond: Any, is_trans: bool | None) -> None:
    kinds = chem().BondStereo
    if is_trans is None:
        bond.SetStereo(kinds.STEREONONE)
    else:
        bond.SetStereoAtoms(*(own[0] for own in _substituents(bond)))
        bond.SetStereo(kinds.STEREOTRANS if is_trans else kinds.STEREOCIS)


def plain_hydrogens(atom: Any) -> list[Any]:
    """Those of its hydrogens that are atoms, and no isotopes."""
    return [
        each for each in atom.GetNeighbors() if each.GetAtomicNum() == 1 and not each.GetIsotope()
    ]


def _neighbours(atom: Any) -> list[int]:
    return [bond.GetOtherAtomIdx(atom.GetIdx()) for bond in atom.GetBonds()]


def _substituents(bond: Any) -> list[list[int]]:
    ends = bond.GetBeginAtom(), bond.GetEndAtom()
    inside = [end.GetIdx() for end in ends]
    return [[other for other in _neighbours(end) if other not in inside] for end in ends]
