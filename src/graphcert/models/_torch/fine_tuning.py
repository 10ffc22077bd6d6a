"""Trains a copy of a user's module on noisy samples, which it gets as it will when it votes."""

import copy
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.modules.batchnorm import _BatchNorm

from graphcert._errors import MODEL_FAILURES, GraphCertError, whole_number
from graphcert._estimates import Pace
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.schema import Schema
from graphcert._graphs.targets import are_values
from graphcert._noise.dropped_nodes import DroppedNodes
from graphcert._noise.molecules import only_edits
from graphcert._noise.noise import Noise, checked_noise, checked_seed
from graphcert._noise.samples import Compacted, Samples, chunks, one_sample
from graphcert._progress import progress_bar
from graphcert._types import Array, GraphsLike, Label
from graphcert.models._builtin import training_targets
from graphcert.models._checks.probes import graphs_to_try, probe_of
from graphcert.models._classifier import checked_classes
from graphcert.models._failures import finding_the_graph
from graphcert.models._learning.targets import has_several
from graphcert.models._torch import inspection, objectives, training
from graphcert.models._torch.adapter import PyG
from graphcert.models._torch.lacking import lacking
from graphcert.models._torch.ordinary import Forward, as_rows
from graphcert.models._torch.runtime import CPU, one_thread_each
from graphcert.models._torch.weights import copied

Kind = TypeVar("Kind", bound=Module | PyG)

_HALVINGS, _WEIGHT_DECAY = 5, 1e-2
# Graphs in a step. A small data set gets small batches, so that an epoch has enough steps.
_FEWEST, _MOST, _STEPS = 8, 64, 16
# The statistics of fewer graphs, or of one size, are not those that the votes will need.
_FOR_STATISTICS = 4
_TINY = 1e-12


def fine_tune(
    module: Kind,
    graphs: GraphsLike,
    noise: Noise,
    *,
    epochs: int = 30,
    classes: Iterable[Label] | None = None,
    learning_rate: float = 3e-3,
    consistency: float = 5.0,
    balanced: bool = False,
    seed: int | None = 0,
) -> Kind:
    """Train a copy of your PyTorch module further, on noisy samples of the graphs.

    A module that has seen only clean graphs votes badly under heavy noise. The copy gets its
    samples exactly as it will when it votes, and learns one class for each graph. It trains on one
    CPU core. Your module and the global random state are left as they were.

    The module's scores may be logits, probabilities or their logarithms, in one column or several.
    Losses that it returns beside them are not used. Weights with `requires_grad=False` stay as they
    are. So do the statistics of batch normalisation, if the module takes a stack of dense graphs,
    or fewer than four graphs at a time.

    **In `tune` and `defend`.** With `fine_tune=True` or a number of epochs (`--fine-tune EPOCHS`),
    these fine-tune a copy for each candidate, and validate it on other graphs. They then fine-tune
    the winner on all graphs. Graphs that the module was first trained on flatter the validation
    figures, so quote the figures of test graphs.

    The commands and `Tuning.save` write the new weights to `weights.safetensors`. Read them with
    `module.load_state_dict(safetensors.torch.load_file(path))`. A saved classifier holds them too.

    Args:
        module: A `torch.nn.Module`, or a [`models.PyG`][graphcert.models.PyG].
        graphs: The training graphs, each with a class as its `y`. Graphs without nodes are left
            out.
        noise: The noise that the module will be smoothed with.
        epochs: The passes over the graphs. Each pass sees two fresh samples of every graph, or one
            if `consistency` is 0 or the noise is not random. The last weights are kept.
        classes: The label of each score column. By default the columns are 0, 1, 2 and so on or, if
            the graphs have other labels, those in sorted order.
        learning_rate: AdamW's rate at the start. It is halved after each fifth of the epochs.
        consistency: The weight of a loss for answering differently on the two samples. It makes the
            certificates larger, at some cost in accuracy.
        balanced: Let each class count alike, however few graphs it has.
        seed: The same seed gives the same weights. `None` takes a fresh one.

    Returns:
        A trained copy of the same kind as `module`, on the same device.

    Raises:
        GraphCertError: If the graphs have values, several targets or no labels; if the labels do
            not fit the score columns; if the module is frozen, has no weights to train, or gives
            no gradient; if it uses `featurize`, or has a layer that could not be certified; or if
            training diverges, in which case lower `learning_rate`.
    """
    if not isinstance(module, Module | PyG):
        raise GraphCertError(
            f"fine_tune takes a torch.nn.Module or a models.PyG; got a {type(module).__name__}. "
            "Train a built-in with fit(graphs, noise=noise)."
        )
    learning_rate, consistency = training.checked_rates(learning_rate, consistency)
    epochs, seed = whole_number(epochs, "epochs", 1), checked_seed(seed)
    graphs, noise = as_dataset(graphs), checked_noise(noise)
    if getattr(module, "takes_molecules", False):
        raise only_edits(module)
    graphs = graphs[[index for index, graph in enumerate(graphs) if graph.num_nodes]]
    if has_several(graphs) or are_values([graph.y for graph in graphs]):
        raise GraphCertError(
            "fine_tune learns one class for each graph, and these have real values or several "
            "targets. Train the module on noise.sample(graph, n).pyg() with a loss of your own, or "
            "use a built-in such as GIN."
        )
    labels, positions = training_targets(graphs)
    model: PyG = copy.copy(module) if isinstance(module, PyG) else PyG(module)
    if problems := model.unsound_parts():
        raise GraphCertError(" ".join([f"{model!r} could not be certified afterwards.", *problems]))
    if inspection.is_frozen(model.module):
        raise GraphCertError(
            "A frozen module has no weights to train. Fine-tune it before torch.jit.freeze."
        )
    named = checked_classes(classes, model)

    with _seeded(seed), one_thread_each(), torch.inference_mode(False), torch.enable_grad():
        home = next((parameter.device for parameter in model.module.parameters()), CPU)
        model.module = copied(model.module).to(CPU)
        first = graphs_to_try(graphs)[:3]
        probes = [probe_of(graphs, noise, index) for index in first]

        settled = model.settled(Schema.of(graphs))

        def alone(index: int) -> None:
            with settled._borrowed([probe_of(graphs, noise, index)], None):
                pass

        with finding_the_graph(graphs, alone, first), settled._borrowed(probes, None) as running:
            forward, scores = running.forward, running(probes[0])
        targets = _columns(labels, named, scores)[positions]
        by_class = objectives.loss_weights(targets, balanced)
        learner = _Learner(forward, model.batch_size, consistency, by_class)
        learner.train(graphs, targets, noise, epochs, learning_rate, seed)
        # Copied again, to shed the activations that a module may keep.
        model.module = copied(model.module).to(home)
    return cast(Kind, model if isinstance(module, PyG) else model.module)


