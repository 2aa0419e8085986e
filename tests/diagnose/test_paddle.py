"""Real Paddle on the CPU."""

import sys

import pytest

from tests.support import case, cases, line, needs_avx2, result_of, rows_of, sides_of

pytest.importorskip("paddle")
pytestmark = [needs_avx2, pytest.mark.slow]


@pytest.mark.parametrize(
    ("keys", "sentence"),
    [
        ({}, "divides by the number of all rows, ignored ones included"),
        ({"label": "soft", "weight": True, "reduction": "none"}, "whole loss by dot(label, weight)"),
        ({"label": "soft", "label_smoothing": 0.1, "dtype": "float64"}, "forms its constants in float32"),
        ({"values": "large", "reduction": "none"}, "clamps x - max at -64"),
        ({"api": "log_softmax", "values": "large"}, "clamps x - max at -64"),
        ({"label_smoothing": 0.1}, "It runs when no row is ignored"),
    ],
    ids=str,
)
def test_each_difference_in_meaning_is_named(keys, sentence):
    result = result_of(sides_of("paddle"), case(shape=[37, 10], **keys))

    cause = "precision" if "float32" in sentence else "semantics"
    assert (result.cause, result.evidence) == (cause, "proven") and sentence in result.message


def test_under_paddles_meaning_only_rounding_is_left():
    chosen = cases(
        shape=[[37, 10]],
        dtype=["float32", "float64"],
        label=["hard", "soft"],
        weight=[False, True],
        reduction=["none", "mean"],
        values=["normal", "large"],
    )

    results = [result_of(sides_of("paddle", meaning="paddle"), each) for each in chosen]

    assert {result.status for result in results} <= {"strict_pass", "mismatch"}
    assert {result.cause for result in results} <= {"", "formula", "math_function", "precision", "reduction_order"}
    # With soft labels the reference adds a term to reach Paddle's gradient, and no program has that step.
    assert {result.evidence for each, result in zip(chosen, results, strict=True) if not each.call.soft} == {"proven"}


@pytest.mark.parametrize(("mode", "flag"), [("fast", False), ("compatible", True)])
def test_the_modes_set_paddles_real_flag(mode, flag):
    result_of(sides_of("paddle", diagnose=False), case(shape=[4, 3]), mode)

    assert list(sys.modules["paddle"].get_flags("FLAGS_use_accuracy_compatible_kernel").values()) == [flag]


def test_a_run_and_its_explanation_work_from_the_command_line(zeroulp):
    zeroulp("run", "--case", line(), "--case", line(dtype="float16"), "--candidate", "paddle", "--out", "run")

    rows = rows_of("run")
    assert [row["status"] for row in rows] == ["mismatch"] * 2 + ["candidate_error"] * 2
    assert "Shrunk to 4 of 12 elements" in zeroulp("explain", "run", rows[0]["case_id"]).out


def test_nll_loss_with_ignored_rows_leaves_the_heap_whole(zeroulp):
    lines = [
        f'nll_loss(Tensor([{rows}, 10],"float32"), Tensor([{rows}],"int64"), Tensor([10],"float32"))'
        for rows in (37, 300)
    ]

    zeroulp("run", "--case", lines[0], "--case", lines[1], "--candidate", "paddle", "--mode", "fast", "--out", "run")

    assert [(row["status"], row["evidence"]) for row in rows_of("run")] == [("mismatch", "proven")] * 2


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_eigens_functions_are_named_along_an_inner_axis(dtype):
    result = result_of(sides_of("paddle"), case("log_softmax", shape=[6, 8, 19], axis=1, dtype=dtype))

    assert (
        result.evidence == "proven" and "Eigen's vector log, but the C library's log where a vector" in result.message
    )
