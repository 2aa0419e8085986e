"""CUB's reductions against their orders, written out in NumPy. On a GPU the same tests hold the real CUB to them."""

from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
import pytest

from harness.devices.user.gpu_kernel import build_for_gpu
from harness.devices.user.inspection import inspected
from zeroulp.cuda import kernel

SOURCE, ONE_BUILD = Path(__file__).with_name("with_cub.cu"), ["--fmad=false"]


def lopsided(a, b):
    return a + b / 2


def pairs(combine, terms):
    terms = list(terms)
    while len(terms) > 1:
        terms = [reduce(combine, run) for run in runs(terms, 2)]
    return terms[0]


def runs(terms, length):
    return [terms[start : start + length] for start in range(0, len(terms), length)]


def of_one_thread(combine, items):
    return pairs(add, items) if combine is add else reduce(combine, items)


def by_warps(combine, terms, threads):
    return reduce(combine, [pairs(combine, warp) for warp in runs(terms, 32)])


def raking(combine, terms, threads):
    return pairs(combine, [reduce(combine, run) for run in runs(terms, -(-threads // 32))])


def commutative_raking(combine, terms, threads):
    if len(terms) < threads or threads % 32:
        return raking(combine, terms, threads)
    lanes = zip(terms[:32], runs(terms[32:], threads // 32 - 1), strict=True)
    return pairs(combine, [of_one_thread(combine, [own, *others]) for own, others in lanes])


def launched(device, name, grid, block, out, *arguments):
    moved = [device.from_host(each) if isinstance(each, np.ndarray) else each for each in (out, *arguments)]
    _, inspection = inspected(lambda: kernel(SOURCE, name, ONE_BUILD)(grid, block, moved) or {"out": out})
    assert not inspection.findings
    return device.to_host(moved[0])


@pytest.mark.parametrize(("threads", "valid"), [(256, 100), pytest.param(70, 67, marks=pytest.mark.slow)])
def test_each_algorithm_of_a_block_has_cubs_order(device, threads, valid):
    x = np.random.default_rng(0).standard_normal((12, threads, 5), np.float32)
    first, items = x.T[0], x.transpose(1, 2, 0)

    out = launched(device, f"blocks<{threads}>", len(x), threads, np.zeros((len(x), 12), np.float32), x, valid)

    questions = [(add, first), (lopsided, first[:valid])]
    questions += [(combine, [of_one_thread(combine, own) for own in items]) for combine in (add, lopsided)]
    orders = (by_warps, raking, commutative_raking)
    assert np.array_equal(out.T, [order(*question, threads) for order in orders for question in questions])


@pytest.mark.slow
def test_logical_warps_segments_and_halves_have_cubs_order(device):
    rng = np.random.default_rng(0)
    x, halves = rng.standard_normal(32, np.float32), rng.standard_normal((32, 7)).astype(np.float16)

    out = launched(device, "warps", 1, 32, np.zeros((7, 32), np.float32), x, halves)

    eights, heads = x.reshape(4, 8).T, sorted({*range(0, 32, 3), *range(0, 33, 8)})
    assert np.array_equal(out[[0, 1, 3], ::8], [pairs(add, eights), pairs(lopsided, eights[:5]), eights.max(0)])
    assert list(out[2, heads[:-1]]) == [pairs(add, segment) for segment in np.split(x, heads[1:-1])]
    own = pairs(add, halves.T[0:6:2]) + pairs(add, halves.T[1:6:2]) + halves.T[6]
    assert list(out[4:, 0]) == [pairs(add, x[:7]), x.argmax(), pairs(add, own)]


@pytest.mark.slow
def test_storage_that_is_used_again_without_a_barrier_is_a_race():
    x, out = np.random.default_rng(0).standard_normal(200, np.float32), np.zeros(2, np.float32)

    def findings(name):
        return inspected(lambda: kernel(SOURCE, name, ONE_BUILD)(1, 200, (out, x)) or {"out": out.copy()})[1].findings

    assert not findings("mean_and_largest<true>") and list(out) == [by_warps(add, x, 1024) / 200, x.max()]
    (race,) = findings("mean_and_largest<false>")
    assert race.cause == "race" and "with_cub.cu:" in race.sentence


@pytest.mark.slow
def test_nvrtc_finds_the_real_cub_and_the_operators_that_cub_3_dropped():
    pytest.importorskip("cupy")

    cubin = build_for_gpu(kernel(SOURCE, "warps").source, "sm_90")

    assert cubin.symbol.encode() in cubin.path.read_bytes()
