"""On a GPU: whether live PyTorch gives the bits that `--reference torch-cuda` predicts on the host."""

from collections import Counter

from harness.cases.inputs import inputs_of
from harness.cases.sweep import read_sweeps
from harness.compare import compare
from harness.devices.host import host_device
from harness.kernels.compatible import Compatible
from harness.sides.base import Side
from harness.sides.environment import build_of
from harness.sides.prediction import BACKINGS, Prediction, backing

# One case or two on each path that kernels/torch_cuda.py lists, none of them with atomics.
_SWEEPS = """
matrix:
  api: [softmax, log_softmax]
  dtype: [float32, float64, bfloat16]
  shape: [[8, 100], [8, 500], [8, 3000], [8, 12000], [8, 50257]]
---
matrix: {api: [softmax], shape: [[2, 200, 8], [2, 30, 100]], axis: [1]}
---
matrix: {api: [sum, mean, logsumexp], shape: [[16, 1000], [2, 200000]], axis: [0, 1]}
---
matrix: {api: [cross_entropy], shape: [[800, 50]], label: [hard, soft], weight: [true], label_smoothing: [0, 0.1]}
---
matrix: {api: [cross_entropy], shape: [[2, 10, 1500]], axis: [1]}
"""


def check_prediction(live: Side, environment: dict[str, object]) -> tuple[str, list[str]]:
    """A count for each kind of backing, and the cases that differ. `environment` is that of `live`."""
    build = build_of(environment)
    prediction = Prediction(host_device(), Compatible(build))
    tried, matched, differing = Counter[str](), Counter[str](), []
    for case in read_sweeps(_SWEEPS, "doctor", None, Counter()):
        assert case.call is not None
        inputs, kind = inputs_of(case), backing(case.call, build)
        comparison = compare(prediction.run(case.call, inputs), live.run(case.call, inputs))
        tried[kind] += 1
        matched[kind] += not comparison.failing
        if comparison.failing:
            differing.append(f"{case.config}: {comparison}")
    return ", ".join(f"{matched[kind]} of {tried[kind]} ({kind})" for kind in BACKINGS), differing
