"""The host's math against results that others recorded on NVIDIA cards."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
import pytest

from harness import kernels
from harness.devices.nvidia_math import FUNCTIONS, nvidia_math
from harness.errors import InvalidCall

# Of every entry of the unit, as danielreuter/verity publishes them. Of lg2's SHA-512 only the start is given.
UNIT_DIGESTS = {
    "ex2": "b2a42c4a626469c986e33e43f16f41bde9d84de94347cd9ceaa1bd68d36bcdf0",
    "rcp": "c408381446132e07fa5581e930dc33fb790bea7ec4276ef3621e322df2492a55",
    "rsq": "218fc04d271773269367dedf4cff9ff719081b1218c3d67d248d8d6126040246",
    "lg2": "6f498dcd26e75335dcec0acdbfadae42",
}
# From pantheongpu/pantheonsim's numerics_mathfn.txt (commit d817d27): on any bits, and on ordinary sizes.
FUNCTION_DIGESTS = {
    "expf": (0x406038E8A1EAB2B8, 0x9C1B49389E849D98),
    "exp2f": (0x01ECE656057EF0AF, 0xDDD11B47EDC1D316),
    "logf": (0xA24592F2BB2F1BED, 0x23993AD8D0E5112B),
    "log2f": (0xD3FDABD827E117AF, 0xE231855B66D14916),
    "rsqrtf": (0x1E283157A3D3D838, 0xBE40691FFCA676C7),
    "exp": (0x6B671AD557E6C4B7, 0x295A6C2631A6B4DD),
    "log": (0x0FBBCBD2F130AF36, 0xB6D7B278D938C10E),
}
EXACT = {"expf": np.exp, "exp2f": np.exp2, "logf": np.log, "log2f": np.log2, "rsqrtf": lambda x: 1 / np.sqrt(x)}
EXACT |= {"exp": np.exp, "log": np.log}
RECORDED = os.environ.get("ZEROULP_RECORDED_ON_NVIDIA")


def split_mix(state):
    z = state + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> 31


def recorded_arguments(dtype):
    counter = 2 * np.arange(4096, dtype=np.uint64)
    any_bits, seed = split_mix(counter), split_mix(counter + np.uint64(0x5151515151515151))
    exponent = split_mix(seed) % 20
    if dtype == "float64":
        return any_bits.view(dtype), (seed & 0x800FFFFFFFFFFFFF | (exponent + 1011) << 52).view(dtype)
    ordinary = seed >> 32 & 0x807FFFFF | (exponent + 115) << 23
    return (any_bits >> 32).astype(np.uint32).view(dtype), ordinary.astype(np.uint32).view(dtype)


def fnv1a(array):
    digest = 0xCBF29CE484222325
    for byte in array.tobytes():
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return digest


@pytest.mark.parametrize("name", UNIT_DIGESTS)
def test_the_special_function_unit_gives_a_cards_bits_on_every_entry(name):
    places = np.arange(1 << (24 if name == "rsq" else 23), dtype=np.uint32)
    x = places.astype(np.float32) / 2**23 if name == "ex2" else (places + 0x3F800000).view(np.float32)

    digest = hashlib.new("sha512" if name == "lg2" else "sha256", nvidia_math(name, x)).hexdigest()

    assert digest.startswith(UNIT_DIGESTS[name])


@pytest.mark.parametrize("name", FUNCTION_DIGESTS)
def test_each_function_gives_a_cards_bits(name):
    digests = tuple(fnv1a(nvidia_math(name, x)) for x in recorded_arguments(FUNCTIONS[name].dtype))

    assert digests == FUNCTION_DIGESTS[name]


@pytest.mark.parametrize("name", FUNCTION_DIGESTS)
def test_a_correctly_rounded_function_fails_the_digest(name):
    _, x = recorded_arguments(FUNCTIONS[name].dtype)
    with np.errstate(all="ignore"):
        rounded = EXACT[name](x.astype(np.longdouble)).astype(x.dtype)
    with_the_cards_nans = np.where(np.isnan(rounded), nvidia_math(name, x), rounded)

    assert fnv1a(with_the_cards_nans) != FUNCTION_DIGESTS[name][1]


@pytest.mark.parametrize(
    ("name", "argument", "bits"),
    [
        ("expf", "-0x1.bcc73p+3", 0x3576DB35),
        ("exp2f", "-0x1.f8a014p+6", 0x0072DAF3),
        ("rsqrtf", "0x1.040732p-126", 0x5EFE0267),
    ],
)
def test_the_published_worst_cases_are_reproduced(name, argument, bits):
    assert nvidia_math(name, np.float32(float.fromhex(argument))).view(np.uint32) == bits


def test_the_fast_forms_are_built_on_the_unit():
    x = np.float32(np.random.default_rng(0).uniform(0.01, 80, 1000))

    assert np.array_equal(nvidia_math("__expf", -x), nvidia_math("ex2", -x * np.float32(np.log2(np.e))))
    assert np.array_equal(nvidia_math("__logf", x), nvidia_math("lg2", x) * np.float32(np.log(2)))
    assert np.array_equal(nvidia_math("__fdividef", x[::-1], x), x[::-1] * nvidia_math("rcp", x))


def test_the_fast_forms_scale_what_the_unit_would_flush():
    tiny, huge = np.float32(2**-140), np.float32(2**127)

    assert nvidia_math("__log2f", tiny) == pytest.approx(-140, abs=1e-4)
    assert nvidia_math("__fdividef", tiny, tiny) == 1
    assert (nvidia_math("__fdividef", huge, huge), nvidia_math("triton_divide", huge, huge)) == (0, 1)


def test_another_dtype_is_refused():
    with pytest.raises(InvalidCall, match=r"expf takes \(float32\), not \(float64\)"):
        nvidia_math("expf", np.zeros(2))


def test_torch_cuda_gives_a_softmax_that_was_recorded_on_a_card():
    """From forecast-bio/ferrotorch's fixtures (commit 35729ae7), made with torch 2.11.0+cu130."""
    y, _ = kernels.softmax(np.float32([-0.75, -0.62, -0.49, -0.36]), numerics="torch-cuda")

    assert y.tolist() == [0.20355243980884552, 0.2318112850189209, 0.2639932632446289, 0.30064302682876587]


