"""A folder of captured calls: cases.txt has a config line for each, and names the file of its tensors."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.cases.case import Variation, checked_manner, config_line
from harness.cases.lines import CAPTURE_FORMAT, CAPTURE_HEADER, read_line
from harness.errors import InvalidCall
from harness.ops import Call
from harness.ops.dtypes import Array
from harness.tracing.store import Store, StoreFull, file_name


class CaptureFolder:
    """Adds to what an earlier capture left there."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        self._path = path
        self.store = Store(path / "cases.txt", f"{CAPTURE_HEADER}{CAPTURE_FORMAT}", max_bytes)

    def add(self, call: Call, arrays: Mapping[str, Array]) -> bool:
        """False for a call that is there already, with the same values. Raises InvalidCall, StoreFull or OSError."""
        return self._add(call, arrays)[0]

    def add_case(self, call: Call, arrays: Mapping[str, Array]) -> str:
        """As `add`, but gives the case's id."""
        return read_line(self._add(call, arrays)[1], folder=self._path).id

    def _add(self, call: Call, arrays: Mapping[str, Array]) -> tuple[bool, str]:
        call, name = checked_manner(call), file_name(arrays)
        if rejection := read_line(config_line(call), "its line").rejection:
            raise InvalidCall(rejection.message)
        line = config_line(call, Variation(values=name))
        return self.store.add(line, {name: arrays}), line

    def remark(self, text: str) -> None:
        with suppress(OSError, StoreFull):
            self.store.add(f"# {' '.join(text.split())}", {})
