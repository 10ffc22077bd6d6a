"""The worst case in exact rationals, straight from its definition. No merging, no skipped split."""

from fractions import Fraction
from itertools import product
from math import comb, prod


def edge_chances(add, delete, direction):
    """P(edge in the sample) under the graph and under the attacked graph."""
    absent, present = Fraction(add), 1 - Fraction(delete)
    present = absent if add + delete == 1 else present
    return (absent, present) if direction == "add" else (present, absent)


def atoms(flips):
    """(P, Q) for each count of sampled edges per axis; `flips` lists (chances, how many)."""
    axes = [
        [[comb(n, k) * p**k * (1 - p) ** (n - k) for p in chances] for k in range(n + 1)]
        for chances, n in flips
    ]
    return [(prod(p for p, _ in atom), prod(q for _, q in atom)) for atom in product(*axes)]


def worst_case(p, flips):
    left, total = Fraction(p), Fraction(0)
    for mass, other in sorted((a for a in atoms(flips) if a[0]), key=lambda a: a[1] / a[0]):
        taken = min(mass, left)
        left, total = left - taken, total + taken * other / mass
    return total


def attacks(regions, budget, sizes):
    """Every maximal attack. `regions` maps a name to (add, delete), and `sizes` has each axis."""
    axes = [(name, direction) for name in regions for direction in ("add", "delete")]
    reached = {(0,) * len(axes)}
    for key, allowance in budget.items():
        named = set(key.split("+"))
        usable = [i for i, (n, d) in enumerate(axes) if named & {"any", n, d, f"{n}.{d}"}]
        for _ in range(min(allowance, sum(sizes))):
            reached |= {_one_more(r, i) for r in reached for i in usable if r[i] < sizes[i]}
    for counts in reached:
        if not any(_one_more(counts, i) in reached for i in range(len(axes))):
            yield [
                (edge_chances(*regions[name], direction), count)
                for (name, direction), count in zip(axes, counts, strict=True)
            ]


def _one_more(counts, axis):
    return (*counts[:axis], counts[axis] + 1, *counts[axis + 1 :])
