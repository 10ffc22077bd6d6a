"""Finds the adapter for whatever a user gives as a model."""

import sys
from typing import Any

from graphcert._errors import GraphCertError
from graphcert.models._model import Function, Model


def as_model(model: Any) -> Model:
    if isinstance(model, Model):
        return model
    # Whoever has a module has imported torch, and nobody else should pay for it.
    if (torch := sys.modules.get("torch")) and isinstance(model, torch.nn.Module):
        from graphcert.models._torch.adapter import PyG

        return PyG(model)
    if isinstance(model, type) or not callable(model):
        raise GraphCertError(
            f"{model!r} is not a model. Give one from graphcert.models, such as "
            "models.WL().fit(graphs), or a function from Samples to labels or scores."
        )
    return Function(model)
