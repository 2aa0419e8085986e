"""Reading a text file as people save it."""

import re
from pathlib import Path

from charset_normalizer import from_path

from harness.cases.saved import is_tensor_file
from harness.errors import UsageError

# Left free, the library reads a damaged UTF-8 file as some other code page.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "cp1252"]
_NOT_TEXT = "is a binary file, or damaged. Give text in UTF-8, UTF-16, UTF-32 or Windows-1252."


def read_text(path: Path) -> str:
    """Text with plain line ends."""
    try:
        text = from_path(path, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if text is None:
        raise UsageError(f"{path} {_NOT_TEXT}")
    # Joined files carry a mark at each seam, pasted text has no-break spaces, and DOS tools end with Ctrl-Z.
    return re.sub(r"\r+\n|\r", "\n", str(text)).replace("\ufeff", "").replace("\u00a0", " ").rstrip("\x1a")


def read_config_lines(path: Path) -> str:
    """A damaged text file still has calls in it. A binary one would become thousands of invalid cases."""
    if is_tensor_file(path.name):
        raise UsageError(
            f"{path} holds tensors, not config lines. Name it in a case: `values: {path.name}` in a sweep, "
            f"or `# values={path.name}` after a config line."
        )
    text = read_text(path)
    if "Tensor(" not in text and re.search(r"[^\t\n -~]", re.sub("#.*", "", text)):
        raise UsageError(f"{path} {_NOT_TEXT}")
    return text
