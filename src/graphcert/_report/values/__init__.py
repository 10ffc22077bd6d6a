"""Showing intervals: runs of values, of scores and of several tasks, and folds of each."""
