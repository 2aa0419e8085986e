"""Preprocessed C++ as tokens that remember their file and line."""

import codecs
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import UsageError

_TOKEN = re.compile(
    r"""(?P<space>\s*)(?P<text>
        ^\#.*                                                  # a line marker or a pragma
      | (?:u8|[uUL])?R"(?P<tag>[^(\s]*)\((?s:.*?)\)(?P=tag)"
      | (?:u8|[uUL])?(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')
      | \.?\d(?:[eEpP][+-]|'\w|[\w.])*
      | [\w$]+
      | :: | -> | [-+*/%^&|=!]= | \S
    )""",
    re.VERBOSE | re.MULTILINE,
)
_LINE_MARKER = re.compile(r'# (\d+) "(.*)"[ \d]*')
BRACKETS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    text: str
    file: str
    line: int
    spaced: bool = True  # `>` `>` and `>>` differ

    @property
    def place(self) -> str:
        return f"{Path(self.file).name}:{self.line}"

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier()

    def saying(self, text: str) -> "Token":
        """Other text, at the same place."""
        return Token(f"{text} ", self.file, self.line)


def tokenised(text: str) -> list[Token]:
    tokens, file, line = [], "", 1
    for match in _TOKEN.finditer(text):
        line += match["space"].count("\n")
        if marker := _LINE_MARKER.fullmatch(match["text"]):
            # Compilers write a file's name as a C string, some with octal escapes.
            file, line = os.fsdecode(codecs.escape_decode(os.fsencode(marker[2]))[0]), int(marker[1]) - 1
        else:
            tokens.append(Token(match["text"], file, line, bool(match["space"])))
            line += match["text"].count("\n")
    return tokens


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def rendered(tokens: Iterable[Token]) -> str:
    """Text in which every token is at its own file and line, for the compiler's messages and line tables."""
    pieces, file, line = [], "", 0
    for token in tokens:
        if token.file == file and line <= token.line < line + 8 and not token.text.startswith("#"):
            pieces.append("\n" * (token.line - line) or " " * token.spaced)
        else:
            pieces.append(f"\n#line {token.line} {quoted(token.file)}\n")
        pieces.append(token.text)
        file, line = "" if token.text.startswith("#") else token.file, token.line + token.text.count("\n")
    return "".join(pieces) + "\n"


def closing(tokens: Sequence[Token], opening: int) -> int:
    """The position of the bracket that closes the one at `opening`."""
    opener, depth = tokens[opening].text, 0
    for position in range(opening, len(tokens)):
        depth += (tokens[position].text == opener) - (tokens[position].text == BRACKETS[opener])
        if not depth:
            return position
    raise UsageError(f"{tokens[opening].place}: this {opener} is never closed.")


def closing_angle(tokens: Sequence[Token], opening: int) -> int:
    """The same for a template's `<`. Gives `opening` itself if that was a comparison."""
    position, depth = opening, 0
    while position < len(tokens) and tokens[position].text not in (";", ")", "}"):
        text = tokens[position].text
        if text in BRACKETS:
            position = closing(tokens, position)
        elif text == "<" and tokens[position - 1].is_name and tokens[position + 1].text not in ("<", "="):
            depth += 1
        elif text == ">" and (depth := depth - 1) == 0:
            return position
        position += 1
    return opening
