"""The settings that every run records."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from graphcert._graphs.schema import Schema
from graphcert._threats.budget import Quotas


@dataclass(frozen=True)
class DataSplit:
    """How `evaluate` or a command chose the test graphs. With the seed, it finds them again."""

    folds: int | None = None
    # Which of them the run is, counted from 1.
    fold: int | None = None
    # That of a split that came with the data.
    name: str | None = None
    # "scaffold" or a column, whose values stay on one side.
    groups: str | None = None
    # The number of training nodes of each class.
    per_class: int | None = None


@dataclass(frozen=True)
class SharedAttack:
    """One attack on all the nodes of a run."""

    budget: Quotas
    # A flip matters to a node only if a node fewer hops away feels it; with None, any flip may.
    hops: int | None = None
    # Whether the tail of an arc feels it, and not only its head.
    both_ways: bool = True
    # Once the run is finished: its nodes, and how many of them no such attack can make wrong.
    targets: int | None = None
    kept: int | None = None


@dataclass(frozen=True)
class NodeDataRead:
    """Fields of the graphs, by the names that a schema gives them."""

    present: tuple[str, ...]
    # A user's code counts as reading all that it is given.
    model: tuple[str, ...]
    # None without a floor.
    floor: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Settings:
    """How a run was made."""

    model: str | None = None
    data: str | None = None
    samples: int | None = None
    alpha: float | None = None
    seed: int | None = None
    until: Quotas | None = None
    # Accuracies of models that ignore the edges: `majority` and `edge_blind`.
    baselines: Mapping[str, float] = field(default_factory=dict)
    # The votes that picked each graph's class.
    pilot: int | None = None
    deterministic: bool | None = None
    # The command line that started the run, if one did.
    command: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    # Digests of the data, the model and so on. Only a run that was stored as it went has them.
    fingerprints: Mapping[str, str] = field(default_factory=dict)
    # As `baselines`, for each other figure, such as `balanced_accuracy`.
    other_baselines: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # How the classifier reads a graph. Runs before format version 3 have none.
    schema: Schema | None = field(default=None, repr=False)
    # None where the caller chose the graphs.
    split: DataSplit | None = None
    # Whether the model was trained for this run so that each class counts alike.
    balanced: bool = False
    shared: SharedAttack | None = None
    # Whether some of the graphs are known to be molecules.
    molecules: bool = False
    # None if the nodes have no data but labels.
    node_data: NodeDataRead | None = None
    # Whether the model is `EdgeBlind`, or has `defend`'s choice for each target.
    _floor_model: bool = field(default=False, repr=False)
