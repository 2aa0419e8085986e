"""Generated loops against the interpreter. Many sums share a kernel, since compiling is what costs."""

import re

import numpy as np
import pytest

import zeroulp
from harness.arithmetic.functions import FUNCTIONS
from harness.arithmetic.interpreter import Interpreter
from harness.arithmetic.library_orders import EigenSum, LastVector, NllCascade, NumpySum, TorchSum
from harness.arithmetic.orders import (
    WARPS,
    Accumulator,
    Ascending,
    Bisect,
    ByRow,
    Chain,
    Compensated,
    Halve,
    Lanes,
    Leftover,
    Pairs,
    Parts,
    Reversed,
    Tiles,
)
from harness.arithmetic.program import Op
from harness.arithmetic.rescaling import OfLogs, Online
from harness.arithmetic.trees import Tree
from harness.arithmetic.welford import Welford, WelfordInLanes
from harness.arithmetic.writing import Writer
from harness.devices.nvrtc import compile_text
from harness.devices.user.inspection import Inspection, inspected
from harness.emit.expressions import BOTH, CLASSES, Setting
from harness.emit.forms import STAND_INS, applied
from harness.emit.kernels import lowered
from harness.emit.source import Missing, Source
from tests.emit.support import random_tree, spilled_bytes

ROWS = 12
EXP, LOG = FUNCTIONS["xla.exp"], FUNCTIONS["xla.log"]


def add(order):
    return lambda w, x: w.reduce((CLASSES,), order, x)


def dot(order):
    return lambda w, x: w.reduce((CLASSES,), order, x, x + 1.0)


def online(*order, **how):
    return lambda w, x: w.along(CLASSES, Op.ONLINE, x, Online(*order, **how), EXP)


def of_logs(*order, **how):
    return lambda w, x: w.along(CLASSES, Op.LOGSUMEXP, x, OfLogs(*order, **how), EXP, LOG)


def padded(order, count):
    return lambda w, x: w.reduce((CLASSES,), order, w.along(CLASSES, Op.PAD, x, count) + 1.0)


def squares(update):
    return lambda w, x: w.along(CLASSES, Op.COLUMN, w.along(CLASSES, Op.WELFORD, x, update), 1)


def written(formulas, classes, dtype="float32"):
    w, source = Writer({}, dict(zip(BOTH, (ROWS, classes), strict=True))), Source()
    x = w.input("x", dtype, BOTH)
    w.program.outputs.update({f"out_{number}": formula(w, x).step for number, formula in enumerate(formulas)})
    dtypes = dict.fromkeys(["input", *w.program.outputs], dtype)
    setting = Setting("sums", ROWS, classes, 1, 1, dtypes, "", {}, list(w.program.outputs))
    (launch,) = lowered(source, w.program, setting).forward
    return w.program, launch, source.text("", [launch.kernel])


def differing(folder, formulas, x):
    """The numbers of the formulas whose kernel has other bits than the interpreter."""
    program, launch, text = written(formulas, x.shape[1], x.dtype.name)
    (folder / "sums.cu").write_text(text)
    expected = {
        name: values[0] for name, values in Interpreter({"x": x[None]}, ROWS).run(program, program.outputs).items()
    }

    def run():
        tensors = {name: np.full(values.shape, 7, x.dtype) for name, values in expected.items()}
        arguments = [(tensors | {"input": x}).get(each, each) for each in launch.arguments]
        zeroulp.cuda.kernel(folder / "sums.cu", launch.kernel)(launch.blocks, launch.threads, arguments)
        return tensors

    actual, inspection = inspected(run)
    assert inspection == Inspection(), "a race, a bad access, or a product that nvcc may fuse"
    assert not spilled_bytes(text)
    return [n for n, name in enumerate(expected) if not np.array_equal(actual[name], expected[name], equal_nan=True)]


def rows(classes):
    return np.random.default_rng(classes).standard_normal((ROWS, classes)).astype(np.float32)


