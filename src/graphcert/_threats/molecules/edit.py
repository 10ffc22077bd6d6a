"""One edit of a molecule, as counterexamples tell of it."""

from typing import Literal, NamedTuple, get_args

EditKind = Literal["swap", "attach", "detach", "bond", "rule"]
# In the order of a region's axes.
EDIT_KINDS: tuple[EditKind, ...] = get_args(EditKind)


class MoleculeEdit(NamedTuple):
    """Atoms are numbered by their positions in the certified graph. New ones follow the last."""

    kind: EditKind
    # The atom that is swapped, gets a new neighbour or goes; or the first that changes.
    node: int
    # The new element, the bond's new order, or the rule; None for an atom that goes.
    label: str | None
    # The atom's element, or the bond's order, before the edit.
    was: str
    # The other atoms that it changes or makes.
    others: tuple[int, ...]
    # The canonical SMILES of its result.
    smiles: str

    @property
    def anywhere(self) -> str:
        """In words, without its place: what like edits of other molecules have in common."""
        return {
            "swap": f"swap {self.was} for {self.label}",
            "attach": f"attach {self.label} to {self.was}",
            "detach": f"detach {self.was}",
            "bond": f"make a {self.was} bond {self.label}",
            "rule": f"apply {self.label}",
        }[self.kind]

    @property
    def site(self) -> tuple[int, ...]:
        """The atoms that it is made at."""
        return (self.node, *self.others) if self.kind in ("bond", "rule") else (self.node,)

    def in_words(self, *_: object) -> str:
        """It takes the arguments of `NodeEdit.in_words`, and needs none."""
        atom = f"atom {self.node} ({self.was})"
        return {
            "swap": f"swap {atom} for {self.label}",
            "attach": f"attach {self.label} to {atom}",
            "detach": f"detach {atom}",
            "bond": f"make the {self.was} bond {'-'.join(map(str, self.site))} {self.label}",
            "rule": f"apply {self.label} at {atom}",
        }[self.kind]

    def __str__(self) -> str:
        return self.in_words()
