# UNTIL-MOVES
from graphcert._defending.candidates import Candidates as Setting

__all__ = ["Setting"]
