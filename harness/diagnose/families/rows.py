"""What the families share whose calls work on each row of one tensor."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from harness.arithmetic.trees import MOST_TERMS, Questions
from harness.diagnose.changes import in_dtype
from harness.diagnose.model import Ablation, Ask, Model
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import HALVES, Array, convert, widen

SAMPLES, CLASSES = BOTH_AXES = "samples", "classes"
ANOTHER_ORDER = "adds in another order or width"
MOST_CALLS = 300  # for each row of one round of questions about a tree
_TALL_ELEMENTS = 1 << 18

_Call = TypeVar("_Call", bound=Call)


class RowModel(Model[_Call]):
    """It sees every tensor as (samples, classes), where the classes are the call's reduced axes."""

    @abstractmethod
    def inputs(self, x: Array, *more: Any, **named: Any) -> Inputs:
        """The call's inputs, from arrays with one row for each sample."""

    @abstractmethod
    def reshaped(self, samples: int, classes: int) -> _Call:
        """The plainest call of this operation and layout, in another shape."""

    def _sizes(self) -> dict[str, int]:
        return dict(zip(BOTH_AXES, super()._sizes().values(), strict=True))

    @cached_property
    def _axis_order(self) -> tuple[int, ...]:
        return (*self.call.sample_axes, *self.call.reduced_axes)

    @property
    def inner(self) -> int:
        return math.prod(self.call.input.shape[max(self.call.reduced_axes, default=0) + 1 :])

    def tensor(self, rows: Array, dtype: str) -> Array:
        """The inverse of `view`, for an array with the input's shape."""
        order = self._axis_order
        moved = rows.reshape([self.call.input.shape[axis] for axis in order]).transpose(np.argsort(order))
        return convert(np.array(moved, order="C"), dtype)

    def in_shape(self, samples: int, classes: int) -> Self:
        return self.for_call(self.reshaped(samples, classes))

    @property
    def many_samples(self) -> int:
        """As many as one call of questions about a tree should have."""
        return max(8, min(1024, _TALL_ELEMENTS // self.classes))

    def ways_to_ask(self, about: Callable[[Self, Ask], Questions], ask: Ask) -> Iterator[Questions]:
        """Another shape needs fewer calls, but an order may depend on the number of rows, and on the row."""
        own, is_long = about(self, ask), self.classes > MOST_TERMS

        def of_every_row(*terms: Array) -> Array:
            return own(*(np.repeat(each, self.samples) for each in terms)).reshape(-1, self.samples)

        if is_long:  # loops are read from one row, since the others may start at unaligned addresses
            yield about(self.in_shape(1, self.classes), ask)
            if self.samples > 1:
                yield own
            if 1 < self.samples <= 16 and self.classes % 8:
                yield lambda *terms: of_every_row(*terms)[:, 0]
            return
        if self.many_samples > 4 * self.samples:
            yield about(self.in_shape(self.many_samples, self.classes), ask)
        if self.classes <= MOST_CALLS * self.samples:
            yield own
        if self.samples > 1 and self.classes <= 140 and self.call.input.size <= 1 << 12:
            yield of_every_row

    def on_rows(self, ask: Ask, *arrays: Array) -> Outputs:
        """The outputs for any number of rows, asked for in this call's shape. `arrays` are those of `inputs`."""
        results, count = [], len(arrays[0])
        for start in range(0, count, self.samples):
            rows = np.arange(start, start + self.samples) % count
            outputs = ask(self.call, self.inputs(*(array[rows] for array in arrays)))
            results.append({name: self.view(name, values) for name, values in outputs.items()})
        return {name: np.concatenate([each[name] for each in results])[:count] for name in results[0]}

    def forward_on_rows(self, ask: Ask, x: Array) -> Array:
        return self.for_call(self.call.made(gradients="none")).on_rows(ask, x)[self.call.main_output]

    def with_input(self, inputs: Inputs, stage: str, words: str, x: Array) -> Ablation:
        values = np.asarray(convert(x, self.call.input.dtype)).reshape(inputs.x.shape)
        return Ablation(stage, words, self.call, inputs.changed(input=values))

    def in_a_wider_type(self, inputs: Inputs) -> Iterator[Ablation]:
        if self.call.dtype != "float64":
            wider = "float32" if self.call.dtype in HALVES else "float64"
            yield Ablation(f"The {self.call.dtype} path", f"in {wider}", *in_dtype(self.call, inputs, wider))

    def other_values(self, inputs: Inputs, x: Array) -> Iterator[Ablation]:
        """Ablations of the input, given its values with zeros in place of those that are not finite."""
        yield from ()

    def ablations(self, inputs: Inputs) -> Iterator[Ablation]:
        x = widen(inputs.x)
        if not np.isfinite(x).all():
            x = np.where(np.isfinite(x), x, 0)
            yield self.with_input(inputs, "Infinities and NaN", "with finite inputs", x)
        yield from self.other_values(inputs, x)
        yield from self.in_a_wider_type(inputs)
