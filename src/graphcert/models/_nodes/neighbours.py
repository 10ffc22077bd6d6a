"""A model of nodes whose neighbours can overrule the floor, and how its rule is chosen."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from scipy import ndimage, special

from graphcert._errors import GraphCertError
from graphcert._graphs.node_set import NodeSet
from graphcert._noise.noise import Noise, checked_seed
from graphcert._threats.budget import Budget
from graphcert._threats.pairs.region import Region
from graphcert._types import Array, GraphLike, NodesLike
from graphcert.models._builtin import LearnsNodes
from graphcert.models._nodes.alike import Alike
from graphcert.models._nodes.floor import EdgeBlindHead
from graphcert.models._nodes.head import NodeHead
from graphcert.models._nodes.known import KnownClasses
from graphcert.models._nodes.neighbours_head import LARGEST, NeighboursHead, Rule
from graphcert.models._nodes.neighbours_links import learnt_links
from graphcert.models._nodes.neighbours_trials import Attack, Senders, Trials
from graphcert.models._nodes.prior import NodePrior

_TRUSTS = (0.02, 0.06, 0.12, 0.25, 0.5, 1, 2)
_JUMPS = (0, 0.3, 0.6, 0.9, 1.2, 1.6, 2.2, 3.2, 4.5)
_GRID = np.array(list(product(_TRUSTS, _JUMPS)))
# With 0, only nodes of a known class send anything.
_SHARPNESSES = (0, 1, 3)
# A rule must gain a standard error and this much on the floor, and half of both on a plainer rule.
_LEAST_GAIN = 0.003
# About so many held-out nodes at most choose the rule.
_MOST_NODES = 3_000


class Neighbours(LearnsNodes):
    """A model of nodes that answers as the floor does, unless the neighbours overrule it.

    It is made to be verified. Each neighbour sends the floor's belief about that neighbour, which
    no flip can move. So only the flips at a node itself matter to it, and `Verified` finds the
    worst of them exactly. That holds for any budget of flips, also with regions, shares and limits
    for each node. The model gains most over the floor where nodes have many neighbours, or where
    one attack is shared by all nodes.

    It ignores self loops and weights. Wherever that gains, it also reads the classes of the
    training nodes, which it finds again by their ids as [`SGC`][graphcert.models.SGC] does.

    It is not trained under noise or on parts. Once trained, it can still be smoothed, partitioned,
    or verified against attacks on nodes and features. It is then asked as any function is, without
    the exact shortcut.

    Args:
        task: Must be `"class"`. Of nodes, only classes are learnt.

    Attributes:
        classes: The labels of the score columns, or `None` before training.
        noise: Always `None`, since it is never trained under noise.

    Raises:
        GraphCertError: If the task is not `"class"`.
    """

    def __init__(self, *, task: str = "class") -> None:
        self._set_task(task)

    def fit_nodes(  # type: ignore[override]
        self,
        graph: GraphLike,
        nodes: NodesLike,
        *,
        hidden: NodesLike | None = None,
        budget: Budget | None = None,
        shared: Budget | None = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """Train the floor on some nodes of one graph, and choose how much the neighbours count.

        The choice is made on the training nodes, each judged with a floor that never saw it:

        | you give | the choice goes by |
        |---|---|
        | `budget` | Their certified accuracy |
        | `shared` | Their accuracy under one attack on all nodes |
        | Both | The mean of those two figures |
        | Neither | Their accuracy |

        If the neighbours gain no more than chance would, the model becomes the floor, and its
        `reads_edges()` is false. Where it helps, the model also learns which classes link to which,
        separately for the arcs into a node and out of it.

        Hiding most nodes hides most edges, so training makes up for the missing neighbours. It
        draws as many as the number of hidden nodes suggests, like the neighbours that it sees. If
        it sees no edge at any training node, the model becomes the floor.

        Args:
            graph: One graph, whose `node_y` holds the classes.
            nodes: The training nodes: positions, a mask, or the name of one of `graph.node_splits`.
            hidden: Nodes to remove during training, such as the test nodes. Only their number
                counts. By default none is removed.
            budget: The flips that an attacker may spend on each node anew. When a classifier trains
                the model, the flips of its regions count as flips anywhere.
            shared: The flips of one attack on all the hidden nodes or, if none is hidden, on all
                nodes but the training nodes.
            balanced: Let each class count alike, however few nodes it has.
            seed: The same seed gives the same model. `None` takes a fresh one.

        Returns:
            The model itself, trained.

        Raises:
            GraphCertError: If a budget is not one of flips; if a training node has no class, or is
                also hidden; or if there are fewer than two classes.
        """
        train = NodeSet.of(graph, nodes, hidden)
        return self._fit_for(train, budget, shared, checked_seed(seed), balanced)

    def _fit_for(
        self,
        nodes: NodeSet,
        budget: Budget | None,
        shared: Budget | None,
        seed: int,
        balanced: bool,
        regions: Noise | None = None,
    ) -> Self:
        _attacks(nodes, budget, shared, regions)  # Refuses before the floor is trained.
        with self._training():
            return self.fit_on(NodePrior.of(nodes, seed, balanced), budget, shared, seed, regions)

    def _learn_nodes(self, nodes: NodeSet, noise: Noise | None, seed: int, balanced: bool) -> Self:
        if noise is not None:
            raise GraphCertError(
                "Neighbours is trained for a budget and verified, without noise or parts. Use "
                "Verified(Neighbours()), or --budget with --method verification; or else SGC."
            )
        return self.fit_on(NodePrior.of(nodes, seed, balanced), None, None, seed)

    def fit_on(
        self,
        prior: NodePrior,
        budget: Budget | None,
        shared: Budget | None,
        seed: int,
        regions: Noise | None = None,
    ) -> Self:
        """With a floor that is already trained. The flips of any region count as anywhere."""
        nodes, attacks = prior.graphs, _attacks(prior.graphs, budget, shared, regions)
        known = KnownClasses.of(nodes.graph.nodes, nodes.nodes, prior.targets)
        trials, weights = _held_out(prior, seed)
        # Ids mean nothing once nodes can come and go.
        may_know = known is not None and not (regions and regions._nodes)
        best = _chosen(trials, weights, attacks, may_know=may_know)
        head: NodeHead = prior.head
        if best.rule is not None:
            head = NeighboursHead(prior.head, best.rule, known if best.knows else None)
        return self.with_head(head, nodes, prior.classes)

    def estimate(
        self,
        held: NodeSet,
        budget: Budget | None,
        shared: Budget | None,
        regions: Noise | None = None,
        seed: int = 0,
    ) -> tuple[Array, Array]:
        """For labelled nodes that it was not trained on: about the chance that each is right, and
        that it is also certified, once the hidden nodes are back. Nothing proves these."""
        head, classes = self.for_nodes(), self.classes or ()
        targets = np.array([classes.index(y) if y in classes else -1 for y in held.ys.tolist()])
        shown = _shown(held)
        floor = head.floor if isinstance(head, NeighboursHead) else head
        assert isinstance(floor, EdgeBlindHead)
        beliefs, own = floor.beliefs(held.graph.nodes)[shown], np.searchsorted(shown, held.nodes)
        if not isinstance(head, NeighboursHead):
            return ((beliefs[own].argmax(axis=1) == targets) * 1.0,) * 2
        known = np.full(len(shown), -1)
        if head.known is not None:
            known = head.known(held.graph.nodes)[shown]
        # The floor is too sure of its training nodes, so each takes the beliefs of a held one.
        strangers, random = beliefs.copy(), np.random.default_rng(seed)
        trained = np.flatnonzero(self._was_trained_on(held.at(shown)))
        ys = held.at(shown[trained]).ys
        for target in np.unique(targets[targets >= 0]):
            alike = trained[np.array([y == classes[target] for y in ys], bool)]
            strangers[alike] = beliefs[random.choice(own[targets == target], len(alike))]
        view = [Senders(beliefs, known)], np.zeros(len(held), int)
        trials = Trials.of(held, targets.clip(0), *view, strangers, seed)
        attacks, rule = _attacks(held, budget, shared, regions), head.rule
        sent = trials.sent(rule.sharpness, knows=True) - rule.centre
        heard = trials.heard(sent, [rule.links], attacks)
        right, *kept = (
            trials.kept(heard.margins(attack, rule.damped), np.array([rule[:2]]), attack)
            for attack in (Attack.none(), *attacks)
        )
        right, kept = (trials.by_node(each)[0] for each in (right, np.mean(kept, axis=0)))
        return right * (targets >= 0), kept * (targets >= 0)

    def reads_edges(self) -> bool:
        return not isinstance(self._node_head, EdgeBlindHead)

    def _head_from(self, state: dict[str, Array], classes: int) -> NodeHead:
        return NeighboursHead.from_state(state, classes)

    def _refuse_graphs(self, *_: Any, **__: Any) -> NoReturn:
        raise GraphCertError(
            "Neighbours is a model of nodes. Train it with fit_nodes (--task node), or use a model "
            "of whole graphs, such as Additive."
        )

    _fit = _scores = _state = _restore = _refuse_graphs


def _attacks(
    nodes: NodeSet, budget: Budget | None, shared: Budget | None, regions: Noise | None
) -> list[Attack]:
    threat = (regions or Noise([Region("all")]))._threat
    for each in (budget, shared):
        if each is not None:
            threat.check_budget(each)
    return Attack.each_of(nodes, budget, shared, threat)


def _shown(nodes: NodeSet) -> Array:
    return np.setdiff1d(np.arange(nodes.graph.num_nodes), nodes.hidden)


def _held_out(prior: NodePrior, seed: int) -> tuple[Trials, Array]:
    """And what each of their nodes counts for."""
    nodes, shown = prior.graphs, _shown(prior.graphs)
    data, rows = nodes.graph.nodes, shown
    if prior.hides_data and len(nodes.hidden):
        data, rows = data._taken(shown), np.arange(len(shown))
    own, known = np.searchsorted(shown, nodes.nodes), np.full(len(shown), -1)
    known[own] = prior.targets
    heads, view_of = [prior.head], np.zeros(len(nodes), int)
    # A floor that was trained on a node passes its class on to the neighbours that are like it.
    for part, held in prior.folds():
        view_of[np.isin(nodes.nodes, held.nodes)] = len(heads)
        heads.append(part.head)
    encodings = {id(head.encoding): head.encoding for head in heads}
    alike = {key: Alike(each, data, rows) for key, each in encodings.items()}
    scores = (head.scores_among(alike[id(head.encoding)]).astype(float) for head in heads)
    views = [Senders(special.softmax(each, axis=1), known) for each in scores]
    strangers = views[0].beliefs.copy()
    strangers[own] = prior.held_out
    some = np.random.default_rng(seed).permutation(len(nodes))[:_MOST_NODES]
    trials = Trials.of(nodes[some], prior.targets[some], views, view_of[some], strangers, seed)
    return trials, prior.importance[some] / prior.importance[some].sum()


class _Candidate(NamedTuple):
    # None for the floor.
    rule: Rule | None
    knows: bool
    # For each held-out node, the chance that it is right and certified.
    kept: Array
    figure: float


def _chosen(
    trials: Trials, weights: Array, attacks: Sequence[Attack], may_know: bool
) -> _Candidate:
    """From the floor to richer rules: with known classes, with learnt links, and with both."""
    right = trials.by_node((trials.beliefs.argmax(axis=1) == trials.targets)[None])[0]
    best = _Candidate(None, False, right, right @ weights)
    for learns, knows in product((False, True), (False, True)[: 1 + may_know]):
        other = max(_candidates(trials, weights, attacks, learns, knows), key=lambda c: c.figure)
        gains, gain = other.kept - best.kept, other.figure - best.figure
        error = np.linalg.norm(weights * (gains - gains @ weights))
        if gain > (_LEAST_GAIN + error) / (1 if best.rule is None else 2):
            best = other
    return best


def _candidates(
    trials: Trials, weights: Array, attacks: Sequence[Attack], learns: bool, knows: bool
) -> Iterator[_Candidate]:
    """The best trust and jump for each sharpness, with and without damping."""
    plain = np.array([np.eye(trials.beliefs.shape[1])] * 2)
    for sharpness in _SHARPNESSES[not knows :]:
        # The floor's guess at a node without data is then no message.
        centre = trials.sent(sharpness, False)[trials.strangers].mean(axis=0)
        sent = trials.sent(sharpness, knows) - centre
        links, *by_fold = learnt_links(trials, sent) if learns else [plain] * 2
        rule, heard = (
            Rule(0, 0, sharpness, False, centre, links),
            trials.heard(sent, by_fold, attacks),
        )
        for damped in (True, False):
            # Undamped sums grow with the degree.
            grid = (_GRID * (1 if damped else np.sqrt(1 + np.median(heard.degrees)))).clip(
                max=LARGEST
            )
            each = [trials.kept(heard.margins(attack, damped), grid, attack) for attack in attacks]
            kept = trials.by_node(np.mean(each, axis=0))
            # A lone peak among the settings is luck.
            figures = (kept @ weights).reshape(len(_TRUSTS), len(_JUMPS))
            figures = ndimage.gaussian_filter(figures, 0.5, mode="nearest").ravel()
            trust, jump = grid[at := figures.argmax()].tolist()
            found = rule._replace(trust=trust, jump=jump, damped=damped)
            yield _Candidate(found, knows, kept[at], figures[at])
