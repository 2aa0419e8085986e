"""A result that depends on an uninitialised local variable is a finding, even where it is right."""

import re
from pathlib import Path

import numpy as np
import pytest

from harness.devices.user.inspection import Inspection, inspected
from zeroulp.cuda import kernel

SOURCE = Path(__file__).with_name("locals.cu")
X = np.float32([1, 2, 3])
UNSET = ["sum", "best", "kept", "value", "plain", "partly", "pack", "found", "i", "wide", "bits", "in_a_case", "tile"]
UNSET += ["forgotten"]


def inspect(name, *arguments):
    return inspected(lambda: kernel(SOURCE, name, ["--fmad=false"])(1, 32, arguments) or {})[1]


@pytest.mark.parametrize("name", UNSET)
def test_the_finding_names_the_variable_and_its_line(name):
    line = next(n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if re.search(f"// {name}$", text))

    (finding,) = inspect("unset", np.zeros(32, np.float32), X, 3, UNSET.index(name)).findings

    assert finding.cause == "memory"
    assert finding.candidate == f"reads the local {name}, declared at locals.cu:{line}, before it is set"


def test_variables_that_are_set_later_or_never_used_get_no_finding():
    out = np.zeros(32, np.float32)

    assert inspect("all_set", out, np.zeros(64, np.int32), X, 3) == Inspection()
    assert np.array_equal(out, X[np.arange(32) % 3] + 2 + 1 + 6 + 1 - 1)
