"""Gradients that do not come from plain autograd."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import zeroulp as api
from harness import kernels
from tests.support import ROOT, needs_avx2, rows_of, write

X = np.random.default_rng(0).standard_normal((5, 24), np.float32)
WEIGHT, BIAS = X[0] + 1, X[1]


def sum_with(backward):
    return lambda x, axis: (torch.from_numpy(x).sum(axis).numpy(), backward)


def spread(upstream):
    return np.repeat(upstream[:, None], X.shape[1], 1)


@pytest.mark.parametrize("form", [lambda g: g, lambda g: (g,), lambda g: {"input": g}, lambda g: {"x": g}])
def test_a_numpy_functions_backward_is_compared(form):
    assert api.compare(sum_with(lambda g: form(spread(g))), "sum", X, 1, arrays="numpy", usage="twice")

    wrong = api.compare(sum_with(lambda g: form(spread(g) * 2)), "sum", X, 1, arrays="numpy", diagnose=False)
    assert wrong.status == "mismatch" and wrong.message.startswith("grad: ")


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda g: None, "backward gave no gradient for the input"),
        (lambda g: spread(g).astype("f8"), "backward gave torch.float64 [5, 24] as the gradient of the input"),
        (lambda g: spread(g)[None], "[1, 5, 24] as the gradient"),
        (lambda g: {"dx": spread(g)}, "a gradient for 'dx'"),
        (lambda g: 1.0, "gave a float"),
    ],
)
def test_a_malformed_gradient_is_named_and_never_converted(backward, message):
    result = api.compare(sum_with(backward), "sum", X, 1, arrays="numpy", diagnose=False)

    assert result.status == "candidate_error" and message in result.message


def test_a_backward_function_on_some_calls_only_is_an_error_and_no_forward_only_pass():
    def sometimes(x, axis):
        total = torch.from_numpy(x).sum(axis).numpy()
        return (total, np.zeros_like) if np.array_equal(x, X) else total

    assert "on some calls only" in api.compare(sometimes, "sum", X, 1, arrays="numpy", diagnose=False).message


@needs_avx2
def test_our_own_library_is_a_candidate_with_all_its_gradients():
    def layer_norm(x, normalized_shape, weight, bias, eps):
        return kernels.layer_norm(x, normalized_shape, weight, bias, eps, numerics="torch-cpu")

    result = api.assert_matches(layer_norm, "layer_norm", X, [24], WEIGHT, BIAS, arrays="numpy")

    assert {"grad", "weight_grad", "bias_grad"} < dict(result.record.bits).keys()


def test_a_function_of_torch_tensors_gives_its_gradients_in_the_signatures_order():
    def norm(x, normalized_shape, weight, bias, order=(0, 1, 2)):
        y = F.layer_norm(x, normalized_shape, weight, bias)
        return y.detach(), lambda g: torch.autograd.grad(y, [(x, weight, bias)[i] for i in order], g)

    assert api.compare(norm, "layer_norm", X, [24], WEIGHT, BIAS)
    swapped = lambda x, shape, weight, bias: norm(x, shape, weight, bias, (0, 2, 1))  # noqa: E731
    assert "bias_grad: " in api.compare(swapped, "layer_norm", X, [24], WEIGHT, BIAS, diagnose=False).message


def test_reentrant_checkpointing_gives_every_gradient_and_leaves_none_behind():
    one = torch.ones((), requires_grad=True)

    def norm(x, normalized_shape, weight, bias):
        return checkpoint(lambda x: F.layer_norm(x, normalized_shape, weight, bias), x, use_reentrant=True) * one

    def halved(x, dim):
        return checkpoint(lambda x: (x.detach() + (x - x.detach()) / 2).softmax(dim), x, use_reentrant=True)

    assert api.compare(norm, "layer_norm", X, [24], WEIGHT, BIAS, usage="twice") and one.grad is None
    assert api.compare(halved, "softmax", X, 1, diagnose=False).message.startswith("grad: ")


def reproduced(zeroulp, case_id):
    zeroulp("explain", "run", case_id)
    done = subprocess.run([sys.executable, next(Path("run").glob("reproduce_*.py"))], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_modules_backward_function_reaches_its_reproducer(zeroulp):
    source = 'ARRAYS = "numpy"\ndef sum(x, axis): return x.sum(axis), lambda g: 2 * g[:, None] + 0 * x'
    case = 'paddle.sum(Tensor([3, 2],"float32"), axis=1)'

    zeroulp("run", "--case", case, "--candidate", write("mine.py", source), "--out", "run", "--workers", 1)

    assert "\ngrad: " in reproduced(zeroulp, rows_of("run")[0]["case_id"])


@pytest.mark.slow
def test_tensorflows_tape_gives_every_gradient():
    tf = pytest.importorskip("tensorflow")

    def rms_norm(x, weight, eps):
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + eps) * weight

    def nll_loss(x, target):
        return -tf.reduce_mean(tf.gather(tf.reshape(x, [-1]), target + 24 * tf.range(5, dtype=tf.int64)))

    options = {"arrays": "tensorflow", "diagnose": False}
    api.assert_matches(rms_norm, "rms_norm", tf.constant(X), [24], WEIGHT, 1e-5, usage="twice", max_error=4, **options)
    api.assert_matches(nll_loss, "nll_loss", X, np.arange(5), max_error=4, **options)
    api.assert_matches(tf.nn.softmax, "softmax", tf.cast(X, tf.bfloat16), 1, max_error=8, **options)
    frozen = api.compare(
        lambda x, w, eps: rms_norm(x, tf.stop_gradient(w), eps), "rms_norm", X, [24], WEIGHT, 1e-5, **options
    )
    assert "no gradient for the weight" in frozen.message


@pytest.mark.slow
def test_the_tensorflow_example_runs_and_has_a_reproducer(zeroulp):
    pytest.importorskip("tensorflow")
    case, example = 'softmax(Tensor([9, 40],"float32"))', ROOT / "examples/tensorflow_kernels.py"

    zeroulp("run", "--case", case, "--candidate", example, "--out", "run", "--workers", 1, "--no-diagnose")

    assert "grad: " in rows_of("run")[0]["message"]
    assert "elements differ" in reproduced(zeroulp, rows_of("run")[0]["case_id"])
