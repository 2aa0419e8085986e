"""exp, log and roots: the known ones by id, and unknown ones as tables that are read from a side."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from harness.arithmetic import cephes
from harness.arithmetic.orders import Place, padded
from harness.arithmetic.rounding import Array, fma, rounded, through_torch

_LOG2_E, _LN_2 = math.log2(math.e), math.log(2)


def _in_memory_order(compute: Callable[[Array], Array], x: Array) -> Array:
    """It saves a copy of an array that is transposed."""
    if x.flags.c_contiguous:
        return compute(x)
    axes = sorted(range(x.ndim), key=x.strides.__getitem__)[::-1]
    return compute(x.transpose(axes)).transpose([axes.index(axis) for axis in range(x.ndim)])


@dataclass(frozen=True, eq=False)
class Function:
    id: str  # whose it is, and its name there. Stored programs hold it, so it never changes
    kind: str  # what it computes: exp, log, log1p, root, rsqrt or reciprocal
    words: str
    compute: Callable[[Array], Array] = field(repr=False)
    cuda: str = ""  # an expression in the float x that has the same bits, if there is one

    def __call__(self, x: Array, place: Place) -> Array:
        return _in_memory_order(self.compute, x)


@dataclass(frozen=True)
class Table:
    """A side's own function. It asks the side while it has `read`. Otherwise it gives NaN beyond its entries."""

    kind: str
    words: str
    entries: tuple[tuple[float, float], ...] = ()  # arguments and their values
    read: Callable[[Array], Array] | None = field(default=None, repr=False)

    def compute(self, x: Array) -> Array:
        if self.read:
            return self.read(x)
        known = dict(self.entries)
        return np.array([known.get(argument, np.nan) for argument in x.ravel().tolist()], x.dtype).reshape(x.shape)

    def __call__(self, x: Array, place: Place) -> Array:
        return _in_memory_order(self.compute, x)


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

    body: Function | Table
    rest: Function
    block: int
    along: str  # a key of _LEFT_OVER

    @property
    def kind(self) -> str:
        return self.body.kind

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


def with_table(detail: Any, change: Callable[[Table], Table]) -> Any:
    """A step's detail with its table changed, if it has one."""
    if isinstance(detail, WithLeftovers):
        return replace(detail, body=with_table(detail.body, change))
    return change(detail) if isinstance(detail, Table) else detail


@dataclass(frozen=True)
class HalfRsqrt:
    """torch.rsqrt of one half value for each row. Its scalar loop rounds twice."""

    dtype: str

    kind = "rsqrt"
    words = "1 / sqrt(x), with the root rounded to the half type in the rows left over from blocks of 32"

    def __call__(self, x: Array, place: Place) -> Array:
        count, root = int(place.rows.max()) + 1, np.sqrt(x)
        return 1 / np.where(place.rows[:, None] >= count - count % 32, rounded(root, self.dtype), root)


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


def _by_torch(formula: Callable[..., object]) -> Callable[[Array], Array]:
    return partial(through_torch, formula)


def _rounded_once(formula: Callable[[Array], Array], x: Array) -> Array:
    return formula(x.astype(np.float64 if x.itemsize < 8 else np.longdouble)).astype(x.dtype)


def _nvidia(single: str, double: str, x: Array) -> Array:
    """By the host's models of a card's functions, which go by these names in float32 and float64."""
    from harness.devices.nvidia_math import nvidia_math  # a report, which only words a function, loads no device

    name = double if x.itemsize == 8 else single
    return nvidia_math(name, x) if name else np.full_like(x, np.nan)


def _torch_exp2(x: Array, vectorised: bool) -> Array:
    """torch.exp2 has another function for the end of a tensor, and for a strided one."""
    flat = x.reshape(-1) * _LOG2_E
    if vectorised:
        return through_torch(lambda t: t.exp2(), padded(flat, 0, -x.size % 64))[: x.size].reshape(x.shape)
    return through_torch(lambda t: t[::2].exp2(), np.repeat(flat, 2)).reshape(x.shape)


