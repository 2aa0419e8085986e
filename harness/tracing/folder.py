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
        self.store = Store(path / "cases.txt", f"{CAPTURE_HEADER}{CAPTURE_FORMAT}", max_bytes)

    def add(self, call: Call, arrays: Mapping[str, Array]) -> bool:
        """False for a call that is there already, with the same values. Raises InvalidCall, StoreFull or OSError."""
        call, name = checked_manner(call), file_name(arrays)
        if rejection := read_line(config_line(call), "its line").rejection:
            raise InvalidCall(rejection.message)
        return self.store.add(config_line(call, Variation(values=name)), {name: arrays})

    def remark(self, text: str) -> None:
        with suppress(OSError, StoreFull):
            self.store.add(f"# {' '.join(text.split())}", {})
