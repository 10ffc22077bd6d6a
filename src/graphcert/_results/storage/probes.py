"""probes.json: what the model answered on fixed samples when the run began."""

import json
from collections.abc import Sequence
from pathlib import Path

from graphcert._errors import warn
from graphcert._files import write_atomically
from graphcert._results.journal import DamagedError
from graphcert._results.storage import values
from graphcert._results.storage.manifests import PROBES
from graphcert.models._checks.references import Answers, ReferenceOutputs, same_answers


def write_probes(folder: Path, reference_outputs: Sequence[ReferenceOutputs]) -> None:
    rows = [
        {"graph": each.graph, "samples": each.digest, _kind(each): values.encoded(each.answers)}
        for each in reference_outputs
    ]
    write_atomically(folder / PROBES, json.dumps(rows, separators=(",", ":")).encode() + b"\n")


def _kind(reference: ReferenceOutputs) -> str:
    return "scores" if isinstance(reference.answers[0], list) else "labels"


def answers_as_before(folder: Path, reference_outputs: Sequence[ReferenceOutputs]) -> bool:
    """False if the model answers one of the stored probes differently now."""
    try:
        stored = _read(folder / PROBES)
        agree = [
            same_answers(stored[each.graph, each.digest], each.answers)
            for each in reference_outputs
            if (each.graph, each.digest) in stored
        ]
    except (OSError, *values.MALFORMED) as error:
        raise DamagedError(
            f"{folder / PROBES} is damaged: {values.reason(error)}. Restore it, or delete it to "
            "resume without comparing the model's answers."
        ) from error
    if len(agree) < len(reference_outputs) and all(agree):
        warn(
            f"{folder} holds no answers to compare this model's with. If a file, service or "
            "library that the model uses has changed since the run began, use another folder."
        )
    return all(agree)


def _read(path: Path) -> dict[tuple[int, str], Answers]:
    rows = json.loads(path.read_bytes()) if path.exists() else []
    return {
        (row["graph"], row["samples"]): values.decoded(row["scores"])
        if "scores" in row
        else list(map(values.label_from, row["labels"]))
        for row in rows
    }
