"""The smoothed classifier."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from graphcert._engine.engine import Engine, Subject
from graphcert._engine.jobs import Job, Ledger
from graphcert._engine.streams import Streams
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.schema import Schema
from graphcert._methods.nodes import Marked, predicted
from graphcert._methods.smoothing.node_voting import NodeLabels
from graphcert._methods.smoothing.voting import Voting
from graphcert._methods.values.of_values import OfValues
from graphcert._methods.values.smoothed import Sampling
from graphcert._noise.noise import Noise, checked_noise, checked_seed, is_certain
from graphcert._results.journal import Record
from graphcert._results.run import Run
from graphcert._results.storage.model_file import refuse_unless_certified
from graphcert._threats.budget import Budget
from graphcert._threats.features.leaks import refuse_repeated_features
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

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return self.model.classes or self._named_classes

    def _write(self, path: PathLike, defence: Record | None) -> None:
        _saving.save(self.model, path, self.noise, self._schema, {"defence": defence})

    @classmethod
    def load(cls, path: PathLike) -> "Smoothed":
        """Read what `save` wrote, or a saved model with the noise that it was trained on."""
        model, noise, *_ = saved = _saving.read(path)
        if saved.classifier is not None:
            raise GraphCertError(f"{path} holds a classifier without noise. Use load_defence.")
        if noise is None:
            raise GraphCertError(f"{path} holds no noise. Use Smoothed(models.load(path), noise).")
        refuse_unless_certified(path, saved)
        (classifier := cls(model, noise))._adopt(model._schema)
        return classifier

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
            self._subject_for(graphs),
            graphs,
            engine,
            seed=seed,
            baselines=self._baselines_for(graphs, baselines),
            out=out,
            command=self._command,
        )
        self._settle([run])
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
            self._nodes_of(graph, nodes),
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
        trusted: bool = False,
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

        With `trusted`, each graph is the clean one, and so its own anchor. An anchored classifier
        refuses to answer without one of the two, and any classifier for a graph that is unlike
        those that it was trained on or has certified.
        """
        graphs, clean, _, schema = requests = self._to_predict(graphs, anchors, trusted)
        voting = Voting(self.noise, self._certain, samples, alpha)
        voting.warn_unless_enough_to_predict()
        seed = checked_seed(seed, bits=128)

        def job(model: Model, index: int) -> Job[Marked]:
            return voting.predict(model, graphs[index], clean[index], Streams(seed, index))

        engine = Engine(workers, None, device, progress)
        answers = engine.run("Predicting", self._subject(graphs, schema), graphs, job, Ledger())
        return self._labels(answers, requests)

    def predict_nodes(
        self,
        graph: Any,
        nodes: Any,
        *,
        samples: int = 1_000,
        alpha: float = 0.01,
        seed: int | None = None,
        anchors: Any = None,
        trusted: bool = False,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
    ) -> list[Label]:
        """As `predict`, for each of `nodes`. With `anchors`, those are positions in the anchor."""
        graphs, clean, _, schema = requests = self._to_predict(graph, anchors, trusted)
        targets = NodeSet.of(graphs, nodes)
        voting = Voting(self.noise, self._certain, samples, alpha)
        voting.warn_unless_enough_to_predict()
        work, seed = NodeLabels(voting, targets.graph, clean[0]), checked_seed(seed, bits=128)
        engine = Engine(workers, None, device, progress)
        finish = partial(voting.anchored, targets.graph)
        answers = predicted(work, self._subject(graphs, schema), targets, engine, finish, seed)
        return self._labels(answers, requests)

    def _valuing(
        self, graphs: Any, samples: int = 100_000, alpha: float = 0.01, seed: int | None = None
    ) -> tuple[Dataset, Sampling]:
        return self._to_certify(graphs), self._valuing_to_predict(samples, alpha, seed)

    def _valuing_to_predict(
        self, samples: int = 1_000, alpha: float = 0.01, seed: int | None = None
    ) -> Sampling:
        return Sampling(Voting(self.noise, self._certain, samples, alpha), seed, self.deterministic)

    def _subject(self, graphs: Dataset, schema: Schema) -> Subject:
        return Subject(self.model, self.classes, self.noise, schema, self.deterministic)

    def _to_certify(self, graphs: Any) -> Dataset:
        seen = super()._to_certify(graphs)
        refuse_repeated_features(self.noise._features, seen._whole)
        return seen

    @property
    def _attacks_nodes(self) -> bool:
        return bool(self.noise._drops)

    @property
    def _regions(self) -> Noise:  # type: ignore[override]
        return self.noise

    @property
    def _certain(self) -> bool:
        return self.deterministic and is_certain(self.noise)

    def __repr__(self) -> str:
        return f"Smoothed({self.model!r}, {self.noise})"
