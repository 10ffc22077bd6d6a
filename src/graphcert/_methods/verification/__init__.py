"""Proofs about the model itself: a bound where it has one, and else every variant."""
