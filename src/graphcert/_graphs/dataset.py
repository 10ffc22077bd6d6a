"""A sequence of graphs, and its splits."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from graphcert._errors import GraphCertError, choices, probability, warn, whole_number
from graphcert._graphs import pyg
from graphcert._graphs.derived.detect import examined
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import column, factorize, ordered
from graphcert._graphs.molecules.repeats import first_equals
from graphcert._graphs.splitting import joined_groups, named_groups, strata, stratify
from graphcert._graphs.targets import EVERY_TARGET
from graphcert._types import Array, GraphsLike, Label
from graphcert._wording import counted


class Dataset(Sequence[Graph]):
    """A sequence of graphs that are all directed or all undirected.

    An integer index gives a `Graph`. A slice, a list of positions or a mask gives a `Dataset`.

    ```python
    from graphcert import Dataset, Graph

    data = Dataset(Graph(3, [(0, 1)], y=i % 2) for i in range(10))
    train, test = data.split(test=0.2, seed=0)

    assert test.classes == {0: 1, 1: 1}
    ```

    Args:
        graphs: `Graph`s, networkx graphs or PyG data, such as one of PyG's data sets.
        name: What results call the data set.
        splits: The positions of the graphs in each split, by name. The attribute maps each name to
            a `Dataset`. `load` fills it with the split that came with the files.
        notes: Sentences about the data. `load` says here what it merged or ignored.

    Raises:
        GraphCertError: An item is no graph, some graphs are directed and others are not, or a split
            holds something other than positions.
    """

    # As `load` returns it: the names of the molecules that could not be read, by their `rows`.
    _rejected: tuple[tuple[int, str | None], ...] = ()

    # Earlier releases let equal molecules part, and their runs must find their splits again.
    _joins_repeats = True

    # What an item stands for. This and the next four methods differ for a `NodeSet`.
    _noun = "graph"

    @property
    def _whole(self) -> "Dataset":
        """Its distinct graphs."""
        return self

    def _like(self, graphs: Iterable[Graph]) -> "Dataset":
        """The same, with these in place of `_whole`."""
        return Dataset(graphs, name=self.name)

    def _with(self, others: "Dataset") -> "Dataset":
        return Dataset([*self, *others], name=self.name)

    def _named_groups(self, name: str) -> Any:
        return named_groups(self, name)

    def __init__(
        self,
        graphs: Iterable[Any],
        *,
        name: str | None = None,
        splits: Mapping[str, Any] | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self._graphs = with_edge_features(_converted(graphs))
        if len({graph.directed for graph in self._graphs}) > 1:
            raise GraphCertError(
                "These graphs mix directed and undirected. Make them all one kind."
            )
        self.name = name
        self.notes = tuple(notes)
        try:
            self.splits: dict[str, Dataset] = {k: self[rows] for k, rows in (splits or {}).items()}
        except IndexError:
            raise GraphCertError(
                f"splits must map names to positions below {len(self):,}, as in "
                '{"train": [0, 1]}.'
            ) from None

    @property
    def directed(self) -> bool:
        """Whether the graphs are directed."""
        return any(graph.directed for graph in self._graphs[:1])

    @property
    def classes(self) -> dict[Label, int]:
        """The number of graphs in each class. Graphs whose `y` is unknown are left out."""
        counts = Counter(graph.y for graph in self._graphs if graph.y is not None)
        return {label: counts[label] for label in ordered(counts)}

    @property
    def rows(self) -> list[int | None]:
        """The data row of a table that each graph came from, counted from 0.

        Titles, headers, comments and empty rows do not count. Molecules that RDKit rejected do. For
        an edge table it is the graph's first row, and for other sources the graph's position there.
        The files of a folder count on from one another. A graph that `load` did not read has None.

        A graph keeps its row through slices, `split`, `task` and `replace`.
        """
        return [graph._row.number for graph in self]

    @property
    def tasks(self) -> list[str]:
        """The names of the graphs' targets."""
        return list(dict.fromkeys(name for graph in self for name in graph.targets))

    def task(self, name: str) -> "Dataset":
        """Take one of the targets as the graphs' `y`.

        Graphs keep their names. One without a name is called by its position here, such as `#7`.

        Args:
            name: One of `tasks`.

        Returns:
            The graphs for which that target is known, in the same `splits`.

        Raises:
            GraphCertError: No graph has that target.
        """
        if name not in (tasks := self.tasks):
            remedy = choices(name, tasks) if tasks else f"Load them with {EVERY_TARGET}."
            raise GraphCertError(f"These graphs have no target {name!r}. {remedy}")
        rows = self._rows_with(name)
        graphs = [self[row]._with_y(self[row].targets[name], f"#{row}") for row in rows]
        return self._in_place_of(rows, graphs)

    def _in_place_of(self, rows: Iterable[int], graphs: Iterable[Graph]) -> "Dataset":
        """These graphs alone, each in the splits of the one at its row."""
        place = {id(self[row]): i for i, row in enumerate(rows)}
        splits = {
            key: [place[id(graph)] for graph in part if id(graph) in place]
            for key, part in self.splits.items()
        }
        return Dataset(graphs, name=self.name, splits=splits, notes=self.notes)

    def _rows_with(self, target: str) -> list[int]:
        """The positions of the graphs that `task` keeps."""
        return [row for row, graph in enumerate(self) if graph.targets.get(target) is not None]

    def __len__(self) -> int:
        return len(self._graphs)

    def __iter__(self) -> Iterator[Graph]:
        return iter(self._graphs)

    @overload
    def __getitem__(self, index: int) -> Graph: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | Array) -> "Dataset": ...
    def __getitem__(self, index: Any) -> "Graph | Dataset":
        if isinstance(index, slice):
            return Dataset(self._graphs[index], name=self.name)
        if type(index) is int or np.ndim(index) == 0:
            return self._graphs[int(index.__index__())]
        rows: Any = np.arange(len(self))[column(index)] if len(index) else []
        return Dataset([self._graphs[row] for row in rows], name=self.name)

    def split(
        self, *, test: float = 0.2, validation: float = 0.0, groups: Any = None, seed: int = 0
    ) -> tuple["Dataset", ...]:
        """Draw a shuffled, stratified split.

        Classes are spread evenly over the parts. A real `y` is stratified by up to ten quantiles,
        and several targets by the rarest class that a graph has among them.

        Equal molecules from SMILES or SDF, stereochemistry apart, always stay in one part, and join
        their groups. Groups are dealt out by size and class. That is not the fixed scaffold split
        of MoleculeNet or OGB: to compare with OGB's figures, use `splits`.

        Args:
            test: The share of the graphs to test on.
            validation: The share to validate on. With 0 there is no such part.
            groups: Graphs of one group stay in one part. It is one of these:

                - `"scaffold"`, for molecules with the same Bemis-Murcko scaffold, stereochemistry
                  apart. Molecules without a ring share the empty scaffold. This needs the `chem`
                  extra, and SMILES or SDF: from the file, an OGB set's `mapping/`, a label table's
                  column `smiles`, or that attribute of PyG data. If the data has a column named
                  `scaffold`, that is used instead.
                - The name of a column or a graph attribute that was read, or of a graph-level
                  attribute of PyG data.
                - A value for each graph.
            seed: The same seed gives the same split.

        Returns:
            `(train, test)`, or with a validation share `(train, validation, test)`.

        Raises:
            GraphCertError: The shares leave nothing to train on, or a part would be empty. A
                graph's group is unknown: its cell is empty, there is no such column, or it is no
                molecule and so has no scaffold.

        Warns:
            GraphCertWarning: Some groups were joined, since they share a molecule.
        """
        shares = [probability(test, "test", strict=True), probability(validation, "validation")]
        if sum(shares) >= 1:
            raise GraphCertError("test and validation leave nothing to train on. Lower them.")
        shares = [1 - sum(shares), *[share for share in reversed(shares) if share]]
        group = self._kept_together(groups)
        random = np.random.default_rng(whole_number(seed, "seed"))
        ys, targets = [graph.y for graph in self], [graph.targets for graph in self]
        labels = strata(ys, targets, round(1 / min(shares)))
        part = stratify(labels, group, np.array(shares), random)
        parts = tuple(
            self[random.permutation(np.flatnonzero(part == i))] for i in range(len(shares))
        )
        if not all(parts):
            raise GraphCertError(
                f"{counted(len(self), self._noun)} in {counted(len(set(group)), 'group')} "
                f"{'is' if len(self) == 1 else 'are'} too few for that split: a part would be "
                f"empty. Use more {self._noun}s or larger shares.{self._about_repeats()}"
            )
        return parts

    def folds(
        self, k: int, *, groups: Any = None, seed: int = 0
    ) -> Iterator[tuple["Dataset", "Dataset"]]:
        """Draw folds for cross-validation, shuffled and stratified as by `split`.

        Args:
            k: The number of folds, 2 or more.
            groups: Graphs of one group stay in one fold. It is as for `split`.
            seed: The same seed gives the same folds.

        Returns:
            `(train, test)` for each fold. Every graph is in one test set.

        Raises:
            GraphCertError: There are fewer graphs or groups than folds, or a graph's group is
                unknown.

        Warns:
            GraphCertWarning: One group would fill over two folds, as the molecules without a ring
                can. Or some groups were joined, since they share a molecule.
        """
        k, random = whole_number(k, "k", 2), np.random.default_rng(whole_number(seed, "seed"))
        group = self._kept_together(groups)
        sizes = np.bincount(group)
        if len(sizes) < k:
            held, verb = counted(len(self), self._noun), "is" if len(self) == 1 else "are"
            if groups is not None or len(sizes) < len(self):
                held += f" in {counted(len(sizes), 'group')}"
            raise GraphCertError(
                f"{held} {verb} too few for {k:,} folds. Use fewer folds.{self._about_repeats()}"
            )
        if sizes.max() > 2 * len(self) / k:
            warn(
                f"One group holds {sizes.max():,} of the {len(self):,} {self._noun}s, so the "
                f"{k} folds differ much in size. Fewer folds would be more alike."
            )
        labels = strata([graph.y for graph in self], [graph.targets for graph in self], k)
        fold = stratify(labels, group, np.full(k, 1 / k), random)
        order = random.permutation(len(self))
        return ((self[order[fold[order] != i]], self[order[fold[order] == i]]) for i in range(k))

    def _first_equals(self) -> Array:
        """For each item, the first that is the same molecule. The nodes of one are no repeats."""
        joins = self._joins_repeats and self._whole is self
        return first_equals(self._graphs) if joins else np.arange(len(self))

    def _about_repeats(self) -> str:
        if len(set(self._first_equals())) == len(self):
            return ""
        return (
            " Equal molecules stay on one side, with their groups: keep one of each to part those."
        )

    def _kept_together(self, groups: Any) -> Array:
        own = self._group_codes(groups)
        joined = joined_groups(own, self._first_equals())
        if groups is not None and joined is not own:
            warn(
                f"Groups that share a molecule stay on one side, so the {own.max() + 1:,} groups "
                f"count as {joined.max() + 1:,}. To part them, keep each molecule in one group."
            )
        return joined

    def _group_codes(self, groups: Any) -> Array:
        if groups is None:
            return np.arange(len(self))
        if not isinstance(groups, Iterable):
            raise GraphCertError(
                f'groups is "scaffold", a column\'s name, or a value for each {self._noun}; '
                f"got {groups!r}."
            )
        values = column(self._named_groups(groups) if isinstance(groups, str) else groups)
        if len(values) != len(self):
            given, needed = counted(len(values), "value"), counted(len(self), self._noun)
            raise GraphCertError(f"groups has {given} for {needed}. Give one for each.")
        return factorize(values)[0]

    def __repr__(self) -> str:
        name = f"{self.name!r}, " if self.name else ""
        tasks, classes = self.tasks, self.classes
        about = f"tasks={tasks}" if tasks and not classes else f"classes={classes}"
        return f"Dataset({name}{counted(len(self), 'graph')}, {about})"


