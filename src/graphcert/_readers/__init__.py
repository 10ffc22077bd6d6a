"""`load`, and a reader for each file format.

Readers make `Draft`s. Label and node tables are joined to those, and `finish` makes the graphs.
"""
