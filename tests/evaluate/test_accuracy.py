import math

import numpy as np
import pytest

from harness.cases.inputs import inputs_of
from harness.evaluate import accuracy, pieces
from harness.ops import Inputs
from tests.support import REFERENCE, case


def test_an_error_is_in_epsilons_and_the_nearer_side_is_named():
    call = case("softmax", shape=[2], usage="no_grad").call
    inputs, halves = (
        Inputs(tensors={"input": np.zeros(2, np.float32)}, upstream=np.ones(2, np.float32)),
        np.float32([0.5, 0.5]),
    )

    found = accuracy.measure(call, inputs, {"out": halves + 2**-22}, {"out": halves})

    # Four steps of 2^-24, over an epsilon of 2^-23 times the size of the terms, 0.5 * (1 + log 2).
    assert found.errors == (("out", pytest.approx(4 / (1 + math.log(2)), abs=1e-3), 0),)
    assert (found.closer, found.candidate_ulp, found.reference_ulp) == ("reference", 4, 0)


def test_only_a_nan_of_the_candidates_own_is_an_infinite_error():
    one_case = case(shape=[3, 9], label="soft", values="masked", reduction="none")  # PyTorch's 0 * -inf
    inputs = inputs_of(one_case)
    expected = REFERENCE.run(one_case.call, inputs)

    found = accuracy.measure(one_case.call, inputs, expected | {"grad": expected["grad"] * np.nan}, expected)

    assert np.isnan(expected["loss"]).any()
    assert [math.isinf(error.candidate) for error in found.errors] == [False, True]


@pytest.mark.parametrize(
    "keys",
    [
        {"api": "softmax", "axis": 1},
        {"reduction": "none", "axis": 0},
        {"weight": True, "label_smoothing": 0.1},
        {"label": "soft", "weight": True, "gradients": "all"},
        {"api": "softmax_with_cross_entropy", "return_softmax": True, "usage": "twice"},
        {"api": "layer_norm", "weight": True},
        {"api": "mean", "axis": 1},
    ],
    ids=str,
)
def test_a_large_case_measured_in_pieces_has_the_errors_of_the_whole(monkeypatch, keys):
    one_case = case(shape=[5, 6, 7], **keys)
    inputs = inputs_of(one_case)
    expected = REFERENCE.run(one_case.call, inputs)
    actual = {
        name: np.asarray(array * np.float32(1.0001)) if array.dtype.kind == "f" else array
        for name, array in expected.items()
    }
    whole = accuracy.measure(one_case.call, inputs, actual, expected)

    monkeypatch.setattr(pieces, "PIECE_ELEMENTS", 16)
    in_pieces = accuracy.measure(one_case.call, inputs, actual, expected)

    assert sorted(in_pieces.errors) == sorted(whole.errors) and in_pieces[1:] == whole[1:]
