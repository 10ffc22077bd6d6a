"""Checks stored runs against themselves, against independent code, and against their model."""

import json
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from graphcert._bounds import fronts
from graphcert._engine.engine import Engine
from graphcert._errors import GraphCertError
from graphcert._evaluation.splitting import pair_of_run
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.canonical import smiles_of
from graphcert._methods.answers import answer_of, blaming_model
from graphcert._methods.base import CertifiedClassifier
from graphcert._methods.defence import Defence
from graphcert._methods.loading import classifier_for
from graphcert._noise.molecules import Molecules
from graphcert._noise.samples import unperturbed
from graphcert._report.notes import ANCHORED
from graphcert._results.certificate import Certificate
from graphcert._results.fingerprints import is_about, is_same_model
from graphcert._results.journal import DamagedError, read_journal
from graphcert._results.method import Method
from graphcert._results.proof import Answerer
from graphcert._results.run import Run
from graphcert._results.settings import SharedAttack
from graphcert._results.shared import decided, with_reach
from graphcert._results.storage.lines import read_lines, shared_misfit, whole_run
from graphcert._results.storage.manifests import (
    CERTIFICATES,
    MODEL,
    GroupManifest,
    Header,
    TasksManifest,
    kind_in,
)
from graphcert._results.storage.model_file import keeps_built_in, stray_model
from graphcert._text import printable
from graphcert._threats.budget import format_budget
from graphcert._types import GraphsLike, Label, ModelLike, PathLike
from graphcert._wording import counted
from graphcert.models import _saving
from graphcert.models._adapters.users_model import as_model
from graphcert.models._builtin import needs_training
from graphcert.models._classifier import Classifier
from graphcert.models._nodes.classifier import NodeClassifier

_MOST_GRAPHS = 20
_KEYS_PER_GRAPH = 3
_MOST_FLIPS = 256
_MOST_SHOWN = 20


