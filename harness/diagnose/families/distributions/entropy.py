"""The entropy as a program. The defaults are those of torch.distributions.Categorical on a CPU."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from harness.arithmetic.choices import Assignment, Choice, formula_choice, order_choice, rounding_choice
from harness.arithmetic.functions import FUNCTIONS
from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.program import Axes
from harness.arithmetic.writing import Value, Writer, line
from harness.diagnose.families.reductions.choices import BACKWARD_EXP, ORDER
from harness.diagnose.families.reductions.program import LogSumExp
from harness.diagnose.families.rows import BOTH_AXES, CLASSES, SAMPLES, RowModel
from harness.diagnose.families.softmax import choices as softmax
from harness.diagnose.families.softmax.probes import ABSENT
from harness.diagnose.families.softmax.program import Rows, SoftmaxStage
from harness.diagnose.model import Probe
from harness.ops import GRADIENT, Call, Inputs, TensorSpec
from harness.ops.distributions import EntropyCall
from harness.ops.dtypes import HALVES, Array, convert, largest
from harness.sides.cuda_orders import CudaOrders

FORMULA = Choice(
    "Entropy",
    "formula",
    deeds={
        "normalised": "computes -sum(softmax(y) * y), with y = x - logsumexp(x)",
        "products": "computes -sum(p * log p), with p = softmax(x)",
        "log_of_p": "computes -sum(p * log(p)), taking the log of each probability",
        "of_logs": "computes -sum(exp(y) * y), with y = log_softmax(x)",
        "mean_logit": "computes logsumexp(x) - sum(p * x)",
        "moments": "computes log(sum(e)) - sum(e * z) / sum(e), with z = x - max and e = exp(z)",
    },
)
BACKWARD = formula_choice(
    "Backward pass of the entropy",
    steps="differentiates its steps one by one",
    closed="computes -g * p * (log p + entropy)",
)
ADDED_LAST = formula_choice(
    "Parts of the entropy's gradient",
    softmax="adds the part that comes through the softmax last",
    logsumexp="adds the part that comes through the logsumexp last",
)
EXP_OF_LOGS = Choice("Probabilities from their logs", "math_function", "exp")
SLOPE = formula_choice(
    "Backward pass of p * log(p)", steps="differentiates the product and the log", closed="multiplies by 1 + log(p)"
)
SLOPE_LOG = Choice("Backward pass's logarithm", "math_function", "log")
STEPS = rounding_choice("Entropy", "every step")
TERMS_SUM = order_choice("Sum of the entropy's terms")
NORMALISER_SUM = order_choice("Gradient of the logsumexp")
_PROBABILITIES = "for the probabilities"
_STANDARD = (64, 27)


class Entropy:
    def __init__(self, w: Writer, dtype: str, classes: int) -> None:
        self.w, self.dtype = w, dtype
        self.rows = rows = Rows(classes, True, False, w.choose(softmax.RUNS_AS, dtype))
        self.x = x = self._tensor("x", BOTH_AXES)
        self.formula, self.every_step = w.choose(FORMULA), w.narrowing(STEPS, x.dtype, rows.half)
        self.torch_sum = TorchSum(register_lanes(x.dtype), bool(rows.half))

    def _tensor(self, name: str, axes: Axes) -> Value:
        return self.w.input(name, self.dtype, axes).cast(self.rows.dtype)

    @cached_property
    def normaliser(self) -> LogSumExp:
        return LogSumExp(self.w, self.x, CLASSES, self.torch_sum, self.rows.half)

    @cached_property
    def logs(self) -> SoftmaxStage:
        return SoftmaxStage(self.w, self.x, CLASSES, self.rows._replace(log=True), "for the logs")

    @cached_property
    def softmax(self) -> SoftmaxStage:
        given = self.log_p if self.formula == "normalised" else self.x
        return SoftmaxStage(self.w, given, CLASSES, self.rows, _PROBABILITIES)

    @line
    def log_p(self) -> Value:
        if self.formula in ("products", "of_logs"):
            return self.logs.log_probabilities.cast(self.x.dtype)
        if self.formula == "log_of_p":
            return self.w.function(softmax.LOG_OF_P, self.p, CLASSES, FUNCTIONS["torch.log"]).named("log_p")
        return (self.x - self.normaliser.result).named("log_p")

    @line
    def p(self) -> Value:
        if self.formula == "of_logs":
            return self.w.function(EXP_OF_LOGS, self.log_p, CLASSES, FUNCTIONS["torch.exp"]).named("p")
        return self.softmax.probabilities.cast(self.x.dtype).to(self.every_step)

    def _finite(self, value: Value) -> Value:
        """So that a masked class gives no 0 * -inf."""
        return self.w.larger(value, -largest(self.rows.dtype))

    @line
    def mean(self) -> Value:
        """Of what the formula weighs by the probabilities."""
        if self.formula == "moments":
            e, z = self.normaliser.row_exponentials, self._finite(self.normaliser.row_shifted)
            return (self.w.sum(TERMS_SUM, e, CLASSES, self.torch_sum, z) / self.normaliser.sum).named("mean")
        weighed = self._finite(self.x if self.formula == "mean_logit" else self.log_p)
        return self.w.sum(TERMS_SUM, weighed, CLASSES, self.torch_sum, self.p).named("mean")

    @line
    def result(self) -> Value:
        if self.formula == "moments":
            return self.normaliser.log_sum - self.mean
        return self.normaliser.result - self.mean if self.formula == "mean_logit" else -self.mean

    @line
    def _slope(self) -> Value:
        """Of p * log(p). torch.special.entr takes another log for it than in its forward pass."""
        return self._finite(self.w.function(SLOPE_LOG, self.p, CLASSES, FUNCTIONS["torch.log"])) + 1.0

    @line
    def gradient(self) -> Value:
        w, g, stage = self.w, self._tensor("g", (SAMPLES,)), self.normaliser
        if self.formula == "moments":
            return stage.row_exponentials * (self.mean - self._finite(stage.row_shifted)) * (g / stage.sum)
        if w.choose(BACKWARD) == "closed":
            return -g * self.p * (self._finite(self.log_p) + self.result)
        weighed = self._finite(self.x if self.formula == "mean_logit" else self.log_p)
        direct, of_p = -g * self.p, -g * weighed
        if self.formula == "of_logs":
            return self.logs.gradient(direct + of_p * self.p)
        if self.formula == "log_of_p":
            return self.softmax.gradient(of_p + direct / self.p if w.choose(SLOPE) == "steps" else -g * self._slope)
        through_softmax = self.softmax.gradient(of_p).cast(g.dtype).to(self.every_step)
        if self.formula == "products":
            return through_softmax + self.logs.gradient(direct).cast(g.dtype).to(self.every_step)
        if self.formula == "mean_logit":
            if w.choose(ADDED_LAST) == "logsumexp":  # autograd goes by the order in which they were computed
                return (direct + through_softmax) + stage.gradient(g)
            return (direct + stage.gradient(g)) + through_softmax
        dy = (through_softmax + direct).named("dy")
        return dy + stage.gradient(-w.sum(NORMALISER_SUM, dy, CLASSES, self.torch_sum))


class EntropyModel(RowModel[EntropyCall]):
    def write(self, w: Writer, outputs: Sequence[str]) -> dict[str, Value]:
        entropy = Entropy(w, self.call.dtype, self.classes)
        steps = {"out": "result", GRADIENT: "gradient"}
        return {name: getattr(entropy, steps[name]).cast(entropy.rows.dtype) for name in steps if name in outputs}

    def reshaped(self, samples: int, classes: int) -> EntropyCall:
        return self.call.rebind(logits=TensorSpec((samples, classes), self.call.dtype))

    def inputs(self, x: Array) -> Inputs:
        upstream = convert(np.ones(self.call.spec("out").shape), self.call.dtype)
        return Inputs(tensors={"input": self.tensor(x, self.call.dtype)}, upstream=upstream)

    def simpler(self) -> list[Call]:
        return super().simpler() or ([] if self.call.input.shape == _STANDARD else [self.reshaped(*_STANDARD)])

    def other_starts(self) -> Iterator[Assignment]:
        yield from ({FORMULA: formula} for formula in FORMULA.values[1:])

    def on_cuda(self, orders: CudaOrders) -> Assignment:
        call, exp, by_rows = self.call, FUNCTIONS["cuda.expf"], orders.sum(self.call.slices, self.call.dtype)
        stage = {softmax.EXP: exp, softmax.CLASS_SUM: orders.softmax(call), softmax.PROBABILITY: "divide"}
        return {
            **{softmax.again(_PROBABILITIES, choice): value for choice, value in stage.items()},
            **{softmax.EXP: exp, softmax.LOG: FUNCTIONS["cuda.logf"], BACKWARD_EXP: exp},
            **{ORDER: by_rows, TERMS_SUM: by_rows, NORMALISER_SUM: by_rows},
            **{softmax.BACKWARD_SUM: orders.softmax_backward(call), softmax.SOFTMAX_BACKWARD: "products_fused"},
            softmax.PRODUCTS: call.dtype if call.dtype in HALVES else None,
        }

    def probes(self, rng: np.random.Generator, draws: int) -> Iterator[Probe]:
        if self.classes > 1:  # two equal logits have the entropy log 2 at any level
            level = rng.integers(16, 64, (draws, self.samples, 1)) * 4.0
            x = level + np.where(np.arange(self.classes) < 2, 0, ABSENT)
            x[:, 0, :] -= level[:, 0]
            seen = "depends in another way on the logits' level, as when logsumexp is rounded before it is subtracted"
            yield Probe(FORMULA, "out", [self.inputs(rows) for rows in x], seen, lambda y: y - y[:, :1], fits=False)
