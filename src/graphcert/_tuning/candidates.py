# UNTIL-MOVES
from graphcert._tuning.sweeping import candidates

__all__ = ["candidates"]
