"""Made-up graphs that fit a schema. A saved file asks a user's model about these, since it must
hold no graph of the user's."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import column, factorize
from graphcert._graphs.schema import Schema, fields
from graphcert._graphs.schema.fields import EDGE_FEATURES, FEATURES, LABELS, NODE_IDS, Type
from graphcert._noise.molecules import Molecules
from graphcert._noise.samples import Samples, unperturbed
from graphcert._types import Array, Label
from graphcert.models._checks.probes import graphs_to_try

# Graphs on one set of nodes, from none of its edges to all.
_WIDTH = 16
_MOST_VALUES, _MOST_EDGES, _MOST_CELLS = 16, 1 << 20, 1 << 28
# A value that so many graphs have, or so many nodes or edges of a single graph, names nobody.
_SHARED_BY_GRAPHS, _SHARED_WITHIN = 5, 20
_ENTRIES_PER_ROW, _CELLS_PER_NODE = 8, 16
# Canonical SMILES of well-known substances, from small to large.
_MOLECULES = (
    "CCO",
    "NCC(=O)O",
    "ClC(Cl)Cl",
    "CCCCCCCC",
    "c1ccncc1",
    "O=[N+]([O-])c1ccccc1",
    "Nc1ccc(S(N)(=O)=O)cc1",
    "OCC1OC(O)C(O)C(O)C1O",
    "CC(=O)Oc1ccccc1C(=O)O",
    "Cn1c(=O)c2c(ncn2C)n(C)c1=O",
    "CC(C)Cc1ccc(C(C)C(=O)O)cc1",
    "c1ccc2cc3ccccc3cc2c1",
    "CN1C(=O)CN=C(c2ccccc2)c2cc(Cl)ccc21",
    "CNCCC(Oc1ccc(C(F)(F)F)cc1)c1ccccc1",
    "CC1(C)SC2C(NC(=O)Cc3ccccc3)C(=O)N2C1C(=O)O",
    "CC12CCC(=O)C=C1CCC1C2CCC2(C)C(O)CCC12",
)


class Outline(NamedTuple):
    """All that made-up graphs take from real ones, beside the schema."""

    # Typical numbers of nodes, and of edges for each node.
    sizes: tuple[int, ...]
    degree: int
    # The commonest node labels, and rows of edge features.
    labels: tuple[Label, ...] = ()
    edge_rows: tuple[Label, ...] = ()

    @classmethod
    def of(cls, graphs: Dataset) -> Self:
        some = [graphs[index] for index in graphs_to_try(graphs)]
        nodes, edges = sum(g.num_nodes for g in some), sum(len(g.edges) for g in some)
        least = _SHARED_WITHIN if len(graphs) == 1 else _SHARED_BY_GRAPHS
        return cls(
            tuple(dict.fromkeys(max(1, graph.num_nodes) for graph in some[:3])),
            max(1, round(edges / max(1, nodes))),
            _shared([graph.node_labels for graph in some], least),
            _shared([graph.edge_features for graph in some], least),
        )

    def blocks(self, schema: Schema) -> list[Samples]:
        """Stored answers depend on every draw here, so the generator is NumPy's frozen one."""
        # A file is anyone's, and a few bytes of it can ask for any number of fields.
        if sum(self._cells(size, schema) for size in self.sizes) > _MOST_CELLS:
            raise ValueError("its graphs are too large to make up")
        random = np.random.RandomState(0)
        return [self._block(size, schema, random) for size in self.sizes]

    @property
    def _common(self) -> dict[str, tuple[Label, ...]]:
        return {LABELS: self.labels, EDGE_FEATURES: self.edge_rows}

    def _edges(self, n: int) -> int:
        return min(3 * self.degree * n, _MOST_EDGES)

    def _cells(self, n: int, schema: Schema) -> int:
        """About as many numbers as a graph of so many nodes takes."""
        cells = n * _CELLS_PER_NODE
        for name, own in _types_in(schema).items():
            width = 4 * _ENTRIES_PER_ROW if own.sparse else math.prod(own.shape)
            width = max([1, width, *(len(str(each)) for each in self._common.get(name, ()))])
            cells += width * (self._edges(n) if name == EDGE_FEATURES else n)
        return cells

    def _block(self, n: int, schema: Schema, random: np.random.RandomState) -> Samples:
        ends = random.randint(n, size=(self._edges(n), 2), dtype=np.int64)
        ends = ends[ends[:, 0] != ends[:, 1]]
        edges = np.unique(ends if schema.directed else np.sort(ends), axis=0)
        data, shared = _types_in(schema), self._common
        arrays = {
            name: _values(own, len(edges) if name == EDGE_FEATURES else n, shared.get(name), random)
            for name, own in data.items()
        }
        if (coded := data.get(LABELS)) and coded.kind == fields.ONE_HOT and FEATURES in arrays:
            hot = arrays[LABELS][:, None] == np.arange(coded.shape[0])
            arrays[FEATURES] = hot.astype(arrays[FEATURES].dtype)
        are_text = schema.types_of(NODE_IDS)[0].kind == fields.TEXT
        graph = Graph(
            n,
            edges,
            directed=schema.directed,
            node_ids=np.arange(n).astype(str) if are_text else None,
            node_labels=arrays.pop(LABELS, None),
            node_features=arrays.pop(FEATURES, None),
            edge_features=arrays.pop(EDGE_FEATURES, None),
            node_attrs={name.removeprefix(fields.ATTRS): own for name, own in arrays.items()},
        )
        return _thinned(graph._in_form(schema.form), random)


