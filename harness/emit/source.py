"""One CUDA file: the kernels, and only those declarations that they use."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.devices.modules import CUDA_DIR
from harness.errors import ZeroulpError

WIDTH = 120
OWN_NAME = "@"  # in the text of a declaration that has no name yet

_OWN_DIR = Path(__file__).parent / "cuda"
_ARITHMETIC = ("add", "sub", "mul", "divide", "fused", "square_root")
_OF_OUR_KERNELS = ("exp2_table.cuh", "torch_cpu_math.cuh", "log_tables.cuh", "torch_cpu_scalar_log.cuh")
_DECLARED = re.compile(r"(?:struct|using) (\w+)|(\w+)(?:\(|\[\d| = )")
_CREDIT = re.compile(r"// (Constants|The values are)")  # one that names no function is for the whole file
_INCLUDES = {"half": "cuda_fp16.h", "bfloat16": "cuda_bf16.h"}


class Missing(ZeroulpError):
    """Something without which no kernel can be written or shown to hold. The message says what."""


@cache
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", re.sub("//.*", "", text)))


class Declaration(NamedTuple):
    name: str
    text: str

    @property
    def words(self) -> frozenset[str]:
        return _words(self.text)

    @property
    def reals(self) -> set[str]:
        """The types that it computes in. Halves are widened to float."""
        return {real for real in ("float", "double") if any(word.endswith(real) for word in self.words)}

    @property
    def real(self) -> str:
        """The type that an overload is for: the last one in its head."""
        head = re.sub("//.*", "", self.text).partition("{")[0]
        return str(["", *re.findall(r"\b(?:float|double)\b", head)][-1])


def _declarations(path: Path) -> Iterator[Declaration]:
    """Each has the comment above it, and the lines of the file's own comment that credit its constants."""
    header, _, body = re.sub(r"(?m)^#.*", "", path.read_text("utf-8")).partition("\n\n")
    credits = [line for line in header.splitlines() if _CREDIT.match(line)]
    lines: list[str] = []
    for line in body.splitlines():
        lines = [*lines, line] if lines or line else []
        code = re.sub("//.*", "", "\n".join(lines)).strip()
        if code.endswith((";", "}")) and code.count("{") == code.count("}"):
            if found := _DECLARED.search(code):
                name = found[1] or found[2]
                own = (line for line in credits if name in line or not line.startswith("// Constants of"))
                text = "\n".join([*own, *lines])
                yield Declaration(name, text.replace("DEVICE ", "__device__ inline "))
            lines = []


@cache
def library() -> tuple[Declaration, ...]:
    """Each comes after those that it uses."""
    arithmetic = [each for each in _declarations(CUDA_DIR / "scalars.cuh") if each.name in _ARITHMETIC]
    basics = list(_declarations(_OWN_DIR / "basics.cuh"))
    early, late = ([each for each in basics if (each.name == "scaled_by") == is_late] for is_late in (False, True))
    borrowed = (each for file in _OF_OUR_KERNELS for each in _declarations(CUDA_DIR / file))
    return *early[:1], *arithmetic, *early[1:], *borrowed, *late, *_declarations(_OWN_DIR / "functions.cuh")


def comment(text: str) -> str:
    return "\n".join(textwrap.wrap(text, WIDTH, initial_indent="// ", subsequent_indent="// "))


def _wrapped(line: str, indent: int) -> Iterator[str]:
    """Breaks a long line after the outermost of the commas or braces that let its first part fit."""
    margin = indent
    while margin + len(line) > WIDTH and "//" not in line:
        if lambda_ := re.fullmatch(r"(const auto \w+ = \[&\]\([^()]*\) \{) (return .*;) \};", line):
            yield from (" " * margin + lambda_[1], *_wrapped(lambda_[2], indent + 2))
            line = "};"
            break
        places = [found.end() for found in re.finditer(r"(,|\{| \?| :) ", line[: WIDTH - margin])]
        if not places:
            break
        late = [place for place in places if place > places[-1] // 2]
        place = min(reversed(late), key=lambda at: sum(map(line[:at].count, "({")) - sum(map(line[:at].count, ")}")))
        yield " " * margin + line[:place].rstrip()
        line, margin = line[place:], indent + 4
    yield " " * margin + line


def laid_out(text: str) -> str:
    """Indented by its braces, without empty lines."""
    lines, depth = list[str](), 0
    for line in filter(None, map(str.strip, text.splitlines())):
        lines += _wrapped(line, 2 * (depth - line.startswith("}")))
        depth += line.count("{") - line.count("}")
    return "\n".join(lines)


class Source:
    """Collects generated declarations. Equal ones share a name."""

    def __init__(self) -> None:
        self._by_text: dict[tuple[str, str], Declaration] = {}
        self._taken = {each.name for each in library()}

    def declare(self, name: str, text: str) -> str:
        """Gives the name that it got."""
        if (name, text) not in self._by_text:
            own = unique(name, self._taken)
            self._by_text[name, text] = Declaration(own, laid_out(text.replace(OWN_NAME, own)))
        return self._by_text[name, text].name

    def _needed_by(self, kernels: Iterable[str]) -> list[Declaration]:
        """Of a function's overloads, only those for the types that its users compute in."""
        every, by_name = [*library(), *self._by_text.values()], dict[str, list[Declaration]]()
        for each in every:
            by_name.setdefault(each.name, []).append(each)
        chosen, waiting = set[tuple[Declaration, str]](), [(name, "") for name in kernels]
        while waiting:
            name, real = waiting.pop()
            is_overloaded = len(by_name[name]) > 1
            for each in by_name[name]:
                if (each, real) not in chosen and not (is_overloaded and each.real not in ("", real)):
                    chosen.add((each, real))
                    reals = each.reals | ({real} if "template" in each.words else set())
                    waiting += [(word, own) for word in each.words & by_name.keys() - {name} for own in reals or [""]]
        needed = {each for each, _ in chosen}
        return [each for each in every if each in needed]

    def text(self, header: str, kernels: list[str]) -> str:
        places = {name: place for place, name in enumerate(kernels)}  # the kernels come last, in this order
        declarations = sorted(self._needed_by(kernels), key=lambda each: places.get(each.name, -1))
        body, was_short = "", False
        for each in declarations:
            is_short = "\n" not in each.text
            body += ("\n" if is_short and was_short else "\n\n") + each.text
            was_short = is_short
        includes = [f"\n#include <{file}>" for word, file in _INCLUDES.items() if re.search(rf"\b__\w*{word}", body)]
        return f"{header}{''.join(includes)}{body}\n"


def unique(name: str, taken: set[str]) -> str:
    """The name, or it with a number. It is taken from then on."""
    own, number = name, 1
    while own in taken:
        number += 1
        own = f"{name}_{number}"
    taken.add(own)
    return own
