"""The operations around a matrix product: linear, the fused head of a language model, and attention."""

from harness.ops.products.attention import AttentionCall
from harness.ops.products.base import ProductCall
from harness.ops.products.head import HeadCall
from harness.ops.products.linear import LinearCall

__all__ = ["AttentionCall", "HeadCall", "LinearCall", "ProductCall"]
