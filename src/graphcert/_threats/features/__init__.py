"""Flips of binary node features: their regions, and where those lie."""
