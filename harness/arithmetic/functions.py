"""exp, log and rsqrt as named recipes, or as tables that are read from a side."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from harness.arithmetic import cephes
from harness.arithmetic.orders import Place, padded
from harness.arithmetic.rounding import Array, fma, rounded, through_torch


@dataclass(frozen=True, eq=False)
class Function:
    words: str  # such as "NumPy's exp"
    compute: Callable[[Array], Array] = field(repr=False)

    def __call__(self, x: Array, place: Place) -> Array:
        if x.flags.c_contiguous:
            return self.compute(x)
        axes = np.argsort(x.strides)[::-1]  # in the order of memory, which saves a copy
        return self.compute(x.transpose(axes)).transpose(np.argsort(axes))


class Table(Function):
    """Its `compute` asks the side itself, on rows made for the purpose."""


_LEFT_OVER = {
    "classes": "for the classes left over from blocks of",
    "columns": "for the columns left over from blocks of",
    "elements": "for the tensor's last few elements",
    "straddling_rows": "where a vector of sums straddles the end of the inner axes",
    "straddling_elements": "where a vector of results straddles the end of the inner axes",
}


@dataclass(frozen=True)
class WithLeftovers:
    """One function in the vector loop, and another for what does not fill a block."""

    body: Function
    rest: Function
    block: int
    along: str  # a key of _LEFT_OVER

    @property
    def words(self) -> str:
        if self.along not in ("columns", "classes"):  # how many there are depends on the shape, so it goes unsaid
            return f"{self.body.words}, but {self.rest.words} {_LEFT_OVER[self.along]}"
        return f"{self.body.words}, but {self.rest.words} {_LEFT_OVER[self.along]} {self.block}"

    def _is_leftover(self, x: Array, place: Place) -> Array:
        count, rows = x.shape[-1], place.rows.reshape(-1, *[1] * (x.ndim - 1))
        if self.along == "columns":
            return place.in_leftover_column(self.block).reshape(rows.shape)
        if self.along == "classes":
            return np.asarray(np.arange(count) >= count - count % self.block)
        if self.along == "straddling_rows":
            return self._straddles(rows, place.inner)
        outer, column = np.divmod(rows, place.inner)
        address, size = (outer * count + np.arange(count)) * place.inner + column, (int(rows.max()) + 1) * count
        if self.along == "straddling_elements":
            return self._straddles(address, place.inner)
        return np.asarray(address >= size - size % self.block)

    def _straddles(self, address: Array, run: int) -> Array:
        """Whether the vector that holds this address reaches over the end of a run."""
        return np.asarray((address - address % self.block) % run + self.block > run)

    def __call__(self, x: Array, place: Place) -> Array:
        leftover, result = np.broadcast_to(self._is_leftover(x, place), x.shape), self.body.compute(x)
        if leftover.any():
            result[leftover] = self.rest.compute(x[leftover])
        return result


def is_table(function: object) -> bool:
    return isinstance(function.body if isinstance(function, WithLeftovers) else function, Table)


@dataclass(frozen=True)
class HalfRsqrt:
    """torch.rsqrt of one half value for each row. Its scalar loop rounds twice."""

    dtype: str
    words = "torch.rsqrt in a half type, which rounds the root first in the rows left over from blocks of 32"

    def __call__(self, x: Array, place: Place) -> Array:
        count, root = int(place.rows.max()) + 1, np.sqrt(x)
        return 1 / np.where(place.rows[:, None] >= count - count % 32, rounded(root, self.dtype), root)


def _wider(x: Array) -> Array:
    return x.astype(np.float64 if x.itemsize < 8 else np.longdouble)


def _softmax_kernels_exp(x: Array, vectorised: bool) -> Array:
    """log_softmax's backward kernel gives g - exp(y) * sum(g), which is exp(y) where g is 0 and its sum -1."""
    import torch

    y, g = np.zeros((2, x.size + 1), x.dtype)
    y[:-1], g[-1] = x.reshape(-1), -1
    shape = (1, -1) if vectorised else (1, -1, 1)  # a single column is all leftover

    def backward(g: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch._log_softmax_backward_data(g, y, 1, y.dtype)

    return through_torch(backward, g.reshape(shape), y.reshape(shape)).reshape(-1)[:-1].reshape(x.shape)


# Constants: SLEEF, src/libm/sleefsimdsp.c and sleefsimddp.c (Boost licence). log 2 in two parts, then the series.
_SLEEF_LOG = {
    4: "0x1.62e43p-1 -0x1.05c61p-29 0x1.5555b4p-1 0x1.993394p-2 0x1.35feb8p-2",
    8: "0x1.62e42fefa39efp-1 0x1.abc9e3b39803fp-56 0x1.55555555557aep-1 0x1.99999998f92eap-2 0x1.249249a68a245p-2 "
    "0x1.c71c0a65ecd8ep-3 0x1.747353a506035p-3 0x1.3872e67fe8e84p-3 0x1.39c4f5407567ep-3",
}


def _sleef_log(x: Array) -> Array:
    """e log 2 + 2 atanh(z), where x = m 2^e and z = (m - 1) / (m + 1), carried in high and low parts."""
    ln2_high, ln2_low, *k = map(float.fromhex, _SLEEF_LOG[x.itemsize].split())
    exponent = np.frexp(x * (4 / 3))[1] - 1
    m, e = np.ldexp(x, -exponent), exponent.astype(x.dtype)
    n, d_high = m - 1, 1 + m
    v = d_high - 1
    d_low, t = (1 - (d_high - v)) + (m - v), 1 / d_high
    z_high = n * t
    z_low = fma(z_high, fma(-d_low, t, fma(-d_high, t, 1.0)), fma(t, n, -z_high))
    y, a_high = z_high * z_high, ln2_high * e
    a_low = fma(ln2_low, e, fma(ln2_high, e, -a_high))
    b_high = a_high + 2 * z_high
    b_low = (((a_high - b_high) + 2 * z_high) + a_low) + 2 * z_low
    if x.itemsize == 4:
        series = fma(fma(k[2], y, k[1]), y, k[0])
    else:
        y2 = y * y
        series = fma(y2 * y2, fma(y2, k[6], fma(y, k[5], k[4])), fma(y2, fma(y, k[3], k[2]), fma(y, k[1], k[0])))
    w = (y * z_high) * series
    c_high = b_high + w
    return np.where((x > 0) & (x < np.inf), c_high + (((b_high - c_high) + w) + b_low), np.log(x))


def _corrected_log1p(x: Array) -> Array:
    u = 1 + x
    return np.where(u == 1, x, np.log(u) * (x / (u - 1)))


def _by_torch(words: str, formula: Callable[..., object]) -> Function:
    return Function(words, lambda x: through_torch(formula, x))


def _torch_exp2(x: Array, vectorised: bool) -> Array:
    """torch.exp2 has another function for the end of a tensor, and for a strided one."""
    flat = x.reshape(-1) * _LOG2_E
    if vectorised:
        return through_torch(lambda t: t.exp2(), padded(flat, 0, -x.size % 64))[: x.size].reshape(x.shape)
    return through_torch(lambda t: t[::2].exp2(), np.repeat(flat, 2)).reshape(x.shape)


_LOG2_E, _LN_2 = math.log2(math.e), math.log(2)

SLEEF_EXP = Function("SLEEF's vector exp", lambda x: _softmax_kernels_exp(x, True))
LIBM_EXP = Function("the C library's exp", lambda x: _softmax_kernels_exp(x, False))
TORCH_EXP = _by_torch("the exp of torch.exp", lambda x: x.exp())
VECTOR_EXP2 = Function("exp2(x * log2 e), with torch's exp2", lambda x: _torch_exp2(x, True))
LIBM_EXP2 = Function("exp2(x * log2 e), with the C library's exp2", lambda x: _torch_exp2(x, False))
EXACT_EXP = Function("a correctly rounded exp", lambda x: np.exp(_wider(x)).astype(x.dtype))
SLEEF_LOG = Function("SLEEF's vector log", _sleef_log)
TORCH_LOG = _by_torch("the log of torch.log", lambda x: x.log())
LIBM_LOG = _by_torch("the C library's log", lambda x: x.new_ones(()).xlogy(x))
EXACT_LOG = Function("a correctly rounded log", lambda x: np.log(_wider(x)).astype(x.dtype))
EXACT_RSQRT = Function("a correctly rounded rsqrt", lambda x: (1 / np.sqrt(_wider(x))).astype(x.dtype))
IEEE_RSQRT = Function("1 / sqrt(x)", lambda x: 1 / np.sqrt(x))
IEEE_ROOT = Function("a correctly rounded sqrt", np.sqrt)
EXACT_RECIPROCAL = Function("a true division for it", lambda x: 1 / x)

EXACT = {"exp": EXACT_EXP, "log": EXACT_LOG, "rsqrt": EXACT_RSQRT}
RECIPES: dict[str, list[Function]] = {
    "exp": [
        SLEEF_EXP,
        TORCH_EXP,
        LIBM_EXP,
        Function("NumPy's exp", np.exp),
        EXACT_EXP,
        VECTOR_EXP2,
        LIBM_EXP2,
        Function("exp2(x * log2 e), with NumPy's exp2", lambda x: np.exp2(x * _LOG2_E)),
        Function("exp2(x * log2 e), correctly rounded", lambda x: np.exp2(_wider(x * _LOG2_E)).astype(x.dtype)),
        Function("Eigen's vector exp, which never reaches 0", cephes.eigen_exp),
        Function("XLA's exp", cephes.xla_exp),
    ],
    "log": [
        SLEEF_LOG,
        TORCH_LOG,
        LIBM_LOG,
        Function("NumPy's log", np.log),
        EXACT_LOG,
        _by_torch("log2(x) * log 2, with torch's log2", lambda x: x.log2() * _LN_2),
        Function("log2(x) * log 2, with NumPy's log2", lambda x: np.log2(x) * _LN_2),
        _by_torch("log10(x) * log 10, with torch's log10", lambda x: x.log10() * math.log(10)),
        _by_torch("log1p(x - 1)", lambda x: (x - 1).log1p()),
        Function("Eigen's vector log", cephes.eigen_log),
        Function("XLA's log", cephes.xla_log),
    ],
    "rsqrt": [IEEE_RSQRT, EXACT_RSQRT, _by_torch("1 / torch.sqrt(x)", lambda x: 1 / x.sqrt())],
    "root": [IEEE_ROOT, _by_torch("the sqrt of torch.sqrt", lambda x: x.sqrt())],
    "reciprocal": [EXACT_RECIPROCAL],
    "log1p": [
        _by_torch("the log1p of torch.log1p", lambda x: x.log1p()),
        Function("NumPy's log1p", np.log1p),
        Function("log(u) * (x / (u - 1)) with u = 1 + x", _corrected_log1p),
    ],
}


def with_leftovers(function: Function | WithLeftovers, kind: str, inner: int) -> list[WithLeftovers]:
    """The same function in the vector loop, and the C library's in the scalar one."""
    body = function.body if isinstance(function, WithLeftovers) else function
    rest = {"exp": LIBM_EXP2 if body is VECTOR_EXP2 else LIBM_EXP, "log": LIBM_LOG}.get(kind)
    places = list(_LEFT_OVER) if inner > 1 else ["classes", "elements"]
    return [WithLeftovers(body, rest, block, along) for block in (8, 16, 4, 32, 2) for along in places] if rest else []
