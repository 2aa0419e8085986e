"""What CUDA's exact math costs the host's kernels, and how long a user's file takes to build.

The peer is a checkout of an earlier commit, whose exp and log were stand-ins. Times are CPU seconds, the least of
several rounds that alternate between the two.
"""

import argparse
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parents[1]
SHAPES = ((100_000, 10), (16_384, 128), (2048, 1000), (64, 32_000))
CASES = list(product(("float32", "bfloat16", "float64"), ("fast", "torch-cuda"), SHAPES))
KERNELS = (("softmax.cu", "softmax_rows"), ("cross_entropy.cu", "row_losses"), ("cross_entropy.cu", "gradient"))


def kernel_seconds() -> list[float]:
    """softmax and cross entropy, forward and backward."""
    import ml_dtypes  # noqa: F401
    import numpy as np

    from harness import kernels

    rng, seconds = np.random.default_rng(0), []
    for dtype, numerics, shape in CASES:
        x, label = (3 * rng.standard_normal(shape)).astype(dtype), rng.integers(0, shape[1], shape[0])
        rounds = []
        for _ in range(3):
            began = time.process_time()
            kernels.softmax(x, numerics=numerics)[1](x)
            kernels.cross_entropy(x, label, numerics=numerics)[1](np.ones((), x.dtype))
            rounds.append(time.process_time() - began)
        seconds.append(min(rounds))
    return seconds


def _cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def build_seconds() -> list[tuple[float, float]]:
    """On the clock, and of the processors."""
    import zeroulp.cuda

    seconds = []
    for file, name in KERNELS:
        clock, cpu = time.perf_counter(), _cpu_seconds()
        assert zeroulp.cuda.kernel(ROOT / "examples/cuda" / file, name).parameters
        seconds.append((time.perf_counter() - clock, _cpu_seconds() - cpu))
    return seconds


def _measured(what: str, checkout: Path, **variables: str) -> str:
    environment = os.environ | variables | {"PYTHONPATH": str(checkout)}
    return subprocess.check_output([sys.executable, __file__, "--measure", what], env=environment, text=True)


def compare_kernels(peer: Path, rounds: int) -> None:
    timings = [[json.loads(_measured("kernels", checkout)) for checkout in (ROOT, peer)] for _ in range(rounds)]
    ratios = []
    print("dtype     numerics    shape          exact ms  peer ms  ratio")
    for index, (dtype, numerics, shape) in enumerate(CASES):
        ours, theirs = (min(timing[side][index] for timing in timings) for side in (0, 1))
        ratios.append(ours / theirs)
        print(f"{dtype:9} {numerics:11} {shape!s:14} {1e3 * ours:8.1f} {1e3 * theirs:8.1f} {ratios[-1]:6.2f}")
    print(f"Ratio: geometric mean {math.prod(ratios) ** (1 / len(ratios)):.2f}, worst {max(ratios):.2f}.")


def time_builds() -> None:
    with tempfile.TemporaryDirectory() as cache:
        for state in ("empty", "filled"):
            seconds = json.loads(_measured("builds", ROOT, ZEROULP_CACHE=cache))
            for (_, name), (clock, cpu) in zip(KERNELS, seconds, strict=True):
                print(f"From a cache that started {state}: {name} in {clock:.2f} s ({cpu:.2f} CPU s)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="a checkout of commit e17e238; without it only builds are timed")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--measure", choices=["kernels", "builds"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(kernel_seconds() if arguments.measure == "kernels" else build_seconds()))
        return
    time_builds()
    if arguments.peer:
        compare_kernels(arguments.peer.resolve(), arguments.rounds)


if __name__ == "__main__":
    main()
