"""The family of layer_norm, rms_norm and fused_rms_norm."""

from harness.ops.norms.call import NormCall

__all__ = ["NormCall"]
