"""graphcert demo"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from graphcert._cli import options
from graphcert._cli.folder import check_outputs, claimed
from graphcert._cli.output import note, say, table

_BUDGETS = ((0, 1), (1, 0), (0, 45), (1, 45), (2, 0))
_ANYWHERE = 5
_OWN_FOLDER = Path("out/demo")

Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder for report.html.")]


def demo(context: Context, out: Out = _OWN_FOLDER, force: options.Force = False) -> None:
    """Certify the paper's synthetic task: with its noise, with isotropic noise, and by defend."""
    from graphcert import Noise, Smoothed, datasets, defend, models
    from graphcert._report.notes import BELOW_FLOOR, floor_of, guarantee
    from graphcert._report.page import write_report
    from graphcert._results.evaluation import Evaluation

    context.with_resource(claimed(out))
    page = out / "report.html"
    if out.absolute() != _OWN_FOLDER.absolute() or page.is_symlink():
        check_outputs(context, [page])
    note("Training, and on a first run compiling.")
    task = datasets.motifs(validation=0)
    model = models.VertexHistogram().fit(task.train)
    paper, isotropic = (
        Smoothed(model, noise).certify(task.test, seed=0, baselines=task.train)
        for noise in (task.noise(motif=0.01, random=0.45), Noise.uniform(flip=0.02))
    )
    say("The task of Osselin, Kenlay and Dong (2023): is the motif a cycle or a clique?")
    say("Each graph joins its motif to a random part that says nothing about the class.")
    say(f"{len(paper)} test graphs, {paper[0].samples:,} votes each, alpha {paper.settings.alpha}.")
    say()
    rows = [["smoothed accuracy", f"{paper.accuracy:.0%}", f"{isotropic.accuracy:.0%}"]]
    for motif, random in _BUDGETS:
        shares = (
            paper.certified_accuracy({"motif": motif, "random": random}),
            isotropic.certified_accuracy(motif + random),
        )
        cells = (f"{s:.0%}, {BELOW_FLOOR}" if s < floor_of(paper) else f"{s:.0%}" for s in shares)
        rows.append([f"certified at (motif {motif}, random {random})", *cells])
    rows.append(["edge-blind model", *[f"{paper.baselines['edge_blind']:.0%}"] * 2])
    table(["", "structure-aware (0.01, 0.45)", "isotropic (0.02)"], rows)
    say()
    say(guarantee(paper))

    defence = defend(task.train[:200], budget=_ANYWHERE)
    defended = defence.certify(task.test)
    say()
    say(f"defend needs no noise theory. Asked for {_ANYWHERE} flips anywhere, it tried these.")
    say(str(defence))
    say()
    runs = {"Structure-aware noise": paper, "Isotropic noise": isotropic, "defend": defended}
    rows = [[name, f"{run.certified_accuracy(_ANYWHERE):.0%}"] for name, run in runs.items()]
    table(["on the test graphs", f"certified at {_ANYWHERE} flips anywhere"], rows)
    say()
    say(guarantee(defended))
    say()
    shown = {name: Evaluation([run]) for name, run in runs.items()}
    say(f"Report: {write_report(shown, page)}")
