"""Classifiers that take `Samples`: built-in models, and adapters for models of your own."""

from typing import TYPE_CHECKING

from graphcert._lazy import lazy_exports

if TYPE_CHECKING:
    from graphcert.models._saving import load
    from graphcert.models._vertex_histogram import VertexHistogram
    from graphcert.models._wl import WL

__all__ = ["WL", "VertexHistogram", "load"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "VertexHistogram": "._vertex_histogram",
        "WL": "._wl",
        "Graphlet": "._graphlet",
        "NSPD": "._nspd",
        "GCN": "._torch.networks",
        "GIN": "._torch.networks",
        "PyG": "._torch.adapter",
        "Sklearn": "._sklearn",
        "GraKeL": "._grakel",
        "load": "._saving",
    },
)
