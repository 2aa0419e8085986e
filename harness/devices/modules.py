"""One build of one of our CUDA files, and the signatures of its kernels."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.errors import LaunchError
from harness.ops.dtypes import accumulator

CUDA_DIR = Path(__file__).parents[1] / "kernels" / "cuda"

C_TYPES = {"float16": "__half", "bfloat16": "__nv_bfloat16", "float32": "float", "float64": "double", "int64": "Index"}
_KERNEL = re.compile(r"^(?:BLOCK_)?KERNEL\s+(\w+)\(([^)]*)\)", re.MULTILINE)
_PARAMETER = re.compile(r"(OPTIONAL\s+)?(const\s+)?(\w+)(\*)?\s+(\w+)")


class Module(NamedTuple):
    """One build of one .cu file."""

    file: str  # a name in CUDA_DIR, or the absolute path of another source
    dtype: str
    columns: bool = False  # slices are strided: see team.cuh
    torch_cuda: bool = False  # the rules of PyTorch's CUDA build, not its CPU build
    source_dtype: str | None = None  # the input's dtype, where it is not `dtype`

    @property
    def path(self) -> Path:
        return CUDA_DIR / self.file

    @property
    def defines(self) -> list[str]:
        return [
            f"-DSTORAGE={C_TYPES[self.dtype]}",
            f"-DSOURCE={C_TYPES[self.source_dtype or self.dtype]}",
            f"-DCOLUMNS={int(self.columns)}",
            f"-DTORCH_CUDA={int(self.torch_cuda)}",
        ]

    @property
    def label(self) -> str:
        dtypes = f"{self.source_dtype}-to-{self.dtype}" if self.source_dtype else self.dtype
        return "-".join([self.path.stem, dtypes, *["columns"] * self.columns, *["cuda"] * self.torch_cuda])


class Parameter(NamedTuple):
    c_type: str
    dtype: str
    pointer: bool
    optional: bool


Signature = dict[str, Parameter]


@cache
def signatures(module: Module) -> dict[str, Signature]:
    """Each kernel's parameters, read from its source. CUDA itself checks none of them at a launch."""
    dtypes = {
        "T": module.dtype,
        "In": module.source_dtype or module.dtype,
        "Acc": accumulator(module.dtype),
        "Index": "int64",
        "int": "int32",
        "double": "float64",
    }

    def parameter(text: str) -> tuple[str, Parameter]:
        match = _PARAMETER.fullmatch(text.strip())
        if match is None or match[3] not in dtypes:
            raise LaunchError(f"{module.file}: cannot read the parameter {text.strip()!r}.")
        optional, const, base, star, name = match.groups("")
        return name, Parameter(const + base + star, dtypes[base], bool(star), bool(optional))

    return {
        name: dict(map(parameter, parameters.split(",")))
        for name, parameters in _KERNEL.findall(module.path.read_text("utf-8"))
    }


@cache
def header_text() -> str:
    """Everything that a .cu file may include, for cache keys."""
    return "".join(path.read_text("utf-8") for path in sorted(CUDA_DIR.glob("*.cuh")))
