"""The one table of what works with what: an attacker's changes, by proof or command, and by task.

The refusals come from it, and so does the table in docs/concepts/proofs.md.
"""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Literal, NamedTuple

from graphcert._errors import GraphCertError
from graphcert._threats.budget import Budget

if TYPE_CHECKING:
    from graphcert._tasks.task import Task
    from graphcert._threats.threat import Threat

Kind = Literal["add", "delete", "change", "label"]
# An entry of the table is this, or else the reason why not.
YES = ""


class Change(NamedTuple):
    """One kind of step of an attacker, and what a proof can do with it."""

    # Noise can hide it.
    sampled: str
    # Its variants can be listed.
    enumerated: str
    # It stays within one part of a partition.
    charged_by_pairs: str
    charged_by_nodes: str
    # A built-in can be trained against it, and `tune` has noise to search.
    trained: str
    tuned: str
    # Whether it can move a model that ignores the edges.
    changes_nodes: bool = True
    # What it does to a whole node, or that it makes another molecule.
    edit: Kind | Literal["molecule"] | None = None


EDGE_FLIP = Change(
    sampled=YES,
    enumerated=YES,
    charged_by_pairs=YES,
    charged_by_nodes=YES,
    trained=YES,
    tuned=YES,
    changes_nodes=False,
)
FEATURE_FLIP = Change(
    sampled=YES,
    enumerated=YES,
    charged_by_pairs=(
        "Every part of a partition by pairs holds all the nodes, so one flipped feature can change "
        "every vote."
    ),
    charged_by_nodes=YES,
    trained=(
        "Training for a budget needs each worst case, and the built-ins read features through the "
        "floor, which has no bound against their flips. Train under noise= (--noise) on features."
    ),
    tuned=YES,
)
REMOVED_NODE = Change(
    sampled=YES,
    enumerated=YES,
    charged_by_pairs=(
        "One node has edges in every part, so a partition by pairs certifies no attack on nodes."
    ),
    charged_by_nodes=YES,
    trained=YES,
    tuned=YES,
    edit="delete",
)
SWAPPED_LABEL = REMOVED_NODE._replace(edit="label")
ADDED_NODE = REMOVED_NODE._replace(
    enumerated="A node that is added, or changed at will, has no end of variants to try.",
    trained=(
        "A model is trained for swaps (.label) and removals (.delete). Against nodes that are "
        "added or changed at will, train it with noise= (--noise) that drops nodes."
    ),
    edit="add",
)
CHANGED_NODE = ADDED_NODE._replace(edit="change")
_NO_MOLECULES = (
    "An edit can change the features of every atom, and neither a noisy copy nor a part of a "
    "molecule is a molecule. So only verification certifies edits."
)
MOLECULE_EDIT = Change(
    sampled=_NO_MOLECULES,
    enumerated=YES,
    charged_by_pairs=_NO_MOLECULES,
    charged_by_nodes=_NO_MOLECULES,
    trained=YES,
    tuned="tune searches noise, and no noise hides an edit of a molecule.",
    edit="molecule",
)


class Answers(NamedTuple):
    """What a task asks for, with the method and the flag that certify it."""

    method: str
    flag: str


GRAPH_CLASSES = Answers("certify", "")
NODE_CLASSES = Answers("certify_nodes", " --task node")
VALUES = Answers("certify_values", " --task value")


class Use(NamedTuple):
    """A proof, or a command that does not take everything that the proofs do."""

    # How to ask for it. `Answers` fill the blanks.
    python: str
    command: str
    # Its entry among those of a change.
    entry: Callable[[Change], str]


SMOOTHING = Use("Smoothed.{method}", "certify --method smoothing{flag}", lambda c: c.sampled)
VERIFICATION = Use(
    "Verified.{method}", "certify --method verification{flag}", lambda c: c.enumerated
)
PARTITION = {
    "pairs": Use(
        "Partitioned.{method}", "certify --method partition{flag}", lambda c: c.charged_by_pairs
    ),
    "nodes": Use(
        'Partitioned(by="nodes").{method}',
        "certify --method partition --by nodes{flag}",
        lambda c: c.charged_by_nodes,
    ),
}
TRAINING = Use("fit(budget=)", "train --budget", lambda c: c.trained)
ATTACK = Use("attack", "attack{flag}", lambda _: YES)
DEFEND = Use("defend", "defend{flag}", lambda _: YES)
TUNE = Use("tune", "tune{flag}", lambda c: c.tuned)

_MOVES_BELIEFS = (
    "Neighbours has an exact worst case because no flip of an edge moves the floor's beliefs, "
    "and an attack on nodes moves them. Train SGC with noise= (--noise) that drops nodes."
)
_NO_ATOMS = "An edit makes another molecule, in which an atom has no class to keep."
# What a refusal offers, as far as the table allows it. By default, the other proofs.
_PROOFS = (SMOOTHING, PARTITION["nodes"], VERIFICATION)
_INSTEAD = {
    TRAINING: (VERIFICATION, SMOOTHING),
    TUNE: (DEFEND, SMOOTHING, VERIFICATION),
}


def why_not(use: Use, answers: Answers, changes: Collection[Change]) -> str:
    """`YES`, or the first reason why not."""
    if MOLECULE_EDIT in changes and answers == NODE_CLASSES:
        return _NO_ATOMS
    if reason := next(filter(None, map(use.entry, changes)), YES):
        return reason
    edits_nodes = any(change.edit for change in changes)
    return _MOVES_BELIEFS if (use, answers) == (TRAINING, NODE_CLASSES) and edits_nodes else YES


def allows(use: Use, task: "Task | None", threat: "Threat", budget: Budget) -> bool:
    """Whether it takes the changes that the budget pays for."""
    return why_not(use, _answers(task), threat.changes_within(budget)) == YES


def require(
    use: Use, task: "Task | None", threat: "Threat | None" = None, budget: Budget | None = None
) -> None:
    """Refuse what the table does not allow. A task that is not known yet is None.

    A component of which the use takes nothing is refused even if no budget reaches it, since the
    use would not know its axes. Training knows only those that its budget reaches.
    """
    answers, changes = _answers(task), []
    if threat is not None:
        changes = threat.changes_within(budget or {})
        for component in threat.components if use is not TRAINING else ():
            if all(map(use.entry, component.changes)):
                changes += component.changes
    if reason := why_not(use, answers, changes):
        raise GraphCertError(f"{reason} {_remedy(use, answers, changes)}")


def _answers(task: "Task | None") -> Answers:
    if task is None:
        return GRAPH_CLASSES
    if task.has_intervals:
        return VALUES
    return NODE_CLASSES if task.shares_graph else GRAPH_CLASSES


def _remedy(refused: Use, answers: Answers, changes: Collection[Change]) -> str:
    if MOLECULE_EDIT in changes and answers == NODE_CLASSES:
        answers = GRAPH_CLASSES
    able = [use for use in _INSTEAD.get(refused, _PROOFS) if why_not(use, answers, changes) == YES]
    calls = [f"{use.python} (graphcert {use.command})" for use in able or [SMOOTHING]]
    return f"Use {' or '.join(calls).format(**answers._asdict())}."
