"""What the tests share: short ways to name a case, run a side and read a run."""

import csv
import subprocess
import sys
import textwrap
import time
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml

from harness.backends.pinned_torch import torch
from harness.cases.sweep import read_sweeps
from harness.devices.host import host_device
from harness.evaluate.evaluation import OWN_FAULT, evaluate
from harness.evaluate.sides import Sides
from harness.kernels.execute import numerics_named
from harness.sides.functional import pytorch_side
from harness.sides.own_kernels import OwnKernels
from harness.store.settings import Settings

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, str(ROOT / "run_compare.py")]
REFERENCE = pytorch_side("cpu", "torch")

needs_avx2 = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() != "AVX2",
    reason="PyTorch has another order here; the recording stands in for it",
)


def cases(api="cross_entropy", **matrix):
    """The cases of a sweep's matrix."""
    return list(read_sweeps(yaml.safe_dump({"api": api, "matrix": matrix}), "test.yaml", None, Counter()))


def case(api="cross_entropy", **keys):
    (only,) = cases(api, **{key: [value] for key, value in keys.items()})
    return only


def kernels(numerics, device=None):
    device = device or host_device()
    return OwnKernels(device, numerics_named(numerics, device.name == "gpu"))


@cache
def sides_of(candidate="kernels", **settings):
    return Sides.set_up(Settings(str(candidate), device="cpu", **settings))


def result_of(sides, one_case, mode="compatible"):
    *_, last = evaluate(sides, one_case, [mode])
    assert not any(note.startswith(OWN_FAULT) for note in last.result.experiments), last.result.experiments
    return last.result


def line(rows=4, classes=3, options="", dtype="float32"):
    tensors = f'Tensor([{rows}, {classes}],"{dtype}"), Tensor([{rows}],"int64")'
    return f"paddle.nn.functional.cross_entropy({tensors}, {options})"


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), "utf-8")
    return path


def rows_of(folder):
    with (Path(folder) / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def statuses_of(folder):
    return [row["status"] for row in rows_of(folder)]


def python(code, **options):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return outcome


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def on_host(device, function, *arrays, upstream=None, **options):
    """A library function's result and gradient as NumPy arrays. The upstream gradient defaults to ones."""
    options = {name: device.from_host(v) if isinstance(v, np.ndarray) else v for name, v in options.items()}
    result, backward = function(*map(device.from_host, arrays), **options)
    result = device.to_host(result)
    return result, device.to_host(backward(device.from_host(np.ones_like(result) if upstream is None else upstream)))