def known_molecules() -> list[Samples]:
    return [Molecules(_MOLECULES)]


def _types_in(schema: Schema) -> dict[str, Type]:
    """One for each field that holds data, in the order of their names."""
    names = sorted(schema.types.keys() - {NODE_IDS, fields.NAMING})
    known = {name: [own for own in schema.types[name] if own != fields.MISSING] for name in names}
    return {name: types[0] for name, types in known.items() if types}


def _shared(arrays: Iterable[Array | None], least: int) -> tuple[Label, ...]:
    counts: Counter[Label] = Counter()
    listed = [each for each in arrays if each is not None]
    for values in listed:
        codes, distinct = factorize(values[:1_000])
        times = np.bincount(codes).tolist() if least == _SHARED_WITHIN else [1] * len(distinct)
        counts.update(dict(zip(distinct, times, strict=True)))
    common = (value for value, count in counts.most_common(_MOST_VALUES) if count >= least)
    return tuple(value for value in common if _is_plain(value))


def _is_plain(value: Label) -> bool:
    parts = value if isinstance(value, tuple) else [value]
    return all(isinstance(part, str | int | float) and part == part for part in parts)


def _values(
    own: Type, count: int, shared: tuple[Label, ...] | None, random: np.random.RandomState
) -> Any:
    shape = (count, *own.shape)
    if own.kind == fields.ONE_HOT:
        return random.randint(own.shape[0], size=count, dtype=np.int64)
    if shared:
        rows = np.array(shared, own.dtype) if own.dtype else column(shared)
        return rows[random.randint(len(rows), size=count, dtype=np.int64)]
    if own.sparse:
        from scipy.sparse import coo_array

        at = random.randint(shape[1], size=count * _ENTRIES_PER_ROW, dtype=np.int64)
        places = np.arange(len(at)) // _ENTRIES_PER_ROW, at
        return (coo_array((np.ones(len(at)), places), shape).tocsr() > 0).astype(own.dtype)
    drawn = random.random_sample(shape)
    if own.kind == fields.TEXT:
        return np.where(drawn < 0.5, "a", "b")
    # 0 and 1 are indices into any embedding.
    return (drawn if "float" in (own.dtype or "") else drawn < 0.5).astype(own.dtype or np.int64)


def _thinned(graph: Graph, random: np.random.RandomState) -> Samples:
    whole = unperturbed(graph)
    kept = random.random_sample((len(graph.edges), _WIDTH)) < np.linspace(0, 1, _WIDTH) ** 1.5
    lanes = (kept.astype(np.uint64) << np.arange(_WIDTH, dtype=np.uint64)).sum(axis=1)
    tiles = whole._tiles._replace(lanes=lanes)
    return Samples(graph.nodes, graph.directed, _WIDTH, tiles, graph.edge_features)
