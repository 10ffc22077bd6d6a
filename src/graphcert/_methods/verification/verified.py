"""The model itself as the classifier."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from graphcert._engine.engine import ModelSetup
from graphcert._errors import GraphCertError, whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._graphs.schema import Schema
from graphcert._graphs.schema.fields import FEATURES
from graphcert._methods.base import Training
from graphcert._methods.certifier import Certifier
from graphcert._methods.inputs import refuse_unsteady_data
from graphcert._methods.noiseless import (
    Noiseless,
    Regions,
    as_regions,
    usual_region,
    without_edge_features,
)
from graphcert._methods.verification.edge_values import listed_edge_values
from graphcert._methods.verification.molecules.verifying import VerifyingEdits
from graphcert._methods.verification.training import train, trains_against
from graphcert._methods.verification.verifying import Verifying
from graphcert._noise.molecules import only_edits
from graphcert._results.journal import Record
from graphcert._results.proofs.molecules import EditVerification
from graphcert._results.proofs.verification import Verification
from graphcert._results.run import Run
from graphcert._results.storage.values import noise_from
from graphcert._tasks.node_class import task_of
from graphcert._tasks.task import Task
from graphcert._threats import support
from graphcert._threats.budget import Budget, format_budget, normalised
from graphcert._threats.features import as_flippable
from graphcert._threats.nodes.refusals import (
    refuse_anchored_graphs,
    refuse_labels_after_removals,
    refuse_repeated_labels,
)
from graphcert._threats.pairs.region import Region, unused_name
from graphcert._threats.threat import Scale
from graphcert._types import ExecutorLike, GraphsLike, Label, ModelLike, PathLike
from graphcert._wording import option
from graphcert.models._adapters.users_model import as_model
from graphcert.models._builtin import BuiltIn
from graphcert.models._model import Model, may_read_edge_features
from graphcert.models._saving import is_built_in

LIMIT = 1_000_000


class Verified(Noiseless):
    """A model as its own certified classifier: each answer is proven, broken or left open.

    Verification decides what the model itself answers on every graph within a budget. There is no
    noise, no loss of accuracy and no alpha, and a broken answer comes with a counterexample. The
    classifier is the model as it answers on one graph alone; for PyTorch, that is the module's own
    `forward`. Deploy `predict`.

    ```python
    import numpy as np

    from graphcert import Graph, Verified


    def has_three_edges(samples):
        return (np.diff(samples.offsets) >= 3).astype(int)


    path = Graph(4, [(0, 1), (1, 2), (2, 3)], y=1)
    verified = Verified(has_three_edges)
    check = verified.certify(path, budget=1)[0].check(1)
    assert check.verdict == "broken"
    assert verified.predict(check.counterexample) == [0]
    ```

    A model with floating-point scores is another function on another device, or with another build
    of its libraries. That can decide an exact tie, so deploy it as you certified it.

    Args:
        model: One of `graphcert.models`, a PyTorch Geometric module, or a function from `Samples`
            to labels or scores. It must be deterministic, and its answer on a graph must not depend
            on the other graphs in a call.
        regions: What a budget may name, as a list of regions or a `Noise`, whose probabilities are
            ignored. By default there is one region of all pairs, `all`; for a model of molecules,
            the default is `MoleculeEdits()`.
        classes: The labels of the model's score columns. They are needed unless the model knows
            them, or the graphs' labels are 0, 1, 2 and so on.

    Raises:
        GraphCertError: If `model` is not a model, `regions` are not regions, `classes` do not fit
            the model, or a model of molecules gets other regions than `MoleculeEdits`.

    **What each kind of region allows.**

    - A `Region` allows flips of edges.
    - A `FeatureRegion` allows flips of binary node features.
    - A `NodeRegion` allows removing nodes and swapping their labels. The model then gets no node
      ids. A node that is added, or changed at will, has endless variants: for those, use `Smoothed`
      or a partition by nodes.
    - `MoleculeEdits` allow edits that make other valid molecules, and go with no other kind. The
      model always gets the canonical molecule, with its features computed afresh.
    """

    _method_name, _answers_by_regions = Verification.name, False
    _use = support.VERIFICATION
    _to_certify_sooner = f"lower {option('budget')}, or set {option('seconds')}"

    def __init__(
        self, model: ModelLike, regions: Regions = None, *, classes: Iterable[Label] | None = None
    ) -> None:
        named = as_regions(regions, usual_region(model := as_model(model)))
        super().__init__(model, named._without_noise(), classes)
        if model.takes_molecules and not named._threat.of_molecules:
            raise only_edits(model)
        support.require(self._use, None, self._regions._threat)

    def certify(
        self,
        graphs: GraphsLike,
        *,
        budget: Budget,
        limit: int = LIMIT,
        seconds: float | None = None,
        batched: bool | None = None,
        edge_values: ArrayLike | None = None,
        shading: bool = True,
        baselines: GraphsLike | None = None,
        workers: int | None = None,
        executor: ExecutorLike | None = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
    ) -> Run:
        """Prove a budget on each graph, or break it with a counterexample, or leave it open.

        The search goes from few flips to many, and ends with the first number of flips that changes
        the answer. So a radius is exact unless the search ran out. Additions and deletions get
        separate verdicts. The run answers the budget that it was given and those within it.

        Args:
            graphs: One graph or many. They need labels only for the figures.
            budget: The attack to decide, such as `1` or `{"delete": 3}`. See
                [`Certificate.certifies`][graphcert.Certificate.certifies].
            limit: The most variants to try for each graph or node. A branch of a search by bounds
                counts by the size of the neighbourhood that it reads. A budget that needs more is
                open, unless fewer flips break it. What `limit` leaves open is the same on every
                machine.
            seconds: The most time for each graph or node, after which it is open. The result then
                depends on the machine. By default there is no limit on time.
            batched: Whether to ask the model about many variants at once. By default that happens
                where it is seen to be safe, and the certificate says what it assumes. With `False`
                no certificate assumes anything of batches. `True` is your word that batches move
                scores only by rounding.
            edge_values: If the model reads edge features, the rows that an attacker can give to an
                added edge, up to 255 of them. By default those that the graphs' reader knows: the
                bond types of molecules, or the edge labels of a TU set.
            shading: Against edits of molecules, try every single edit, so that the counterexample
                is the worst one and the report can shade the atoms. With `False` the first edit
                that breaks a molecule ends its search.
            baselines: Training graphs, from which the floor is learnt. This option and those below
                are explained at [`Smoothed.certify`][graphcert.Smoothed.certify].
            workers: How many searches run at once. By default one for each core.
            executor: A Dask `Client` or a `concurrent.futures` executor to run them on.
            device: Where a PyTorch model runs. By default the CPU.
            out: A folder that stores the run as it goes. The same call again resumes it.
            progress: Whether to show progress. By default only on a terminal.

        Returns:
            A `Run` with a certificate for each graph. `certificate.check(budget)` gives a verdict,
            and `run.at_risk()` lists the graphs that are not proven.

        Raises:
            GraphCertError: If the budget or an option is not valid; if the budget adds nodes or
                changes them at will, or more than 10 of its keys overlap; if the model is seen to
                be random or to depend on its batch; and as for `Smoothed.certify`.

        Warns:
            GraphCertWarning: If the budget is left open on some graphs, with the reason; or if
                `edge_values` lacks a row that the graphs have.

        ## How far it reaches

        A molecule of 30 atoms has 435 single flips, 94,395 pairs of them and 13.6 million triples.
        Deletions alone, or flips in one region, are far fewer. A drug has about a hundred variants
        by one edit, thousands by two, and hundreds of thousands by three.

        An open budget has one of these obstacles, and `check(budget).reason` gives the remedy:

        - `limit` or `seconds`: the search reached that option.
        - `bound`: the model's bound does not prove the budget, and the variants are too many to
          try.
        - `rounding`: too many variants lie within rounding of a tie.
        - `features`: the model reads edge features, and there is no list of the possible ones.
        - `size`: the graph is too large to ask the model about each flip of a node feature.
        - `nan`: the model returned NaN on the graph or on a variant.
        - `empty`: the budget can remove every node, and the model fails on a graph without any.

        ## The ways

        `Verified` reads a module's traced operations, and picks a way by itself.
        `run.to_frame()["way"]` names it. The first use compiles for about a minute.

        - `bounds` decides nodes under flips, for `models.SGC`, `models.GCN` and modules of any
          depth whose layers sum, take the mean or normalise as a GCN does. They may have ReLU or
          leaky ReLU, linear layers, batch norm, residuals and a final softmax. It reaches about ten
          deletions, or two additions from anywhere. `models.Neighbours` and `models.Additive` have
          bounds of their own, for any budget of flips.
        - `local enumeration` decides nodes for any other traced layer, such as attention or a
          maximum, and under removed nodes and swapped labels. It reaches a few deletions, or one
          addition.
        - `tables` decides whole graphs under deletions alone, for a traced module that pools by
          sum, mean or maximum. With a linear head it reaches about five deletions in a molecule. It
          gives way to `enumeration` on dense graphs, past a degree of 32, for attention with
          another head, and where the bound on rounding is missing or too wide.
        - `enumeration` asks the model about every variant. It takes all else: a function, a module
          that is not traced, a module on a GPU or in another type than float32, values, and
          additions where the module reads edge features.

        The first two look only at a node's receptive field, so under deletions the size of the
        graph hardly matters. A module has no such field if it mixes rows otherwise than along
        edges, as a virtual node or a norm over the whole graph does.

        ## What is assumed of rounding

        A proof from traced operations is about the module's own `forward` in float32, and not about
        real numbers. Each operation has a bound on its rounding, which holds for any order of
        summing. A variant counts as safe, or as an attack, only if its lead is wider than that
        bound. Any other goes to `forward` on the whole graph. If too many do, the node is open. It
        is open too if the module computes on arcs, as attention does, and flips elsewhere could
        still round that variant otherwise. Every counterexample is confirmed by `forward`.

        The bounds take PyTorch's elementary functions, such as `exp` and `tanh`, to be right to 16
        or 32 units of roundoff. A few operations have no bound, such as layer norm, a GRU, and a
        softmax before the last step. Nodes are then enumerated locally, under the tolerance below.

        ## What is assumed of batches

        A model's scores can move a little when it gets many graphs at once. So by default:

        - A module that is decided from its operations, each with a bound on its rounding, assumes
          nothing. It is called only to confirm counterexamples and to settle ties.
        - A built-in other than `GCN` and `GIN` gets batches, which are exact. Nothing is assumed.
        - Otherwise those two, and a module whose operations are all seen to be continuous, get
          batches. Close calls, and two more variants of each batch, are asked again alone. The
          certificate assumes that a batch moves no score by more than 0.001 of the largest score
          (or of 1). A model that is seen to move more is refused.
        - A function that returns scores gets batches as long as the close calls, and 48 variants of
          each batch, have the very same scores alone. The certificate then assumes that batches are
          exact. After one difference, the graph starts again without batches.
        - A function that returns labels is asked about each variant alone. So is a module that
          sorts, compares or rounds, or has an operation that graphcert does not know. Nothing is
          assumed.

        With `batched=True` any model gets batches under the tolerance of 0.001, and the certificate
        says that it rests on your word. A module that sorts still gets one graph at a time.

        ## Edge features

        An attacker chooses the features of an added edge, and changes those of an edge by deleting
        it and adding it again, which is two flips. If the model reads them, each row of
        `edge_values` is tried, and `predict` afterwards refuses other rows. Without a list,
        additions can be broken but not proven. A function that never looks at the features needs no
        list.

        ## Flips of node features

        - For a built-in that reads no features, any number of their flips is proven without a
          search.
        - For `SGC`, `GCN` or a traced module of nodes, one flip is decided on the target's
          receptive field. One bound covers all the flips at a node there, and they are tried only
          where it fails. A module that aggregates rows of more than 512 features before its first
          linear layer, as `SAGEConv` does, gets no bound, and reaches `limit` in a large field.
        - Any other model is asked about every variant, and so are those models for two steps or
          more. A module gets batches, and the rest get one variant at a time. If no edge can be
          added, features beyond a known receptive field are skipped.

        For a node, a variant of the last kind counts against `limit` once more for about every
        1,000 nodes, edges and nonzero features of the graph. So on a large graph, a budget of two
        flips is either broken by one flip, or open.

        ## What a stored run gives away

        Share the folder of a verification only as you would share the data.

        - A run of graphs holds the edges of each broken graph, with the data that the model or a
          rule read.
        - A run of nodes holds every edge that a counterexample deletes, by the ids of its ends,
          whether or not they are targets. At ten deletions that can be over a third of the graph.
          Its report shows the counterexamples of the first ten nodes at risk, and may draw three on
          the whole graph if that has at most 60 nodes.
        - A run of molecules holds the SMILES of each broken molecule, and for values of all that
          have a variant. It resumes only under the same version of RDKit, which decides what is
          valid.
        """
        return self._certify(
            task_of(graphs),
            graphs,
            baselines=baselines,
            out=out,
            budget=budget,
            limit=limit,
            seconds=seconds,
            batched=batched,
            edge_values=edge_values,
            shading=shading,
            workers=workers,
            executor=executor,
            device=device,
            progress=progress,
        )[0]

    def _certifier(
        self,
        graphs: Dataset,
        budget: Budget | None = None,
        limit: int = LIMIT,
        batched: bool | None = None,
        edge_values: ArrayLike | None = None,
        seconds: float | None = None,
        shading: bool = True,
    ) -> Certifier:
        threat, limit = self._regions._threat, whole_number(limit, "limit")
        if budget is None:
            raise GraphCertError(
                f'Verification needs a budget, such as budget={{"{threat.main_key}": 1}}.'
            )
        batched = None if batched is None else bool(batched)
        if threat.of_molecules:
            if edge_values is not None:
                raise GraphCertError("An edit's bonds are computed afresh. Leave edge_values out.")
            asked = self._regions, normalised(budget), limit, batched, None, seconds
            return VerifyingEdits(EditVerification(*asked, shading=bool(shading)))
        needs_values = edge_values is not None or may_read_edge_features(self.model)
        method = Verification(
            self._regions,
            normalised(budget),
            limit,
            batched,
            listed_edge_values(edge_values, graphs._whole) if needs_values else None,
            seconds,
        )
        method.threat.check_shares(method.budget, map(Scale.of, graphs._whole))
        edits = method.threat.edits(method.budget)
        if "delete" in edits:
            self._refuse_unsafe_removals(graphs, method.budget)
        if "label" in edits:
            refuse_repeated_labels(self._regions._nodes, graphs._whole)
        threat.refuse_leaked_features(graphs._whole)
        verifying = Verifying(method)
        is_blind = is_built_in(self.model) and not self.model.reads(FEATURES)
        verifying.ignores_features = is_blind and bool(threat.features)
        verifying.without_edge_features = without_edge_features(graphs)
        return verifying

    def _predictor(self) -> Certifier:
        if self._regions._threat.of_molecules:
            return VerifyingEdits(EditVerification(self._regions, {}, 0))
        return Verifying(Verification(self._regions, {}, 0))

    def _aiming_at(self, budget: Budget, task: Task) -> dict[str, Any]:
        return {"budget": budget}

    def _answering(self, budgets: Sequence[Budget]) -> dict[str, Any]:
        """A run verifies one budget, and so answers those that lie within it."""
        asked = [normalised(each) for each in budgets] or [{self._regions._threat.main_key: 1}]
        for method in [Verification(self._regions, budget, 0) for budget in asked]:
            if all(map(method.covers, asked)):
                return {"budget": dict(method.budget)}
        listed = " and ".join(dict.fromkeys(map(format_budget, asked)))
        raise GraphCertError(
            f"A run verifies one budget, and answers those within it, but none of {listed} holds "
            f"all the others. Make a run for each, or add a {option('budget')} that holds them all."
        )

    def _train(self, model: BuiltIn, graphs: Dataset, how: Training) -> None:
        train(model, as_flippable(self._regions._features, graphs), self._regions, how)
        self._budget = None if how.budget is None else normalised(how.budget)

    def _training(self, graphs: Dataset, budget: Budget | None) -> str:
        against = trains_against(self.model, graphs, self._regions, budget)
        return "on" if against is None else f"for {format_budget(normalised(against))} on"

    def _refuse_unsafe_removals(self, graphs: Dataset, budget: Budget) -> None:
        refuse_anchored_graphs(graphs)
        if self._regions.anchored:
            raise GraphCertError(
                "An anchored region fixes a graph's nodes, so it does not go with removing them. "
                "Use rules on node data."
            )
        refuse_unsteady_data(self._regions, graphs)
        edits = self._regions._threat.edits
        counts = self._regions._threat.counts(budget, Scale(0))  # No share is of nodes.
        removals = sum(count for key, count in counts.items() if "delete" in edits({key: 1}))
        refuse_labels_after_removals(graphs._whole, removals)

    def _setup(self, graphs: Dataset, schema: Schema, task: Task) -> ModelSetup:
        if self._regions._threat.of_molecules:
            setup = ModelSetup(self.model, self.classes, self._regions, schema, task=task)
            return setup._replace(molecules=MoleculeForm.of(schema))
        setup = super()._setup(graphs, schema, task)._replace(hides_ids=self._hides_ids)
        if not (features := self._regions._features):
            return setup
        # The model is checked on other features too.
        name, (pairs,) = unused_name(features), setup.probing._pairs
        regions = [Region(name, add=pairs.add, delete=pairs.delete)]
        types = schema.types.get(FEATURES, ())
        add = 0.5 / (1 + max((each.shape[0] for each in types), default=0))
        flipped = [region._with(add=add, delete=pairs.delete) for region in features]
        return setup._replace(probing=type(setup.probing)([*regions, *flipped]))

    @property
    def _hides_ids(self) -> bool:
        return bool(self._regions._nodes)

    @property
    def _swaps_labels(self) -> bool:
        return any(region.labels for region in self._regions._nodes)

    def _description(self) -> Record:
        return Verification(self._regions, {}, 0).classifier()

    @classmethod
    def _from_description(cls, model: Model, about: Record) -> Self:
        return cls(model, noise_from(about["regions"]))

    def __repr__(self) -> str:
        return f"Verified({self.model!r})"
