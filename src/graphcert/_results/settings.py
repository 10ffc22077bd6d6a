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
    """How a run was made. `run.settings` holds it, and a stored run keeps it.

    A field is None or empty where it does not apply, as in a `Run` that you made by hand.

    Attributes:
        model: The model, as it prints.
        data: The name of the data set.
        samples: Under smoothing, the number of votes that were asked for each graph or node.
        pilot: Under smoothing, the number of further votes that picked each class.
        alpha: Under smoothing, the largest chance that any one certificate is false.
        until: The budget at which smoothing stopped early.
        seed: The seed of the votes, and under `evaluate` also of the split and the training. It is
            0 where nothing depends on a seed.
        deterministic: False if the model was declared to be random.
        baselines: The accuracies of the baselines. Read them from `Run.baselines`.
        other_baselines: The same for each other figure, by its name: `balanced_accuracy`, `auc` or
            `error`.
        command: The command line that started the run, if one did.
        versions: The versions of graphcert, its sampler, Python and the libraries that decide the
            result.
        fingerprints: Digests of the data, the model and the training graphs, by which a run is
            resumed. Only a run that was made with `out=` has them.
        schema: How the classifier reads a graph. Runs that were stored before format version 3 have
            none.
        split: How `evaluate` or a command chose the test graphs, or None if you chose them. It has
            the number of `folds`, this run's `fold` counted from 1, the `name` of a split that came
            with the data, the `groups`, and `per_class`.
        balanced: Whether the model was trained for this run so that each class counts alike.
        shared: The one attack on all nodes, if there was one. It has its `budget`, the number of
            `targets`, and how many of them are `kept` under any such attack.
        molecules: Whether some of the graphs are known to be molecules.
        node_data: The fields of node data that are `present`, and those that the `model` and the
            `floor` read. Your own code counts as reading all that it is given. It is None if the
            nodes have no data but labels.
    """

    model: str | None = None
    data: str | None = None
    samples: int | None = None
    alpha: float | None = None
    seed: int | None = None
    until: Quotas | None = None
    baselines: Mapping[str, float] = field(default_factory=dict)
    pilot: int | None = None
    deterministic: bool | None = None
    command: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    fingerprints: Mapping[str, str] = field(default_factory=dict)
    other_baselines: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    schema: Schema | None = field(default=None, repr=False)
    split: DataSplit | None = None
    balanced: bool = False
    shared: SharedAttack | None = None
    molecules: bool = False
    node_data: NodeDataRead | None = None
    # Whether the model is `EdgeBlind`, or has `defend`'s choice for each target.
    _floor_model: bool = field(default=False, repr=False)
    # Those that the caller asked about, for summaries to lead with. They are not stored.
    _budgets: tuple[Quotas, ...] = field(default=(), repr=False, compare=False)