# Each entry is an id, words, a NumPy form and maybe a CUDA form. A search tries them in this order.
_BY_KIND: dict[str, list[tuple[Any, ...]]] = {
    "exp": [
        ("sleef.exp", "SLEEF's vector exp", partial(_softmax_kernels_exp, vectorised=True)),
        ("torch.exp", "the exp of torch.exp", _by_torch(lambda x: x.exp())),
        ("libm.exp", "the C library's exp", partial(_softmax_kernels_exp, vectorised=False)),
        ("numpy.exp", "NumPy's exp", np.exp),
        ("exact.exp", "a correctly rounded exp", partial(_rounded_once, np.exp)),
        ("torch.exp2", "exp2(x * log2 e), with torch's exp2", partial(_torch_exp2, vectorised=True)),
        ("libm.exp2", "exp2(x * log2 e), with the C library's exp2", partial(_torch_exp2, vectorised=False)),
        ("numpy.exp2", "exp2(x * log2 e), with NumPy's exp2", lambda x: np.exp2(x * _LOG2_E)),
        ("exact.exp2", "exp2(x * log2 e), correctly rounded", lambda x: _rounded_once(np.exp2, x * _LOG2_E)),
        ("eigen.exp", "Eigen's vector exp, which never reaches 0", cephes.eigen_exp),
        ("eigen5.exp", "Eigen 5's vector exp", cephes.eigen5_exp),
        ("xla.exp", "XLA's exp", cephes.xla_exp),
        ("cuda.expf", "CUDA's exp", partial(_nvidia, "expf", "exp"), "expf(x)"),
        ("cuda.__expf", "CUDA's fast __expf", partial(_nvidia, "__expf", ""), "__expf(x)"),
        (
            "cuda.exp2f",
            "exp2(x * log2 e), with CUDA's exp2",
            lambda x: _nvidia("exp2f", "", x * _LOG2_E),
            "exp2f(__fmul_rn(x, 1.442695041f))",
        ),
    ],
    "log": [
        ("sleef.log", "SLEEF's vector log", _sleef_log),
        ("torch.log", "the log of torch.log", _by_torch(lambda x: x.log())),
        ("libm.log", "the C library's log", _by_torch(lambda x: x.new_ones(()).xlogy(x))),
        ("numpy.log", "NumPy's log", np.log),
        ("exact.log", "a correctly rounded log", partial(_rounded_once, np.log)),
        ("torch.log2", "log2(x) * log 2, with torch's log2", _by_torch(lambda x: x.log2() * _LN_2)),
        ("numpy.log2", "log2(x) * log 2, with NumPy's log2", lambda x: np.log2(x) * _LN_2),
        ("torch.log10", "log10(x) * log 10, with torch's log10", _by_torch(lambda x: x.log10() * math.log(10))),
        ("torch.log_by_log1p", "log1p(x - 1)", _by_torch(lambda x: (x - 1).log1p())),
        ("eigen.log", "Eigen's vector log", cephes.eigen_log),
        ("eigen5.log", "Eigen 5's vector log", cephes.eigen5_log),
        ("xla.log", "XLA's log", cephes.xla_log),
        ("cuda.logf", "CUDA's log", partial(_nvidia, "logf", "log"), "logf(x)"),
        ("cuda.__logf", "CUDA's fast __logf", partial(_nvidia, "__logf", ""), "__logf(x)"),
    ],
    "log1p": [
        ("torch.log1p", "the log1p of torch.log1p", _by_torch(lambda x: x.log1p())),
        ("numpy.log1p", "NumPy's log1p", np.log1p),
        ("numpy.log1p_by_log", "log(u) * (x / (u - 1)) with u = 1 + x", _corrected_log1p),
    ],
    "root": [
        ("ieee.sqrt", "a correctly rounded sqrt", np.sqrt, "__fsqrt_rn(x)"),
        ("torch.sqrt", "the sqrt of torch.sqrt", _by_torch(lambda x: x.sqrt())),
    ],
    "rsqrt": [
        ("ieee.rsqrt", "1 / sqrt(x)", lambda x: 1 / np.sqrt(x), "__fdiv_rn(1.0f, __fsqrt_rn(x))"),
        ("exact.rsqrt", "a correctly rounded rsqrt", partial(_rounded_once, lambda x: 1 / np.sqrt(x))),
        ("torch.rsqrt_by_sqrt", "1 / torch.sqrt(x)", _by_torch(lambda x: 1 / x.sqrt())),
        ("cuda.rsqrtf", "CUDA's rsqrt", partial(_nvidia, "rsqrtf", ""), "rsqrtf(x)"),
    ],
    "reciprocal": [
        ("ieee.reciprocal", "a true division for it", lambda x: 1 / x, "__fdiv_rn(1.0f, x)"),
        ("cuda.rcp", "a GPU's approximate reciprocal, as __fdividef does", partial(_nvidia, "rcp", "")),
    ],
}
FUNCTIONS = {name: Function(name, kind, *rest) for kind, entries in _BY_KIND.items() for name, *rest in entries}


@cache
def known_functions(kind: str, of_cuda: bool = False) -> tuple[Function, ...]:
    """CUDA's are listed apart, since they need a C++ compiler."""
    return tuple(f for f in FUNCTIONS.values() if f.kind == kind and f.id.startswith("cuda.") == of_cuda)


def with_leftovers(function: Function | Table | WithLeftovers, inner: int) -> list[WithLeftovers]:
    """The same function in the vector loop, and the C library's in the scalar one."""
    body = function.body if isinstance(function, WithLeftovers) else function
    if body.kind in ("rsqrt", "reciprocal") and isinstance(body, Table):
        return [WithLeftovers(body, FUNCTIONS[f"ieee.{body.kind}"], block, "elements") for block in (8, 16, 4)]
    if body.kind not in ("exp", "log"):
        return []
    rest = FUNCTIONS["libm.exp2" if body is FUNCTIONS["torch.exp2"] else f"libm.{body.kind}"]
    places = list(_LEFT_OVER) if inner > 1 else ["classes", "elements"]
    return [WithLeftovers(body, rest, block, along) for block in (8, 16, 4, 32, 2) for along in places]
