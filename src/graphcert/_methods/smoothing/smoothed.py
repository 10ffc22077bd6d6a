"""The smoothed classifier."""

from collections.abc import Iterable, Sequence
from itertools import filterfalse
from typing import Any

from graphcert._engine.engine import ModelSetup
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.schema import Schema
from graphcert._methods.base import CertifiedClassifier, Training
from graphcert._methods.smoothing.voting import Voting
from graphcert._noise.noise import Noise, checked_noise, is_certain
from graphcert._results.proofs.smoothing import Smoothing
from graphcert._results.run import Run
from graphcert._results.storage.model_file import refuse_unless_certified
from graphcert._tasks.graph_class import GraphClass
from graphcert._tasks.node_class import task_of
from graphcert._tasks.task import Task
from graphcert._threats import support
from graphcert._threats.budget import Budget, has_share
from graphcert._threats.features import refuse_repeated_features
from graphcert._types import ExecutorLike, GraphsLike, Label, ModelLike, PathLike
from graphcert._wording import option
from graphcert.models import _saving
from graphcert.models._builtin import BuiltIn

_TO_CERTIFY, _TO_PREDICT, _ALPHA = 100_000, 1_000, 0.01


class Smoothed(CertifiedClassifier):
    """The classifier that answers with the label that `model` most probably gives to a noisy copy
    of the graph. Certificates are about this classifier, never about `model` itself.

    `model` is one of `graphcert.models`, or a function from `Samples` to labels (1-D) or scores
    (2-D). Several threads may call it at once. `classes` names the score columns, and is required
    when the graphs' labels are not 0..k-1. A model that draws random numbers must be declared with
    `deterministic=False`.
    """

    _method_name = Smoothing.name
    _use = support.SMOOTHING
    _to_certify_sooner = _to_predict_sooner = f"lower {option('samples')}"

    def __init__(
        self,
        model: ModelLike,
        noise: Noise,
        *,
        classes: Iterable[Label] | None = None,
        deterministic: bool = True,
    ) -> None:
        super().__init__(model, classes)
        self.noise = checked_noise(noise)
        self.deterministic = deterministic

    @classmethod
    def load(cls, path: PathLike) -> "Smoothed":
        """Read what `save` wrote, or a saved model with the noise that it was trained on."""
        model, noise, *_ = saved = _saving.read(path)
        if isinstance(model, _saving.Absent):
            raise model.refusal(path)
        if saved.classifier is not None:
            raise GraphCertError(f"{path} holds a classifier without noise. Use load_defence.")
        if noise is None:
            raise GraphCertError(f"{path} holds no noise. Use Smoothed(models.load(path), noise).")
        refuse_unless_certified(path, saved)
        (classifier := cls(model, noise))._adopt(model._schema)
        return classifier

    def certify(
        self,
        graphs: GraphsLike,
        *,
        samples: int = _TO_CERTIFY,
        alpha: float = _ALPHA,
        seed: int | None = None,
        until: Budget | None = None,
        baselines: GraphsLike | None = None,
        workers: int | None = None,
        executor: ExecutorLike | None = None,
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
        return self._certify(
            task_of(graphs),
            graphs,
            baselines=baselines,
            out=out,
            samples=samples,
            alpha=alpha,
            seed=seed,
            until=until,
            workers=workers,
            executor=executor,
            device=device,
            progress=progress,
        )[0]

    def predict(
        self,
        graphs: GraphsLike,
        *,
        samples: int = _TO_PREDICT,
        alpha: float = _ALPHA,
        seed: int | None = None,
        anchors: GraphsLike | None = None,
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
        return self._predict(
            GraphClass(),
            graphs,
            trusted=trusted,
            samples=samples,
            alpha=alpha,
            seed=seed,
            anchors=anchors,
            workers=workers,
            device=device,
            progress=progress,
        )[None]

    def _certifier(self, graphs: Dataset, samples: int = _TO_CERTIFY, **options: Any) -> Voting:
        return self._predictor(samples, **options)

    def _predictor(
        self,
        samples: int = _TO_PREDICT,
        alpha: float = _ALPHA,
        seed: int | None = None,
        until: Budget | None = None,
    ) -> Voting:
        return Voting(self.noise, self._certain, samples, alpha, until, seed, self.deterministic)

    def _preview(
        self, task: Task, graphs: Dataset, budgets: Sequence[Budget], **options: Any
    ) -> None:
        own = {key: options[key] for key in ("samples", "alpha", "until") if key in options}
        self._certifier(graphs, **own).preview(task, graphs, budgets=budgets)

    def _aiming_at(self, budget: Budget, task: Task) -> dict[str, Any]:
        return {} if task.has_intervals else {"until": budget}

    def _answering(self, budgets: Sequence[Budget]) -> dict[str, Any]:
        """The votes answer any budget. One that no bound can decide is refused before training."""
        for budget in filterfalse(has_share, budgets):
            self.noise._problem(budget)
        return {}

    def _train(self, model: BuiltIn, graphs: Dataset, how: Training) -> None:
        model.fit(graphs, noise=self.noise, balanced=how.balanced, seed=how.seed)

    def _setup(self, graphs: Dataset, schema: Schema, task: Task) -> ModelSetup:
        return ModelSetup(
            self.model, self.classes, self.noise, schema, self.deterministic, task=task
        )

    def _to_certify(self, graphs: GraphsLike) -> Dataset:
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
