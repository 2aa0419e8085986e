"""What a real head costs to check, beside PyTorch's own passes. Run it as `python -m benchmarks.real_head`.

The candidate is PyTorch's chunked head, which differs from the plain one. Times are CPU seconds on one thread. The
memory is the peak, over ten samples a second, of the proportional sizes of all the run's processes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from harness.backends.pinned_torch import torch

_CANDIDATE = Path(__file__).parent / "diagnosis/peers/chunked_head.py"


def pytorchs_seconds(tokens: int, hidden: int, classes: int) -> float:
    x = torch.randn(tokens, hidden, dtype=torch.bfloat16, requires_grad=True)
    weight = (torch.randn(classes, hidden, dtype=torch.bfloat16) * 2 / hidden**0.5).requires_grad_()
    start = time.process_time()
    loss = torch.nn.functional.cross_entropy(x @ weight.T, torch.randint(classes, (tokens,)))
    torch.autograd.grad(loss, [x, weight])
    return time.process_time() - start


def watched(command: list[str]) -> tuple[float, float]:
    """Its CPU seconds and its peak of bytes, with those of all that it starts."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    options = {"ZEROULP_HEAD_OPTIONS": '{"batch_chunk_size": 512}'}
    started = subprocess.Popen(command, env=os.environ | threads | options)
    root, seconds, peak = psutil.Process(started.pid), dict[int, float](), 0
    while started.poll() is None:
        with suppress(psutil.Error):
            processes = [root, *root.children(recursive=True)]
            seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in processes}
            peak = max(peak, sum(each.memory_full_info().pss for each in processes))
        time.sleep(0.1)
    return sum(seconds.values()), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=[2048, 2048, 128256], metavar="N")
    parser.add_argument("--diagnose", action="store_true")
    options = parser.parse_args()
    tokens, hidden, classes = options.shape
    tensors = f'Tensor([{tokens}, {hidden}],"bfloat16"), Tensor([{classes}, {hidden}],"bfloat16")'
    line = f'F.linear_cross_entropy({tensors}, Tensor([{tokens}],"int64"))'
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(Path(__file__).parents[1] / "run_compare.py"), "run", "--case", line]
        command += ["--candidate", str(_CANDIDATE), "--out", folder, "--device", "cpu", "--workers", "1"]
        seconds, peak = watched([*command, "--timeout=3600" if options.diagnose else "--no-diagnose"])
        print((Path(folder) / "results.csv").read_text("utf-8").splitlines()[-1])
    own = pytorchs_seconds(tokens, hidden, classes)
    print(
        f"{seconds:.0f} s and {peak / 1e9:.1f} GB; PyTorch's two passes take {own:.1f} s, so {seconds / own:.1f} times."
    )


if __name__ == "__main__":
    main()
