"""Whatever a user gives as a model: its adapter, and the `fine_tune` option of `tune` and
`defend`. Only those who give a module import torch."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from graphcert._errors import GraphCertError, whole_number
from graphcert._files import write_atomically
from graphcert._graphs.dataset import Dataset
from graphcert._noise.noise import Noise
from graphcert._types import Label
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


WEIGHTS = "weights.safetensors"

# Gives a copy of the user's module that is trained on the graphs under the noise.
FineTuner = Callable[[Dataset, Noise], Model]


def fine_tuner(
    option: int | bool,
    model: Model | None,
    classes: Sequence[Label] | None,
    seed: int,
    balanced: bool = False,
) -> FineTuner | None:
    """`option` is a number of epochs, or whether to train for the usual number."""
    options: dict[str, Any] = {"classes": classes, "balanced": balanced, "seed": seed}
    if not isinstance(option, bool):
        options["epochs"] = whole_number(option, "fine_tune")
    if not option:
        return None
    # Whoever has a module in its adapter has imported that.
    adapter = sys.modules.get("graphcert.models._torch.adapter")
    if adapter is None or not isinstance(model, adapter.PyG):
        raise GraphCertError(
            "fine_tune (--fine-tune) is for a PyTorch module of your own. Leave it out: an "
            "untrained built-in is trained for each candidate anyway."
        )
    from graphcert.models._torch.fine_tuning import fine_tune

    return lambda graphs, noise: fine_tune(model, graphs, noise, **options)


def save_weights(model: Any, folder: Path) -> Path:
    """A fine-tuned module's state dict, without which nobody could build the classifier again."""
    from graphcert.models._torch.fine_tuning import weights_file

    write_atomically(folder / WEIGHTS, weights_file(model))
    return folder / WEIGHTS
