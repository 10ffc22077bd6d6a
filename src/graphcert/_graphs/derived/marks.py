"""The parts of a graph that may derive from its edges.

An attacker's flips would change whatever derives from a graph's edges, and no noise hides it. A
certificate that rests on such a thing is **anchored**. It holds for the classifier that takes those
things from the trusted graph, and only the edges from its input. It does not hold for a classifier
that computes them from whatever graph it is given. The printed results and the report say what a
certificate is anchored by.

These always anchor a certificate:

- **Regions** with the rules `existing_edges`, `ring_edges` or `anchored`. To avoid it, use rules on
  node data.
- **The nodes and their order**, where they come from the edges:
    - An edge list, or a file like one, without a node table. A node table does not help if its
      header, its column of ids, or which graphs share it had to be told from the edges. To avoid
      it, give `nodes=` a table with a column `id`.
    - A networkx graph in which some node has no data. To avoid it, call
      `Graph.from_networkx(graph, anchored=False)`.
    - PyG data without `x` or `num_nodes`. To avoid it, set `num_nodes`.
    - Molecules that were read with `hydrogens=True`.
- **Being directed**, where that was told from a matrix or PyG data that is not symmetric. To avoid
  it, give `directed=True`.
- **Node data** that was declared with `anchored=True` or `bond_derived=True`, or that was
  [found](#what-is-detected) to show the edges. To avoid it, compute that data on each sample.
- **Normalised edge weights**, as from `GCNNorm`, `GDC` or a Laplacian. To avoid it, normalise in
  the model, or with the `transform` of `models.PyG`.

These anchor a certificate only if the model can read them:

- **Other edge features.** To avoid it, give `models.PyG` either `edge_features=False` or a function
  of the pair. The cases are:
    - Bond types. Deleting one bond of benzene changes the types of the other five.
    - Lengths that were scaled by the longest.
    - Having edge features at all, where every edge may be deleted and a file without edges could
      not say that it has them.
    - Without noise, having no edge features, where no graph has an edge or other graphs have some.
- **Graph-level attributes of PyG data**, since nothing tells a temperature from a count of rings.
  To avoid it, put what no edge affects on the nodes.

A graph keeps these marks through `replace`, `to_pyg` and `to_networkx`.
`graph.replace(anchored=False)` gives your word in place of a reader's.
"""

from collections.abc import Iterable, Mapping
from enum import Flag, auto
from functools import reduce
from operator import or_
from typing import Any, NamedTuple


class Derived(Flag):
    NOTHING = 0
    # Which nodes there are, and their order.
    NODES = auto()
    # Whether the graph is directed.
    DIRECTION = auto()
    # Node data, as `anchored=True` says. Stored runs' fingerprints cover this mark alone.
    DECLARED = auto()
    # Node data that was found to show the edges.
    NODE_DATA = auto()
    # Edge features that were found to show the degrees.
    WEIGHTS = auto()
    # Edge features that depend on other edges, as aromaticity does.
    EDGE_DATA = auto()
    # That there are edge features at all: a file without edges cannot say so.
    EDGE_COLUMNS = auto()
    # Graph-level attributes. Nothing tells a temperature from a count of rings.
    GRAPH_DATA = auto()


# These anchor every certificate of a graph; the others only where the model reads them.
ALWAYS = Derived.NODES | Derived.DIRECTION | Derived.DECLARED | Derived.NODE_DATA | Derived.WEIGHTS
ON_NODES = Derived.DECLARED | Derived.NODE_DATA
ON_EDGES = Derived.WEIGHTS | Derived.EDGE_DATA

# The graph attribute in which marks travel through networkx, PyG and their files.
ATTRIBUTE = "from_edges"
# PyG has no ids, so there an anchored graph keeps them under this name.
IDS = "anchored_ids"

_WORDS = {
    Derived.NODES: "the nodes and their order (a node table whose ids are headed id fixes them, in "
    "PyG num_nodes, and for networkx Graph.from_networkx(graph, anchored=False))",
    Derived.DIRECTION: "being directed (directed=True fixes that)",
    ON_NODES: "node data",
    ON_EDGES | Derived.EDGE_COLUMNS: "edge features, such as bond types or normalised weights",
    Derived.GRAPH_DATA: "graph-level attributes that the model or its transform reads (delete "
    "from the data those that it does not need)",
}


class Vocabulary(NamedTuple):
    """What a reader knows of a whole data set, and one graph cannot show."""

    # The labels that PyG's TU reader gives a one-hot column each.
    node_labels: range | None = None
    edge_labels: range | None = None
    # All the features that an edge can have.
    edge_values: tuple[tuple[float, ...], ...] | None = None
    # Whether no reader told the node labels, so that higher ones may have columns too.
    open_ended: bool = False


class Origin(NamedTuple):
    """What is known of where a graph came from."""

    derived: Derived = Derived.NOTHING
    # The rows of an edge list that were guessed to be a header or a title.
    skipped: tuple[tuple[str, str], ...] = ()
    # The ids that its nodes had before they became positions in PyG data.
    ids: tuple[Any, ...] | None = None
    # Whether ids that count from 0 are ids all the same, as networkx's are, and no positions.
    keyed: bool = False
    # The PyG `Data` that it was made from. No model is given it as a sample.
    data: Any = None
    # Whether its node labels were read from a one-hot `x`.
    coded: bool = False
    # The width of a one-hot `x` whose columns its labels number, if they are data of their own.
    columns: int | None = None
    vocabulary: Vocabulary = Vocabulary()
    # Whether its node labels are no longer those that were read.
    relabelled: bool = False
    # The heading of each column of node features, if they came from a table.
    feature_names: tuple[str, ...] | None = None
    # Whether those were lists of indices, so that there may be more columns than they show.
    open_ended: bool = False

    def marked(self, derived: Derived) -> "Origin":
        return self._replace(derived=self.derived | derived)

    def cleared(self, derived: Derived) -> "Origin":
        return self._replace(derived=self.derived & ~derived)


def union(marks: Iterable[Derived]) -> Derived:
    return Derived(reduce(or_, (each._value_ for each in marks), 0))  # Operators on flags are slow.


def names(derived: Derived) -> list[str]:
    return [str(mark.name).lower() for mark in derived]


def named(words: Iterable[str]) -> Derived:
    given = set(words)
    return Derived(sum(mark.value for mark in Derived if str(mark.name).lower() in given))


def in_words(derived: Derived) -> list[str]:
    return [words for marks, words in _WORDS.items() if marks & derived]


def as_attributes(derived: Derived) -> dict[str, Any]:
    """Graph attributes that keep the marks in another library's graph."""
    finer = " ".join(names(derived & ~Derived.EDGE_COLUMNS))
    about = {"anchored": bool(derived & ALWAYS), ATTRIBUTE: "" if finer == "declared" else finer}
    return {key: value for key, value in about.items() if value}


def from_attributes(anchored: bool, about: Mapping[str, Any]) -> Derived:
    derived = named(str(about[ATTRIBUTE]).split() if ATTRIBUTE in about else ())
    return derived | Derived.DECLARED if anchored and not derived & ALWAYS else derived
