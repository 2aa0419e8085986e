"""A folder of captured calls: cases.txt has a config line for each, and names the file of its tensors."""

from collections.abc import Mapping
from pathlib import Path

from harness.cases.case import Variation, config_line
from harness.cases.lines import CAPTURE_FORMAT, CAPTURE_HEADER
from harness.cases.saved import digest_of, write_tensors
from harness.errors import UsageError
from harness.ops import Call
from harness.ops.dtypes import Array

_HEADER = f"{CAPTURE_HEADER}{CAPTURE_FORMAT}"


class CaptureFolder:
    """Adds to what an earlier capture left there. Each call is on disk, whole, as soon as it is added."""

    def __init__(self, path: Path) -> None:
        self.path, self._index = path, path / "cases.txt"
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not self._index.exists():
                self._append(_HEADER)
            header, *lines = self._index.read_text("utf-8", "replace").splitlines() or [""]
            self.bytes = sum(file.stat().st_size for file in (self._index, *path.glob("*.safetensors")))
        except OSError as error:
            raise UsageError(f"Cannot capture into {path}: {error.strerror}.") from error
        if header != _HEADER:
            raise UsageError(f"{self._index} is not from a capture of this release. Use another folder.")
        self._lines = set(lines)

    def _append(self, line: str) -> None:
        with self._index.open("a", encoding="utf-8") as file:
            file.write(line + "\n")

    def add(self, call: Call, arrays: Mapping[str, Array]) -> bool:
        """False for a call that is there already, with the same values. Raises OSError."""
        file = self.path / f"{digest_of(arrays)}.safetensors"
        line = config_line(call, Variation(values=file.name))
        if line in self._lines:
            return False
        if not file.exists():
            scratch = file.with_name(f".{file.name}.partial")
            try:
                write_tensors(scratch, arrays)
                scratch.replace(file)
            finally:
                scratch.unlink(missing_ok=True)
            self.bytes += file.stat().st_size
        self._append(line)
        self._lines.add(line)
        self.bytes += len(line) + 1
        return True

    def remark(self, text: str) -> None:
        self._append(f"# {' '.join(text.split())}")
