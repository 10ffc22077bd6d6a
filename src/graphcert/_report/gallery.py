"""Each molecule beside its edited twins, for a reader to page through."""

import base64
import gzip
from typing import TYPE_CHECKING, Any, NamedTuple

from graphcert._errors import warn
from graphcert._report.grids import capitalised
from graphcert._results.description import Twins
from graphcert._results.proofs.molecules.description import change_in_words
from graphcert._results.proofs.molecules.proof import smiles_after
from graphcert._results.results import Results
from graphcert._text import one_line
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert._results.evaluation import Evaluation

# Each takes a hundredth of a second, and some kilobytes.
_MOST_MOLECULES = 5_000


class Gallery(NamedTuple):
    # What the page's script reads.
    cards: list[dict[str, Any]]
    left_out: int


def gallery_of(evaluation: "Evaluation") -> Gallery | None:
    found = [(run, twins) for run in evaluation.runs for twins in run._description.twins()]
    cards = [_card(*each) for each in found[:_MOST_MOLECULES]]
    if failed := sum(card["figures"][0]["image"] is None for card in cards):
        warn(
            f"The report lacks the pictures of {counted(failed, 'molecule')}, which RDKit could "
            "not draw."
        )
    return Gallery(cards, len(found) - len(cards)) if found else None


def _card(run: Results, twins: Twins) -> dict[str, Any]:
    title, certificate, molecule, edited = twins
    if run.settings.split and run.settings.split.fold:
        title += f", fold {run.settings.split.fold}"
    if run._task.target is not None:
        title += f", task {one_line(run._task.target, 60)}"
    truth = "" if certificate.y is None else f"Its label is {one_line(certificate.y, 30)}. "
    if truth and not (run._task.has_accuracy or run._task.classes):
        truth = f"Its true value is {certificate.y:.4g}. "
    most = max((harm for harm in molecule.harm if harm is not None), default=0)
    effect = (
        "takes {:g} from the answer's lead"
        if run._task.has_accuracy
        else "moves the output by {:g}"
    )
    shade = f"At the darkest atom one edit {effect.format(most)}." if most > 0 else ""
    captions = [(molecule.smiles, truth + (shade if molecule.scores else ""))]
    for found in edited:
        text = f"{capitalised(found.in_words())}, and {change_in_words(certificate, found)}."
        captions.append((smiles_after(found), text))
    figures = [
        {"image": image, "smiles": one_line(smiles, 400), "caption": one_line(text, 400)}
        for image, (smiles, text) in zip(_images(twins), captions, strict=True)
    ]
    return {"title": capitalised(title), "figures": figures}


def _images(twins: Twins) -> list[str | None]:
    """SVG, packed for the script: that is a tenth of its size."""
    try:
        from graphcert._report.twins import twin_svgs

        drawn = twin_svgs(twins.molecule, twins.edited)
    except Exception:  # RDKit's drawing also needs libraries of the system.
        return [None] * (1 + len(twins.edited))
    return [base64.b64encode(gzip.compress(svg.encode(), mtime=0)).decode() for svg in drawn]
