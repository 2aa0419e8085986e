"""Each known function as CUDA source, and an open one in place of a closed one that is shown to equal it."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from harness.arithmetic.functions import FUNCTIONS, Function, Table, WithLeftovers
from harness.arithmetic.program import Op, Program, Step
from harness.arithmetic.rounding import HALVES, Array, are_equal, fma, numpy_type, rounded
from harness.diagnose.model import Inconclusive
from harness.emit.source import Missing

# By id: an expression in a float x, and one in a double x. Function.cuda has those of CUDA's own float functions.
_FORMS = {
    "sleef.exp": ("vector_exp(x)", "vector_exp(x)"),
    "sleef.log": ("vector_log(x)", "vector_log(x)"),
    "sleef.wide_log": ("float(vector_log(double(x)))", ""),
    "libm.exp": ("scalar_exp(x)", "scalar_exp(x)"),
    "libm.log": ("scalar_log(x)", "scalar_log(x)"),
    "eigen.exp": ("eigen_exp(x)", "eigen_exp(x)"),
    "eigen.log": ("eigen_log(x)", "eigen_log(x)"),
    "eigen5.exp": ("eigen5_exp(x)", ""),
    "eigen5.log": ("eigen5_log(x)", ""),
    "xla.exp": ("xla_exp(x)", ""),
    "xla.log": ("xla_log(x)", ""),
    "mlas.exp": ("mlas_exp(x)", ""),
    "mlas.avx2_exp": ("mlas_avx2_exp(x)", ""),
    "cuda.expf": ("expf(x)", "exp(x)"),
    "cuda.logf": ("logf(x)", "log(x)"),
    "cuda.rcp": ("__fdividef(1.0f, x)", ""),
    "ieee.sqrt": ("square_root(x)", "square_root(x)"),
    "ieee.rsqrt": ("divide(1.0f, square_root(x))", "divide(1.0, square_root(x))"),
    "ieee.reciprocal": ("divide(1.0f, x)", "divide(1.0, x)"),
    "exact.rsqrt": ("float(divide(1.0, square_root(double(x))))", ""),
}
_CLOSED = ("torch.exp", "torch.log", "torch.log2", "torch.log10", "torch.sqrt", "torch.rsqrt_by_sqrt")  # MKL's
_MLAS_SERIES = "0x1.694p-10 0x1.125edcp-7 0x1.555b5ap-5 0x1.55545p-3 0x1.fffff6p-2 0x1p0 0x1p0"
_TABLE_ARGUMENTS = 1 << 12


def _mlas_exp(given: Array, flushes: bool) -> Array:
    """Constants: ONNX Runtime, mlas/lib/compute.cpp (MIT)."""
    x, shift = np.maximum(given, np.float32(-103.9720840454)), 1.5 * 2**23
    m = fma(x, 1.442695041, shift) - shift
    r, p = fma(m, -1.42860677e-6, fma(m, -6.93145752e-1, x)), np.zeros_like(x)
    for coefficient in _MLAS_SERIES.split():
        p = fma(p, r, float.fromhex(coefficient))
    return np.where(flushes & (m < -126), 0, np.ldexp(p, np.nan_to_num(m).astype(np.int32)))


def _wide_log(x: Array) -> Array:
    return FUNCTIONS["sleef.log"].compute(x.astype(np.float64)).astype(x.dtype)


# The diagnosis does not search among these.
STAND_INS = (
    Function("sleef.wide_log", "log", "SLEEF's vector log in float64", _wide_log),
    Function("mlas.exp", "exp", "the exp of ONNX Runtime's MLAS", partial(_mlas_exp, flushes=False)),
    Function("mlas.avx2_exp", "exp", "the exp of ONNX Runtime's MLAS", partial(_mlas_exp, flushes=True)),
)


def _form(function: Function | Table, dtype: str) -> str:
    if isinstance(function, Table):
        return ""
    return _FORMS.get(function.id, (function.cuda, ""))[dtype == "float64"]


def applied(function: Function | Table, dtype: str, argument: str) -> str:
    """The C++ expression."""
    if form := _form(function, dtype):
        return re.sub(r"\bx\b", lambda _: argument, form)
    if isinstance(function, Table):
        raise Missing(f"its {function.kind} is none that zeroulp knows, and was only read as a table")
    why = "is closed source" if function.id in _CLOSED else f"has no CUDA form in {dtype}"
    raise Missing(f"it uses {function.words}, which {why}")


def _open_functions(kind: str) -> list[Function]:
    every = (*FUNCTIONS.values(), *STAND_INS)
    return [each for each in every if each.kind == kind and each.id in _FORMS and not each.id.startswith("cuda.")]


@cache
def _equal_in_a_half_type(function: Function, half: str) -> Function:
    """It is tried on every value of the type."""
    x = np.arange(1 << 16, dtype=np.uint16).view(numpy_type(half)).astype(np.float32)
    wanted = rounded(function.compute(x), half)
    others = (each for each in _open_functions(function.kind) if each.id != "libm.exp")  # that is only for x <= 0
    return next((each for each in others if are_equal(rounded(each.compute(x), half), wanted)), function)


@cache
def _equal_to_a_table(table: Table) -> Function | Table:
    if table.kind != "exp":
        return table
    rng = np.random.default_rng(0)
    x = -np.concatenate([rng.uniform(0, top, _TABLE_ARGUMENTS // 2) for top in (16, 110)]).astype(np.float32)
    try:
        wanted = table.compute(x)
    except Inconclusive:
        return table
    return next((each for each in STAND_INS if each.kind == "exp" and are_equal(each.compute(x), wanted)), table)


def with_open_functions(program: Program, dtypes: Callable[[str], str]) -> Program:
    """`dtypes` gives the type in which an input is stored."""

    def half_of(step: Step) -> str:
        stored = dtypes(step.details[0]) if step.op is Op.INPUT else step.details[0] if step.op is Op.ROUND else ""
        return stored if stored in HALVES else ""

    def opened(number: int, step: Step, detail: Any) -> Any:
        if step.dtype != "float32":
            return detail
        if isinstance(detail, WithLeftovers):
            return replace(detail, body=opened(number, step, detail.body))
        if isinstance(detail, Table):
            return _equal_to_a_table(detail)
        if step.op is Op.FUNCTION and isinstance(detail, Function) and not _form(detail, step.dtype):
            around = [program.steps[step.operands[0]], *(each for each in program.steps if number in each.operands)]
            half, *others = set(map(half_of, around))
            return _equal_in_a_half_type(detail, half) if half and not others else detail
        return detail

    with np.errstate(all="ignore"):
        steps = [s._replace(details=tuple(opened(n, s, d) for d in s.details)) for n, s in enumerate(program.steps)]
    return program._replace(steps=steps)
