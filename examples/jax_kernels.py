"""JAX's softmax and log_softmax as a candidate. The gradients come from jax.vjp."""

import jax

ARRAYS = "jax"


def softmax(x: jax.Array, dim: int) -> jax.Array:
    return jax.nn.softmax(x, axis=dim if x.ndim else None)


def log_softmax(x: jax.Array, dim: int) -> jax.Array:
    return jax.nn.log_softmax(x, axis=dim if x.ndim else None)
