"""Intervals for real outputs, by each of the three proofs."""
