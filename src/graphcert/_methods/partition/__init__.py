"""Votes on a graph's parts."""
