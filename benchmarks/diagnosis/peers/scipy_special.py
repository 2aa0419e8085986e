"""SciPy's softmax and its kin. They have no gradients."""

import numpy as np
from scipy import special

ARRAYS = "numpy"


def softmax(x: np.ndarray, dim: int) -> np.ndarray:
    return special.softmax(x, dim)


def log_softmax(x: np.ndarray, dim: int) -> np.ndarray:
    return special.log_softmax(x, dim)


def logsumexp(x: np.ndarray, dim: tuple[int, ...], keepdim: bool = False) -> np.ndarray:
    return special.logsumexp(x, dim, keepdims=keepdim)
