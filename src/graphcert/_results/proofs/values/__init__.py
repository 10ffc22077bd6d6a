"""TRANSITION"""

from graphcert._results.method import OF_VALUES

__all__ = ["OF_VALUES"]
