"""Reading a text file as people save it."""

import codecs
import re
from pathlib import Path

from harness.cases.saved import is_tensor_file
from harness.errors import UsageError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LINE_END = re.compile(r"\r+\n|\r")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:200]
    if head[1::2].count(0) > len(head) // 4 >= head[::2].count(0):
        return "utf-16-le"
    if head[::2].count(0) > len(head) // 4 >= head[1::2].count(0):
        return "utf-16-be"
    return "utf-8"


def decode(data: bytes) -> str:
    """Text with plain line ends. A byte that is not text becomes U+FFFD, so it costs only its own line."""
    text = data.decode(_encoding(data), errors="replace")
    # Joined files carry a mark at each seam, pasted text has no-break spaces, and DOS tools end with Ctrl-Z.
    return _LINE_END.sub("\n", text).replace("\ufeff", "").replace("\u00a0", " ").rstrip("\x1a")


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path) -> str:
    return decode(_read_bytes(path))


def read_config_lines(path: Path) -> str:
    """A damaged text file still has calls in it. A binary one would become thousands of invalid cases."""
    if is_tensor_file(path.name):
        raise UsageError(
            f"{path} holds tensors, not config lines. Name it in a case: `values: {path.name}` in a sweep, "
            f"or `# values={path.name}` after a config line."
        )
    data = _read_bytes(path)
    text = decode(data)
    is_wide_text = data.startswith(tuple(mark for mark, _ in _MARKS))
    garbled = (b"\0" in data and not is_wide_text) or text.count("\ufffd") > len(text) // 4
    if garbled and "Tensor(" not in text:
        raise UsageError(f"{path} is a binary file. Give a YAML sweep, or a text file with one call on each line.")
    return text
