"""Regions together: the noise that smooths a classifier, and what it can certify."""

import re
import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations_with_replacement
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from graphcert._bounds import confidence, decide
from graphcert._bounds.splits import Problem
from graphcert._errors import GraphCertError, probability, warn, whole_number
from graphcert._files import write_atomically
from graphcert._graphs.dataset import as_dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._threats import support, toml
from graphcert._threats.budget import Budget
from graphcert._threats.features import Cells, FeatureRegion, without_coded_labels
from graphcert._threats.molecules.threat import MoleculeEdits
from graphcert._threats.nodes.refusals import refuse_moving_regions
from graphcert._threats.nodes.threat import NodeRegion, drop_rates
from graphcert._threats.pairs.flips import FIRST_MATCH
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.region import Region, describe, unreachable
from graphcert._threats.pairs.rules import Between, NodeTest
from graphcert._threats.regions import AnyRegion, RegionThreat
from graphcert._threats.threat import Capacity
from graphcert._types import GraphLike, Label, PathLike

if TYPE_CHECKING:
    from graphcert._noise.sampler import Sampler
    from graphcert._noise.samples import Samples

# One probability for all blocks, a matrix over the values, or a dict by pair of values.
PerBlock = float | Mapping[tuple[Label, Label], float] | Iterable[Iterable[float]] | None


