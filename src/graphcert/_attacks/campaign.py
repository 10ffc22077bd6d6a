# UNTIL-MOVES
from graphcert._attacks.api import carry_out

__all__ = ["carry_out"]
