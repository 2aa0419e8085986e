"""The eager attention of transformers' Llama."""

from types import SimpleNamespace
from typing import Any

import torch
from transformers.models.llama.modeling_llama import eager_attention_forward


def scaled_dot_product_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if is_causal:
        attn_mask = query.new_ones(query.shape[-2], key.shape[-2], dtype=torch.bool).tril()
    if attn_mask is not None and attn_mask.dtype == torch.bool:  # as transformers makes its masks
        attn_mask = query.new_zeros(attn_mask.shape).masked_fill(~attn_mask, torch.finfo(query.dtype).min)
    layer: Any = SimpleNamespace(num_key_value_groups=query.shape[1] // key.shape[1], training=False)
    scaling = query.shape[-1] ** -0.5 if scale is None else scale
    return eager_attention_forward(layer, query, key, value, attn_mask, scaling)[0].transpose(1, 2)
