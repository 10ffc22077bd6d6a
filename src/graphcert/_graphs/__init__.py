"""Graphs, data sets, and the readers that make them."""
