"""Models that answer for each node. Nothing here imports torch."""