def as_dataset(graphs: GraphsLike, *, directed: bool = False, examine: bool = True) -> Dataset:
    """One graph or many, of any supported kind. `directed` settles it for PyG data alone, and
    `examine` whether what derives from its edges is marked at once."""
    return graphs if isinstance(graphs, Dataset) else Dataset(_converted(graphs, directed, examine))


def examined_dataset(graphs: GraphsLike, *, directed: bool = False) -> Dataset:
    """`as_dataset` for graphs that will get answers: what derives from their edges is marked."""
    given = as_dataset(graphs, directed=directed)
    return given._like(examined(given._whole))


def first_with_edge_features(graphs: Iterable[Graph]) -> Graph | None:
    return next((g for g in graphs if g.edge_features is not None and len(g.edges)), None)


def with_edge_features(graphs: Sequence[Graph]) -> tuple[Graph, ...]:
    """Edgeless graphs get no rows of the others' features: having none would tell them apart."""
    like = first_with_edge_features(graphs)
    if like is None or like.edge_features is None:
        return tuple(graphs)
    empty, vector = like.edge_features[:0], like.nodes._form.edge_vector
    return tuple(
        graph.replace(edge_features=empty)._in_form(graph.nodes._form._replace(edge_vector=vector))
        if graph.edge_features is None and not len(graph.edges)
        else graph
        for graph in graphs
    )


