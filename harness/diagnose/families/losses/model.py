"""What the diagnosis needs to know of the losses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.arithmetic.choices import Assignment, Choice, SumSite
from harness.arithmetic.guesses import listed_orders
from harness.arithmetic.orders import Kept, Lanes, Order, Parts
from harness.arithmetic.trees import MOST_TERMS, Questions
from harness.arithmetic.writing import Value, Writer
from harness.diagnose.changes import rebound, resized, with_options
from harness.diagnose.families.losses import choices as c
from harness.diagnose.families.losses import probes, substitutes
from harness.diagnose.families.losses.gradient import LossWithGradient
from harness.diagnose.families.rows import CLASSES, MOST_CALLS
from harness.diagnose.families.softmax.choices import BACKWARD_SUM, CLASS_SUM, again
from harness.diagnose.families.softmax.model import LogitsModel
from harness.diagnose.families.softmax.program import SoftmaxStage
from harness.diagnose.model import CHEAP, LARGE, Ablation, Ask, Model, Probe, is_wide
from harness.ops import GRADIENT, Call, Inputs, Outputs, Slices, TensorSpec
from harness.ops.dtypes import HALVES, Array, convert, name_of, widen
from harness.ops.infer import with_size, without_axis
from harness.ops.losses.call import LossCall
from harness.sides.cuda_orders import CudaOrders

_FEW_CLASSES = 16
_SOME_ROWS, _SOME_CLASSES = 48, 100  # no power of two, so that a division by the classes rounds


class LossModel(LogitsModel[LossCall]):
    def write(self, w: Writer, outputs: Sequence[str]) -> dict[str, Value]:
        x, rows = self.rows(w)
        loss, values = LossWithGradient(w, self.call, x, rows), {}
        if "softmax" in outputs:
            stage = SoftmaxStage(w, x, CLASSES, rows._replace(log=False), "for the softmax output")
            values["softmax"] = stage.probabilities
        for name, attribute in (("loss", "loss"), (GRADIENT, "gradient"), ("label_grad", "label_gradient")):
            if name in outputs:
                values[name] = getattr(loss, attribute)
        return {name: self.stored(w, value, rows, name) for name, value in values.items()}

    @property
    def outputs(self) -> list[str]:
        wanted = super().outputs
        return [name for name in ("loss", "softmax", GRADIENT, "label_grad") if name in wanted]

    @property
    def inner(self) -> int:
        return math.prod(self.call.torch_shape[2:])

    def arrays(self, inputs: Inputs) -> dict[str, Array]:
        arrays = super().arrays(inputs)
        if self.call.soft:
            return arrays
        label = inputs.tensors["label"].reshape(-1, 1).astype(np.int64)
        kept, in_range = label != self.call.ignore_index, (label >= 0) & (label < self.classes)
        arrays |= {"label": np.where(in_range, label, 0), "label_or_0": np.where(kept, label, 0)}
        return arrays | {"kept": kept, "in_range": in_range, "class": np.arange(self.classes)[None]}

    def _indices(self, x: TensorSpec, axis: int) -> dict[str, Any]:
        """The arguments that give a call class indices."""
        keeps_axis = "reduction" not in self.call.arguments
        shape = with_size(x.shape, axis, 1) if keeps_axis else without_axis(x.shape, axis)
        return {"label": TensorSpec(shape, "int64"), "soft_label": False}

    @property
    def _plain_options(self) -> dict[str, Any]:
        options = {"weight": None, "label_smoothing": 0.0, "ignore_index": -100, "return_softmax": False}
        return options | self._indices(self.call.input, self.call.axis)

    def reshaped(self, samples: int, classes: int) -> LossCall:
        x = self.shape_for(samples, classes)
        tensors = {self.call.operation.roles["input"]: x, **self._indices(x, 1)}
        axis = -1 if self.call.on_last_axis else 1
        return rebound(self.call, **self._plain_options | tensors, axis=axis, reduction="none")

    @property
    def _has_options(self) -> bool:
        return bool(self.call.soft or self.call.smoothing or self.call.weight)

    @property
    def has_softmax(self) -> bool:
        return self.call.input_kind == "logits"

    @property
    def is_plain(self) -> bool:
        return self.has_softmax and self.call.reduction == "none" and not self._has_options

    def _fewer_options(self) -> list[Call]:
        call = self.call
        if call.reduction != "none":
            if self._has_options:
                return [rebound(call, **self._plain_options), rebound(call, reduction="none")]
            return [rebound(call, reduction="sum" if call.reduction == "mean" else "none", ignore_index=-100)]
        if call.weight:
            return [rebound(call, weight=None)]
        if call.soft and call.smoothing:
            return [rebound(call, label_smoothing=0.0)]
        plain = rebound(call, **self._plain_options)
        if plain.arguments != call.arguments:
            return [plain]
        return [rebound(call, nranks=1, rank=0)] if call.nranks > 1 else []

    def _with_short_rows(self) -> list[Call]:
        """A few long rows are too little, and too costly, to find the formulas of a sum over the classes on."""
        call = self.call
        if not (is_wide(self) and (call.soft or call.smoothing) and call.sample_axes) or call.weight:
            return []
        narrow = resized(resized(call, call.axis, _SOME_CLASSES), call.sample_axes[0], _SOME_ROWS)
        return [rebound(narrow, ignore_index=-100)] if narrow.input.size <= CHEAP else []

    def simpler(self) -> list[Call]:
        call = self.call
        if call.input.size > LARGE and call.reduction == "none" and (cut := Model.simpler(self)):
            return cut
        if (call.input.size > LARGE or is_wide(self)) and call.reduction != "none" and self.classes > _FEW_CLASSES:
            narrow = rebound(resized(call, call.axis, _FEW_CLASSES), ignore_index=-100)  # shows the batch's order
            return [narrow, rebound(call, reduction="none")]
        fewer = self._with_short_rows() + self._fewer_options()
        if fewer and call.dtype in HALVES:
            return [*fewer, *Model.simpler(self)]
        return fewer or super().simpler()

    def inputs(self, x: Array, focus: Array, g: Array | None = None) -> Inputs:
        """`g` is the soft label, where the call takes one."""
        call, loss = self.call, self.call.outputs["loss"]
        label = focus.astype(call.label.dtype).reshape(call.label.shape) if g is None else self.tensor(g, call.dtype)
        tensors = {"input": self.tensor(x, call.dtype), "label": label}
        return Inputs(tensors=tensors, upstream=convert(np.ones(loss.shape), loss.dtype))

    def focus_of(self, inputs: Inputs, rng: np.random.Generator) -> Array:
        return super().focus_of(inputs, rng) if self.call.soft else self.arrays(inputs)["label"][:, 0]

    def sharpened(self, choice: Choice, inputs: Inputs, way: int, rng: np.random.Generator) -> Inputs:
        is_own = choice.kind == "order" and choice is not CLASS_SUM
        return inputs if is_own else super().sharpened(choice, inputs, way, rng)

    def on_cuda(self, orders: CudaOrders) -> Assignment:
        call, stage = self.call, super().on_cuda(orders)
        rows = Slices(self.samples // self.inner, self.classes, self.inner)
        by_samples, total = orders.sum(Slices(1, self.samples, 1), call.dtype), orders.nll_total(call)
        own: dict[Choice, Any] = {again("for the softmax output", choice): value for choice, value in stage.items()}
        own |= {c.TERMS_SUM: orders.sum(rows, call.dtype), c.UNIFORM_SUM: by_samples, c.WEIGHT_SUM: total}
        if call.soft:
            whole = orders.sum(Slices(1, call.input.size, 1), call.dtype)
            return {**stage, **own, c.BATCH_SUM: whole, c.MEAN: "reciprocal", c.SCALE: "reciprocal", c.SPREAD: None}
        fuses = call.weight and call.dtype not in HALVES
        own[c.BATCH_SUM] = replace(total, fused="all") if fuses and isinstance(total, Lanes) else total
        return {**stage, **own, c.UNIFORM_WEIGHT_SUM: Kept(by_samples), c.MEAN_WIDTH: "wide"}

    def ordinary_values(self, inputs: Inputs) -> str:
        """Draws ignore no row if the case ignores none, so a kernel without ignore_index can be proven."""
        return "normal" if not self.call.soft and self.row_groups(inputs)["ignored rows"].any() else "none_ignored"

    def by_other_calls(self, ask: Ask, inputs: Inputs) -> Outputs:
        return substitutes.row_losses(ask, self.call, inputs)

    @property
    def _ignores_a_class(self) -> bool:
        return 0 <= self.call.ignore_index < self.classes

    @property
    def _is_plain_total(self) -> bool:
        plain = not (self._has_options or self._ignores_a_class)
        return plain and self.call.reduction != "none" and self.classes > 1

    def probes(self, rng: np.random.Generator, draws: int) -> Iterator[Probe]:
        if not self._ignores_a_class:
            yield from super().probes(rng, draws)
        if self._is_plain_total and self.call.reduction == "sum" and self.call.input_kind != "probabilities":
            yield probes.batch_probe(self, rng, draws)
        only_smooths = self.call.smoothing and not (self.call.soft or self.call.weight or self._ignores_a_class)
        if only_smooths and self.call.reduction == "none" and self.call.dtype not in HALVES:
            yield probes.smoothing_probe(self, rng, draws)
        only_soft = self.call.soft and self.has_softmax and not (self.call.smoothing or self.call.weight)
        if only_soft and self.call.reduction == "none" and self.call.dtype not in HALVES and self.classes > MOST_TERMS:
            yield probes.terms_probe(self, rng, draws)

    def guesses(self, choice: Choice, site: SumSite) -> Iterator[Order]:
        if (ranks := self.call.nranks) > 1 and choice in (CLASS_SUM, c.TERMS_SUM):
            shard = site._replace(count=-(-site.count // ranks), terms="plain")
            yield from (Parts(ranks, order) for order in listed_orders(shard, rare=False))
        yield from super().guesses(choice, site)

    def questions(self, choice: Choice, ask: Ask) -> Iterator[Questions]:
        call = self.call
        if not self._ignores_a_class:
            yield from super().questions(choice, ask)
        if call.dtype in HALVES:
            return
        if choice is c.BATCH_SUM and self._is_plain_total and self.samples <= probes.MOST_SAMPLES:
            yield from (partial(probes.about_the_batch, self, ask, large) for large in probes.large_losses(call.dtype))
        if choice is c.SHARE_SUM and call.soft and call.reduction == "none" and 3 < self.classes <= probes.MOST_SAMPLES:
            unsmoothed = self.for_call(rebound(call, label_smoothing=0.0, use_softmax=True))
            yield partial(probes.about_the_shares, unsmoothed, ask)
        dense = (call.soft or call.smoothing) and call.reduction == "none" and self.has_softmax
        has_loops = call.soft and self.classes > MOST_TERMS  # a probe says whether they are worth reading
        if dense and not call.weight and (3 < self.classes <= MOST_CALLS * self.samples or has_loops):
            if choice is c.TERMS_SUM:
                yield partial(probes.about_the_terms, self, ask)
            if choice is BACKWARD_SUM and call.soft and not call.smoothing and GRADIENT in call.gradients:
                yield partial(probes.about_the_label_sum, self, ask)

    def row_groups(self, inputs: Inputs) -> dict[str, Array]:
        if self.call.soft:
            mass = self.view("label", inputs.tensors["label"]).sum(1, np.float64)
            return {"rows whose label does not sum to 1": np.abs(mass - 1) > 0.01}
        return {"ignored rows": inputs.tensors["label"].reshape(-1).astype(np.int64) == self.call.ignore_index}

    def ablations(self, inputs: Inputs) -> Iterator[Ablation]:
        call, label = self.call, inputs.tensors["label"]
        (special,) = self.row_groups(inputs).values()
        if special.any() and call.soft:
            rows = self.view("label", label) + 0.01
            whole = self.tensor(rows / rows.sum(1, keepdims=True), name_of(label.dtype))
            yield Ablation("Soft labels", "with labels that sum to 1", call, inputs.changed(label=whole))
        elif special.any() and self.classes > (call.ignore_index == 0):
            kept = np.where(special.reshape(label.shape), call.ignore_index == 0, label).astype(label.dtype)
            yield Ablation("Ignored rows", "when no row is ignored", call, inputs.changed(label=kept))
        without = partial(with_options, call, inputs)
        if call.smoothing:
            unsmoothed = without(label_smoothing=0.0, soft_label=call.soft)
            yield Ablation("Label smoothing", "without label smoothing", *unsmoothed)
        if call.weight:
            yield Ablation("Class weights", "without class weights", *without(weight=None))
        if call.reduction != "none":
            yield Ablation("Reduction", 'with reduction="none"', *without(reduction="none"))
        if call.input_kind == "probabilities":
            raised = np.maximum(widen(inputs.x), 1e-3)
            yield self.with_input(inputs, "Tiny probabilities", "with no probability below 0.001", raised)
        else:
            yield from super().ablations(inputs)
