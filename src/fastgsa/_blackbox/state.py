"""Borrowing a user's modules and torch's settings, and handing them back as they were."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.lazy import LazyModuleMixin

from fastgsa._blackbox.reach import modules_behind

_lock = threading.Lock()
_borrowed: dict[Hashable, tuple[int, Callable[[], None]]] = {}  # borrowers, and how to undo
_forked = False


@contextmanager
def evaluation_mode(model: Any) -> Iterator[None]:
    """Eval mode for every module behind `model`; afterwards, modes and buffers as before."""
    with ExitStack() as stack:
        for root in modules_behind(model):
            for module in root.modules():
                _refuse_unfit(module)
                if not hasattr(module, "training"):  # frozen TorchScript has no state left
                    continue
                if module.training or module._buffers or id(module) in _borrowed:
                    stack.enter_context(_shared(id(module), partial(_enter_eval, module)))
        yield


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """No autocast, and no TF32 or bfloat16 inside float32 products."""
    with ExitStack() as stack:
        for device_type in {"cpu", "cuda", device.type}:
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        stack.enter_context(_shared("float32", _enter_ieee_float32))
        yield


@contextmanager
def plain_torch() -> Iterator[None]:
    """New tensors on the CPU, whatever the default; and one thread in a forked child, where OpenMP
    would wait for the parent's for ever."""
    with ExitStack() as stack:
        if _forked:
            stack.enter_context(_shared("threads", _enter_one_thread))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield


@contextmanager
def _shared(key: Hashable, change: Callable[[], Callable[[], None]]) -> Iterator[None]:
    """Make a change for the first borrower and undo it after the last, whatever their threads."""
    with _lock:
        borrowers, undo = _borrowed.get(key) or (0, change())
        _borrowed[key] = borrowers + 1, undo
    try:
        yield
    finally:
        with _lock:
            borrowers, undo = _borrowed.pop(key)
            if borrowers > 1:
                _borrowed[key] = borrowers - 1, undo
            else:
                undo()


def _refuse_unfit(module: nn.Module) -> None:
    if isinstance(module, LazyModuleMixin) and module.has_uninitialized_params():
        raise ValueError(
            "model has lazy layers without weights, which a call would fill in at random. Train "
            "it, or load its weights, first."
        )
    if isinstance(module, _BatchNorm) and module.running_mean is None:
        raise ValueError(
            "model has a BatchNorm without running statistics, so a row's score would depend on "
            "the other rows in its batch. Build it with track_running_stats=True."
        )


def _enter_eval(module: nn.Module) -> Callable[[], None]:
    # The flag, not eval(): overrides of train() merge weights, or raise as exported models do.
    was_training = module.training
    buffers = [(name, b, b.detach().clone()) for name, b in module.named_buffers(recurse=False)]
    module.training = False

    def undo() -> None:
        module.training = was_training
        for name, buffer, saved in buffers:
            if getattr(module, name) is not buffer:
                setattr(module, name, buffer)
            if buffer.layout == torch.strided and not torch.equal(buffer, saved):
                buffer.data = saved

    return undo


def _enter_ieee_float32() -> Callable[[], None]:
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    settings = [backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
    before = [setting.fp32_precision for setting in settings]
    undo = ExitStack()

    @undo.callback
    def restore_settings() -> None:
        for setting, precision in zip(settings, before, strict=True):
            for value in ("none", precision):  # inherit again, if the value was inherited
                if setting.fp32_precision != precision:
                    setting.fp32_precision = value

    # torch has older flags for the same thing. Reading one raises if the two sets disagree.
    with suppress(RuntimeError):
        if (matmul := torch.get_float32_matmul_precision()) != "highest":
            torch.set_float32_matmul_precision("highest")
            undo.callback(torch.set_float32_matmul_precision, matmul)
    with suppress(RuntimeError):
        if cudnn.allow_tf32:
            cudnn.allow_tf32 = False
            undo.callback(setattr, cudnn, "allow_tf32", True)
    for setting in settings:
        if setting.fp32_precision not in ("ieee", "none"):
            setting.fp32_precision = "ieee"
    return undo.close


def _enter_one_thread() -> Callable[[], None]:
    undo = partial(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(1)
    return undo


def _after_fork() -> None:
    global _forked, _lock
    _forked, _lock = True, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
