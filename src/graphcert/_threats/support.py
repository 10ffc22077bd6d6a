"""The one table of what works with what: an attacker's changes, by proof or command, and by task.

The refusals come from it, and so does the table in docs/which-proof.md.
"""

from collections.abc import Callable, Collection, Mapping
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
    # A built-in can be trained against it, `defend` has candidates, and `tune` noise to search.
    trained: str
    defended: str
    tuned: str
    # Whether it can move a model that ignores the edges.
    changes_nodes: bool = True
    # What it does to a whole node, or that it makes another molecule.
    edit: Kind | Literal["molecule"] | None = None


_SMOOTHING_ONLY = "Only smoothing certifies flips of features."

EDGE_FLIP = Change(
    sampled=YES,
    enumerated=YES,
    charged_by_pairs=YES,
    charged_by_nodes=YES,
    trained=YES,
    defended=YES,
    tuned=YES,
    changes_nodes=False,
)
FEATURE_FLIP = Change(
    sampled=YES,
    enumerated=_SMOOTHING_ONLY,
    charged_by_pairs=_SMOOTHING_ONLY,
    charged_by_nodes=_SMOOTHING_ONLY,
    trained="No model is trained for a budget of features, but only under noise that flips them.",
    defended="defend has no candidates against flips of features.",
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
    defended=YES,
    tuned="tune searches noise on edges and features, and no rates of dropping nodes.",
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
    defended=YES,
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
DEFEND = Use("defend", "defend", lambda c: c.defended)
TUNE = Use("tune", "tune{flag}", lambda c: c.tuned)

# The tasks that a use refuses, whatever the threat.
_NOT_FOR: Mapping[tuple[Use, Answers], str] = {
    (TRAINING, NODE_CLASSES): "Only models of whole graphs are trained for a budget.",
    (TRAINING, VALUES): (
        "A budget trains for one class for each graph. A model of values or several targets is "
        "trained without one, or under noise."
    ),
    (ATTACK, VALUES): (
        "An attack searches for another class, and these are values or several targets. "
        "Verification gives the least and the greatest value that an attack can reach."
    ),
    (
        DEFEND,
        NODE_CLASSES,
    ): "defend takes many graphs, and this is one graph with classes of nodes.",
    (DEFEND, VALUES): "defend takes one class for each graph, and not values or several targets.",
    (TUNE, VALUES): "tune takes classes, and not values or several targets.",
}

_NO_ATOMS = "An edit makes another molecule, in which an atom has no class to keep."
# What a refusal offers, as far as the table allows it. By default, the other proofs.
_PROOFS = (SMOOTHING, PARTITION["nodes"], VERIFICATION)
_INSTEAD = {
    TRAINING: (VERIFICATION, SMOOTHING),
    ATTACK: (VERIFICATION,),
    DEFEND: (TUNE, SMOOTHING, VERIFICATION),
    TUNE: (DEFEND, SMOOTHING, VERIFICATION),
}


def why_not(use: Use, answers: Answers, changes: Collection[Change]) -> str:
    """`YES`, or the first reason why not."""
    if MOLECULE_EDIT in changes and answers == NODE_CLASSES:
        return _NO_ATOMS
    reasons = [_NOT_FOR.get((use, answers), YES), *map(use.entry, changes)]
    if MOLECULE_EDIT in changes and (use, answers) == (TRAINING, VALUES):
        del reasons[0]  # Morgan learns them against the worst edit.
    return next(filter(None, reasons), YES)


def allows(use: Use, task: "Task | None", threat: "Threat", budget: Budget) -> bool:
    """Whether it takes the changes that the budget pays for."""
    return why_not(use, _answers(task), threat.changes_within(budget)) == YES


def require(
    use: Use, task: "Task | None", threat: "Threat | None" = None, budget: Budget | None = None
) -> None:
    """Refuse what the table does not allow. A task that is not known yet is None.

    A component of which the use takes nothing is refused even if no budget reaches it, since the
    use would not know its axes.
    """
    answers, changes = _answers(task), []
    if threat is not None:
        changes = threat.changes_within(budget or {})
        for component in threat.components:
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
