"""The threat that regions describe: flips of edges, then of features, then attacks on nodes.
Edits of molecules take the place of all those."""

from collections.abc import Sequence
from typing import TypeAlias, cast

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._graphs.nodes import FeaturesVaryError, VaryingNodes
from graphcert._threats.budget import Budget, Sizes, format_budget
from graphcert._threats.features import (
    FeatureFlips,
    FeatureRegion,
    refuse_repeated_features,
    without_coded_labels,
)
from graphcert._threats.molecules.edit import MoleculeEdit
from graphcert._threats.molecules.threat import MoleculeEditing, MoleculeEdits
from graphcert._threats.nodes.edits import NodeEdit, edited
from graphcert._threats.nodes.threat import NodeAttacks, NodeRegion
from graphcert._threats.pairs.flips import DIRECTIONS, EdgeFlips, any_outside
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Listing
from graphcert._threats.threat import Capacity, Threat
from graphcert._wording import option

AnyRegion: TypeAlias = Region | FeatureRegion | NodeRegion | MoleculeEdits
Edit: TypeAlias = NodeEdit | MoleculeEdit


class RegionThreat(Threat):
    """Edges can always be flipped. Any other component takes part only if it has a region."""

    def __init__(self, regions: Sequence[AnyRegion]) -> None:
        self.regions = tuple(region for region in regions if isinstance(region, Region))
        self.features = [region for region in regions if isinstance(region, FeatureRegion)]
        self.nodes = [region for region in regions if isinstance(region, NodeRegion)]
        self.edge_flips = EdgeFlips(self.regions)
        self.feature_flips = FeatureFlips(self.features, self.edge_flips.axes.stop)
        self.node_attacks = NodeAttacks(self.nodes, self.feature_flips.axes.stop)
        self.molecules = [region for region in regions if isinstance(region, MoleculeEdits)]
        self.molecule_edits = MoleculeEditing(self.molecules, self.node_attacks.axes.stop)
        others = (self.feature_flips, self.node_attacks, self.molecule_edits)
        super().__init__(self.edge_flips, *(each for each in others if each.axes))
        if 0 < len(self.molecules) < len(regions):
            raise GraphCertError(
                "MoleculeEdits go with no other kind of region: after a flip, a graph has no "
                "SMILES to edit. Make a classifier for each threat."
            )
        if self.molecules:
            self.of_molecules, self.main_key, self.step = True, self.molecules[0].name, "edit"

    def check_budget(self, budget: Budget) -> None:
        if self.molecules and not self.reached(budget).isdisjoint(self.edge_flips.axes):
            raise GraphCertError(
                f"{format_budget(budget)} counts flips of edges, and this threat is edits of "
                f"molecules. Name those, as in {option('budget', {self.main_key: 1})}."
            )
        super().check_budget(budget)

    def layout(self, anchor: Graph) -> Layout:
        """Where the regions of pairs lie."""
        if not self.features:
            return Layout(self.regions, anchor)
        anchor = without_coded_labels(anchor)
        try:
            return Layout(self.regions, anchor._with_nodes(VaryingNodes.of(anchor.nodes, None)))
        except FeaturesVaryError:
            raise GraphCertError(
                "A pair rule reads the node features, which an attacker may flip, so the regions "
                "could move and the certificate would be false. Store what the rule needs as a "
                "node attribute that no attacker can change, and read that."
            ) from None

    def refuse_leaked_features(self, graphs: Sequence[Graph]) -> None:
        """Where a rule reads the features that can be flipped, or other data repeats them."""
        rules = (rule for region in self.regions for rule in region.pairs.leaves())
        if self.features and any(isinstance(rule, Listing) for rule in rules):
            for graph in graphs:
                self.layout(graph)
        refuse_repeated_features(self.features, graphs)

    def sizes(self, graph: Graph) -> Sizes:
        return self.sizes_in(self.layout(graph), graph)

    def sizes_in(self, layout: Layout, graph: Graph) -> Sizes:
        return self.sizes_after(layout.sizes(graph), graph)

    def sizes_after(self, of_pairs: Sizes, graph: Graph) -> Sizes:
        """On all axes, where those of the pairs are known."""
        return of_pairs + tuple(size for each in self.components[1:] for size in each.sizes(graph))

    def spending(self, graph: Graph, edits: Sequence[NodeEdit]) -> list[int]:
        """The number of these edits on each axis. Raises ValueError for one that is on none."""
        return [0] * self.node_attacks.first + self.node_attacks.spending(graph, edits)

    def sole_split(self, capacities: Sequence[Capacity]) -> list[str] | None:
        if len(self.components) > 1 or len(self.regions) > 1 or any_outside(capacities):
            return None
        return list(DIRECTIONS)


def after_edits(graph: Graph, edits: Sequence[Edit]) -> Graph:
    """They are all of nodes, or all of a molecule."""
    if edits and isinstance(last := edits[-1], MoleculeEdit):
        return MoleculeForm.like(graph).graph(last.smiles, like=graph)
    return edited(graph, cast(Sequence[NodeEdit], edits))
