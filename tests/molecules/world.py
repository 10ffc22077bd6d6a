"""Small molecules, and models of them as a chemist would write them."""

import zlib

import numpy as np
import pandas
from rdkit import Chem, rdBase
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

from graphcert import load

ONE, TWO = {"edits": 1}, {"edits": 2}
TAILS = ("C", "CC", "CCC", "C(C)C", "C1CC1", "CCCl", "CC=C", "c1ccccc1", "CCF", "c1ccsc1")
HEADS = ("C", "CC", "Cl", "O", "N", "OC(=O)")
# The last three heads are polar.
SMILES = [head + tail for tail in TAILS for head in HEADS]
POLAR = [int(head in HEADS[3:]) for _ in TAILS for head in HEADS]


def write(path, smiles=SMILES, **columns):
    columns = columns or {"label": [POLAR[i % len(POLAR)] for i in range(len(smiles))]}
    rows = zip(smiles, *columns.values(), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [("smiles", *columns), *rows]))
    return path


def molecules(folder, smiles=SMILES, **options):
    return load(write(folder / "molecules.csv", smiles), **options)


def parsed(smiles):
    with rdBase.BlockLogs():
        return [Chem.MolFromSmiles(each) for each in smiles]


def fingerprints(given):
    generator = GetMorganGenerator(radius=2, fpSize=512)
    return np.array([generator.GetCountFingerprintAsNumPy(molecule) for molecule in given])


def polarity(given):
    """From 0 up: nitrogen counts once, and oxygen twice."""
    numbers = ([atom.GetAtomicNum() for atom in each.GetAtoms()] for each in given)
    return np.array([each.count(7) + 2.0 * each.count(8) for each in numbers])


def is_polar(given):
    return np.column_stack([np.full(len(given), 2.5), polarity(given)])


def chance(smiles):
    """From 0 to 1, and unrelated to that of any other spelling."""
    return np.array([zlib.crc32(each.encode()) / 2**32 for each in smiles])


def smiles_in(path):
    return pandas.read_csv(path).smiles.tolist()
