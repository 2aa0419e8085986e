"""Programs over any named axes, as data."""

import numpy as np
import pytest

import zeroulp
from harness.arithmetic.choices import SumSite, order_choice
from harness.arithmetic.describe import pseudo_code
from harness.arithmetic.functions import FUNCTIONS, HalfRsqrt, Table, WithLeftovers
from harness.arithmetic.guesses import listed_orders
from harness.arithmetic.interpreter import Interpreter
from harness.arithmetic.library_orders import LastVector, TorchDot
from harness.arithmetic.orders import ByRow, Chain, Lanes, Order, Pairs, Reversed
from harness.arithmetic.products import SplitK, TorchProduct
from harness.arithmetic.program import Op
from harness.arithmetic.rescaling import Online
from harness.arithmetic.storing import pack, unpack
from harness.arithmetic.tensor_cores import TensorCores
from harness.arithmetic.trees import tree_of
from harness.arithmetic.welford import Welford, WelfordInLanes
from harness.arithmetic.writing import Writer

RNG = np.random.default_rng(0)
SUM = order_choice("Sum")
X, WEIGHT = RNG.standard_normal((5, 12), np.float32), RNG.standard_normal((7, 12), np.float32)


def product(assignment, over):
    """x: [m, k] times weight: [n, k], added along one axis."""
    w = Writer(assignment, {"m": 5, "n": 7, "k": 12})
    x, weight = w.input("x", "float32", ("m", "k")), w.input("weight", "float32", ("n", "k"))
    w.program.outputs["out"] = w.sum(SUM, x * weight, over, Chain()).step
    return w.program


def run(program):
    return Interpreter({"x": X[None, :, None], "weight": WEIGHT[None, None]}, 5).run(program, ["out"])["out"][0]


def test_a_product_of_two_matrices_adds_along_k_in_the_chosen_order():
    terms = [np.outer(X[:, k], WEIGHT[:, k]) for k in range(12)]
    lanes = [sum(terms[lane::4]) for lane in range(4)]

    in_turn, in_lanes = (run(product(chosen, "k"))[..., 0] for chosen in ({}, {SUM: Lanes(4, Pairs())}))

    assert np.array_equal(in_turn, sum(terms)) and not np.array_equal(in_turn, in_lanes)
    assert np.array_equal(in_lanes, (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]))


@pytest.mark.parametrize(("over", "left", "spelling"), [("m", "nk", "sum_over_rows"), ("n", "mk", "sum_over_n")])
def test_a_reduce_takes_any_axis(over, left, spelling):
    program, axis = product({SUM: Reversed()}, over), "mn".index(over)
    terms = np.moveaxis(X[:, None] * WEIGHT, axis, 0)

    assert np.array_equal(run(program).squeeze(axis), sum(terms[::-1]))
    assert program.steps[-1].axes == tuple(left)
    assert pseudo_code(program) == {"out": f"out = {spelling}(x * weight)  # last to first"}


def test_every_kind_of_order_and_function_is_stored():
    site, exp = SumSite(300, "float32", "exponentials", skips=True), FUNCTIONS["cuda.expf"]
    orders = [*listed_orders(site, rare=False), *listed_orders(site, rare=True), Online(Lanes(32), "local")]
    orders += [ByRow((Chain(), tree_of(Pairs(), 9)), (0, 1)), tree_of(Chain(), 5), TorchDot(8), LastVector(8, Pairs())]
    orders += [TorchProduct("float32"), SplitK(64, TensorCores("Hopper", "bfloat16")), TensorCores("Ampere", "float16")]
    table = Table("exp", "its own exp", ((-np.inf, 0.0), (0.5, 1.625)))
    w = Writer({}, {"k": 300})
    x = w.input("x", "float32", ("k",)) + np.inf
    for order in orders:
        w.reduce(("k",), order, x)
    for function in (*FUNCTIONS.values(), table, WithLeftovers(table, exp, 8, "classes"), HalfRsqrt("float16")):
        w.along("k", Op.FUNCTION, x, function)
    w.along("k", Op.WELFORD, x, WelfordInLanes(Lanes(32), True, False, True))
    w.program.outputs["out"] = w.along("k", Op.WELFORD, x, Welford(True, 8, 16)).named("moments").step

    assert unpack(pack([w.program])) == [w.program]
    assert set(map(type, orders)) == set(Order.__subclasses__())


def test_each_cuda_spelling_has_the_bits_of_its_numpy_form(tmp_path):
    functions = [function for function in FUNCTIONS.values() if function.cuda]
    x = RNG.uniform(0.01, 20, 1024).astype(np.float32)
    results = np.empty((len(functions), len(x)), np.float32)
    body = "".join(f"y[{row * len(x)} + threadIdx.x] = {each.cuda};\n" for row, each in enumerate(functions))
    source = tmp_path / "functions.cu"
    source.write_text(f"__global__ void apply(float* y, const float* xs) {{\nfloat x = xs[threadIdx.x];\n{body}}}")

    zeroulp.cuda.kernel(source, "apply")(1, len(x), (results, x))

    wrong = [each.id for each, y in zip(functions, results, strict=True) if not np.array_equal(y, each.compute(x))]
    assert FUNCTIONS["cuda.expf"] in functions and not wrong
