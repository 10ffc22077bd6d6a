"""The smoothed classifier."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from graphcert._engine.engine import Engine, Subject
from graphcert._engine.jobs import Job, Ledger
from graphcert._engine.streams import Streams
from graphcert._errors import GraphCertError, warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.memory import UNANCHORED, Memory
from graphcert._methods.node_attacks import safe_to_attack
from graphcert._methods.nodes import predicted
from graphcert._methods.smoothing.node_voting import NodeLabels
from graphcert._methods.smoothing.voting import Voting
from graphcert._methods.values.of_values import OfValues
from graphcert._methods.values.smoothed import Sampling
from graphcert._noise.noise import Noise, checked_noise, checked_seed, is_certain
from graphcert._results.journal import Record
from graphcert._results.run import Run
from graphcert._results.storage.model_file import warn_unless_certified
from graphcert._threats.budget import Budget
from graphcert._threats.features.leaks import refuse_repeated_features, safe_to_flip
from graphcert._types import Label, PathLike
from graphcert.models import _saving
from graphcert.models._adapt import as_model
from graphcert.models._classifier import checked_classes
from graphcert.models._model import Model


class Smoothed(OfValues):
    """The classifier that answers with the label that `model` most probably gives to a noisy copy
    of the graph. Certificates are about this classifier, never about `model` itself.

    `model` is one of `graphcert.models`, or a function from `Samples` to labels (1-D) or scores
    (2-D). Several threads may call it at once. `classes` names the score columns, and is required
    when the graphs' labels are not 0..k-1. A model that draws random numbers must be declared with
    `deterministic=False`.
    """

    def __init__(
        self,
        model: Any,
        noise: Noise,
        *,
        classes: Iterable[Label] | None = None,
        deterministic: bool = True,
    ) -> None:
        self.model = as_model(model)
        self.noise = checked_noise(noise)
        self._named_classes = None if classes is None else checked_classes(classes, self.model)
        self.deterministic = deterministic
        # The command line, if that is the caller, for runs to record.
        self._command: str | None = None
        self._memory = Memory()

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return self.model.classes or self._named_classes

    def save(self, path: PathLike) -> None:
        """Write a built-in model together with this noise."""
        self._save(path, None)

    def _save(self, path: PathLike, defence: Record | None) -> None:
        _saving.save(self.model, path, self.noise, {"defence": defence})

    @classmethod
    def load(cls, path: PathLike) -> "Smoothed":
        """Read what `save` wrote, or a saved model with the noise that it was trained on."""
        model, noise, *_ = saved = _saving.read(path)
        if saved.classifier is not None:
            raise GraphCertError(f"{path} holds a classifier without noise. Use load_defence.")
        if noise is None:
            raise GraphCertError(f"{path} holds no noise. Use Smoothed(models.load(path), noise).")
        warn_unless_certified(path, saved)
        return cls(model, noise)

    def certify(
        self,
        graphs: Any,
        *,
        samples: int = 100_000,
        alpha: float = 0.01,
        seed: int | None = None,
        until: Budget | None = None,
        baselines: Any = None,
        workers: int | None = None,
        executor: Any = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
    ) -> Run:
        """Certify each graph from `samples` votes. Each certificate is false with probability at
        most `alpha`, however many budgets are asked of it.

        `until` stops a graph once that budget is certified or out of reach. `baselines` takes
        training graphs, on which the majority class and an edge-blind model are fitted. Without
        a seed, one is drawn and kept in `run.seed`. The votes do not depend on `workers` or
        `executor`, which is a Dask `Client` or a `concurrent.futures` executor. `progress` shows a
        bar, by default on a terminal alone.

        `out` is a folder where each graph is stored as it finishes. The same call again resumes,
        with the recorded seed if none is given; any other call is refused.
        """
        graphs = self._to_certify(graphs)
        voting = Voting(self.noise, self._certain, samples, alpha, until)
        voting.warn_unless_enough_to_certify(graphs)
        engine = Engine(workers, executor, device, progress)
        run = voting.certify(
            self._subject,
            graphs,
            engine,
            seed=seed,
            baselines=baselines,
            out=out,
            command=self._command,
        )
        self._memory = self._memory.certified(graphs)
        voting.review(run, graphs)
        return run

    def certify_nodes(
        self,
        graph: Any,
        nodes: Any,
        *,
        samples: int = 100_000,
        alpha: float = 0.01,
        seed: int | None = None,
        until: Budget | None = None,
        baselines: Any = None,
        workers: int | None = None,
        executor: Any = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
    ) -> Run:
        """A certificate for each of `nodes`, from a model that returns a row for every node.

        `nodes` are positions, a mask, or the name of one of `graph.node_splits`; and so is
        `baselines`, which gives the training nodes. One sample votes for all the nodes. Each
        certificate has its own `alpha`, and the attacker may spend a whole budget against each.
        The other options are those of `certify`.
        """
        return self.certify(
            self._memory.nodes_of(graph, nodes),
            samples=samples,
            alpha=alpha,
            seed=seed,
            until=until,
            baselines=baselines,
            workers=workers,
            executor=executor,
            device=device,
            out=out,
            progress=progress,
        )

    def predict(
        self,
        graphs: Any,
        *,
        samples: int = 1_000,
        alpha: float = 0.01,
        seed: int | None = None,
        anchors: Any = None,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
    ) -> list[Label]:
        """A label for each graph, or None where the votes are too close. A label differs from the
        smoothed classifier's with probability at most `alpha`.

        `anchors` are the trusted graphs, one for each graph or one for all, that an anchored
        classifier takes all but the edges from. They go by name, or else in order. Nodes are
        matched by id, and those that a graph has lost are put back. In deployment leave `seed`
        out: an attacker who knows the seed knows the noise.

        PyG data is read as directed if the anchors are, or if earlier graphs were.
        """
        graphs, trusted = self._to_predict(graphs, anchors)
        voting = Voting(self.noise, self._certain, samples, alpha)
        voting.warn_unless_enough_to_predict()
        seed = checked_seed(seed, bits=128)

        def job(model: Model, index: int) -> Job[tuple[Label, bool]]:
            return voting.predict(model, graphs[index], trusted[index], Streams(seed, index))

        engine = Engine(workers, None, device, progress)
        answers = engine.run("Predicting", self._subject, graphs, job, Ledger())
        return self._labels(answers, graphs, anchors)

    def predict_nodes(
        self,
        graph: Any,
        nodes: Any,
        *,
        samples: int = 1_000,
        alpha: float = 0.01,
        seed: int | None = None,
        anchors: Any = None,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
    ) -> list[Label]:
        """As `predict`, for each of `nodes`. With `anchors`, those are positions in the anchor."""
        graphs, trusted = self._to_predict(graph, anchors)
        targets = NodeSet.of(graphs, nodes)
        voting = Voting(self.noise, self._certain, samples, alpha)
        voting.warn_unless_enough_to_predict()
        work, seed = NodeLabels(voting, targets.graph, trusted[0]), checked_seed(seed, bits=128)
        engine = Engine(workers, None, device, progress)
        finish = partial(voting.anchored, targets.graph)
        answers = predicted(work, self._subject, targets, engine, finish, seed)
        return self._labels(answers, graphs, anchors)

    def _valuing(
        self, graphs: Any, samples: int = 100_000, alpha: float = 0.01, seed: int | None = None
    ) -> tuple[Dataset, Sampling]:
        return self._to_certify(graphs), self._valuing_to_predict(samples, alpha, seed)

    def _valuing_to_predict(
        self, samples: int = 1_000, alpha: float = 0.01, seed: int | None = None
    ) -> Sampling:
        return Sampling(Voting(self.noise, self._certain, samples, alpha), seed)

    def _subject_for(self, graphs: Dataset) -> Subject:
        return self._subject

    def _to_certify(self, graphs: Any) -> Dataset:
        seen = safe_to_flip(self.noise._features, self._memory.to_certify(graphs))
        refuse_repeated_features(self.noise._features, seen._whole)
        return safe_to_attack(self.noise, seen) if self.noise._drops else seen

    def _to_predict(self, graphs: Any, anchors: Any) -> tuple[Dataset, list[Graph]]:
        noise = self.noise
        attacked = noise if noise._drops else None
        return self._memory.to_predict(graphs, anchors, noise._features, attacked=attacked)

    def _labels(
        self, answers: list[tuple[Label, bool]], graphs: Dataset, anchors: Any
    ) -> list[Label]:
        if anchors is None and (self.noise.anchored or any(anchored for _, anchored in answers)):
            warn(UNANCHORED)
        self._memory = self._memory.predicted(graphs)
        return [label for label, _ in answers]

    @property
    def _regions(self) -> Noise:
        """Those that budgets name, as every classifier has."""
        return self.noise

    @property
    def _certain(self) -> bool:
        return self.deterministic and is_certain(self.noise)

    @property
    def _subject(self) -> Subject:
        return Subject(self.model, self.classes, self.noise, self.deterministic)

    def __repr__(self) -> str:
        return f"Smoothed({self.model!r}, {self.noise})"
