"""A user's kernel on a GPU: NVRTC compiles it, and CuPy loads and launches it."""

import json
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.devices.cache import cached
from harness.devices.compiler import HEADER_DIR, runtime_text
from harness.devices.gpu import GpuFunction, current_arch
from harness.devices.nvrtc import compile_text, nvrtc_version
from harness.devices.user.arrays import is_torch
from harness.devices.user.launch import Launch, parameters_from
from harness.devices.user.source import KernelSource
from harness.devices.user.tokens import rendered

# The file's own includes were taken as empty. These come back if the kernel uses a name from them.
_HEADERS = {
    r"cooperative_groups": ("cooperative_groups.h", "cooperative_groups/reduce.h", "cooperative_groups/scan.h"),
    r"memcpy_async": ("cooperative_groups/memcpy_async.h",),
    r"__pipeline_\w+": ("cuda_pipeline.h",),
    r"__nv_fp8\w*": ("cuda_fp8.h",),
    r"nvcuda": ("mma.h",),
    r"cub": ("toolkit/cub_on_nvrtc.h",),
    r"cuda": ("cuda/functional", "cuda/std/functional"),
}


class Cubin(NamedTuple):
    path: Path
    symbol: str
    parameter_codes: list[int]


def _library_folders() -> list[str]:
    """CuPy ships libcu++, CUB and Thrust."""
    spec = find_spec("cupy")
    if spec is None or spec.origin is None:
        return []
    root = Path(spec.origin).parent / "_core/include/cupy/_cccl"
    return [f"-I{root / library}" for library in ("libcudacxx", "cub", "thrust")]


def build_for_gpu(source: KernelSource, arch: str) -> Cubin:
    """Needs NVRTC, but no GPU."""
    names = {token.text for token in source.tokens}
    headers = ["toolkit/cuda_on_nvrtc.h", *(f"cuda/std/{h}" for h in source.standard_headers if h != "algorithm")]
    headers += [h for pattern, found in _HEADERS.items() if any(re.fullmatch(pattern, n) for n in names) for h in found]
    text = "".join(f"#include <{header}>\n" for header in headers) + rendered(source.tokens)
    expressions = [source.expression, f"zeroulp_signature<decltype(zeroulp::codes_of({source.expression}))>"]
    options = [*source.options.for_nvrtc, f"-I{HEADER_DIR}", *_library_folders()]

    def build(folder: Path) -> None:
        compiled = compile_text(text, f"{source.name} of {source.path.name}", arch, options, expressions)
        symbol, signature = compiled.symbols
        folder.mkdir(exist_ok=True)
        (folder / "kernel.cubin").write_bytes(compiled.cubin)
        (folder / "kernel.json").write_text(json.dumps([symbol, [int(c) for c in re.findall(r"Lj(\d+)E", signature)]]))

    folder = cached(source.label, "", [text, runtime_text(), *expressions, *options, arch, nvrtc_version()], build)
    return Cubin(folder / "kernel.cubin", *json.loads((folder / "kernel.json").read_text()))


class GpuKernel:
    """Made and launched with its card as CuPy's current device."""

    def __init__(self, source: KernelSource, cupy: Any) -> None:
        cubin = build_for_gpu(source, f"sm_{current_arch(cupy)}")
        self.parameters = parameters_from(cubin.parameter_codes, source.parameter_names)
        self._cupy = cupy
        self._function = GpuFunction(cupy, cubin.path, cubin.symbol)

    def _stream(self, launch: Launch) -> AbstractContextManager[object]:
        """PyTorch's current stream for its tensors, and otherwise CuPy's."""
        tensor = next((array.owner for _, array in launch.arrays if is_torch(array.owner)), None)
        if tensor is None:
            return nullcontext()
        stream = sys.modules["torch"].cuda.current_stream(tensor.device)
        context: AbstractContextManager[object] = self._cupy.cuda.Stream.from_external(stream)
        return context

    def launch(self, launch: Launch) -> None:
        # CuPy passes a NumPy array of one element by value, whatever its type.
        values = tuple(
            np.frombuffer(argument, f"V{len(argument)}") if isinstance(argument, bytes) else np.uint64(argument.address)
            for argument in launch.arguments
        )
        with self._stream(launch):
            self._function.launch(launch.grid, launch.block, values, launch.shared_bytes)
