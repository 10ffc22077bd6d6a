"""A certificate as a line of certificates.jsonl. Reading one derives its proof again."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from graphcert._errors import GraphCertError
from graphcert._graphs.derived import marks
from graphcert._graphs.graph import Graph
from graphcert._results.certificate import Certificate
from graphcert._results.journal import Record
from graphcert._results.results import Results
from graphcert._results.storage import values
from graphcert._results.storage.manifests import CERTIFICATES, Header
from graphcert._results.storage.values import count_from, label_from, typed
from graphcert._tasks.task import MOST_SKETCHED, NodeLocation, Sketch
from graphcert._threats.threat import Capacity

Whole = TypeVar("Whole", bound=Results)

# The order of a line's fields. Those that are not named here come last.
_ORDER = (
    *("index", "name", "y", "prediction", "pilot", "votes", "p_lower", "p_upper"),
    *("sizes", "edge_features", "anchored", "method", "derived"),
)


def line_of(index: int, certificate: Certificate, header: Header) -> Record:
    line = certificate._proof.stored(header.classes) | {
        "index": index,
        "name": certificate.name,
        "y": values.encoded(certificate.y),
        "prediction": values.encoded(certificate.prediction),
        "sizes": [values.encoded_flips(size) for size in certificate._capacity.sizes],
        "edge_features": bool(certificate._capacity.edge_features),
        "anchored": certificate.anchored,
    }
    if certificate._derived:
        line["derived"] = marks.names(certificate._derived)
    if location := certificate._location:
        sketch = location.sketch and values.encoded(location.sketch._asdict())
        line["node"] = {**location._asdict(), "sketch": sketch}
    return {key: line[key] for key in _ORDER if key in line} | line


def read_lines(lines: Iterable[Record], header: Header) -> tuple[dict[int, Certificate], list[str]]:
    """The certificates of the sound lines by index, and what is wrong with the other lines."""
    found: dict[int, Certificate] = {}
    problems = []
    for number, line in enumerate(lines, 1):
        try:
            index = count_from(line["index"])
            if index in found or index >= header.graphs:
                raise ValueError("its index is used twice, or lies outside the run")
            found[index] = _certificate_from(line, header)
        except values.MALFORMED as error:
            which = f"{header.method.task.noun} {line.get('index')}"
            problems.append(f"line {number} ({which}): {values.reason(error)}")
    return found, problems


def _certificate_from(line: Record, header: Header) -> Certificate:
    method, sizes = header.method, tuple(map(values.flips_from, line["sizes"]))
    if sizes != method.threat.unlimited:
        method.threat.check_sizes(sizes)
    capacity = Capacity(method.threat, sizes, typed(line, "edge_features", bool))
    if (method.threat.anchored or line.get("derived")) and not line["anchored"]:
        raise ValueError("the noise or the graph is anchored, and the line denies it")
    certificate = Certificate(
        method,
        method.proof_from(line, capacity, header.classes, header.settings),
        y=label_from(line["y"]),
        name=typed(line, "name", str | None),
        anchored=typed(line, "anchored", bool),
        derived=marks.named(line.get("derived", ())),
        location=_spot_from(line["node"], len(method.threat.keys["any"]) // 2)
        if method.task.shares_graph
        else None,
    )
    if not method.task.fits(certificate.y):
        raise ValueError(f"its y, {certificate.y!r}, does not fit the task")
    if certificate.prediction != (prediction := label_from(line["prediction"])):
        raise ValueError(
            f"the prediction is {prediction!r}, but the line supports {certificate.prediction!r}"
        )
    return certificate


def _spot_from(record: Record, regions: int) -> NodeLocation:
    if sketch := record["sketch"]:
        ids = tuple(map(str, typed(sketch, "ids", list)))
        edges = tuple((count_from(u), count_from(v), count_from(r)) for u, v, r in sketch["edges"])
        if not 0 < len(ids) <= MOST_SKETCHED:
            raise ValueError("its sketch does not fit together")
        Graph(len(ids), [edge[:2] for edge in edges], directed=sketch["directed"])
        if any(u == v or region >= regions for u, v, region in edges):
            raise ValueError("its sketch has an edge in no region")
        sketch = Sketch(ids, edges, typed(sketch, "directed", bool))
    return NodeLocation(
        count_from(record["position"]), count_from(record["degree"]), sketch or None
    )


def sound_certificates(lines: list[Record], header: Header, folder: Path) -> dict[int, Certificate]:
    done, problems = read_lines(lines, header)
    if problems:
        raise GraphCertError(
            f"{folder / CERTIFICATES} is inconsistent at {problems[0]}. `graphcert verify` lists "
            "all such lines. Delete them, and resume the run to certify those graphs again."
        )
    return done


def shared_misfit(header: Header, done: dict[int, Certificate]) -> str | None:
    """What shows, without the graph, that the figure of a shared attack is not of these lines."""
    if (shared := header.settings.shared) is None or shared.kept is None:
        return None
    scored = [c for c in done.values() if c.y is not None] or done.values()
    most = sum(c._proof.stands and (c.y is None or c._right) for c in scored)
    if shared.kept > most:
        return (
            f"{shared.kept:,} nodes survive the shared attack, but only {most:,} count without it"
        )
    return None


def whole_run(
    kind: type[Whole], done: dict[int, Certificate], header: Header, folder: Path
) -> Whole:
    run = kind([done[index] for index in range(header.graphs)], settings=header.settings)
    run.folder = folder
    run._set_attack(header.settings.shared)
    return run
