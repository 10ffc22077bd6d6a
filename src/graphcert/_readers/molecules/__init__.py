"""Molecules, through RDKit. Atoms are nodes, labelled by element."""
