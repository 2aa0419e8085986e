"""The operators of PyTorch's dispatcher that compute our operations, and their arguments in PyTorch's spelling."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from harness.ops import OPERATIONS
from harness.ops.registry import Spelling

# Any other operation's operator has the name of its function.
_NAMES = {"cross_entropy": ("cross_entropy_loss",), "nll_loss": ("nll_loss_nd", "nll_loss", "nll_loss2d")}
LAST_STEPS = {"token_log_probs": "gather", "entropy": "neg"}  # of the operations that have no operator
_REDUCTIONS = ("none", "mean", "sum")  # by the number that an operator takes


class Operator(NamedTuple):
    overload: Any  # such as torch.ops.aten.softmax.int
    spelling: Spelling

    def named(self, positional: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """A call's arguments by the spelling's names, and `out` if it has one."""
        named = dict(zip(_parameters(self.overload), positional, strict=False)) | dict(keywords)
        if isinstance(named.get("reduction"), int):
            named["reduction"] = _REDUCTIONS[named["reduction"]]
        return named


def _parameters(overload: Any) -> list[str]:
    return ["input" if argument.name == "self" else argument.name for argument in overload._schema.arguments]


def _overloads(name: str) -> Iterator[Any]:
    packet = getattr(torch.ops.aten, name, None)
    for overload_name in packet.overloads() if packet else ():
        overload = getattr(packet, overload_name)
        # Those that take named dimensions call the others. Those without a kernel are TorchScript's, for lists.
        if "name" not in overload_name.lower() and torch._C._dispatch_has_kernel(overload.name()):
            yield overload


def operators() -> Iterator[Operator]:
    for operation in OPERATIONS.values():
        functions = dict.fromkeys(spelling.name.rpartition(".")[2] for spelling in operation.torch)
        for name in _NAMES.get(operation.name) or functions:
            for overload in _overloads(name):
                needed = set(_parameters(overload)) - {"out"}
                if spelling := next((each for each in operation.torch if needed <= each.parameters.keys()), None):
                    yield Operator(overload, spelling)


def last_steps() -> Iterator[Operator]:
    """Each with the spelling of the operation that it may complete: see composites.py."""
    for op, name in LAST_STEPS.items():
        yield Operator(getattr(torch.ops.aten, name).default, OPERATIONS[op].torch[0])
