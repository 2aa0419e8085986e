"""flax's activations and norms, and optax's losses."""

import jax
import jax.numpy as jnp
import optax
from flax import linen

ARRAYS = "jax"


def softmax(x: jax.Array, dim: int) -> jax.Array:
    return linen.softmax(x, dim)


def log_softmax(x: jax.Array, dim: int) -> jax.Array:
    return linen.log_softmax(x, dim)


def cross_entropy(x: jax.Array, target: jax.Array, reduction: str = "mean") -> jax.Array:
    is_soft = jnp.issubdtype(target.dtype, jnp.floating)
    losses = (optax.softmax_cross_entropy if is_soft else optax.softmax_cross_entropy_with_integer_labels)(x, target)
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


def logsumexp(x: jax.Array, dim: tuple[int, ...], keepdim: bool = False) -> jax.Array:
    return linen.logsumexp(x, dim, keepdims=keepdim)


def layer_norm(
    x: jax.Array, normalized_shape: list[int], weight: jax.Array, bias: jax.Array, eps: float = 1e-5
) -> jax.Array:
    return linen.LayerNorm(epsilon=eps).apply({"params": {"scale": weight, "bias": bias}}, x)


def rms_norm(x: jax.Array, normalized_shape: list[int], weight: jax.Array, eps: float) -> jax.Array:
    return linen.RMSNorm(epsilon=eps).apply({"params": {"scale": weight}}, x)
