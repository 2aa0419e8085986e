"""Emitted kernels beside our compatible ones on the host: CPU time, forward and backward, in float32.

A user's file runs on the checking scheduler, and ours on the quick one. So the emitted text is timed on both.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.cases.collect import collect
from harness.cases.inputs import inputs_of
from harness.compare import compare
from harness.devices.base import Geometry
from harness.devices.host import host_device
from harness.devices.modules import Module, signatures
from harness.emit.emission import emission_for
from harness.emit.module import CANDIDATE, KERNELS
from harness.ops import Call, Inputs
from harness.sides.base import Side
from harness.sides.environment import target_environment
from harness.sides.functional import FunctionalSide
from harness.sides.named import candidate_named
from harness.sides.user_module import load_module

_LINES = (
    'torch.softmax(Tensor([256, 1000],"float32"), -1)',
    'torch.nn.functional.cross_entropy(Tensor([8, 50257],"float32"), Tensor([8],"int64"))',
    'torch.sum(Tensor([64, 4096],"float32"), 1)',
)
_PRELUDE = """#define KERNEL extern "C" __global__ void
#define __syncwarp() __shfl_sync(~0u, 0, 0)
using T = float;
"""


def on_the_quick_scheduler(path: Path) -> Callable[[str], Any]:
    """The same kernels, declared in the words that our own launcher reads."""

    def declared(found: re.Match[str]) -> str:
        return f"KERNEL {found[1]}({found[2].replace('float', 'T')})"

    text = re.sub(r'extern "C" __global__ .*\n(\w+)\(([^)]*)\)', declared, path.read_text())
    module = Module(str(path.with_name("quick.cu")), "float32")
    module.path.write_text(_PRELUDE + text)

    def kernel(name: str) -> Any:
        def launch(blocks: int, threads: int, arguments: list[Any]) -> None:
            values = (each.detach().numpy() if hasattr(each, "numpy") else each for each in arguments)
            named = dict(zip(signatures(module)[name], values, strict=True))
            host_device().launch(module, name, Geometry((blocks, 1), (threads, 1)), **named)

        return launch

    return kernel


def seconds(side: Side, call: Call, inputs: Inputs) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        side.run(call, inputs)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    for like in ("torch", "torch-cuda"):
        emission, cases = emission_for(like, "cpu"), collect([], _LINES).cases
        ours = candidate_named("kernels", "compatible", "cpu", target_environment(like, "cpu", "torch"))
        with tempfile.TemporaryDirectory() as folder:
            assert not emission.run(cases, Path(folder), lambda done, total: None).left
            module: Any = load_module(str(Path(folder, CANDIDATE)), "emitted")
            checked = module.launch
            quick = checked._replace(kernel=on_the_quick_scheduler(Path(folder, KERNELS)))
            for case in cases:
                assert case.call
                call, inputs, ratios = case.call, inputs_of(case), []
                emitted = FunctionalSide("cpu", {call.op: getattr(module, call.op)})
                for module.launch in (quick, checked):
                    assert not compare(emitted.run(call, inputs), ours.run(call, inputs)).failing
                    ratios.append(seconds(emitted, call, inputs) / seconds(ours, call, inputs))
                print(f"{like:10}  {ratios[0]:5.1f} times ours, and {ratios[1]:5.1f} when checked  {case.config}")


if __name__ == "__main__":
    main()
