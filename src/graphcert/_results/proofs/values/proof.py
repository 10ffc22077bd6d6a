"""TRANSITION"""

from graphcert._results.intervals import UNBOUNDED, Cut, Interval, Ranged

__all__ = ["UNBOUNDED", "Cut", "Interval", "Ranged"]
