"""Searches for flips that change an answer: the upper bound to a certificate's lower bound."""

from graphcert._lazy import lazy_exports

# The report reads stored findings, and should not have to import the search.
__getattr__, __dir__ = lazy_exports(__name__, {"attack": ".api"})
