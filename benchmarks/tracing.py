"""What a trace of SmolLM2-135M in bfloat16 costs, beside the untraced model. Needs transformers.

Each row has a process of its own. Time is the least of the repeats, and memory the peak above the loaded model.
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import psutil
import torch

import zeroulp

MODEL = "HuggingFaceTB/SmolLM2-135M"
WAYS = ("untraced", "traced", "compared")  # the last is eager attention against fused, with its diagnosis


def _peak_during(action: Callable[[], None]) -> int:
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    action()
    done.set()
    watcher.join()
    return max(sizes) - sizes[0]


def measure(way: str, tokens: int, folder: Path, repeats: int, backward: bool) -> tuple[float, float, int]:
    """Seconds, seconds of CPU, and bytes."""
    from transformers import AutoModelForCausalLM

    attention = "eager" if way == "compared" else "sdpa"
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16, attn_implementation=attention)
    ids = torch.randint(model.config.vocab_size, (1, tokens), generator=torch.Generator().manual_seed(0))
    trace, earlier = zeroulp.trace, folder / "traced" if way == "compared" else None
    model(ids[:, :1])  # the weights are mapped, and would count as they are first read

    def run() -> None:
        tracing: AbstractContextManager[Any] = nullcontext()
        if way != "untraced":
            tracing = trace(model, folder / way, against=earlier, max_bytes=10**10)
        model.zero_grad()
        with torch.set_grad_enabled(backward), tracing:
            result = model(ids, labels=ids if backward else None)
            if backward:
                result.loss.backward()

    peak, times = _peak_during(run), []
    for _ in range(1 if way == "compared" else repeats):
        start = time.perf_counter(), time.process_time()
        run()
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return min(wall for wall, _ in times), min(cpu for _, cpu in times), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, nargs="+", default=[48, 480])
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--backward", action="store_true")
    options = parser.parse_args()
    print(f"{torch.get_num_threads()} threads\ntokens  way       seconds  ratio  CPU seconds  ratio      MB")
    for tokens in options.tokens:
        with tempfile.TemporaryDirectory() as folder:
            figures = []
            for way in WAYS:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    figures.append(
                        pool.submit(measure, way, tokens, Path(folder), options.repeats, options.backward).result()
                    )
                (wall, cpu, peak), base = figures[-1], figures[0]
                times = f"{wall:8.3f} {wall / base[0]:6.1f} {cpu:12.3f} {cpu / base[1]:6.1f}"
                print(f"{tokens:6}  {way:8} {times} {peak / 1e6:7.0f}")


if __name__ == "__main__":
    main()
