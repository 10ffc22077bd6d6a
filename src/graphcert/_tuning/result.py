"""What tuning found, in words, in a plot and in files."""

from collections import Counter
from functools import cached_property
from io import BytesIO
from pathlib import Path
from statistics import fmean
from typing import Any

from graphcert._errors import warn
from graphcert._files import locked, write_atomically, writing
from graphcert._graphs.dataset import Dataset
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.coverage import Coverage, coverage, node_coverage
from graphcert._noise.noise import Noise
from graphcert._report.notes import ANCHORED
from graphcert._text import printable
from graphcert._threats.budget import Sizes
from graphcert._threats.nodes.threat import NodeRegion
from graphcert._threats.pairs.region import Noisy, Region, describe, region_of
from graphcert._threats.pairs.rules import Rest
from graphcert._tuning.goals import Goal
from graphcert._tuning.validation import BestTrial, Trial
from graphcert._types import PathLike
from graphcert._wording import counted, some
from graphcert.models._adapters.users_model import save_weights
from graphcert.models._builtin import BuiltIn
from graphcert.models._model import Model

NOISE, MODEL, PLOT, WORDS = "noise.toml", "model.safetensors", "tuning.png", "tuning.txt"

_BASELINES = ("edge_blind", "majority")
# A budget in regions with less of the edges than this protects next to nothing.
_SLIVER = 0.05


