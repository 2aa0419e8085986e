"""What a run costs on a corpus that is nearly all of other operations. Prints figures beside goals."""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

RUN_COMPARE = str(Path(__file__).parents[1] / "run_compare.py")
SUPPORTED_EVERY = 100
OTHER_OPERATIONS = 600


class Usage(NamedTuple):
    seconds: float
    main_bytes: int
    all_bytes: int  # with the workers; on Linux, pages that they share count once


def corpus(count: int) -> Iterator[str]:
    """Distinct lines. Those of other operations have about 180 characters, and some would not parse."""
    rng = random.Random(0)

    def tensor(*shape: int) -> str:
        return f'Tensor({list(shape)},"{rng.choice(("float16", "float32", "float64"))}")'

    for number in range(count):
        if number % SUPPORTED_EVERY == 0:
            operation, x = rng.choice(("softmax", "log_softmax")), tensor(rng.randint(1, 32), rng.randint(2, 300))
            yield f"paddle.nn.functional.{operation}({x}, axis=-1, )  # seed={number}"
        else:
            tensors = [tensor(*rng.choices(range(1, 2048), k=rng.randint(1, 4))) for _ in range(rng.randint(1, 6))]
            extra = rng.choice(("None", 'data_format="NCHW"', "slice(None,None,None)", "<object at 0x7f00>"))
            name = f"paddle.other.operation_{int(OTHER_OPERATIONS * rng.random() ** 3)}"
            yield f"{name}({', '.join(tensors)}, {number}, {extra}, )"


def _bytes_of(process: psutil.Process) -> int:
    memory = process.memory_full_info()
    return int(getattr(memory, "pss", memory.rss))


def measure(*arguments: str) -> Usage:
    began, main_bytes, all_bytes = time.perf_counter(), 0, 0
    process = psutil.Popen([sys.executable, RUN_COMPARE, *arguments], stdout=subprocess.DEVNULL)
    while True:
        with suppress(psutil.Error):
            main_bytes = max(main_bytes, process.memory_info().rss)
            all_bytes = max(all_bytes, sum(map(_bytes_of, (process, *process.children(recursive=True)))))
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.2):
                raise SystemExit(f"zeroulp {' '.join(arguments)} failed.")
            return Usage(time.perf_counter() - began, main_bytes, all_bytes)


def check_nothing_is_lost(folder: Path, count: int) -> None:
    """A run that dropped lines would look small."""
    supported = len(range(0, count, SUPPORTED_EVERY))
    found = {}
    for name in ("checkpoint.txt", "api_config_skip.txt"):
        with (folder / name).open() as lines:
            found[name] = sum(1 for _ in lines)
    with (folder / "summary.csv").open() as file:
        summary = list(csv.DictReader(file))[-1]
    found |= {name: int(summary[name]) for name in ("cases", "compared")}
    if list(found.values()) != [count, count - supported, count, supported]:
        raise SystemExit(f"Of {count:,} lines, {supported:,} of them supported, the run has {found}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=500_000)
    parser.add_argument("--workers", default="2")
    parser.add_argument("--diagnose", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        lines, folder = Path(name, "corpus.txt"), Path(name, "run")
        with lines.open("w") as file:
            file.writelines(line + "\n" for line in corpus(options.lines))
        print(f"{options.lines:,} lines, 1% supported, in {lines.stat().st_size / 1e6:.0f} MB; both modes")
        diagnose = "--diagnose" if options.diagnose else "--no-diagnose"
        run = ("run", str(lines), "--out", str(folder), "--device", "cpu", "--workers", options.workers, diagnose)
        commands = {"run": run, "run --resume": (*run, "--resume"), "report": ("report", str(folder))}
        for label, arguments in commands.items():
            seconds, main_bytes, all_bytes = measure(*arguments)
            check_nothing_is_lost(folder, options.lines)
            memory = f"{main_bytes / 1e9:.2f} GB, and {all_bytes / 1e9:.2f} GB with its workers"
            print(f"{label}: {seconds:.0f} s, {memory} (goal: 1 GB)", flush=True)
        print(f"The page: {(folder / 'report.html').stat().st_size / 1e6:.1f} MB (goal: 20 MB)")
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        print(f"The folder: {size / 1e6:.0f} MB (goal: 600 MB)")


if __name__ == "__main__":
    main()
