"""Choosing the proof, and the model for it."""
