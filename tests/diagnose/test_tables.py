"""Reading a side's own exp."""

import numpy as np
import pytest
import torch

from harness.diagnose.families.softmax.tables import Softmaxes, read_exp
from tests.diagnose.pieces import with_backward
from tests.diagnose.test_proofs import diagnosed, lab_of
from tests.support import needs_avx2


def own_exp(x):
    return torch.exp(x / 2) * torch.exp(x / 2)


def serial_softmax(x):
    e = own_exp(torch.from_numpy(x - x.max(1, keepdims=True))).numpy()
    return e * (1 / np.cumsum(e, 1)[:, -1:])


def test_every_value_of_a_vocabulary_is_read_from_a_serial_sum():
    arguments = np.unique(-np.abs(np.random.default_rng(0).normal(4, 2, 1_000_000)).astype(np.float32))

    values = read_exp(Softmaxes(64, serial_softmax), arguments)

    assert np.array_equal(values, own_exp(torch.from_numpy(arguments)).numpy())


def softmax(x, dim):
    e = own_exp(x - x.amax(dim, keepdim=True))
    return e / e.sum(dim, keepdim=True)


def logsumexp(x, dim):
    values = x.detach()
    top = values.amax(dim, keepdim=True)
    y = own_exp(values - top).sum(dim).log() + top.squeeze(-1)
    return with_backward(x, y, lambda g, y: g[..., None] * softmax(values, dim))


@needs_avx2
@pytest.mark.parametrize(
    ("others", "keys"), [({}, {}), ({"softmax": softmax}, {"usage": "no_grad"})], ids=["its gradient", "the softmax"]
)
def test_the_exp_of_a_logsumexp_is_read(others, keys):
    diagnosis = diagnosed(lab_of(logsumexp=logsumexp, **others), "logsumexp", shape=[200, 12], axis=-1, **keys)

    assert diagnosis.evidence == "proven"
    assert any("its own exp, read as a table" in finding.candidate for finding in diagnosis.findings)


def test_rows_that_never_reach_their_sum_are_given_up():
    calls = []

    def never_a_power_of_two(x):
        calls.append(x)
        return np.nextafter(serial_softmax(x).astype(np.float64), 1)

    values = read_exp(Softmaxes(64, never_a_power_of_two), np.linspace(-9, -1, 1000, dtype=np.float32))

    assert np.isnan(values).all() and len(calls) < 30