class Tuning:
    """The best noise that `tune` found.

    Print it for an account in words: each region's share of the edges and of the pairs, what is
    certified there, and the figures beside those of the baselines. All figures are from the
    validation graphs, on which the noise was chosen, so they flatter it. Quote those of
    `smoothed.certify` on test graphs.

    Attributes:
        smoothed: The model with the best noise, as a `Smoothed` that is ready to certify.
        trials: Every candidate, in the order tried. Each has its `noise`, its `seconds` and a
            `state`: `"complete"`; `"dropped"`, if part of the graphs showed it to be worse than the
            best; `"unreachable"`, if not even unanimous votes would do; or `"refused"`, if the
            model or the memory cannot take its added edges or dropped nodes. A complete one also
            has `validation_score`, the value of the goal, and `validation_accuracy`, the accuracy
            (or the error or the AUC) without an attack. Of the others, these two are NaN.
    """

    def __init__(
        self,
        smoothed: Smoothed,
        trials: list[Trial],
        best: BestTrial,
        goal: Goal,
        train: Dataset,
        validation: Dataset,
        fine_tuned: bool,
    ) -> None:
        """Made by `tune`."""
        self.smoothed, self.trials, self._goal = smoothed, tuple(trials), goal
        self._best, self._anchored = best.trial, best.anchored
        self._train, self._validation, self._fine_tuned = train, validation, fine_tuned

    @property
    def noise(self) -> Noise:
        """The best noise."""
        return self.smoothed.noise

    @property
    def model(self) -> Model:
        """The model of `smoothed`. If `tune` trained it, it did so with the best noise."""
        return self.smoothed.model

    @property
    def budget(self) -> dict[str, float]:
        """The budget that the noise was tuned for."""
        return dict(self._goal.budget)

    @property
    def validation_score(self) -> float:
        """The value of the goal on the validation graphs."""
        return self._best.validation_score

    @property
    def edge_shares(self) -> dict[str, float]:
        """The share of the validation graphs' edges in each region."""
        total = sum(row.edges for row in self._coverage) or 1
        return {row.name: row.edges / total for row in self._coverage if row.name}

    @property
    def _validated_on(self) -> str:
        return counted(len(self._validation), f"validation {self._validation._noun}")

    @cached_property
    def _coverage(self) -> list[Coverage]:
        return coverage(self.noise, self._sizes)

    @cached_property
    def _sizes(self) -> list[Sizes]:
        return [self.noise._threat.sizes(graph) for graph in self._validation._whole]

    @cached_property
    def _baselines(self) -> dict[str, float]:
        """In the goal's figure, as the mean over its targets."""
        found = []
        for task in self._goal.targets:
            train, held = map(task.with_answers, (self._train, self._validation))
            if len(train.classes) > 1:
                found.append(task.baselines(train, held).get(self._goal.figure.key, {}))
        whole = len(found) == len(self._goal.targets) and all(found)
        return {key: fmean(each[key] for each in found) for key in found[0]} if whole else {}

    def __str__(self) -> str:
        goal, best, states = self._goal, self._best, Counter(t.state for t in self.trials)
        lines = [
            f"Candidates: {', '.join(f'{count} {state}' for state, count in states.items())}.",
            *self._regions_in_words(),
            f"On {self._validated_on}, which chose this noise and so flatter it:",
            f"  {goal}: {goal.show(best.validation_score)}",
            f"  smoothed {goal.uncertified_name}: {goal.show_figure(best.validation_accuracy)}",
        ]
        if self._baselines:
            blind, constant = (goal.show_figure(self._baselines[key]) for key in _BASELINES)
            name = "best constant" if goal.targets[0].has_intervals else "majority class"
            lines.append(f"  edge-blind model: {blind}; {name}: {constant}")
        if names := [repr(task.target) for task in goal.targets if task.target is not None]:
            lines.append(f"  Each is the mean over the targets {some(names)}.")
        return printable("\n".join(lines + [f"Note: {each}" for each in self._cautions()]))

    def _regions_in_words(self) -> list[str]:
        pairs = sum(row.pairs for row in self._coverage) or 1
        edges = sum(row.edges for row in self._coverage) or 1
        lines = []
        for region, row in zip([*self.noise._pairs, None], self._coverage, strict=True):
            holds = f"{row.edges / edges:.0%} of the edges and {row.pairs / pairs:.0%} of the pairs"
            if region is not None:
                alone = len(self.noise._pairs) == 1
                rule = _rule_in_words(region, alone)
                lines += [f"Region {region.name} ({rule}) holds {holds}.", f"  {_effect(region)}"]
            elif row.pairs:
                lines.append(f"No region takes {holds}. No flip is certified there.")
        for features in self.noise._features:
            lines += [f"Region {features.name} is {features._place()}.", f"  {_effect(features)}"]
        total = sum(graph.num_nodes for graph in self._validation._whole) or 1
        for nodes, count, _ in node_coverage(self.noise, self._sizes):
            holds = f"Region {nodes.name} holds {count / total:.0%} of the nodes."
            lines += [holds, f"  {_effect(nodes)}"]
        return lines

    def _cautions(self) -> list[str]:
        found = []
        if self._anchored:
            found.append(ANCHORED)
        reached = set(map(region_of, self.noise._threat.reached(self.budget)))
        edges = [row.edges for row in self._coverage]
        if self.noise._threat.edits(self.budget):
            return [*found, "The edge-blind model is not robust to attacks on nodes."]
        if self.noise._threat.changes_nodes(self.budget):
            return [*found, "The edge-blind model is not robust to flips of features."]
        if sum(edges[i] for i in reached) < _SLIVER * sum(edges):
            found.append("The budget reaches almost no edges, so it protects little.")
        rest = self._coverage[-1].pairs
        if not rest and all(
            r.erased or not c.pairs for r, c in zip(self.noise._pairs, self._coverage, strict=False)
        ):
            found.append("Every pair is erased: the best candidate ignores the edges.")
        elif self._baselines and not self._goal.figure.is_worse(
            self._baselines["edge_blind"], self._best.validation_accuracy
        ):
            found.append("A model that ignores the edges is as accurate, and no flip changes it.")
        return found

    def __repr__(self) -> str:
        score = f"validation_score={self.validation_score:.4g}"
        return f"Tuning({self.noise}, {score}, {counted(len(self.trials), 'candidate')})"

    def plot(self, *, ax: Any = None) -> Any:
        """Plot each complete trial's accuracy against the value of the goal, with the baselines.

        Args:
            ax: The Matplotlib axes to draw on. By default those of a new pyplot figure.

        Returns:
            The axes.

        Raises:
            GraphCertError: If `ax` is not one Matplotlib `Axes`.
        """
        from graphcert._report import style
        from graphcert._tuning.plotting import draw_trials

        ax, attacks_nodes = style.axes(ax), self.noise._threat.changes_nodes(self.budget)
        draw_trials(ax, self.trials, self._best, self._goal, self._baselines, attacks_nodes)
        style.mark(ax, self._anchored, {f"on {self._validated_on}": True})
        return ax

    def save(self, folder: PathLike) -> None:
        """Write the noise, the model, the plot and the account in words to a folder.

        - `noise.toml` is for `Noise.load` and `--noise`.
        - `model.safetensors`, of a built-in model, is for `Smoothed.load`.
        - `weights.safetensors` has the state dict of a fine-tuned module.
        - `tuning.png` is the picture of `plot`, and `tuning.txt` is what `print` shows.

        An earlier tuning's files are replaced. The command does that only with `--force`.

        Args:
            folder: It is made if it does not exist.

        Raises:
            GraphCertError: If the model's file would replace the classifier of a stored run, if
                another process is writing to the folder, or if a file cannot be written.

        Warns:
            GraphCertWarning: If a region's rule is a Python function. Then there is no
                `noise.toml`, and `model.safetensors` holds the model without the noise.
        """
        from matplotlib.figure import Figure

        folder, figure = Path(folder), Figure(layout="constrained")
        self.plot(ax=figure.subplots())
        figure.savefig(image := BytesIO(), format="png", dpi=150)
        rules = [rule for region in self.noise._pairs for rule in region.pairs.leaves()]
        spellable = not any("function" in rule.spelling() for rule in rules)
        with locked(folder):
            # The classifier comes first, as it may be refused.
            if self._fine_tuned:
                save_weights(self.model, folder)
            if isinstance(self.model, BuiltIn):
                (self.smoothed if spellable else self.model).save(folder / MODEL)
            write_atomically(folder / WORDS, f"{self}\n".encode())
            write_atomically(folder / PLOT, image.getvalue())
            if spellable:
                self.noise.save(folder / NOISE)
                return
            with writing(folder):  # An earlier one would pass for this noise.
                (folder / NOISE).unlink(missing_ok=True)
        warn(f"A rule is a Python function, so there is no {NOISE}. See {WORDS} for the noise.")


