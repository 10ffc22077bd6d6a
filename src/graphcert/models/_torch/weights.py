"""A module's weights, as a file holds them."""

import copy
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import LazyLinear, Module
from torch.nn.parameter import is_lazy

from graphcert._errors import GraphCertError
from graphcert._types import Array


def arrays_of(module: Module) -> tuple[dict[str, Array], dict[str, str]]:
    """Its state dict's dense tensors, and the type of each. Any other state is left to the code."""
    tensors = {name: own for name, own in _tensors(module).items() if not is_lazy(own)}
    # NumPy lacks the types of 8 and 16 bits, each of which float32 holds exactly.
    arrays = {
        name: (own.float() if own.is_floating_point() and own.element_size() < 4 else own)
        for name, own in tensors.items()
    }
    types = {name: str(own.dtype) for name, own in tensors.items()}
    return {name: own.detach().cpu().numpy() for name, own in arrays.items()}, types


def with_arrays(module: Module, arrays: Mapping[str, Array], types: Mapping[str, str]) -> Module:
    """A copy. Raises ValueError unless they are the weights of such a module."""
    module = copied(module)
    _call_lazy_layers(module, arrays)
    tensors, state = _tensors(module), {}
    needed = {name for name, own in tensors.items() if not is_lazy(own)}
    for name in sorted(needed - arrays.keys() | arrays.keys() - tensors.keys()):
        raise ValueError(f"{'it lacks' if name in arrays else 'the file lacks'} the weights {name}")
    for name, values in arrays.items():
        own, saved = tensors[name], torch.from_numpy(values.copy())
        if str(own.dtype) != types[name]:
            raise ValueError(f"its {name} is {own.dtype}, and the saved one {types[name]}")
        # A file has no arrays without an axis.
        saved = saved[0] if not is_lazy(own) and own.ndim == 0 and saved.shape == (1,) else saved
        if not is_lazy(own) and own.shape != saved.shape:
            raise ValueError(
                f"its {name} has the shape {tuple(own.shape)}, and the saved one {values.shape}"
            )
        state[name] = saved.to(own.dtype)
    try:
        module.load_state_dict(state, strict=False)
    except RuntimeError as error:
        raise ValueError(f"it does not take the saved weights ({error})") from error
    return module


def _call_lazy_layers(module: Module, arrays: Mapping[str, Array]) -> None:
    """Loading alone leaves a linear one without its width, and so with another digest."""
    from torch_geometric.nn import Linear

    for name, layer in module.named_modules():
        saved = arrays.get(f"{name}.weight")
        if type(layer) not in (Linear, LazyLinear) or saved is None or saved.ndim != 2:
            continue
        if is_lazy(weight := layer.weight) and saved.size:
            with torch.random.fork_rng(devices=[]), torch.no_grad():
                layer(torch.zeros(0, saved.shape[1], dtype=weight.dtype, device=weight.device))


def _tensors(module: Module) -> dict[str, Tensor]:
    return {
        name: own
        for name, own in module.state_dict(keep_vars=True).items()
        if isinstance(own, Tensor)
        and (is_lazy(own) or own.layout == torch.strided)
        and not (own.is_quantized or own.is_complex())
    }


def copied(module: Module) -> Module:
    """`deepcopy` refuses a tensor that has a history, such as a kept activation."""
    values = [value for layer in module.modules() for value in vars(layer).values()]
    values += [item for value in values if isinstance(value, list | tuple) for item in value]
    kept = {id(v): v.detach().clone() for v in values if isinstance(v, Tensor) and not v.is_leaf}
    try:
        twin = copy.deepcopy(module, kept)
    except Exception as error:
        raise GraphCertError(
            f"Your module is left as it is, and copy.deepcopy of it raised {error!r}. Remove "
            "what cannot be copied, such as an open file."
        ) from error
    # PyG 2.6 copies a layer with lazy weights in the default type.
    for own, original in zip(twin.parameters(), module.parameters(), strict=False):
        if is_lazy(own):
            own.data = own.data.to(original.dtype)
    return twin
