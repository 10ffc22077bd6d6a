import math
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

from graphcert import table
from graphcert._cli.require import Requirement, sentence
from graphcert._results.storage.reading import load_folds
from graphcert._threats.budget import format_budget, parse_budget
from tests.fuzz.harness import each_of
from tests.fuzz.mutations import mutated_text, mutated_value

FIXTURES = Path(__file__).parents[1] / "fixtures"
BUDGETS = {
    "v1/run": {"core": 1, "other.add+other.delete": 2},
    "v2/verification": {"add": 1, "delete": 1},
    "v2/partition": {"gone": math.inf, "other": 1},
    "v2-nodes/smoothing": {"edges.delete": 1, "features.add": 2},
    "v2-node-attacks/smoothing": {"atoms.add": 1, "atoms.label": 1, "any": 1},
    "v2-node-attacks/partition": {"atoms": 1, "delete": 2},
    "v2-node-attacks/verification": {"atoms.label": 2},
    "v2-values/value-smoothing": {"any": 1},
    "v2-values/value-verification": {"delete": 1},
    "v2-values/tasks-partition": {"any": 1},
}
KEYS = ["add", "delete", "features", "any+any", "+", "atoms.delete", "add+atoms", " any "]
TOKENS = [b"all", b"+", b"/", b"1/0", b"1e999999999", b"1e-999999999", *map(str.encode, KEYS)]
OF_PYTHON = [
    *(np.int64(2), np.uint64(2**64 - 1), np.float32("inf"), np.True_, np.array([1, 2]), 1j, b"1"),
    *(
        Fraction(1, 2),
        Fraction(10**400),
        Decimal(1),
        (1, 2),
        ("any", 1),
        {1},
    ),
    *({1: 1}, {None: 1}, {("add", "delete"): 1}, {b"any": 1}, {"add": 1, 2: 1}),
]


@pytest.fixture(scope="module")
def stored():
    return {name: load_folds(FIXTURES / name) for name in BUDGETS}


def for_each_run(mutated):
    return st.one_of([st.tuples(st.just(name), mutated(each)) for name, each in BUDGETS.items()])


def ask(done, budget):
    run = done.runs[0]
    each_of(
        lambda: run[0].check(budget),
        lambda: run[0].interval(budget),
        lambda: run.noise.worst_case(0.9, budget),
        lambda: format_budget(budget),
        lambda: table(done, budgets=[budget]),
    )


def test_the_valid_budgets_are_read(stored):
    for name, budget in BUDGETS.items():
        assert parse_budget(format_budget(budget)) == budget
        assert table(stored[name], budgets=[budget])


def test_budgets_as_typed(fuzz, stored):
    texts = for_each_run(lambda budget: mutated_text(format_budget(budget), TOKENS))
    fuzz(texts, lambda drawn: ask(stored[drawn[0]], parse_budget(drawn[1])), examples=80)


def test_budgets_in_python(fuzz, stored):
    budgets = for_each_run(lambda budget: mutated_value(budget, [*KEYS, *OF_PYTHON]))
    fuzz(budgets, lambda drawn: ask(stored[drawn[0]], drawn[1]), examples=80)


def test_requirements(fuzz, stored):
    def mutated(budget):
        texts = (f"{format_budget(budget)}:{limit}" for limit in ("0.8", "80%"))
        return st.one_of([mutated_text(text, TOKENS) for text in texts])

    def gate(drawn):
        done = stored[drawn[0]]
        assert sentence(Requirement.parse(drawn[1]).verdict(done, False), done, False)

    fuzz(for_each_run(mutated), gate, examples=80)
