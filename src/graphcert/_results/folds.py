"""TRANSITION"""

from graphcert._results.evaluation import Evaluation as Folds

__all__ = ["Folds"]
