"""What one call of a module does with its numbers, as PyTorch's dispatcher shows it.

It tells whether rounding can move the output without limit, whether that output is a logit or a
probability, and whether it comes from tensors that an earlier call left behind.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import cache
from itertools import filterfalse
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

# "squashed" is all else that comes of a sigmoid or a softmax, and so may be a probability.
Meaning = Literal["logit", "sigmoid", "softmax", "squashed", "weight", "constant", "zeros"] | None
_SQUASHED = frozenset(("sigmoid", "softmax", "squashed"))


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These read the size of their argument, and not its values.
_ZEROS = _names("zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided")
_ONES = _names("ones ones_like new_ones arange eye")
_FILLED = _names("full full_like new_full scalar_tensor")
# Each number of the result is one of their arguments'.
_MOVES = _names(
    """alias cat clone copy _to_copy detach index index_select gather embedding repeat stack flip
    roll lift_fresh lift_fresh_copy _unsafe_view amax amin max min scatter select_scatter
    slice_scatter index_copy masked_select triu tril diag_embed native_dropout _to_dense _to_sparse
    _to_sparse_csr _to_sparse_csc _sparse_coo_tensor_with_dims_and_tensors _coalesced
    sparse_compressed_tensor _sparse_compressed_tensor_unsafe resize set fill constant_pad_nd"""
)
_SUMS = _names(
    """add sub sum mean scatter_add scatter_reduce index_add index_reduce index_put _index_put_impl
    cumsum _coalesce segment_reduce _sparse_sum scatter_sum scatter_mean scatter_max scatter_min
    segment_sum_csr segment_mean_csr segment_max_csr segment_min_csr gather_csr"""
)
_PRODUCTS = _names(
    """mm addmm bmm baddbmm addbmm mv addmv dot vdot _sparse_addmm _sparse_mm_reduce_impl
    convolution _trilinear native_batch_norm _native_batch_norm_legit_no_training
    cudnn_batch_norm native_layer_norm native_group_norm segment_matmul grouped_matmul
    spmm_sum spmm_mean"""
)
_SQUASHES = _names("sigmoid _softmax _safe_softmax softmax_csr")
# One correctly rounded operation for each number, so the same in any batch.
_EXACT = _names("add sub rsub mul div neg abs relu clamp clamp_min clamp_max where masked_fill")
_CONTINUOUS = (_MOVES | _SUMS | _PRODUCTS | _SQUASHES | _EXACT) | _names(
    """_log_softmax logsumexp prod cumprod var std var_mean std_mean linalg_vector_norm norm renorm
    trace aminmax median _weight_norm_interface _prelu_kernel log_sigmoid_forward gelu elu celu glu
    leaky_relu hardtanh hardsigmoid hardswish softplus softshrink silu mish rrelu_with_noise
    max_pool2d_with_indices adaptive_max_pool2d avg_pool2d _adaptive_avg_pool2d _embedding_bag
    _embedding_bag_forward_only mkldnn_rnn_layer _thnn_fused_gru_cell _thnn_fused_lstm_cell
    unsafe_split _cdist_forward _euclidean_dist _fused_rms_norm _native_multi_head_attention
    _transformer_encoder_layer_fwd _scaled_dot_product_flash_attention_for_cpu spmm_max spmm_min"""
)
# All other functions of single numbers are continuous where they are finite.
_JUMPS = _names(
    """sign sgn round floor ceil trunc frac fmod remainder floor_divide heaviside copysign atan2
    angle hardshrink threshold frexp histc fake_quantize_per_tensor_affine_cachemask"""
)
_RANKS = _names("sort topk")
_COMPARISONS = _names("eq ne lt le gt ge")
_COARSE = (torch.float16, torch.bfloat16)
# PyG's standard deviation is set to 0 below this, which moves it by no more than that.
_LEAST_STD = math.sqrt(1e-5)


class Sensitivity(IntEnum):
    """How far a tensor's values may differ from batch to batch."""

    # Whole numbers, whose sums are exact in any order.
    COUNT = 0
    EXACT = 1
    ROUNDED = 2


class _Tag(NamedTuple):
    level: Sensitivity
    meaning: Meaning = None
    # The operation by which rounding may have decided these whole numbers or flags.
    decided_by: str | None = None
    marked: bool = False


