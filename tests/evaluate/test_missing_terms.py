"""The limits that the manual gives tell a kernel that lacks a term from one that rounds once, at any width."""

import pytest
import torch

import zeroulp
from harness.report.limits import broken_limits
from tests.evaluate.formulas import FORMULAS, RoundsOnce
from tests.support import ROOT

MAX_ERROR, AS_ACCURATE = {"float16": 2, "bfloat16": 2, "float32": 16, "float64": 16}, 2
ROWS = 6


def call_of(op, classes, dtype):
    """Arguments and options, on which every term of the formulas has an effect."""
    generator = torch.Generator().manual_seed(0)

    def normal(*shape, spread=1.0, level=0.0):
        return (torch.randn(shape, generator=generator, dtype=torch.float64) * spread + level).to(dtype)

    if op.endswith("norm"):
        options = {"weight": normal(classes, spread=0.5, level=1), "bias": normal(classes), "eps": 1e-5}
        if op == "rms_norm":
            del options["bias"]
        x = normal(ROWS, classes)
        x[0] *= 0.003  # only a small variance shows epsilon
        return (x, (classes,)), options
    x = normal(ROWS, classes, spread=2)
    if op not in ("cross_entropy", "nll_loss"):
        return (x,), {"dim": -1}
    target = torch.randint(classes, (ROWS,), generator=generator)
    x[torch.arange(ROWS), target] += 4  # or the labels' logits cancel in the mean
    target[1] = -100
    smoothing = {"label_smoothing": 0.1} if op == "cross_entropy" else {}
    return (x, target), {"weight": normal(classes).abs() + 1.5, **smoothing}


def measured(kernel, op, arguments, options):
    return zeroulp.compare(kernel, op, *arguments, **options, diagnose=False).record


def test_these_are_the_limits_of_the_manual():
    manual = (ROOT / "docs/ci.md").read_text()

    assert "--max-error 16 --max-error halves=2" in manual and "--as-accurate 2" in manual


@pytest.mark.parametrize(
    ("dtype", "classes"),
    [(dtype, classes) for dtype in MAX_ERROR for classes in (133, 32000)]
    + [pytest.param(dtype, 151936, marks=pytest.mark.slow) for dtype in ("float16", "bfloat16", "float32")],
)
@pytest.mark.parametrize("op", FORMULAS)
def test_each_dropped_term_fails_the_limits_and_a_kernel_that_rounds_once_passes(op, dtype, classes):
    arguments, options = call_of(op, classes, getattr(torch, dtype))
    whole = RoundsOnce(op, options)

    result = measured(whole, op, arguments, options)

    assert broken_limits(result, 0.51, 1) == [] and len(whole.terms) >= 3
    for term in whole.terms:
        result = measured(RoundsOnce(op, options, term), op, arguments, options)
        assert result.status == "mismatch", term
        assert broken_limits(result, MAX_ERROR, None), (term, result.errors)
        # PyTorch's own float16 gradient loses smoothing's share of 151,936 classes, so it is no yardstick there.
        is_lost_by_pytorch = (dtype, classes, term) == ("float16", 151936, "gradient uniform")
        assert is_lost_by_pytorch or broken_limits(result, None, AS_ACCURATE), (term, result.errors)
