"""The KL divergence as a program. The defaults are those of PyTorch on a CPU."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from harness.arithmetic.choices import Assignment, Choice, SumSite, formula_choice, order_choice, rounding_choice
from harness.arithmetic.functions import FUNCTIONS
from harness.arithmetic.gpu_orders import teams_or_pieces, vector_width
from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.orders import Order
from harness.arithmetic.writing import Value, Writer, line
from harness.diagnose.families.mean import BACKWARD_DIVISION, DIVISION, divided, mean_of
from harness.diagnose.families.rows import BOTH_AXES, CLASSES, SAMPLES, RowModel
from harness.diagnose.model import is_wide
from harness.ops import GRADIENT, Call, Inputs, Slices, TensorSpec
from harness.ops.distributions import KlDivCall
from harness.ops.dtypes import HALVES, Array, convert
from harness.ops.seeded import generate
from harness.sides.cuda_orders import CudaOrders

TERM = formula_choice("Each term", products="computes q * log q - q * x", difference="computes q * (log q - x)")
STEPS = rounding_choice("Each term", "every step")
LOG = Choice("Logarithm of the target", "math_function", "log")
LOGS = rounding_choice("Logarithm of the target", "it")
EXP = Choice("Exponential of the target", "math_function", "exp")
TERMS_SUM = order_choice("Sum of the terms")
GROUPING = Choice(
    "Sum of the terms",
    "reduction_order",
    deeds={"terms": "adds all terms in one sum", "rows": "adds up each row first, and then the rows"},
)
ROW_SUM = order_choice("Sum of a row's terms")
ROW_TOTAL = rounding_choice("Sum of a row's terms", "the finished sum")
BATCH_SUM = order_choice("Sum over the rows")
TOTAL = rounding_choice("Sum of the terms", "the finished sum")
DIVISOR = Choice(
    "Mean",
    "semantics",
    deeds={
        "mean": "divides by the number of elements",
        "batchmean": "divides by the size of the first axis",
        "rows": "divides by the number of rows",
    },
)
TARGET_BACKWARD = formula_choice(
    "Gradient of the target",
    steps="differentiates its steps one by one",
    closed="multiplies by (log q - x) + 1",
)
_STANDARD = (64, 27)
_TELLING = 4  # draws


class Divergence:
    def __init__(self, w: Writer, call: KlDivCall) -> None:
        self.w, self.call, self.half = w, call, call.dtype if call.dtype in HALVES else None
        self.x, self.target = (w.input(name, call.dtype, BOTH_AXES) for name in ("x", "label"))
        self.every_step = w.narrowing(STEPS, self.x.dtype, self.half)

    @line
    def q(self) -> Value:
        if not self.call.log_target:
            return self.target
        return self.w.function(EXP, self.target, CLASSES, FUNCTIONS["torch.exp"]).named("q")

    @cached_property
    def log_q(self) -> Value:
        """Rounded on its own: xlogy rounds its log on a CPU, and not on a GPU."""
        if self.call.log_target:
            return self.target
        with self.w.rounding_every_step(None):
            log_q = self.w.function(LOG, self.target, CLASSES, FUNCTIONS["libm.log"])
            return self.w.rounding(LOGS, log_q, self.half).named("log_q")

    def _unless_no_target(self, value: Value) -> Value:
        return value if self.call.log_target else self.w.where(self.w.equal(self.q, 0.0), 0.0, value)

    @line
    def terms(self) -> Value:
        if self.w.choose(TERM, "difference" if self.call.log_target else "products") == "difference":
            return self._unless_no_target(self.q * (self.log_q - self.x)).named("terms")
        return (self._unless_no_target(self.q * self.log_q) - self.q * self.x).named("terms")

    @cached_property
    def count(self) -> int:
        x = self.call.input
        counts = {"mean": x.size, "batchmean": x.shape[0], "rows": self.call.slices.samples}
        return counts[self.w.choose(DIVISOR, self.call.reduction)]

    def _by_rows(self, terms: Value) -> Value:
        w, default = self.w, TorchSum(register_lanes(terms.dtype), bool(self.half))
        rows = w.rounding(ROW_TOTAL, w.sum(ROW_SUM, terms, CLASSES, default)).named("rows")
        return w.sum(BATCH_SUM, rows, SAMPLES, default)

    def _total(self, terms: Value) -> Value:
        w, is_mean = self.w, self.call.reduction == "mean"  # a half mean converts its terms to float32 first
        if min(w.sizes.values()) > 1 and w.choose(GROUPING) == "rows":
            total = self._by_rows(terms)
        else:
            default = TorchSum(register_lanes(terms.dtype), bool(self.half) and not is_mean)
            total = w.reduce(BOTH_AXES, w.order(TERMS_SUM, default, SumSite(self.call.input.size, terms.dtype)), terms)
        return total if self.call.reduction == "sum" else w.rounding(TOTAL, total, None if is_mean else self.half)

    @property
    def loss(self) -> Value:
        if self.call.reduction in ("none", "sum"):
            return self.terms if self.call.reduction == "none" else self._total(self.terms)
        return mean_of(self.terms, self._total, self.count, self.w.choose(DIVISION))

    @line
    def upstream(self) -> Value:
        g = self.w.input("g", self.call.dtype, BOTH_AXES if self.call.reduction == "none" else ())
        if self.call.reduction in ("none", "sum"):
            return g
        return divided(g, self.count, self.w.choose(BACKWARD_DIVISION), is_stored=False).named("scale")

    @line
    def gradient(self) -> Value:
        return -(self.upstream * self.q)

    @line
    def target_gradient(self) -> Value:
        g, q = self.upstream, self.q
        if self.w.choose(TARGET_BACKWARD) == "closed":
            return (g * q if self.call.log_target else g) * ((self.log_q - self.x) + 1.0)
        if self.call.log_target:
            return g * q + g * (self.log_q - self.x) * q
        return (g * self.log_q + g * q / q) - g * self.x


class KlDivModel(RowModel[KlDivCall]):
    def write(self, w: Writer, outputs: Sequence[str]) -> dict[str, Value]:
        divergence = Divergence(w, self.call)
        steps = {"loss": "loss", GRADIENT: "gradient", "label_grad": "target_gradient"}
        return {name: getattr(divergence, steps[name]) for name in steps if name in outputs}

    def reshaped(self, samples: int, classes: int) -> KlDivCall:
        spec = TensorSpec((samples, classes), self.call.dtype)
        return self.call.rebind(input=spec, target=spec, reduction="none")

    def inputs(self, x: Array, target: Array) -> Inputs:
        dtype = self.call.dtype
        tensors = {"input": self.tensor(x, dtype), "label": self.tensor(target, dtype)}
        return Inputs(tensors=tensors, upstream=convert(np.ones(self.call.spec("loss").shape), dtype))

    def simpler(self) -> list[Call]:
        standard = self.reshaped(*_STANDARD)
        if is_wide(self) and self.totals:  # a total is one number a call, so its formula is found on short rows
            return [self.reshaped(self.samples, _STANDARD[1]).rebind(reduction=self.call.reduction)]
        if standard.arguments == self.call.arguments:
            return super().simpler()
        return [standard, *super().simpler()] if self.totals else [standard]

    def _with_opposite_rows(self, inputs: Inputs, rng: np.random.Generator) -> Inputs:
        """Their sums are large and cancel, so even a half total shows how each was rounded."""
        shifts = np.zeros((self.samples, 1))
        pairs = self.samples // 2
        shifts[:pairs] = rng.uniform(64, 256, (pairs, 1))
        shifts[pairs : 2 * pairs] = -shifts[:pairs]
        return inputs.changed(input=self.tensor(self.view("input", inputs.x) + shifts, self.call.dtype))

    def telling_draws(self, rng: np.random.Generator) -> list[Inputs]:
        if not self.totals or self.call.dtype not in HALVES or is_wide(self):
            return []
        return [self._with_opposite_rows(generate(self.call, "normal", seed), rng) for seed in range(_TELLING)]

    def sharpened(self, choice: Choice, inputs: Inputs, way: int, rng: np.random.Generator) -> Inputs:
        return self._with_opposite_rows(inputs, rng) if self.totals and way == 1 else inputs

    def on_cuda(self, orders: CudaOrders) -> Assignment:
        return {
            **{LOG: FUNCTIONS["cuda.logf"], LOGS: None, EXP: FUNCTIONS["cuda.expf"]},
            **{DIVISION: "reciprocal", BACKWARD_DIVISION: "reciprocal"},
            TERMS_SUM: orders.sum(Slices(1, self.call.input.size, 1), self.call.dtype),
        }

    def guesses(self, choice: Choice, site: SumSite) -> Iterator[Order]:
        yield from teams_or_pieces(site, vector_width(self.call.dtype))