class Noise:
    """The noise that smooths a classifier: a list of regions, each with its own probabilities.

    Each node pair gets noise once, from the first region that matches it. A pair in no region gets
    none, and no flip of it is certified. The same holds for node features and `FeatureRegion`s, and
    for nodes and `NodeRegion`s. `graphcert inspect DATA --noise FILE` shows what each region holds.

    The bounds of a noise need no graph and no model, so you can check a budget before you train.
    `graphcert plan` prints the same figures.

    ```python
    from graphcert import Noise

    noise = Noise.uniform(add=0.002, delete=0.6)

    assert round(noise.required_probability({"delete": 1}), 2) == 0.70
    assert noise.required_samples({"delete": 1}) == 13
    ```

    Args:
        regions: One or more regions with distinct names, in order.

    Raises:
        GraphCertError: There is no region, an item is no region, or a name repeats.
            `MoleculeEdits` come with another kind of region. Nodes are dropped, and a pair rule is
            a function or is anchored.

    Warns:
        GraphCertWarning: Earlier regions leave a region no pair. If one of them has no rule, a
            budget in the empty region is refused.
    """

    def __init__(self, regions: Iterable[AnyRegion]) -> None:
        self._regions = tuple(regions) if isinstance(regions, Iterable) else (regions,)
        if not self._regions or not all(isinstance(r, AnyRegion) for r in self._regions):
            raise GraphCertError(f"Noise takes a list of one or more Regions; got {regions!r}.")
        name, uses = Counter(region.name for region in self._regions).most_common(1)[0]
        if uses > 1:
            raise GraphCertError(f"{uses} regions are named {name!r}. Give each its own name.")
        self._threat = RegionThreat(self._regions)
        if self._drops:
            refuse_moving_regions(self._pairs)
        if hidden := unreachable(self._pairs):
            warn(
                f"No pair can be in region {', '.join(map(repr, hidden))}, so budgets there mean "
                f"nothing. {FIRST_MATCH}"
            )

    @classmethod
    def uniform(
        cls, *, flip: float | None = None, add: float | None = None, delete: float | None = None
    ) -> "Noise":
        """Make noise with one region, named `all`, that holds every pair.

        Args:
            flip: The probability that a pair flips, which gives isotropic noise.
            add: The probability that an absent edge appears. By default 0. A small `add` with a
                large `delete` keeps the samples sparse.
            delete: The probability that an edge vanishes. By default 0.

        Returns:
            The noise.

        Raises:
            GraphCertError: A probability is not from 0 to 1, or `flip` comes with `add` or
                `delete`.
        """
        return cls([Region("all", flip=flip, add=add, delete=delete)])

    @classmethod
    def blocks(
        cls,
        attr: str,
        values: Iterable[Label],
        *,
        flip: PerBlock = None,
        add: PerBlock = None,
        delete: PerBlock = None,
    ) -> "Noise":
        """Make noise with a region for each unordered pair of values of a node attribute.

        The regions have names such as `C-H`. Nodes with other values are in no region.

        Args:
            attr: `"label"`, or the name of a node attribute.
            values: The values that make the blocks.
            flip: Sets both `add` and `delete`. Each of the three is one number, a symmetric matrix
                over `values`, or a dict such as `{("C", "H"): 0.3}` whose missing pairs get 0.
            add: The probability that an absent edge appears. By default 0.
            delete: The probability that an edge vanishes. By default 0.

        Returns:
            The noise.

        Raises:
            GraphCertError: A probability has none of those forms or is not from 0 to 1, or `flip`
                comes with `add` or `delete`.
        """
        values = [plain(value) for value in values]
        given = {"flip": flip, "add": add, "delete": delete}
        tables = {key: _table(p, values, key) for key, p in given.items() if p is not None}
        tests = [NodeTest.of({attr: [value]}) for value in values]
        names = [re.sub(r"[^\w-]", "_", str(value)) for value in values]
        regions = []
        for i, j in combinations_with_replacement(range(len(values)), 2):
            forward = Between(tests[i], tests[j])
            rule = forward if i == j else forward | Between(tests[j], tests[i])
            chances = {key: table[i, j] for key, table in tables.items()}
            regions.append(Region(f"{names[i]}-{names[j]}", rule, **chances))
        return cls(regions)

    @classmethod
    def load(cls, path: PathLike) -> "Noise":
        """Read a [noise file][noise-file-format], as `--noise` and `--regions` do.

        Args:
            path: A TOML file with a `[[region]]` table for each region.

        Returns:
            The noise.

        Raises:
            GraphCertError: The file cannot be read, is not TOML, is from a later release, or
                describes a region that is not valid.
        """
        regions = toml.read(Path(path))
        try:
            return cls(regions)
        except GraphCertError as error:
            raise GraphCertError(f"{path}: {error}") from error

    def save(self, path: PathLike) -> None:
        """Write a [noise file][noise-file-format].

        Args:
            path: The TOML file. One that exists is replaced.

        Raises:
            GraphCertError: A rule is a Python function or names a value that TOML cannot spell, or
                the file cannot be written.
        """
        write_atomically(Path(path), toml.dumps(self.regions).encode())

    @property
    def regions(self) -> tuple[AnyRegion, ...]:
        """The regions, in order."""
        return self._regions

    @property
    def _pairs(self) -> Sequence[Region]:
        return self._threat.regions

    @property
    def _features(self) -> Sequence[FeatureRegion]:
        return self._threat.features

    @property
    def _nodes(self) -> Sequence[NodeRegion]:
        return self._threat.nodes

    @property
    def _drops(self) -> bool:
        return any(region.drop for region in self._nodes)

    @property
    def anchored(self) -> bool:
        """Whether a region is chosen from a trusted graph's edges."""
        return self._threat.anchored

    def worst_case(self, p: float, budget: Budget) -> float:
        """Bound from below the probability that a class keeps under any attack within a budget.

        Args:
            p: The class's probability under this noise, on the clean graph.
            budget: As for `Certificate.certifies`, in counts. A share such as `"1%"` needs a graph.

        Returns:
            The least probability that the class can have after the attack, rounded down.

        Raises:
            GraphCertError: `p` is not from 0 to 1, the budget does not fit these regions, or they
                are `MoleculeEdits`.
        """
        return decide.worst_case_down(self._problem(budget), probability(p, "p"))

    def best_case(self, p: float, budget: Budget) -> float:
        """Bound from above the probability that a class reaches under any attack within a budget.

        Args:
            p: The class's probability under this noise, on the clean graph.
            budget: As for `worst_case`.

        Returns:
            The greatest probability that the class can have after the attack, rounded up.

        Raises:
            GraphCertError: As for `worst_case`.
        """
        return decide.best_case_up(self._problem(budget), probability(p, "p"))

    def required_probability(self, budget: Budget) -> float:
        """Find the share of the votes that certifies a budget, with two classes.

        Args:
            budget: As for `worst_case`.

        Returns:
            The probability that a certificate's `p_lower` must exceed, or infinity if none will do.

        Raises:
            GraphCertError: The budget does not fit these regions, or they are `MoleculeEdits`.
        """
        return decide.required_up(self._problem(budget))

    def required_samples(self, budget: Budget, *, alpha: float = 0.01) -> float:
        """Find the fewest votes that certify a budget when they all agree.

        Args:
            budget: As for `worst_case`.
            alpha: The probability with which the certificate may be wrong.

        Returns:
            The number of votes, or infinity if no number will do.

        Raises:
            GraphCertError: `alpha` is not between 0 and 1, the budget does not fit these regions,
                or they are `MoleculeEdits`.
        """
        alpha = probability(alpha, "alpha", strict=True)
        return confidence.unanimous_samples(self.required_probability(budget), alpha)

    def sample(self, graph: GraphLike, count: int, *, seed: int | None = None) -> "Samples":
        """Draw noisy copies of a graph, as a model gets them. Use it to train under the noise.

        ```python
        from graphcert import Graph, Noise

        samples = Noise.uniform(delete=0.5).sample(Graph(3, [(0, 1), (1, 2)]), 4, seed=0)

        assert samples.dense().shape == (4, 3, 3)
        ```

        Args:
            graph: One graph. Anchored rules read its own edges.
            count: The number of copies.
            seed: The same seed gives the same copies. By default they are new each time.

        Returns:
            The copies. If the noise drops nodes or flips features, loop over them to get one at a
            time, each with its own nodes.

        Raises:
            GraphCertError: `graph` is not one graph, or lacks the data that a region needs; the
                copies would not fit in memory; or the regions are `MoleculeEdits`.
        """
        graphs, count = as_dataset(graph), whole_number(count, "count")
        support.require(support.SMOOTHING, None, self._threat)
        if len(graphs) != 1:
            raise GraphCertError(f"sample takes one graph; got {len(graphs)}.")
        return self._sampler(graphs[0], count).draw(
            count, np.random.SeedSequence(checked_seed(seed))
        )

    def _sampler(self, graph: Graph, count: int, layout: Layout | None = None) -> "Sampler":
        """For blocks of up to `count` samples. `layout` is that of the graph's anchor."""
        # Numba takes a while to import.
        from graphcert._noise.dropped_nodes import DroppingSampler
        from graphcert._noise.flipped_features import FeatureSampler
        from graphcert._noise.sampler import Sampler

        graph = without_coded_labels(graph) if self._features or self._drops else graph
        layout = layout or self._threat.layout(graph)
        if features := self._features:
            sampler: Sampler = FeatureSampler(layout, Cells(features, graph.nodes), graph, count)
        else:
            sampler = Sampler(layout, graph, count)
        if self._drops:
            return DroppingSampler(sampler, drop_rates(self._nodes, graph.nodes))
        return sampler

    def _without_drops(self) -> "Noise":
        """Its samples all have the graph's nodes."""
        if not self._drops:
            return self
        return Noise(r._with() if isinstance(r, NodeRegion) else r for r in self.regions)

    def _without_noise(self) -> "Noise":
        """The same regions, with every probability 0."""
        bare = tuple(region._with() for region in self.regions)
        return self if bare == self.regions else Noise(bare)

    def _problem(self, budget: Budget) -> Problem:
        support.require(support.SMOOTHING, None, self._threat)
        self._threat.check_budget(budget)
        return Capacity(self._threat, self._threat.unlimited).problem(budget)

    def __eq__(self, other: object) -> bool:
        return self.regions == other.regions if isinstance(other, Noise) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple((region.name, region.add, region.delete) for region in self.regions))

    def __repr__(self) -> str:
        return f"Noise({list(self.regions)!r})"

    def __str__(self) -> str:
        if self._threat.of_molecules:
            return "; ".join(f"{region.name} ({region._place()})" for region in self.regions)
        shown = [f"{region.name}: {describe(region)}" for region in self.regions[:6]]
        if len(self.regions) > 6:
            shown.append(f"and {len(self.regions) - 6} more")
        return "; ".join(shown) + (" (anchored)" if self.anchored else "")


