"""The default sweep crosses its dimensions, and keeps the cases that were released."""

import hashlib
import itertools
import math
from collections import defaultdict
from functools import cache

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from benchmarks.mutation_score import first_failure
from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.cases.lines import read_line
from harness.ops import OPERATIONS
from harness.ops.dtypes import FLOATS
from tests.support import case, result_of, sides_of, write

BOTH = (False, True)
LOSS = {"weight": BOTH, "reduction": ("none", "sum", "mean"), "axis": ("last", "inner"), "ignore_index": BOTH}
REDUCTION = {"axis": ("last", "inner", "several", "all"), "keepdim": BOTH}
OPTIONS = {
    "softmax": {"axis": ("last", "inner"), "dtype": BOTH},
    "log_softmax": {"axis": ("last", "inner"), "dtype": BOTH},
    "cross_entropy": LOSS | {"soft_label": BOTH, "label_smoothing": BOTH, "use_softmax": BOTH},
    "nll_loss": LOSS,
    "softmax_with_cross_entropy": {"soft_label": BOTH, "ignore_index": BOTH, "return_softmax": BOTH},
    "c_softmax_with_cross_entropy": {"nranks": BOTH, "ignore_index": BOTH, "label_smoothing": BOTH},
    "sum": REDUCTION | {"dtype": BOTH},
    "mean": REDUCTION | {"dtype": BOTH},
    "logsumexp": REDUCTION,
    "layer_norm": {"weight": BOTH, "bias": BOTH, "epsilon": BOTH, "axes": (1, 2)},
    "rms_norm": {"weight": BOTH, "eps": (None, 0.01), "axes": (1, 2)},
    "fused_rms_norm": {"norm_bias": BOTH, "bias": BOTH, "residual": BOTH, "axes": (1, 2)},
    "kl_div": {"reduction": ("none", "sum", "mean", "batchmean"), "log_target": BOTH},
    "linear_cross_entropy": {name: LOSS[name] for name in ("weight", "reduction", "ignore_index")}
    | {"linear_bias": BOTH, "label_smoothing": BOTH},
    "scaled_dot_product_attention": dict.fromkeys(("attn_mask", "is_causal", "scale", "enable_gqa"), BOTH),
}
SIZES = ("small", "thousands", "vocabulary", "many rows")
IMPOSSIBLE = [{("soft_label", True), ("ignore_index", True)}, {("attn_mask", True), ("is_causal", True)}]


@cache
def default_cases():
    return collect([]).cases


def value_of(call, option):
    """For most options, whether the call sets it."""
    if option in ("axis", "axes"):
        return call.facets["axis"] if option == "axis" else len(call.reduced_axes)
    value = call.arguments[option]
    return value if option in ("reduction", "eps") else value != call.operation.arguments[option].default


def size_class(call):
    """A reduction of everything is as wide as its input's last axis."""
    if call.op == "scaled_dot_product_attention":
        return "long" if call.scores_shape[-1] > 600 else "small"
    if call.op == "linear_cross_entropy":
        return (
            "many rows"
            if call.input.shape[0] > 2048
            else size_class(call.loss)
            if call.input.size < 9000
            else "thousands"
        )
    shape = call.input.shape
    length = math.prod(shape[axis] for axis in call.reduced_axes) if call.sample_axes else math.prod(shape[-1:])
    if length and call.input.size // length > 65536:
        return "many rows"
    return "vocabulary" if length >= 32000 else "thousands" if length >= 1000 else "small"


@pytest.mark.parametrize("op", OPTIONS)
def test_every_pair_of_option_values_occurs_in_each_dtype_and_size_class(op):
    seen = defaultdict(list)
    for call in (each.call for each in default_cases() if each.api == op and each.call.gradients):
        seen[call.input.dtype, size_class(call)].append({(name, value_of(call, name)) for name in OPTIONS[op]})
    values = [(name, value) for name, values in OPTIONS[op].items() for value in values]
    pairs = [{a, b} for a, b in itertools.combinations(values, 2) if a[0] != b[0]]
    pairs = [pair for pair in pairs if pair not in IMPOSSIBLE]

    groups = set(itertools.product(FLOATS, ("small", "long") if "attention" in op else SIZES))
    if op == "kl_div":  # it has cases of many rows only in bfloat16 and float32
        groups -= {("float16", "many rows"), ("float64", "many rows")}

    for group in sorted(groups):
        assert [pair for pair in pairs if not any(pair <= each for each in seen[group])] == [], group


@pytest.mark.parametrize("op", [op for op, entry in OPERATIONS.items() if entry.torch])
def test_each_operation_gets_every_dtype_in_three_layouts_and_at_a_large_size(op):
    calls = [each.call for each in default_cases() if each.api == op]
    large = {(call.input.dtype, call.manner.layout) for call in calls if call.largest_size > 60_000}

    assert large >= set(itertools.product(FLOATS, ("packed", "sliced", "transposed", "offset")))


def test_the_cases_of_format_2_are_still_there_with_their_ids():
    ids = " ".join(each.id for each in default_cases()[:2088])

    assert hashlib.sha256(ids.encode()).hexdigest()[:16] == "e8742335acbbd55f"


def test_another_order_in_long_rows_alone_cannot_pass_by_luck():
    def reversed_when_long(x, dim=None, dtype=None):
        return F.log_softmax(x.flip(dim), dim, dtype=dtype).flip(dim)

    long_rows = [each for each in default_cases() if each.api == "log_softmax" and each.call.input.shape == (32, 50257)]

    assert first_failure(long_rows, "log_softmax", reversed_when_long).mismatched > 50257


def test_neighbouring_samples_lie_at_very_different_levels():
    for api in ("softmax", "logsumexp", "layer_norm"):
        x = inputs_of(case(api, shape=[64, 9], values="levels", **{"axis": 1} if api != "layer_norm" else {})).x

        assert np.mean(np.abs(np.diff(x.max(axis=1))) > 90) > 0.4 and np.ptp(x, axis=1).max() < 30


def test_a_loss_scale_multiplies_the_upstream_gradient_and_is_part_of_the_line():
    scaled = case(shape=[500, 3], dtype="float16", reduction="none", loss_scale=1024)

    assert 900 < torch.tensor(inputs_of(scaled).upstream).float().std() < 1100
    assert read_line(scaled.config).id == scaled.id != case(shape=[500, 3], dtype="float16", reduction="none").id
    assert "out of range" in read_line(scaled.config.replace("1024", "0")).rejection.message


def test_a_quick_diagnosis_says_where_it_looked_and_leaves_a_large_error_to_a_full_one(tmp_path):
    source = "def softmax(x, dim): return x.double().softmax(dim).float() * (2 if x.shape[dim] == 3001 else 1)"
    sides = sides_of(write(tmp_path / "wide.py", source))

    small, large = (result_of(sides, case("softmax", shape=[2, n])._replace(quick=True)) for n in (3000, 3001))

    assert (small.cause, small.evidence) == ("precision", "indicated")
    assert "shown on the same call of float32 [12, 23]" in small.message
    assert large.cause == "semantics" and "[12, 23]" not in large.message
