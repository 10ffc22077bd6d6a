"""graphcert certify"""

from typing import Annotated

from typer import Option

from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.model import ModelOption, train_built_in
from graphcert._cli.noise import read_noise
from graphcert._cli.output import print_json
from graphcert._errors import probability

Until = Annotated[
    str | None,
    Option("--until", metavar="BUDGET", help="Stop each graph once this budget is settled."),
]


@reads_data
def certify(
    data: Data,
    noise: options.NoiseOption = None,
    model: ModelOption = "WL",
    samples: options.Samples = 100_000,
    alpha: options.Alpha = 0.01,
    seed: options.Seed = None,
    budget: options.Budgets = None,
    until: Until = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    json: options.Json = False,
) -> None:
    """Certify a model on a data set, and print its certified accuracy."""
    from graphcert import Smoothed
    from graphcert._cli import results
    from graphcert._noise.budget import parse_budget
    from graphcert._noise.noise import checked_seed
    from graphcert._results.summary import useful_budgets

    smoothing = read_noise(noise)
    budgets = [parse_budget(text) for text in budget or ()]
    goal = None if until is None else parse_budget(until)
    # Fail before the long work, not after it.
    probability(alpha, "--alpha", strict=True)
    for each in [*budgets, goal or {}]:
        smoothing._problem(each)

    seed = checked_seed(seed)
    base, train, test = train_built_in(model, data.load(), smoothing, seed)
    run = Smoothed(base, smoothing).certify(
        test[:limit],
        samples=samples,
        alpha=alpha,
        seed=seed,
        until=goal,
        baselines=train,
        workers=workers,
    )
    budgets = budgets or useful_budgets(run)
    if json:
        print_json(results.run_document(run, budgets))
    else:
        results.print_run(run, budgets)
    results.print_cautions(run)
