"""Nondeterminism is put down only to a side that was seen to differ from itself."""

from itertools import count

import pytest
import torch
import torch.nn.functional as F

import zeroulp
from harness.cases.inputs import inputs_of
from harness.diagnose import classify
from harness.diagnose.calls import batches, manner
from harness.diagnose.lab import Lab, Trial
from harness.findings import Diagnosis
from harness.sides.functional import FunctionalSide
from tests.support import REFERENCE, case


def side(softmax):
    return FunctionalSide("cpu", {"softmax": softmax}, trusted=False)


def trial_of(candidate, reference, **keys):
    one = case("softmax", **keys)
    inputs = inputs_of(one)
    return Trial(one.call, inputs, candidate.run(one.call, inputs), reference.run(one.call, inputs))


def test_a_reference_whose_second_use_differs_is_not_the_candidates_fault():
    trial = trial_of(REFERENCE, REFERENCE, shape=[4, 9], usage="twice")
    trial = trial._replace(expected=trial.expected | {"out_again": trial.expected["out"] * 2})

    (finding,) = manner.explain(REFERENCE, REFERENCE, trial, lambda plain: Diagnosis()).findings

    assert (finding.cause, finding.candidate) == ("nondeterministic", "") and "other bits" in finding.reference


def test_a_rerun_that_raises_does_not_prove_nondeterminism():
    calls = count()

    def softmax(x, dim):
        if next(calls):
            raise RuntimeError("out of workspace")
        return F.softmax(x, dim) * 2

    candidate = side(softmax)

    assert batches.explain(candidate, trial_of(candidate, REFERENCE, shape=[4, 9])).cause != "nondeterministic"


def test_a_case_too_large_to_replay_is_still_run_again(monkeypatch):
    monkeypatch.setattr(classify, "WHOLE_ELEMENTS", 100)
    monkeypatch.setattr(classify, "LARGE", 50)
    calls = count(1)
    candidate = side(lambda x, dim: F.softmax(x, dim) * torch.tensor(1 + (len(x) > 20) * next(calls) * 2.0**-20))

    diagnosis = classify.diagnose(Lab(candidate, REFERENCE), trial_of(candidate, REFERENCE, shape=[40, 9]))

    assert (diagnosis.cause, diagnosis.evidence) == ("nondeterministic", "proven")


@pytest.mark.parametrize("raises", [lambda call: call == 0, lambda call: call % 2 == 0], ids=["once", "every other"])
@pytest.mark.parametrize("transposed", [False, True])
def test_an_error_that_comes_and_goes_is_not_put_down_to_the_values_or_the_layout(raises, transposed):
    calls = count()

    def softmax(x, dim):
        if raises(next(calls)):
            raise RuntimeError("not ready")
        return F.softmax(x, dim)

    x = torch.arange(16.0).view(4, 4)
    result = zeroulp.compare(softmax, "softmax", x.T if transposed else x, dim=-1)

    assert (result.status, result.causes) == ("candidate_error", ("nondeterministic",))