def _rule_in_words(region: Region, alone: bool) -> str:
    if isinstance(region.pairs, Rest):
        return "all pairs" if alone else "all other pairs"
    text = _spelling_in_words(region.pairs.spelling()) or repr(region.pairs)
    return text if len(text) <= 160 else f"{text[:157]}..."


def _spelling_in_words(spelling: dict[str, Any]) -> str | None:
    """Words for the kinds of rule that are proposed; None for others."""

    def nodes(test: dict[str, Any]) -> str:
        return " and ".join(
            f"{key} {v['start']} to {v['stop'] - 1}"
            if isinstance(v, dict)
            else f"{key} {' or '.join(map(str, v))}"
            for key, v in test.items()
        )

    ((kind, value),) = spelling.items()
    if kind == "within":
        return f"pairs among nodes with {nodes(value)}"
    if kind == "between":
        return f"pairs between {nodes(value[0])} and {nodes(value[1])}"
    if kind == "listed":
        return counted(len(value), "listed pair")
    parts = [_spelling_in_words(part) for part in value] if kind == "any" else [None]
    return None if None in parts else "; ".join(map(str, parts))


def _effect(region: Noisy) -> str:
    step = "attacked node" if isinstance(region, NodeRegion) else "flip"
    if region.erased:
        return f"It is erased ({describe(region)}), so any number of {step}s is certified there."
    if not region.add and not region.delete:
        return f"It gets no noise, so no {step} is certified there."
    return (
        f"It gets {describe(region)}, so each graph's votes decide how many {step}s are certified."
    )
