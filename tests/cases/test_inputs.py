import numpy as np
import pytest
from hypothesis import assume, given

from harness.cases.inputs import inputs_of
from harness.kernels.execute import spec_of
from harness.ops.dtypes import epsilon, widen
from harness.sides.recording import digest_of_inputs
from tests.strategies import random_cases
from tests.support import case


@given(random_cases())
def test_inputs_have_the_calls_shapes_and_do_not_depend_on_what_ran_before(one_case):
    first = inputs_of(one_case)
    inputs_of(case(shape=[7, 7]))

    assert digest_of_inputs(inputs_of(one_case)) == digest_of_inputs(first)
    assert spec_of(first.upstream) == one_case.call.outputs[one_case.call.main_output]
    assert {role: spec_of(array) for role, array in first.tensors.items()} == one_case.call.tensors


@given(random_cases(apis=["cross_entropy", "nll_loss"], families=["normal", "masked"]))
def test_some_labels_equal_ignore_index_and_some_do_not(one_case):
    call = one_case.call
    assume(not call.soft and call.slices.samples > 1 and call.slices.classes > 1)

    ignored = inputs_of(one_case).label == call.ignore_index

    assert ignored.any() and not ignored.all()


@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_soft_labels_and_probabilities_sum_to_one_along_the_classes(axis, dtype):
    inputs = inputs_of(case(shape=[3, 4, 5], axis=axis, dtype=dtype, label="soft", use_softmax=False))

    for array in map(widen, (inputs.label, inputs.x)):
        assert (array > 0).all() and array.sum(axis) == pytest.approx(1, abs=2 * epsilon(dtype))


def test_the_families_reach_their_faults():
    def x(values):
        return inputs_of(case(shape=[9, 17], dtype="float64", values=values)).x

    with np.errstate(over="ignore"):
        assert np.isinf(np.exp(x("large")).sum(axis=1)).all()
    assert not np.exp(x("very_negative")).any()
    assert np.isinf(x("masked")).any() and np.isfinite(x("masked")).any(axis=1).all()
    assert (np.isfinite(x("one_finite")).sum(axis=1) == 1).all()
    assert np.isnan(x("non_finite")).any() and (x("non_finite") == np.inf).any()


def test_the_upstream_gradient_is_random_and_follows_the_seed():
    first, second = (inputs_of(case(shape=[9, 3], reduction="none", seed=seed)).upstream for seed in (0, 1))

    assert len({*first, *second}) == 18
