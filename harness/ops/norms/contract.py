"""What the norms ask of their arguments."""

import math
from collections.abc import Mapping
from typing import Any

from harness.errors import InvalidCall, Unsupported
from harness.ops.arguments import TensorSpec
from harness.ops.call import check_scores
from harness.ops.dtypes import HALVES


def first_axis_of(x: TensorSpec, arguments: Mapping[str, Any]) -> int:
    """The first of the normalised axes."""
    rank = len(x.shape)
    if "begin_norm_axis" in arguments:
        axis: int = arguments["begin_norm_axis"]
        if not -rank <= axis < rank:
            raise InvalidCall(f"begin_norm_axis={axis} is out of range for {x}. Use {-rank} to {rank - 1}.")
        return axis % rank
    shape = arguments["normalized_shape"]
    if not shape or x.shape[-len(shape) :] != shape:
        raise InvalidCall(f"normalized_shape={list(shape)} is not the end of the shape of {x}. Use {[x.shape[-1]]}.")
    return rank - len(shape)


def check_parameter(name: str, parameter: TensorSpec, normalised: tuple[int, ...]) -> None:
    """PyTorch wants the normalised shape, and Paddle wants it flat."""
    check_scores(name, parameter, min_rank=0)
    if parameter.shape not in (normalised, (math.prod(normalised),)):
        flat = f", or {[math.prod(normalised)]}" if len(normalised) > 1 else ""
        raise InvalidCall(f"{name} has the shape {list(parameter.shape)}. Use {list(normalised)}{flat}.")


def check_layer_norm_dtypes(x: TensorSpec, weight: TensorSpec | None, bias: TensorSpec | None) -> None:
    allowed = (x.dtype, "float32") if x.dtype in HALVES else (x.dtype,)
    for name, parameter in (("weight", weight), ("bias", bias)):
        if parameter and parameter.dtype not in allowed:
            raise InvalidCall(f"{name} is {parameter.dtype} beside {x.dtype} input. Use {' or '.join(allowed)}.")
    if weight and bias and weight.dtype != bias.dtype:
        raise InvalidCall(f"weight is {weight.dtype} and bias is {bias.dtype}. Use one dtype for both.")
    if bias and bias.dtype != x.dtype and not weight:
        raise Unsupported(f"PyTorch has no gradient for {x.dtype} layer_norm with a float32 bias and no weight.")


def check_fused(x: TensorSpec, arguments: Mapping[str, Any]) -> None:
    if arguments["quant_scale"] > 0:
        raise Unsupported("quant_scale > 0 makes the output int8, and PyTorch has no quantised rms_norm to compare.")
    for name in ("bias", "residual"):
        if (added := arguments[name]) and added.dtype != x.dtype:
            raise InvalidCall(f"{name} is {added.dtype} beside {x.dtype} input. Use {x.dtype}.")
    if (residual := arguments["residual"]) and residual.size != x.size:
        raise InvalidCall(f"residual has the shape {list(residual.shape)}. Use that of x, {list(x.shape)}.")
