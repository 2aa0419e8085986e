"""What the reductions and norms promise beyond the random calls of test_torch_cpu.py and test_accuracy.py."""

import numpy as np
import pytest

from harness import kernels as library
from harness.cases.inputs import inputs_of
from harness.compare import compare
from harness.errors import InvalidCall, Unsupported
from harness.kernels import NUMERICS
from harness.ops.dtypes import FLOATS, NUMPY, convert, widen
from tests.kernels.test_accuracy import FAST_BOUND, worst_error
from tests.support import REFERENCE, case, cases, kernels, needs_avx2
from tests.torch_headers.values import differing, placed

AFFINE = {"weight": True, "bias": True}
LONG_AND_EMPTY = [
    *cases("sum", shape=[[3, 70001], [70001, 3], [0, 4], []], axis=[None, 0, -1], values="cancelling"),
    *cases("mean", shape=[[3, 40, 2100]], axis=[[0, 2], 2], dtype=["float16", "float64"], layout="transposed"),
    *cases("logsumexp", shape=[[3, 70001], [70001, 3], [4, 0]], axis=[0, 1], dtype="bfloat16"),
    *cases("logsumexp", shape=[[9, 140001]], axis=1, dtype="float16", values=["masked_slices", "non_finite"]),
    *cases("layer_norm", shape=[[2, 70001], [4100, 9], [0, 4], [4, 0]], dtype=["float32", "float16"], **AFFINE),
    *cases("rms_norm", shape=[[2, 70001], [4100, 9], [0, 4], [4, 0]], dtype=["float64", "bfloat16"], weight=True),
]


@needs_avx2
def test_long_and_empty_shapes_have_pytorchs_bits(device):
    def status(each):
        inputs = inputs_of(each)
        return compare(kernels("torch-cpu", device).run(each.call, inputs), REFERENCE.run(each.call, inputs)).status

    assert [each.config for each in LONG_AND_EMPTY if status(each) != "strict_pass"] == []


def test_fast_stays_within_its_bound_on_long_and_empty_shapes(device):
    def error(each):
        inputs = inputs_of(each)
        return worst_error(kernels("fast", device).run(each.call, inputs), each.call, inputs)

    assert [each.config for each in LONG_AND_EMPTY if error(each) > FAST_BOUND[each.call.dtype]] == []


@needs_avx2
def test_a_sum_follows_the_strides_of_its_input():
    x = np.random.default_rng(0).normal(size=(40, 300)).astype(np.float32)
    one_case = case("sum", shape=[40, 300], axis=1, layout="transposed")
    expected = REFERENCE.run(one_case.call, inputs_of(one_case).changed(input=x))["out"]

    assert differing(library.sum(np.asfortranarray(x), 1, numerics="torch-cpu")[0], expected) == 0
    assert differing(library.sum(x, 1, numerics="torch-cpu")[0], expected) > 0


@pytest.mark.parametrize("length", [2, 64, 1000])
def test_fast_layer_norm_keeps_a_small_variance_beside_a_large_mean(length):
    x = np.resize(np.float32([4096, 4096.5]), (1, length))

    assert library.layer_norm(x, length)[0][0, :2] == pytest.approx([-0.99992001, 0.99992001], rel=2e-7)


@pytest.mark.parametrize("numerics", NUMERICS)
def test_a_half_mean_does_not_overflow_with_its_total(numerics):
    assert library.mean(np.float16([49152, 32768]), numerics=numerics)[0] == 40960


@pytest.mark.parametrize("numerics", NUMERICS)
@pytest.mark.parametrize("length", [3, 300, 140_000])
def test_logsumexp_keeps_infinities_and_nan(numerics, length):
    x = np.zeros((3, length), np.float32)
    x[0], x[1:, -1], x[2, 0] = -np.inf, np.inf, np.nan

    np.testing.assert_array_equal(library.logsumexp(x, 1, numerics=numerics)[0], [-np.inf, np.inf, np.nan])


