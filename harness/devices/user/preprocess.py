"""Expands a .cu file's macros and its own headers. The headers of CUDA, C++ and PyTorch are taken as empty."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness.devices.compiler import HEADER_DIR, find_compiler
from harness.devices.user.options import Options
from harness.devices.user.tokens import Token, tokenised
from harness.errors import UsageError

TOOLKIT_DIR = HEADER_DIR / "toolkit"
HOST_ARCH = 90

_INSTALLED = re.compile(
    r"(torch|ATen|c10|THC?|pybind11|cub|thrust|cuda|nv|nvtx3|cooperative_groups|sys)/.*|\w+"
    r"|(cuda|cublas|cudnn|curand|cusparse|cufft|nccl|nvToolsExt|device_|driver_|vector_|math_|sm_|std)\w*\.h"
    r"|(cooperative_groups|mma|math|float|limits|assert|string|time|unistd|omp|mpi|Python)\.h"
)


class Preprocessed(NamedTuple):
    tokens: list[Token]
    files: list[Path]  # the source and the headers that were read
    empty_headers: list[str]


def _run(path: Path, arguments: list[str]) -> str:
    done = find_compiler().attempt(["-x", "c++", "-nostdinc", "-w", *arguments, str(path)])
    if done.returncode:
        raise UsageError(f"{path.name} cannot be preprocessed:\n{done.stderr[-2000:]}")
    return done.stdout


def _dependencies(rule: str) -> list[str]:
    words = re.findall(r"(?:\\.|\S)+", rule.replace("\\\n", " ").partition(":")[2])
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def _refuse_missing_own_header(header: str, files: list[Path]) -> None:
    """One that is in angle brackets is taken to be installed elsewhere. One in quotes could change the kernel."""
    directive = re.compile(rf'^\s*#\s*include\s*"{re.escape(header)}"')
    for file in files:
        for number, line in enumerate(file.read_text("utf-8", "replace").splitlines(), 1):
            if directive.match(line):
                raise UsageError(
                    f"{file.name}:{number}: the header {header} was not found. "
                    'Name its folder with options=["-I", folder].'
                )


def preprocessed(path: Path, options: Options, arch: int = HOST_ARCH) -> Preprocessed:
    predefined = TOOLKIT_DIR / "predefined.h"
    arguments = [f"-std={options.standard}", f"-D__CUDA_ARCH__={arch}0", "-include", str(predefined)]
    with tempfile.TemporaryDirectory() as empties:
        arguments += [*options.preprocessor, f"-I{TOOLKIT_DIR / 'provided'}", f"-I{empties}"]
        # Every folder that is searched has an absolute path, so a relative name is that of a missing header.
        named = list(dict.fromkeys(_dependencies(_run(path, [*arguments, "-M", "-MG", "-MT", "source"]))))
        files = [Path(name) for name in named if Path(name).is_absolute() and Path(name).is_file()]
        missing = [name for name in named if Path(name) not in files]
        for header in missing:
            if not _INSTALLED.fullmatch(header):
                _refuse_missing_own_header(header, files)
            empty = Path(empties, header).resolve()
            if empty.is_relative_to(Path(empties).resolve()) and not any(o.startswith(f"{header}/") for o in missing):
                empty.parent.mkdir(parents=True, exist_ok=True)
                empty.touch()
        text = _run(path, [*arguments, "-E"])
    own = {file.resolve() for file in files if not file.is_relative_to(TOOLKIT_DIR)}
    return Preprocessed(tokenised(text), sorted(own), missing)
