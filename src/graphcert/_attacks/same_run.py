# UNTIL-MOVES
from typing import Any

from graphcert._attacks.plan import is_about, nodes_of, regions_of

__all__ = ["is_about", "nodes_of", "proof_of", "regions_of"]


def proof_of(classifier: Any) -> str:
    return str(classifier._proof)
