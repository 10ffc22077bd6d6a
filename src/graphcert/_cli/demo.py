"""graphcert demo"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from graphcert._cli import options
from graphcert._cli.folder import check_outputs, claimed
from graphcert._cli.output import note, say, table

_BUDGETS = ((0, 1), (1, 0), (0, 45), (1, 45), (2, 0))
_HEADLINE = {"motif": 1, "random": 45}
_ANYWHERE = 5
_OWN_FOLDER = Path("out/demo")

Out = Annotated[
    Path, Option("--out", metavar="DIR", help="The folder in which to write report.html.")
]


def demo(context: Context, out: Out = _OWN_FOLDER, force: options.Force = False) -> None:
    """Certify a synthetic task in three ways, and write a report that compares them.

    The task is that of Osselin, Kenlay and Dong (2023), and needs no download. It is certified with
    the paper's structure-aware noise, with isotropic noise, and by the classifier that `defend`
    chooses.
    """
    from graphcert import Noise, Smoothed, datasets, defend, models
    from graphcert._report.grids import DOWN, rounded_percent
    from graphcert._report.notes import BELOW_FLOOR, floor_of, guarantee
    from graphcert._report.page import write_report
    from graphcert._report.summary import Summary, wrapped
    from graphcert._results.evaluation import Evaluation

    def whole(share: float) -> str:
        return rounded_percent(share, DOWN)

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
    summaries = {
        "Structure-aware noise": Summary(Evaluation([paper]), [_HEADLINE]),
        "Isotropic noise": Summary(Evaluation([isotropic]), [1]),
    }
    say("\n".join(wrapped(str(summaries["Structure-aware noise"].opening))))
    say()
    say("The task of Osselin, Kenlay and Dong (2023): is the motif a cycle or a clique?")
    say("Each graph joins its motif to a random part that says nothing about the class.")
    say(f"{len(paper)} test graphs, {paper[0].samples:,} votes each, alpha {paper.settings.alpha}.")
    say()
    rows = [["smoothed accuracy", whole(paper.accuracy), whole(isotropic.accuracy)]]
    for motif, random in _BUDGETS:
        shares = (
            paper.certified_accuracy({"motif": motif, "random": random}),
            isotropic.certified_accuracy(motif + random),
        )
        cells = (whole(s) + f", {BELOW_FLOOR}" * (s < floor_of(paper)) for s in shares)
        rows.append([f"certified at (motif {motif}, random {random})", *cells])
    rows.append(["edge-blind model", *[f"{paper.baselines['edge_blind']:.0%}"] * 2])
    table(["", "structure-aware (0.01, 0.45)", "isotropic (0.02)"], rows)

    defence = defend(task.train[:200], budget=_ANYWHERE)
    defended = defence.certify(task.test)
    say()
    say(f"defend needs no noise theory. Asked for {_ANYWHERE} flips anywhere, it tried these.")
    say(str(defence))
    say()
    summaries["defend"] = Summary(Evaluation([defended]), [_ANYWHERE])
    rows = [[name, whole(s.run.certified_accuracy(_ANYWHERE))] for name, s in summaries.items()]
    table(["on the test graphs", f"certified at {_ANYWHERE} flips anywhere"], rows)
    say()
    said = f"Conditions of the noise: {guarantee(paper)}", f"Of the defence: {guarantee(defended)}"
    say("\n".join(wrapped(*said)))
    say()
    say(f"Report: {write_report(summaries, page)}")
