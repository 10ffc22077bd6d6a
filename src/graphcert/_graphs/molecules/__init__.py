"""Graphs that are molecules: which one, its canonical SMILES, and the graph of a SMILES."""
