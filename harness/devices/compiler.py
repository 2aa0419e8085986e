"""The system's C++ compiler, set up to build CUDA source for the host."""

import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.devices.cache import cached
from harness.errors import UsageError

HEADER_DIR = Path(__file__).with_name("headers")
_INSTALL = (
    "Install one (Debian or Ubuntu: apt install g++; Fedora: dnf install gcc-c++; "
    "macOS: xcode-select --install), or set CXX to yours."
)
_FLAGS = [
    "-std=c++17",
    "-O2",
    "-ftree-vectorize",
    "-fPIC",
    "-shared",
    "-fvisibility=hidden",
    "-fno-exceptions",
    "-fno-strict-aliasing",  # packs are read through cast pointers, as in any CUDA kernel
    "-ffp-contract=off",
    # These two drop errno and the floating-point status flags, which CUDA lacks. No value changes.
    "-fno-math-errno",
    "-fno-trapping-math",
]
# Shadow stacks and fortified jumps take a switch of fibers for an attack.
_X86_FLAGS = ["-march=native", "-fcf-protection=none", "-U_FORTIFY_SOURCE"]


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str
    macros: str  # what the compiler predefines: its release, and what -march=native found

    @property
    def is_clang(self) -> bool:
        return "#define __clang__ " in self.macros

    @property
    def ingredients(self) -> list[str]:
        """What the cache key of everything that it builds must hold."""
        return [*self.command, self.macros, runtime_text()]

    def attempt(self, arguments: Sequence[str], source: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.command, *arguments],
            input=source,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            env=os.environ | {"LC_ALL": "C"},  # its messages are read
            check=False,
        )

    def run(self, source: str, arguments: Sequence[str]) -> str:
        done = self.attempt([f"-I{HEADER_DIR}", "-x", "c++", "-", *arguments], source)
        if done.returncode:
            raise UsageError(f"{self.command[0]} could not build a kernel:\n{done.stderr[-3000:]}")
        return done.stdout

    def build(self, label: str, suffix: str, source: str, arguments: Sequence[str] = (), includes: str = "") -> Path:
        """A file in the kernel cache. `includes` is the text of what the source includes from outside HEADER_DIR."""
        ingredients = [source, includes, *arguments, *self.ingredients]
        return cached(label, suffix, ingredients, lambda path: self.run(source, [*arguments, "-o", str(path)]))


@cache
def find_compiler() -> Compiler:
    chosen = shlex.split(os.environ.get("CXX", "")) or [*filter(shutil.which, ("c++", "g++", "clang++"))][:1]
    if not chosen or not shutil.which(chosen[0]):
        missing = f"CXX names {chosen[0]}, which was not found" if chosen else "none was found"
        raise UsageError(f"Running the kernels without a GPU needs a C++ compiler, and {missing}. {_INSTALL}")
    command = (*chosen, *_FLAGS, *(_X86_FLAGS if platform.machine() == "x86_64" else []))
    macros = Compiler(command, "", "").run("", ["-dM", "-E"])
    version = next((line.split('"')[1] for line in macros.splitlines() if " __VERSION__ " in line), "")
    return Compiler(command, f"{Path(chosen[0]).name} {version}", "\n".join(sorted(macros.splitlines())))


@cache
def runtime_text() -> str:
    """Every file in HEADER_DIR, for cache keys."""
    return "".join(path.read_text("utf-8") for path in sorted(HEADER_DIR.rglob("*")) if path.is_file())
