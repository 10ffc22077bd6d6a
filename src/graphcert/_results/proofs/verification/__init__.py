"""Verdicts on the model itself."""

from graphcert._results.proofs.verification.method import Verification

__all__ = ["Verification"]
