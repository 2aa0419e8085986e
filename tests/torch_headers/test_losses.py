"""Whole losses against torch's own cross_entropy and autograd, running on the kernels of operators.py."""

import itertools

import numpy as np
import pytest

from harness import kernels
from harness.backends.pinned_torch import torch
from harness.cases.inputs import inputs_of
from harness.compare import compare
from harness.errors import Unsupported
from harness.ops.dtypes import FLOATS, NUMPY, convert
from harness.ops.manner import LAYOUTS
from harness.sides.tensors import from_tensor, to_tensor
from tests import support
from tests.torch_headers.operators import cuda_operators
from tests.torch_headers.values import cancelling, differing, generator, ordinary, placed

pytestmark = pytest.mark.slow  # the headers take long to build

IGNORED = -100
SAME = {"loss": 0, "gradient": 0}
REDUCTIONS = ("none", "sum", "mean")
# Warp, register and general rows; planes with one thread a slice, with several, and with one position.
SHAPES = [(37, 5), (9, 301), (2, 2052), (2, 9217), (2, 7, 33), (2, 70, 2, 3), (3, 130, 1)]

each_dtype = pytest.mark.parametrize("dtype", FLOATS)


def differences(op, x, label, weight, reduction, numerics="torch-cuda", **options):
    """Classes are on axis 1."""
    leaf, weights = to_tensor(x).requires_grad_(), None if weight is None else to_tensor(weight)
    with cuda_operators():
        expected = getattr(torch.nn.functional, op)(leaf, to_tensor(label), weights, reduction=reduction, **options)
        upstream = ordinary(generator(x.shape), expected.shape, str(x.dtype))
        (gradient,) = torch.autograd.grad(expected, leaf, to_tensor(upstream))

    if op == "cross_entropy":
        options |= {"axis": 1, "soft_label": label.shape == x.shape}
    loss, backward = getattr(kernels, op)(x, label, weight, reduction=reduction, numerics=numerics, **options)
    return {
        "loss": differing(loss.reshape(expected.shape), from_tensor(expected)),
        "gradient": differing(backward(upstream.reshape(loss.shape)), from_tensor(gradient)),
    }


def class_indices(rng, shape):
    label = rng.integers(0, shape[1], (shape[0], *shape[2:]))
    label.reshape(-1)[1::5] = IGNORED
    return label


def probabilities(rng, shape, dtype):
    shares = rng.random(shape) ** 4
    return convert(shares / shares.sum(1, keepdims=True), dtype)


def class_weights(rng, shape, dtype):
    return convert(rng.uniform(0.25, 1.75, shape[1]), dtype)


def nll_inputs(shape, dtype):
    """The picked values cancel, so that an unweighted total shows its order."""
    rng = generator(shape)
    label = class_indices(rng, shape)
    picked = np.zeros(label.shape, NUMPY[dtype])
    picked[label != IGNORED] = cancelling(rng, [np.count_nonzero(label != IGNORED)], dtype) / 16
    x = ordinary(rng, shape, dtype)
    np.put_along_axis(x, np.maximum(label, 0)[:, None], picked[:, None], 1)
    return placed(x), label, class_weights(rng, shape, dtype)