HEADS = ("single", "first_lane", "masked", "own_lanes", "round")
IN_A_WARP = [
    *(add(Lanes(8, across)) for across in (Halve(), Pairs(), Chain())),
    *(add(Lanes(8, width=4, ends=ends)) for ends in ("padded", "single", "rounds", "first_lane", "backwards")),
    *(add(Lanes(16, width=4, ends="single", head=head)) for head in HEADS),
    add(Lanes(32, width=4, pack=Pairs())),
    add(Lanes(32, Halve(), 4, "single", None, Lanes(4, Chain()), head="own_lanes")),
    add(Lanes(6, within=Lanes(4, Chain()))),
    *(add(order) for order in (TorchSum(8), TorchSum(8, halves=True), Chain(), Reversed(), Parts(3, Lanes(4)))),
    *(add(Leftover(8, Lanes(8), how)) for how in ("last", "apart")),
    *(add(order) for order in (Compensated(), Compensated(at_end=True), Accumulator("float64"))),
    add(Accumulator("bfloat16", NllCascade())),
    add(Tiles(32, centred=True)),
    add(Tiles(100, Lanes(32))),
    *(dot(order) for order in (Lanes(8, fused="leftover"), Leftover(8, Lanes(8, fused="all")), Lanes(8))),
    squares(Welford(False, 8, 16)),
    add(ByRow((Lanes(8), TorchSum(8), Chain()), (0, 1, 2, 1, 1))),
    padded(Lanes(8, width=4), 19),
    online(Tiles(100, Lanes(32), Halve()), "local", fused_merge="first"),
    of_logs(Tiles(64, Lanes(16), Pairs()), padded=True),
]
IN_A_BLOCK = [
    *(add(Lanes(128, across, 2)) for across in (WARPS, Halve(), Pairs(), Tiles(32), Tiles(32, Halve(), Chain()))),
    add(Lanes(2048, Tiles(64, Halve(), Lanes(8)))),
    *(add(order) for order in (Lanes(8), TorchSum(8), Tiles(8, Pairs(), Halve()), Tiles(2000, Halve()))),
    *(add(order) for order in (Bisect(), NumpySum(), EigenSum(4), LastVector(8, Halve()))),
    online(Lanes(64, WARPS), "local", fused_merge="smaller"),
    online(Lanes(64, WARPS, 4, "single", Chain()), fused=True),
    online(Lanes(8, Chain(), 4), "local", by_vector=True),
    online(Lanes(32), "once", two_passes=True),
    online(Tiles(256, Lanes(128, WARPS))),
    online(Tiles(256, Online(Lanes(64, WARPS), "local")), "once"),
    online(Tiles(512, Lanes(128, WARPS)), "local", fused=True),
    of_logs(Tiles(256, Lanes(128, WARPS))),
    squares(Welford(True, 8, 8)),
    *(squares(WelfordInLanes(Lanes(64, WARPS, 4), *ways)) for ways in ((True, True, True), (False, False, False))),
]


@pytest.mark.slow
@pytest.mark.parametrize(("formulas", "classes"), [(IN_A_WARP, 333), (IN_A_BLOCK, 1300)], ids=["warp", "block"])
def test_a_team_adds_as_the_interpreter_does(tmp_path, formulas, classes):
    assert differing(tmp_path, formulas, rows(classes)) == []


def test_one_thread_adds_a_short_row_as_the_interpreter_does(tmp_path):
    orders = (
        Halve(),
        Pairs(),
        TorchSum(8),
        Lanes(4, width=2, ends="single", head="round"),
        Tiles(5),
        random_tree(27, 0),
    )

    assert differing(tmp_path, [*map(add, orders), squares(Welford(False, 8, 8))], rows(27)) == []


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_cuda_form_has_the_bits_of_its_numpy_form(tmp_path, dtype):
    def has_a_form(function):
        try:
            return function.kind in ("exp", "log") and applied(function, dtype, "x")
        except Missing:
            return False

    def formula(function):  # some exps are only for arguments up to 0
        return lambda w, x: w.along(CLASSES, Op.FUNCTION, -x if function.kind == "exp" else x, function)

    functions = list(filter(has_a_form, [*FUNCTIONS.values(), *STAND_INS]))
    x = np.exp(np.random.default_rng(0).uniform(-12, 7, (ROWS, 2000))).astype(dtype)
    x[0, :3] = 0, np.inf, np.nan

    assert len(functions) >= 7
    assert [functions[n].id for n in differing(tmp_path, list(map(formula, functions)), x)] == []


@pytest.mark.parametrize(("head", "classes"), [("", 4096), ("round", 4099)])
def test_aligned_vectors_are_loaded_whole(head, classes):
    text = written([add(Lanes(128, WARPS, 4, "rounds", head=head))], classes)[2]

    assert "ld.global.v4.f32" in compile_text(text, "emitted", "compute_90", ["--std=c++17"]).ptx


def test_a_float_log_that_works_in_doubles_brings_its_credit_and_not_the_double_log():
    text = written([lambda w, x: w.along(CLASSES, Op.FUNCTION, x, FUNCTIONS["libm.log"])], 40)[2]

    assert "kFloatLogTable" in text and "Arm optimized-routines" in text
    assert "kDoubleLogTable" not in text


def test_only_a_tree_without_a_pattern_becomes_a_table():
    loops, table = (written([add(order)], 333)[2] for order in (Lanes(128, WARPS), random_tree(333, 0)))

    assert "kTree" not in loops and "__shfl_down_sync" in loops
    assert "kTree" in table


@pytest.mark.parametrize("formula", [add(Halve()), add(Tiles(100, Lanes(32))), of_logs(Tiles(64, Lanes(16), Chain()))])
def test_a_bound_on_the_row_is_stated_and_is_where_the_text_changes(formula):
    text = written([formula], 333)[2]
    bound = int(re.search(r"n must be at most (\d+)", text)[1])

    assert written([formula], bound)[2] == text != written([formula], bound + 1)[2]


@pytest.mark.parametrize("order", [Ascending(), Accumulator("longdouble"), Tree(2, ((0, 1),))], ids=repr)
def test_an_order_that_cannot_be_written_is_named(order):
    with pytest.raises(Missing, match=r"no loops are known that add|wider than float64"):
        written([add(order)], 40)
