"""nvcc's options, as far as they change what a kernel computes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import UsageError, brief

_SWITCHES = {"fmad": "fuse", "ftz": "flush", "prec-div": "exact_divide", "prec-sqrt": "exact_root"}
_LONG_NAMES = {"define-macro": "D", "undefine-macro": "U", "include-path": "I"}
_TAKE_A_VALUE = {
    *_SWITCHES,
    *_LONG_NAMES,
    "D",
    "U",
    "I",
    "std",
    "arch",
    "gencode",
    "maxrregcount",
    "Xptxas",
    "Xcompiler",
}
# These change no result. The architecture is that of the card, and sm_90 on the host.
_IGNORED = re.compile(
    r"O\d|g|w|(generate-line-info|lineinfo|restrict|expt-.*|extended-lambda|extra-device-vectorization)"
    r"|(arch|gpu-architecture|gencode|maxrregcount|Xptxas|Xcompiler|ptxas-options)=.*"
)


@dataclass(frozen=True)
class Options:
    preprocessor: tuple[str, ...] = ()
    standard: str = "c++17"
    fast_math: bool = False
    fuse: bool = True
    flush: bool = False
    exact_divide: bool = True
    exact_root: bool = True

    @property
    def for_nvrtc(self) -> list[str]:
        """Only what departs from the defaults: a --prec-div after --use_fast_math could change its division."""
        implied = _FAST_MATH if self.fast_math else Options()
        options = [f"--std={self.standard}", "--use_fast_math"] if self.fast_math else [f"--std={self.standard}"]
        for name, field in _SWITCHES.items():
            if getattr(self, field) != getattr(implied, field):
                options.append(f"--{name}={str(getattr(self, field)).lower()}")
        return options


_FAST_MATH = Options(fast_math=True, flush=True, exact_divide=False, exact_root=False)


def _joined(words: Sequence[str]) -> list[str]:
    """Without dashes, and with each value after its option's `=`."""
    if isinstance(words, str) or not all(isinstance(word, str) for word in words):
        raise UsageError(f'options={brief(words)} must be a list of strings, such as ["--use_fast_math"].')
    joined, rest = [], iter(words)
    for word in rest:
        if not word.startswith("-"):
            raise UsageError(f"The option {brief(word)} does not start with a dash.")
        name = word.lstrip("-")
        joined.append(f"{name}={next(rest, '')}" if name in _TAKE_A_VALUE else name)
    return joined


def parse_options(words: Sequence[str], folder: Path) -> Options:
    """A relative -I that the current folder lacks is looked for in `folder`."""
    joined = _joined(words)
    options = _FAST_MATH if {"use_fast_math", "use-fast-math"} & set(joined) else Options()
    for word in joined:
        name, _, value = word.partition("=")
        if name in _LONG_NAMES:
            word = _LONG_NAMES[name] + value
        if name in _SWITCHES and value in ("true", "false"):
            options = replace(options, **{_SWITCHES[name]: value == "true"})  # type: ignore[arg-type]
        elif name == "std" and value in ("c++11", "c++14", "c++17", "c++20"):
            options = replace(options, standard=max(value, "c++17"))
        elif match := re.fullmatch(r"([DUI])=?(.+)", word, re.DOTALL):
            letter, text = match.groups()
            if letter == "I":
                text = str((Path(text) if Path(text).is_dir() else folder / text).resolve())
            options = replace(options, preprocessor=(*options.preprocessor, f"-{letter}{text}"))
        elif name not in ("use_fast_math", "use-fast-math") and not _IGNORED.fullmatch(word):
            raise UsageError(
                f"The option {brief(word)} is not known. Use -D, -U, -I, --std=c++17 or c++20, --use_fast_math, "
                "or one of --fmad, --ftz, --prec-div and --prec-sqrt with =true or =false."
            )
    return options