def run_fast(op, x, axis):
    """The result, and the gradient for an upstream gradient that lies as the input does."""
    if op == "cross_entropy":
        y, backward = library.cross_entropy(x, x, reduction="none", soft_label=True, axis=axis)
    else:
        y, backward = getattr(library, op)(x, x.shape[axis] if op.endswith("norm") else axis)
    return y, backward(x if y.shape == x.shape else np.ones_like(y))


ROW_OPS = ["softmax", "log_softmax", "cross_entropy", "sum", "mean", "logsumexp", "layer_norm", "rms_norm"]


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("op", ROW_OPS)
def test_a_fast_rows_bits_depend_on_neither_its_address_nor_the_batch(op, dtype):
    for length in (37, 1031, 9001):
        batch = convert(np.random.default_rng(length).normal(1, 2, (9, length)), dtype)
        together = run_fast(op, placed(batch), -1)
        for offset in range(16 // NUMPY[dtype].itemsize):
            alone = run_fast(op, placed(batch[offset : offset + 1], offset), -1)

            assert [differing(a[0], b[offset]) for a, b in zip(alone, together, strict=True)] == [0, 0], length


@pytest.mark.parametrize("op", ["softmax", "sum", "logsumexp"])
def test_a_fast_columns_bits_do_not_depend_on_the_batch(op):
    batch = np.random.default_rng(0).normal(size=(40, 600, 3)).astype(np.float32)

    for alone, together in zip(run_fast(op, batch[:1], 1), run_fast(op, batch, 1), strict=True):
        assert differing(alone[0], together[0]) == 0


@pytest.mark.parametrize("numerics", ["fast", "torch-cpu"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_backward_all_names_each_gradient_by_its_argument(numerics, dtype):
    x, ones = convert(np.float32([[1, 3], [8, 2], [0, 4]]), dtype), np.ones(2, NUMPY[dtype])
    _, backward = library.layer_norm(x, 2, ones, ones, 0.0, numerics=numerics)

    gradients = {name: widen(array).tolist() for name, array in backward.all(np.ones_like(x)).items()}

    assert list(gradients) == ["x", "weight", "bias"]
    assert (gradients["weight"], gradients["bias"]) == (pytest.approx([-1, 1], abs=0.02), [3, 3])


@pytest.mark.parametrize("numerics", NUMERICS)
def test_soft_labels_and_their_weights_have_gradients(numerics):
    logits, label, weight = np.zeros((1, 2)), np.array([[0.25, 0.75]]), np.array([2.0, 3.0])
    _, backward = library.cross_entropy(logits, label, weight, soft_label=True, numerics=numerics)

    gradients = backward.all(np.float64(1))

    assert gradients["label"] == pytest.approx(np.log(2) * weight[None])
    assert gradients["weight"] == pytest.approx(np.log(2) * label[0])


def test_torch_cuda_declines_the_norms_and_says_why():
    with pytest.raises(Unsupported, match="could not be checked"):
        library.rms_norm(np.ones((2, 3), np.float32), 3, numerics="torch-cuda")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: library.sum(x, [1, -1]), "names an axis twice"),
        (lambda x: library.mean(x, 2), "axis=2 is out of range"),
        (lambda x: library.layer_norm(x, 2), r"not the end of the shape.*Use \[3\]"),
        (lambda x: library.layer_norm(x, 3, x[0, :2]), r"weight has the shape \[2\]. Use \[3\]"),
        (lambda x: library.layer_norm(x, 3, np.ones(3)), "weight is float64 beside float32"),
        (lambda x: library.rms_norm(x, 3, eps=-1.0), "eps=-1.0 is negative"),
        (lambda x: library.fused_rms_norm(x, x[0], None, 1e-6, residual=x[:1]), "residual has the shape"),
    ],
)
def test_a_wrong_call_names_its_fault(call, message):
    with pytest.raises(InvalidCall, match=message):
        call(np.ones((2, 3), np.float32))
