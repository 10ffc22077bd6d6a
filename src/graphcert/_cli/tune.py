"""graphcert tune"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from graphcert._cli import nodes, options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.folder import check_folder
from graphcert._cli.model import (
    ClassesOption,
    DeviceOption,
    FineTuneOption,
    ModelOption,
    find_model,
    held_out,
    smooth,
)
from graphcert._cli.output import note, print_json, say
from graphcert._errors import probability

if TYPE_CHECKING:
    from graphcert._tuning.result import Tuning

Out = Annotated[
    Path, Option("--out", metavar="DIR", help="Where to write the noise, the model and the plot.")
]
Budget = Annotated[
    str | None,
    Option("--budget", metavar="BUDGET", help="The flips to certify. By default robust=5."),
]
_GOAL_HELP = (
    "accuracy: certified at the budget; area: its mean up to the budget; score: the number of "
    "budgets up to it that over half of the graphs reach."
)
Goal = Annotated[str, Option("--goal", metavar="GOAL", help=_GOAL_HELP)]
_REGIONS_HELP = (
    "A noise file whose probabilities are searched, or `uniform` for one region. By default two "
    "are proposed, named robust and other."
)
Regions = Annotated[str | None, Option("--regions", metavar="FILE", help=_REGIONS_HELP)]
Cover = Annotated[
    float, Option("--cover", metavar="SHARE", help="The least share of the edges in robust.")
]
FlipOnly = Annotated[bool, Option("--flip-only", help="Keep adding as likely as deleting.")]
Trials = Annotated[
    int | None, Option("--trials", min=1, help="The most candidates; 30 if there is no limit.")
]
Seconds = Annotated[float | None, Option("--seconds", help="Start no candidate after this time.")]
Test = Annotated[
    float,
    Option("--test", metavar="SHARE", help="The share to hold out and certify at the end, or 0."),
]


@reads_data
def tune(
    data: Data,
    context: Context,
    out: Out,
    model: ModelOption = "WL",
    classes: ClassesOption = None,
    fine_tune: FineTuneOption = 0,
    budget: Budget = None,
    goal: Goal = "accuracy",
    regions: Regions = None,
    cover: Cover = 0.5,
    flip_only: FlipOnly = False,
    trials: Trials = None,
    seconds: Seconds = None,
    test: Test = options.TEST_SHARE,
    samples: options.Samples = 100_000,
    alpha: options.Alpha = 0.01,
    seed: options.Seed = None,
    workers: options.Workers = None,
    device: DeviceOption = None,
    json: options.Json = False,
    task: nodes.TaskOption = None,
    per_class: nodes.PerClassOption = None,
) -> None:
    """Search for the noise that certifies most, and check it once on held-out graphs."""
    from graphcert import Noise
    from graphcert import _tuning as tuning
    from graphcert._cli import results
    from graphcert._noise.noise import checked_seed
    from graphcert._threats.budget import parse_budget
    from graphcert._tuning.result import FILES
    from graphcert.models._fine_tuner import WEIGHTS

    # Fail before the long work, not after it.
    rules = None
    if regions is not None or task == "node":
        rules = Noise.uniform() if regions in (None, "uniform") else Noise.load(str(regions))
    asked = None if budget is None else parse_budget(budget)
    target = tuning.checked_goal(goal, asked, rules)
    probability(test, "--test")
    check_folder(out, [*FILES, WEIGHTS] if fine_tune else FILES)
    found = find_model(nodes.model_for(task, context, model)).for_task(task, per_class)
    if found.of_nodes and regions is None:
        rules = Noise.uniform()
        target = tuning.checked_goal(goal, asked, rules)
    seed = checked_seed(seed)
    found.check_classes(classes)
    if found.classifier is not None:
        note(f"{model} is a classifier without noise. Tuning smooths its model, making another.")

    dataset = found.data(data.load(), per_class, seed)
    known, unknown = held_out(dataset, test, seed)
    # After a random split, the files' validation graphs could be among the held-out ones.
    validation = dataset.splits.get("valid") if known is dataset.splits.get("train") else None
    note(f"Tuning on {len(known):,} {known._noun}s; {len(unknown):,} are held out. Seed {seed}.")
    voting: dict[str, Any] = {"samples": samples, "alpha": alpha, "seed": seed}
    voting |= {"workers": workers, "device": device}
    tuned = tuning.tune(
        known,
        smooth(found, dataset, None, classes),
        budget=target.budget,
        goal=goal,
        regions=rules,
        cover=cover,
        flip_only=flip_only,
        validation=validation or 0.25,
        trials=trials,
        seconds=seconds,
        fine_tune=fine_tune,
        **voting,
    )
    tuned.save(out)
    note(f"Saved to {out}.")
    if not json:
        say(str(tuned))

    run = tuned.smoothed.certify(unknown, baselines=known, **voting) if unknown else None
    budgets = [target.budget] if goal == "accuracy" else target.steps
    if json:
        tested = None if run is None else results.run_document(run, budgets)
        print_json({**_document(tuned), "seed": seed, "folder": str(out), "test": tested})
    elif run is not None:
        say(f"\nOn the held-out {unknown._noun}s, which tuning never saw:")
        results.print_run(run, budgets)
    if run is not None:
        results.print_cautions(run)


def _document(tuned: "Tuning") -> dict[str, Any]:
    from graphcert._threats.budget import format_budget
    from graphcert._threats.pairs.toml import spelling

    def plain(trial: Any) -> dict[str, Any]:
        return {**trial._asdict(), "noise": [spelling(region) for region in trial.noise.regions]}

    return {
        "goal": tuned._goal.kind,
        "budget": format_budget(tuned.budget),
        "noise": [spelling(region) for region in tuned.noise.regions],
        "edge_shares": tuned.edge_shares,
        "validation_score": tuned.validation_score,
        "trials": [plain(trial) for trial in tuned.trials],
    }
