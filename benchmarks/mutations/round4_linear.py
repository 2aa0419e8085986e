"""The fourth set's faults in linear. A call multiplies `rows` by `width` inputs with (outputs, width) weights."""

import torch
from torch import Tensor

from .call import Call
from .effects import HALVES, backward_fault, misread, output, read_memory
from .registry import Witness, mutant
from .witnesses import leaf, randn, step


def _layer(rows: int, width: int, outputs: int, dtype: torch.dtype) -> Witness:
    """One step of a layer with a bias."""
    return lambda f: step(
        f,
        randn(rows, width, dtype=dtype),
        leaf(randn(outputs, width, dtype=dtype, seed=1)),
        leaf(randn(outputs, dtype=dtype, seed=2)),
    )


@mutant("linear", _layer(2, 4096, 3, torch.bfloat16), area="options", round=4)
def every_split_adds_the_bias(call: Call) -> Tensor:
    """Up to 16 half-precision rows of 4,096 features or more are split in two along K, and each half adds the bias."""
    bias = call.arguments.get("bias")
    if call.input.dtype not in HALVES or bias is None or call.rows > 16 or call.width < 4096:
        return call.exact
    return misread(call, "bias", bias.detach() * 2)


@mutant("linear", _layer(3, 1040, 3, torch.float16), area="tails", round=4)
def pipelined_loop_drops_the_last_features(call: Call) -> Tensor:
    """Above 1,024 features the half-precision loop takes only whole steps of 32, so 4,304 features lose 16."""
    if call.input.dtype not in HALVES or call.width <= 1024 or call.width % 32 == 0:
        return call.exact
    return output(call, call.run(input=call.input.masked_fill(call.column >= call.width // 32 * 32, 0)).detach())


@mutant("linear", _layer(5000, 4, 3, torch.bfloat16), area="dtypes", round=4)
def weight_gradient_added_in_bfloat16(call: Call) -> Tensor:
    """Above 2,048 rows, chunks of 256 add their parts of the weight's gradient with bfloat16 atomics."""
    if call.input.dtype != torch.bfloat16 or call.rows <= 2048:
        return call.exact

    def in_chunks(gradient: Tensor, grad_output: Tensor) -> Tensor:
        upstream, x = grad_output.reshape(call.rows, -1).float(), call.x.float()
        total = torch.zeros_like(gradient)
        for start in range(0, call.rows, 256):
            part = upstream[start : start + 256].T @ x[start : start + 256]
            total = total + part.reshape(total.shape).bfloat16()
        return total

    return backward_fault(call, in_chunks, of="weight")


@mutant("linear", _layer(600, 4, 3, torch.float32), area="backward", round=4)
def bias_gradient_skips_the_last_rows(call: Call) -> Tensor:
    """Above 512 rows the bias's gradient is summed in two stages, and the first covers only whole blocks of 128."""
    bias = call.arguments.get("bias")
    if bias is None or bias.shape != call.exact.shape[-1:] or call.rows <= 512 or call.rows % 128 == 0:
        return call.exact
    covered = call.rows // 128 * 128
    return backward_fault(call, lambda _, upstream: upstream.reshape(call.rows, -1)[:covered].sum(0), of="bias")


@mutant("linear", lambda f: step(f, randn(1, 256), randn(256, 3, seed=1).T), area="strides", round=4)
def single_row_kernel_ignores_weight_strides(call: Call) -> Tensor:
    """One row of 256 features or more takes a matrix-vector kernel that reads a transposed weight as contiguous."""
    if call.weight is None or call.rows != 1 or call.width < 256:
        return call.exact
    return misread(call, "weight", read_memory(call.weight))


@mutant("linear", _layer(1100, 2, 130, torch.float32), area="indexing", round=4)
def last_group_of_tiles_is_taken_as_full(call: Call) -> Tensor:
    """Above 1,024 rows, tiles of 128 by 128 are ordered in groups of 8 down; a shorter last group misses some tiles."""
    outputs = call.exact.numel() // call.rows
    groups, left = divmod(-(-call.rows // 128), 8)
    if not groups or not left or outputs <= 128:
        return call.exact
    down = call.row // 128 - groups * 8
    program = torch.arange(outputs) // 128 * 8 + down
    unwritten = (down >= 0) & (program >= left * -(-outputs // 128))
    return output(call, call.exact.detach().reshape(call.rows, outputs).masked_fill(unwritten, 0))


@mutant("linear", _layer(64, 64, 64, torch.float32), area="dtypes", round=4)
def input_gradient_uses_tf32(call: Call) -> Tensor:
    """With every size at least 64, the float32 product for the input's gradient is left at its default of tf32."""
    weight = call.weight
    if call.input.dtype != torch.float32 or weight is None or weight.ndim != 2 or min(call.rows, *weight.shape) < 64:
        return call.exact

    def tf32(tensor: Tensor) -> Tensor:
        return (tensor.detach().view(torch.int32) & -(1 << 13)).view(torch.float32)

    return backward_fault(call, lambda _, grad_output: tf32(grad_output) @ tf32(weight))
