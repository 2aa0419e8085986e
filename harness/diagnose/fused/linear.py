"""linear's exact program, and its three sums."""

from collections.abc import Iterator

from harness.diagnose.changes import rows_in
from harness.diagnose.families.products.linear import BEFORE_BIAS, PRODUCTS
from harness.diagnose.fused.parts import OPERANDS, InnerSum, Parts, Point, Roundings, Shaping, filled, stored, times
from harness.ops import GRADIENT, Inputs, Outputs, TensorSpec
from harness.ops.dtypes import Array
from harness.ops.products import LinearCall
from harness.ops.products.base import in_type

PRODUCT = Point(BEFORE_BIAS.stage, BEFORE_BIAS.subject, is_forward=True)


class LinearParts(Parts[LinearCall]):
    POINTS = (OPERANDS, PRODUCT)

    def run(self, inputs: Inputs, roundings: Roundings, shaping: Shaping) -> Outputs:
        weight, bias = in_type(inputs.tensors["weight"], float), inputs.tensors.get("bias")
        x, g = (in_type(array, float).reshape(rows_in(self.call), -1) for array in (inputs.x, inputs.upstream))
        out = times(x, weight.T, roundings)
        if bias is not None:
            out = stored(out, roundings.get(PRODUCT)) + in_type(bias, float)
        return {"out": out, GRADIENT: times(g, weight, roundings), "weight_grad": times(g.T, x, roundings)}

    def small(self) -> LinearCall:
        x, bias = TensorSpec((32, 64), self.call.dtype), TensorSpec((32,), self.call.dtype)
        return self.call.rebind(input=x, weight=x, bias=bias if "bias" in self.call.tensors else None)

    def sums(self) -> Iterator[InnerSum]:
        call, rows = self.call.rebind(bias=None), rows_in(self.call)
        columns, width = call.spec("weight").shape

        def of_input(terms: Array, small: float) -> Inputs:
            return filled(call, input=terms.reshape(call.input.shape), weight=1 / small)

        def of_upstream(terms: Array, small: float) -> Inputs:
            return filled(call, upstream=terms.reshape(call.spec("out").shape), weight=1 / small)

        def of_samples(terms: Array, small: float) -> Inputs:
            return filled(call, input=terms.T.reshape(call.input.shape), upstream=1 / small)

        for name, shape, inputs in (
            ("out", (rows, width), of_input),
            (GRADIENT, (rows, columns), of_upstream),
            ("weight_grad", (width, rows), of_samples),
        ):

            def read(outputs: Outputs, name: str = name) -> Array:
                return outputs[name][0] if name == "weight_grad" else outputs[name][..., 0].reshape(-1)

            yield InnerSum(PRODUCTS[name].choice.stage, PRODUCTS[name].along, (name,), call, shape, inputs, read)
