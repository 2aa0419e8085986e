"""The family of softmax and log_softmax."""

from harness.ops.softmax.call import SoftmaxCall

__all__ = ["SoftmaxCall"]
