"""One kernel of a .cu file, with only the text that it needs."""

import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from harness.devices.user.declarations import Catalogue, Declaration, leaves, outline, split
from harness.devices.user.options import Options
from harness.devices.user.preprocess import HOST_ARCH, preprocessed
from harness.devices.user.tokens import Token
from harness.errors import UsageError, brief, suggest

_KERNEL_NAME = re.compile(
    r"(?P<scope>(?:::)?(?:\w+::)*)(?P<base>\w+)\s*(?P<template><[^;{}#\"]*>)?\s*(?:\((?P<first>[^;{}#\"]*)\))?",
    re.ASCII,
)
# The standard library's headers that device code may use, by a name that shows that it does.
_STANDARD_HEADERS = {
    "algorithm": {"max", "min", "clamp"},
    "array": {"array"},
    "functional": {"plus", "minus", "multiplies", "less", "greater"},
    "tuple": {"tuple", "tie", "make_tuple", "apply"},
}


def _contents(files: list[Path]) -> list[bytes]:
    with suppress(OSError):
        return [file.read_bytes() for file in files]
    return []


class CudaFile:
    """A .cu file as it was read. Its kernels share this."""

    def __init__(self, path: Path, options: Options, arch: int) -> None:
        tokens, self.files, self.empty_headers = preprocessed(path, options, arch)
        self.catalogue, self._contents = Catalogue(split(tokens)), _contents(self.files)

    def is_current(self) -> bool:
        """By the contents themselves: a file's time can miss an edit that follows a read at once."""
        return self._contents == _contents(self.files)

    def needed_by(self, *names: str) -> list[Token]:
        return _with_limits_qualified(self.catalogue.needed_by(set(re.findall(r"\w+", " ".join(names)))))


_files: dict[tuple[Path, Options, int], CudaFile] = {}


class KernelSource(NamedTuple):
    path: Path
    name: str  # as C++ spells it, template arguments included
    options: Options
    expression: str  # its address, in C++
    declared: list[str]  # where and how the file declares that name
    tokens: list[Token]
    parameter_names: list[str]  # for messages only. The types come from the compiler
    file: CudaFile

    @property
    def label(self) -> str:
        """For the names of cached files."""
        return re.sub(r"\W+", "-", self.name).strip("-")[:60]

    @property
    def uses_cub(self) -> bool:
        """Or one of the two operators that libcu++ has for it."""
        texts = [token.text for token in self.tokens]
        pairs = set(zip(texts, texts[2:], strict=False))
        return "cub" in texts or not pairs.isdisjoint({("cuda", "maximum"), ("cuda", "minimum")})

    @property
    def standard_headers(self) -> list[str]:
        texts = [token.text for token in self.tokens]
        used = {name for space, name in zip(texts, texts[2:], strict=False) if space == "std"}
        return [header for header, names in _STANDARD_HEADERS.items() if names & used]


def _declared(kernel: Declaration) -> str:
    end = next(position for position in outline(kernel.tokens) if kernel.tokens[position].text in ("{", ";"))
    text = "".join(" " * token.spaced + token.text for token in kernel.tokens[:end])
    return f"{kernel.tokens[0].place}: {textwrap.shorten(text, 200, placeholder=' ...')}"


def _kernels_named(path: Path, base: str, declarations: Sequence[Declaration]) -> list[tuple[str, Declaration]]:
    kernels = [(scope, d) for scope, d in leaves(declarations) if d.is_function and "__global__" in d.words]
    if not kernels:
        raise UsageError(f"{path.name} has no __global__ function.")
    named = [(scope, kernel) for scope, kernel in kernels if kernel.head[-1] == base]
    if not named:
        choices = dict.fromkeys(kernel.head[-1] for _, kernel in kernels)
        raise UsageError(f"{path.name} has no kernel {base}. {suggest(base, choices)}")
    return named


def _with_limits_qualified(tokens: list[Token]) -> list[Token]:
    """One of std and cuda::std is made from the other, so after `using namespace` a bare name would find both."""
    text = " ".join(token.text for token in tokens)
    spaces = re.findall(r"using namespace (?::: )?((?:cuda :: )?std) ;", text)
    if not spaces or re.search(r"(struct|class|using[\w :]*) numeric_limits", text):
        return tokens
    qualified = tokens[:1]
    for before, token in pairwise(tokens):
        is_bare = token.text == "numeric_limits" and before.text != "::"
        qualified += [token.saying(f"::{spaces[-1]}::"), token] if is_bare else [token]
    return qualified


def kernel_source(path: Path, name: str, options: Options, arch: int = HOST_ARCH) -> KernelSource:
    parts = _KERNEL_NAME.fullmatch(name)
    if parts is None:
        raise UsageError(f'{brief(name)} is not the name of a kernel. Use one such as "softmax" or "softmax<float>".')
    file = _files.get((path, options, arch))
    if file is None or not file.is_current():
        file = _files[path, options, arch] = CudaFile(path, options, arch)
    scopes, kernels = zip(*_kernels_named(path, parts["base"], file.catalogue.declarations), strict=True)
    if not parts["template"] and all("template" in kernel.head for kernel in kernels):
        place, base = kernels[0].tokens[0].place, parts["base"]
        raise UsageError(f'{place}: {base} is a template. Give its arguments, as in "{base}<float>".')
    scope = parts["scope"] or (scopes[0] if len(set(scopes)) == 1 else "")
    expression = f"&{scope}{parts['base']}{parts['template'] or ''}"
    if parts["first"] is not None:
        expression = f"zeroulp::Overload<{parts['first']}>::of({expression})"
    spellings = {tuple(kernel.parameter_names()) for kernel in kernels if kernel.tokens[-1].text == "}"}
    names = list(spellings.pop()) if len(spellings) == 1 else []
    declared = [_declared(kernel) for kernel in kernels]
    return KernelSource(path, name, options, expression, declared, file.needed_by(name), names, file)
