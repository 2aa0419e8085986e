"""PyTorch on an NVIDIA GPU as our kernels predict it, and how well each case's prediction is backed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch

from harness.kernels.plans import WARP
from harness.kernels.torch_build import Layout, TorchBuild
from harness.ops import Call
from harness.ops.reductions import ReductionCall
from harness.ops.softmax import SoftmaxCall
from harness.sides.own_kernels import OwnKernels

# Strongest first. docs/torch-cuda.md has the evidence, and kernels/torch_cuda.py lists it for each path.
BACKINGS = {
    "recorded": "values that others recorded on NVIDIA cards",
    "headers": "PyTorch's shipped CUDA headers, run on a CPU",
    "restatement": "a restatement of PyTorch's source",
}
# The most classes in a row of which a card's result is known.
_LONGEST_RECORDED_ROW = {
    ("softmax", "float32"): 256,
    ("softmax", "float64"): 4,
    ("log_softmax", "float32"): 4,
    ("log_softmax", "float64"): 8,
}
_LONGEST_RECORDED_GRADIENT = 4


@dataclass(frozen=True)
class Prediction(OwnKernels):
    def caveats(self) -> Sequence[str]:
        return [
            "The reference is a prediction of PyTorch on an NVIDIA GPU by zeroulp's kernels, not PyTorch itself. "
            "Each result's `backing` says what its path rests on."
        ]


@singledispatch
def backing(call: Call, build: TorchBuild) -> str:
    """A key of BACKINGS: that of the weakest step which the call takes."""
    return "restatement"


@backing.register
def _softmax(call: SoftmaxCall, build: TorchBuild) -> str:
    layout = Layout.of_softmax(call)
    source = call.input.dtype if build.reads_as_is(call.input.dtype, call.dtype) else call.dtype
    orders = [build.forward_order(layout, source, call.dtype, log=False)]
    if call.gradients:
        orders.append(build.backward_order(layout, call.dtype))
    if any(order.columns or order.lanes > WARP for order in orders):
        return "restatement"
    longest = _LONGEST_RECORDED_ROW.get((call.op, source), 0)
    if call.gradients:
        longest = min(longest, _LONGEST_RECORDED_GRADIENT)
    return "recorded" if 0 < layout.slices.classes <= longest else "headers"


@backing.register
def _reduction(call: ReductionCall, build: TorchBuild) -> str:
    return "restatement" if call.op == "logsumexp" else "headers"


def backing_sentence(key: str) -> str:
    return f"The reference is a prediction, backed here by {BACKINGS[key]}."
