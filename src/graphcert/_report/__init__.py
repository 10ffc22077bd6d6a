"""Showing results.

An `Evaluation` becomes a `Summary` (summary.py): facts, tables of figures beside their floors, and
the sentences of notes.py. That is printed as it is, or becomes JSON (document.py) or the page
(page.py). What differs between tasks comes from the `Task`, and between proofs from `Description`.
"""
