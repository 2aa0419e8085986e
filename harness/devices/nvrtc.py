"""Compiling for a GPU through CuPy's NVRTC binding, which needs no GPU and no driver.

CuPy's own compile calls append -ftz=true, and PyTorch keeps subnormals, so they are not used.
"""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.devices.cache import cached
from harness.devices.modules import CUDA_DIR, Module, header_text
from harness.errors import UsageError

INSTALL = "In zeroulp's checkout, run pip install '.[gpu]' for CUDA 13, or '.[gpu-cuda12]' for CUDA 12."
_STANDARD = "--std=c++17"
_USAGE = re.compile(
    r"Compiling entry function '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores, "
    r"(\d+) bytes spill loads.*?Used (\d+) registers",
    re.DOTALL,
)


class Compiled(NamedTuple):
    cubin: bytes
    ptx: str
    log: str
    symbols: tuple[str, ...]


class Resources(NamedTuple):
    kernel: str
    registers: int
    stack_bytes: int
    spill_bytes: int


@cache
def _toolchain() -> tuple[Any, str]:
    """The binding, and the folder that holds cuda_fp16.h."""
    try:
        from cuda.pathfinder import find_nvidia_header_directory
        from cupy_backends.cuda.libs import nvrtc

        nvrtc.getVersion()
    except (ImportError, RuntimeError) as error:
        raise UsageError(f"Compiling for a GPU needs CuPy and NVRTC ({error}). {INSTALL}") from error
    headers = find_nvidia_header_directory("cudart")
    if headers is None:
        raise UsageError(f"CUDA's headers were not found. {INSTALL}")
    return nvrtc, headers


def nvrtc_version() -> str:
    return ".".join(map(str, _toolchain()[0].getVersion()))


def compile_text(text: str, label: str, arch: str, options: Sequence[str], expressions: Sequence[str] = ()) -> Compiled:
    """compute_NN gives only PTX. `expressions` name the kernels whose symbols are wanted, as C++ spells them."""
    nvrtc, headers = _toolchain()
    program = nvrtc.createProgram(text.encode(errors="replace").decode(), "source.cu", [], [])
    try:
        for expression in expressions:
            nvrtc.addNameExpression(program, expression)
        # Without the default space, NVRTC takes a generic lambda for a host function.
        nvrtc.compileProgram(
            program, [f"-arch={arch}", "--device-as-default-execution-space", f"-I{headers}", *options]
        )
        # The binding takes the cubin for a string and drops its last byte, a zero that the ELF needs.
        cubin = bytes(nvrtc.getCUBIN(program)) + b"\0" if arch.startswith("sm_") else b""
        symbols = tuple(nvrtc.getLoweredName(program, expression) for expression in expressions)
        return Compiled(cubin, bytes(nvrtc.getPTX(program)).decode(), nvrtc.getProgramLog(program), symbols)
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(program)[:3000]
        raise UsageError(f"NVRTC could not compile {label} for {arch}: {error}\n{log}") from error
    finally:
        nvrtc.destroyProgram(program)


def compile_module(module: Module, arch: str, extra_options: Sequence[str] = ()) -> Compiled:
    """The floating-point options stay at NVRTC's defaults, which are PyTorch's."""
    text = f'#line 1 "{module.path.name}"\n{module.path.read_text("utf-8")}'
    return compile_text(text, module.label, arch, [_STANDARD, f"-I{CUDA_DIR}", *module.defines, *extra_options])


def _ingredients(module: Module, arch: str) -> list[str]:
    return [module.path.read_text("utf-8"), header_text(), nvrtc_version(), arch, _STANDARD, *module.defines]


def cubin_path(module: Module, arch: str) -> Path:
    def build(path: Path) -> None:
        path.write_bytes(compile_module(module, arch).cubin)

    return cached(module.label, ".cubin", _ingredients(module, arch), build)


def resources(module: Module, arch: str) -> list[Resources]:
    """Each kernel's registers and spills, as the assembler reports them."""

    def build(path: Path) -> None:
        # From 12.9 on NVRTC has a cache, which would skip the assembler and with it the report.
        uncached = ["--no-cache"] if _toolchain()[0].getVersion() >= (12, 9) else []
        path.write_text(compile_module(module, arch, ["--ptxas-options=-v", *uncached]).log, "utf-8")

    log = cached(module.label, ".log", _ingredients(module, arch), build).read_text("utf-8")
    return [
        Resources(kernel, int(registers), int(stack), int(stores) + int(loads))
        for kernel, stack, stores, loads, registers in _USAGE.findall(log)
    ]
