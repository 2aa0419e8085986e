"""The two distributions of a KL divergence, as (samples, classes, 1)."""

import math

import numpy as np

from harness.ops.dtypes import Array
from harness.ops.losses.drawing import probabilities
from harness.ops.slices import SliceCall
from harness.ops.softmax import logits

VALUES = ("normal", "uniform", "peaked", "masked", "masked_tail", "close", "zero_targets", "one_hot")


def _logs(p: Array) -> Array:
    """With a straight line between powers of two in place of the logarithm: see draws.py."""
    fraction, exponent = np.frexp(p)
    return np.where(p == 0, -np.inf, (exponent.astype(p.dtype) + (2 * fraction - 2)) * math.log(2))


def draw(rng: np.random.Generator, call: SliceCall, values: str, log_target: bool) -> dict[str, Array]:
    student, mask = logits.draw(rng, call, values)
    teacher, _ = logits.draw(rng, call, "normal" if mask is not None else values)
    if not student.size:
        return {"input": student, "label": teacher}
    if values == "close":  # a policy and its reference, whose terms nearly cancel
        teacher = student + teacher / 64
    top = teacher == teacher.max(axis=1, keepdims=True)
    if values in ("zero_targets", "one_hot"):
        mask = ~top & (rng.random(teacher.shape, np.float32) < (0.5 if values == "zero_targets" else 1))
    if mask is not None:
        teacher[mask] = -np.inf
    # Finite logits keep a finite log-probability, however far they lie below a peak.
    below = student - student.max(axis=1, keepdims=True)
    log_p = below * math.log(2) + _logs(probabilities(student).max(axis=1, keepdims=True))
    q = probabilities(np.where(np.isfinite(teacher), np.maximum(teacher, teacher.max(1, keepdims=True) - 90), teacher))
    q[np.isinf(teacher)] = 0
    return {"input": log_p, "label": _logs(q) if log_target else q}