@dataclass(repr=False)
class Audit:
    """What `verify` found. It is true if all holds. Print it for an account.

    Attributes:
        folder: The folder that was checked.
        problems: What does not hold, in sentences. It is empty if the run passed.
        checked: What was derived again, in sentences.
        not_checked: What passing does not show, in sentences.
        parts: An `Audit` for each fold or task, if the folder has several.
    """

    folder: Path
    problems: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    parts: list["Audit"] = field(default_factory=list)
    # The same in figures, for --json; and what the parts are.
    _counts: dict[str, Any] = field(default_factory=dict)
    _kind: str | None = None

    def __bool__(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        return "\n".join(map(printable, [*self._lines(), *self.not_checked]))

    def __repr__(self) -> str:
        return f"Audit({'passed' if self else f'failed: {self.problems[0]!r}'})"

    def _lines(self) -> list[str]:
        lines = [line for part in self.parts for line in part._lines()]
        if self.problems:
            shown = self.problems[:_MOST_SHOWN]
            if more := len(self.problems) - len(shown):
                shown.append(f"and {more:,} more, which --json lists")
            return [*lines, f"FAILED: {self.folder}", *(f"  {problem}" for problem in shown)]
        if self._kind:
            return [*lines, f"Passed: all {len(self.parts)} {self._kind} of {self.folder}"]
        return [f"Passed: {self.folder}", *(f"  {line}" for line in self.checked)]

    def _document(self) -> dict[str, Any]:
        document = {"passed": bool(self), "problems": self.problems, **self._counts}
        if self._kind:
            document[self._kind] = [{"folder": p.folder, **p._document()} for p in self.parts]
        return document


def verify(
    path: PathLike, *, data: GraphsLike | None = None, model: ModelLike | None = None
) -> Audit:
    """Check a stored run again, as far as its files allow.

    It needs only the folder. With the data, and the model if it is your own, it also replays every
    counterexample. To mend a run that fails, delete its bad lines from `certificates.jsonl` and
    resume it.

    **It cannot check that the votes, or a proven verdict, came from the model,** or that the labels
    and region sizes are those of the data. A consistent forgery passes. To check those, repeat the
    run with its seed in a new folder, and compare the two `certificates.jsonl`.

    ```python
    import numpy as np

    from graphcert import Graph, Verified, verify


    def has_three_edges(samples):
        return (np.diff(samples.offsets) >= 3).astype(int)


    graphs = [Graph(4, [(0, 1), (1, 2), (2, 3)], y=1), Graph(4, [(0, 1)], y=0)]
    Verified(has_three_edges).certify(graphs, budget=1, out="checked-run")
    assert verify("checked-run", data=graphs, model=has_three_edges)
    ```

    Args:
        path: The folder of a run, of tasks or of folds.
        data: What `certify` or `evaluate` got; for nodes, the graph. Each counterexample is then
            made from it afresh and put to the model, and a shared accuracy is derived again. If
            `groups` were given graph by graph, give one fold's folder and its test graphs.
        model: The model that was certified, or its classifier, if the run does not keep it. A run
            keeps a built-in, but not a model of your own.

    Returns:
        An `Audit`, which is true if all holds. A damaged or unfinished run is among its `problems`,
        and raises no error.

    Raises:
        GraphCertError: If the folder holds no run; if `model` comes without `data`, or `data`
            without a model that the run lacks; or if either is not the run's. That is told by
            fingerprints, which a run from `Run.save` lacks.

    ## What it checks

    Of every run, it checks that each graph has exactly one line, and that the folder's classifier
    is the run's.

    Of smoothing, it checks that each line's procedure, alpha and numbers of votes agree with
    `run.json`, that an early stop fell on one of the looks, and that each bound and prediction
    follows from the votes. On a sample of up to 20 graphs, it confirms the largest certified
    budgets in exact rational arithmetic. That check tries every split of a budget, and shares no
    code with the bounds. It caps a budget at 256 flips for each key, and shrinks one that has too
    many splits.

    Of a partition, it derives each prediction and radius from the parts' votes.

    Of a verification, it checks each line against the run's budget, and puts the counterexamples to
    the run's model again if that is a built-in. A run of nodes does not keep its graph, so that
    takes `data`. Where the way is `enumeration` and no limit for each node can bind, it also
    compares the variants that were tried with those that each proven budget has.
    """
    if model is not None and data is None:
        raise GraphCertError(
            "A model replays counterexamples on the run's graphs. Give those too, as data=."
        )
    return _audit(Path(path), data, model)


def _audit(folder: Path, data: GraphsLike | None, model: ModelLike | None) -> Audit:
    kind = kind_in(folder)
    if kind is None or not issubclass(kind, GroupManifest):
        return _audit_run(folder, data, model)
    found = Audit(folder, _kind=kind.noun)
    try:
        manifest = kind.read(folder)
        parts = manifest.parts_to_check(folder)
        found.parts = [_audit(part, data, model) for part in parts if kind_in(part) is not None]
        found.problems = manifest.misfits(folder)
        # Tasks share one model file, and where they fit together, one fingerprint.
        if kind is TasksManifest and not found.problems:
            found.problems = _stray_model(folder, Header.read(parts[0]))
    except DamagedError as error:
        found.problems = [str(error)]
    found.problems += [f"{part.folder.name} failed" for part in found.parts if not part]
    found.checked = [f"{p.folder.name}: {line}" for p in found.parts for line in p.checked]
    found.not_checked = list(dict.fromkeys(line for p in found.parts for line in p.not_checked))
    return found


def _audit_run(folder: Path, data: GraphsLike | None, model: ModelLike | None) -> Audit:
    counts: dict[str, Any] = {"method": None, "anchored": False, "not_checked": None}
    counts |= dict.fromkeys(("graphs", "derived", "given", "confirmed", "broken", "replayed"), 0)
    try:
        header = Header.read(folder)
        lines = read_journal(folder / CERTIFICATES)
    except DamagedError as error:
        return Audit(folder, [str(error)], _counts=counts)
    method, noun = header.method, header.method.task.noun
    certificates, problems = read_lines(lines, header)
    present = {line["index"] for line in lines if type(line.get("index")) is int}
    if missing := header.graphs - sum(0 <= index < header.graphs for index in present):
        first = next(index for index in range(header.graphs) if index not in present)
        problems.append(
            f"{missing:,} of {counted(header.graphs, noun)} {'has' if missing == 1 else 'have'} no "
            f"line, starting with {noun} {first}: the run is unfinished, or lines were removed"
        )
    confirmed, refuted = _rechecked(certificates, method)
    flaws = ((index, each._proof.flaw()) for index, each in certificates.items())
    problems += [f"{noun} {index}: {flaw}" for index, flaw in flaws if flaw]
    problems += refuted + _stray_model(folder, header)

    asked, outcomes = method.budget_asked(), dict[int, bool | None]()
    broken = {
        i: c for i, c in certificates.items() if asked and c._proof.verdict(asked) == "broken"
    }
    if not problems and (misfit := shared_misfit(header, certificates)):
        problems.append(misfit)
    run = None if problems else whole_run(Run, certificates, header, folder)
    attack, again = run._attack if run else None, None
    if run and attack and attack.hops is None:  # It rests on the lines alone.
        again = decided(attack, run, None)
    if run and data is not None:
        outcomes, on_data = _replayed_on(data, model, run, broken, None if again else attack)
        again = again or on_data
    elif broken and not problems and keeps_built_in(folder):
        try:
            predict = _saving.load(folder / MODEL).predict
            outcomes = {i: c._proof.replay(lambda g, _: predict([g])[0]) for i, c in broken.items()}
        except GraphCertError as error:
            problems.append(str(error))
    whose = "the run's model" if model is None else "this model"
    problems += [
        f"{noun} {index}: {whose} does not give the answers of its counterexample"
        for index, outcome in outcomes.items()
        if outcome is False
    ]
    if attack and again and (again.kept or 0) < (attack.kept or 0):
        problems.append(
            f"run.json says that {attack.kept:,} nodes survive the shared attack, but deriving "
            f"that again gives {again.kept:,}"
        )
    if attack:
        counts["shared_derived"] = again is not None

    given = sum(certificate._proof.given for certificate in certificates.values())
    counts |= {
        "method": method.name,
        "graphs": header.graphs,
        "derived": len(certificates) - given,
        "given": given,
        "confirmed": confirmed,
        "anchored": any(certificate.anchored for certificate in certificates.values()),
        "broken": len(broken),
        "replayed": sum(outcome is True for outcome in outcomes.values()),
        "not_checked": method.description.unchecked,
    }
    if problems:
        return Audit(folder, problems, _counts=counts)
    checked, not_checked = _in_words(counts, method, certificates.values())
    if data is not None and "model" in header.settings.fingerprints:
        checked.append("The data and the model have the run's fingerprints.")
    elif data is not None:
        not_checked.append("The run has no fingerprints that would tell its model from another.")
    return Audit(folder, [], checked, not_checked, _counts=counts)


def _in_words(
    counts: Mapping[str, Any], method: Method, certificates: Collection[Certificate]
) -> tuple[list[str], list[str]]:
    description, noun = method.description, method.task.noun
    checked, not_checked = description.audited(certificates)
    checked.insert(0, f"{counts['derived']:,} of {counts['graphs']:,} {description.derivation}.")
    not_checked.insert(0, description.unchecked)
    if how := description.rechecking:
        checked.append(f"{_were(counts['confirmed'], 'certified budget')} confirmed {how}.")
    if replayed := counts["replayed"]:
        checked.append(f"{counted(replayed, f'broken {noun}')} changed the model's answer again.")
    if left := counts["broken"] - replayed:
        not_checked.append(
            f"{_were(left, f'broken {noun}')} not put to the model again, as the run lacks the "
            "model or the data. In Python, graphcert.verify(path, data=, model=) does that."
        )
    if counts.get("shared_derived"):
        checked.append("The figure of the shared attack was derived again.")
    elif "shared_derived" in counts:
        not_checked.append(
            "The figure of the shared attack was not derived again, as that needs the graph. In "
            "Python, graphcert.verify(path, data=, model=) does that."
        )
    if counts["given"]:
        not_checked.append(
            f"{_were(counts['given'], 'bound')} given without votes, and so taken on trust."
        )
    if counts["anchored"]:
        not_checked.append(ANCHORED)
    return checked, not_checked


def _were(count: int, noun: str) -> str:
    return f"{counted(count, noun)} {'was' if count == 1 else 'were'}"


def _stray_model(folder: Path, header: Header) -> list[str]:
    """What is wrong with the folder's model file, as that of the run."""
    try:
        stray = stray_model(folder, header.method, header.settings.fingerprints.get("model"))
    except GraphCertError as error:
        return [str(error)]
    return [stray] if stray else []


def _replayed_on(
    data: GraphsLike,
    model: ModelLike | None,
    run: Run,
    broken: Mapping[int, Certificate],
    attack: SharedAttack | None,
) -> tuple[dict[int, bool | None], SharedAttack | None]:
    """Whether each counterexample holds, when it is made from the data afresh; and the shared
    attack, with the fields that this model has there."""
    classifier, task = _classifier_of(run, model), run._method.task
    everything = task.everything(classifier._given(data), None, 0)
    graphs = classifier._to_certify(pair_of_run(run, classifier, everything).test)
    if len(graphs) != len(run) or not is_about(run, task.with_answers(graphs), classifier._regions):
        raise GraphCertError(
            f"data is not what {run.folder} certified, nor what its split was made from. Give the "
            f"same {task.noun}s in the same order, loaded in the same way."
        )
    if not (broken or attack):
        return {}, None
    units, positions, outcomes = task.units(graphs, None), task.positions(graphs), {}
    with Engine().prepared(classifier._setup_for(graphs, task), graphs) as worker:
        answer = _answerer(worker.classifier.by_itself(), units[0].graph, positions)
        for index, certificate in broken.items():
            certificate._proof.attach(units[index].graph)
            outcomes[index] = certificate._proof.replay(answer, positions[index])
        attack = attack and with_reach(attack, run._method, worker.classifier.model)
    return outcomes, attack and decided(attack, run, units[0].graph)


def _classifier_of(run: Run, model: ModelLike | None) -> CertifiedClassifier:
    """The run's own, around the model that was given or else the one that it keeps."""
    assert run.folder is not None
    given: Any = model.classifier if isinstance(model, Defence) else model
    digests, classes = run.settings.fingerprints, None
    if isinstance(given, CertifiedClassifier):
        given, classes = given.model, given._named_classes
    if "classes" in digests:
        classes = Header.read(run.folder).classes[: len(json.loads(digests["classes"]))]
    if given is None or needs_training(given):  # Each fold keeps the one that it trained.
        kept = (run.folder if run._task.target is None else run.folder.parent) / MODEL
        if not keeps_built_in(kept.parent):
            raise GraphCertError(f"{run.folder} keeps no model. Give the certified one as model=.")
        given = _saving.load(kept)
    classifier = classifier_for(as_model(given), run._method.noise, run._method.classifier())
    if "model" in digests and not is_same_model(digests["model"], classifier.model):
        raise GraphCertError(
            f"{run.folder} certified another model than {classifier.model!r}: their code, weights "
            "or settings differ. Give the certified one, as it was given then."
        )
    classifier._named_classes = classes
    classifier._adopt(run.settings.schema)
    return classifier


def _answerer(classifier: Classifier, clean: Graph, targets: Sequence[int | None]) -> Answerer:
    """Nodes share their graph, so all their answers there take one call."""
    if classifier.model.takes_molecules:
        return lambda graph, _: answer_of(classifier, Molecules(smiles_of([graph]))).label
    if not isinstance(classifier, NodeClassifier):
        return lambda graph, _: answer_of(classifier, unperturbed(graph)).label

    def answers(graph: Graph, nodes: Sequence[int | None]) -> dict[int | None, Label]:
        with blaming_model():
            labels = classifier.answers(unperturbed(graph), np.array(nodes))
        return dict(zip(nodes, labels, strict=True))

    known = answers(clean, targets)
    return lambda graph, node: (known if graph is clean else answers(graph, [node]))[node]


def _rechecked(certificates: Mapping[int, Certificate], method: Method) -> tuple[int, list[str]]:
    """Of a sample of certified budgets: how many independent code confirms, and what it refutes."""
    chooser, confirmed, refuted = random.Random(0), 0, []
    answered = [index for index, each in certificates.items() if each._proof.claims({})]
    sampled = min(len(answered), _MOST_GRAPHS) if method.description.rechecking else 0
    for index in chooser.sample(answered, sampled):
        for budget in _largest_budgets(certificates[index], chooser):
            verdict, checked = certificates[index]._proof.recheck(budget)
            confirmed += bool(verdict and checked)
            if not verdict:
                refuted.append(
                    f"{method.task.noun} {index}: {format_budget(checked)} is certified, but "
                    f"{method.description.refuter} refutes it. This is a bug in graphcert; please "
                    "report it"
                )
    return confirmed, refuted


def _largest_budgets(certificate: Certificate, chooser: random.Random) -> Iterator[dict[str, int]]:
    """Budgets at the edge of what is certified, where an error would show."""

    def widened(budget: dict[str, int], key: str) -> dict[str, int]:
        most = min(_MOST_FLIPS, certificate._capacity.most_steps(key, list(budget)))
        flips = fronts.largest(lambda n: certificate._proof.claims({**budget, key: n}), 0, most)
        return {**budget, key: int(flips)}

    keys = [
        key
        for key in certificate._capacity.threat.default_keys
        if certificate._capacity.most_steps(key)
    ]
    keys = chooser.sample(keys, min(len(keys), _KEYS_PER_GRAPH))
    alone = [widened({}, key) for key in ["any", *keys]]
    yield from alone
    if len(keys) > 1:
        yield widened({keys[0]: (alone[1][keys[0]] + 1) // 2}, keys[1])
