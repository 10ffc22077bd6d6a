"""Bounds from the votes, or the values, of noisy samples."""

from graphcert._results.proofs.smoothing.method import Smoothing
from graphcert._results.proofs.smoothing.values import SmoothedValues

__all__ = ["SmoothedValues", "Smoothing"]
