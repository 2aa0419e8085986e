"""The exact value against mpmath, which gets its gradients by differentiating and not from a formula."""

import mpmath
import numpy as np
import pytest

from harness.cases.inputs import inputs_of
from harness.ops.exact import exact
from tests.support import cases

CASES = [
    *cases(
        shape=[[3, 4]],
        dtype="float64",
        label=["hard", "soft"],
        weight=[False, True],
        reduction=["none", "sum", "mean"],
        label_smoothing=[0.0, 0.1],
        use_softmax=[True, False],
    ),
    *cases(shape=[[3, 4]], dtype=["float64", "float32"], label=["hard", "soft"], values=["large", "very_negative"]),
    *cases("softmax", shape=[[3, 4]], dtype="float64", axis=[0, 1], values=["normal", "large"]),
    *cases("log_softmax", shape=[[3, 4]], dtype="float64", axis=[0, 1], values=["normal", "large"]),
    *cases("nll_loss", shape=[[3, 4]], dtype="float64", weight=True),
    *cases("softmax_with_cross_entropy", shape=[[3, 4]], dtype="float64", label=["hard", "soft"], return_softmax=True),
    *cases("c_softmax_with_cross_entropy", shape=[[3, 4]], dtype="float64", nranks=2, label_smoothing=0.1),
]
exp, log = (np.vectorize(function, otypes=[object]) for function in (mpmath.exp, mpmath.log))


def precise(array):
    def number(value):
        numerator, denominator = value.as_integer_ratio()
        return mpmath.mpf(numerator) / denominator

    return np.array([number(value) for value in np.ravel(array)], object).reshape(np.shape(array))


def by_definition(call, x, inputs):
    softmax = exp(x) / exp(x).sum(axis=call.axis, keepdims=True)
    if "loss" not in call.outputs:
        return {"out": softmax if call.op == "softmax" else log(softmax)}
    log_p = x if call.input_kind == "log_probabilities" else log(softmax if call.input_kind == "logits" else x)
    label = precise(inputs.label) if call.soft else (inputs.label.reshape(-1, 1) == np.arange(4)).astype(object)
    kept = np.full(3, True) if call.soft else inputs.label.ravel() != call.ignore_index
    weight, smoothing = precise(np.ones(4) if inputs.weight is None else inputs.weight), mpmath.mpf(call.smoothing)
    losses = -((label * (1 - smoothing) + smoothing / 4) * weight * log_p).sum(axis=1) * kept
    denominator = 1 if call.reduction == "sum" else 3 if call.soft else (label * weight).sum()
    loss = losses if call.reduction == "none" else losses.sum() / denominator
    return {"loss": np.reshape(loss, call.outputs["loss"].shape), "softmax": softmax}


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="long double is only double here")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
@mpmath.workdps(300)
def test_the_exact_value_is_far_better_than_float64(case):
    call, inputs, step = case.call, inputs_of(case), mpmath.mpf(10) ** -120
    x = precise(inputs.x)

    def objective(x):
        return np.sum(by_definition(call, x, inputs)[call.main_output] * precise(inputs.upstream))

    slopes = [(objective(x + nudge * step) - objective(x)) / step for nudge in np.eye(12).reshape(12, 3, 4)]
    expected = by_definition(call, x, inputs) | {"grad": np.reshape(slopes, (3, 4))}

    for name, values in exact(call, inputs).values.items():
        error = np.abs(precise(values) - expected[name])
        assert np.all(error <= np.abs(expected[name]) * 2.0**-56 + 1e-110), f"{name} of {case.config}"
