import math

import numpy as np
import pytest

from harness import kernels
from harness.devices.host import HostDevice
from harness.errors import InvalidCall
from harness.kernels import (
    NUMERICS,
    cross_entropy,
    nll_loss,
    softmax,
    softmax_with_cross_entropy,
)
from tests.support import on_host, python

LOGITS, LABEL = np.float32([[0, 0, 0], [5, -5, 1]]), np.int64([0, 2])


def test_the_kernels_work_with_torch_unimportable():
    code = """
        import sys
        sys.modules["torch"] = None
        import numpy as np
        from harness.kernels import NUMERICS, cross_entropy
        for numerics in NUMERICS:
            loss, backward = cross_entropy(np.zeros((1, 2), np.float32), np.int64([0]), numerics=numerics)
            print(loss, backward(np.float32(1)))
    """

    assert python(code).splitlines() == ["0.6931472 [[-0.5  0.5]]"] * 3


@pytest.mark.parametrize("numerics", NUMERICS)
def test_mean_leaves_ignored_rows_out_of_the_denominator(device, numerics):
    loss, gradient = on_host(device, cross_entropy, LOGITS[:, :2], np.int64([0, -100]), numerics=numerics)

    assert loss == np.float32(math.log(2))
    assert gradient.tolist() == [[-0.5, 0.5], [0, 0]]


@pytest.mark.parametrize("numerics", NUMERICS)
def test_strided_and_misaligned_inputs_give_the_values_of_their_copies(numerics):
    whole = np.random.default_rng(0).normal(size=(6, 41)).astype(np.float32)
    for view in (whole.T, whole[:, ::2], whole.reshape(-1)[1:241].reshape(6, 40)):
        before = view.copy()

        assert softmax(view, numerics=numerics)[0] == pytest.approx(softmax(before, numerics=numerics)[0], rel=1e-6)
        assert np.array_equal(view, before)


def test_return_softmax_gives_loss_then_softmax_in_paddles_shapes():
    (loss, probabilities), _ = softmax_with_cross_entropy(LOGITS, LABEL[:, None], return_softmax=True)

    assert (loss.shape, probabilities.shape) == ((2, 1), (2, 3))
    assert loss[:, 0] == pytest.approx(-np.log(probabilities[[0, 1], LABEL]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cross_entropy(LOGITS, np.int64([0, 1, 2])), r"label has the shape \[3\].*Use \[2\] or \[2, 1\]"),
        (lambda: cross_entropy(LOGITS, np.int64([0, 3])), "label holds 3 at flat position 1.*Use 0 to 2"),
        (lambda: cross_entropy(LOGITS, np.int32([-1, 0])), "label holds -1"),
        (lambda: cross_entropy(LOGITS, LOGITS), "soft_label=True"),
        (lambda: cross_entropy(LOGITS, LABEL, np.ones(2, np.float32)), r"the shape \[3\]"),
        (lambda: cross_entropy(LOGITS, LABEL, reduction="avg"), "Use none, sum or mean"),
        (lambda: cross_entropy(LOGITS, LABEL, label_smoothing=math.nan), "from 0 to 1"),
        (lambda: cross_entropy(LOGITS, LABEL, numerics="torch"), "Use fast, torch-cpu or torch-cuda"),
        (lambda: cross_entropy(LOGITS.tolist(), LABEL), "input is a list"),
        (lambda: softmax(LOGITS, axis=2), "axis=2 is out of range.*Use -2 to 1"),
        (lambda: softmax(LABEL), "dtype int64"),
        (lambda: softmax(LOGITS.astype(">f4")), "dtype >f4"),
        (lambda: nll_loss(LOGITS[0, 0], LABEL[0]), "or more dimensions"),
        (lambda: kernels.c_softmax_with_cross_entropy(LOGITS, LABEL), r"Use \[2, 1\]"),
        (lambda: kernels.c_softmax_with_cross_entropy(LOGITS, LABEL[:, None], nranks=2), "names no group"),
    ],
)
def test_a_wrong_call_gets_one_clear_error_before_any_launch(monkeypatch, call, message):
    monkeypatch.setattr(HostDevice, "_run", lambda *_: pytest.fail("a kernel was launched"))

    with pytest.raises(InvalidCall, match=message):
        call()


@pytest.mark.parametrize("upstream", [np.ones(3, np.float32), np.ones(2, np.float64), np.float32(1)])
def test_a_gradient_of_the_wrong_shape_or_dtype_is_refused(upstream):
    _, backward = cross_entropy(LOGITS, LABEL, reduction="none")

    with pytest.raises(InvalidCall, match=r'Tensor\(\[2\],"float32"\)'):
        backward(upstream)
