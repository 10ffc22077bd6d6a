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
    """The classifier that answers with the model's likeliest label on a noisy copy of the graph.

    This is randomised smoothing. It takes any model and large budgets. Its price is thousands of
    calls for a graph, and a chance alpha that a certificate is false. Certificates are about this
    classifier, and never about the model on its own: deploy `predict`. Train the model under the
    same noise, since one that has seen only clean graphs often votes badly.

    ```python
    import numpy as np

    from graphcert import Graph, Noise, Smoothed


    def has_an_edge(samples):
        return (np.diff(samples.offsets) > 0).astype(int)


    ring = Graph(30, [(i, (i + 1) % 30) for i in range(30)])
    smoothed = Smoothed(has_an_edge, Noise.uniform(delete=0.8))
    certificate = smoothed.certify(ring, samples=1_000, seed=0)[0]
    assert certificate.prediction == 1 and certificate.certifies({"delete": 2})
    ```

    Args:
        model: One of `graphcert.models`, a PyTorch Geometric module, or a function from `Samples`
            to a label or a row of scores for each sample. Several threads may call it at once.
        noise: The regions, with the chances that their pairs or features are flipped and their
            nodes dropped.
        classes: The labels of the model's score columns. They are needed unless the model knows
            them, or the graphs' labels are 0, 1, 2 and so on.
        deterministic: Give `False` for a model that draws random numbers, afresh for each sample.
            Its votes cannot be repeated from a seed. It is never copied to another process, where
            each copy would replay the same numbers.

    Raises:
        GraphCertError: If `model` is not a model, `noise` is not a `Noise` or edits molecules, or
            `classes` do not fit the model.

    **Flips of features.** The samples then differ in their features, so a function that reads
    `samples.nodes.features` is called with one sample at a time. PyG modules and the built-in
    networks still get whole batches.

    **Attacks on nodes.** A sample holds the nodes that were kept, in their order. It shows no ids,
    and neither the number nor the positions of the other nodes. A sample without nodes is a vote
    too. A built-in answers it, and for any other model it goes to the first class, so name the
    `classes`.

    **For the nodes of one graph,** one sample votes for all targets. Each target still has its own
    pilot, bounds and alpha, and with `until` stops by itself. Their errors are not independent: one
    unlucky run can make several certificates false at once. Keep `add` near one over the number of
    nodes, or below, or the samples drown in new edges. Noise that drops nodes drops a target too,
    and only the samples that keep it vote, so draw `1 / (1 - drop)` times as many.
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
        """Read a smoothed built-in model. `load_defence` reads any classifier.

        Args:
            path: What `save` wrote, or a saved model that was trained under noise.

        Returns:
            The classifier, with its noise and its schema.

        Raises:
            GraphCertError: If the file is damaged, or holds a model of your own, another kind of
                classifier, or no noise; or if it lies in a run's folder and is not that run's
                classifier.
        """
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
        """Certify each graph from the model's votes on noisy copies of it.

        A small pilot picks the class, and fresh votes then bound its probability. The certificates
        answer every budget, and each is false with probability at most `alpha`, however many
        budgets you ask about.

        The options from `baselines` on are the same for `Verified` and `Partitioned`.

        Args:
            graphs: One graph or many. They need labels only for the figures.
            samples: The number of votes for each graph. It caps the radius, and
                `Noise.required_samples` says how many a budget needs. The pilot takes 64 to 256
                more.
            alpha: The largest chance that one graph's certificate is false. To cover all graphs at
                once, divide it by their number.
            seed: Decides the votes. By default that of the run in `out`, or else a new one, which
                `run.seed` keeps. Certifying again until the result pleases breaks alpha.
            until: A budget. Each graph stops as soon as that budget is certified or out of reach.
                The certificates answer other budgets validly, but a full run would certify more. By
                default every graph gets all its samples.
            baselines: Training graphs, from which the floor is learnt. See
                [`Run.baselines`][graphcert.Run.baselines]. Without them the run has no floor.
            workers: How many threads or processes work at once. By default one for each core. No
                result depends on it, nor on `executor`.
            executor: A Dask `Client`, or a `concurrent.futures` executor whose size you give as
                `workers`. By default graphcert starts workers of its own.
            device: Where a PyTorch module or a built-in network runs: `"cpu"`, which is the
                default, `"cuda"` or `"cuda:N"`. Other models refuse any device but the CPU.
            out: A folder that stores each graph as it finishes, and at the end the summary and the
                report. The same call again resumes it, and `load_run` reads it. By default nothing
                is stored.
            progress: Whether to show progress on standard error. By default bars show only on a
                terminal, and the estimate of a long step shows anywhere. `False` hides both.

        Returns:
            A `Run` with a certificate for each graph, in their order.

        Raises:
            GraphCertError: If an option is not valid, or there are no graphs; if the model fails,
                or the checks that `graphcert.models` describes find that it is random or depends on
                its batch or on earlier calls; if the graphs do not fit the regions, or the schema
                that training or an earlier `certify` settled; or if `out` holds other work or
                cannot be written.

        Warns:
            GraphCertWarning: If the samples are too few to certify anything, or to certify `until`;
                if a region is empty; or if the model never reacts to the edges.

        ## Stopping early

        With `until`, the votes are looked at after 64, 128, 256 and so on, up to `samples`. The
        last look gets half of `alpha` and the others share the rest, so the guarantee is the same.

        ## Storing and resuming

        After Ctrl-C, a kill, a full disk or a failure of the model, the same call with the same
        `out` resumes, and ends with exactly the certificates of an unbroken run. Nodes that share
        their samples finish together, so their run also stores its votes so far, about once a
        second.

        On resuming you may change `workers`, `executor`, `device`, `progress` and `shared`. Any
        other change is refused, with the name of what differs: the graphs or their order, the
        training graphs, the model, its classes, the regions or noise, the proof or its options, or
        the seed. A verification must keep its budget.

        `out` refuses a folder in which it would replace a file of yours. Only one process at a time
        can write a folder, and another is refused before it writes anything. On a network file
        system, that needs working file locks.

        The folder's `model.safetensors` is the certified classifier, which `load_defence` reads.
        For a model of your own it is written at the end, without the weights, and not at all if a
        rule of the regions is a Python function. A folder that already holds another classifier
        under that name is refused.

        ## The same model

        A model of your own is recognised by a fingerprint of its code, constants and defaults, and
        of the values and weights that it reaches through closures, globals and attributes. A model
        that changes its own state, such as a counter or a cache, looks different after use. Resume
        it from a fresh process, under the same minor version of Python.

        A fingerprint cannot see files, services, modules that are imported inside a function, or
        the insides of libraries. So the model also answers fixed probes: 32 noisy, sparser and
        denser copies of each of up to 9 graphs. The run stores the answers, and refuses to resume
        if they differ beyond rounding, even when it is finished. A change that shows on no probe
        goes unnoticed.

        Every worker in another process answers the probes too, before its votes count. Workers
        import the model's modules afresh, so a global that you set after import is the usual cause
        of a refusal.

        A run without stored probes resumes with a warning, and gains any mark of anchoring that it
        lacks. A model with `deterministic=False` has no probes. It resumes, but its votes cannot be
        repeated.

        ## Workers

        - Built-ins, PyTorch modules and plain functions run on threads, and BLAS is held to each
          thread's share of the cores. A function that holds the GIL gains nothing from threads:
          give a `ProcessPoolExecutor` or a Dask client.
        - Adapters that hold the GIL, such as that of GraKeL, run in processes. Each is sent the
          model once.
        - Edits of molecules start on one thread, since RDKit holds the GIL. Processes take over
          once the work that is left seems to need over 8 seconds, unless you give `workers`.

        Verification gives each graph, or each group of nodes, to one worker. It keeps single flips
        of a small graph in the calling thread where the model is `Additive`, or `WL` trained for a
        budget, since those cost less than sending them.

        ## Dask

        Install `graphcert[dask]`, in the same versions on the scheduler and on every worker. The
        model goes to each worker once, also to workers that join or restart later. A model from a
        script or a notebook travels with its code, but the modules that it imports must be
        installed there. Workers need neither the data files nor the run's folder, and training
        stays in your process.

        A task carries one graph, and at most two tasks for each worker thread are in flight. The
        tasks of a worker that dies are done again elsewhere, with the same votes. When there is no
        worker, a warning says so, and after 10 minutes without one the call ends with an error. To
        wait longer, set Dask's `distributed.scheduler.no-workers-timeout` in your own process.

        Dask runs any code that reaches its port. Keep it on a private network, or configure its
        TLS.

        ## Progress and Ctrl-C

        A step that will take over a minute says so on standard error, and names the option that
        shortens it. The estimate comes about three seconds into the step, or after ten if next to
        nothing has finished. "Or more" marks an estimate from part of the work, and "up to" a step
        that may end early. Another line follows only if the last was wrong by a factor of three.
        Folds, `tune` and `defend` give one estimate for all the steps inside them. Compiling on
        first use gets a line of its own, and is left out of the estimates.

        `KeyboardInterrupt` waits for the compiled call that is running. Files are replaced whole or
        not at all.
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
        """Give the smoothed classifier's label for each graph. This is the method to deploy.

        It changes nothing in the classifier, so no request affects another. Anchors and the schema
        work in the same way for `Verified` and `Partitioned`.

        Args:
            graphs: One graph or many. They need no labels.
            samples: The number of votes for each graph. More votes abstain less often.
            alpha: The largest chance that a label differs from the smoothed classifier's.
            seed: Decides the votes. Leave it out in deployment: an attacker who knows the seed
                knows the noise.
            anchors: For an anchored classifier, the trusted graphs: one for each graph, or one for
                all.
            trusted: Your word that each graph is the clean one, and so its own anchor. Never give
                it for a graph that an attacker could have reached.
            workers: How many threads or processes work at once. By default one for each core.
            device: Where a PyTorch model runs. By default the CPU.
            progress: Whether to show progress. By default only on a terminal.

        Returns:
            A label for each graph, or None where the votes are too close.

        Raises:
            GraphCertError: If a graph does not fit the schema or its anchor; if the classifier is
                anchored and gets neither `anchors` nor `trusted`; if it gets both; if it gets
                anchors although its noise or parts are against attacks on nodes, or it verifies
                edits of molecules; or if the model fails or is refused, as by `certify`.

        ## Anchors

        A certificate is anchored if it rests on something that derives from the certified graph's
        edges: its regions, its nodes or their data. It then holds for the classifier that takes
        those things from the trusted graph, and only the edges from its input. That classifier is
        `predict(changed, anchors=trusted)`.

        Anchors go with graphs by name, or else in order. Nodes are matched by id, and those that
        lost their last edge are put back. A new node is refused. So is node data that differs,
        unless it is the anchored kind. Features that can be flipped, and labels that can be
        swapped, come from the changed graph. An edge that both graphs have keeps its trusted
        features.

        No anchor is needed if the schema settles all that the certificate rests on, which is being
        directed and having edge features.

        ## The schema

        A certificate holds only if a changed graph is read as the certified one was. So each
        classifier has one schema. Training settles it for a built-in model, and the first `certify`
        settles it for the classifier. It is saved with the classifier and with the run. A later
        `certify` is held to it too, so for other data make another classifier. The schema holds:

        - Whether graphs are directed. A graph that differs is refused. PyG data is read as directed
          if the schema is.
        - The names, types and widths of the node data and edge features that the model or a rule
          may read. A graph that differs is refused, with the field and both types. Attributes may
          come in another order or letter case, and whole numbers as floats.
        - Whether nodes have ids of their own, if a partition, a rule or your function may read
          them. A graph that differs is refused.
        - The headings of feature columns that came from a table. Columns are put in the schema's
          order, and other headings are refused.
        - The values that rules name. A new spelling of one is refused, such as `"No"` or `"false"`
          for `"no"`, or 0.1 in single precision.
        - The one-hot columns of a TU set. Input is converted, so that a file and PyG's `Data` of it
          get the same answer. `certify` refuses if that would renumber labels which a region may
          name.
        - The features that verification tried on added edges. An edge with others is refused,
          unless the certified graphs had such edges too.
        - The thresholds and tasks, with which later input is read.
        - Whether the certificates are anchored.

        A classifier without a schema goes by what its model and its regions fix. That is one from
        an older file, or a new one around a model of your own. So in deployment, read your
        classifier with `load_defence`, whose file has the schema.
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
