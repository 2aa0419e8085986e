import shutil
import subprocess

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import zeroulp
from harness.cases.inputs import inputs_of
from tests.support import COMMAND, write
from tests.tracing.support import cases_in, logits


def test_functions_modules_and_methods_are_all_captured_once(tmp_path):
    x, target = logits(4, 5), torch.tensor([0, 1, 2, 3])

    with zeroulp.capture(tmp_path) as capture:
        for _ in range(2):
            F.softmax(x, dim=1), torch.softmax(x, 1), torch.nn.Softmax(1)(x), x.log_softmax(0), x.sum(1)
            torch.nn.CrossEntropyLoss(label_smoothing=0.1)(x, target), target.sum()

    assert [case.api for case in cases_in(tmp_path)] == ["softmax", "log_softmax", "sum", "cross_entropy"]
    assert (capture.saved, capture.duplicates) == (4, 8) and cases_in(tmp_path)[-1].call.smoothing == 0.1


def test_a_case_has_the_calls_values_strides_and_upstream_gradient(tmp_path):
    leaf, upstream = logits(5, 4).requires_grad_(), logits(5, 4) + 1
    x = (leaf * 1).t()

    with zeroulp.capture(tmp_path):
        y = x.softmax(1)
        x.data.zero_()  # after the call
        y.backward(upstream.t())

    (case,) = cases_in(tmp_path)
    inputs, placements = inputs_of(case), dict(case.call.manner.placements)
    assert np.array_equal(inputs.x, leaf.detach().t()) and np.array_equal(inputs.upstream, upstream.t())
    assert placements["input"].strides == placements["upstream"].strides == (1, 4)


def test_the_usage_and_the_wanted_gradients_are_the_programs(tmp_path):
    x, weight = logits(3, 4), torch.ones(4, requires_grad=True)

    with zeroulp.capture(tmp_path, ops=["softmax", "layer_norm"]):
        x.softmax(1)
        F.layer_norm(x, (4,), weight).sum().backward()

    inference, training = (case.call for case in cases_in(tmp_path))
    assert inference.manner.usage == "no_grad"
    assert (training.manner.usage, list(training.gradients)) == ("sum_backward", ["weight_grad"])


def test_the_folder_keeps_to_its_limit_and_says_what_it_left_out(tmp_path, capsys):
    with zeroulp.capture(tmp_path, max_bytes=100_000):
        for step in range(10):
            (logits(10, 1000) + step).softmax(1)

    assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 100_000 and len(cases_in(tmp_path)) == 2
    assert "8 left out: over the limit of disk" in capsys.readouterr().err


def test_a_call_that_cannot_be_saved_does_not_stop_the_program(tmp_path):
    with zeroulp.capture(tmp_path) as capture:
        rows = torch.vmap(lambda row: row.softmax(0))(logits(2, 3))

    assert torch.equal(rows, logits(2, 3).softmax(1)) and capture.left_out.total() == 1


def test_a_folder_keeps_its_ids_when_it_moves_and_grows(tmp_path):
    with zeroulp.capture(tmp_path / "here"):
        logits(3).softmax(0)
    (first,) = cases_in(tmp_path / "here")
    shutil.move(tmp_path / "here", tmp_path / "over there")

    with zeroulp.capture(tmp_path / "over there"):
        logits(3).softmax(0), (logits(3) * 2).softmax(0)

    old, new = cases_in(tmp_path / "over there")
    assert old.id == first.id != new.id


def test_someone_elses_file_is_not_written_to(tmp_path):
    own = write(tmp_path / "cases.txt", "mine")

    with pytest.raises(zeroulp.UsageError, match="not from a capture"), zeroulp.capture(tmp_path):
        pass
    assert own.read_text() == "mine"


def test_the_command_runs_a_script_as_python_would(tmp_path):
    script = """
        import os, sys
        os.environ["OMP_NUM_THREADS"] = "1"
        import torch
        torch.ones(2, 3).softmax(1)
        print(__name__, sys.argv[1:], torch.get_num_threads(), "OPENBLAS_NUM_THREADS" in os.environ)
        sys.exit(7)
    """
    command = [*COMMAND, "capture", "--out", tmp_path / "calls", write(tmp_path / "train.py", script), "--out", "x"]

    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": ""}, timeout=120)

    assert (done.returncode, done.stdout) == (7, "__main__ ['--out', 'x'] 1 False\n"), done.stderr
    assert "Captured 1 call" in done.stderr and len(cases_in(tmp_path / "calls")) == 1
