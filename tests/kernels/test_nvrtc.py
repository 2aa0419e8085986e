"""NVRTC needs no GPU, so it can show here that every kernel compiles for one."""

import re

import pytest

from harness.devices.modules import CUDA_DIR, Module, signatures
from harness.devices.nvrtc import compile_module, resources
from harness.kernels.variants import all_modules

pytest.importorskip("cupy")

ARITHMETIC = re.compile(r"\b(?:add|sub|mul|fma|mad|div|rcp|ex2|lg2)(?:\.\w+)*\.f(?:32|64)\b")
TORCH_CPU = [
    module for module in all_modules() if module.file.startswith(("compatible", "torch_cpu")) and not module.torch_cuda
]


def test_the_list_of_modules_has_every_source_file():
    assert {module.file for module in all_modules()} == {path.name for path in CUDA_DIR.glob("*.cu")}


@pytest.mark.slow
@pytest.mark.parametrize("module", list(all_modules()), ids=lambda module: module.label)
def test_every_kernel_compiles_for_sm_90_without_spills(module):
    spills = {usage.kernel: usage.spill_bytes for usage in resources(module, "sm_90")}

    assert spills == dict.fromkeys(signatures(module), 0)


def instructions(module, fmad):
    return ARITHMETIC.findall(compile_module(module, "compute_90", [f"--fmad={fmad}"]).ptx)


@pytest.mark.slow
@pytest.mark.parametrize("module", TORCH_CPU, ids=lambda module: module.label)
def test_torch_cpu_kernels_leave_the_compiler_nothing_to_fuse(module):
    fusing = instructions(module, "true")

    assert fusing and fusing == instructions(module, "false")
    assert all(re.fullmatch(r"\w+\.rn\.f\d+", instruction) for instruction in fusing)  # no approx, no ftz


def test_a_kernel_with_plain_operators_would_be_caught(tmp_path):
    source = tmp_path / "plain.cu"
    source.write_text('#include "scalars.cuh"\nKERNEL plain(T* x) { x[0] = x[1] * x[2] + x[3]; }')
    module = Module(str(source), "float32")

    assert instructions(module, "true") != instructions(module, "false")
