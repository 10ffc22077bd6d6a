"""Verification of nodes on their receptive fields, for a model that has a circuit."""
