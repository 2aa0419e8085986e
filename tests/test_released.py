"""Programs written against the first release still run."""

import subprocess
import sys
from dataclasses import replace

import numpy as np

from tests.support import ROOT, line, needs_avx2


@needs_avx2
def test_a_reproducer_that_it_wrote_still_shows_its_residual():
    """This one uses the kernel library, the line reader, Inputs and the reference."""
    done = subprocess.run([sys.executable, ROOT / "tests/released/reproducer.txt"], capture_output=True, text=True)

    assert done.returncode == 1 and "elements differ" in done.stdout, done.stderr


def test_a_case_can_still_be_evaluated_by_the_old_names():
    from harness.cases.inputs import inputs_of
    from harness.cases.lines import read_line
    from harness.runner.evaluate import evaluate
    from harness.runner.settings import Settings
    from harness.runner.sides import Sides

    case, sides = read_line(line()), Sides.set_up(Settings("torch.nn.functional", ("compatible",), "cpu"))
    zeros = replace(inputs_of(case), x=np.zeros((4, 3), np.float32))

    assert [step.result.status for step in evaluate(sides, case, ["compatible"])] == ["strict_pass"]
    assert case.call.is_loss and sides.reference.run(case.call, zeros)["loss"] == np.float32(np.log(3))
