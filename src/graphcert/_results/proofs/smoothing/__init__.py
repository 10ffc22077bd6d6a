"""Bounds from votes."""

from graphcert._results.proofs.smoothing.method import Smoothing

__all__ = ["Smoothing"]
