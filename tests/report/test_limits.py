from math import inf, nan

import pytest

from harness.errors import UsageError
from harness.report.limits import broken_limits, check_limits
from harness.store.results import OutputError, Result


def result(*errors, status="mismatch"):
    return Result(
        "c1",
        "softmax",
        "",
        "compatible",
        status,
        dtype="float32",
        errors=tuple(OutputError(*error) for error in errors),
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "max_error", "as_accurate", "acceptable"),
    [
        (4, 1, 4, None, True),
        (4.1, 9, 4, None, False),
        (6, 3, None, 2, True),
        (6.1, 3, None, 2, False),
        (2, 0.1, None, 2, True),
        (2.1, 0.1, None, 2, False),
        (2, None, None, 2, True),
        (3, None, None, 2, False),
        (5, 3, 4, 2, False),
        (3, 1, 4, 2, False),
        (2, inf, None, 2, True),
        (5, inf, None, 2, False),
        (inf, inf, None, 2, False),
        (nan, 1, 4, None, False),
        (0, 1, None, None, False),
    ],
)
def test_every_limit_that_is_given_must_hold(ours, theirs, max_error, as_accurate, acceptable):
    assert (broken_limits(result(("out", ours, theirs)), max_error, as_accurate) == []) == acceptable


def test_each_output_is_held_to_its_own_reference():
    broken = broken_limits(result(("loss", 50, 40), ("grad", 9, 1.5)), None, 2)

    assert broken == ["grad: the error is 9 epsilons; the reference's is 1.5, which allows 3."]


def test_a_strict_pass_is_acceptable_and_a_result_without_errors_is_not():
    assert broken_limits(result(status="strict_pass"), 0, 0) == []
    for status in ("mismatch", "within_tolerance", "candidate_error", "crash", "skipped"):
        assert broken_limits(result(status=status), 1e30, None)


@pytest.mark.parametrize("limit", [-1, nan, inf, "2"])
def test_a_limit_must_be_a_finite_number(limit):
    with pytest.raises(UsageError, match=r"--as-accurate .* out of range"):
        check_limits(None, limit)
