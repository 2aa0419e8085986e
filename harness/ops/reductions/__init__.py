"""The family of sum, mean and logsumexp."""

from harness.ops.reductions.call import ReductionCall

__all__ = ["ReductionCall"]
