"""JAX's softmax and log_softmax, and the cross entropy that its users write with them."""

import jax
import jax.numpy as jnp

import zeroulp

ARRAYS = "jax"


def softmax(x: jax.Array, dim: int) -> jax.Array:
    return jax.nn.softmax(x, axis=dim)


def log_softmax(x: jax.Array, dim: int) -> jax.Array:
    return jax.nn.log_softmax(x, axis=dim)


def cross_entropy(x: jax.Array, target: jax.Array, ignore_index: int = -100, reduction: str = "mean") -> jax.Array:
    if x.ndim != 2:
        raise zeroulp.Unsupported("this loss takes rows")
    y = jax.nn.log_softmax(x, axis=1)
    if jnp.issubdtype(target.dtype, jnp.floating):
        losses, count = -(target * y).sum(1), jnp.asarray(len(x))
    else:
        kept = target != ignore_index
        picked = jnp.take_along_axis(y, jnp.where(kept, target, 0)[:, None], 1)[:, 0]
        losses, count = jnp.where(kept, -picked, 0), kept.sum()
    if reduction == "none":
        return losses
    return losses.sum() / count.astype(x.dtype) if reduction == "mean" else losses.sum()
