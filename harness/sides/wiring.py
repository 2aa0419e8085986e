"""What PyTorch's functions call underneath. In a process that has replaced any of it, PyTorch is no reference."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from harness.ops import OPERATIONS, Inputs, TensorSpec, bind
from harness.ops.infer import family_of
from harness.ops.manner import UPSTREAM
from harness.ops.registry import TORCH_SPELLINGS, Operation
from harness.sides.functional import pytorch_side
from harness.sides.references import COMPOSED, SPELLED, TORCH_FUNCTIONS

_ACTIVE_KERNEL = re.compile(r"^(?:CPU|CUDA|Autograd\w*|Composite\w*)(?:\[alias\])?: registered at (\S*)", re.MULTILINE)
_TORCH_FOLDER = str(Path(torch.__file__).parent)
# Not all of the torch folder: torch.library registers a user's kernel under its own name.
_TORCH_SOURCES = ("aten/src/ATen/", "torch/csrc/", f"{_TORCH_FOLDER}/_")
_NAMESPACES = {"torch": torch, "torch.Tensor": torch.Tensor, "torch._C._nn": torch._C._nn}


class _Reached(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operators: set[str] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call would import all of Dynamo

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.operators.add(operator.name())
        return operator(*args, **kwargs or {})


def _reached_by(operation: Operation) -> set[str]:
    """The operators that a small call runs, forward and backward, with its optional tensors and without."""
    x = TensorSpec((2,) * len(operation.signature.form("input")), "float32")
    reached = _Reached()
    with reached:
        for keys in ({}, dict.fromkeys(operation.roles.values(), True) | {"label": "hard"}):
            arguments = family_of(operation.name).from_sweep(operation, x, keys) | {operation.roles["input"]: x}
            call = bind(operation.name, (), arguments)
            upstream = np.ones(call.spec(UPSTREAM).shape, np.float32)
            inputs = Inputs(tensors=call.draw(np.random.default_rng(0), "normal"), upstream=upstream)
            if call.op == "kl_div":  # PyTorch warns of its default reduction
                call = call.rebind(reduction="sum")
            with suppress(Exception):  # a replaced kernel may raise, and is among those reached by then
                pytorch_side("cpu", "torch").run(call, inputs)
    return reached.operators


@cache
def _guarded_operators() -> list[str]:
    """Those that the operations reach, and those named after them: a dispatch mode never sees a composite one."""
    offered = [operation for operation in OPERATIONS.values() if operation.torch]
    with ThreadPoolExecutor(1) as thread:  # free of the caller's modes
        reached = set().union(*thread.map(_reached_by, offered))
    names = {name.rpartition(".")[2] for name in TORCH_SPELLINGS}.union(*(each.operators for each in offered))
    named = re.compile(
        rf"aten::_?(native_|fused_)?({'|'.join(names)})(2d)?(_loss|_nd|_forward|_backward|_backward_data)?"
        r"(\.(?!.*(out|output|grad_input|name|Dimname))\w+)?"
    )
    return sorted(reached | set(filter(named.fullmatch, torch._C._dispatch_get_all_op_names())))


def is_pytorchs_own(function: object) -> bool:
    return any(function is own for own in SPELLED.values())


def _is_defined_in_torch(function: object) -> bool:
    if isinstance(function, FunctionType):
        return function.__code__.co_filename.startswith(_TORCH_FOLDER)
    return isinstance(function, BuiltinFunctionType | MethodDescriptorType)


def replaced_in_torch() -> list[str]:
    functions, replaced = {name: own for name, own in TORCH_FUNCTIONS.items() if name not in COMPOSED}, []
    for operator in _guarded_operators():
        name = operator.removeprefix("aten::").partition(".")[0]
        functions |= {f"{at}.{name}": vars(owner)[name] for at, owner in _NAMESPACES.items() if name in vars(owner)}
        places = _ACTIVE_KERNEL.findall(torch._C._dispatch_dump(operator))
        if not all(any(source in place for source in _TORCH_SOURCES) for place in places):
            replaced.append(operator)
    return [*(name for name, function in functions.items() if not _is_defined_in_torch(function)), *replaced]


def is_altered() -> bool:
    """Whether PyTorch's functions may compute something else on this thread."""
    has_modes = torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack()
    return bool(has_modes or torch._C._is_any_autocast_enabled() or replaced_in_torch())
