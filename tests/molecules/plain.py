"""Edits of molecules as plainly as they can be listed. It shares no code with the package.

Every hydrogen is an atom here, so a new neighbour simply takes one's place.
"""

from itertools import product

import networkx as nx
from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds import MurckoScaffold

KINDS, ELEMENTS = ("swap", "attach", "detach"), ("C", "N", "O", "F", "S", "Cl")
VALENCES = {"C": 4, "N": 3, "O": 2, "F": 1, "S": 2, "Cl": 1, "Br": 1, "I": 1, "P": 3}
ORDERS = [None, Chem.BondType.SINGLE, Chem.BondType.DOUBLE, Chem.BondType.TRIPLE]


def canonical(smiles):
    seen = []
    while smiles not in seen:
        if (molecule := Chem.MolFromSmiles(smiles)) is None:
            return None
        seen.append(smiles)
        smiles = Chem.MolToSmiles(molecule)
    return min(seen[seen.index(smiles) :])


def variants(smiles, edits=1, *, keep=None, within=None, **options):
    """The SMILES that up to so many edits make. `edits` may also list the kinds of each in turn."""
    start = Chem.MolFromSmiles(canonical(smiles))
    for name, smarts in (("kept", keep), ("within", within)):
        atoms = matches(start, smarts) if smarts else ()
        for atom in start.GetAtoms():
            atom.SetBoolProp(name, atom.GetIdx() in atoms or (name == "within" and not within))
    found, level = set(), [start]
    with rdBase.BlockLogs():
        for kinds in [options.pop("kinds", KINDS)] * edits if isinstance(edits, int) else edits:
            level = [each for parent in level for each in edited(parent, kinds, **options)]
            found |= {canonical(Chem.MolToSmiles(each)) for each in level}
    return found - {None, canonical(smiles)}


def matches(molecule, smarts):
    if smarts != "scaffold":
        return {
            i for match in molecule.GetSubstructMatches(Chem.MolFromSmarts(smarts)) for i in match
        }
    for atom in molecule.GetAtoms():
        atom.SetIntProp("index", atom.GetIdx())
    return {a.GetIntProp("index") for a in MurckoScaffold.GetScaffoldForMol(molecule).GetAtoms()}


def edited(molecule, kinds, elements=ELEMENTS):
    for form in kekule_forms(Chem.AddHs(molecule)):
        heavy = [atom for atom in form.GetAtoms() if not is_hydrogen(atom)]
        for atom in filter(is_free, heavy):
            i, own = atom.GetIdx(), atom.GetSymbol() in elements
            hydrogens = [n.GetIdx() for n in atom.GetNeighbors() if is_hydrogen(n)]
            others = [n for n in atom.GetNeighbors() if not is_hydrogen(n)]
            for element in elements:
                if "swap" in kinds and own and element != atom.GetSymbol():
                    yield from made(form, [i], {i: element})
                if "attach" in kinds and hydrogens:
                    yield from made(form, [i, hydrogens[0]], {hydrogens[0]: element})
            if "detach" in kinds and own and len(others) == 1 and len(heavy) > 2:
                j = others[0].GetIdx()
                if form.GetBondBetweenAtoms(i, j).GetBondType() in ORDERS and not mark(others[0]):
                    yield from made(form, [i, j], {i: "H"}, (i, j, 1))
            for j in [n.GetIdx() for n in others if "bond" in kinds and is_free(n)]:
                bond = form.GetBondBetweenAtoms(i, j)
                if i < j and not bond.IsInRing() and bond.GetBondType() in ORDERS:
                    order = ORDERS.index(bond.GetBondType())
                    for new in {order - 1, order + 1} & {1, 2, 3}:
                        yield from made(form, [i, j], {}, (i, j, new))


def made(form, changed, elements, bond=None):
    if any(form.GetAtomWithIdx(i).GetFormalCharge() for i in changed):
        return
    molecule, spare = Chem.RWMol(form), []
    for i, element in elements.items():
        molecule.GetAtomWithIdx(i).SetAtomicNum(Chem.Atom(element).GetAtomicNum())
        molecule.GetAtomWithIdx(i).SetIsotope(0)
    if bond:
        molecule.GetBondBetweenAtoms(*bond[:2]).SetBondType(ORDERS[bond[2]])
        molecule.GetBondBetweenAtoms(*bond[:2]).SetStereo(Chem.BondStereo.STEREONONE)
        if bond[2] > 1:  # Old RDKit cannot write a multiple bond that has a direction.
            molecule.GetBondBetweenAtoms(*bond[:2]).SetBondDir(Chem.BondDir.NONE)
    for atom in map(molecule.GetAtomWithIdx, changed):
        atom.SetBoolProp("changed", True)
        others = [b for b in atom.GetBonds() if not is_hydrogen(b.GetOtherAtom(atom))]
        usual = VALENCES.get(
            atom.GetSymbol(), Chem.GetPeriodicTable().GetDefaultValence(atom.GetSymbol())
        )
        if sum(b.GetValenceContrib(atom) for b in others) > usual:
            return
        if is_hydrogen(atom):
            spare += [n.GetIdx() for n in atom.GetNeighbors() if is_hydrogen(n)]
    for i in sorted(spare, reverse=True):
        molecule.RemoveAtom(i)
    molecule.UpdatePropertyCache(strict=False)
    molecule = Chem.RWMol(Chem.RemoveHs(molecule, sanitize=False))
    # What is left of hydrogens fixes a double bond's geometry, which a changed atom loses.
    is_attached = len(changed) == 2 and not bond
    for atom in reversed(list(molecule.GetAtoms())):
        if (
            is_hydrogen(atom)
            and not is_attached
            and any(mark(n, "changed") for n in atom.GetNeighbors())
        ):
            molecule.RemoveAtom(atom.GetIdx())
    for atom in molecule.GetAtoms():
        if mark(atom, "changed"):
            atom.ClearProp("changed")
            atom.SetNumExplicitHs(0)
            atom.SetNumRadicalElectrons(0)
            atom.SetNoImplicit(False)
    if not Chem.SanitizeMol(molecule, catchErrors=True):
        Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
        yield molecule


def kekule_forms(molecule):
    """Every way to give the aromatic bonds the orders that keep all valences."""
    aromatic = [b.GetIdx() for b in molecule.GetBonds() if b.GetIsAromatic()]
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    bonds = [molecule.GetBondWithIdx(i) for i in aromatic]
    ends = {b.GetIdx(): (b.GetBeginAtomIdx(), b.GetEndAtomIdx()) for b in bonds}
    needy = {i for b in bonds if b.GetBondType() == ORDERS[2] for i in ends[b.GetIdx()]}
    graph = nx.Graph((*pair, {"index": i}) for i, pair in ends.items() if needy >= {*pair})
    systems = [list(pairings(graph.subgraph(part))) for part in nx.connected_components(graph)]
    for choice in product(*systems):
        form = Chem.RWMol(molecule)
        for i in aromatic:
            form.GetBondWithIdx(i).SetBondType(ORDERS[1 + any(i in each for each in choice)])
        yield form


def pairings(graph):
    if not graph:
        yield []
        return
    first = min(graph)
    for other, about in graph[first].items():
        for rest in pairings(graph.subgraph(set(graph) - {first, other}).copy()):
            yield [about["index"], *rest]


def is_hydrogen(atom):
    return atom.GetAtomicNum() == 1 and not atom.GetIsotope()


def mark(atom, name="kept"):
    return bool(atom.HasProp(name) and atom.GetBoolProp(name))


def is_free(atom):
    return not mark(atom) and (mark(atom, "within") or not atom.HasProp("within"))
