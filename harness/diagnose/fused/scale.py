"""Where attention in float32 or float64 applies its scale.

With one feature, a score is one product, so no order plays a part. Two large scores that are nearly equal then show
their last bits in the probability of either.
"""

import numpy as np

from harness.diagnose.fused.attention import AttentionParts
from harness.diagnose.fused.parts import filled, one_hot
from harness.diagnose.lab import Lab
from harness.findings import Finding
from harness.ops.dtypes import Array, epsilon

_HEADS, _QUERIES, _SCORE = 4, 16, 2000.0
_DEEDS = {
    "scores": "multiplies the scores by it",
    "query": "multiplies the query by it",
    "key": "multiplies the key by it",
    "both": "multiplies the query and the key by its root",
    "differences": "multiplies by it as it subtracts the maximum, or afterwards",
}


def _gaps(q: Array, k: Array, scale: float) -> dict[str, Array]:
    """The first score less the second, for each way."""
    root = scale**0.5
    scores = {"scores": q * k * scale, "query": q * scale * k, "key": q * (k * scale), "both": q * root * (k * root)}
    gaps = {way: each[..., 0] - each[..., 1] for way, each in scores.items()}
    return gaps | {"differences": ((q * k)[..., 0] - (q * k)[..., 1]) * scale}


def scale_place(lab: Lab, parts: AttentionParts) -> Finding | None:
    dtype, scale, width, rng = parts.call.dtype, parts.call.scale, parts.call.input.shape[-1], np.random.default_rng(0)
    if scale <= 0:
        return None
    call = parts.of_shape(_HEADS, _QUERIES, 16, width, dtype).made(gradients="none")
    q = (rng.uniform(1, 2, (_HEADS, _QUERIES, 1)) * (_SCORE / scale) ** 0.5).astype(dtype)
    k = (rng.uniform(1, 2, (_HEADS, 1, 1)) * (_SCORE / scale) ** 0.5 * np.array([1, 1 + 0.2 / _SCORE])).astype(dtype)
    keys, feature = np.pad(k[:, 0], ((0, 0), (0, 14)))[..., None], one_hot(width, 0)
    trial = lab.trial(call, filled(call, input=q * feature, key=keys * feature, value=one_hot(16, 0)[:, None]))
    wanted = {way: 1 / (1 + np.exp(-gap.astype(np.longdouble))) for way, gap in _gaps(q, k, scale).items()}
    theirs, ours = (
        {way for way, p in wanted.items() if np.abs(outputs["out"][0, ..., 0] - p).max() < 32 * epsilon(dtype)}
        for outputs in (trial.actual, trial.expected)
    )
    deeds = [_DEEDS[ways.pop()] if len(ways) == 1 else "" for ways in (set(theirs), set(ours))]
    if theirs & ours or not (theirs and ours and any(deeds)):
        return None
    experiment = "only that gives the probabilities of two large scores that are nearly equal"
    return Finding("formula", "Scale", deeds[0], deeds[1], experiment=experiment)
