"""A folder with an index of lines and the files of tensors that they name, kept under a limit of disk."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from harness.cases.saved import digest_of, encode_tensors
from harness.errors import UsageError, ZeroulpError, brief
from harness.ops.dtypes import Array

MAX_BYTES = 10**9
_HEADER_BYTES = 100  # at most, for a flat array with a short name
_FILE_NAME = re.compile(r"\w+\.safetensors")


class StoreFull(ZeroulpError):
    def __init__(self, max_bytes: int) -> None:
        super().__init__(f"over the limit of disk, {max_bytes:,} bytes")


def check_limit(max_bytes: object) -> None:
    if not isinstance(max_bytes, int | float) or not max_bytes > 0:
        raise UsageError(f"max_bytes={brief(max_bytes)} is out of range. Use a positive number.")


def file_name(arrays: Mapping[str, Array]) -> str:
    return f"{digest_of(arrays)}.safetensors"


class Store:
    """Any number of processes may add to one folder. Each entry is on disk, whole, as soon as it is added."""

    def __init__(self, index: Path, header: str, max_bytes: int) -> None:
        self.max_bytes, self._index = max_bytes, index
        self._lines: set[str] = set()
        self._index_bytes = self._tensor_bytes = 0
        self._files: set[str] = set()
        try:
            index.parent.mkdir(parents=True, exist_ok=True)
            with self._locked():
                if not index.exists():
                    self._append(header)
                for file in index.parent.glob("*.safetensors"):
                    self._count(file.name)
            first_line = index.read_text("utf-8", "replace").partition("\n")[0]
        except OSError as error:
            raise UsageError(f"Cannot write to {index.parent}: {error.strerror}.") from error
        if first_line != header:
            raise UsageError(f"{index} is not from a capture of this release. Use another folder.")

    def has_room(self, size: int) -> bool:
        """Other processes may have used more than this one knows, so `add` checks again."""
        return self._index_bytes + self._tensor_bytes + size <= self.max_bytes

    def check_room(self, size: int) -> None:
        if not self.has_room(size):
            raise StoreFull(self.max_bytes)

    def add(self, line: str, files: Mapping[str, Mapping[str, Array]]) -> bool:
        """A line, and the tensors that it names by `file_name`. False if it is there. Raises StoreFull or OSError."""
        with self._locked():
            self._read_new_lines()
            if line in self._lines:
                return False
            new = {name: encode_tensors(arrays) for name, arrays in files.items() if name not in self._files}
            self.check_room(len(line.encode()) + 1 + sum(map(len, new.values())))
            for name, data in new.items():
                self._write(name, data)
            self._append(line)
            self._read_new_lines()
        return True

    def add_file(self, line: str, name: str, arrays: dict[str, Array]) -> None:
        """As `add`, for a folder with one writer. It makes no copy in memory, which takes five times as long."""
        from safetensors import SafetensorError
        from safetensors.numpy import save_file

        self.check_room(len(line) + sum(array.nbytes + _HEADER_BYTES for array in arrays.values()))
        file = self._index.with_name(name)
        try:
            save_file(arrays, file)
        except SafetensorError as error:
            raise OSError(str(error)) from None
        shutil.copymode(self._index, file)  # it is private otherwise
        self._count(name)
        self.add_beyond_the_limit(line)

    def add_beyond_the_limit(self, line: str) -> None:
        """For a folder with one writer."""
        self._append(line)
        self._index_bytes = self._index.stat().st_size

    def remove(self, name: str) -> None:
        """For a folder with one writer."""
        file = self._index.with_name(name)
        self._tensor_bytes -= file.stat().st_size
        file.unlink()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with FileLock(self._index.with_name(".lock")):  # a new one each time, as a forked child cannot use its parent's
            yield

    def _read_new_lines(self) -> None:
        with self._index.open("rb") as file:
            file.seek(self._index_bytes)
            data = file.read()
        self._index_bytes += len(data)
        text = data.decode("utf-8", "replace")
        self._lines.update(text.splitlines())
        for name in _FILE_NAME.findall(text):
            self._count(name)

    def _count(self, name: str) -> None:
        if name not in self._files:
            with suppress(FileNotFoundError):
                self._tensor_bytes += self._index.with_name(name).stat().st_size
                self._files.add(name)

    def _write(self, name: str, data: bytes) -> None:
        scratch = self._index.with_name(".partial")  # one name, so that what a killed writer left is written over
        try:
            scratch.write_bytes(data)
            scratch.replace(scratch.with_name(name))
        finally:
            scratch.unlink(missing_ok=True)
        self._count(name)

    def _append(self, line: str) -> None:
        with self._index.open("ab") as file:
            file.write(line.encode() + b"\n")
