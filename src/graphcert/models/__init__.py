"""Classifiers that take `Samples`: built-in models, and adapters for models of your own."""

from typing import TYPE_CHECKING

from graphcert._lazy import lazy_exports

if TYPE_CHECKING:
    from graphcert.models._edge_blind import EdgeBlind
    from graphcert.models._grakel import GraKeL
    from graphcert.models._graphlet import Graphlet
    from graphcert.models._nspd import NSPD
    from graphcert.models._saving import load
    from graphcert.models._sklearn import Sklearn
    from graphcert.models._torch.adapter import PyG
    from graphcert.models._torch.networks import GCN, GIN
    from graphcert.models._vertex_histogram import VertexHistogram
    from graphcert.models._wl import WL

__all__ = [
    "GCN",
    "GIN",
    "NSPD",
    "WL",
    "EdgeBlind",
    "GraKeL",
    "Graphlet",
    "PyG",
    "Sklearn",
    "VertexHistogram",
    "load",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "GCN": "._torch.networks",
        "GIN": "._torch.networks",
        "NSPD": "._nspd",
        "WL": "._wl",
        "EdgeBlind": "._edge_blind",
        "GraKeL": "._grakel",
        "Graphlet": "._graphlet",
        "PyG": "._torch.adapter",
        "Sklearn": "._sklearn",
        "VertexHistogram": "._vertex_histogram",
        "load": "._saving",
    },
)
