from pathlib import Path

import numpy as np
import pytest

from harness.devices.user.inspection import Inspection, inspected
from harness.errors import LaunchError
from zeroulp.cuda import KernelWarning, kernel

SUMS = Path(__file__).with_name("sums.cu")
WHOLE = np.random.default_rng(0).integers(1, 50, (3, 101)).astype(np.float32)  # every order gives one sum
REAL = np.random.default_rng(0).standard_normal((3, 101)).astype(np.float32)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def sums(name, x=WHOLE, size=3, options=("--fmad=false",)):
    out = np.zeros(size, np.float32)
    kernel(SUMS, name, options)(len(x), 64, (out, x, x.shape[1]), shared_mem=128)
    return {"out": out}


def marked_place(name):
    lines = SUMS.read_text().splitlines()
    start = lines.index(f"SUM({name}) {{")
    return f"sums.cu:{next(i for i, line in enumerate(lines, 1) if i > start and line.endswith('// here'))}"


@pytest.mark.parametrize(
    "name",
    [
        "volatile_warp",
        slow("volatile_warp_with_idle_lanes"),
        slow("synced_warp"),
        "same_value_from_every_lane",
        slow("early_exit"),
        slow("under_a_lock"),
        slow("last_block_copies"),
        slow("flat_index_into_a_tile"),
    ],
)
def test_a_correct_kernel_raises_no_alarm(name):
    outputs, inspection = inspected(lambda: sums(name))

    assert inspection == Inspection()
    assert np.array_equal(outputs["out"], WHOLE.sum(1))
    assert not inspected(lambda: sums(name, REAL))[1].findings


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("no_barrier_that_the_first_order_needs", "race", "need a __syncthreads()"),
        slow("no_barrier_before_reuse", "race", "the shared sums"),
        slow("no_syncwarp", "race", "need a __syncwarp()"),
        slow("no_atomic_among_warps", "race", "with no barrier between"),
        slow("no_atomic_among_blocks", "race", "another block"),
        slow("zeroes_while_others_add", "race", "another block"),
        slow("barrier_in_a_ragged_loop", "race", "different barriers"),
        slow("shuffle_in_a_branch", "race", "lanes that never come"),
        ("reads_past_the_end", "memory", "reads past the end of x"),
        slow("writes_before_the_start", "memory", "writes before the start of out"),
        slow("writes_far_away", "memory", "outside all of its arrays"),
        ("misaligned_vectors", "memory", "misaligned 16-byte access to x"),
        slow("overruns_extern_shared", "memory", "shared_mem"),
        slow("overruns_its_registers", "memory", "past the end of an array"),
        slow("reads_the_slots_of_absent_warps", "memory", "before any thread has written it"),
        slow("shuffles_from_lanes_that_left", "memory", "a lane that takes no part"),
    ],
)
def test_each_fault_gets_its_cause_its_kernel_and_its_line(name, cause, words):
    (finding,) = inspected(lambda: sums(name))[1].findings

    assert (finding.cause, finding.stage) == (cause, f"Kernel {name}")
    assert words in finding.sentence and marked_place(name) in finding.sentence


def test_a_race_is_found_although_the_result_is_right():
    with pytest.warns(KernelWarning, match="no barrier between"):
        outputs = sums("no_barrier_that_the_first_order_needs")

    assert np.array_equal(outputs["out"], WHOLE.sum(1))


def test_in_a_plain_script_leaving_an_array_is_an_error():
    with pytest.raises(LaunchError, match=r"reads past the end of x at sums\.cu:\d+"):
        sums("reads_past_the_end")


def test_the_same_vector_loads_pass_where_every_row_is_aligned():
    assert not inspected(lambda: sums("misaligned_vectors", WHOLE[:, :100].copy()))[1].findings


@pytest.mark.slow
def test_waiting_for_a_block_that_has_not_started_ends_with_an_error():
    with pytest.raises(LaunchError, match="one block at a time"):
        sums("waits_for_a_later_block")


@pytest.mark.slow
def test_atomics_that_round_by_their_order_are_unstable_and_no_race():
    inspection = inspected(lambda: sums("early_exit", REAL))[1]

    assert (inspection.findings, inspection.unstable) == ((), "atomics")


@pytest.mark.parametrize(
    ("how", "options", "unstable"),
    [
        ("kPlain", (), "contraction"),
        slow("kHalves", (), "contraction"),
        slow("kFused", (), ""),
        slow("kApart", (), ""),
        slow("kPlain", ("--fmad=false",), ""),
    ],
)
def test_only_a_product_that_nvcc_is_free_to_fuse_is_unstable(how, options, unstable):
    _, inspection = inspected(lambda: sums(f"multiply_add<{how}>", REAL, 64, options))

    assert inspection.unstable == unstable
    assert (inspection.unstable_ulp > 0) == any("__fmul_rn" in note for note in inspection.notes) == bool(unstable)


def test_the_result_is_the_fused_one_as_under_nvcc():
    a, b, c = REAL[:, :64].astype(np.float64)

    assert np.array_equal(sums("multiply_add<kPlain>", REAL, 64, ())["out"], np.float32(a * b + c))


def test_a_side_without_kernels_runs_once():
    runs = []

    assert inspected(lambda: runs.append(1) or {}) == ({}, Inspection())
    assert runs == [1]
