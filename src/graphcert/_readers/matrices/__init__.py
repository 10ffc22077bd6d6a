"""Adjacency matrices, in memory and in files."""
