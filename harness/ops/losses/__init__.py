"""The family of cross entropy and nll_loss, fused and vocabulary-parallel forms included."""

from harness.ops.losses.call import LossCall

__all__ = ["LossCall"]