def checked_noise(noise: object) -> Noise:
    listed: Sequence[Any] = noise if isinstance(noise, list | tuple) else [noise]
    if listed and all(isinstance(region, MoleculeEdits) for region in listed):
        noise = Noise(listed)  # To be told why not.
    if not isinstance(noise, Noise):
        raise GraphCertError(f"Expected a Noise, such as Noise.uniform(flip=0.1); got {noise!r}.")
    if type(noise).sample is not Noise.sample:
        raise GraphCertError(
            f"{type(noise).__name__} has its own sample method. Certificates are derived for the "
            "regions' probabilities, and votes are drawn from those alone. Describe the noise by "
            "its regions, in a plain Noise."
        )
    support.require(support.SMOOTHING, None, noise._threat)
    return noise


def checked_seed(seed: int | None, bits: int = 48) -> int:
    """The seed, or a fresh one, which by default is short enough for any JSON reader."""
    return secrets.randbits(bits) if seed is None else whole_number(seed, "seed")


def is_certain(noise: Noise) -> bool:
    """Whether every sample of a graph is the same."""
    return all({region.add, region.delete} <= {0.0, 1.0} for region in noise.regions)


def adds_edges(noise: Noise) -> bool:
    return any(region.add for region in noise._pairs)


def shows_edge_features(noise: Noise, graph: Graph) -> bool:
    """Samples carry edge features only under noise that adds no edges."""
    return graph.edge_features is not None and not adds_edges(noise)


def _table(given: Any, values: list[Label], name: str) -> Any:
    size = len(values)
    try:
        if not isinstance(given, Mapping):
            table = np.array(given, float)
            table = np.full((size, size), table) if table.ndim == 0 else table
            if table.shape != (size, size) or not np.array_equal(table, table.T, equal_nan=True):
                raise ValueError
            return table
        table = np.zeros((size, size))
        for (a, b), chance in given.items():
            if given.get((b, a), chance) != chance:
                raise ValueError
            table[values.index(a), values.index(b)] = chance
            table[values.index(b), values.index(a)] = chance
        return table
    except (TypeError, ValueError):
        raise GraphCertError(
            f"{name} must be a number, a symmetric {size} x {size} matrix, or a dict by unordered "
            f"pairs of the values {values}; got {given!r}."
        ) from None
