"""The verdicts of `predict --budget`, in its table and in JSON."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from graphcert._cli.output import note
from graphcert._text import one_line

if TYPE_CHECKING:
    from graphcert._methods.verdicts import Verdict
    from graphcert._results.proofs.verification.proof import Counterexample

Document = dict[str, Any]


def document(verdict: "Verdict | None", has_interval: bool) -> Document:
    """None stands for a molecule that RDKit rejected."""
    keys = ["verdict", *(["interval"] if has_interval else []), "anchored", "reason"]
    found = verdict and verdict.counterexample
    own = {key: verdict and getattr(verdict, key) for key in keys}
    return own | {"counterexample": found and _changes(found)}


def _changes(found: "Counterexample") -> Document:
    """Nodes go by their ids, and a molecule's atoms by their positions."""
    about = {"in_words": found.in_words(None, None), "answer": found.answer}
    if found.edits and not found.node_edits:
        edits = [edit._asdict() for edit in found.edits]
        return about | {"edits": edits, "smiles": edits[-1]["smiles"]}
    ids, (added, deleted) = dict(found.ids), found.by_ids()
    edits = [{"kind": e.kind, "node": ids[e.node], "label": e.label} for e in found.node_edits]
    changes = {"added": added, "deleted": deleted, "switched": found.switched_by_ids()}
    return about | changes | {"edits": edits}


def cells(own: Document) -> dict[str, str]:
    """From a `document`."""
    found, shown = own["counterexample"], {"verdict": own["verdict"] or ""}
    if "interval" in own:
        shown["interval"] = "[{:.6g}, {:.6g}]".format(*own["interval"]) if own["interval"] else ""
    changes = one_line(found["in_words"], 120) if found else ""
    if own["verdict"] == "broken":
        changes += f" gives {one_line(found['answer'], 30)}"
    return shown | {"changes": changes}


def counts(verdicts: Iterable["Verdict"]) -> dict[str, int]:
    found = Counter(each.verdict for each in verdicts)
    kinds = ("proven", *(["bounded"] if found["bounded"] else []), "broken", "open")
    return {verdict: found[verdict] for verdict in kinds}


def certainty(verdicts: Iterable["Verdict"]) -> str:
    """That of the target which assumes most."""
    return max((each.certainty for each in verdicts), key=len, default="")


def sum_up(verdicts: "list[Verdict]", budget: str) -> None:
    from graphcert._report.notes import ANCHORED

    note(f"At {budget}: {', '.join(f'{n:,} {kind}' for kind, n in counts(verdicts).items())}.")
    if any(each.verdict in ("proven", "bounded") for each in verdicts):
        note(f"{certainty(verdicts)}, what is proven holds.")
    for reason, _ in Counter(filter(None, (each.reason for each in verdicts))).most_common(1):
        note(f"Open: {reason}")
    if any(each.anchored for each in verdicts):
        note(ANCHORED)
