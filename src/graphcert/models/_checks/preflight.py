"""Gets a model ready to vote, or refuses it with all of its problems at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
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
from graphcert._noise.noise import Noise, is_certain
from graphcert._noise.samples import Samples
from graphcert._types import Label
from graphcert.models._blame import blaming_graph, finding_the_graph
from graphcert.models._checks.behaviour import BehaviourTest
from graphcert.models._checks.probes import ForVariants, Probe, graphs_to_try, probe_of
from graphcert.models._classifier import Classifier
from graphcert.models._kernels.kernel_model import KernelModel
from graphcert.models._model import Model
from graphcert.models._saving import is_built_in
from graphcert.models._valuer import Valuer, Wanted

# Graphs to try: usually, and while the model has not reacted to edges.
_USUAL_GRAPHS, _MOST_GRAPHS = 3, 9
# A model that takes longer for a sample is tried on one graph, with narrow blocks.
_SLOW_SECONDS = 5e-3
_NARROW, _WIDE = 8, 64

Kind = TypeVar("Kind", bound=Classifier)


def ready_for_graphs(
    model: Model,
    classes: Sequence[Label] | None,
    graphs: Dataset,
    noise: Noise,
    deterministic: bool,
    device: str | None,
    values: Wanted | None = None,
) -> AbstractContextManager[Classifier]:
    trusted = is_built_in(model)
    if values is not None:
        value = partial(Valuer, wanted=values)
        return ready(model.for_values(), value, graphs, noise, deterministic, device, trusted)
    classify = partial(Classifier, classes=classes, known=graphs.classes)
    return ready(model.for_graphs(), classify, graphs, noise, deterministic, device, trusted)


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
                    check = _Check(classifier, graphs, noise, deterministic, problems)
                    check.run(chosen, drawn)
                    if deterministic and drawn and not problems:
                        problems += running.unfaithful_answers(graphs, drawn[chosen[0]])
        except MODEL_FAILURES as error:  # The problems found so far may be what made it fail.
            if not problems and isinstance(error, SystemExit):
                raise GraphCertError(model_raised(error)) from error
            if not problems:
                raise
            raise _refusal(model, [*problems, str(error)]) from error
        if problems:
            raise _refusal(model, problems)
        yield classifier


def _refusal(model: Model, problems: list[str]) -> GraphCertError:
    listed = "".join(f"\n- {problem}" for problem in dict.fromkeys(problems))
    return GraphCertError(f"A certificate of {model!r} could be false:{listed}")


@dataclass
class _Check:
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
            with blaming_graph(self.graphs, index):
                if not tests:
                    slow = self._is_slow(Probe(samples, self.noise, index, _NARROW))
                test = self._begun(Probe(samples, self.noise, index, _NARROW if slow else _WIDE))
                tests.append(test)
                if len(tests) <= _USUAL_GRAPHS:
                    self.problems += self._problems(test)
        if tests and self.deterministic and len(self.problems) == known:
            with blaming_graph(self.graphs, chosen[0]):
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
