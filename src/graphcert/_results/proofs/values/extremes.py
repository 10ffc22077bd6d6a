"""TRANSITION"""

from graphcert._results.proofs.verification.values import Extremes, VerifiedValues

__all__ = ["Extremes", "VerifiedValues"]
