"""Verdicts on the model itself, and the range of its values."""

from graphcert._results.proofs.verification.method import Verification
from graphcert._results.proofs.verification.values import VerifiedValues

__all__ = ["Verification", "VerifiedValues"]
