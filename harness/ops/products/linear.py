"""A call of linear: input @ weight.T + bias."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import methodcaller
from typing import Any, Self

import numpy as np

from harness.ops import samples
from harness.ops.call import GRADIENT
from harness.ops.draws import bell
from harness.ops.dtypes import Array, convert
from harness.ops.inputs import Inputs
from harness.ops.products.base import ProductCall, check_alike, in_type, product, tiles
from harness.ops.registry import Operation
from harness.ops.values import Piece, Value, total


def with_bias(value: Value, bias: Array | None) -> Value:
    return value if bias is None else value.plus(Value(bias, np.abs(bias)))


@dataclass(frozen=True)
class LinearCall(ProductCall):
    VALUES = ("normal", "uniform", "peaked", "zeros", "non_finite", "large_mean", "cancelling", "tiny", "levels")

    @classmethod
    def bind(cls, operation: Operation, arguments: dict[str, Any]) -> Self:
        for name in ("weight", "bias"):
            check_alike(name, arguments[name], arguments["input"])
        return super().bind(operation, arguments)

    @property
    def facets(self) -> dict[str, object]:
        return {"bias": "bias" in self.tensors}

    @property
    def largest_size(self) -> int:
        return max(self.input.size, self.spec("weight").size, self.spec("out").size)

    def draw(self, rng: np.random.Generator, values: str) -> dict[str, Array]:
        drawn = {"input": samples.as_input(self, samples.draw_rows(rng, self, values))}
        spreads = {"weight": 1 / math.sqrt(max(self.input.shape[-1], 1)), "bias": 0.5}
        for role, spec in list(self.tensors.items())[1:]:
            array = bell(rng, spec.shape, spec.dtype, spreads[role])
            if role == "weight" and values == "cancelling":  # equal along a row, so that the input's pairs still cancel
                array[:] = array[:, :1]
            drawn[role] = convert(array, spec.dtype)
        return drawn

    def pieces(self, inputs: Inputs, work: type) -> Iterator[Piece]:
        (count, width), weight, bias = samples.rows_shape(self), inputs.tensors["weight"], inputs.tensors.get("bias")
        x, upstream = in_type(inputs.x, work).reshape(count, width), inputs.upstream.reshape(count, len(weight))
        dx, leading = Value(np.zeros_like(x)), self.input.shape[:-1]
        for tile in tiles(len(weight), max(count, width)):
            w, g = in_type(weight[tile], work), in_type(upstream[:, tile], work)
            out = with_bias(product(x, w.T), None if bias is None else in_type(bias[tile], work))
            place = (*[slice(None)] * len(leading), tile)
            yield Piece("out", place, out.each(methodcaller("reshape", (*leading, len(w)))))
            if GRADIENT in self.gradients:
                dx = dx.plus(product(g, w))
            if "weight_grad" in self.gradients:
                yield Piece("weight_grad", (tile,), product(g.T, x))
            if "bias_grad" in self.gradients:
                yield Piece("bias_grad", (tile,), total(g, 0).each(np.ravel))
        if GRADIENT in self.gradients:
            yield self.whole(GRADIENT, dx)
