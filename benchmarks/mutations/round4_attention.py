"""The fourth set's faults in scaled_dot_product_attention, on (batch, heads, tokens, features)."""

import math
from typing import Any

import torch
from torch import Tensor

from .call import Call
from .effects import HALVES, backward_fault, backward_with, misread, next_power_of_two, output
from .registry import Witness, mutant
from .witnesses import leaf, randn, step

ATTENTION = "scaled_dot_product_attention"


def _attend(
    queries: int, keys: int, width: int, dtype: torch.dtype, heads: tuple[int, int] = (1, 1), **options: Any
) -> Witness:
    """One step with these numbers of query heads and key heads."""
    return lambda f: step(
        f,
        randn(1, heads[0], queries, width, dtype=dtype),
        leaf(randn(1, heads[1], keys, width, dtype=dtype, seed=1)),
        leaf(randn(1, heads[1], keys, width, dtype=dtype, seed=2)),
        enable_gqa=heads[0] != heads[1],
        **options,
    )


def _lengths(call: Call) -> tuple[int, int]:
    """The numbers of queries and of keys."""
    return call.input.shape[-2], call.arguments["key"].shape[-2]


def _group(call: Call) -> int:
    """How many query heads share a key head."""
    key, value = call.arguments["key"], call.arguments["value"]
    if not call.arguments.get("enable_gqa") or key.shape[-3] != value.shape[-3]:
        return 1
    return int(call.input.shape[-3] // key.shape[-3])


def _unmasked(call: Call) -> bool:
    return call.arguments.get("attn_mask") is None and not call.arguments.get("is_causal")


@mutant(ATTENTION, _attend(3, 140, 8, torch.bfloat16, is_causal=True), area="options", round=4)
def causal_mask_aligned_to_the_last_key(call: Call) -> Tensor:
    """Above 128 keys the half-precision kernel aligns the causal mask bottom right, which bites with fewer queries."""
    queries, keys = _lengths(call)
    if call.input.dtype not in HALVES or not call.arguments.get("is_causal") or keys <= max(128, queries):
        return call.exact
    return call.run(is_causal=False, attn_mask=torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries))


@mutant(ATTENTION, _attend(1, 260, 8, torch.float32, (4, 2)), area="indexing", round=4)
def decoding_finds_key_head_by_remainder(call: Call) -> Tensor:
    """One query on more than 256 keys finds its key head by a remainder instead of a quotient."""
    queries, keys = _lengths(call)
    if queries != 1 or keys <= 256 or _group(call) == 1 or call.arguments["key"].shape[-3] == 1:
        return call.exact
    head = torch.arange(call.input.shape[-3]) % call.arguments["key"].shape[-3]
    return call.run(**{name: call.arguments[name].index_select(-3, head) for name in ("key", "value")})


@mutant(ATTENTION, _attend(65, 4, 8, torch.float16, (8, 1)), area="backward", round=4)
def value_gradient_sums_four_heads_of_a_group(call: Call) -> Tensor:
    """Above 64 half-precision queries the value's gradient sums at most 4 of the query heads that share it."""
    if call.input.dtype not in HALVES or _lengths(call)[0] <= 64 or _group(call) <= 4:
        return call.exact
    lost = (torch.arange(call.input.shape[-3]) % _group(call) >= 4)[:, None, None]

    def four_heads(_: Tensor, grad_output: Tensor) -> Tensor:
        with torch.enable_grad():
            value = leaf(call.arguments["value"])
            return torch.autograd.grad(call.run(value=value), value, grad_output.masked_fill(lost, 0))[0]

    return backward_fault(call, four_heads, of="value")


@mutant(ATTENTION, _attend(3, 3, 256, torch.float32, scale=0.1), area="backward", round=4)
def wide_head_backward_uses_default_scale(call: Call) -> Tensor:
    """Heads of more than 128 features take another backward kernel, which is never passed `scale`."""
    if call.width <= 128 or call.arguments.get("scale") in (None, 1 / math.sqrt(call.width)):
        return call.exact
    return backward_with(call, scale=None)


@mutant(ATTENTION, _attend(3, 3, 80, torch.bfloat16), area="tails", round=4)
def default_scale_from_padded_head(call: Call) -> Tensor:
    """Half-precision heads above 64 features are padded to a power of two before the default scale is worked out."""
    padded = next_power_of_two(call.width)
    if call.input.dtype not in HALVES or call.arguments.get("scale") is not None or padded == call.width:
        return call.exact
    return call.run(scale=1 / math.sqrt(padded)) if call.width > 64 else call.exact


@mutant(ATTENTION, _attend(2, 140, 8, torch.float32, attn_mask=torch.arange(140)[None] >= 130), area="options", round=4)
def masked_first_block_gives_nan(call: Call) -> Tensor:
    """When a query's first 128 keys are all masked, as by left padding or a window, online softmax takes inf - inf."""
    mask = call.arguments.get("attn_mask")
    if mask is None or mask.ndim == 0 or mask.shape[-1] <= 128:
        return call.exact
    hidden = ~mask if mask.dtype == torch.bool else mask == -math.inf
    spoilt = hidden[..., :128].all(-1, keepdim=True) & ~hidden.all(-1, keepdim=True)
    return output(call, call.exact.detach().masked_fill(spoilt, math.nan))


@mutant(ATTENTION, _attend(17, 17, 64, torch.float16, attn_mask=randn(17, 17).half()), area="options", round=4)
def bias_not_converted_to_base_two(call: Call) -> Tensor:
    """The half-precision kernel for over 16 queries of 64 features or more uses exp2, but adds the mask unconverted."""
    mask = call.arguments.get("attn_mask")
    if call.input.dtype not in HALVES or mask is None or mask.dtype == torch.bool:
        return call.exact
    if _lengths(call)[0] <= 16 or call.width < 64:
        return call.exact
    return misread(call, "attn_mask", mask.detach() * math.log(2))


@mutant(ATTENTION, _attend(1, 2055, 8, torch.float32), area="tails", round=4)
def key_splits_drop_the_remainder(call: Call) -> Tensor:
    """Up to 8 unmasked queries on more than 2,048 keys split them into 8 equal parts and lose the newest few."""
    queries, keys = _lengths(call)
    if not _unmasked(call) or queries > 8 or keys <= 2048 or keys % 8 == 0:
        return call.exact
    return call.run(**{name: call.arguments[name][..., : keys // 8 * 8, :] for name in ("key", "value")})
