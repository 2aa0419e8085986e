"""Every half and bfloat16 function that CUDA's headers declare, on the host against those headers.

Where a header has code for a CPU, the C++ compiler builds it, and the bits must agree. The others are PTX alone, and
are held to their documented meaning in exact arithmetic. A header's code for a CPU differs from its PTX in two places.
Its bfloat16 __hmax_nan and __hmin_nan ignore the signs of zeros, so they too are held to their documented meaning. Its
division is exact where a card approximates: the host divides exactly too, and says that those bits are not modelled.
"""

import ctypes
import math
import os
import re
import sys
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest

from harness.devices.compiler import find_compiler
from harness.devices.user.gpu_kernel import build_for_gpu
from harness.ops.dtypes import NUMPY
from zeroulp.cuda import kernel

TYPES = Path(__file__).with_name("half_types.cu")
HEADERS = {"float16": ("cuda_fp16.h", "__half"), "bfloat16": ("cuda_bf16.h", "__nv_bfloat16")}
_DECLARATION = re.compile(r"^__CUDA_(HOSTDEVICE_)?\w+16_DECL__ [\w ]+?[ &]+(\w+|operator\W+?) ?\((.*)\);", re.MULTILINE)
_OPERATOR = re.compile(
    r"^__CUDA_(HOSTDEVICE)__ __CUDA_\w+_FORCEINLINE__ [\w &]+?(operator\W+?) ?\((.*)\);", re.MULTILINE
)
_ON_MEMORY_OR_LANES = re.compile(r"__ld|__st|__shfl|atomicAdd")
_INTEGERS = {"short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "ll": "i8", "ull": "u8"}
_WHOLE = {"rn": np.rint, "rd": np.floor, "ru": np.ceil, "rint": np.rint, "floor": np.floor, "ceil": np.ceil}
_WHOLE["trunc"] = np.trunc
_DIRECTED = {"rn": round, "rz": math.trunc, "rd": math.floor, "ru": math.ceil}
_MATH = {name: getattr(np, name) for name in ("sqrt", "log", "log2", "log10", "exp", "exp2", "sin", "cos", "tanh")}
_MATH |= {"rsqrt": lambda x: x**-0.5, "rcp": lambda x: 1 / x, "exp10": lambda x: 10**x, "tanh_approx": np.tanh}
COUNT = 4096

# A row of `in` has three pairs of halves, two floats, a double and an integer, each in a word of its own.
_PROGRAM = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <string.h>
using Word = unsigned long long;
template <class Value> __device__ Value from(Word word) {{ return *reinterpret_cast<Value*>(&word); }}
template <class Value> __device__ Word to_word(Value value) {{
  Word word = 0;
  *reinterpret_cast<Value*>(&word) = value;
  return word;
}}
extern "C" __global__ void apply(Word* out, const Word* in, int count) {{
  for (const Word* end = in + 7 * count; in < end; in += 7) {{
{}
  }}
}}
"""


class Function(NamedTuple):
    name: str
    parameters: tuple[str, ...]
    has_cpu_path: bool = True

    def statement(self):
        columns = {"float": 3, "float2": 3, "double": 5}
        words = [n if kind.startswith("__") else columns.get(kind, 6) + n for n, kind in enumerate(self.parameters)]
        words = [min(word, 6) for word in words]  # the `int` of a postfix operator
        locals_ = "".join(f"auto a{n} = from<{kind}>(in[{words[n]}]); " for n, kind in enumerate(self.parameters))
        return f"{{ {locals_}*out++ = to_word({self.name}({', '.join(f'a{n}' for n in range(len(words)))})); }}"


@cache
def include_folders():
    """A toolkit has every header in one folder. NVIDIA's wheels, Triton's and CuPy's each have a part."""
    parts = ("nvidia/cu13", "nvidia/cuda_runtime", "nvidia/cuda_nvcc", "triton/backends/nvidia")
    parts = (*(f"{part}/include" for part in parts), "cupy/_core/include/cupy/_cccl/libcudacxx")
    folders = [Path(root, part) for part in parts for root in sys.path]
    folders.append(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include"))
    found = {}
    for header in ("cuda_fp16.h", "crt/host_defines.h", "nv/target"):
        found[header] = next((folder for folder in folders if (folder / header).is_file()), None)
        if found[header] is None:
            pytest.skip(f"CUDA's {header} was not found: install the gpu extra and Triton, or set CUDA_HOME")
    return list(found.values())


def header_text(dtype):
    return (include_folders()[0] / HEADERS[dtype][0]).read_text()


def declared(dtype):
    text, half = header_text(dtype), HEADERS[dtype][1]
    functions = []
    for on_cpu, name, parameters in _DECLARATION.findall(text) + _OPERATOR.findall(text):
        kinds = tuple(re.sub(r"const |&|\w+$", "", part.strip()).strip() for part in parameters.split(","))
        if not _ON_MEMORY_OR_LANES.match(name):
            functions.append(Function(name, kinds, bool(on_cpu) and not name.endswith("_nan")))
    numbers = ["float", "short", "unsigned short", "int", "unsigned", "long", "unsigned long long"]
    functions += [Function(f"static_cast<{half}>", (kind,)) for kind in [*numbers, "double"]]
    return functions + [Function(f"static_cast<{to}>", (half,)) for to in [*numbers, "bool", "signed char"]]


def operands(dtype):
    """Every pair of special values, ties and their neighbours for each conversion, and random bits."""
    rng, kind, info = np.random.default_rng(0), NUMPY[dtype], ml_dtypes.finfo(NUMPY[dtype])
    special = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 2.5, 128, 256, 32768, info.max, np.inf, np.nan]
    special = np.array([sign * float(value) for value in special for sign in (1, -1)]).astype(kind)
    halves = rng.integers(0, 1 << 16, (3, COUNT, 2), np.uint16).view(kind)
    halves[:, COUNT // 2 :] = rng.standard_normal((3, COUNT // 2, 2)).astype(kind)
    halves[:2, : special.size**2, 0] = np.reshape(np.meshgrid(special, special), (2, -1))
    halves[:2, : special.size**2, 1] = halves[:2, : special.size**2, 0]
    # A product that is a tie, and a term too small for a double to keep beside it.
    halves[:, -2:, 0] = np.array([[1.5, 1.5], [1 + info.eps, 1 + 3 * info.eps], [-1, 1]]).astype(kind)
    halves[2, -2:, 0] *= info.smallest_subnormal

    lower = halves[0, :, 0]
    ties = (lower.astype(np.float64) + (lower.view(np.uint16) + 1).view(kind).astype(np.float64)) / 2
    ties[::4] = lower[::4]
    nudges = rng.integers(-1, 2, COUNT)
    doubles, floats = ties * (1 + nudges * 2.0**-50), (ties * (1 + nudges * 2.0**-23)).astype(np.float32)
    floats[1::8] = rng.integers(0, 1 << 32, COUNT // 8, np.uint32).view(np.float32)
    integers = (rng.integers(-4096, 4096, COUNT) >> rng.integers(0, 5, COUNT) << rng.integers(0, 52, COUNT)) + nudges
    integers[::2] >>= rng.integers(0, 52, COUNT // 2)
    columns = [*halves.view(np.uint32)[..., 0], np.stack([floats, floats[::-1]], 1).view(np.uint64)[:, 0]]
    columns += [floats[::-1].view(np.uint32), doubles.view(np.uint64), integers.view(np.uint64)]
    return halves.astype(np.float64), np.stack([column.astype(np.uint64) for column in columns], 1)


def program(functions):
    return _PROGRAM.format("\n".join(function.statement() for function in functions))


def by_the_headers(functions, words, folder):
    arguments = [f"-I{include}" for include in include_folders()] + ["-O0", "-w", "-fvisibility=default"]
    find_compiler().run(program(functions), [*arguments, "-o", str(folder / "headers.so")])
    out = np.zeros((COUNT, len(functions)), np.uint64)
    ctypes.CDLL(str(folder / "headers.so")).apply(out.ctypes, words.ctypes, COUNT)
    return dict(zip(functions, out.T, strict=True))


def rounded_once(exact, dtype, mode="rn"):
    info = ml_dtypes.finfo(NUMPY[dtype])
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()  # the denominator is a power of two
    spacing = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    nearest = float(abs(_DIRECTED[mode](exact / spacing)) * spacing)
    return math.copysign(math.inf if nearest > float(info.max) else nearest, exact)


def fused(a, b, c, dtype):
    result = a * b + c  # right where it is zero, infinite or NaN
    for at in zip(*np.nonzero(np.isfinite(result) & (result != 0)), strict=True):
        result[at] = rounded_once(Fraction(a[at]) * Fraction(b[at]) + Fraction(c[at]), dtype)
    return result


def documented(name, halves, integers, dtype, fma):
    """Both lanes of a function that the header has for a card only."""
    a, b, c = halves
    if match := re.fullmatch(r"__\w+2([a-z]+)_(r[ndu])", name):
        info = np.iinfo(_INTEGERS[match[1]])
        of_nan = 1 << 63 if info.bits == 64 else 0
        whole = _WHOLE[match[2]](a[:, 0]).tolist()
        return np.uint64([of_nan if x != x else int(min(max(x, info.min), info.max)) % 2**info.bits for x in whole])
    if match := re.fullmatch(r"__([a-z]+)2bfloat16_(r[nzdu])", name):
        values = integers.astype(_INTEGERS[match[1]]).tolist()
        return np.array([[rounded_once(Fraction(value), dtype, match[2])] * 2 for value in values])
    if name.endswith("_nan"):
        takes_a = ((a > b) | ((a == b) & np.signbit(b))) == name.startswith("__hmax")
        return np.where(np.isnan(a) | np.isnan(b), np.nan, np.where(takes_a, a, b))
    if name == "__hcmadd":
        inner = fused(a[:, :1].repeat(2, 1), b, c, dtype)
        return fused(a[:, 1:] * [-1, 1], b[:, ::-1], inner, dtype)
    if name.startswith("__hfma"):
        forms = {"sat": np.where(fma > 0, np.minimum(fma, 1), 0), "relu": np.where(fma <= 0, 0, fma)}
        return forms.get(name.rpartition("_")[2], fma)
    exact = (_WHOLE | _MATH)[name.removeprefix("h").removeprefix("2")](a)
    exact = np.where(a == 0, 1 / a, np.where(a < 0, np.nan, exact)) if name.endswith("rsqrt") else exact
    return np.vectorize(lambda x: rounded_once(Fraction(x), dtype) if math.isfinite(x) and x else x)(exact)


def as_words(values, function, dtype):
    if values.dtype == np.uint64:
        return values
    bits = np.where(np.isnan(values), 0x7FFF, values.astype(NUMPY[dtype]).view(np.uint16)).astype(np.uint64)
    return bits[:, 0] | bits[:, 1] << 16 if function.parameters[0].endswith("2") else bits[:, 0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::zeroulp.cuda.KernelWarning")
@pytest.mark.parametrize("dtype", HEADERS)
def test_every_function_of_cudas_header_gives_its_bits(dtype, tmp_path):
    functions, (halves, words) = declared(dtype), operands(dtype)
    expected = by_the_headers([function for function in functions if function.has_cpu_path], words, tmp_path)
    fma = fused(*halves, dtype)
    for function in set(functions) - set(expected):
        expected[function] = as_words(documented(function.name, halves, words[:, 6], dtype, fma), function, dtype)
    (tmp_path / "apply.cu").write_text(program(functions))
    out = np.zeros((COUNT, len(functions)), np.uint64)

    kernel(tmp_path / "apply.cu", "apply", ["--fmad=false"])(1, 1, (out, words, COUNT))

    wrong = {}
    for function, actual in zip(functions, out.T, strict=True):
        for row in np.flatnonzero(actual != expected[function])[:1]:
            wrong[function] = f"{actual[row]:#x}, not {expected[function][row]:#x}, of {list(map(hex, words[row]))}"
    assert not wrong, "\n".join(f"{function.name}: {text}" for function, text in wrong.items())
    mentioned = re.findall(r"^__CUDA_\w+16_DECL__[^(;]*?(\w*[a-z]\w*)\(", header_text(dtype), re.MULTILINE)
    assert "__hne" in mentioned
    assert {name for name in mentioned if not _ON_MEMORY_OR_LANES.match(name)} <= {f.name for f in functions}


def test_nan_a_tie_and_a_subnormal_under_fast_math_are_as_on_a_card(device, tmp_path):
    source = tmp_path / "k.cu"
    source.write_text("""
        __global__ void k(nv_bfloat16* out, const nv_bfloat16* x) {
          out[0] = __hne(x[0], x[1]), out[1] = x[0] != x[1], out[2] = __hfma(x[1], x[2], x[3]), out[3] = x[3] + x[3];
        }""")
    x = np.array([np.nan, 1.5, 1 + 2**-7, -(2.0**-133)], NUMPY["bfloat16"])
    out = device.from_host(np.zeros_like(x))

    kernel(source, "k", ["--use_fast_math", "--fmad=false"])(1, 1, (out, device.from_host(x)))

    assert device.to_host(out).astype(float).tolist() == [0, 1, 1.5 + 2**-7, -(2.0**-132)]


def test_only_the_library_that_knows_a_type_has_its_limits(device):
    def true(dtype):
        info = ml_dtypes.finfo(NUMPY[dtype])
        reals = (info.max, info.min, info.smallest_normal, info.smallest_subnormal, info.eps, np.inf, np.nan)
        return [1, info.nmant + 1, *map(float, reals)]

    none, out = [0] * 9, device.from_host(np.zeros((5, 2, 9), np.float32))

    kernel(TYPES, "limits", ["--fmad=false"])(1, 1, (out,))

    of_cuda, of_torch = [[none, true(dtype)] for dtype in HEADERS], [[true(dtype), none] for dtype in HEADERS]
    np.testing.assert_array_equal(device.to_host(out), [*of_cuda, *of_torch, [true("float32")] * 2])


@pytest.mark.slow
def test_nvrtc_takes_the_same_static_assertions_on_limits_and_accumulators():
    pytest.importorskip("cupy")

    assert "limits" in build_for_gpu(kernel(TYPES, "limits").source, "sm_90").symbol
