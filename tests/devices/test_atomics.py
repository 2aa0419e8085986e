"""Atomics neither hide a race nor pass for one."""

import re
from pathlib import Path

import numpy as np
import pytest

from harness.devices.user.inspection import inspected
from harness.ops.dtypes import NUMPY
from zeroulp.cuda import kernel

SOURCE = Path(__file__).with_name("atomics.cu")
ATOMICS, RACES = (re.findall(r"k\w+", names) for names in re.findall(r"enum \w+ \{(.*?)\}", SOURCE.read_text(), re.S))
X = np.random.default_rng(0).standard_normal((3, 64)).astype(np.float32)


def inspect(name, *arguments):
    return inspected(lambda: kernel(SOURCE, name, ["--fmad=false"])(3, 64, arguments) or {})[1]


def beside(atomics, race, x=X):
    floats = np.ones(256, np.float32), np.zeros(256, np.float32), np.zeros(16, np.float32)
    others = np.zeros(3, np.int32), np.zeros(1, NUMPY["bfloat16"])
    return inspect("beside", *floats, *others, x, ATOMICS.index(atomics), RACES.index(race))


@pytest.mark.parametrize("atomics", ATOMICS)
def test_right_uses_of_atomics_get_no_finding(atomics):
    for seed in range(5):
        x = np.random.default_rng(seed).standard_normal((3, 64)).astype(np.float32)

        assert beside(atomics, "kNoRace", x).findings == ()


@pytest.mark.parametrize("atomics", ["kSum", "kHalfSum", "kSwapLoop", "kSharedSum", "kTickets"])
def test_a_result_that_follows_the_order_of_atomics_is_unstable(atomics):
    assert beside(atomics, "kNoRace").unstable == "atomics"


@pytest.mark.parametrize("race", RACES[1:])
def test_no_use_of_atomics_hides_a_race_on_another_array(race):
    # These have a barrier, which mends that race.
    ordered = {"kSharedSum", "kBlockLock", "kLastBlock"} if race == "kAcrossTheAtomics" else set()

    causes = {atomics: [finding.cause for finding in beside(atomics, race).findings] for atomics in ATOMICS}

    assert causes == {atomics: [] if atomics in ordered else ["race"] for atomics in ATOMICS}


@pytest.mark.parametrize("race", ["kReadTooEarly", "kLostInABlock", "kLostAmongBlocks"])
@pytest.mark.parametrize("atomics", ["kSum", "kLock", "kLastBlock"])
def test_the_finding_names_the_race_and_not_the_atomics(atomics, race):
    lines = SOURCE.read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if race in text.partition("//")[2])

    (finding,) = beside(atomics, race).findings

    assert f"atomics.cu:{line}" in finding.sentence and finding.experiment.endswith("changed out")


def test_a_race_that_moves_bfloat16_by_a_rounding_is_found():
    (finding,) = inspect("centre", np.zeros((3, 64), NUMPY["bfloat16"]), np.zeros(64, np.float32), X).findings

    assert finding.cause == "race" and "the shared sums" in finding.sentence


@pytest.mark.parametrize("options", [[], pytest.param(["--ftz=true"], marks=pytest.mark.slow)])
def test_a_float_atomic_flushes_subnormals_in_global_memory_only(device, options):
    def sums(*terms):
        out = device.from_host(np.zeros(2, np.float32))
        kernel(SOURCE, "add_two", ["--fmad=false", *options])(1, 1, (out, device.from_host(np.float32(terms))))
        return device.to_host(out).tolist()

    least = 2.0**-126
    assert sums(least, least / 2) == [least, 1.5 * least]
    assert sums(least / 2, least) == [least, 1.5 * least]
    assert sums(1.5 * least, -least) == [0, least / 2]
    assert np.signbit(sums(-1.5 * least, least)).all()
