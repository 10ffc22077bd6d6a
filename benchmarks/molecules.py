"""Edits of molecules: against a plain RDKit loop, on ten times as many, and what is proven."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from sklearn.ensemble import RandomForestClassifier

from benchmarks.measure import Row, in_turns
from graphcert import Dataset, Run, Verified, defend, load, models

ONE = {"edits": 1}
VALENCES = {6: 4, 7: 3, 8: 2, 9: 1, 16: 2, 17: 1}
SEEDS = range(3)

Scores = Callable[[Sequence[Any]], Any]


def fingerprints(molecules: Sequence[Any]) -> Any:
    generator = GetMorganGenerator(radius=2, fpSize=2048)
    return np.array([generator.GetCountFingerprintAsNumPy(molecule) for molecule in molecules])


def forest_of(train: Dataset) -> Scores:
    with rdBase.BlockLogs():
        rows = fingerprints([Chem.MolFromSmiles(graph.smiles) for graph in train])
    forest = RandomForestClassifier(random_state=0).fit(rows, [graph.y for graph in train])
    return lambda molecules: forest.predict_proba(fingerprints(molecules))


def plain_edits(molecule: Any) -> Iterator[tuple[Any, int]]:
    """Of one Kekulé form, each with the atom whose hydrogens change."""
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    for atom in molecule.GetAtoms():
        place, number = atom.GetIdx(), atom.GetAtomicNum()
        for element in VALENCES if not atom.GetFormalCharge() else ():
            if number in VALENCES and element != number:
                edited = Chem.RWMol(molecule)
                edited.GetAtomWithIdx(place).SetAtomicNum(element)
                yield edited, place
            if atom.GetTotalNumHs():
                edited = Chem.RWMol(molecule)
                edited.AddBond(place, edited.AddAtom(Chem.Atom(element)), Chem.BondType.SINGLE)
                yield edited, place
        if number in VALENCES and atom.GetDegree() == 1 and not atom.GetFormalCharge():
            edited, other = Chem.RWMol(molecule), atom.GetNeighbors()[0].GetIdx()
            edited.RemoveAtom(place)
            yield edited, other - (other > place)


def plain_loop(scores: Scores, smiles: Sequence[str]) -> list[bool]:
    """Whether each keeps its class. The model gets the canonical molecules in one call."""
    kept = []
    with rdBase.BlockLogs():
        for own in smiles:
            found = {own: None}
            for edited, place in plain_edits(Chem.MolFromSmiles(own)):
                atom = edited.GetAtomWithIdx(place)
                atom.SetNumExplicitHs(0)
                atom.SetNoImplicit(False)
                is_valid = not Chem.SanitizeMol(edited, catchErrors=True)
                if is_valid and atom.GetTotalValence() <= VALENCES.get(atom.GetAtomicNum(), 0):
                    found[Chem.MolToSmiles(edited)] = None
            answers = scores(list(filter(None, map(Chem.MolFromSmiles, found)))).argmax(axis=1)
            kept.append(bool((answers == answers[0]).all()))
    return kept


def speed(data: Path) -> Iterator[Row]:
    graphs = load(data / "BBBP.csv")
    scores, smiles = forest_of(graphs.split(test=0.25)[0]), [str(graph.smiles) for graph in graphs]
    certify = partial(Verified(models.Molecular(scores)).certify, budget=ONE)
    ours, plain = in_turns(partial(certify, graphs), partial(plain_loop, scores, smiles), turns=2)
    name = "Edits: a forest on all of BBBP, against a plain loop"
    yield Row(name, f"{ours:.0f} s", f"{plain:.0f} s", plain / ours, ">= 1.7")


def scaling(data: Path) -> Iterator[Row]:
    graphs = load(data / "BBBP.csv")
    classifier, few = Verified(models.Molecular(forest_of(graphs[::4]))), list(graphs[::40])
    certify = partial(classifier.certify, budget=ONE, workers=1)
    many, some = in_turns(partial(certify, few * 10), partial(certify, few), turns=2)
    name = "Edits: ten times the molecules"
    yield Row(name, f"{many:.0f} s", f"{some:.1f} s", many / some, "<= 12")
    many, some = (_megabytes(data, copies) for copies in (10, 1))
    yield Row(f"{name}, peak memory", f"{many:.0f} MB", f"{some:.0f} MB", many / some, "about 1")


def _megabytes(data: Path, copies: int) -> float:
    command = [sys.executable, "-m", "benchmarks.molecules", str(data), str(copies)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def _beside_floor(name: str, runs: Sequence[Run], balanced: bool, target: str = "") -> Row:
    share = fmean(run.certified_accuracy(ONE, balanced=balanced) for run in runs)
    floors = (run.balanced_baselines if balanced else run.baselines for run in runs)
    floor = fmean(max(each["majority"], each["edge_blind at edits=1"]) for each in floors)
    name = f"Edits: {name}, {'balanced ' if balanced else ''}certified accuracy, and the floor"
    return Row(name, f"{share:.3f}", f"{floor:.3f}", share / floor, target)


def accuracy(data: Path) -> Iterator[Row]:
    bbbp, bace = (load(data / name) for name in ("BBBP.csv", "ogbg_molbace"))
    splits = [bbbp.split(test=0.25, seed=seed) for seed in SEEDS]
    forests = [
        Verified(models.Molecular(forest_of(train))).certify(test, budget=ONE, baselines=train)
        for train, test in splits
    ]
    for balanced, target in ((False, ">= 0.84"), (True, ">= 0.70")):
        runs = [
            defend(train, budget=ONE, balanced=balanced).certify(test) for train, test in splits
        ]
        yield _beside_floor("defend on BBBP", runs, balanced, target)
        yield _beside_floor("a forest on BBBP", forests, balanced)
    splits = [bace.split(test=0.25, seed=seed) for seed in SEEDS]
    runs = [defend(train, budget=ONE).certify(test) for train, test in splits]
    yield _beside_floor("defend on BACE", runs, False)


def error(data: Path) -> Iterator[Row]:
    graphs = load(data / "FreeSolv.csv", label_column="expt")
    for name, budget in (("for one edit", ONE), ("as usual", None)):
        runs = []
        for train, test in (graphs.split(test=0.25, seed=seed) for seed in SEEDS):
            model = models.Morgan(task="value").fit(train, budget=budget)
            runs.append(Verified(model).certify_values(test, budget=ONE, baselines=train))
        certified = fmean(run.certified_error(ONE) for run in runs)
        constant, blind = (fmean(r.baselines[k] for r in runs) for k in ("majority", "edge_blind"))
        title = f"Edits: Morgan on FreeSolv, trained {name}, certified error, and a constant's"
        unattacked = f"edge-blind without an attack: {blind:.2f}"
        yield Row(
            title, f"{certified:.2f}", f"{constant:.2f}", certified / constant, "", unattacked
        )


def rows(data: Path) -> Iterator[Row]:
    yield from speed(data)
    yield from scaling(data)
    yield from accuracy(data)
    yield from error(data)


if __name__ == "__main__":
    every = load(Path(sys.argv[1]) / "BBBP.csv")
    classifier = Verified(models.Molecular(forest_of(every[::4])))
    classifier.certify(list(every[::40]) * int(sys.argv[2]), budget=ONE, workers=1)
    print(int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024)