class Dataflow(TorchDispatchMode):
    """`marked` tensors pass their mark to all that is computed from them."""

    def __init__(self, module: torch.nn.Module, marked: Iterable[Tensor] = ()) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._tags = WeakIdKeyDictionary()
        for tensor in filterfalse(is_lazy, module.buffers()):
            self._tags[_memory(tensor)] = _Tag(Sensitivity.EXACT, "constant")
        for tensor in marked:
            self._tags[_memory(tensor)] = self._tag(tensor)._replace(marked=True)
        # Last, since what is marked may be a view of a weight.
        for tensor in filterfalse(is_lazy, module.parameters()):
            self._tags[_memory(tensor)] = _Tag(Sensitivity.EXACT, "weight")
        # An operation that sorts real numbers; one that rounding can make jump; and one that is
        # not known to be continuous.
        self.ranks: str | None = None
        self.jumps: str | None = None
        self.unknown: str | None = None
        self.result = _Tag(Sensitivity.ROUNDED)
        self._marks_left = False

    @property
    def reads_marked(self) -> bool:
        return self.result.marked or self._marks_left

    def follow(self, call: Callable[[], Any]) -> Any:
        with self, _Exits(self):
            output = call()
        if isinstance(output, Tensor):
            self.result = self._tag(output)
        return output

    def leaves_torch(self, tensor: Tensor) -> None:
        """Python or NumPy gets its values, and may do anything with them."""
        tag = self._tag(tensor)
        self.jumps, self._marks_left = self.jumps or tag.decided_by, self._marks_left or tag.marked
        if tag.level == Sensitivity.ROUNDED:
            self.unknown = self.unknown or "Python"

    def _tag(self, tensor: Tensor) -> _Tag:
        level = Sensitivity.EXACT if tensor.is_floating_point() else Sensitivity.COUNT
        return self._tags.get(_memory(tensor), _Tag(level))  # type: ignore[no-any-return]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.is_inference_mode_enabled():  # Composite operations then arrive whole.
            with self:
                if (parts := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return parts
        result = func(*args, **kwargs)
        name = _name(func)
        given = _flat([*args, *(value for key, value in kwargs.items() if key != "out")])
        if name in ("_local_scalar_dense", "equal", "allclose"):
            for tensor in _tensors(given):
                self.leaves_torch(tensor)
        for output in _tensors(_flat([result])):
            if not (func.is_view and _memory(output) is _memory(args[0])):
                self._keep(output, self._derived(name, func, given, output))
        return result

    def _keep(self, output: Tensor, tag: _Tag) -> None:
        old = self._tags.get(memory := _memory(output))
        if old is not None and memory is not output and output.nbytes < memory.nbytes():
            # Only a part of the memory was written.
            meaning = tag.meaning if old.meaning in (tag.meaning, "zeros") else None
            meaning = meaning or _squashed([old, tag])
            decided_by, marked = old.decided_by or tag.decided_by, old.marked or tag.marked
            tag = _Tag(max(old.level, tag.level), meaning, decided_by, marked)
        self._tags[memory] = tag

    def _derived(self, name: str, func: Any, given: list[Any], output: Tensor) -> _Tag:
        if name in _ZEROS or name in _ONES:
            return _Tag(Sensitivity.COUNT, "zeros" if name in _ZEROS else None)
        tensors = [] if name in _FILLED else _tensors(given)[name in ("copy", "fill") :]
        tags = list(map(self._tag, tensors))
        floats = [tag for tag, t in zip(tags, tensors, strict=True) if t.is_floating_point()]
        marked = any(tag.marked for tag in tags)
        decided_by = next((tag.decided_by for tag in tags if tag.decided_by), None)
        rounded = any(tag.level == Sensitivity.ROUNDED for tag in floats)
        if name in _RANKS and floats:
            self.ranks = name
        if not output.is_floating_point():
            if rounded and not func.is_view and self._can_flip(name, given):
                decided_by = name
            return _Tag(Sensitivity.COUNT, None, decided_by, marked)
        self.jumps = self.jumps or decided_by
        is_move = name in _MOVES or func.is_view
        if rounded:
            if name in _JUMPS or (name == "div" and {"floor", "trunc"} & {*_texts(given)}):
                self.jumps = self.jumps or name
            elif not (is_move or name in _CONTINUOUS or torch.Tag.pointwise in func.tags):
                self.unknown = self.unknown or name
            elif output.dtype in _COARSE:
                self.unknown = self.unknown or "half precision"
        scalars = [each for each in given if isinstance(each, float)]
        level = _level(name, is_move, [tag.level for tag in floats], scalars)
        indexed = len(floats) < len(tags)
        meaning = _meaning(name, is_move, indexed, [tag.meaning for tag in floats])
        return _Tag(level, meaning or _squashed(floats), None, marked)

    def _can_flip(self, name: str, given: list[Any]) -> bool:
        """Not a test for NaN or infinity."""
        if name in _COMPARISONS and isinstance(other := given[1], float):
            if name == "le" and other == _LEAST_STD:
                self.unknown = self.unknown or name
                return False
            return math.isfinite(other)
        is_itself = name in _COMPARISONS and given[0] is given[1]
        return not (is_itself or name in ("isnan", "isinf", "isposinf", "isneginf"))


class _Exits(TorchFunctionMode):
    """The ways out of PyTorch that its dispatcher does not see."""

    def __init__(self, flow: Dataflow) -> None:
        super().__init__()
        self._flow = flow

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("numpy", "tolist", "__array__"):
            self._flow.leaves_torch(args[0])
        return func(*args, **(kwargs or {}))


def _level(
    name: str, is_move: bool, levels: Sequence[Sensitivity], scalars: Sequence[float]
) -> Sensitivity:
    most = max(levels, default=Sensitivity.COUNT)
    if not all(scalar.is_integer() for scalar in scalars):
        most = max(most, Sensitivity.EXACT)
    is_sum = name == "mul" or (name in _SUMS and "mean" not in name)
    if is_move or name in _FILLED or (is_sum and most == Sensitivity.COUNT):
        return most
    return max(most, Sensitivity.EXACT) if name in _EXACT else Sensitivity.ROUNDED


def _meaning(name: str, is_move: bool, indexed: bool, meanings: list[Meaning]) -> Meaning:
    """A logit is what a layer's weights give, or a sum or a multiple of such numbers."""
    kinds = set(meanings) - {"zeros"}
    if name in _SQUASHES:
        return "sigmoid" if name == "sigmoid" else "softmax"
    if "weight" in kinds and kinds <= {"weight", "constant"}:
        return "logit" if indexed else "weight"
    if name in _PRODUCTS or name in ("mul", "neg"):
        # A weighted sum of probabilities may well be one, unless it has a bias too.
        is_layer = name in _PRODUCTS and "weight" in kinds
        is_layer &= name == "addmm" or kinds.isdisjoint(_SQUASHED)
        return "logit" if "logit" in kinds or is_layer else None
    if name == "div":
        return "logit" if meanings[:1] == ["logit"] and "logit" not in meanings[1:] else None
    if is_move and len(kinds) <= 1:
        return next(iter(kinds), "zeros" if meanings else None)
    is_linear = is_move or name in _SUMS
    return "logit" if is_linear and kinds - {"weight", "constant"} == {"logit"} else None


def _squashed(tags: list[_Tag]) -> Meaning:
    """Beside hidden features, a sigmoid or a softmax is a gate."""
    is_gate = any(t.meaning in (None, "logit") and t.level == Sensitivity.ROUNDED for t in tags)
    return None if is_gate or _SQUASHED.isdisjoint(t.meaning for t in tags) else "squashed"


@cache
def _name(func: Any) -> str:
    return str(func.overloadpacket.__name__.removesuffix("_"))


def _flat(values: list[Any]) -> list[Any]:
    return [x for each in values for x in (each if isinstance(each, list | tuple) else [each])]


def _memory(tensor: Tensor) -> Any:
    """Views share it, and so their tag."""
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def _tensors(values: Iterable[Any]) -> list[Tensor]:
    return [each for each in values if isinstance(each, Tensor)]


def _texts(values: Iterable[Any]) -> list[str]:
    return [each for each in values if isinstance(each, str)]
