"""Votes on noisy copies."""
