"""What the diagnosis needs to know of layer_norm, rms_norm and fused_rms_norm."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from harness.arithmetic.choices import Assignment, Choice, SumSite
from harness.arithmetic.gpu_orders import teams, teams_or_pieces, vector_width, welford_teams
from harness.arithmetic.library_orders import LastVector
from harness.arithmetic.orders import Chain, Halve, Lanes, Leftover, Order, Pairs, Tiles
from harness.arithmetic.trees import Questions
from harness.arithmetic.writing import Value, Writer
from harness.diagnose.changes import rebound
from harness.diagnose.families.norms import choices as c
from harness.diagnose.families.norms import probes
from harness.diagnose.families.norms.gradient import NormGradients
from harness.diagnose.families.norms.program import ALL_IN_FLOAT64, NormForward
from harness.diagnose.families.rows import RowModel
from harness.diagnose.families.softmax.choices import SUBNORMALS
from harness.diagnose.model import Ablation, Ask, Probe
from harness.findings import Finding
from harness.ops import GRADIENT, Call, Inputs, TensorSpec
from harness.ops.dtypes import HALVES, NUMPY, Array, convert, widen
from harness.ops.manner import UPSTREAM
from harness.ops.norms.call import PARAMETERS, NormCall
from harness.ops.seeded import generate

# Formulas are first found in one of these shapes, since kernels often have another for long rows. Short rows
# hide little behind their sums' order, and no count is a power of two, so 1 / n is not exact.
_SHORT, _LONG = (96, 24), (36, 264)
_SHORT_BYTES = 1024


class NormModel(RowModel[NormCall]):
    def write(self, w: Writer, outputs: Sequence[str]) -> dict[str, Value]:
        w.flushes = w.choose(SUBNORMALS) == "flushed"
        norm = NormForward(w, self.call)
        back = NormGradients(norm)
        formulas: dict[str, Callable[[], Value]] = {
            "out": lambda: norm.result,
            "residual_out": lambda: norm.x,
            GRADIENT: lambda: back.of_input,
            "residual_grad": lambda: back.of_input,
            "weight_grad": lambda: back.of_weight,
            "bias_grad": lambda: back.of_bias(back.g),
            "input_bias_grad": lambda: back.of_bias(back.of_input.to(norm.half)),
        }
        return {name: formula() for name, formula in formulas.items() if name in outputs}

    def reshaped(self, samples: int, classes: int) -> NormCall:
        call = self.call
        specs = {
            call.operation.roles[role]: TensorSpec((classes,) if role in PARAMETERS else (samples, classes), spec.dtype)
            for role, spec in call.tensors.items()
        }
        return rebound(call, **specs, normalized_shape=(classes,), begin_norm_axis=1)

    def simpler(self) -> list[Call]:
        if simpler := super().simpler():
            return simpler
        standard = self.reshaped(*(_SHORT if self.classes * NUMPY[self.call.dtype].itemsize <= _SHORT_BYTES else _LONG))
        if standard.arguments != self.call.arguments:
            return [standard]
        short: list[Call] = [self.reshaped(*_SHORT)] if self.call.input.shape == _LONG else []
        # A bias hides the last bits of the product that it is added to.
        return [*short, rebound(standard, bias=None)] if self.call.centred and "bias" in self.call.tensors else short

    def inputs(self, x: Array, g: Array | None = None) -> Inputs:
        """From (samples, classes), with a weight of 1 and nothing added."""
        call = self.call
        arrays = {role: np.full(spec.shape, float(role == "weight")) for role, spec in call.tensors.items()}
        arrays |= {"input": x, UPSTREAM: np.ones(x.shape) if g is None else g}
        # Packed, or a side would see strides, and might add in another order for them.
        packed = {name: np.ascontiguousarray(array).reshape(call.spec(name).shape) for name, array in arrays.items()}
        stored = {name: convert(array, call.spec(name).dtype) for name, array in packed.items()}
        return Inputs(upstream=stored.pop(UPSTREAM), tensors=stored)

    def prerequisites(self, output: str) -> Sequence[str]:
        return () if output in (*self.call.outputs, "bias_grad") else ("out",)

    def other_starts(self) -> Iterator[Assignment]:
        if self.call.centred:
            yield {c.VARIANCE: "two_passes"}

    def telling_draws(self, rng: np.random.Generator) -> list[Inputs]:
        """Epsilon shows only beside a small variance."""

        return [generate(self.call, "tiny", 0)] if self.call.input.shape in (_SHORT, _LONG) else []

    def draws_against_lookalikes(self, choice: Choice, inputs: Inputs, rng: np.random.Generator) -> list[Inputs]:
        """Rows so small that any epsilon outweighs their variance."""
        if choice not in (c.EPSILON, c.EPSILON_VALUE):
            return []
        x = rng.standard_normal(inputs.x.shape)
        scales = (2.0**-10, 2.0**-20) if self.call.dtype == "float16" else (2.0**-10, 2.0**-20, 2.0**-40)
        return [self.inputs(x * scale, widen(inputs.upstream)) for scale in scales]

    def sharpened(self, choice: Choice, inputs: Inputs, way: int, rng: np.random.Generator) -> Inputs:
        """A bias hides the last bits of what it is added to."""
        if "bias" not in inputs.tensors or choice.stage == c.BIAS.stage:
            return inputs
        return inputs.changed(bias=np.zeros_like(inputs.tensors["bias"]))

    def probes(self, rng: np.random.Generator, draws: int) -> Iterator[Probe]:
        yield from probes.probes(self, rng, draws)

    def guesses(self, choice: Choice, site: SumSite) -> Iterator[Order]:
        if choice is c.WELFORD_LANES:
            yield from welford_teams(site.count, vector_width(self.call.dtype))
            return
        if choice not in (c.WEIGHT_SUM, c.BIAS_SUM):
            yield from teams(site, vector_width(self.call.dtype))
            yield from (LastVector(8, Lanes(4, Pairs())), ALL_IN_FLOAT64)
            for join in (Halve(), Lanes(4, Pairs())) if site.terms == "products" else ():
                yield Leftover(8, Lanes(8, join, fused="all"))
            return
        within = Lanes(1, fused="all") if site.terms == "products" else Chain()
        yield within
        for rows in (rows for rows in (32, 64, 16, 128, 8) if rows < site.count):  # for each thread
            runs = SumSite(-(-site.count // rows), site.dtype)
            yield from (Tiles(rows, within, across) for across in teams_or_pieces(runs, 1))
        yield from teams_or_pieces(site, 1)

    def questions(self, choice: Choice, ask: Ask) -> Iterator[Questions]:
        if self.call.dtype in HALVES:
            return
        if choice in (c.WEIGHT_SUM, c.BIAS_SUM):
            name = "weight_grad" if choice is c.WEIGHT_SUM else "bias_grad"
            if name in self.call.gradients and self.samples <= 16 * self.classes:
                yield partial(probes.about_the_rows, self, ask, name)
        elif self.classes > 3 and choice is (c.MEAN_SUM if self.call.centred else c.SQUARES_SUM):
            about = probes.about_the_mean if self.call.centred else probes.about_the_squares
            yield from self.ways_to_ask(lambda model, ask: partial(about, model, ask), ask)

    def tables(self, choice: Choice, ask: Ask, known: Assignment) -> Iterator[Callable[[Array], Array]]:
        if choice is c.RSQRT and known.get(c.EPSILON) == "inside" and known.get(c.EPSILON_VALUE) == "given":
            for rows in (1, 32):  # a vector loop over the rows may have another function than its scalar one
                reader = probes.RootReader(self.in_shape(rows, 2), ask)
                if reader.is_unknown():
                    yield reader
                    return

    def _lost_variance(self, ask: Ask) -> Finding | None:
        if self.classes < 2:
            return None
        model = self.in_shape(8, min(self.classes, probes.MOST_LEVELLED))
        results = [model.forward_on_rows(ask, rows) for rows in probes.at_levels(model, np.random.default_rng(0))]
        if not probes.has_lost_its_variance(np.stack(results)).any():
            return None
        experiment = "a row's spread is right about a mean of 0 or 2, and lost where the mean's square hides it"
        return Finding(c.VARIANCE.cause, c.VARIANCE.stage, probes.LOSES_THE_VARIANCE, experiment=experiment)

    def other_values(self, inputs: Inputs, x: Array) -> Iterator[Ablation]:
        x, varied = self.view("input", x), partial(self.with_input, inputs)
        if self.call.centred and (np.abs(x.mean(-1)) > 4 * x.std(-1)).any():
            centred = x - x.mean(-1, np.float64, keepdims=True)
            ablation = varied(c.VARIANCE.stage, "with each row's mean subtracted first", centred)
            yield ablation._replace(known_fault=self._lost_variance)
        size = np.abs(x).max(-1, keepdims=True)
        if size.max() > 64 or size.min() < 1 / 4:
            yield varied("Size of the input", "with each row scaled to a size of 4", 4 * x / np.where(size, size, 1))
