"""Classifiers that take `Samples`: built-in models, and adapters for models of your own."""

from typing import TYPE_CHECKING

from graphcert._lazy import lazy_exports
from graphcert.models._catalogue import BUILT_INS

if TYPE_CHECKING:
    from graphcert.models._adapters.grakel import GraKeL
    from graphcert.models._adapters.sklearn import Sklearn
    from graphcert.models._floor.edge_blind import EdgeBlind
    from graphcert.models._kernels.graphlet import Graphlet
    from graphcert.models._kernels.nspd import NSPD
    from graphcert.models._kernels.vertex_histogram import VertexHistogram
    from graphcert.models._kernels.wl import WL
    from graphcert.models._nodes.sgc import SGC
    from graphcert.models._robust.additive import Additive
    from graphcert.models._saving import load
    from graphcert.models._torch.adapter import PyG
    from graphcert.models._torch.fine_tuning import fine_tune
    from graphcert.models._torch.networks import GCN, GIN

__all__ = [
    "GCN",
    "GIN",
    "NSPD",
    "SGC",
    "WL",
    "Additive",
    "EdgeBlind",
    "GraKeL",
    "Graphlet",
    "PyG",
    "Sklearn",
    "VertexHistogram",
    "fine_tune",
    "load",
]

# A line here lets a model be trained by name, saved and loaded, and spares it the preflight.
# Messages and --help list them in this order.
_BUILT_IN_MODULES = {
    "WL": "._kernels.wl",
    "VertexHistogram": "._kernels.vertex_histogram",
    "Graphlet": "._kernels.graphlet",
    "NSPD": "._kernels.nspd",
    "GCN": "._torch.networks",
    "GIN": "._torch.networks",
    "EdgeBlind": "._floor.edge_blind",
    "Additive": "._robust.additive",
    "SGC": "._nodes.sgc",
}
for _name, _module in _BUILT_IN_MODULES.items():
    BUILT_INS.add(_name, f"{__name__}{_module}:{_name}")

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        **_BUILT_IN_MODULES,
        "GraKeL": "._adapters.grakel",
        "PyG": "._torch.adapter",
        "Sklearn": "._adapters.sklearn",
        "fine_tune": "._torch.fine_tuning",
        "load": "._saving",
    },
)
