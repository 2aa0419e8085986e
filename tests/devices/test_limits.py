"""What no card launches is refused, and what just fits runs."""

from pathlib import Path

import numpy as np
import pytest

from harness.errors import LaunchError, UsageError
from zeroulp.cuda import kernel

SOURCE = Path(__file__).with_name("limits.cu")
SLOW = pytest.mark.slow


def launched(name, block=1, *arguments, shared_mem=0, options=()):
    out = np.zeros(1, np.float32)
    kernel(SOURCE, name, ["--fmad=false", *options])(1, block, (out, *arguments), shared_mem=shared_mem)
    return out[0]


@pytest.mark.parametrize(
    "name",
    [
        "by_template<float, 2>",
        "by_prototype<64>",
        *(pytest.param(name, marks=SLOW) for name in ("plain", "first", "by_macro", "by_attribute", "by_pytorch")),
        pytest.param("overloaded(float*)", marks=SLOW),
    ],
)
def test_a_block_may_not_exceed_the_launch_bounds(name):
    assert launched(name, 64) == launched(name, (8, 4, 2)) == 1
    for block in (65, (8, 3, 3)):
        with pytest.raises(LaunchError, match="threads, and its __launch_bounds__ allow 64"):
            launched(name, block)


def test_static_shared_memory_ends_at_48_kb_even_in_a_branch_that_is_not_taken():
    assert launched("shares<1024, 10240>") == 1
    with pytest.raises(UsageError, match="49,156 bytes of static shared memory, and no card allows more than 49,152"):
        launched("shares<1024, 10241>")


@SLOW
def test_one_huge_shared_array_is_refused_alike():
    with pytest.raises(UsageError, match="1,056,768 bytes of static shared memory"):
        launched("shares<262144, 1024>")


def test_static_and_dynamic_shared_memory_count_together():
    left = (227 - 48) * 1024

    assert launched("shares<1024, 10240>", shared_mem=left) == 1
    with pytest.raises(LaunchError, match=f"49,152 bytes of static shared memory .* Use at most {left}"):
        launched("shares<1024, 10240>", shared_mem=left + 1)


@SLOW
def test_constant_memory_ends_at_64_kb():
    assert launched("constants") == 1
    with pytest.raises(UsageError, match="65,540 bytes of __constant__ memory"):
        launched("constants", options=["-DBIASES=385"])


@SLOW
def test_parameters_end_at_32764_bytes():
    assert launched("takes<32756>", 1, bytes(32756)) == 1
    with pytest.raises(UsageError, match="32,765 bytes of parameters"):
        launched("takes<32757>", 1, bytes(32757))


@SLOW
def test_a_threads_local_memory_ends_at_512_kb():
    assert launched("keeps<130000>") == 1
    with pytest.raises(UsageError, match="bytes of local memory for each thread"):
        launched("keeps<200000>")
