"""`load`, and a reader for each file format.

Readers make `Draft`s. Label and node tables are joined to those, and `finish` makes the graphs.

The manual's page on input files shows the modules' docstrings from their second paragraph on, so
those are written for users. The first line of a format's module is its heading there.
"""
