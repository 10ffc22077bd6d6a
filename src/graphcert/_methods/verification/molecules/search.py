"""One molecule's search: all single edits, then edits of those, as far as the budget pays."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from threading import Event
from typing import NamedTuple, Self

import numpy as np

from graphcert._bounds.allowances import most_flips
from graphcert._bounds.splits import Allowance
from graphcert._graphs.molecules.canonical import Canonical
from graphcert._methods.verification.evaluator import MovesInBatchesError
from graphcert._methods.verification.molecules.evaluator import EditEvaluator
from graphcert._methods.verification.search import Deadline
from graphcert._results.proofs.molecules.proof import Attacked
from graphcert._results.proofs.verification.proof import Counterexample, Obstacle
from graphcert._threats.molecules.variants import Editor, Variant
from graphcert._threats.regions import RegionThreat
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier

# Variants in one call: where all are needed, and where the first that breaks may end the search.
_BLOCK, _SHORT_BLOCK = 512, 64


class EditProblem(NamedTuple):
    threat: RegionThreat
    molecule: Canonical
    # The number of its graph's nodes.
    nodes: int
    allowances: Sequence[Allowance]
    limit: int
    batched: bool | None = None
    seconds: float | None = None
    # Whether every single edit is tried even after one has broken the answer.
    shading: bool = False
    # For an attack, which goes on with a few where there are too many: the most harmful ones, or
    # with a seed random ones.
    is_attack: bool = False
    seed: np.random.SeedSequence | None = None


class Extent(NamedTuple):
    """How far a search got. These are the fields of `EditVerdicts`."""

    depth: float
    tried: int
    obstacle: Obstacle | None
    tolerance: float | None


class EditSearch(ABC):
    """A level is all variants with one number of edits."""

    @classmethod
    def made(cls, classifier: Classifier, problem: EditProblem, stop: Event, *more: object) -> Self:
        stop = Deadline(stop, problem.seconds)
        try:
            return cls(classifier, problem, stop, *more)._run()
        except MovesInBatchesError:
            if problem.batched is not None or classifier.model.batching() != "unknown":
                raise
        return cls(classifier, problem._replace(batched=False), stop, *more)._run()

    def __init__(self, classifier: Classifier, problem: EditProblem, stop: Event) -> None:
        self._model, self._problem, self._stop = classifier.model, problem, stop
        self._editor = Editor(problem.threat.molecules, problem.molecule, problem.nodes)
        self._evaluator = EditEvaluator(classifier, self._editor.start, problem.batched, stop)
        self._first, self._axes_after = problem.threat.molecule_edits.first, cache(self._affordable)
        self._depth: float = 0
        self._obstacle: Obstacle | None = None
        # By atom: the most harm of a single edit there, to each of the model's answers.
        self._harm: dict[int, Array] = {}
        # By molecule and marks: the ways to spend edits with which it is edited further.
        self._reached: dict[object, list[Counter[int]]] = defaultdict(list)
        self._is_new(self._editor.start)

    @abstractmethod
    def _note(self, variants: Sequence[Variant]) -> Array:
        """Take in their answers. Returns how much each harms each of the model's answers."""

    @property
    def _is_broken(self) -> bool:
        return False

    @property
    def _needs_all(self) -> bool:
        """Of the level that is under way."""
        return True

    @property
    def extent(self) -> Extent:
        own = self._evaluator
        tolerance = own.tolerance if own.trusted_batches else None
        return Extent(self._depth, len(own.known) - 1, self._obstacle, tolerance)

    def _run(self) -> Self:
        total = sum(allowance.flips for allowance in self._problem.allowances)
        parents, level, singles = [self._editor.start], 0, 0
        if self._evaluator.own.label is None:
            self._obstacle = "nan"
            return self
        while level < total and parents:
            parents, level = self._level(parents), level + 1
            if self._is_broken or (self._obstacle and not self._problem.is_attack):
                return self
            self._depth = self._depth if self._obstacle else level
            singles = singles or max(1, self.extent.tried)
            parents = self._within_limit(parents, singles, level, total - level)
        self._depth = self._depth if self._obstacle else total
        return self

    def _level(self, parents: Sequence[Variant]) -> list[Variant]:
        """Returns its variants of which the budget pays for edits, the most harmful first."""
        evaluator, made = self._evaluator, self._made_of(parents)
        found: list[tuple[float, Variant]] = []
        while block := list(islice(made, _BLOCK if self._needs_all else _SHORT_BLOCK)):
            new = {v.smiles: v for v in reversed(block) if v.smiles not in evaluator.known}
            if asked := list(reversed(new.values()))[: self._problem.limit - self.extent.tried]:
                evaluator.ask(asked)
            known = [variant for variant in block if variant.smiles in evaluator.known]
            for variant, harm in zip(known, self._note(known) if known else (), strict=True):
                if len(variant.edits) == 1:
                    for atom in variant.edits[0].site:
                        self._harm[atom] = np.fmax(self._harm.get(atom, harm), harm)
                if self._axes_after(variant.spent) and self._is_new(variant):
                    found.append((harm[0], variant._replace(molecule=None)))
            if len(known) < len(block) or self._stop.is_set():
                self._obstacle = "seconds" if self._stop.is_set() else "limit"
                return []
            if self._is_broken and not self._needs_all:
                return []
        if self._stop.is_set():  # It may have passed variants by.
            self._obstacle = "seconds"
            return []
        return [v for _, v in sorted(found, key=lambda each: -np.nan_to_num(each[0]))]

    def _is_new(self, variant: Variant) -> bool:
        """False if a part of its edits' cost has led here: all that follows is then found there."""
        spent = Counter(variant.spent)
        earlier = self._reached[variant.smiles, self._editor.marks_of(variant)]
        if is_new := not any(each <= spent for each in earlier):
            earlier.append(spent)
        return is_new

    def _made_of(self, parents: Sequence[Variant]) -> Iterator[Variant]:
        for parent in parents:
            for variant in self._editor.edited(parent, self._axes_after(parent.spent)):
                if self._stop.is_set():
                    return
                yield variant

    def _affordable(self, axes: tuple[int, ...]) -> list[int]:
        """Those on which the budget pays for one more edit."""

        def is_paid(more: int) -> bool:
            spent = self._spent((*axes, more))
            return most_flips(self._problem.allowances, spent, range(len(spent))) == sum(spent)

        return list(filter(is_paid, self._editor.axes))

    def _spent(self, axes: Sequence[int]) -> tuple[int, ...]:
        every = range(len(self._problem.threat.unlimited))
        return tuple(axes.count(axis - self._first) for axis in every)

    def _within_limit(
        self, parents: list[Variant], singles: int, level: int, levels_left: float
    ) -> list[Variant]:
        """Each has about as many edits as the molecule, and they come in any order."""
        problem, room = self._problem, self._problem.limit - self.extent.tried
        size = len(parents) * singles / (level + 1)
        if not problem.is_attack:
            if size > 2 * max(room, singles):
                self._obstacle = "limit"
            return [] if self._obstacle else parents
        levels = int(min(levels_left, max(1, room // singles)))
        for later in range(1, levels):
            size += min(size * singles / (level + later + 1), room)
        if size <= room or not parents:
            return parents
        self._obstacle = "limit"
        if problem.seed is not None:
            order = np.random.default_rng(problem.seed).permutation(len(parents))
            parents = [parents[place] for place in order]
        return parents[: max(1, room // (singles * levels))] if room else []

    def _counterexample(
        self, variant: Variant, answer: Label, scores: Array | None
    ) -> Counterexample:
        return Counterexample(
            (),
            self._spent(variant.spent),
            answer,
            edits=variant.edits,
            scores=() if scores is None else tuple(scores.tolist()),
            atoms=variant.atoms,
        )

    def _attacked(self, scores: Array | None, column: int, kinds: Sequence[str]) -> Attacked:
        smiles, atoms = self._problem.molecule
        found = (self._harm[atom][column] if atom in self._harm else np.nan for atom in atoms)
        harm = tuple(None if np.isnan(each) else float(f"{each:.3g}") for each in found)
        own = () if scores is None else tuple(scores.tolist())
        return Attacked(smiles, atoms, self._problem.nodes, own, harm, tuple(sorted(kinds)))


def kind_of(variant: Variant) -> str:
    return ", then ".join(edit.anywhere for edit in variant.edits)
