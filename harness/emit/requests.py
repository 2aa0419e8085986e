"""The calls that a case puts to a module's functions. Most cases put one; a loss that returns its softmax puts two."""

from functools import partial
from typing import Any, NamedTuple

import torch

from harness.emit.launcher import described, wants_gradient
from harness.ops import OPERATIONS, Call, TensorSpec
from harness.ops.infer import bind_torch, named_arguments
from harness.ops.manner import PLAIN
from harness.ops.seeded import generate
from harness.sides.functional import FunctionalSide
from harness.sides.references import TORCH_FUNCTIONS


class Request(NamedTuple):
    key: str  # as the emitted module describes it
    call: Call  # of the function's own operation
    tensors: dict[str, str]  # the role of each of the function's tensors
    shape: tuple[int, ...]  # of its result


def _dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _as_argument(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return TensorSpec(tuple(value.shape), _dtype_name(value.dtype))
    return _dtype_name(value) if isinstance(value, torch.dtype) else value


def requests_of(call: Call) -> list[Request]:
    """Found by running the call on PyTorch, so it raises what PyTorch raises."""
    plain = call.made(**PLAIN._replace(gradients="+".join(call.gradients.values()) or "none")._asdict())
    requests: list[Request] = []

    def record(name: str, /, *positional: Any, **keywords: Any) -> Any:
        operation = OPERATIONS[name]
        given = named_arguments(operation.torch[0], positional, keywords)
        tensors = {word: operation.role_of(word) for word, value in given.items() if isinstance(value, torch.Tensor)}
        own = bind_torch(operation.torch[0], {word: _as_argument(value) for word, value in given.items()})
        own = own.made(gradients="+".join(r for word, r in tensors.items() if wants_gradient(given[word])) or "none")
        # Where it can be, the target is asked the case's very call: Paddle has options that PyTorch lacks.
        is_same = name == call.op and all(spec.dtype == own.tensors[role].dtype for role, spec in call.tensors.items())
        key = described(name, {**operation.torch[0].parameters, **given})
        result = TORCH_FUNCTIONS[name](*positional, **keywords)
        requests.append(Request(key, plain if is_same else own, tensors, tuple(result.shape)))
        return result

    side = FunctionalSide("cpu", {name: partial(record, name) for name in TORCH_FUNCTIONS})
    side.run(plain, generate(plain, "normal", 0))
    return requests
