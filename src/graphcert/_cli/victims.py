"""What `graphcert attack` attacks: a classifier, the undefended model beside it, and the graphs."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphcert._attacks.same_run import is_about, nodes_of, regions_of
from graphcert._cli import model as choosing
from graphcert._cli.command import recorded_words
from graphcert._cli.output import note
from graphcert._cli.splitting import Splitting
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet, chosen_nodes
from graphcert._methods.defence import AnyClassifier
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._methods.verification.verified import Verified
from graphcert._results.proofs.partition import Partition
from graphcert._results.run import Run
from graphcert._results.storage.header import MODEL
from graphcert.models._builtin import BuiltIn


class Victim(NamedTuple):
    classifier: AnyClassifier
    # What the model was trained on, if that was a split of the data.
    train: Dataset | None
    test: Dataset
    balanced: bool = False


def find_for_run(run: Run, spec: str | None) -> choosing.Found:
    """--model, or else the model that the run keeps."""
    assert run.folder is not None
    if spec is not None and not (found := choosing.find_model(spec)).untrained:
        return found
    if not (run.folder / MODEL).exists():
        raise GraphCertError(
            f"{run.folder} keeps no model. Give the file or the code of the model that it "
            "certified with --model."
        )
    if spec is not None:
        note(f"{spec} is not trained, so the model that the run keeps is attacked.")
    return choosing.find_model(str(run.folder / MODEL))


def of_run(
    run: Run, found: choosing.Found, dataset: Dataset, noise: str | None, classes: str | None
) -> Victim:
    """The classifier and the graphs that a run certified: all of the data, or those held out."""
    # The run's own regions serve, unless the model brings rules that a file cannot hold.
    own, regions = found.classifier._regions if found.classifier else found.noise, regions_of(run)
    if own is not None and str(own) == str(regions) and not Path(found.spec).exists():
        regions = own
    smoothed = choosing.smooth(found._replace(noise=regions), dataset, noise, classes)
    classifier = smoothed if run._method.noise else _without_noise(run, smoothed)
    if found.classifier:
        classifier._adopt(found.classifier._own_schema)
    if isinstance(dataset, NodeSet):
        return Victim(classifier, *_nodes_of(run, found, dataset), _was_balanced(run))
    if is_about(run, dataset[: len(run)], regions):
        return Victim(classifier, None, dataset[: len(run)])
    pairs = Splitting.recorded(run.settings.command).pairs(dataset, run.seed or 0, trains=False)
    train, test = next((p for p in pairs if is_about(run, p.test[: len(run)], regions)), pairs[0])
    return Victim(classifier, train, test[: len(run)], _was_balanced(run))


def _was_balanced(run: Run) -> bool:
    return "--balanced" in recorded_words(run.settings.command)


def _nodes_of(run: Run, found: choosing.Found, every: NodeSet) -> tuple[NodeSet | None, NodeSet]:
    """A built-in remembers its training nodes, and the run its targets."""
    test = every.at(chosen_nodes(every.graph, nodes_of(run) or [], "The run"))
    if not isinstance(found.model, BuiltIn):
        return None, test
    train = np.flatnonzero(found.model._was_trained_on(every))
    return every.at(train, hiding=np.setdiff1d(test.nodes, train)) or None, test


def _without_noise(run: Run, smoothed: Smoothed) -> Verified | Partitioned:
    model, regions, classes = smoothed.model, smoothed.noise, smoothed._named_classes
    if not isinstance(method := run._method, Partition):
        return Verified(model, regions, classes=classes)
    classifier = Partitioned(model, regions, parts=method.parts, by=method.by, classes=classes)
    classifier._method = replace(method, regions=regions)
    return classifier


def find_alone(spec: str | None, noise: str | None, classes: str | None) -> choosing.Found:
    """Without a run. As in `certify`, a model that was trained for a budget is not smoothed."""
    found = choosing.find_model(spec or "WL")
    if found.classifier is None and found.trained_for_budget and noise is None:
        found = found._replace(classifier=Verified(found.model))
    if found.classifier is not None and (noise is not None or classes is not None):
        raise GraphCertError(
            f"{found.spec} brings its own regions and classes. Leave --noise and --classes out."
        )
    return found


def undefended(victim: Victim, seed: int, device: str | None) -> dict[str, Any]:
    """The same kind of model trained plainly; without training graphs, the model as it is."""
    classifier = victim.classifier
    model, classes = classifier.model, classifier._named_classes
    if isinstance(classifier, Smoothed) and not classifier.deterministic:
        raise GraphCertError("A random model has no one answer to change. Use --target smoothed.")
    if victim.train is not None and isinstance(model, BuiltIn):
        how = "without noise on" if isinstance(classifier, Smoothed) else "on the whole of"
        note(f"Training {type(model).__name__} {how} {len(victim.train):,} {victim.train._noun}s.")
        model, classes = type(model)(**model.constructor_settings()), None
        choosing.fit(model, victim.train, None, seed, device, victim.balanced)
    return {"model": model, "noise": classifier._regions, "classes": classes}
