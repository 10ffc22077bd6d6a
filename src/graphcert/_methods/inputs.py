"""What all three classifiers do to a graph before their model sees it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError, on_graph, warn
from graphcert._graphs.dataset import Dataset, as_dataset, examined_dataset
from graphcert._graphs.derived.anchors import paired
from graphcert._graphs.derived.marks import ALWAYS, ON_EDGES, ON_NODES, Derived, in_words, union
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._graphs.molecules.canonical import smiles_of
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._graphs.schema import Schema, converted
from graphcert._graphs.schema.fields import EDGE_FEATURES, LABELS, NAMING, NODE_IDS
from graphcert._methods.verification.molecules.inputs import refuse_data_beside_molecules
from graphcert._noise.molecules import only_edits
from graphcert._noise.noise import Noise
from graphcert._threats.features import (
    safe_to_flip,
    with_flippable_features,
    without_coded_labels,
)
from graphcert._threats.named_values import NamedValues
from graphcert._threats.nodes.edits import relabelled
from graphcert._threats.nodes.refusals import (
    NO_ANCHORS,
    reader_of_ids,
    refuse_anchored_graphs,
    refuse_mixed_kinds,
    refuse_positions_as_ids,
    refuse_unsettled_numbers,
)
from graphcert._types import Array, GraphsLike
from graphcert.models import _saving
from graphcert.models._model import Model


class PredictionInputs(NamedTuple):
    """The graphs as the classifier sees them, and the anchor of each."""

    graphs: Dataset
    anchors: list[Graph]
    # Whether the user gave anchors, or vouched for the graphs.
    are_anchored: bool
    # The classifier's, or else what its model makes of these graphs.
    schema: Schema


class InputGuard:
    """Holds a classifier's input to its schema, its anchors and its threat."""

    model: Model
    # The regions that budgets name.
    _regions: Noise
    # What certifying has settled, and the model's own schema then: training again starts afresh.
    _certified: tuple[Schema, Schema | None] | None = None
    # Whether its answers, and not just its budgets, depend on the regions and the node ids.
    _answers_by_regions = True
    _hashes_ids = False

    @property
    def _attacks_nodes(self) -> bool:
        """Whether its certificates may cover any change of a node."""
        return False

    @property
    def _hides_ids(self) -> bool:
        """From the model. Whether they shift when a node goes depends on how a graph is kept."""
        return self._attacks_nodes

    @property
    def _swaps_labels(self) -> bool:
        """Whether a request may have other labels than its anchor."""
        return False

    @property
    def _own_schema(self) -> Schema | None:
        own, then = self._certified or (None, None)
        return own if then is self.model._schema else None

    @property
    def _schema(self) -> Schema | None:
        return self._own_schema or self.model._schema

    def _adopt(self, schema: Schema | None) -> None:
        if schema is not None and schema.certified:
            self._certified = schema, self.model._schema

    def _schema_for(self, graphs: Dataset) -> Schema:
        """The one that certifying these graphs, as it sees them, would settle."""
        whole, own = graphs._whole, self._own_schema
        derived = union(graph._origin.derived for graph in whole) & ALWAYS
        if own is not None and self._regions._threat.of_molecules:
            return own  # It tells how a graph is made of a molecule, and so never changes.
        if own is not None:
            return replace(own, derived=own.derived | derived)
        found, spellings = Schema.of(whole), self._named_values.spellings_in(whole)
        if (trained := self.model._schema) is not None:
            first, then = trained.vocabulary, found.vocabulary
            columns = (first if first.node_labels else then)._replace(
                edge_labels=first.edge_labels or then.edge_labels
            )
            names = found.feature_names or trained.feature_names
            found = replace(trained, directed=found.directed, types=found.types, vocabulary=columns)
            found = replace(found, feature_names=names)
        return replace(found, certified=True, derived=derived, spellings=spellings)

    @property
    def _named_values(self) -> NamedValues:
        return NamedValues(self._regions._threat)

    @property
    def _is_exact(self) -> bool:
        """Whether the user's own code sees the arrays, and so their types."""
        return not _saving.is_built_in(self.model) or self._named_values.has_functions

    def _given(self, graphs: GraphsLike, directed: bool | None = None) -> Dataset:
        """PyG data cannot say that it is directed, once an attacker has made it symmetric."""
        if self.model.takes_molecules and not self._regions._threat.of_molecules:
            raise only_edits(self.model)
        if directed is None:
            directed = self._schema is not None and self._schema.directed
        # An edit computes all data afresh, so none of it anchors.
        examine = not self._regions._threat.of_molecules
        given = as_dataset(graphs, directed=directed, examine=examine)
        if self._schema is None:
            self.model.refuse_flags_as_labels(given._whole)
        return given

    def _converted(
        self, graphs: Dataset, schema: Schema | None, exact: bool | None = None
    ) -> Dataset:
        if schema is None:
            return graphs
        own_labels = self._attacks_nodes or bool(self._regions._features)
        exact = self._is_exact if exact is None else exact
        return graphs._like(converted(graphs._whole, schema, exact=exact, own_labels=own_labels))

    def _like(self, train: Dataset, graphs: Dataset) -> Dataset:
        """The floor must learn from graphs in the form of those that it is scored on."""
        if self._regions._threat.of_molecules:
            return self._given(train)
        schema = self._schema_for(graphs)
        train = self._converted(train, schema, exact=False)
        ours, theirs = (
            {each.coarse() for each in own.types.get(LABELS, ())}
            for own in (schema, Schema.of(train))
        )
        if ours and theirs and ours.isdisjoint(theirs):
            raise GraphCertError(
                f"The baselines have {min(theirs)} for node_labels, and the graphs {min(ours)}, so "
                "the floor would learn nothing from them. Give both alike."
            )
        return train

    def _to_certify(self, graphs: GraphsLike) -> Dataset:
        given = self._given(graphs)
        seen = self._examined(given)
        _refuse_renumbered_labels(given._whole, seen._whole, self._named_values)
        seen = safe_to_flip(self._regions._features, seen)
        if self._attacks_nodes:
            refuse_anchored_graphs(seen)
            refuse_unsteady_data(self._regions, seen)
        return self._fitting(seen)

    def _examined(self, graphs: GraphsLike) -> Dataset:
        if self._regions._threat.of_molecules:
            return self._molecules(graphs)
        schema = self._schema
        seen = examined_dataset(self._converted(self._given(graphs), schema))
        # What was found in other graphs may not show in these.
        if schema is not None and schema.derived & ON_NODES:
            unmarked = (
                g if g._origin.derived & ON_NODES else g._marked(Derived.NODE_DATA)
                for g in seen._whole
            )
            seen = seen._like(unmarked)
        if schema is not None and schema.derived & Derived.WEIGHTS:
            seen = seen._like(graph._marked(Derived.WEIGHTS) for graph in seen._whole)
        return seen

    def _fitting(self, seen: Dataset) -> Dataset:
        """From `_examined`, as the model gets them."""
        if self._regions._threat.of_molecules:
            return seen
        seen = without_traces(seen) if self._attacks_nodes else seen
        if (own := self._own_schema) is not None:
            self._check(seen, own)
            return seen
        if (trained := self.model._schema) is not None:
            trained.check(seen._whole, self.model.reads, exact=False)
        named = self._named_values
        named.check(seen._whole, named.spellings_in(seen._whole))
        return self._converted(seen, Schema.of(seen._whole)) if self._is_exact else seen

    def _to_predict(
        self, graphs: GraphsLike, anchors: GraphsLike | None, trusted: bool
    ) -> PredictionInputs:
        """It changes nothing, so no request affects another."""
        if anchors is not None and trusted:
            raise GraphCertError("trusted=True makes each graph its own anchor. Leave anchors out.")
        if anchors is not None and self._attacks_nodes:
            raise GraphCertError(NO_ANCHORS)
        if self._regions._threat.of_molecules:
            if anchors is not None:
                raise GraphCertError("Nothing is anchored against edits. Leave anchors out.")
            seen = self._molecules(graphs)
            return PredictionInputs(seen, list(seen), True, self._schema_for(seen))
        schema = self._schema
        if anchors is None:
            seen = self._converted(self._given(graphs)._whole, schema)
            if not trusted:
                seen = seen if schema else examined_dataset(seen)
                self._refuse_unanchored(union(graph._origin.derived for graph in seen) & ALWAYS)
            seen = self._without_traces(seen)
            trusted_graphs = list(seen)
        else:
            seen, trusted_graphs = self._anchored(graphs, anchors)
        if schema is not None:
            self._check(seen, schema)
            schema.check_edge_values(seen)
        elif self._answers_by_regions:
            self._named_values.check(seen, {})
            if self._attacks_nodes and self._is_exact:
                refuse_unsettled_numbers(seen)
        return PredictionInputs(
            seen, trusted_graphs, trusted or anchors is not None, schema or Schema.of(seen)
        )

    def _without_traces(self, graphs: Dataset) -> Dataset:
        if self._attacks_nodes:
            refuse_unsteady_data(self._regions, graphs)
            graphs = without_traces(graphs)
        return (
            graphs._like(map(without_coded_labels, graphs)) if self._regions._features else graphs
        )

    def _anchored(self, graphs: GraphsLike, anchors: GraphsLike) -> tuple[Dataset, list[Graph]]:
        schema, flippable = self._schema, self._regions._features
        trusted = self._examined(anchors)
        trusted = safe_to_flip(flippable, trusted)
        given = self._given(graphs, trusted.directed)._whole
        # Its node data is compared with the anchor's, in the precision that it has.
        given = self._converted(given, schema or Schema.of(trusted), exact=False)
        given = self._without_traces(given)
        pairs = paired(given, trusted, self._merged if flippable or self._swaps_labels else None)
        restored = self._converted(given._like(graph for graph, _ in pairs), schema)
        return restored, [anchor for _, anchor in pairs]

    def _merged(self, anchor: Graph, graph: Graph, places: Array) -> Graph:
        """The anchor, with what an attacker may change of the graph's node data."""
        if (flippable := self._regions._features) and graph.node_features is not None:
            anchor = with_flippable_features(flippable, anchor, graph.node_features, places)
        return with_swapped_labels(anchor, graph, places) if self._swaps_labels else anchor

    def _check(self, graphs: Dataset, schema: Schema) -> None:
        model, named = self.model.settled(schema), self._named_values

        def reads(field: str) -> bool:
            if field == EDGE_FEATURES and field in schema.types and not schema.reads_edge_features:
                return False
            by_model = model.reads(field) and not (field in (NODE_IDS, NAMING) and self._hides_ids)
            # Training knows nothing of data that only the regions read.
            by_rule = named.reads(field) and (schema.certified or field in schema.types)
            return by_model or by_rule or (field == NAMING and self._hashes_ids)

        schema.check(graphs._whole, reads, self._is_exact)
        named.check(graphs._whole, schema.spellings)

    def _refuse_unanchored(self, derived: Derived) -> None:
        if (schema := self._schema) is not None:
            # Flips could make a graph look as if its data came from its edges.
            derived = derived & ~(Derived.NODE_DATA | ON_EDGES) | schema.derived
            # The schema settles these, whatever the edges are.
            derived &= ~(Derived.DIRECTION | Derived.EDGE_COLUMNS)
        causes = in_words(derived)
        if self._answers_by_regions and self._regions.anchored:
            causes.append("its regions")
        elif causes and schema is not None and not schema.derived & derived:
            raise GraphCertError(
                "These graphs are anchored, though the classifier's own were not, as these come "
                f"from their edges: {'; '.join(causes)}. Read them in that way, or give the "
                "trusted graphs as anchors= (--anchors). Give trusted=True (--trusted) only if no "
                "attacker could reach them."
            )
        if causes:
            raise GraphCertError(
                f"This classifier is anchored, as these come from the edges: {'; '.join(causes)}. "
                "Its certificates hold only if it takes them from the trusted graphs. Give those "
                "as anchors= (--anchors); or, if these graphs are the trusted ones, trusted=True "
                "(--trusted)."
            )

    def _molecules(self, graphs: GraphsLike) -> Dataset:
        """The model gets what is made afresh of their SMILES, and so no anchor is needed."""
        smiles_of(given := self._given(graphs))
        if not self.model.takes_molecules and self._own_schema is None:
            schema = self._schema_for(given)
            refuse_data_beside_molecules(given, MoleculeForm.of(schema), self.model.settled(schema))
            if (trained := self.model._schema) is not None:
                trained.check(given, self.model.reads, exact=False)
        return given


