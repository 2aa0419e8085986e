"""The library's functions of each row's distribution, in PyTorch's arguments. functional.py says what they return."""

from harness.devices.base import DeviceArray
from harness.kernels.execute import Backpropagation
from harness.kernels.functional import run
from harness.kernels.numerics import Numerics


def token_log_probs(
    logits: DeviceArray, index: DeviceArray, *, numerics: str | Numerics = "fast"
) -> tuple[DeviceArray, Backpropagation]:
    """log_softmax of the last axis, at one int64 `index` for each row."""
    return run("token_log_probs", numerics, logits=logits, index=index)


def entropy(logits: DeviceArray, *, numerics: str | Numerics = "fast") -> tuple[DeviceArray, Backpropagation]:
    """Of the softmax of the last axis. A class whose logit is -inf adds nothing."""
    return run("entropy", numerics, logits=logits)


def kl_div(
    input: DeviceArray,
    target: DeviceArray,
    *,
    reduction: str = "mean",
    log_target: bool = False,
    numerics: str | Numerics = "fast",
) -> tuple[DeviceArray, Backpropagation]:
    """The input holds log-probabilities. As in PyTorch, "mean" is over all elements, and "batchmean" over axis 0."""
    return run("kl_div", numerics, input=input, target=target, reduction=reduction, log_target=log_target)
