"""Tensor cores against steps that were recorded on an A100 and an H100.

tensor_core_steps.jsonl has a few of those that Khattak and Mikaitis recorded, from
north-numerical-computing/MATLAB-tensor-core at b12b5a7, under the BSD 2-Clause licence. They are chosen so that each
wrong constant fails some. Each number is a float32's bits.
"""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.tensor_core_steps import matches, read_steps, wrong_cores
from harness.arithmetic.products import multiply
from harness.arithmetic.tensor_cores import CORES, TensorCores, as_tf32

STEPS = read_steps(Path(__file__).with_name("tensor_core_steps.jsonl"))


@pytest.mark.parametrize("kind", STEPS, ids=" ".join)
def test_every_recorded_step_is_given_and_no_wrong_constant_gives_all(monkeypatch, kind):
    assert matches(kind, STEPS[kind]).all()
    for core in wrong_cores(kind):
        monkeypatch.setitem(CORES, kind[0], core)

        assert not matches(kind, STEPS[kind]).all(), core


def test_a_step_cuts_toward_zero_and_the_next_starts_from_its_result():
    a = np.zeros((1, 9), np.float32)
    a[0, [0, 1, 8]] = 1, -(2.0**-25), -1  # Ampere drops the small term, and Hopper keeps it
    ampere, hopper = (multiply(TensorCores(card, "bfloat16"), a, np.ones((9, 1), np.float32)) for card in CORES)

    assert (ampere.item(), hopper.item()) == (0, -(2.0**-25))


def test_tf32_is_cut_or_rounded_at_its_tenth_bit():
    x = np.float32([1 + 2**-11, 1 + 3 * 2**-11, np.inf])

    assert as_tf32(x, "cut").tolist() == [1, 1 + 2**-10, np.inf]
    assert as_tf32(x, "nearest_even").tolist() == [1, 1 + 2**-9, np.inf]
    assert as_tf32(x, "nearest_away").tolist() == [1 + 2**-10, 1 + 2**-9, np.inf]
