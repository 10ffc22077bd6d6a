"""Plots, the HTML page, and views for notebooks."""
