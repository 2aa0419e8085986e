"""Config lines as PaddleAPITest's parser takes them, and the way back from those to our cases.

That parser (tester/api_config/config_analyzer.py at 6fc9cce) knows no comments, no bare lists and no strides. So the
files that it reads hold plain calls, and a file beside them holds each line as we know it.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.cases.case import call_text, literal
from harness.cases.lines import read_line
from harness.cases.syntax import parse_call
from harness.errors import InvalidCall, UsageError
from harness.files import check_format, replacing, validated

FULL_LINES, FULL_LINES_FORMAT = "api_config_settings.json", 1

# What PaddleAPITest itself writes, in its old and its new spelling. Such a line stays as it is, letter for letter.
_NUMBERS = r"\[(?:\d+(?:, \d+)*)?\]"
_NEW_TENSOR = (
    rf'Tensor\(paddle\.Size\({_NUMBERS}\),"\w+"(?:,place=Place\([\w:]*\))?(?:,is_contiguous=\w+,strides={_NUMBERS})?\)'
)
_WORD = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|True|False|None|-?math\.inf"
_ITEM = rf'Tensor\({_NUMBERS},"\w+"\)|{_NEW_TENSOR}|{_WORD}|"[\w.]+"|(?:Dtype|VarType|type)\([\w.]+\)'
_ARGUMENT = rf"(?:\w+=)?(?:{_ITEM}|list\[(?:(?:{_ITEM}),)*\]|tuple\((?:(?:{_ITEM}),)*\))"
_THEIR_CALL = re.compile(rf"(paddle\.[\w.]+\((?:{_ARGUMENT}, )*(?:{_ARGUMENT})?\))\s*(?:#.*)?")


def _their_literal(value: Any) -> str:
    if isinstance(value, tuple):
        return f"list[{''.join(f'{item},' for item in value)}]"
    return "math.inf" if value == math.inf else literal(value)


def plain_line(config: str) -> str:
    """The call alone, in PaddleAPITest's spelling. A line that holds no call of ours stays as it is."""
    if match := _THEIR_CALL.fullmatch(config):
        return match[1]
    try:
        call = read_line(parse_call(config)[1]).call  # without the comment, whose file of tensors may be gone
    except (InvalidCall, ValueError, RecursionError, MemoryError):
        return config
    return call_text(call.made(placements=()), _their_literal) if call else config


def write_lines(folder: Path, files: Mapping[str, Sequence[str]], more: Mapping[str, Iterable[str]]) -> None:
    """`files` has config lines by file name. Those of `more` follow them unchanged."""
    plain = {config: plain_line(config) for config in set().union(*files.values())}
    full: dict[str, dict[str, list[str]]] = {}
    for name, configs in files.items():
        with replacing(folder / name) as file:
            file.writelines(f"{plain[config]}\n" for config in configs)
            file.writelines(f"{line}\n" for line in more.get(name, ()))
        changed = {plain[config] for config in configs if plain[config] != config}
        for config in configs:
            if plain[config] in changed:
                full.setdefault(name, {}).setdefault(plain[config], []).append(config)
    with replacing(folder / FULL_LINES) as file:
        json.dump({"format": FULL_LINES_FORMAT, "files": full}, file, indent=1)
        file.write("\n")


def with_full_lines(file: Path, text: str) -> str:
    """The text of a file that `write_lines` wrote, with its settings back in. Any other file's is unchanged."""
    beside = file.with_name(FULL_LINES)
    if not (file.match("api_config_*.txt") or file.name == "checkpoint.txt") or not beside.is_file():
        return text
    try:
        fields = json.loads(beside.read_text("utf-8-sig"))
        check_format(beside, fields, FULL_LINES_FORMAT)
        files = validated(dict[str, dict[str, list[str]]], fields.get("files"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{beside} is damaged ({error}). `zeroulp report` writes it again.") from None
    # Several cases may share one call. They come back in their order.
    full = {line: iter(configs) for line, configs in files.get(file.name, {}).items()}
    return "\n".join(next(full[line], line) if line in full else line for line in text.split("\n"))