def is_networkx(value: object) -> bool:
    return any(kind.__module__ == "networkx.classes.graph" for kind in type(value).__mro__)


def _converted(
    graphs: GraphsLike, directed: bool = False, examine: bool = True
) -> tuple[Graph, ...]:
    if pyg.is_pyg_data(graphs):
        graphs = graphs.to_data_list() if hasattr(graphs, "to_data_list") else [graphs]
    elif isinstance(graphs, Graph) or is_networkx(graphs):
        graphs = [graphs]
    if isinstance(graphs, str | os.PathLike) or not (
        isinstance(graphs, Iterable) or hasattr(graphs, "__getitem__")
    ):
        raise GraphCertError(f"Expected graphs; got {graphs!r}. Read files with graphcert.load.")
    items: list[Any] = list(graphs)
    if all(isinstance(item, Graph) for item in items):
        return tuple(items)
    data = list(filter(pyg.is_pyg_data, items))
    raw = iter(pyg.from_pyg(data, directed or None, Graph, examine=examine))

    def convert(item: Any) -> Graph:
        if isinstance(item, Graph):
            return item
        if is_networkx(item):
            return Graph.from_networkx(item)
        if pyg.is_pyg_data(item):
            return next(raw)
        raise GraphCertError(
            f"A {type(item).__name__} is not a graph. Give Graphs, networkx graphs or PyG data; "
            "graphcert.load reads matrices and files, and molecules as in "
            'load(pandas.DataFrame({"smiles": ["CCO"]})).'
        )

    return tuple(map(convert, items))
