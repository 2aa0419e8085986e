"""linear as a program: three matrix products and one sum, each with an order of its own."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harness.arithmetic.choices import Choice, SumSite, formula_choice, order_choice, rounding_choice
from harness.arithmetic.guesses import listed_orders, register_lanes
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.orders import Accumulator, Chain, Halve, Lanes, Order, Pairs, Reversed
from harness.arithmetic.products import FUSED_CHAIN, SplitK, TorchProduct
from harness.arithmetic.program import Op
from harness.arithmetic.rounding import HALVES, working_type
from harness.arithmetic.tensor_cores import CORES, TF32, TensorCores
from harness.arithmetic.writing import Value, Writer
from harness.diagnose.model import Model
from harness.ops import GRADIENT, Inputs
from harness.ops.dtypes import Array, convert, widen
from harness.ops.products import LinearCall
from harness.ops.seeded import generate


class Product(NamedTuple):
    choice: Choice
    left: str  # by role
    right: str
    along: str


PRODUCTS = {
    "out": Product(order_choice("Sum over in_features"), "input", "weight", "in_features"),
    GRADIENT: Product(order_choice("Input's gradient, over out_features"), "upstream", "weight", "out_features"),
    "weight_grad": Product(order_choice("Weight's gradient, over samples"), "upstream", "input", "samples"),
}
BIAS_SUM = order_choice("Bias's gradient, over samples")
BIAS = formula_choice("Bias", inside="hands it to the product as the sum's start", after="adds it to the finished sum")
BEFORE_BIAS = rounding_choice("Bias", "the sum, before the bias is added,")
_SPLIT_UNIT = 64  # cuBLAS cuts k at multiples of this


class LinearModel(Model[LinearCall]):
    def _product(self, w: Writer, name: str, start: Value | None = None, is_stored: bool = True) -> Value:
        choice, left, right, along = PRODUCTS[name]
        a, b = self.read(w, left), self.read(w, right)
        order = w.order(choice, FUSED_CHAIN, SumSite(self.sizes[along], a.dtype, "products"))
        if isinstance(order, TorchProduct) and not is_stored:  # a half product would round unseen
            order = TorchProduct(a.dtype)
        return w.exact(Op.PRODUCT, a, b, *filter(None, [start]), along=(along,), details=(order,))

    def _out(self, w: Writer) -> Value:
        if "bias" not in self.call.tensors:
            return self._product(w, "out")
        bias = self.read(w, "bias")
        if w.choose(BIAS) == "inside":
            return self._product(w, "out", bias)
        stored = w.narrowing(BEFORE_BIAS, bias.dtype)
        return self._product(w, "out", is_stored=stored is not None).to(stored) + bias

    def write(self, w: Writer, outputs: Sequence[str]) -> dict[str, Value]:
        values = {
            name: self._out(w) if name == "out" else self._product(w, name) for name in PRODUCTS if name in outputs
        }
        if "bias_grad" in outputs:
            values["bias_grad"] = w.sum(BIAS_SUM, self.read(w, "upstream"), "samples", next(self.bias_orders()))
        return values

    def bias_orders(self) -> Iterator[Order]:
        work = working_type(self.call.dtype)
        yield TorchSum(register_lanes(work), self.call.dtype in HALVES)
        yield from listed_orders(SumSite(self.samples, work), rare=False)

    def matrices(self, name: str, inputs: Inputs) -> tuple[Array, Array]:
        """The two factors of one output, as (rows, terms) and (terms, columns)."""
        x, g = (array.reshape(self.samples, -1) for array in (inputs.x, inputs.upstream))
        weight = inputs.tensors["weight"]
        return {"out": (x, weight.T), GRADIENT: (g, weight), "weight_grad": (g.T, x)}[name]

    def cancelling(self, name: str, seed: int) -> Inputs:
        """Inputs on which the terms of one product are opposite pairs, so that its sums are rounding errors alone."""
        call, rng = self.call, np.random.default_rng(seed)
        inputs = generate(call, "normal", seed)
        a, b = self.matrices(name, inputs)  # views, so the writes below reach the inputs
        pairs = len(b) // 2
        first, second = rng.permutation(len(b))[: 2 * pairs].reshape(2, pairs)
        scaled = widen(a[:, first]) * np.ldexp(np.float32(1), rng.integers(-6, 13, pairs, np.int32))
        a[:, first], a[:, second], b[second] = convert(scaled, call.dtype), convert(-scaled, call.dtype), b[first]
        return inputs.changed(bias=np.zeros_like(inputs.tensors["bias"])) if "bias" in call.tensors else inputs

    def orders(self, name: str) -> Iterator[Order]:
        """First guesses for one product. Those that are spelled out come before PyTorch's own, which says less."""
        dtype, work, count = self.call.dtype, working_type(self.call.dtype), self.sizes[PRODUCTS[name].along]
        operands = {"float32": list(TF32), "float64": []}.get(dtype, [dtype])
        chains = [FUSED_CHAIN, *(TensorCores(card, each) for each in operands for card in CORES)]
        yield from (
            *chains,
            Chain(),
            Reversed(FUSED_CHAIN),
            Reversed(),
            TorchSum(register_lanes(work)),
            Halve(),
            Pairs(),
        )
        yield Accumulator("float64" if work == "float32" else "longdouble")
        for lanes in (lanes for lanes in (2, 4, 8, 16, 32, 64, 128, 256) if lanes < count):
            yield from (Lanes(lanes, join, fused=how) for join in (Halve(), Chain(), Pairs()) for how in ("all", ""))
        sizes = [1 << bits for bits in range(3, 15)] + [-(-count // parts) for parts in (2, 3, 4, 8)]
        sizes += [-(-count // (parts * _SPLIT_UNIT)) * _SPLIT_UNIT for parts in range(2, 17)]
        sizes = sorted({size for size in sizes if count / 512 <= size < count and size > 1}, reverse=True)
        yield from (SplitK(size, within) for within in (*chains, Chain()) for size in sizes)
        yield from dict.fromkeys([TorchProduct(dtype), TorchProduct(work)])
        yield from (SplitK(size, TorchProduct(work)) for size in sizes)
