"""Gets a model ready to vote, or refuses it with all of its problems at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from timeit import timeit
from typing import TypeVar

import numpy as np

from graphcert._errors import (
    MODEL_FAILURES,
    GraphCertError,
    machine_fault,
    model_raised,
    warn,
)
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.edges import degrees, piece_around
from graphcert._graphs.graph import Graph
from graphcert._graphs.node_classes import class_counts
from graphcert._graphs.node_set import NodeSet
from graphcert._noise.noise import Noise, adds_edges, is_certain
from graphcert._noise.samples import Samples
from graphcert._threats.pairs.region import Region
from graphcert._types import Array, Label
from graphcert.models._checks.behaviour import BehaviourTest
from graphcert.models._checks.probes import ForVariants, Probe, graphs_to_try, probe_of
from graphcert.models._checks.references import GetReferences, lazy_references
from graphcert.models._classifier import Classifier
from graphcert.models._failures import finding_the_graph, naming_graph
from graphcert.models._kernels.kernel_model import KernelModel
from graphcert.models._model import Model
from graphcert.models._nodes.classifier import NodeClassifier
from graphcert.models._saving import is_built_in

# Graphs to try: usually, and while the model has not reacted to edges.
_USUAL_GRAPHS, _MOST_GRAPHS = 3, 9
# A model that takes longer for a sample is tried on one graph, with narrow blocks.
_SLOW_SECONDS = 5e-3
_NARROW, _WIDE = 8, 64

Kind = TypeVar("Kind", bound=Classifier)


@contextmanager
def ready(
    model: Model,
    classify: Callable[[Model], Kind],
    graphs: Dataset,
    noise: Noise,
    deterministic: bool,
    device: str | None,
    trusted: bool,
) -> Iterator[Kind]:
    """`trusted`: it scores each sample by itself, with no state and no random numbers."""
    problems, chosen = list(model.unsound_parts()), graphs_to_try(graphs)
    first = [] if isinstance(model, KernelModel) else chosen[:_USUAL_GRAPHS]
    drawn = {index: probe_of(graphs, noise, index) for index in first}

    def prepare_alone(index: int) -> None:
        with model.prepared_to_vote([drawn[index]], device):
            pass

    with ExitStack() as stack:
        try:
            with finding_the_graph(graphs, prepare_alone, first):
                running = stack.enter_context(model.prepared_to_vote(list(drawn.values()), device))
            classifier = classify(running)
            if not trusted:
                with np.errstate(all="ignore"):
                    check = _Preflight(classifier, graphs, noise, deterministic, problems)
                    check.run(chosen, drawn)
                    if deterministic and drawn and not problems:
                        problems += running.unfaithful_answers(graphs, drawn[chosen[0]])
        except MODEL_FAILURES as error:  # The problems found so far may be what made it fail.
            if not problems and isinstance(error, SystemExit):
                raise GraphCertError(model_raised(error)) from error
            if not problems:
                raise
            raise refusal(model, [*problems, str(error)]) from error
        if problems:
            raise refusal(model, problems)
        yield classifier


def refusal(model: Model, problems: list[str]) -> GraphCertError:
    listed = "".join(f"\n- {problem}" for problem in dict.fromkeys(problems))
    return GraphCertError(f"A certificate of {model!r} could be false:{listed}")


@dataclass
class _Preflight:
    """Runs the behavioural tests, and adds what they find to `problems`."""

    classifier: Classifier
    graphs: Dataset
    noise: Noise
    deterministic: bool
    problems: list[str]

    def run(self, chosen: list[int], drawn: dict[int, Samples]) -> None:
        tests: list[BehaviourTest] = []
        slow, known = False, len(self.problems)
        for index in chosen:
            reacts = any(test.reacts for test in tests)
            enough = (1 if reacts else 2) if slow else _USUAL_GRAPHS if reacts else _MOST_GRAPHS
            if len(tests) >= enough or len(self.problems) > known:
                break
            samples = drawn.get(index) or probe_of(self.graphs, self.noise, index)
            with naming_graph(self.graphs, index):
                if not tests:
                    slow = self._is_slow(Probe(samples, self.noise, index, _NARROW))
                test = self._begun(Probe(samples, self.noise, index, _NARROW if slow else _WIDE))
                tests.append(test)
                if len(tests) <= _USUAL_GRAPHS:
                    self.problems += self._problems(test)
        if tests and self.deterministic and len(self.problems) == known:
            with naming_graph(self.graphs, chosen[0]):
                self.problems += tests[0].later_problems()
        varied = [test for test in tests if test.probe.varies]
        if varied and not self.problems and not any(test.reacts for test in tests):
            warn(
                "The model never reacted to edges: for each graph tried, it gave one answer to "
                f"{len(varied[0].probe)} sparser and denser variants. A model that ignores edges "
                "is perfectly robust. Check that it reads the samples' edges, and caches no graph."
            )

    def _is_slow(self, probe: Probe) -> bool:
        """Also checks that its answers are votes. The first call may compile: it is not timed."""
        self._vote(probe.take(range(probe.real)))
        twins = probe.take([0, 0])
        with self._after_an_answer():
            timings = (timeit(lambda: self._vote(twins), number=1) for _ in range(2))
            return all(seconds > 2 * _SLOW_SECONDS for seconds in timings)

    def _vote(self, samples: Samples) -> None:
        for output in self.classifier.outputs(samples):
            may_lack = isinstance(self.noise, ForVariants) and output.dtype.kind == "f"
            if not (may_lack and np.isnan(output).any()):
                self.classifier.decode(output)

    def _begun(self, probe: Probe) -> BehaviourTest:
        try:
            return BehaviourTest(self.classifier, probe)
        except Exception:  # It need not answer on variants that this noise may never draw.
            probe.drop_variants()
            return BehaviourTest(self.classifier, probe)

    def _problems(self, test: BehaviourTest) -> list[str]:
        with self._after_an_answer():
            if self.deterministic:
                return list(test.deterministic_problems(is_certain(self.noise)))
            return list(test.random_problems())

    @contextmanager
    def _after_an_answer(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if machine_fault(error):
                raise
            cause = error if isinstance(error, GraphCertError) else f"{error!r}."
            raise GraphCertError(
                f"The model answered on some samples, then failed on the same ones in a call of "
                f"another size or order: {cause} It must take any number of samples, and keep "
                "nothing from an earlier call, such as a cached graph."
            ) from error


_WATCHED = 32
# In nodes and edges, and in cells of features.
_LARGE, _MANY_CELLS = 1 << 17, 1 << 22
_PIECE = 1_000


@contextmanager
def ready_for_nodes(
    model: Model,
    classes: Sequence[Label] | None,
    targets: NodeSet,
    noise: Noise,
    deterministic: bool,
    device: str | None,
    hides_ids: bool = False,
) -> Iterator[tuple[NodeClassifier, GetReferences]]:
    """On a large graph, a piece of it may serve for the checks."""
    graph, nodes = targets.graph, targets.nodes
    known, own = class_counts(graph.node_y), model.for_nodes()

    @contextmanager
    def on(
        tried: Graph, watched: Array, probing: Noise
    ) -> Iterator[tuple[NodeClassifier, GetReferences]]:
        def classifier(running: Model) -> NodeClassifier:
            return NodeClassifier(running, classes, known, watched)

        graphs, trusted = Dataset([tried]), is_built_in(model)
        with ready(own, classifier, graphs, probing, deterministic, device, trusted) as found:
            found.hides_ids = hides_ids and not trusted
            yield found, lazy_references(found, graphs, probing)

    watched, found = _watched(graph, nodes), None
    with ExitStack() as stack:
        if _is_large(graph) and own.may_be_local(graph):
            piece, members = piece_around(graph, watched, _PIECE)
            with suppress(GraphCertError), ExitStack() as attempt:
                inside = np.searchsorted(members, watched)
                first = attempt.enter_context(on(piece, inside, _on_a_piece(noise)))
                # Only then is it known to do the same on any graph.
                if is_built_in(model) or first[0].model.reach() is not None:
                    found = first
                    stack.enter_context(attempt.pop_all())
        yield found or stack.enter_context(on(graph, watched, noise))


def _watched(graph: Graph, nodes: Array) -> Array:
    """Targets of all degrees; and other nodes, if those are few."""
    counts, found = degrees(graph), nodes[:0]
    for some in (nodes, np.delete(np.arange(graph.num_nodes), nodes)):
        if len(some) and (left := _WATCHED - len(found)):
            ranked = some[np.argsort(-counts[some], kind="stable")]
            found = np.append(found, ranked[:: -(-len(ranked) // left)])
    return found


def _is_large(graph: Graph) -> bool:
    width = 0 if graph.node_features is None else graph.node_features.shape[1]
    is_wide = graph.num_nodes > 2 * _PIECE and graph.num_nodes * width > _MANY_CELLS
    return is_wide or graph.num_nodes + len(graph.edges) > _LARGE


def _on_a_piece(noise: Noise) -> Noise:
    """Rules may name nodes by their positions in the whole graph."""
    name = "_".join(["all", *(region.name for region in noise._features)])
    pairs = Region(name, add=adds_edges(noise) / _PIECE, delete=0.3)
    return (ForVariants if isinstance(noise, ForVariants) else Noise)([pairs, *noise._features])
