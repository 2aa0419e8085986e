"""Faults whose size alone would suggest the wrong cause."""

import pytest

from tests.support import case, needs_avx2, result_of, sides_of, write

pytestmark = needs_avx2


@pytest.fixture
def diagnosed(tmp_path):
    def run(function, body, **keys):
        text = f"import torch\n\n\ndef {function}(x, dim):\n" + "".join(f"    {line}\n" for line in body)
        return result_of(sides_of(write(tmp_path / "module.py", text)), case(function, **keys))

    return run


@pytest.mark.parametrize(("dtype", "cast"), [("float32", "x"), ("float64", "x.float()"), ("bfloat16", "x")])
def test_a_dropped_tail_is_another_function_and_its_classes_are_named(diagnosed, dtype, cast):
    body = [f"z = {cast} - x.detach().amax(1, True)", "return (z - z[:, :32].exp().sum(1, True).log()).to(x.dtype)"]

    result = diagnosed("log_softmax", body, shape=[12, 40], dtype=dtype)

    assert result.cause == "semantics" and "for classes 32 to 39 of 40" in result.message


@pytest.mark.parametrize("function", ["softmax", "log_softmax"])
def test_another_function_in_one_dtypes_path_is_not_called_precision(diagnosed, function):
    body = [f"return (x * 1.25 if x.dtype == torch.bfloat16 else x).{function}(dim)"]

    result = diagnosed(function, body, shape=[12, 40], dtype="bfloat16")

    assert result.cause == "semantics" and "goes away in float32" in result.message


def test_a_large_error_that_only_half_shows_is_not_proven_to_be_rounding(diagnosed):
    body = ["y = x.softmax(dim)", "return y + (y.detach() - y) / 2 if x.dtype == torch.float16 else y"]

    result = diagnosed("softmax", body, shape=[12, 40], dtype="float16")

    assert (result.causes, result.evidence) == ("semantics", "indicated") and "in float32" in result.message


@pytest.mark.parametrize("in_backward", [True, False])
def test_flush_to_zero_is_named(diagnosed, in_backward):
    body = ["torch.set_flush_denormal(True)", "y = x.softmax(dim)", f"torch.set_flush_denormal({in_backward})"]

    result = diagnosed("softmax", [*body, "return y"], shape=[16, 300], values="large")

    assert (result.causes, result.evidence) == ("precision", "proven") and "flushes them to zero" in result.message


@pytest.mark.parametrize(("function", "dtype"), [("log_softmax", "float32"), ("softmax", "bfloat16")])
def test_a_result_that_is_one_percent_too_large_is_no_crude_log_and_no_order(diagnosed, function, dtype):
    result = diagnosed(function, [f"return x.{function}(dim) * 1.01"], shape=[5, 7], dtype=dtype)

    assert (result.causes, result.evidence) == ("semantics", "indicated")
