"""Bounds from votes."""
