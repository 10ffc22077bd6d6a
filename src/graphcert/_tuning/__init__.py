"""Choosing the noise."""

from collections.abc import Iterable

from graphcert._errors import (
    GraphCertError,
    import_extra,
    optional_seconds,
    probability,
    warn,
    whole_number,
)
from graphcert._graphs.dataset import Dataset, examined_dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.smoothing.sample_size import warn_unless_enough_to_tune
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.noise import Noise, checked_seed
from graphcert._progress import step
from graphcert._tasks.node_class import task_of
from graphcert._tasks.task import Task
from graphcert._threats import support
from graphcert._threats.budget import Budget, format_budget, plain_counts
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Same
from graphcert._threats.regions import AnyRegion
from graphcert._tuning.goals import Goal, IntervalGoal
from graphcert._tuning.proposals import OTHER, ROBUST, propose
from graphcert._tuning.result import Tuning
from graphcert._tuning.search import SearchSpace, search
from graphcert._tuning.validation import (
    NoiseEvaluator,
    as_smoothed,
    resolved,
    training_and_validation,
    trains_for_each,
)
from graphcert._types import GraphsLike, ModelLike, NodesLike
from graphcert.models._adapters.users_model import fine_tuner
from graphcert.models._kernels.wl import WL
from graphcert.models._nodes.sgc import SGC

_DEFAULT_TRIALS = 30
_DEFAULT_FLIPS = 5


def tune(
    graphs: GraphsLike,
    model: ModelLike | Smoothed | None = None,
    *,
    budget: Budget | None = None,
    goal: str = "accuracy",
    regions: Noise | Iterable[AnyRegion] | None = None,
    cover: float = 0.5,
    flip_only: bool = False,
    validation: float | GraphsLike | NodesLike = 0.25,
    trials: int | None = None,
    seconds: float | None = None,
    samples: int = 100_000,
    alpha: float = 0.01,
    seed: int | None = 0,
    workers: int | None = None,
    device: str | None = None,
    progress: bool | None = None,
    fine_tune: int | bool = False,
    nodes: NodesLike | None = None,
    hidden: NodesLike | None = None,
    task: str | Task | None = None,
) -> Tuning:
    """Search for the noise that certifies most. Keep the test graphs out of `graphs`.

    `model` is an untrained built-in (by default `models.WL()`), of which a copy is trained for each
    candidate and, at the end, on all the graphs. Any other model is used as it is; wrap it in a
    `Smoothed`, with any noise, to give `classes` or `deterministic`. With `fine_tune`, which is
    `True` or a number of epochs, a PyTorch module is trained as a built-in is, by
    `models.fine_tune`.

    `goal` is "accuracy", the certified accuracy at `budget`; "area", its mean from one flip up to
    `budget`; or "score", the number of budgets up to `budget` that over half of the graphs reach.

    `task` is as for `evaluate`. For values the figure is the certified error in place of accuracy,
    and for scores the certified AUC. Several targets share one noise, chosen by their mean.

    `regions` gives the rules whose probabilities are searched, the `drop` of a `NodeRegion` too.
    `flip_only` keeps adding as likely as deleting. Without `regions` two are proposed from node
    attributes: `robust`, which holds at least `cover` of the edges, and `other`. The budget is then
    `{"robust": 5}` by default.

    `validation` is the share of `graphs` that scores the candidates, or other graphs. A fixed model
    needs no training, so with a share all of `graphs` do. The search ends after `trials`
    candidates (30 if no limit is given), with the one that is running after `seconds`, or at a
    perfect result. `samples` and `alpha` are those that you will certify with.

    With `nodes`, `graphs` is one graph, and those nodes take the graphs' place; `validation` is a
    share of them, or other nodes. `hidden` is as for `fit_nodes`. The model is then by default
    `models.SGC()`, and without `regions` there is one, `all`.
    """
    import_extra("optuna", "tune")
    if nodes is not None:
        graphs = NodeSet.of(graphs, nodes, hidden)
    elif hidden is not None:
        raise GraphCertError("hidden names nodes. Give nodes= as well, or leave it out.")
    if shares_graph := task_of(graphs).shares_graph:
        if fine_tune:
            raise GraphCertError("fine_tune trains modules of whole graphs. Leave it out.")
        regions, model = regions or Noise.uniform(), SGC() if model is None else model
    given = None if regions is None else regions if isinstance(regions, Noise) else Noise(regions)
    target = checked_goal(goal, budget, given)
    cover, alpha = (
        probability(cover, "cover", strict=True),
        probability(alpha, "alpha", strict=True),
    )
    samples, seed = whole_number(samples, "samples", 1), checked_seed(seed)
    trials = _checked_limits(trials, seconds)
    model = as_smoothed(WL() if model is None else model)
    warn_unless_enough_to_tune(samples, alpha)
    tuner = fine_tuner(fine_tune, model.model, model.classes, seed)
    asked, model, graphs = resolved(task, model, examined_dataset(graphs))
    if asked.has_intervals:
        target = IntervalGoal(target.kind, target.budget)
    trains = trains_for_each(asked, model, graphs, tuner)
    train, held = training_and_validation(asked, graphs, validation, trains, seed)

    with step("Proposing regions", progress):
        partitions = (
            [given] if given else propose(train or held, cover, of_values=asked.has_intervals)
        )
    space = SearchSpace(partitions, bool(flip_only), _most_add(held, shares_graph), shares_graph)
    evaluator = NoiseEvaluator(
        model, asked, train, held, target, samples, alpha, seed, workers, device, tuner
    )
    tried = search(space, evaluator, trials, seconds, progress)
    if evaluator.best is None:
        raise evaluator.refusal or GraphCertError(
            f"No noise on these regions can certify {format_budget(target.budget)} with "
            f"{samples:,} samples. Draw more, or check that the regions hold every pair that the "
            "budget reaches: a last region with no rule takes the rest."
        )
    for message in evaluator.best.warnings:
        warn(message)
    smoothed = evaluator.best.smoothed
    if trains:
        with step("Training with the best noise", progress):
            smoothed = evaluator.smoothed(smoothed.noise, train._with(held))
    return Tuning(smoothed, tried, evaluator.best, evaluator.goal, train, held, tuner is not None)


def checked_goal(kind: str, budget: Budget | None, regions: Noise | None) -> Goal:
    if regions is not None:
        support.require(support.TUNE, None, regions._threat, budget)
    if budget is None and regions is not None:
        example = f"{regions.regions[0].name}=3"
        raise GraphCertError(f"Say which flips to certify, with a budget such as {example}.")
    goal = Goal(kind, plain_counts({ROBUST: _DEFAULT_FLIPS} if budget is None else budget, "tune"))
    named = regions or Noise([Region(ROBUST, Same("label")), Region(OTHER)])
    for key in goal.budget:
        named._threat.reach(key)
    return goal


def _most_add(graphs: Dataset, shares_graph: bool) -> float:
    """It adds about twice as many edges as there are."""
    whole, least = graphs._whole, 1e-12 if shares_graph else 1e-4
    density = sum(g.num_edges for g in whole) / max(1, sum(g.num_pairs for g in whole))
    return min(0.3, max(least, 2 * density))


def _checked_limits(trials: int | None, seconds: float | None) -> int | None:
    optional_seconds(seconds)
    if trials is None:
        return _DEFAULT_TRIALS if seconds is None else None
    return whole_number(trials, "trials", 1)
