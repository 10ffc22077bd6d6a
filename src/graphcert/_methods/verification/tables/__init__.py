"""Exact verification of a pooled model under deletions, from a table of each node's rows."""
