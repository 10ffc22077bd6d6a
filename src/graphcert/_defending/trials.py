# UNTIL-MOVES
from graphcert._defending.selection import ValidationScores as Trial
from graphcert._defending.selection import winner

__all__ = ["Trial", "winner"]
_SMOOTHING_VOTES = 0
