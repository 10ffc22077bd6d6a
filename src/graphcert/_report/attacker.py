"""What a budget lets an attacker do, in words that allow no more than it does."""

import math

from graphcert._report.grids import flips_text, limits_words
from graphcert._results.results import Results
from graphcert._threats.budget import Quota, Quotas
from graphcert._threats.regions import RegionThreat
from graphcert._threats.support import EDGE_FLIP, MOLECULE_EDIT
from graphcert._threats.threat import Threat
from graphcert._wording import listed

# By the part of a key that follows its region.
_ON_EDGES = {"add": "adds", "delete": "deletes", "": "adds or deletes"}
_ON_FEATURES = {"add": "switches on", "delete": "switches off", "": "flips"}
_ON_NODES = {"add": "adds", "delete": "removes", "": "changes", "label": "relabels"}
_MOST_REGIONS = 4


def attack_words(budget: Quotas, run: Results) -> str:
    """As in "deletes any one edge". It is empty for no attack."""
    threat = run._method.threat
    spent = listed([_spending(key, n, run) for key, n in threat.totals(budget).items() if n])
    limits = limits_words(budget, threat)
    return f"{spent} ({limits})" if spent and limits else spent


def _spending(key: str, quota: Quota, run: Results) -> str:
    threat = run._method.threat
    if all(threat.changes[axis] == EDGE_FLIP for axis in threat.reach(key)):
        return _flipping(key, quota, run)
    assert not isinstance(quota, str)
    amount, plural = _amount(quota), "s" * (quota != 1)
    if threat.of_molecules:
        is_all = _possible_edits(threat) <= set(threat.reach(key))
        return f"makes {amount} of the allowed edits" + f" under {key}" * (not is_all)
    # A node's certificate covers no attack on that node itself.
    spares_target = run._task.shares_graph and bool(threat.edits({key: 1}) - {"add"})
    if "+" in key or not isinstance(threat, RegionThreat):
        text = f"makes {amount} {threat.words(key, plural=quota != 1)}"
        return text + " (sparing the certified node itself)" * spares_target
    name, _, kind = key.partition(".")
    if own := [region for region in threat.features if region.name == name]:
        is_all = own == threat.features and not own[0]._where()
        text = f"{_ON_FEATURES[kind]} {amount} bit{plural} of the node features"
    else:
        is_all = len(threat.nodes) == 1 and threat.nodes[0].nodes is None
        text = f"{_ON_NODES[kind]} {amount} {'other ' * spares_target}node{plural}"
    return (
        text
        + f" in the region {name}" * (not is_all)
        + " among the listed labels" * (kind == "label")
    )


def _possible_edits(threat: Threat) -> set[int]:
    each = enumerate(zip(threat.changes, threat.unlimited, strict=True))
    return {axis for axis, (change, size) in each if size and change == MOLECULE_EDIT}


def _flipping(key: str, quota: Quota, run: Results) -> str:
    threat = run._method.threat

    def axes(key: str) -> set[int]:
        return {axis for axis in threat.reach(key) if threat.unlimited[axis]}

    kind = next(kind for kind in _ON_EDGES if axes(key) <= axes(kind or "any"))
    verb, place = _ON_EDGES[kind], "" if axes(key) == axes(kind or "any") else _place(key)
    if not isinstance(quota, str):
        return f"{verb} {_amount(quota)} edge{'s' * (quota != 1)}{place}"
    if kind == "delete" and not place:
        return f"deletes up to {quota} of the edges"
    return f"{verb} edges{place}, up to {quota} as many as the graph has"


def _place(key: str) -> str:
    names, _, kinds = zip(*(part.strip().partition(".") for part in key.split("+")), strict=True)
    if len(set(kinds)) > 1 or {"add", "delete"}.intersection(names):
        return f" under {key}"
    return f" in the region{'s' * (len(names) > 1)} {listed(names, _MOST_REGIONS)}"


def _amount(count: float) -> str:
    if count == math.inf:
        return "any number of"
    return "any one" if count == 1 else f"up to {flips_text(count)}"
