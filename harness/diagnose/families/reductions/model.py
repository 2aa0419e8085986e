"""What the diagnosis needs to know of sum, mean and logsumexp."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from harness.arithmetic.choices import Assignment, Choice, SumSite
from harness.arithmetic.functions import FUNCTIONS
from harness.arithmetic.gpu_orders import teams_or_pieces, vector_width
from harness.arithmetic.orders import Order
from harness.arithmetic.program import Op
from harness.arithmetic.rounding import epsilon, working_type
from harness.arithmetic.trees import Questions
from harness.arithmetic.writing import Value, Writer
from harness.diagnose.changes import rebound
from harness.diagnose.families.mean import BACKWARD_DIVISION, DIVISION
from harness.diagnose.families.reductions import choices as c
from harness.diagnose.families.reductions import probes, program
from harness.diagnose.families.rows import ANOTHER_ORDER, BOTH_AXES, CLASSES, SAMPLES, RowModel
from harness.diagnose.families.softmax import choices as softmax
from harness.diagnose.families.softmax.model import exp_of_the_softmax
from harness.diagnose.families.softmax.probes import (
    ABSENT,
    SMALL,
    across_the_exp,
    few_likely_classes,
    in_two_terms,
    near_the_last_bit,
    sharp_logits,
    some_at_the_ends,
    triples,
)
from harness.diagnose.families.softmax.tables import Softmaxes, read_exp, rows_with_sums
from harness.diagnose.model import LARGE, Ablation, Ask, Probe
from harness.findings import Finding
from harness.ops import GRADIENT, Call, Inputs, Slices, TensorSpec
from harness.ops.dtypes import HALVES, Array, convert, widen
from harness.ops.reductions.call import ReductionCall
from harness.sides.cuda_orders import CudaOrders

# Formulas and functions are first found in this one shape. Its count is no power of two, so 1 / n is not exact.
_STANDARD = (256, 27)
_FOR_TABLES = (256, 64)
_SHARP_ROWS = 16


class ReductionModel(RowModel[ReductionCall]):
    """sum and mean."""

    def _taken(self, w: Writer, name: str, dtype: str) -> Value:
        axes = BOTH_AXES if name == "x" else (SAMPLES,)
        return w.input(name, dtype, axes).cast(w.choose(c.WIDTH, working_type(self.call.dtype)))

    def _torch_order(self) -> Order:
        call = self.call  # a half mean converts its input to float32 first
        halves = call.dtype in HALVES and call.op != "mean"
        return program.torch_order(call.input.shape, call.reduced, working_type(call.dtype), halves)

    def write(self, w: Writer, outputs: Sequence[str]) -> dict[str, Value]:
        call, values, w.flushes = self.call, {}, w.choose(softmax.SUBNORMALS) == "flushed"
        x = self._taken(w, "x", call.input.dtype)
        if "out" in outputs:
            narrows = call.op == "sum" and call.dtype in HALVES and call.dtype != call.input.dtype
            x = w.rounding(c.INPUT, x, call.dtype if narrows else None)
            if call.op == "sum":
                values["out"] = w.rounding(c.TOTAL, w.sum(c.ORDER, x, CLASSES, self._torch_order()))
            else:
                values["out"] = program.mean(w, x, CLASSES, self._torch_order(), call.dtype)
        if GRADIENT in outputs:
            g = self._taken(w, "g", call.dtype)
            share = g if call.op == "sum" else program.mean_gradient(w, g, CLASSES).cast(call.dtype)
            values[GRADIENT] = w.exact(Op.SPREAD, share.cast(x.dtype), x)
        return values

    def reshaped(self, samples: int, classes: int) -> ReductionCall:
        return rebound(self.call, x=TensorSpec((samples, classes), self.call.input.dtype), axis=-1, keepdim=False)

    def simpler(self) -> list[Call]:
        if simpler := super().simpler():
            return simpler
        standard = self.reshaped(*_STANDARD)
        return [] if standard.arguments == self.call.arguments else [standard]

    def inputs(self, x: Array) -> Inputs:
        out, tensors = self.call.outputs["out"], {"input": self.tensor(x, self.call.input.dtype)}
        return Inputs(tensors=tensors, upstream=convert(np.ones(out.shape), out.dtype))

    def _on_rows(self, ask: Ask, x: Array) -> Array:
        return self.forward_on_rows(ask, x)[:, 0]

    def probes(self, rng: np.random.Generator, draws: int) -> Iterator[Probe]:
        dtype, shape = self.call.dtype, (draws, self.samples, self.classes)
        if self.classes > 2:
            x = widen(convert(probes.cancelling(rng, shape, dtype), dtype))
            yield Probe(c.ORDER, "out", [self.inputs(rows) for rows in x], ANOTHER_ORDER, self._without_division)
        if self.call.op == "mean":
            x = rng.integers(-3, 4, shape) * (rng.random(shape) < 64 / self.classes)
            seen = "gives another mean even where the sum is exact in any order"
            yield Probe(DIVISION, "out", [self.inputs(rows.astype(float)) for rows in x], seen, fits=False)

    def _without_division(self, results: Array) -> Array:
        """The leading bits of a mean, which no way of dividing moves."""
        return widen(convert(results, "bfloat16")) if self.call.op == "mean" else results

    def guesses(self, choice: Choice, site: SumSite) -> Iterator[Order]:
        width = 1 if self.inner > 1 else vector_width(self.call.input.dtype)
        yield from teams_or_pieces(site, width)

    def _answers(self, ask: Ask, i: Array, j: Array, k: Array) -> Array:
        return np.asarray(self._on_rows(ask, probes.signed_triples(self.classes, i, j, k, self.call.dtype)) != 0)

    def questions(self, choice: Choice, ask: Ask) -> Iterator[Questions]:
        if self.call.dtype == self.call.input.dtype:
            yield from self.ways_to_ask(lambda model, ask: partial(model._answers, ask), ask)

    def sharpened(self, choice: Choice, inputs: Inputs, way: int, rng: np.random.Generator) -> Inputs:
        if choice is not c.ORDER or self.call.input.dtype not in HALVES:
            return inputs
        x = probes.cancelling(rng, (self.samples, self.classes), self.call.input.dtype)
        return inputs.changed(input=self.tensor(x, self.call.input.dtype))

    def on_cuda(self, orders: CudaOrders) -> Assignment:
        order = orders.sum(Slices(self.samples // self.inner or 1, self.classes, self.inner), self.call.input.dtype)
        functions = {softmax.EXP: FUNCTIONS["cuda.expf"], softmax.LOG: FUNCTIONS["cuda.logf"]}
        return {c.ORDER: order, DIVISION: "reciprocal", BACKWARD_DIVISION: "reciprocal", **functions}

    def other_values(self, inputs: Inputs, x: Array) -> Iterator[Ablation]:
        if self.call.dtype == "float16" and (largest := np.abs(x).sum(self.call.reduced).max()) > 1 << 15:
            words = "with the input scaled down until no sum overflows float16"
            scaled = self.with_input(inputs, c.RANGE.stage, words, x * 2.0 ** (14 - np.ceil(np.log2(largest))))
            yield scaled._replace(known_fault=self._overflow) if self.call.op == "mean" else scaled

    def _overflow(self, ask: Ask) -> Finding | None:
        x = np.zeros((2, self.samples, self.classes))
        x[0, :, :2], x[1, :, :2] = 32000, 33000  # sums on either side of float16's largest value
        below, above = (self._on_rows(ask, rows) for rows in x)
        if not np.isfinite(below).all() or np.isfinite(above).any():
            return None
        experiment = "its mean is finite where the sum is 64,000, and not where it is 66,000"
        return Finding(c.RANGE.cause, c.RANGE.stage, c.RANGE.deeds["float16"], experiment=experiment)

    def row_groups(self, inputs: Inputs) -> dict[str, Array]:
        x = self.view("input", inputs.x)
        return {"rows with an infinite maximum": np.isinf(x.max(-1)), "rows with NaN": np.isnan(x).any(-1)}


class LogSumExpModel(ReductionModel):
    def write(self, w: Writer, outputs: Sequence[str]) -> dict[str, Value]:
        dtype = self.call.dtype
        x, half = self._taken(w, "x", dtype), dtype if dtype in HALVES else None
        stage = program.LogSumExp(w, w.rounding(c.INPUT, x), CLASSES, self._torch_order(), half)
        values = {"out": stage.result} if "out" in outputs else {}
        return values | ({GRADIENT: stage.gradient(self._taken(w, "g", dtype))} if GRADIENT in outputs else {})

    def _excess(self, results: Array) -> Array:
        """The sum less 1, in whole epsilons, of a row whose maximum is 0."""
        return np.asarray(np.rint(np.expm1(results.astype(np.float64)) / epsilon(working_type(self.call.dtype))))

    def telling_draws(self, rng: np.random.Generator) -> list[Inputs]:
        """A maximum of 0 shows log(sum) with no further rounding."""
        if self.call.input.shape != _STANDARD:
            return self.sharp_draws(rng) + self.sharp_draws(rng) if self.call.input.size <= 1 << 12 else []
        x = rng.uniform(-1, 0, (2, *_STANDARD)) - rng.uniform(0, 6, (2, self.samples, 1))
        x[..., 0] = 0
        return [self.inputs(rows) for rows in x]

    def probes(self, rng: np.random.Generator, draws: int) -> Iterator[Probe]:
        dtype, shape = self.call.dtype, (draws, self.samples, self.classes)
        if self.classes < 2:
            return

        def drawn(x: Array) -> list[Inputs]:
            return [self.inputs(rows) for rows in x]

        terms = near_the_last_bit(rng, shape, dtype)
        np.put_along_axis(terms, some_at_the_ends(rng, self.classes, (*shape[:-1], 1)), 0, -1)
        probe = Probe(c.ORDER, "out", drawn(terms), ANOTHER_ORDER, self._excess)
        yield probe._replace(control=lambda: drawn(in_two_terms(terms)))
        if dtype in HALVES:
            return
        x = np.where(rng.random(shape) < rng.random((*shape[:2], 1)), 0, ABSENT)
        x[..., 0] = 0
        yield Probe(softmax.LOG, "out", drawn(x), "gives another log(n) on rows of n zeros", fits=False)
        if self.call.gradients:
            x = rng.uniform(-80, -45, shape)
            x[..., 0] = 0
            seen = "gives other exponentials on rows whose sum is 1"
            yield Probe(softmax.EXP, GRADIENT, drawn(x), seen, fits=False)

    def sharpened(self, choice: Choice, inputs: Inputs, way: int, rng: np.random.Generator) -> Inputs:
        focus = rng.integers(self.classes, size=self.samples)
        x = sharp_logits(choice, way, rng, focus, self.classes, self.call.dtype)
        return inputs.changed(input=self.tensor(x, self.call.input.dtype))

    def draws_against_lookalikes(self, choice: Choice, inputs: Inputs, rng: np.random.Generator) -> list[Inputs]:
        if choice is not softmax.EXP:
            return []
        return across_the_exp(self, inputs, rng.integers(self.classes, size=self.samples), rng)

    def tables(self, choice: Choice, ask: Ask, known: Assignment) -> Iterator[Callable[[Array], Array]]:
        """The gradient is a softmax. With a maximum of 0, the result is the sum's log and it holds the reciprocal."""
        own, name = self.in_shape(*_FOR_TABLES), {softmax.LOG: "out", softmax.RECIPROCAL: GRADIENT}.get(choice)

        def read(sums: Array) -> Array:
            model, x = rows_with_sums(own, known, sums)
            return model.on_rows(ask, x)[str(name)][:, 0]

        if choice.kind == "exp":
            if GRADIENT in self.outputs:
                yield partial(read_exp, Softmaxes(own.classes, lambda x: own.on_rows(ask, x)[GRADIENT]))
            yield exp_of_the_softmax(ask, own.call.input, -1)
        elif name in self.outputs and softmax.EXP in known:
            yield read

    def sharp_draws(self, rng: np.random.Generator) -> list[Inputs]:
        """An ordinary row hides its exponentials' last bits in their sum, and the log's behind the maximum."""
        if self.call.dtype in HALVES or self.call.input.size > LARGE:
            return []
        count = min(-(-_SHARP_ROWS // self.samples), _SHARP_ROWS // 2)
        focus = rng.integers(self.classes, size=(count, self.samples))
        return [self.inputs(few_likely_classes(rng, each, self.classes)) for each in focus]

    def _answers(self, ask: Ask, i: Array, j: Array, k: Array) -> Array:
        work = working_type(self.call.dtype)
        small = np.log(SMALL * epsilon(work)).astype(work)
        return np.asarray(self._excess(self._on_rows(ask, triples(self.classes, i, j, k, 0, small, ABSENT))) > 0)

    def other_values(self, inputs: Inputs, x: Array) -> Iterator[Ablation]:
        shifted = x - x.max(self.call.reduced, keepdims=True)
        yield self.with_input(inputs, "Level of the input", "with each row's maximum subtracted first", shifted)
