"""Each family's program, choices and probes, and the model that belongs to a call."""

from functools import singledispatch

from harness.diagnose.families.distributions.entropy import EntropyModel
from harness.diagnose.families.distributions.kl_div import KlDivModel
from harness.diagnose.families.distributions.log_probs import TokenLogProbsModel
from harness.diagnose.families.losses.model import LossModel
from harness.diagnose.families.norms.model import NormModel
from harness.diagnose.families.reductions.model import LogSumExpModel, ReductionModel
from harness.diagnose.families.softmax.model import SoftmaxModel
from harness.diagnose.model import AnyModel
from harness.ops import Call
from harness.ops.distributions import EntropyCall, KlDivCall, TokenLogProbsCall
from harness.ops.losses.call import LossCall
from harness.ops.norms.call import NormCall
from harness.ops.reductions.call import ReductionCall
from harness.ops.softmax.call import SoftmaxCall


@singledispatch
def model_of(call: Call) -> AnyModel | None:
    """None for a family without one. Put `@model_of.register(YourCall)` above a subclass of Model to add it."""
    return None


model_of.register(SoftmaxCall, SoftmaxModel)
model_of.register(LossCall, LossModel)
model_of.register(TokenLogProbsCall, TokenLogProbsModel)
model_of.register(EntropyCall, EntropyModel)
model_of.register(KlDivCall, KlDivModel)
model_of.register(NormCall, NormModel)
model_of.register(ReductionCall, lambda call: (LogSumExpModel if call.op == "logsumexp" else ReductionModel)(call))
