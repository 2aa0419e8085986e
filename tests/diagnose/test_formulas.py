"""A choice whose cause is a formula must be equal in algebra, or another function could be proven to be rounding."""

import random

import numpy as np
import pytest

from harness.arithmetic.describe import deed
from harness.cases.inputs import inputs_of
from harness.diagnose.families import model_of
from harness.diagnose.samples import interpreter_for
from tests.support import cases

LOSSES = {"weight": [False, True], "label_smoothing": [0.0, 0.2], "reduction": ["none", "mean"]}
CASES = [
    *cases("cross_entropy", shape=[[12, 9]], dtype="float64", label=["hard", "soft"], **LOSSES),
    *cases("cross_entropy", shape=[[12, 9]], dtype="float64", use_softmax=False, **LOSSES),
    *(
        each
        for api in ("softmax", "log_softmax", "mean", "logsumexp")
        for each in cases(api, shape=[[6, 9]], dtype="float64")
    ),
    *(each for api in ("layer_norm", "rms_norm") for each in cases(api, shape=[[6, 9]], dtype="float64", weight=True)),
]


@pytest.mark.parametrize("one", CASES, ids=lambda one: one.id)
def test_every_mix_of_formulas_computes_the_same_function(one):
    model, rng = model_of(one.call), random.Random(0)
    interpreter = interpreter_for(model, [inputs_of(one)])
    expected, assignment = interpreter.run(model.program({}, model.outputs), model.outputs), {}

    for _ in range(150):  # a walk, since a formula brings choices of its own
        decisions = model.program(assignment, model.outputs).decisions
        choice = rng.choice([c for c in decisions if c.kind == "listed" and c.cause in ("formula", "reduction_order")])
        value = rng.choice([option for option in decisions[choice].options if option not in choice.unfaithful])
        assignment = assignment | {choice: value}

        actual = interpreter.run(model.program(assignment, model.outputs), model.outputs)

        for name in model.outputs:
            assert np.allclose(actual[name], expected[name], 1e-9, 1e-12), f"{one.config}: {deed(choice, value)}"
