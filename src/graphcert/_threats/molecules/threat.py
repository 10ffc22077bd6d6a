"""The edits that an attacker may make to a molecule: their regions, and those as a threat."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.dataset import as_dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.canonical import chem, required_molecule
from graphcert._graphs.molecules.features import ELEMENTS
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._threats.budget import Budget, Sizes, normalised
from graphcert._threats.molecules.edit import EDIT_KINDS, EditKind
from graphcert._threats.molecules.patterns import SCAFFOLD, substructure
from graphcert._threats.molecules.reactions import reaction
from graphcert._threats.molecules.variants import Editor
from graphcert._threats.pairs.region import Noisy, checked_name
from graphcert._threats.support import MOLECULE_EDIT
from graphcert._threats.threat import Component, inflected
from graphcert._types import GraphLike

DEFAULT_NAME = "edits"
_KINDS, _ELEMENTS = ("swap", "attach", "detach"), ("C", "N", "O", "F", "S", "Cl")
_NOUNS = {
    "swap": "swapped atom",
    "attach": "attached atom",
    "detach": "detached atom",
    "bond": "changed bond",
    "rule": "applied rule",
}


@dataclass(frozen=True, init=False, repr=False)
class MoleculeEdits(Noisy):
    r"""Small edits that an attacker may make to a molecule, each giving another valid molecule.

    This is a region for `Verified` alone, and goes with no other kind of region. Every feature of
    an edited molecule is computed afresh, so nothing is anchored. It needs the `chem` extra, and
    molecules from SMILES, an SDF file, an OGB set with its `mapping/`, or PyG data that has a
    `smiles`. A TU set has no charges or hydrogens, and is refused.

    | kind | one edit |
    |---|---|
    | `swap` | An atom of `elements` becomes another of them |
    | `attach` | An atom with a hydrogen gets a new atom of `elements`, by a single bond |
    | `detach` | An atom of `elements` with one neighbour goes, if two atoms are left |
    | `bond` | A bond outside rings changes its order by one |
    | `rule` | One of your `rules` is applied once |

    In a budget, the key `NAME` counts all kinds together, and `NAME.swap` and so on count one kind.

    ```python
    from pathlib import Path
    from graphcert import MoleculeEdits, load

    Path("one.csv").write_text("smiles\nCCO\n")
    methylation = MoleculeEdits("methyl", kinds=[], rules=["[OH:1]>>[O:1]C"])

    assert [each.smiles for each in methylation.variants(load("one.csv")[0])] == ["CCOC"]
    ```

    ## What counts as an edit

    - RDKit must sanitise the result. Hydrogens are computed again, and equal results count once.
    - The first four kinds change only neutral atoms, and take none past its element's lowest usual
      valence. So they leave the sulphur of a sulphonamide alone.
    - The variants do not depend on how the molecule is spelt. Each Kekulé form is edited, so furan
      can become pyrrole. Fused rings with over 20,000 such forms are refused.
    - A new stereocentre is unspecified, so a certificate says nothing of its two isomers. Other
      stereochemistry stays. Tautomers and protonation states are not listed.
    - Two edits are an edit of an edit, and the first result must be valid too.
    - A molecule that allows no edit counts as it does without an attack. The output counts such
      molecules apart.

    ## Rules

    - A rule has one reactant and one product, and states its own valences and charges.
    - Count hydrogens on their atom, as in `[cH:1]>>[c:1]F`. The hydrogens of the mapped atoms are
      computed again, unless the rule counts them.
    - What a rule does not state, or writes alike on both sides, stays as it is. That holds for
      charges and stereochemistry too.
    - A new neighbour takes the place of the one that goes. A stereocentre with two new neighbours
      counts as a new stereocentre.
    - `C` for an aromatic atom counts both as saturated and as aromatic.

    Args:
        name: Its key in budgets, as for `Region`.
        kinds: Any of `swap`, `attach`, `detach` and `bond`. The kind `rule` comes with `rules`.
        elements: The symbols of the elements that may be swapped, attached and detached.
        keep: A SMARTS pattern, `"scaffold"` for that of Bemis and Murcko, or a list of those.
            Matching atoms stay, with their elements and bonds, and get no new bond. Every match on
            the certified molecule counts, and follows its atoms through the edits.
        within: Patterns as for `keep`. Only matching atoms, and atoms that an edit has added, may
            change, go or get new bonds. By default all atoms may.
        rules: A reaction SMARTS, or a list of those.

    Attributes:
        add: Always 0, since edits have no noise.
        delete: Always 0.

    Raises:
        GraphCertError: The `chem` extra is not installed; the name, a kind, an element or a pattern
            is not valid; there are too few elements for the kinds, or no edit to make; or a rule
            leaves open what to make.
    """

    name: str
    kinds: tuple[EditKind, ...]
    elements: tuple[str, ...]
    keep: tuple[str, ...]
    within: tuple[str, ...]
    rules: tuple[str, ...]

    def __init__(
        self,
        name: str = DEFAULT_NAME,
        *,
        kinds: Iterable[str] = _KINDS,
        elements: Iterable[str] = _ELEMENTS,
        keep: str | Iterable[str] | None = None,
        within: str | Iterable[str] | None = None,
        rules: str | Iterable[str] | None = None,
    ) -> None:
        listed = _texts(rules, "rules")
        self.__dict__.update(
            name=checked_name(name),
            kinds=_checked_kinds(_texts(kinds, "kinds"), has_rules=bool(listed)),
            elements=_checked_elements(_texts(elements, "elements")),
            keep=_checked_patterns(keep, "keep"),
            within=_checked_patterns(within, "within"),
            rules=listed,
            add=0.0,
            delete=0.0,
        )
        for rule in listed:
            reaction(rule)
        if within is not None and not self.within:
            raise GraphCertError("within lists no substructure, so nothing could be edited.")
        least = 2 if "swap" in self.kinds else int(not {"attach", "detach"}.isdisjoint(self.kinds))
        if len(self.elements) < least:
            raise GraphCertError(
                f"The kinds {list(self.kinds)} need {least} or more elements; got {elements!r}."
            )

    def variants(self, graph: GraphLike) -> list[Graph]:
        """List the molecules that one edit makes of a molecule.

        Args:
            graph: A molecule whose atoms and bonds are as they were read.

        Returns:
            Each of those molecules once, in the order of their `smiles`.

        Raises:
            GraphCertError: `graph` is not one such molecule, or has too many Kekulé forms.
        """
        graphs = as_dataset(graph)
        if len(graphs) != 1:
            raise GraphCertError(f"variants takes one molecule; got {len(graphs)}.")
        editor = Editor([self], required_molecule(graphs[0]), graphs[0].num_nodes)
        found = {variant.smiles for variant in editor.single_edits()}
        form = MoleculeForm.like(graphs[0])
        return [form.graph(smiles, like=graphs[0]) for smiles in sorted(found)]

    def _with(self, **_: float) -> Self:
        return self

    def _chances(self) -> dict[str, float]:
        return {}

    def _where(self) -> dict[str, Any]:
        """As TOML writes it. The defaults are there too, so that a stored run keeps its own."""
        given = {key: list(getattr(self, key)) for key in ("keep", "within", "rules")}
        lists = {"kinds": list(self.kinds), "elements": list(self.elements)}
        return lists | {key: value for key, value in given.items() if value}

    def _place(self) -> str:
        return "; ".join(f"{key}: {', '.join(each)}" for key, each in self._where().items())

    def __repr__(self) -> str:
        where = "".join(f", {key}={value!r}" for key, value in self._where().items())
        return f"MoleculeEdits({self.name!r}{where})"


def _texts(given: Any, what: str) -> tuple[str, ...]:
    many = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    listed = [] if given is None else list(given) if many else [given]
    if not all(isinstance(each, str) for each in listed):
        raise GraphCertError(f"{what} must be text, or a list of texts; got {given!r}.")
    return tuple(dict.fromkeys(each.strip() for each in listed))


def _checked_kinds(kinds: Sequence[str], *, has_rules: bool) -> tuple[EditKind, ...]:
    named = {kind.lower() for kind in kinds}
    for kind in sorted(named - set(EDIT_KINDS)):
        raise GraphCertError(f"There is no kind of edit {kind!r}. {choices(kind, EDIT_KINDS)}")
    if not has_rules and ("rule" in named or not named):
        raise GraphCertError(
            'There would be no edit to make. Give kinds such as ["swap"], or reaction SMARTS as '
            "rules."
        )
    return tuple(kind for kind in EDIT_KINDS if kind in named or (kind == "rule" and has_rules))


def _checked_elements(elements: Sequence[str]) -> tuple[str, ...]:
    """By atomic number."""
    known, table = cast(list[str], ELEMENTS.tolist()), chem().GetPeriodicTable()
    for element in elements:
        if element not in known[2:] or table.GetDefaultValence(element) < 1:
            raise GraphCertError(
                f"{element!r} cannot be one of the elements. List symbols with a usual valence, as "
                'in ["C", "N", "Cl"]. Hydrogens are computed again after each edit.'
            )
    return tuple(sorted(elements, key=known.index))


def _checked_patterns(given: Any, what: str) -> tuple[str, ...]:
    patterns = tuple(SCAFFOLD if p.lower() == SCAFFOLD else p for p in _texts(given, what))
    for pattern in patterns:
        if pattern != SCAFFOLD:
            substructure(pattern)
    return patterns


def names_edits(budget: Budget) -> bool:
    """Whether it has a key of the default region, which then needs no mention."""
    keys = (part for key in normalised(budget) for part in str(key).split("+"))
    return any(key.strip().partition(".")[0] == DEFAULT_NAME for key in keys)


class MoleculeEditing(Component):
    """Each region has an axis for each of `EDIT_KINDS`."""

    promise = (
        "any edits of a molecule within a certified budget, each of which leaves a valid molecule, "
        "with any new stereocentre unspecified"
    )
    legend = "An edit makes another valid molecule, whose features are all computed afresh."
    noun = "edits"

    def __init__(self, regions: Sequence[MoleculeEdits], first: int) -> None:
        self.regions, self.first = regions, first
        axes = [(region, kind) for region in regions for kind in EDIT_KINDS]
        own = {f"{region.name}.{kind}": (axis,) for axis, (region, kind) in enumerate(axes, first)}
        whole = {r.name: tuple(own[f"{r.name}.{kind}"][0] for kind in r.kinds) for r in regions}
        self.keys, self.default_keys = whole | own, list(whole)
        self.changes, self.bernoulli = [MOLECULE_EDIT] * len(axes), [None] * len(axes)
        # Each edit makes room for others.
        self.unlimited = tuple(math.inf if kind in region.kinds else 0 for region, kind in axes)

    def sizes(self, graph: Graph) -> Sizes:
        return self.unlimited

    def check_sizes(self, sizes: Sizes) -> None:
        if sizes != self.unlimited:
            raise ValueError("its sizes do not fit the kinds of edit")

    def why_empty(self, key: str, axis: int) -> str:
        kind = EDIT_KINDS[(axis - self.first) % len(EDIT_KINDS)]
        remedy = "Give the region rules." if kind == "rule" else f"Add {kind!r} to its kinds."
        return f"The region makes no edit {key!r}, so that budget would pass for nothing. {remedy}"

    def words(self, key: str, plural: bool) -> str:
        name, _, kind = key.partition(".")
        noun = inflected(_NOUNS.get(kind, "edit"), plural)
        return noun if name == DEFAULT_NAME else f"{noun} in {name}"
