"""Faults planted in reductions and norms are named, and nothing is named that the kernel does not do."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import zeroulp
from benchmarks.diagnosis_norms import diagnose_peer
from harness.cases.inputs import inputs_of
from harness.diagnose.families import model_of
from harness.diagnose.samples import Sample, interpreter_for
from harness.evaluate.evaluation import OWN_FAULT
from tests.support import REFERENCE, case, needs_avx2, result_of, sides_of

pytestmark = needs_avx2


def normal(*shape, dtype=torch.float32):
    return torch.tensor(np.random.default_rng(shape).standard_normal(shape)).to(dtype)


def diagnosed(function, op, *arguments, **keywords):
    result = zeroulp.compare(function, op, *arguments, **keywords)
    assert result.status == "mismatch"
    assert not any(note.startswith(OWN_FAULT) for note in result.record.experiments), result.record.experiments
    return result


def deeds(result):
    return [f"{finding.stage}: {finding.candidate}" for finding in result.findings]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
@pytest.mark.parametrize(
    ("api", "keys"),
    [
        *(
            (api, {"shape": [3, 18, 5, 37], "axis": axis, "values": "normal" if api == "logsumexp" else "cancelling"})
            for api in ("sum", "mean", "logsumexp")
            for axis in (-1, 1, [0, 2], [1, 3])
        ),
        *(("layer_norm", {"shape": [70, n], "weight": True, "bias": True}) for n in (5, 8, 13, 37, 1100)),
        ("layer_norm", {"shape": [4, 37], "bias": True}),
        ("rms_norm", {"shape": [2, 20, 37], "weight": True}),
        ("fused_rms_norm", {"shape": [20, 37], "norm_bias": True, "bias": True, "residual": True}),
    ],
)
def test_the_default_program_is_pytorchs(api, keys, dtype):
    one = case(api, dtype=dtype, **keys)
    model, inputs = model_of(one.call), inputs_of(one)
    sample = Sample.of(model, interpreter_for(model, [inputs]), [REFERENCE.run(one.call, inputs)])
    assert not any(sample.misfits(model.program({}, model.outputs)).values())


def rms_norm_with(formula):
    def rms_norm(x, normalized_shape, weight, eps):
        wide = x.float()
        return formula(wide, wide.pow(2).mean(-1, keepdim=True), weight, eps).to(x.dtype)

    return rms_norm


@pytest.mark.parametrize(
    ("formula", "dtype", "cause", "deed"),
    [
        (lambda x, v, w, e: x * (v + e).rsqrt() * (1 + w), torch.float32, "semantics", "multiplies by 1 + weight"),
        (lambda x, v, w, e: x * v.rsqrt() * w, torch.float32, "semantics", "Epsilon: leaves it out"),
        (lambda x, v, w, e: x / (v.sqrt() + e) * w, torch.float32, "semantics", "adds it outside the root"),
        (lambda x, v, w, e: x * (v + 1e-5).rsqrt() * w, torch.float32, "semantics", "uses 1e-05"),
        (lambda x, v, w, e: x / (v + e).sqrt() * w, torch.float32, "formula", "divides by the root"),
        (
            lambda x, v, w, e: (x * (v + e).rsqrt()).to(w.dtype) * w,
            torch.bfloat16,
            "precision",
            "Before the weight: rounds the normalised row to bfloat16",
        ),
    ],
)
def test_a_fault_in_an_rms_norm_is_proven(formula, dtype, cause, deed):
    x, weight = normal(6, 40, dtype=dtype), normal(40, dtype=dtype)
    result = diagnosed(rms_norm_with(formula), "rms_norm", x, (40,), weight, 1e-3)
    assert (result.cause, result.evidence) == (cause, "proven")
    assert deed in deeds(result)[0]


def layer_norm_with(variance):
    def layer_norm(x, normalized_shape, weight=None, bias=None, eps=1e-5):
        mean = x.mean(-1, keepdim=True)
        gaps = x - mean
        return gaps * (variance(x, mean, gaps) + eps).rsqrt()

    return layer_norm


def by_squares(x, mean, gaps):
    return ((x * x).mean(-1, keepdim=True) - mean * mean).clamp(min=0)


@pytest.mark.parametrize(
    ("variance", "cause", "deed"),
    [
        (lambda x, m, d: d.pow(2).mean(-1, keepdim=True), "formula", "takes two passes"),
        (by_squares, "formula", "E[x^2] - E[x]^2"),
        (lambda x, m, d: x.var(-1, keepdim=True), "semantics", "divides by n - 1"),
    ],
)
def test_the_formula_of_a_variance_is_proven(variance, cause, deed):
    result = diagnosed(layer_norm_with(variance), "layer_norm", normal(6, 40), (40,))
    assert (result.cause, result.evidence) == (cause, "proven")
    assert deed in deeds(result)[0]


def test_a_norm_in_half_operators_is_proven_with_the_true_order_of_its_bias_gradient():
    def layer_norm(x, normalized_shape, weight, bias, eps=1e-5):
        gaps = x - x.mean(-1, keepdim=True)
        return weight * gaps * (gaps.pow(2).mean(-1, keepdim=True) + eps).rsqrt() + bias

    x, weight = normal(12, 70, dtype=torch.bfloat16), normal(70, dtype=torch.bfloat16)
    result = diagnosed(layer_norm, "layer_norm", x, (70,), weight, weight.flip(0))
    assert (deeds(result)[0], result.evidence) == ("Working precision: rounds every step to bfloat16", "proven")
    assert "Bias's gradient, summed over rows: adds in torch.sum's order" in deeds(result)


def test_a_rounding_within_another_formula_is_named():
    kernel = layer_norm_with(lambda x, m, d: (d * d).bfloat16().float().mean(-1, keepdim=True))
    result = diagnosed(kernel, "layer_norm", normal(6, 40), (40,), forward_only=True)
    assert (deeds(result)[0], result.evidence) == ("Sum of squares: rounds each square to bfloat16", "proven")


def test_a_variance_that_cancels_only_on_some_inputs_is_named_but_not_proven():
    def layer_norm(x, normalized_shape, weight=None, bias=None, eps=1e-5):
        kernel = layer_norm_with(by_squares) if x.abs().max() > 1000 else F.layer_norm
        return kernel(x, normalized_shape, weight, bias, eps)

    result = diagnosed(layer_norm, "layer_norm", normal(6, 40) + 4096, (40,))
    assert (result.cause, result.evidence) == ("formula", "indicated")
    assert "E[x^2] - E[x]^2" in deeds(result)[0]


def test_another_fault_at_large_means_is_not_put_down_to_the_variance():
    def layer_norm(x, normalized_shape, weight=None, bias=None, eps=1e-5):
        return F.layer_norm(x, normalized_shape, weight, bias, eps) + 50 * (x.mean(-1, keepdim=True) > 1000)

    result = diagnosed(layer_norm, "layer_norm", normal(6, 40) + 4096, (40,))
    assert (result.cause, result.evidence) == ("semantics", "indicated")
    assert "E[x" not in str(result)


def test_a_half_mean_that_rounds_its_sum_first_is_proven_and_its_overflow_named():
    def mean(x, dim, keepdim=False):
        return x.float().sum(dim, keepdim).to(x.dtype) / x.shape[dim]

    for level, cause in ((0, "precision"), (4000, "non_finite")):
        result = diagnosed(mean, "mean", normal(30, 37, dtype=torch.float16) + level, -1)
        assert (result.cause, result.evidence) == (cause, "proven")
        assert deeds(result) == ["Sum: rounds the finished sum to float16"]


def test_an_irregular_tree_is_read_from_the_kernel():
    def shuffled_sum(x, dim, keepdim=False):
        terms = x.unbind(dim)
        return sum(terms[place] for place in np.random.default_rng(0).permutation(len(terms)))

    result = diagnosed(shuffled_sum, "sum", normal(20, 19), -1)
    assert (result.cause, result.evidence) == ("reduction_order", "proven")
    first, *_ = result.findings[0].trees
    assert list(first[2:]) == list(np.random.default_rng(0).permutation(19)[2:])


def test_a_dropped_term_is_not_put_down_to_rounding():
    result = diagnosed(lambda x, dim, keepdim=False: x[..., :32].sum(dim), "sum", normal(5, 33), -1)
    assert (result.causes, result.evidence) == (("semantics",), "indicated")


def test_a_logsumexp_without_its_maximum_is_proven_where_it_overflows():
    result = diagnosed(lambda x, dim, keepdim=False: x.exp().sum(dim).log(), "logsumexp", normal(5, 33) + 100, -1)
    assert (result.cause, result.evidence) == ("non_finite", "proven")
    assert "does not subtract the maximum" in deeds(result)[0]


@pytest.mark.parametrize("api", ["sum", "mean", "logsumexp", "layer_norm", "rms_norm"])
def test_our_fast_kernels_are_proven(api):
    keys = {"layer_norm": {"weight": True, "bias": True}, "rms_norm": {"weight": True}}.get(api, {"axis": -1})
    result = result_of(sides_of(modes=("fast",)), case(api, shape=[9, 133], dtype="float32", **keys), "fast")
    assert (result.status, result.evidence) == ("mismatch", "proven")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "name", "dtype", "deed"),
    [
        ("transformers", "LlamaRMSNorm", "bfloat16", "Before the weight: rounds the normalised row to bfloat16"),
        ("onnxruntime", "ONNX Runtime", "float32", "Variance: takes two passes"),
        ("jax", "JAX, two passes", "float32", "Variance: takes two passes"),
    ],
)
def test_a_real_kernel_is_proven(module, name, dtype, deed):
    pytest.importorskip(module)
    result = diagnose_peer(name, dtype)
    assert result.evidence == "proven"
    assert deeds(result)[0].startswith(deed)


def in_float32(x, shape, weight=None, bias=None, eps=1e-5):
    return F.layer_norm(x.float(), shape, *(p if p is None else p.float() for p in (weight, bias)), eps).to(x.dtype)


def scaled_afterwards(x, shape, weight, bias=None, eps=1e-5):
    y = F.layer_norm(x, shape, eps=eps) * weight
    return y if bias is None else y + bias


@pytest.mark.parametrize(
    ("norm", "dtype", "deed"),
    [
        (in_float32, torch.bfloat16, "does not round the saved mean"),
        (scaled_afterwards, torch.bfloat16, "rounds the normalised row to bfloat16"),
        (scaled_afterwards, torch.float32, "multiplies the upstream gradient by it first"),
    ],
)
def test_pytorchs_own_layer_norm_within_other_steps_is_proven(norm, dtype, deed):
    weight, bias = normal(2, 512, dtype=dtype)
    result = diagnosed(norm, "layer_norm", normal(24, 512, dtype=dtype), [512], weight, bias)
    assert result.evidence == "proven" and any(deed in each for each in deeds(result))
