"""Certify a graph model's answers against changes to edges and features."""

import lazy_loader

# `__init__.pyi` lists the names. Each is imported on first use, so `--help` loads nothing heavy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
