"""CUDA kernels for softmax, losses, entropy, reductions and norms, on NumPy arrays (host) or CuPy arrays (GPU).

Nothing in this package needs PyTorch.
"""

from harness.kernels.collectives import Collectives, ring
from harness.kernels.execute import NUMERICS
from harness.kernels.functional import (
    c_softmax_with_cross_entropy,
    c_softmax_with_cross_entropy_grad,
    cross_entropy,
    log_softmax,
    nll_loss,
    softmax,
    softmax_with_cross_entropy,
)
from harness.kernels.functional_distributions import entropy, kl_div, token_log_probs
from harness.kernels.functional_norms import fused_rms_norm, layer_norm, logsumexp, mean, rms_norm, sum

__all__ = [
    "NUMERICS",
    "Collectives",
    "c_softmax_with_cross_entropy",
    "c_softmax_with_cross_entropy_grad",
    "cross_entropy",
    "entropy",
    "fused_rms_norm",
    "kl_div",
    "layer_norm",
    "log_softmax",
    "logsumexp",
    "mean",
    "nll_loss",
    "ring",
    "rms_norm",
    "softmax",
    "softmax_with_cross_entropy",
    "sum",
    "token_log_probs",
]
