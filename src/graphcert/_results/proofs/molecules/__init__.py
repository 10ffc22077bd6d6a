"""Verification against edits of molecules: verdicts on a class, and the range of a value."""

from graphcert._results.proofs.molecules.method import EditValues, EditVerification

__all__ = ["EditValues", "EditVerification"]
