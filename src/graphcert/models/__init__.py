"""Classifiers that take `Samples`: built-in models, and adapters for models of your own."""

from typing import TYPE_CHECKING

from graphcert._lazy import lazy_exports

if TYPE_CHECKING:
    from graphcert.models._adapters.grakel import GraKeL
    from graphcert.models._adapters.sklearn import Sklearn
    from graphcert.models._floor.edge_blind import EdgeBlind
    from graphcert.models._kernels.graphlet import Graphlet
    from graphcert.models._kernels.nspd import NSPD
    from graphcert.models._kernels.vertex_histogram import VertexHistogram
    from graphcert.models._kernels.wl import WL
    from graphcert.models._saving import load
    from graphcert.models._torch.adapter import PyG
    from graphcert.models._torch.networks import GCN, GIN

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
        "NSPD": "._kernels.nspd",
        "WL": "._kernels.wl",
        "EdgeBlind": "._floor.edge_blind",
        "GraKeL": "._adapters.grakel",
        "Graphlet": "._kernels.graphlet",
        "PyG": "._torch.adapter",
        "Sklearn": "._adapters.sklearn",
        "VertexHistogram": "._kernels.vertex_histogram",
        "load": "._saving",
    },
)
