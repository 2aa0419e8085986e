from collections import Counter

import pytest
import torch

import zeroulp
from harness.cases.collect import collect
from harness.kernels.plans import LaneMerge, LanePlan
from harness.kernels.torch_cpu import TorchCpu
from tests.support import case, cases, needs_avx2, result_of, sides_of

pytestmark = needs_avx2


@pytest.mark.slow
def test_the_residuals_of_fast_are_explained_and_mostly_proven():
    results = [result_of(sides_of(), each, "fast") for each in collect([]).cases[:900:45]]

    evidence = Counter(result.evidence for result in results if result.status != "strict_pass")
    assert evidence["none"] <= 0.02 * evidence.total() and evidence["proven"] >= 0.8 * evidence.total() > 10


@pytest.mark.parametrize(
    ("order", "keys"),
    [
        (LanePlan(4, tree=LaneMerge.HALVE), {"shape": [37, 10], "dtype": "float64"}),
        (LanePlan(2, columns=True), {"shape": [2, 3, 4, 5], "axis": 2}),
    ],
    ids=["a row's tree", "four classes in two lanes"],
)
def test_a_broken_order_in_our_kernels_is_named(monkeypatch, order, keys):
    monkeypatch.setattr(TorchCpu, "backward_order", lambda *_: order)

    result = result_of(sides_of.__wrapped__(), case(reduction="none", **keys))

    assert (result.causes, result.evidence) == ("reduction_order", "proven")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_fast_differs_in_half_columns_because_it_rounds_only_once(dtype):
    result = result_of(sides_of(), case("softmax", shape=[6, 8, 19], axis=1, dtype=dtype), "fast")

    assert (result.cause, result.evidence) == ("precision", "proven")
    assert "the candidate computes in float32" in result.message


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_kernel_that_stores_its_half_result_is_told_that_pytorch_rounds_the_columns_exponentials(dtype):
    def softmax(x, dim):
        y = x.float().softmax(dim).to(x.dtype)
        return y, lambda g: torch._softmax_backward_data(g, y, dim, y.dtype)

    x = torch.randn(6, 8, 19, generator=torch.Generator().manual_seed(0)).to(dtype)

    result = zeroulp.compare(softmax, "softmax", x, 1)

    assert (result.cause, result.evidence) == ("precision", "proven")
    assert "left over from blocks of 16" in result.message


def test_order_across_ranks_is_told_from_order_within_one():
    sharded, alone = (
        result_of(sides_of(), case("c_softmax_with_cross_entropy", shape=[20, 133], nranks=n), "fast") for n in (4, 1)
    )

    assert sharded.evidence == "proven" and "Sum over classes: the candidate adds in 4 parts" in sharded.message
    assert "Sum over classes" in alone.message and " parts" not in alone.message


def test_pytorchs_closed_source_log_is_an_honest_residual_marked_unstable():
    options = {"shape": [[37, 10], [3000, 10]], "dtype": ["float32", "float64"], "seed": list(range(8))}
    results = [result_of(sides_of(), each) for each in cases(use_softmax=False, reduction="none", **options)]

    assert {result.unstable for result in results} == {"processor"}
    assert {result.cause for result in results} - {""} == {"math_function"}


def test_skipping_classes_with_no_target_is_not_taken_for_a_clamp():
    result = result_of(sides_of(), case(shape=[9, 17], label="soft", values="one_finite"), "fast")

    assert (result.cause, result.evidence) == ("non_finite", "proven") and "clamps" not in result.message


def test_a_gradient_that_no_program_gives_leaves_the_others_findings_indicated():
    result = result_of(sides_of(), case(shape=[12, 40], label="soft", weight=True, gradients="all"), "fast")

    assert result.evidence == "indicated" and all("weight_grad" not in finding.outputs for finding in result.findings)
