"""Where Paddle 3.3 computes another function than PyTorch, as the `meaning` that a call's exact value takes."""

from functools import singledispatch
from typing import Any

from harness.ops import Call
from harness.ops.losses import LossCall
from harness.ops.meaning import PADDLE_CPU_CLAMP, PADDLE_LOG_OF_ZERO, Meaning
from harness.ops.norms import NormCall
from harness.ops.norms.exact import NormMeaning
from harness.ops.reductions import ReductionCall
from harness.ops.reductions.exact import ReductionMeaning
from harness.ops.softmax import SoftmaxCall

# Names a field of a meaning where no replay proves it: a stage, Paddle's deed, and PyTorch's.
PADDLE_WORDS = {
    "infinite_maximum": ("Slice with +inf, or only -inf", "gives NaN, as Paddle does", "gives that infinity"),
    "epsilon": ("Epsilon", "rounds it to float32", "uses the call's"),
    "frozen_weight": ("Backward pass", "leaves the weight out", "applies the weight"),
}


@singledispatch
def paddle_meaning(call: Call, on_cpu: bool) -> Any:
    return None


@paddle_meaning.register
def _softmax(call: SoftmaxCall, on_cpu: bool) -> Meaning:
    return Meaning(clamp=PADDLE_CPU_CLAMP if on_cpu else None)


@paddle_meaning.register
def _loss(call: LossCall, on_cpu: bool) -> Meaning:
    if call.sharded:
        return Meaning()
    meaning = Meaning(clamp=PADDLE_CPU_CLAMP if on_cpu else None, log_of_zero=PADDLE_LOG_OF_ZERO)
    counts_all = call.op == "cross_entropy" and call.weight is None and call.ignore_index < 0
    meaning = meaning._replace(empty_mean="nan" if counts_all else "zero")
    if not (call.soft or call.smoothing):
        return meaning._replace(denominator="samples" if counts_all else "standard")
    return meaning._replace(
        ignored="counted",
        weight="per_sample",
        smoothing="float32",
        denominator="targets" if call.ignore_index < 0 else "unignored_elements",
        gradient="p_minus_q",
    )


@paddle_meaning.register
def _reduction(call: ReductionCall, on_cpu: bool) -> ReductionMeaning:
    return ReductionMeaning(infinite_maximum="nan" if on_cpu and call.op == "logsumexp" else "kept")


@paddle_meaning.register
def _norm(call: NormCall, on_cpu: bool) -> NormMeaning:
    return NormMeaning(epsilon="float32", frozen_weight="left_out" if on_cpu and call.centred else "applied")