def predicted(line):
    x = np.array(line["x"], line["dtype"]).reshape(line["shape"])
    y, backward = getattr(kernels, line["op"])(x, numerics="torch-cuda")
    values = {"grad_of_sum": backward(np.ones_like(y))} if "grad_of_sum" in line else {}
    if "picked" in line:
        y = total = np.take_along_axis(y, np.array(line["picked"]), -1)
        while total.shape[-1] > 1:
            total = np.add(*np.split(total, 2, -1))
        y = y / total if line["divided_by_their_sum"] else y
    return values | {"y": y}


@pytest.mark.skipif(not RECORDED, reason="set ZEROULP_RECORDED_ON_NVIDIA to a file of values recorded on cards")
def test_torch_cuda_reproduces_every_recorded_value():
    equal = []
    for line in map(json.loads, Path(RECORDED).read_text().splitlines()):
        for name, values in predicted(line).items():
            equal += list(values.ravel() == np.array(line[name], line["dtype"]))

    assert sum(equal) == len(equal) == 250


def test_expf_gives_the_same_bits_in_a_vector_and_alone():
    near_powers_of_two = np.float32(np.arange(-151, 130) * np.log(2)).view(np.int32)[:, None] + np.arange(-8, 8)
    x = np.concatenate([near_powers_of_two.astype(np.int32).view(np.float32).ravel(), np.float32([-np.inf, -0.0] * 8)])

    assert nvidia_math("expf", x).tobytes() == b"".join(nvidia_math("expf", value).tobytes() for value in x)
