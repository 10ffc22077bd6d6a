"""TRANSITION"""

from graphcert._cli.showing import _document as folds_document
from graphcert._cli.showing import _print as print_folds

__all__ = ["folds_document", "print_folds"]
