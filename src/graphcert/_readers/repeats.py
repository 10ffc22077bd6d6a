"""What `load` says of molecules that a data set has more than once.

A note counts the molecules that occur more than once, stereochemistry apart, and those whose labels
conflict. A split that came with the data is kept, with a warning if it parts equal molecules.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.repeats import first_equals
from graphcert._readers.reading import Reading
from graphcert._types import Label
from graphcert._wording import counted, some


def note_repeats(graphs: Sequence[Graph], splits: Sequence[str | None], reading: Reading) -> None:
    firsts = first_equals(graphs)
    equal: dict[int, list[int]] = {}
    for row in np.flatnonzero(np.bincount(firsts)[firsts] > 1).tolist():
        equal.setdefault(firsts[row], []).append(row)
    if not equal:
        return

    def named(groups: list[list[int]]) -> str:
        return some((" = ".join(graphs[r].name or f"#{r}" for r in rows[:2]) for rows in groups), 3)

    note = (
        f"Found {counted(len(equal), 'molecule')} more than once, stereochemistry apart, in "
        f"{sum(map(len, equal.values())):,} graphs. Splits and folds that are drawn keep equal "
        "molecules on one side."
    )
    if clashing := [rows for rows in equal.values() if _clash([graphs[row] for row in rows])]:
        note += f" The labels conflict for {len(clashing):,} of them: {named(clashing)}."
    reading.note(note)
    if parted := [rows for rows in equal.values() if _differ(splits[row] for row in rows)]:
        reading.warn(
            f"The splits that came with the data share {counted(len(parted), 'molecule')}, which "
            f"flatters a model: {named(parted)}. Keep each in one split, or draw folds."
        )


def _clash(graphs: list[Graph]) -> bool:
    names = {name for graph in graphs for name in graph.targets}
    return _differ(graph.y for graph in graphs) or any(
        _differ(graph.targets.get(name) for graph in graphs) for name in names
    )


def _differ(values: Iterable[Label]) -> bool:
    return len(set(values) - {None}) > 1
