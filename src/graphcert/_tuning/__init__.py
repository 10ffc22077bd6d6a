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
    """Search for the noise that certifies most. It needs `pip install "graphcert[tune]"`.

    Give it training graphs only. It scores each candidate on validation graphs, so its own figures
    flatter the winner: quote those of `tuned.smoothed.certify(test)`. Its votes come from random
    streams that no later `certify` draws, whatever the seed.

    ```python
    from graphcert import Graph, models, tune

    graphs = [
        Graph(3, [(0, 1), (1, 2)][: 1 + i % 2], node_labels=[0, 1, 1], y=i % 2) for i in range(16)
    ]
    tuned = tune(graphs, models.VertexHistogram(), trials=1, samples=2_000)
    print(tuned)
    ```

    ## Proposed regions

    Without `regions`, the pairs are sorted into blocks by their two nodes' labels, by another node
    attribute, or by their ids where all graphs share their nodes (1,000 at most). `tune` measures
    how much each block's count of edges says about the class, beyond the counts of nodes. The
    blocks that say least become the region `robust`, and the rest `other`. Up to three such
    divisions compete in the search. Their rules read node data alone, and anchor nothing.

    The default budget, `{"robust": 5}`, says nothing about flips in `other`. If an attacker can
    reach those too, ask for them: `budget=3`, or `budget={"robust": 5, "other.delete": 1}`.

    ## The search

    It starts by erasing the regions that the budget reaches, and then spares one at a time. It
    goes on with Optuna's TPE sampler, which gives each region no noise, erasure, `flip`, `delete`
    alone, or `add` and `delete`.

    - A candidate that unanimous votes could not certify is discarded before any sample is drawn,
      and costs no trial.
    - One that falls two standard errors behind the best is dropped part way. For nodes, values
      and scores, every candidate is scored on all the validation data.
    - A candidate gets 50 times the votes that unanimity would need, at least 2,000 and at most
      `samples`.
    - The search ends at its limit, at a perfect result, or when it finds no new candidate.

    A `NodeRegion` among the `regions` has its `drop` searched, from the least rates at which vote
    shares of 0.8, 0.95 and 0.7 certify the budget. One that has a rule may also be dropped whole.
    A target node votes only in the samples that keep it, so its candidates draw that many more.

    ## Values and several targets

    The goals `"accuracy"` and `"area"` then go by another figure:

    - For a real value, the certified error, the lower the better. A noise that leaves one
      validation graph unbounded is never chosen.
    - For the score of two classes, the certified AUC.
    - For several targets, the mean of that figure, under one noise for all. Errors are averaged in
      the targets' own units. Where some targets have classes and others values, those of the first
      target's kind count. Unknown targets are left out, and so is a target with only one class
      among the validation graphs.

    The goal `"score"` and `fine_tune` need one class for each graph.

    Args:
        graphs: Labelled training graphs. With `nodes`, the one graph that has those nodes.
        model: An untrained built-in, of which a copy is trained for each candidate, and at the end
            on the training and validation graphs together. By default `models.WL()`, or
            `models.SGC()` with `nodes`. Any other model, a trained built-in too, is used as it is.
            To give its `classes` or `deterministic`, wrap it in a `Smoothed` with any noise.
        budget: The flips to certify, as numbers: shares and limits for each node are refused. By
            default `{"robust": 5}`. It must be given with `regions` or `nodes`.
        goal: What is maximised. `"accuracy"` is the certified accuracy at `budget`. `"area"` is its
            mean from one flip up to `budget`, in at most 20 even steps. `"score"` is the number of
            budgets up to `budget` that over half of the graphs reach, among 20,000 at most. The
            last two need a finite budget.
        regions: The regions whose probabilities are searched, as a list or a `Noise`. Any
            probabilities that they have are the first candidate. `Noise.uniform()` is one region
            for all pairs, named `all`, which is the default with `nodes`. Otherwise two regions
            are proposed by default.
        cover: The least share of the training edges that the proposed region `robust` holds, so
            that a sliver cannot win.
        flip_only: Whether adding stays as likely as deleting.
        validation: The share of `graphs` (or of `nodes`) that scores the candidates, or other
            graphs (or nodes). A model that is used as it is needs no training, so with a share all
            of them are used.
        trials: The most candidates to score. By default 30, or no limit if `seconds` is given.
        seconds: No candidate starts after this time. A running one is finished.
        samples: The number of votes that you will certify with.
        alpha: The `alpha` that you will certify with.
        seed: For the split, the search, the training and the votes. `None` draws a new one.
        workers: As for `Smoothed.certify`.
        device: As for `Smoothed.certify`. A network is also trained there.
        progress: As for `Smoothed.certify`.
        fine_tune: `True` or a number of epochs, to train a PyTorch module of whole graphs with
            `models.fine_tune` wherever a built-in would be trained. A model that never saw noise
            rarely survives much of it.
        nodes: The labelled training nodes, to tune a classifier of nodes.
        hidden: With `nodes`, those that training must not see, as for `fit_nodes`.
        task: What is predicted, as for [`evaluate`][graphcert.evaluate], such as `"value"`. By
            default the model's own task, or else that of the data.

    Returns:
        The best noise, with a smoothed classifier that is ready to certify.

    Raises:
        GraphCertError: If no noise on these regions can certify the budget with `samples` votes:
            draw more, or add a last region without a rule. If the budget is missing, empty, names
            no region, or counts edits of molecules. If a graph has no label. If `fine_tune` is
            given with `nodes` or without a PyTorch module, or `hidden` without `nodes`. If Optuna
            is not installed.

    Warns:
        GraphCertWarning: If `samples` are too few for any answer, or if no node attribute sets
            `cover` of the edges apart, so that `robust` holds all pairs.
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
