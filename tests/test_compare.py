import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.compare import Tolerance, bits, compare, ulp_distance
from harness.ops.dtypes import FLOATS, convert
from harness.sides.recording import compare_with_digests, digest_of_output


def outputs(dtype="float32"):
    return {"loss": convert(np.array(1.5), dtype), "grad": convert(np.linspace(-1, 1, 15).reshape(3, 5), dtype)}


def changed(place, value, dtype="float32"):
    result = outputs(dtype)
    result["grad"][place] = value
    return result


@pytest.mark.parametrize("dtype", FLOATS)
def test_one_ulp_in_one_gradient_element_is_a_mismatch(dtype):
    actual = outputs(dtype)
    bits(actual["grad"])[2, 1] += 1

    comparison = compare(actual, outputs(dtype))

    assert comparison.status == "mismatch"
    assert str(comparison).startswith("grad: 1 of 15 elements differ; worst 1 ULP at [2, 1]")


def test_one_ulp_is_found_at_the_end_of_a_large_tensor():
    expected = np.ones(3_000_001, np.float32)
    actual = expected.copy()
    bits(actual)[-1] += 1

    assert "1 of 3,000,001 elements differ; worst 1 ULP at [3000000]" in str(compare({"x": actual}, {"x": expected}))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_or_infinity_on_one_side_fails_under_any_tolerance(value):
    for sides in ((changed((0, 0), value), outputs()), (outputs(), changed((0, 0), value))):
        comparison = compare(*sides, Tolerance(1e300, 1e300))

        assert (comparison.status, comparison.failing[0].max_abs_diff) == ("mismatch", math.inf)


def test_nan_equals_nan_whatever_its_sign():
    assert compare(changed((0, 0), np.nan), changed((0, 0), -np.nan)).status == "strict_pass"


def test_the_sign_of_a_zero_passes_but_is_not_bit_identical():
    comparison = compare(changed((0, 0), 0.0), changed((0, 0), -0.0))

    assert (comparison.status, comparison.bit_identical) == ("strict_pass", False)


@pytest.mark.parametrize(
    ("actual", "message"),
    [
        (outputs() | {"loss": np.array(1.5)}, "the candidate gives float64 [], the reference float32 []"),
        (outputs() | {"loss": np.float32([1.5])}, "the candidate gives float32 [1]"),
        ({"loss": outputs()["loss"]}, "grad: the candidate does not give it"),
    ],
)
def test_equal_values_in_another_dtype_or_shape_are_a_mismatch(actual, message):
    comparison = compare(actual, outputs(), Tolerance(1, 1))

    assert comparison.status == "mismatch" and message in str(comparison)


def test_a_tolerance_never_gives_a_strict_pass():
    statuses = [compare(changed((0, 0), -1.001), outputs(), Tolerance(atol)).status for atol in (0.01, 0.0001)]

    assert statuses == ["within_tolerance", "mismatch"]


@given(st.floats(-1e30, 1e30) | st.floats(-1e-322, 1e-322), st.integers(0, 50))
def test_ulp_distance_counts_the_steps_between_two_numbers_across_zero_too(start, steps):
    end = start
    for _ in range(steps):
        end = math.nextafter(end, math.inf)

    assert ulp_distance(np.array([start]), np.array([end])) == steps


@given(*[st.sampled_from([0.0, -0.0, 1.0, 1.0000001, np.nan, -np.nan, np.inf])] * 2)
def test_digests_give_the_verdict_that_the_values_would(first, second):
    actual, expected = changed((0, 0), first), changed((0, 0), second)

    by_digest = compare_with_digests(actual, {name: digest_of_output(array) for name, array in expected.items()})

    by_value = compare(actual, expected)
    assert (by_digest.status, by_digest.bit_identical) == (by_value.status, by_value.bit_identical)


def test_another_nan_is_a_strict_pass_but_not_bit_identical():
    quiet, other = (np.uint32([pattern]).view(np.float32) for pattern in (0x7FC00000, 0x7FFFFFFF))

    comparison = compare({"out": quiet}, {"out": other})

    assert comparison.status == "strict_pass" and not comparison.bit_identical
