"""Options that several commands share, and the command line that a run records."""

import shlex
from collections.abc import Collection
from typing import Annotated

from typer import Context, Option

from graphcert.models._catalogue import BUILT_INS

BUILT_IN_NAMES = " or ".join(", ".join(BUILT_INS).rsplit(", ", 1))

# The model.
_MODEL_HELP = (
    f"The model: {BUILT_IN_NAMES}, which is trained on a split of DATA; the file of a saved "
    "model or classifier; or Python code to run, as file.py:name or package.module:name."
)
ModelOption = Annotated[str, Option("--model", metavar="MODEL", help=_MODEL_HELP)]
_CODE_HELP = (
    "The code of your own model, as file.py:name, if --model is a saved classifier of it. "
    "A saved classifier holds no code."
)
Code = Annotated[str | None, Option("--code", metavar="CODE", help=_CODE_HELP)]
Classes = Annotated[
    str | None,
    Option(
        "--classes",
        metavar="A,B",
        help="The labels that the model's score columns stand for, in order, as in --classes=-1,1.",
    ),
]
_THRESHOLD_HELP = (
    "If the model gives one score for two classes, the second class wins above this score."
)
Threshold = Annotated[
    float | None, Option("--score-threshold", metavar="SCORE", help=_THRESHOLD_HELP)
]
_TAKES_HELP = (
    "Say that --model is a function of a list of RDKit molecules (molecules) or of SMILES "
    "strings (smiles)."
)
Takes = Annotated[str | None, Option("--takes", metavar="WHAT", help=_TAKES_HELP)]
_FEATURIZE_HELP = (
    "The function that turns a SMILES into the Data of your PyG module, as file.py:name."
)
Featurize = Annotated[str | None, Option("--featurize", metavar="FUNCTION", help=_FEATURIZE_HELP)]
_FINE_TUNE_HELP = (
    "Train a copy of your PyTorch module for so many epochs for each candidate, and save "
    "the weights of the best."
)
FineTune = Annotated[
    int, Option("--fine-tune", metavar="EPOCHS", min=0, help=_FINE_TUNE_HELP, show_default=False)
]
Balanced = Annotated[
    bool,
    Option(
        "--balanced",
        help="Train so that each class counts alike, however rare it is. This trades plain "
        "accuracy for balanced accuracy.",
    ),
]

# The task, and the split.
_TASK_HELP = (
    "What the model answers: a class for each graph (class), a real value or a class's "
    "score (value), or a class for each node of one graph (node). By default it is the "
    "model's own task. With node, the default model is SGC."
)
TaskOption = Annotated[str | None, Option("--task", metavar="TASK", help=_TASK_HELP)]
_PER_CLASS_HELP = (
    "With --task node, train on so many nodes of each class, and hold the others out. It "
    "does not go with --folds or --groups."
)
PerClass = Annotated[int | None, Option("--per-class", min=1, help=_PER_CLASS_HELP)]
_FOLDS_HELP = (
    "Test every graph or labelled node once, in K folds that each train a new model, and "
    "print the mean and spread. A model that comes trained is refused."
)
FoldsOption = Annotated[int | None, Option("--folds", metavar="K", min=2, help=_FOLDS_HELP)]
_SPLIT_HELP = (
    "Test on the split of this name that came with DATA, such as test or valid, and train "
    "on its split train."
)
SplitOption = Annotated[str | None, Option("--split", metavar="NAME", help=_SPLIT_HELP)]
_GROUPS_HELP = (
    "Keep graphs that share a value of this column on one side of every split. Give "
    "scaffold for the scaffolds of molecules, and for nodes a node attribute."
)
Groups = Annotated[str | None, Option("--groups", metavar="GROUPS", help=_GROUPS_HELP)]
Limit = Annotated[
    int | None,
    Option("--limit", min=1, help="Take only the first so many graphs or nodes."),
]
Seed = Annotated[
    int | None,
    Option(
        "--seed",
        min=0,
        help="The seed of the split, the training and all random draws. By default a stored run's "
        "own is used, or else a new one.",
    ),
]

# The proof.
_METHOD_HELP = (
    "The proof: smoothing, verification (of the model itself) or partition. By default a "
    "saved classifier brings its own, edits of molecules are verified, and any other model "
    "is smoothed."
)
MethodOption = Annotated[str | None, Option("--method", metavar="METHOD", help=_METHOD_HELP)]
BUDGET_FORMS = (
    "An attack to give figures for, such as 3, 1%, delete=2, skeleton=all, "
    "skeleton=3,other.delete=1, add=1%,add/node=2 or edits=1. It may be repeated."
)
Budgets = Annotated[list[str] | None, Option("--budget", metavar="BUDGET", help=BUDGET_FORMS)]
_NOISE_HELP = (
    "The noise of smoothing, such as flip=0.05, add=0.002,delete=0.6 or nodes.drop=0.8, or "
    "a TOML file of regions."
)
NoiseOption = Annotated[str | None, Option("--noise", metavar="NOISE", help=_NOISE_HELP)]
Samples = Annotated[
    int,
    Option("--samples", min=1, help="The number of noisy samples that vote on each graph or node."),
]
Alpha = Annotated[
    float,
    Option(
        "--alpha", help="The largest chance that the certificate of one graph or node is false."
    ),
]
_REGIONS_HELP = "For verification or a partition, a noise file whose regions the budgets can name."
Regions = Annotated[str | None, Option("--regions", metavar="FILE", help=_REGIONS_HELP)]
Parts = Annotated[
    int | None,
    Option(
        "--parts", min=1, help="For a partition, the number of parts that vote. The default is 30."
    ),
]
By = Annotated[
    str | None,
    Option(
        "--by",
        metavar="WHAT",
        help="For a partition, whether to split the pairs (the default) or the nodes.",
    ),
]

# Where it runs, and what it writes.
Workers = Annotated[
    int | None,
    Option(
        "--workers",
        min=1,
        help="The number of workers, which changes no result. By default there is one for each "
        "core.",
    ),
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Work on the Dask cluster at this address."),
]
Device = Annotated[
    str | None,
    Option(
        "--device", metavar="DEVICE", help="The device on which a PyTorch model runs, such as cuda."
    ),
]
_FORCE_HELP = (
    "Let --out replace existing files. An input of the command, or a file of a stored run, "
    "is never replaced."
)
Force = Annotated[bool, Option("--force", help=_FORCE_HELP)]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, with unrounded figures.")]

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
