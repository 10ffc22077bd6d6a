# UNTIL-MOVES
from graphcert._tuning.sweeping import Sweep

__all__ = ["Sweep"]
