"""What the diagnosis needs to know of softmax, and what the losses share of it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from harness.arithmetic.choices import Assignment, Choice, SumSite
from harness.arithmetic.functions import FUNCTIONS
from harness.arithmetic.gpu_orders import teams, vector_width
from harness.arithmetic.orders import Order
from harness.arithmetic.trees import Questions
from harness.arithmetic.writing import Value, Writer
from harness.diagnose.changes import rebound
from harness.diagnose.families.rows import BOTH_AXES, CLASSES
from harness.diagnose.families.softmax import choices as c
from harness.diagnose.families.softmax import probes, tables
from harness.diagnose.families.softmax.logits import TakesLogits
from harness.diagnose.families.softmax.program import Rows, SoftmaxStage
from harness.diagnose.model import CHEAP, CRUDEST, LARGE, Ablation, Ask, Probe
from harness.findings import Finding
from harness.ops import GRADIENT, Call, Inputs, TensorSpec, bind
from harness.ops.dtypes import FLOATS, HALVES, Array, convert, widen
from harness.ops.slices import SliceCall
from harness.ops.softmax.call import SoftmaxCall
from harness.sides.cuda_orders import CudaOrders

_Call = TypeVar("_Call", bound=SliceCall)

# Formulas and functions are first found in this one shape, whatever the case's. Its rows pin down a log.
_STANDARD = (256, 64)
_SHARP_ROWS = 48


class LogitsModel(TakesLogits[_Call]):
    """A call whose first stage is a softmax over each row."""

    @property
    def has_softmax(self) -> bool:
        """False for a loss that is given probabilities, or their logs."""
        return True

    @property
    def is_plain(self) -> bool:
        """Whether its main output is the softmax stage's own."""
        return self.call.dtype == self.call.input.dtype

    def shape_for(self, samples: int, classes: int) -> TensorSpec:
        return TensorSpec((samples, classes) if self.call.on_last_axis else (1, classes, samples), self.call.dtype)

    def rows(self, w: Writer) -> tuple[Value, Rows]:
        """The input as the kernel takes it."""
        call = self.call
        dtype = w.choose(c.RUNS_AS, call.dtype)
        x = w.input("x", call.dtype, BOTH_AXES).cast(dtype)
        return x, Rows(self.classes, call.on_last_axis, self.log, dtype)

    def stored(self, w: Writer, value: Value, rows: Rows, name: str) -> Value:
        value = w.rounding(c.GRADIENT_ROUNDING, value) if name == GRADIENT else value
        return value.cast(rows.dtype).cast(self.call.dtype)

    def arrays(self, inputs: Inputs) -> dict[str, Array]:
        return super().arrays(inputs.changed(input=convert(inputs.x, self.call.dtype)))

    def simpler(self) -> list[Call]:
        simpler, standard = super().simpler(), self.reshaped(*_STANDARD)
        if standard.arguments == self.call.arguments:
            return simpler
        in_float32_only = self.call.dtype in HALVES and all(call.dtype == "float32" for call in simpler)
        return [standard, *simpler] if in_float32_only or not simpler else simpler  # it shows the half roundings

    def telling_draws(self, rng: np.random.Generator) -> list[Inputs]:
        if self.is_plain and self.classes > 256 and self.call.dtype not in HALVES:
            # An online sum's rescaling is lost among many terms, and shows in a few that share a lane.
            shape = (min(-(-(12 if self.classes < 1 << 14 else 6) // self.samples), 6), self.samples, self.classes)
            stride = 1 << self.classes.bit_length() - 3
            x = np.where(np.arange(self.classes) % stride == 0, rng.uniform(-1, 1, shape), -40.0)
            return [self.inputs(rows, rows.argmax(1)) for rows in x]
        # Two logs may differ on one sum in 300. The likeliest class shows log(sum) with no further rounding.
        if not (self.log and self.is_plain):
            return []
        if self.call.input != self.shape_for(*_STANDARD):  # scalar loops take over where rows or classes are few
            return [draw for _ in range(min(_SHARP_ROWS // self.samples, 12)) for draw in self.sharp_draws(rng)]
        x = rng.uniform(-1, 1, (4 if self.call.dtype == "float64" else 2, self.samples, self.classes))
        x[..., 0] += rng.uniform(2, 8, x.shape[:2])
        return [*(self.inputs(rows, np.zeros(self.samples, int)) for rows in x), *self.sharp_draws(rng)]

    def sharp_draws(self, rng: np.random.Generator) -> list[Inputs]:
        """An ordinary row hides one exponential's last bit in its sum, and the log's behind the logit."""
        if not (self.log and self.is_plain) or self.call.dtype in HALVES or self.call.input.size > LARGE:
            return []
        focus = rng.integers(self.classes, size=self.samples)
        return [self.inputs(probes.few_likely_classes(rng, focus, self.classes), focus)]

    def focus_of(self, inputs: Inputs, rng: np.random.Generator) -> Array:
        """For each row, a class whose result will show."""
        return rng.integers(self.classes, size=self.samples)

    def sharpened(self, choice: Choice, inputs: Inputs, way: int, rng: np.random.Generator) -> Inputs:
        if not self.has_softmax or self.call.input.dtype not in FLOATS or self.classes < 2:
            return inputs
        x = probes.sharp_logits(choice, way, rng, self.focus_of(inputs, rng), self.classes, self.call.dtype)
        return inputs.changed(input=self.tensor(x, self.call.input.dtype))

    def draws_against_lookalikes(self, choice: Choice, inputs: Inputs, rng: np.random.Generator) -> list[Inputs]:
        is_hidden = choice is c.EXP and self.log
        return probes.across_the_exp(self, inputs, self.focus_of(inputs, rng), rng) if is_hidden else []

    def on_cuda(self, orders: CudaOrders) -> Assignment:
        exp, half = FUNCTIONS["cuda.expf"], self.call.dtype if self.call.dtype in HALVES else None
        return {
            **{c.EXP: exp, c.SECOND_EXP: exp, c.LOG: FUNCTIONS["cuda.logf"], c.SUM: None, c.LOG_SUM: None, c.PARKED: 0},
            **{c.CLASS_SUM: orders.softmax(self.call), c.BACKWARD_SUM: orders.softmax_backward(self.call)},
            **{c.PROBABILITY: "divide", c.SOFTMAX_BACKWARD: "products_fused", c.PRODUCTS: half},
        }

    def probes(self, rng: np.random.Generator, draws: int) -> Iterator[Probe]:
        if self.is_plain and self.classes > 1:
            yield from probes.forward_probes(self, rng, draws)

    def guesses(self, choice: Choice, site: SumSite) -> Iterator[Order]:
        if site.count == self.classes:
            yield from teams(site, vector_width(self.call.dtype) if self.inner == 1 else 1)

    def questions(self, choice: Choice, ask: Ask) -> Iterator[Questions]:
        if choice is c.CLASS_SUM and self.is_plain:
            yield from self.ways_to_ask(probes.about_the_sum, ask)

    def tables(self, choice: Choice, ask: Ask, known: Assignment) -> Iterator[Callable[[Array], Array]]:
        if not self.has_softmax:
            return
        own = self.in_shape(*_STANDARD)
        if choice in (c.EXP, c.SECOND_EXP):
            if self.log and GRADIENT in own.call.gradients:
                yield partial(tables.read_exp, tables.softmaxes_of(own, ask))
            yield exp_of_the_softmax(ask, own.call.input, own.call.axis)
            is_readable = self.is_plain and (not self.log or GRADIENT in self.call.gradients) and self.classes >= 12
            if is_readable and self.call.input != own.call.input and self.call.input.size <= CHEAP:
                # A compiler may pick another exp for a small shape.
                yield partial(tables.read_exp, tables.softmaxes_of(self, ask))
        elif choice is c.LOG and self.log and c.EXP in known:
            yield partial(tables.read_log, own, ask, known)

    def gross_fault(self, ask: Ask, outputs: Sequence[str], error: float) -> Finding | None:
        """A miscounted class, padding, or a crude function."""
        call, is_forward = self.call, not self.call.outputs.keys().isdisjoint(outputs)
        if self.has_softmax and is_forward and self.classes > 1 and call.input.size <= 8 * LARGE:
            samples = self.samples if self.classes <= 16 * self.samples else max(self.samples, 16)
            if fault := probes.structural_fault(self.in_shape(samples, self.classes), ask):
                return fault
        if self.has_softmax and call.dtype not in HALVES and error < CRUDEST:
            for choice, its_error in probes.crude_functions(self.in_shape(*_STANDARD), ask):
                if error / 100 < its_error < CRUDEST:
                    detail = f"Read alone, it is up to {its_error:.2g} (relative) off."
                    return Finding(choice.cause, choice.stage, f"has a crude {choice.kind}", detail=detail)
        return None

    def ablations(self, inputs: Inputs) -> Iterator[Ablation]:
        x, varied = widen(inputs.x), partial(self.with_input, inputs)
        if x.ndim and self.call.input.dtype in FLOATS:
            clean = np.where(np.isnan(x) | (x == np.inf), 0, x)
            top = np.nan_to_num(clean.max(axis=self.call.axis, keepdims=True), neginf=0)
            if not np.isfinite(x).all():
                yield varied("Masked classes", "with finite logits", np.where(clean == -np.inf, top - 8, clean))
            yield varied("Level of the logits", "with each row's maximum subtracted first", clean - top)
            for level in (40, -8):
                yield varied("Level of the logits", f"with each row's maximum moved to {level}", clean - top + level)
            close = np.maximum(clean, top - 2)
            yield varied("Gaps between logits", "with no logit more than 2 below the maximum", close)
        yield from self.in_a_wider_type(inputs)


class SoftmaxModel(LogitsModel[SoftmaxCall]):
    def write(self, w: Writer, outputs: Sequence[str]) -> dict[str, Value]:
        x, rows = self.rows(w)
        stage, values = SoftmaxStage(w, x, CLASSES, rows), {}
        if "out" in outputs:
            values["out"] = stage.log_probabilities if self.log else stage.probabilities
        if GRADIENT in outputs:
            values[GRADIENT] = stage.for_backward().gradient(w.input("g", self.call.dtype, BOTH_AXES).cast(rows.dtype))
        return {name: self.stored(w, value, rows, name) for name, value in values.items()}

    def reshaped(self, samples: int, classes: int) -> SoftmaxCall:
        axis = -1 if self.call.on_last_axis else 1
        return rebound(self.call, x=self.shape_for(samples, classes), axis=axis, dtype=None)

    def inputs(self, x: Array, focus: Array, g: Array | None = None) -> Inputs:
        if g is None:  # as a loss at the focus would send
            g = -(np.arange(self.classes) == focus[:, None]).astype(x.dtype)
        return Inputs(tensors={"input": self.tensor(x, self.call.dtype)}, upstream=self.tensor(g, self.call.dtype))

    def questions(self, choice: Choice, ask: Ask) -> Iterator[Questions]:
        yield from super().questions(choice, ask)
        if choice is c.BACKWARD_SUM and self.is_plain and self.classes > 3 and self.call.dtype not in HALVES:
            yield from self.ways_to_ask(probes.about_the_backward_sum, ask)


def exp_of_the_softmax(ask: Ask, x: TensorSpec, axis: int) -> Callable[[Array], Array]:
    """Reads the exp of a side's plain softmax, which its other operations are likely to share."""
    call = bind("softmax", [x, axis]).made(gradients="none")
    assert isinstance(call, SoftmaxCall)
    return partial(tables.read_exp, tables.softmaxes_of(SoftmaxModel(call), ask))
