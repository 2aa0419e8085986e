"""SciPy's softmax and its kin. They have no gradients."""

from typing import Any

from scipy import special

ARRAYS = "numpy"


def softmax(x: Any, dim: int) -> Any:
    return special.softmax(x, dim)


def log_softmax(x: Any, dim: int) -> Any:
    return special.log_softmax(x, dim)


def logsumexp(x: Any, dim: tuple[int, ...], keepdim: bool = False) -> Any:
    return special.logsumexp(x, dim, keepdims=keepdim)
