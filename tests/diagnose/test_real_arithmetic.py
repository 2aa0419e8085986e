"""What libraries do in their norms and sums, each written here in its own few lines."""

import pytest
import torch

import zeroulp
from tests.support import needs_avx2

pytestmark = needs_avx2


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape)))


def welford_in_a_warp(x, merge):
    """Each of 32 lanes takes every 32nd element. Then the lanes merge at distances 16 to 1."""
    count, mean, squares = torch.zeros(3, len(x), 32)
    for part in x.split(32, 1):
        lanes = slice(None), slice(part.shape[1])
        count[lanes] += 1
        gap = part - mean[lanes]
        mean[lanes] += gap / count[lanes]
        squares[lanes] += gap * (part - mean[lanes])
    while half := count.shape[1] // 2:
        count, mean, squares = merge(
            *(each[:, side] for side in (slice(half), slice(half, None)) for each in (count, mean, squares))
        )
    return mean, squares / x.shape[1]


def by_a_step(n, mean, squares, other_n, other_mean, other_squares):
    share, gap = other_n / (n + other_n).clamp(min=1), other_mean - mean
    return n + other_n, mean + gap * share, squares + (other_squares + gap * gap * n * share)


def by_weights(n, mean, squares, other_n, other_mean, other_squares):
    total, gap = (n + other_n).clamp(min=1), other_mean - mean
    own, other = n / total, other_n / total
    return n + other_n, own * mean + other * other_mean, squares + other_squares + gap * gap * other_n * own


@pytest.mark.parametrize("merge", [by_a_step, by_weights])
def test_welfords_update_across_lanes_is_proven(merge):
    def layer_norm(x, normalized_shape, eps=1e-5):
        mean, variance = welford_in_a_warp(x, merge)
        return (x - mean) * (variance + eps).rsqrt()

    result = zeroulp.compare(layer_norm, "layer_norm", normal(8, 200), (200,), forward_only=True)

    assert result.evidence == "proven" and "merges the threads' moments" in result.findings[0].candidate


def test_a_clamped_variance_with_scale_and_shift_in_one_multiply_add_is_proven():
    def layer_norm(x, normalized_shape, weight, bias=None, eps=1e-5):
        mean = x.mean(-1, keepdim=True)
        scale = (((x * x).mean(-1, keepdim=True) - mean * mean).clamp(min=0) + eps).rsqrt() * weight
        return x * scale + ((0 if bias is None else bias) - mean * scale)

    result = zeroulp.compare(
        layer_norm, "layer_norm", normal(8, 133), (133,), normal(133), normal(133) + 1, forward_only=True
    )

    deeds = " ".join(finding.candidate for finding in result.findings)
    assert result.evidence == "proven" and "E[x^2] - E[x]^2" in deeds and "into one multiply-add" in deeds


def test_a_sum_that_flushes_subnormals_is_told_so():
    def total(x, dim):
        return torch.where(x.abs() < 2.0**-126, 0, x).sum(dim)

    result = zeroulp.compare(total, "sum", normal(6, 40).abs() * 2.0**-126, -1, forward_only=True)

    assert [(f.candidate, f.evidence) for f in result.findings] == [("flushes them to zero", "proven")]


def test_an_upcast_that_is_written_twice_is_told_of_its_two_gradients():
    def rms_norm(x, normalized_shape, eps):
        return (x.float() * (x.float().pow(2).mean(-1, keepdim=True) + eps).rsqrt()).to(x.dtype)

    result = zeroulp.compare(rms_norm, "rms_norm", normal(8, 133).bfloat16(), (133,), eps=1e-6)

    assert [(f.stage, f.cause, f.evidence) for f in result.findings] == [("Backward pass", "precision", "proven")]
