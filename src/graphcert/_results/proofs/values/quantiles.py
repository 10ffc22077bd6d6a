"""TRANSITION"""

from graphcert._results.proofs.smoothing.values import Quantiles, SmoothedValues

__all__ = ["Quantiles", "SmoothedValues"]