@each_dtype
@pytest.mark.parametrize("soft", [False, True], ids=["indices", "probabilities"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_cross_entropy_has_the_bits_of_torchs_own_steps(shape, soft, dtype):
    rng = generator(shape)
    x = placed(ordinary(rng, shape, dtype))
    label = probabilities(rng, shape, dtype) if soft else class_indices(rng, shape)
    weights = (None, class_weights(rng, shape, dtype))

    for weight, reduction, smoothing in itertools.product(weights, REDUCTIONS, (0.0, 0.1)):
        found = differences("cross_entropy", x, label, weight, reduction, label_smoothing=smoothing)
        assert found == SAME, (weight is not None, reduction, smoothing)


@pytest.mark.parametrize(("dtype", "kept"), [("bfloat16", 257), ("float16", 2049), ("float16", 65520)])
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_a_mean_over_more_rows_than_the_dtype_can_count_comes_out_alike(dtype, kept, smoothing):
    rng = generator([kept])
    x, label = placed(ordinary(rng, (kept, 2), dtype)), rng.integers(0, 2, kept)

    assert differences("cross_entropy", x, label, None, "mean", label_smoothing=smoothing) == SAME


@each_dtype
@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 5)], ids=str)
def test_ignoring_every_sample_comes_out_alike(shape, dtype):
    rng = generator(shape)
    x, label = placed(ordinary(rng, shape, dtype)), np.full_like(class_indices(rng, shape), IGNORED)
    weights = (None, class_weights(rng, shape, dtype))

    for weight, reduction, smoothing in itertools.product(weights, REDUCTIONS, (0.0, 0.1)):
        found = differences("cross_entropy", x, label, weight, reduction, label_smoothing=smoothing)
        assert found == SAME, (weight is not None, reduction, smoothing)


@each_dtype
def test_nll_loss_of_planes_has_the_bits_of_block_reduce(dtype):
    for shape in [(1, 3, 50), (3, 3, 5, 10), (2, 3, 1024), (2, 3, 1025), (1, 2, 261120), (1, 2, 261121)]:
        x, label, weight = nll_inputs(shape, dtype)
        assert differences("nll_loss", x, label, None, "sum") == SAME, shape
        assert differences("nll_loss", x, label, weight, "mean") == SAME, shape


@each_dtype
def test_nll_loss_of_rows_has_the_bits_of_the_restated_kernel(dtype):
    for rows in (1, 15, 735, 736, 1455, 1456, 2911, 2912, 5807, 5808, 11599, 11600, 30000):
        x, label, weight = nll_inputs((rows, 3), dtype)
        assert differences("nll_loss", x, label, None, "sum") == SAME, rows
        assert differences("nll_loss", x, label, weight, "mean") == SAME, rows


@pytest.mark.parametrize("shape", [(2912, 3), (2, 3, 1025)], ids=str)
def test_the_cpu_builds_nll_loss_fails_the_check(shape):
    x, label, _ = nll_inputs(shape, "float32")

    assert differences("nll_loss", x, label, None, "sum", numerics="torch-cpu")["loss"]


def test_the_cpu_builds_cross_entropy_fails_the_check():
    rng, shape = generator([0]), (40, 301)
    x, label = placed(ordinary(rng, shape, "float32")), probabilities(rng, shape, "float32")

    assert all(differences("cross_entropy", x, label, None, "none", numerics="torch-cpu").values())


def test_torchs_cpu_kernels_come_back_afterwards():
    x = to_tensor(placed(cancelling(generator([0]), (17, 515), "float32")))
    before = x.sum(1)
    with cuda_operators():
        during = x.sum(1)

    assert not torch.equal(during, before)
    assert torch.equal(x.sum(1), before)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_gradient_of_a_soft_loss_has_the_bits_of_torchs_own_steps_in_every_layout(layout):
    options = {"label": "soft", "weight": True, "label_smoothing": 0.1, "gradients": "all", "layout": layout, "axis": 1}
    varied = {"shape": [[70, 5], [2, 9217], [3, 7, 5, 36]], "dtype": ["float32", "bfloat16"]}
    for each in support.cases(reduction=["none", "mean"], **varied, **options):
        inputs = inputs_of(each)
        with cuda_operators():
            expected = support.REFERENCE.run(each.call, inputs)

        assert compare(support.kernels("torch-cuda").run(each.call, inputs), expected).bit_identical, each.config


def test_ranks_decline_an_unaligned_input_whose_address_changes_the_order():
    each = support.case("c_softmax_with_cross_entropy", shape=[2, 9224], nranks=2, layout="offset")

    with pytest.raises(Unsupported, match="no rank can know"):
        support.kernels("torch-cuda").run(each.call, inputs_of(each))
