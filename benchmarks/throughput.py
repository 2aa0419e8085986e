"""How a whole `zeroulp run` compares with a bare PyTorch loop, and how it scales. Prints figures beside goals."""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
import timeit
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

RUN_COMPARE = str(Path(__file__).parents[1] / "run_compare.py")
LANGUAGE_MODEL_LINE = (
    'paddle.nn.functional.cross_entropy(Tensor([1, 1024, 50257],"float32"), Tensor([1, 1024, 1],"int64"), '
    'ignore_index=0, reduction="none", )'
)


class Small(NamedTuple):
    rows: int
    classes: int
    dtype: str
    reduction: str
    seed: int

    @property
    def line(self) -> str:
        tensors = f'Tensor([{self.rows}, {self.classes}],"{self.dtype}"), Tensor([{self.rows}],"int64")'
        return f'paddle.nn.functional.cross_entropy({tensors}, reduction="{self.reduction}", )  # seed={self.seed}\n'


class Usage(NamedTuple):
    seconds: float
    main_bytes: int
    all_bytes: int  # of the main process and its workers together


def small_cases(count: int) -> list[Small]:
    rng = random.Random(0)
    dtypes, reductions = ("float32", "float64"), ("none", "sum", "mean")
    return [
        Small(rng.randint(1, 100), rng.randint(2, 300), rng.choice(dtypes), rng.choice(reductions), seed)
        for seed in range(count)
    ]


def bare_loop(cases: list[Small]) -> float:
    """Seconds to make inputs, call PyTorch twice, forward and backward, and compare. Importing is not counted."""
    from harness.backends.pinned_torch import torch

    began = time.perf_counter()
    for case in cases:
        x = torch.randn(case.rows, case.classes, dtype=getattr(torch, case.dtype), requires_grad=True)
        label = torch.randint(case.classes, (case.rows,))
        upstream = torch.randn((case.rows,) if case.reduction == "none" else (), dtype=x.dtype)
        sides = []
        for _ in range(2):
            loss = torch.nn.functional.cross_entropy(x, label, reduction=case.reduction)
            sides.append((loss, *torch.autograd.grad(loss, x, upstream)))
        if not all(map(torch.equal, *sides)):
            raise SystemExit("PyTorch differs from itself.")
    return time.perf_counter() - began


def _own_bytes(process: psutil.Process) -> int:
    """Forks share pages, which Linux can divide among them."""
    memory = process.memory_full_info()
    return int(getattr(memory, "pss", memory.rss))


def measure(*arguments: str) -> Usage:
    began, main_bytes, all_bytes = time.perf_counter(), 0, 0
    process = psutil.Popen(
        [sys.executable, RUN_COMPARE, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while True:
        with suppress(psutil.Error):
            sizes = [_own_bytes(each) for each in (process, *process.children(recursive=True))]
            main_bytes, all_bytes = max(main_bytes, sizes[0]), max(all_bytes, sum(sizes))
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.5):
                raise SystemExit(f"zeroulp {' '.join(arguments)} failed.")
            return Usage(time.perf_counter() - began, main_bytes, all_bytes)


def run(folder: Path, lines: list[str]) -> Usage:
    """Exits unless every case is a strict pass: a run that skipped its work would look quick."""
    (folder / "cases.txt").write_text("".join(lines))
    options = ("--mode", "compatible", "--device", "cpu", "--out", str(folder / "run"), "--overwrite")
    usage = measure("run", str(folder / "cases.txt"), *options)
    with (folder / "run/results.csv").open() as results:
        statuses = Counter(row["status"] for row in csv.DictReader(results))
    if statuses != {"strict_pass": len(lines)}:
        raise SystemExit(f"Not every case passed: {dict(statuses)}")
    return usage


def small_check() -> float:
    """Seconds for one passing `assert_matches`, forward and backward."""
    import torch

    import zeroulp

    x = torch.randn(8, 133)
    return min(timeit.repeat(lambda: zeroulp.assert_matches(torch.softmax, "softmax", x, -1), number=50, repeat=5)) / 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3, help="of the loop and the small run; the least counts")
    parser.add_argument("--quick", action="store_true", help="leave out the tenfold run and the large case")
    options = parser.parse_args()
    cases = small_cases(options.cases)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(folder, [case.line for case in cases[:100]])  # builds the kernels
        pairs = [(bare_loop(cases), run(folder, [c.line for c in cases]).seconds) for _ in range(options.repeats)]
        loop, whole = map(min, zip(*pairs, strict=True))
        print(f"{len(cases):,} cases: {whole:.1f} s, bare loop {loop:.1f} s, ratio {whole / loop:.2f} (goal: 2.5)")
        for arguments in (["--help"], ["cases"]):
            print(f"zeroulp {arguments[0]}: {min(measure(*arguments).seconds for _ in range(3)):.2f} s (goal: 1 s)")
        print(f"A small passing check from Python: {small_check() * 1000:.1f} ms")
        if options.quick:
            return
        many = run(folder, [case.line for case in small_cases(10 * options.cases)])
        print(f"Ten times the cases: {many.seconds:.0f} s, {many.seconds / whole:.1f} times as long (goal: 11)")
        print(f"Its main process: {many.main_bytes / 1e9:.2f} GB (goal: 1 GB)")
        large = run(folder, [LANGUAGE_MODEL_LINE])
        print(f"[1, 1024, 50257] float32: {large.seconds:.1f} s, {large.all_bytes / 1e9:.2f} GB (goal: 60 s, 3 GB)")


if __name__ == "__main__":
    main()
