"""graphcert defend"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from graphcert._cli import model as choosing
from graphcert._cli import nodes, options
from graphcert._cli.command import command_line
from graphcert._cli.data import Data, reads_data
from graphcert._cli.folder import check_folder
from graphcert._cli.output import note, print_json, say
from graphcert._errors import GraphCertError, optional_seconds

if TYPE_CHECKING:
    from graphcert import Defence

ACCOUNT = "defence.txt"

Budget = Annotated[
    str, Option("--budget", metavar="BUDGET", help="The flips to survive: 1, or skeleton=3.")
]
Regions = Annotated[
    str | None,
    Option("--regions", metavar="FILE", help="A noise file, whose regions the budget names."),
]
_MODEL_HELP = (
    f"Try only this, beside the floor: {choosing.BUILT_IN_NAMES}; a saved model; or Python code to "
    "run, as file.py:name or package.module:name."
)
Model = Annotated[str | None, Option("--model", metavar="MODEL", help=_MODEL_HELP)]
Seconds = Annotated[
    float | None, Option("--seconds", help="Leave out candidates that would overrun this time.")
]
Out = Annotated[
    Path, Option("--out", metavar="DIR", help="Where to write the classifier, its run and report.")
]


@reads_data
def defend(
    data: Data,
    context: Context,
    budget: Budget = "1",
    regions: Regions = None,
    model: Model = None,
    classes: choosing.ClassesOption = None,
    fine_tune: choosing.FineTuneOption = 0,
    seconds: Seconds = None,
    out: Out = Path("out/defence"),
    seed: options.Seed = None,
    workers: options.Workers = None,
    json: options.Json = False,
) -> None:
    """Find the classifier that certifies most, save it, and check it once on held-out graphs."""
    import graphcert
    from graphcert._cli import results
    from graphcert._noise.noise import checked_seed
    from graphcert._results.storage.header import CERTIFICATES, HEADER, MODEL, REPORT, SUMMARY
    from graphcert._threats.budget import format_budget, parse_budget
    from graphcert.models._fine_tuner import WEIGHTS, save_weights

    # Fail before the long work, not after it.
    flips, named = parse_budget(budget), None if regions is None else graphcert.Noise.load(regions)
    optional_seconds(seconds)
    check_folder(out, (MODEL, WEIGHTS, ACCOUNT, HEADER, CERTIFICATES, REPORT, SUMMARY))
    found, seed = choosing.find_model(model or "WL"), checked_seed(seed)
    found.check_classes(classes)

    dataset = data.load()
    if nodes.has_node_classes_alone(dataset):
        raise GraphCertError(
            "defend takes many graphs. For nodes, use certify or tune with --task node."
        )
    known, unknown = choosing.held_out(dataset, options.TEST_SHARE, seed)
    note(f"Choosing on {len(known):,} graphs; {len(unknown):,} are held out. Seed {seed}.")
    defence = graphcert.defend(
        known,
        budget=flips,
        regions=named,
        model=None if model is None else found.model,
        classes=None if found.untrained else choosing.smooth(found, dataset, None, classes).classes,
        seconds=seconds,
        seed=seed,
        workers=workers,
        fine_tune=fine_tune,
    )
    saved = _save(defence, out, MODEL)
    weights = save_weights(defence.classifier.model, out) if fine_tune and not saved else None
    if not json:
        say(str(defence))

    # The run records the seed either way, so that `attack` finds the same split.
    voting = {}
    if isinstance(defence.classifier, graphcert.Smoothed):
        voting["seed"] = seed
    else:
        defence.classifier._seed = seed
    defence.classifier._command = command_line(context, seed)
    run = defence.certify(unknown, workers=workers, out=out, **voting)
    if json:
        print_json(
            {
                "budget": format_budget(flips),
                "candidates": [candidate._asdict() for candidate in defence._candidates],
                "conclusion": defence._conclusion,
                "seed": seed,
                "folder": str(out),
                "classifier": saved and str(saved),
                "test": results.run_document(run, [flips]),
            }
        )
    else:
        say("\nOn the held-out graphs, which had no part in the choice:")
        results.print_run(run, [flips])
    results.print_cautions(run)
    if defence.classifier.model is found.model:
        choosing.warn_of_training_graphs(found.model, unknown)
    note(f"Classifier: {saved}" if saved else "A model of your own is not saved with its run.")
    if weights:
        note(f"Its weights: {weights}")
    note(f"Report: {out / REPORT}")


def _save(defence: "Defence", folder: Path, name: str) -> Path | None:
    """The account of the choice, and the classifier if its model is a built-in."""
    from graphcert._files import write_atomically, writing
    from graphcert.models._saving import is_built_in

    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / ACCOUNT, f"{defence}\n".encode())
    if not is_built_in(defence.classifier.model):
        return None
    defence.save(folder / name)
    return folder / name
