"""What PyTorch's functions call underneath. In a process that has replaced any of it, PyTorch is no reference."""

import pkgutil
import re
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType

import torch

from harness.ops.registry import TORCH_SPELLINGS
from harness.sides.functional import TORCH_FUNCTIONS

_OPERATORS = (
    *("softmax.int", "_softmax", "_softmax_backward_data"),
    *("log_softmax.int", "_log_softmax", "_log_softmax_backward_data"),
    *("cross_entropy_loss", "nll_loss_nd", "nll_loss", "nll_loss_forward", "nll_loss_backward"),
    *("nll_loss2d", "nll_loss2d_forward", "nll_loss2d_backward"),
    *("layer_norm", "native_layer_norm", "native_layer_norm_backward", "rms_norm", "logsumexp", "mean", "mean.dim"),
    *("sum", "sum.dim_IntList", "log", "exp", "rsqrt", "neg", "add.Tensor", "mul.Tensor", "div.Tensor"),
)
_CALLED = (
    (torch.Tensor, "torch.Tensor", ("softmax", "log_softmax", "log", "sum")),
    (torch._C._nn, "torch._C._nn", ("cross_entropy_loss", "nll_loss_nd")),
    (torch, "torch", ("layer_norm", "rms_norm")),
)
_ACTIVE_KERNEL = re.compile(r"^(?:CPU|CUDA|Autograd\w*|Composite\w*)(?:\[alias\])?: registered at (\S*)", re.MULTILINE)
_TORCH_FOLDER = str(Path(torch.__file__).parent)
# Not all of the torch folder: torch.library registers a user's kernel under its own name.
_TORCH_SOURCES = ("aten/src/ATen/", "torch/csrc/", f"{_TORCH_FOLDER}/_")
_SPELLED = [pkgutil.resolve_name(name) for name in TORCH_SPELLINGS]  # taken before any candidate is loaded


def is_pytorchs_own(function: object) -> bool:
    return any(function is own for own in _SPELLED)


def _is_pytorchs(function: object) -> bool:
    if isinstance(function, FunctionType):
        return function.__code__.co_filename.startswith(_TORCH_FOLDER)
    return isinstance(function, BuiltinFunctionType | MethodDescriptorType)


def replaced_in_torch() -> list[str]:
    functions = dict(TORCH_FUNCTIONS)
    functions |= {f"{prefix}.{name}": getattr(owner, name) for owner, prefix, names in _CALLED for name in names}
    replaced = [name for name, function in functions.items() if not _is_pytorchs(function)]
    for name in _OPERATORS:
        places = _ACTIVE_KERNEL.findall(torch._C._dispatch_dump(f"aten::{name}"))
        if not all(any(source in place for source in _TORCH_SOURCES) for place in places):
            replaced.append(f"aten::{name}")
    return replaced


def is_altered() -> bool:
    """Whether PyTorch's functions may compute something else on this thread."""
    has_modes = torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack()
    return bool(has_modes or torch._C._is_any_autocast_enabled() or replaced_in_torch())
