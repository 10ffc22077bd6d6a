"""Options that several commands share, and the command line that a run records."""

import shlex
from collections.abc import Collection
from typing import Annotated

from typer import Context, Option

from graphcert.models._catalogue import BUILT_INS

BUILT_IN_NAMES = " or ".join(", ".join(BUILT_INS).rsplit(", ", 1))

# The model.
_MODEL_HELP = (
    f"{BUILT_IN_NAMES}, trained on a split of DATA; a saved model; or Python code to run, as "
    "file.py:name or package.module:name."
)
ModelOption = Annotated[str, Option("--model", metavar="MODEL", help=_MODEL_HELP)]
_CODE_HELP = "If --model is a saved classifier of your own model: its code, as file.py:name."
Code = Annotated[str | None, Option("--code", metavar="CODE", help=_CODE_HELP)]
Classes = Annotated[
    str | None,
    Option("--classes", metavar="A,B", help="The labels that the model's score columns stand for."),
]
_THRESHOLD_HELP = "Where a model has one score for two classes: the second wins above this."
Threshold = Annotated[
    float | None, Option("--score-threshold", metavar="SCORE", help=_THRESHOLD_HELP)
]
_TAKES_HELP = "molecules or smiles: --model is a function of a list of those."
Takes = Annotated[str | None, Option("--takes", metavar="WHAT", help=_TAKES_HELP)]
_FEATURIZE_HELP = "For a PyG module: what makes a Data of a SMILES, such as file.py:name."
Featurize = Annotated[str | None, Option("--featurize", metavar="FUNCTION", help=_FEATURIZE_HELP)]
_FINE_TUNE_HELP = "Train a copy of your PyTorch module for each noise, and save the best's weights."
FineTune = Annotated[
    int, Option("--fine-tune", metavar="EPOCHS", min=0, help=_FINE_TUNE_HELP, show_default=False)
]
Balanced = Annotated[
    bool, Option("--balanced", help="Train so that each class counts alike, however rare it is.")
]

# The task, and the split.
_TASK_HELP = (
    "class: a class for each graph. value: a real value, or a class's score. node: a class for "
    "each node of one graph, by default from SGC. By default that of the model."
)
TaskOption = Annotated[str | None, Option("--task", metavar="TASK", help=_TASK_HELP)]
_PER_CLASS_HELP = "With --task node: train on so many nodes of each class, and hold the rest out."
PerClass = Annotated[int | None, Option("--per-class", min=1, help=_PER_CLASS_HELP)]
_FOLDS_HELP = "Train and certify in each of K folds, and print the mean and spread."
FoldsOption = Annotated[int | None, Option("--folds", metavar="K", min=2, help=_FOLDS_HELP)]
_SPLIT_HELP = "Test on this split of DATA's own, such as test, and train on its train."
SplitOption = Annotated[str | None, Option("--split", metavar="NAME", help=_SPLIT_HELP)]
_GROUPS_HELP = "scaffold, or a column: graphs that share it stay on one side of a split."
Groups = Annotated[str | None, Option("--groups", metavar="GROUPS", help=_GROUPS_HELP)]
Limit = Annotated[int | None, Option("--limit", min=1, help="Take only this many graphs.")]
Seed = Annotated[int | None, Option("--seed", min=0, help="Makes the result repeatable.")]

# The proof.
_METHOD_HELP = (
    "smoothing, verification (of the model itself) or partition. By default that of a saved "
    "classifier; verification for edits of molecules; or else smoothing."
)
MethodOption = Annotated[str | None, Option("--method", metavar="METHOD", help=_METHOD_HELP)]
BUDGET_FORMS = "3, 1%, skeleton=3,other.delete=1, add=1%,add/node=2, or edits=1. May be repeated."
Budgets = Annotated[list[str] | None, Option("--budget", metavar="BUDGET", help=BUDGET_FORMS)]
_NOISE_HELP = "flip=0.05, add=0.002,delete=0.6, or a TOML file."
NoiseOption = Annotated[str | None, Option("--noise", metavar="NOISE", help=_NOISE_HELP)]
Samples = Annotated[int, Option("--samples", min=1, help="Votes per graph.")]
Alpha = Annotated[float, Option("--alpha", help="The chance that a graph's certificate is false.")]
_REGIONS_HELP = "Without smoothing: a noise file, whose regions budgets can name."
Regions = Annotated[str | None, Option("--regions", metavar="FILE", help=_REGIONS_HELP)]
Parts = Annotated[
    int | None, Option("--parts", min=1, help="Partition: how many parts vote. By default 30.")
]
By = Annotated[
    str | None,
    Option("--by", metavar="WHAT", help="Partition: split the pairs (by default) or the nodes."),
]

# Where it runs, and what it writes.
Workers = Annotated[int | None, Option("--workers", min=1, help="By default, one per core.")]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Work on the Dask cluster at this address."),
]
Device = Annotated[
    str | None,
    Option("--device", metavar="DEVICE", help="Where a PyTorch model runs, such as cuda."),
]
_FORCE_HELP = "Replace existing files, but never an input or a stored run."
Force = Annotated[bool, Option("--force", help=_FORCE_HELP)]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

# Where and how a run is computed changes no vote, so repeating it does not need these.
_UNRECORDED = ("out", "scheduler", "workers", "json", "seed", "force")


def was_given(context: Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def model_name(context: Context) -> str:
    """--model, whose default depends on --task."""
    from graphcert._tasks.resolving import task_for

    if was_given(context, "model"):
        return str(context.params["model"])
    return task_for(context.params["task"]).default_model


def command_line(context: Context, seed: int | None) -> str:
    """A command that repeats the run."""
    words = ["graphcert", str(context.info_name)]
    for parameter in context.command.params:
        name = str(parameter.name)
        if name in _UNRECORDED or not was_given(context, name):
            continue
        given = context.params[name]
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, bool):
                words.append((parameter.opts if value else parameter.secondary_opts)[0])
            else:
                flag = [word for word in parameter.opts if word.startswith("-")][:1]
                words += [*flag, str(value)]
    return shlex.join(words if seed is None else [*words, "--seed", str(seed)])


def changed_options(context: Context, leave_out: Collection[str]) -> dict[str, str]:
    """Each flag that is not at its default, with its value."""
    found = {}
    for parameter in context.command.params:
        name = str(parameter.name)
        given = context.params[name]
        if name not in (*_UNRECORDED, *leave_out) and given not in (parameter.default, (), []):
            listed = given if isinstance(given, list | tuple) else [given]
            found[parameter.opts[0]] = shlex.join(map(str, listed))
    return found