def _refuse_renumbered_labels(given: Dataset, seen: Dataset, named: NamedValues) -> None:
    """A region would cover other nodes than its author meant."""
    for index, (before, after) in enumerate(zip(given, seen, strict=True)):
        own, theirs = before.node_labels, after.node_labels
        if own is None or theirs is None or own is theirs or own.dtype.kind not in "iuf":
            continue
        # A cast to another precision numbers nothing anew.
        is_same = np.array_equal(own.astype(theirs.dtype), theirs, equal_nan=True)
        if not is_same and named.may_name_labels(after):
            raise GraphCertError(
                f"{on_graph(index, before.name)}: its label {own[0]} is the classifier's "
                f"{theirs[0]}, since a TU file and PyG's Data of it number them differently, so "
                "it is unclear which labels the regions mean. Give the graphs in the form that "
                "the classifier first had, and name the labels as that form does."
            )


def refuse_unsteady_data(regions: Noise, graphs: Dataset) -> None:
    """Both when certifying and when predicting, since either graph may be the mixed one."""
    refuse_positions_as_ids(regions._threat, graphs._whole)
    refuse_mixed_kinds(graphs._whole, with_ids=bool(reader_of_ids(regions._threat)))


def without_traces(graphs: Dataset) -> Dataset:
    """One node could make or unmake a one-hot `x`, and so the labels of all the others."""
    if not any(graph._origin.coded for graph in graphs._whole):
        return graphs
    warn(
        "A one-hot x also gives node labels, but only while no attacked node spoils it. Models and "
        "rules get no labels here. To keep them, give them as data of their own, with "
        "graph.replace(node_labels=graph.node_labels)."
    )
    return graphs._like(map(without_coded_labels, graphs._whole))


def with_swapped_labels(anchor: Graph, graph: Graph, places: Array) -> Graph:
    """The anchor, with the labels of the graph, whose node i is the anchor's `places[i]`."""
    if graph.node_labels is None or anchor.node_labels is None:
        return anchor
    labels = dict(zip(places.tolist(), map(plain, graph.node_labels), strict=True))
    return anchor._with_nodes(relabelled(anchor, labels))
