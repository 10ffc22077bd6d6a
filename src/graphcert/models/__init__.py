"""Classifiers that take `Samples`: built-in models, and adapters for models of your own."""

import lazy_loader

from graphcert.models._catalogue import BUILT_INS

# `__init__.pyi` lists the names. Each is imported on first use, as some need torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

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
    "Neighbours": "._nodes.neighbours",
    "Morgan": "._kernels.morgan",
}
for _name, _module in _BUILT_IN_MODULES.items():
    BUILT_INS.add(_name, f"{__name__}{_module}:{_name}")
