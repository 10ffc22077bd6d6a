"""Where and how PyTorch computes: the device, the threads and the precision."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
import torch.utils.deterministic

from graphcert._errors import GraphCertError

CPU = torch.device("cpu")

_lock = threading.Lock()
_thread_counts: list[int] = []
_earlier_modes: list[tuple[int, bool]] = []
_earlier_precisions: list[Callable[[], None]] = []


def checked_device(device: str | torch.device | None) -> torch.device:
    try:
        chosen = torch.device(device or "cpu")
    except (RuntimeError, TypeError):
        chosen = None
    if chosen is None or chosen.type not in ("cpu", "cuda"):
        raise GraphCertError(f'device must be "cpu", "cuda" or "cuda:N"; got {device!r}.')
    if chosen.type == "cpu":
        return CPU
    if (chosen.index or 0) >= torch.cuda.device_count():
        raise GraphCertError(
            f"There is no device {chosen}: PyTorch sees {torch.cuda.device_count()} GPUs. "
            'Use device="cpu", or install a CUDA build of PyTorch.'
        )
    # cuBLAS reads this when it starts, and is repeatable only with it.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    # Each thread has a current GPU of its own, so workers must be told which one is meant.
    return torch.device("cuda", torch.cuda.current_device()) if chosen.index is None else chosen


def computes_in_float32() -> bool:
    """False if PyTorch was told that it may multiply with fewer bits on the CPU."""
    backend: Any = torch.backends.mkldnn
    if torch.is_autocast_enabled("cpu"):
        return False
    if hasattr(backend, "matmul"):
        return backend.matmul.fp32_precision in ("none", "ieee")
    return torch.get_float32_matmul_precision() == "highest"


def bytes_per_call(device: torch.device) -> int:
    """The GPU memory that one call may fill, while those of other workers are in flight."""
    import joblib

    return int(torch.cuda.mem_get_info(device)[0] // (2 * joblib.cpu_count()))


def _keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones, and maps none anew.

    Without this, page faults take as long as a layer's arithmetic. No page is touched here.
    """
    np.empty(30 << 20, np.uint8)


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Workers already fill the cores. Whoever leaves last restores the first count."""
    _keep_freed_memory()
    with _lock:
        _thread_counts.append(torch.get_num_threads())
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            torch.set_num_threads(_thread_counts.pop())


@contextmanager
def full_precision() -> Iterator[None]:
    """Without TF32, which cuDNN has on: it errs by 2e-3, more than a batch may move a score.
    Whoever leaves last restores the first settings."""
    with _lock:
        _earlier_precisions.append(_without_tf32())
    try:
        yield
    finally:
        with _lock:
            _earlier_precisions.pop()()


def _without_tf32() -> Callable[[], None]:
    """Returns what undoes it. PyTorch 2.9 has switches for each operation beside the older ones,
    which raise when they are read while the two disagree. So both kinds are set."""
    backends: Any = torch.backends
    homes = {"cuda": ["matmul"], "cudnn": ["conv", "rnn"], "mkldnn": ["matmul", "conv", "rnn"]}
    each = (getattr(getattr(backends, home), op, None) for home in homes for op in homes[home])
    newer = [(op, op.fp32_precision) for op in each if op and hasattr(backends, "fp32_precision")]
    matmul, cudnn = "highest", True  # The defaults.
    with suppress(RuntimeError):
        matmul = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        cudnn = backends.cudnn.allow_tf32
    torch.set_float32_matmul_precision("highest")
    backends.cudnn.allow_tf32 = False
    for op, _ in newer:
        op.fp32_precision = "ieee"

    def undo() -> None:
        torch.set_float32_matmul_precision(matmul)
        backends.cudnn.allow_tf32 = cudnn
        for op, precision in newer:
            op.fp32_precision = "none"  # It then inherits, as it may have done before.
            if op.fp32_precision != precision:
                op.fp32_precision = precision

    return undo


@contextmanager
def repeatable() -> Iterator[None]:
    """Asks for deterministic algorithms: on a GPU, scatter sums otherwise add in any order. An
    operation that has none warns. Whoever leaves last restores the first mode."""
    settings: Any = torch.utils.deterministic
    with _lock:
        mode = torch.get_deterministic_debug_mode()
        _earlier_modes.append((mode, settings.fill_uninitialized_memory))
        if not mode:
            torch.set_deterministic_debug_mode("warn")
            settings.fill_uninitialized_memory = False  # It would write each tensor twice.
    try:
        yield
    finally:
        with _lock:
            mode, settings.fill_uninitialized_memory = _earlier_modes.pop()
            torch.set_deterministic_debug_mode(mode)
