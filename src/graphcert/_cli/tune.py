"""graphcert tune"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.folder import check_outputs, claimed
from graphcert._cli.method import read_noise, smoothed_to_tune
from graphcert._cli.model import find_model
from graphcert._cli.output import note, print_json, say
from graphcert._errors import GraphCertError, probability
from graphcert._evaluation import TEST_SHARE
from graphcert._files import write_atomically

if TYPE_CHECKING:
    from graphcert._tuning import sweeping
    from graphcert._tuning.result import Tuning

_SWEEP_FILE = "sweep.txt"

Out = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="DIR",
        help="The folder for the noise, the model and the plot. Only --sweep does without it.",
    ),
]
Budget = Annotated[
    str | None,
    Option(
        "--budget",
        metavar="BUDGET",
        help="The attack to certify. The default is robust=5, five flips in the region that is "
        "proposed.",
    ),
]
_GOAL_HELP = (
    "What to maximise: certified accuracy at the budget (accuracy), its mean up to the "
    "budget (area), or the number of budgets up to it that over half of the graphs reach "
    "(score). For values and several targets, the error or the AUC takes the place of "
    "accuracy."
)
Goal = Annotated[str, Option("--goal", metavar="GOAL", help=_GOAL_HELP)]
_REGIONS_HELP = (
    "The regions whose probabilities are searched: a noise, as for `certify --noise`, or "
    "uniform for one region. By default two are proposed, named robust and other."
)
Regions = Annotated[str | None, Option("--regions", metavar="FILE", help=_REGIONS_HELP)]
Cover = Annotated[
    float,
    Option(
        "--cover",
        metavar="SHARE",
        help="The least share of the edges that the proposed region robust must hold.",
    ),
]
FlipOnly = Annotated[
    bool,
    Option(
        "--flip-only", help="Search only noise that adds and deletes with the same probability."
    ),
]
Trials = Annotated[
    int | None,
    Option(
        "--trials",
        min=1,
        help="The most candidates to try. The default is 30 without --seconds, and 20 for --sweep.",
    ),
]
Seconds = Annotated[
    float | None, Option("--seconds", help="Start no candidate after so many seconds.")
]
Test = Annotated[
    float,
    Option(
        "--test",
        metavar="SHARE",
        help="The share of the graphs to hold out and certify at the end. With 0, none is.",
    ),
]
_SWEEP_HELP = (
    "In place of the search, rank regions by the accuracy that erasing each costs. Give "
    "labels for a region for each pair of node labels, or a node attribute for one for "
    "each of its values."
)
Sweep = Annotated[str | None, Option("--sweep", metavar="BY", help=_SWEEP_HELP)]
_SEARCH_ONLY = ("budget", "goal", "regions", "cover", "flip_only", "seconds", "samples", "alpha")


@reads_data
def tune(
    data: Data,
    context: Context,
    out: Out = None,
    model: options.ModelOption = "WL",
    classes: options.Classes = None,
    score_threshold: options.Threshold = None,
    fine_tune: options.FineTune = 0,
    budget: Budget = None,
    goal: Goal = "accuracy",
    regions: Regions = None,
    cover: Cover = 0.5,
    flip_only: FlipOnly = False,
    trials: Trials = None,
    seconds: Seconds = None,
    test: Test = TEST_SHARE,
    samples: options.Samples = 100_000,
    alpha: options.Alpha = 0.01,
    seed: options.Seed = None,
    workers: options.Workers = None,
    device: options.Device = None,
    json: options.Json = False,
    task: options.TaskOption = None,
    per_class: options.PerClass = None,
    sweep: Sweep = None,
    force: options.Force = False,
) -> None:
    """Search for the noise that certifies most, and check it once on held-out graphs.

    It searches as `graphcert.tune` does, on all but the held-out graphs, and saves the best noise
    as a file for --noise. Quote the figures on the held-out graphs, since those of the search made
    the choice. An interrupted search starts again. With --sweep, it ranks regions as
    `graphcert.sweep` does.
    """
    from graphcert import Noise
    from graphcert import _tuning as tuning
    from graphcert._cli.showing import print_evaluation
    from graphcert._evaluation.splitting import check_held_out, check_split, data_for, pairs_of
    from graphcert._noise.noise import checked_seed
    from graphcert._results.evaluation import Evaluation
    from graphcert._results.settings import DataSplit
    from graphcert._tasks.resolving import task_for
    from graphcert._threats.budget import parse_budget
    from graphcert._tuning import sweeping
    from graphcert._tuning.result import MODEL, NOISE, PLOT, WORDS
    from graphcert._tuning.sweeping import candidates
    from graphcert.models._adapters.users_model import WEIGHTS
    from graphcert.models._builtin import BuiltIn

    # Fail before the long work, not after it.
    _check_mode(context, sweep, out)
    probability(test, "--test")
    found = find_model(options.model_name(context), to_train=bool(fine_tune))
    asked = task_for(task, found.model)
    check_split(split := DataSplit(per_class=per_class), asked, found.model)
    found.check_classes(classes)
    rules = None
    # Regions are proposed from what many graphs share.
    if sweep is None and (regions is not None or asked.shares_graph):
        rules = Noise.uniform() if regions in (None, "uniform") else read_noise(str(regions))
    target = tuning.checked_goal(goal, None if budget is None else parse_budget(budget), rules)
    seed = checked_seed(seed)

    found, asked, dataset = found.resolved(task, data.load(), bool(data.targets), score_threshold)
    dataset = data_for(asked, found.model, dataset, per_class, seed)
    known, unknown = pair = pairs_of(asked, dataset, split, seed, share=test)[0]
    assert known is not None
    if sweep is None:
        check_held_out(found.model, pair)
    # After a random split, the files' validation graphs could be among the held-out ones.
    validation = dataset.splits.get("valid") if known is dataset.splits.get("train") else None
    if out is not None:
        context.with_resource(claimed(out))
        if sweep is None:
            names = [NOISE, PLOT, WORDS]
            names += [MODEL] if isinstance(found.model, BuiltIn) else []
            names += [WEIGHTS] if fine_tune else []
        else:
            names = [_SWEEP_FILE, *(f"{c.region.name}.toml" for c in candidates(known, sweep))]
        check_outputs(context, files := [out / name for name in names])
    note(f"Tuning on {len(known):,} {known._noun}s; {len(unknown):,} are held out. Seed {seed}.")
    smoothed = smoothed_to_tune(found, asked, dataset, classes)
    voting: dict[str, Any] = {"seed": seed, "workers": workers, "device": device}
    validating: dict[str, Any] = {"validation": validation or 0.25, "fine_tune": fine_tune}
    validating["task"] = asked
    if sweep is not None:
        most = trials or sweeping.MOST_CANDIDATES
        ranked = sweeping.sweep(known, smoothed, by=sweep, trials=most, **validating, **voting)
        _show_sweep(context, ranked, out, seed, json)
        return
    assert out is not None
    voting |= {"samples": samples, "alpha": alpha}
    tuned = tuning.tune(
        known,
        smoothed,
        budget=target.budget,
        goal=goal,
        regions=rules,
        cover=cover,
        flip_only=flip_only,
        trials=trials,
        seconds=seconds,
        **validating,
        **voting,
    )
    check_outputs(context, files)  # One may have appeared meanwhile.
    tuned.save(out)
    note(f"Saved to {out}.")
    if not json:
        say(str(tuned))

    about = {**_document(tuned), "seed": seed, "folder": str(out), "test": None}
    if not unknown:
        if json:
            print_json(about)
        return
    done = Evaluation([tuned.smoothed._certify(asked, unknown, baselines=known, **voting)])
    if not json:
        say(f"\nOn the held-out {unknown._noun}s, which tuning never saw:")
    print_evaluation(done, target.budgets, json=json, within=lambda test: {**about, "test": test})


def _check_mode(context: Context, sweep: str | None, out: Path | None) -> None:
    if sweep is None and out is None:
        raise GraphCertError("Missing option '--out'. Name a folder for what is found.")
    for name in _SEARCH_ONLY if sweep is not None else ():
        if options.was_given(context, name):
            flag = name.replace("_", "-")
            raise GraphCertError(
                f"--sweep searches no noise, so --{flag} does nothing. Leave it out."
            )


def _show_sweep(
    context: Context, ranked: "sweeping.Sweep", out: Path | None, seed: int, json: bool
) -> None:
    from graphcert._threats.toml import spelling

    if json:
        parts = [{**p._asdict(), "noise": list(map(spelling, p.noise.regions))} for p in ranked]
        figure = {"figure": ranked._figure.key, "accuracy": ranked.accuracy}
        about = {**figure, "anchored": ranked.anchored, "seed": seed}
        print_json({**about, "untried": ranked._untried, "parts": parts})
    else:
        say(str(ranked))
    if out is not None:
        files = {f"{part.noise.regions[0].name}.toml": part.noise for part in ranked}
        check_outputs(context, [out / name for name in files])
        write_atomically(out / _SWEEP_FILE, f"{ranked}\n".encode())
        for name, noise in files.items():
            noise.save(out / name)
        note(f"Saved the table, and a noise file for each region, to {out}.")


def _document(tuned: "Tuning") -> dict[str, Any]:
    from graphcert._threats.budget import format_budget
    from graphcert._threats.toml import spelling

    def plain(trial: Any) -> dict[str, Any]:
        return {**trial._asdict(), "noise": [spelling(region) for region in trial.noise.regions]}

    return {
        "goal": tuned._goal.kind,
        "figure": tuned._goal.figure.key,
        "budget": format_budget(tuned.budget),
        "noise": [spelling(region) for region in tuned.noise.regions],
        "edge_shares": tuned.edge_shares,
        "validation_score": tuned.validation_score,
        "trials": [plain(trial) for trial in tuned.trials],
    }