def weights_file(model: PyG) -> bytes:
    """The module's state dict, as safetensors."""
    import safetensors.torch

    tensors = {k: v for k, v in model.module.state_dict().items() if isinstance(v, Tensor)}
    # Cloned, since the format refuses weights that are tied.
    return safetensors.torch.save({k: v.cpu().contiguous().clone() for k, v in tensors.items()})


class _Learner:
    """`most` is the user's limit on the graphs in a call."""

    def __init__(
        self, forward: Forward, most: int | None, consistency: float, by_class: Tensor | None
    ) -> None:
        self.forward, self.consistency, self.by_class = forward, consistency, by_class
        signature = forward.inputs.signature
        self.most = (most or 2 * _MOST) if signature.batched else 1
        # Votes are never padded, so a stack holds graphs of one size.
        self.by_size = signature.adjacency is not None and signature.adjacency.layout == "stacked"
        self.norms = [layer for layer in forward.module.modules() if isinstance(layer, _BatchNorm)]
        self.parameters: list[Tensor] = [p for p in forward.module.parameters() if p.requires_grad]
        if not self.parameters:
            raise GraphCertError("The module has no weights to train. Call its requires_grad_().")

    def train(
        self, graphs: Dataset, targets: Array, noise: Noise, epochs: int, rate: float, seed: int
    ) -> None:
        order, copies = np.random.default_rng(seed), training.copies_for(noise, self.consistency)
        if noise._drops and self.by_size:
            self.most = 1
        drawn = _epochs(graphs, noise, copies, seed)
        steps = -(-len(graphs) // min(_MOST, max(_FEWEST, len(graphs) // _STEPS)))
        update = training.optimiser(self.parameters, _WEIGHT_DECAY)
        title = f"Fine-tuning {type(self.forward.module).__name__}"
        learning = inspection.in_mode(self.forward.module, training=True)
        pace = Pace("lower epochs=")
        with learning, progress_bar(title, epochs * steps, None, pace) as advance:
            for epoch, samples in zip(range(epochs), drawn, strict=False):
                for rows in np.array_split(order.permutation(len(graphs)), steps):
                    alone = partial(self._gradients_of, samples, targets)
                    with finding_the_graph(graphs, alone, rows.tolist()):
                        gradients = self._gradients([samples[i] for i in rows], targets[rows])
                    update(gradients, rate / 2 ** (_HALVINGS * epoch // epochs))
                    advance(1)
                if not all(parameter.isfinite().all() for parameter in self.parameters):
                    raise GraphCertError(
                        "Training diverged: the weights are not finite. Lower learning_rate, and "
                        "check that the module has finite gradients on graphs without edges."
                    )

    def _gradients(self, samples: Sequence[Samples], targets: Array) -> list[Tensor]:
        """Of the mean loss. `samples` has the copies of each graph."""
        total, copies = [torch.zeros_like(p) for p in self.parameters], len(samples[0])
        for rows in self._groups(samples):
            for layer in self.norms:
                layer.train(len(rows) >= _FOR_STATISTICS and not self.by_size)
            logs = self._log_chances([samples[i] for i in rows])
            y = torch.from_numpy(np.tile(targets[rows], copies))
            mean = objectives.loss(logs, y, copies, self.consistency, self.by_class)
            loss = mean * len(rows) / len(samples)
            # Unlike `backward`, this writes to nothing that the copy shares with the original.
            found = torch.autograd.grad(loss, self.parameters, allow_unused=True)
            for whole, part in zip(total, found, strict=True):
                if part is not None:
                    whole += part
        return total

    def _gradients_of(self, samples: Sequence[Samples], targets: Array, row: int) -> list[Tensor]:
        return self._gradients([samples[row]], targets[[row]])

    def _groups(self, samples: Sequence[Samples]) -> Iterator[Array]:
        """The graphs that may share a call."""
        alike: dict[Any, list[int]] = {}
        for row, (each, *_) in enumerate(map(_each, samples)):
            names = frozenset((*each.nodes.attrs, *each.nodes._graph_attrs.names()))
            kind = (names, each.nodes._form, each._features is None, each.num_nodes * self.by_size)
            alike.setdefault(kind, []).append(row)
        for rows in alike.values():
            most = self.most
            if self.by_size:
                most = min(most, self.forward.most_per_call(_each(samples[rows[0]])[0]))
            yield from np.array_split(rows, -(-len(rows) // max(1, most // len(samples[0]))))

    def _log_chances(self, samples: Sequence[Samples]) -> Tensor:
        """A row for the first copy of each graph, then one for each second copy."""
        inputs, module, outputs, each = self.forward.inputs, self.forward.module, [], []
        try:
            apart = ([one for part in _each(s) for one in inputs.apart(part)] for s in samples)
            each = [one for same in zip(*apart, strict=True) for one in same]
            for first in range(0, len(each), self.most):
                batch = inputs.together(each[first : first + self.most])
                graphs, nodes = batch.num_graphs, batch.num_nodes
                outputs.append(as_rows(inputs.call(module, batch), graphs, nodes))
        except GraphCertError:
            raise
        except MODEL_FAILURES as error:
            if each and (names := inputs.wanted(module, inputs.together(each[: self.most]), error)):
                who = f"In training mode, {type(module).__name__}"
                raise lacking(who, names, each[0].nodes) from error
            raise GraphCertError(
                f"In training mode, {type(module).__name__} raised {type(error).__name__}: {error}."
            ) from error
        scores = torch.cat(outputs)
        if not scores.requires_grad:
            raise GraphCertError(_NO_GRADIENT)
        return self._logits(scores.float()).log_softmax(1)

    def _logits(self, scores: Tensor) -> Tensor:
        """Their greatest is the class that the scores vote for. Log-probabilities are logits."""
        forward, threshold = self.forward, self.forward.threshold or 0.0
        if forward.one_column and forward.gives_chances:
            odds = torch.cat([(1 - scores) / (1 - threshold), scores / threshold], 1)
            return (odds.clamp(min=0) + _TINY).log()
        if forward.one_column:
            return torch.cat([torch.full_like(scores, threshold), scores], 1)
        return (scores.clamp(min=0) + _TINY).log() if forward.gives_chances else scores


_NO_GRADIENT = (
    "The module's output has no gradient. Return its scores, not labels, and do not detach them."
)


def _columns(labels: Sequence[Label], named: Sequence[Label] | None, scores: Array) -> Array:
    """The column of scores that stands for each label."""
    if scores.ndim != 2:
        raise GraphCertError(_NO_GRADIENT)
    columns = range(scores.shape[1])
    classes = named or (columns if all(label in columns for label in labels) else labels)
    if len(classes) != len(columns) or not all(label in classes for label in labels):
        raise GraphCertError(
            f"The module scores {len(columns)} classes, and the graphs' labels are {list(labels)}. "
            "Say which label each column stands for with classes= (--classes)."
        )
    return np.array([classes.index(label) for label in labels])


def _epochs(graphs: Dataset, noise: Noise, copies: int, seed: int) -> Iterator[Sequence[Samples]]:
    """Without end, so many fresh copies of each graph."""
    for blocks in training.noisy_blocks(graphs, noise, seed):
        cut = partial(_with_nodes if noise._drops else chunks, most=copies)
        yield from zip(*map(cut, blocks), strict=True)


def _with_nodes(block: Samples, most: int) -> Iterator[Samples]:
    """A module is never asked about a sample without nodes, so others take the place of those."""
    assert isinstance(block, DroppedNodes)
    filled = cycle([one for one in block if one.num_nodes] or [_first_node(block)])
    return (Compacted(list(islice(filled, most))) for _ in range(len(block) // most))


def _first_node(block: DroppedNodes) -> Samples:
    whole = block.masked()._cut(0, 1)
    rows = whole._features[:0] if isinstance(whole._features, np.ndarray) else whole._features
    nodes = whole._fixed_nodes._alone(np.zeros(1, np.int64))
    return one_sample(nodes, whole.directed, whole.edges, rows)


def _each(copies: Samples) -> list[Samples]:
    return list(copies) if isinstance(copies, Compacted) else [copies]


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Dropout and transforms draw from the global generators, which are put back afterwards."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    word = int(np.random.SeedSequence(seed).generate_state(1)[0])
    try:
        with torch.random.fork_rng(devices=[]):
            random.seed(word)
            np.random.seed(word)  # noqa: NPY002
            torch.default_generator.manual_seed(word)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
