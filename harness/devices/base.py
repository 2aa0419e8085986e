"""What both devices share: the check of a launch against its kernel, and poisoned outputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

from harness.devices.modules import Module, Signature, signatures
from harness.errors import LaunchError
from harness.ops.dtypes import NUMPY, Array

DeviceArray: TypeAlias = Any  # a NumPy array on the host, a CuPy array on a GPU

# In every dtype this is a huge negative number. A NaN would pass wherever the reference is NaN.
POISON_BYTE = 0xFB
MAX_THREADS, MAX_BLOCK, MAX_GRID = 1024, (1024, 1024, 64), (2**31 - 1, 65535, 65535)
_INTEGER_LIMITS = {"int32": 2**31, "int64": 2**63}
_poisoning = ContextVar("poisoning", default=False)


class Geometry(NamedTuple):
    grid: tuple[int, int]
    block: tuple[int, int]


@contextmanager
def poisoned_outputs() -> Iterator[None]:
    """Fill every new buffer with poison, so that an element which no kernel writes cannot pass."""
    token = _poisoning.set(True)
    try:
        yield
    finally:
        _poisoning.reset(token)


class Device(ABC):
    name: str
    xp: Any  # numpy or cupy, for allocating, copying and checking labels; never for computing a result

    @abstractmethod
    def address(self, array: DeviceArray) -> int: ...

    @abstractmethod
    def from_host(self, array: Array) -> DeviceArray: ...

    @abstractmethod
    def to_host(self, array: DeviceArray) -> Array: ...

    @abstractmethod
    def _run(self, module: Module, kernel: str, geometry: Geometry, values: Sequence[int | float]) -> None:
        """Launch with checked values, in the signature's order and with pointers as addresses."""

    def empty(self, shape: int | tuple[int, ...], dtype: str) -> DeviceArray:
        array = self.xp.empty(shape, NUMPY[dtype])
        return self._filled(array, POISON_BYTE) if _poisoning.get() else array

    def zeros(self, shape: int | tuple[int, ...], dtype: str) -> DeviceArray:
        return self._filled(self.xp.empty(shape, NUMPY[dtype]), 0)

    @abstractmethod
    def _filled(self, array: DeviceArray, byte: int) -> DeviceArray: ...

    def contiguous(self, array: DeviceArray) -> DeviceArray:
        array = self.xp.asarray(array)
        return array if array.flags.c_contiguous else array.copy(order="C")

    def launch(self, module: Module, kernel: str, geometry: Geometry, **arguments: Any) -> None:
        parameters = signatures(module).get(kernel)
        if parameters is None:
            raise LaunchError(f"{module.file} has no kernel {kernel}.")
        if arguments.keys() != parameters.keys():
            raise LaunchError(f"{kernel} takes ({', '.join(parameters)}), but got ({', '.join(arguments)}).")
        values = self._checked(kernel, parameters, arguments)
        grid, block = geometry
        if not 0 < block[0] * block[1] <= MAX_THREADS or grid[0] > MAX_GRID[0] or grid[1] > MAX_GRID[1]:
            raise LaunchError(f"{kernel} has no launch for this size: grid {grid}, block {block}.")
        if grid[0] and grid[1]:
            self._run(module, kernel, geometry, values)

    def _checked(self, kernel: str, parameters: Signature, arguments: dict[str, Any]) -> list[int | float]:
        values, array_type = [], self.xp.ndarray
        for name, (_, dtype, pointer, optional) in parameters.items():
            value = arguments[name]
            if not pointer:
                limit = _INTEGER_LIMITS.get(dtype)
                fits = isinstance(value, int) and -limit <= value < limit if limit else isinstance(value, float)
            elif value is None:
                fits, value = optional, 0
            elif fits := isinstance(value, array_type) and value.dtype == NUMPY[dtype] and value.flags.c_contiguous:
                value = self.address(value)
            if not fits:
                given = arguments[name]
                wanted = f"a contiguous {dtype} array on the {self.name}" if pointer else dtype
                found = f"{type(given).__name__} of {given.dtype}" if hasattr(given, "dtype") else repr(given)
                raise LaunchError(f"{kernel}: {name} must be {wanted}, but is {found}.")
            values.append(value)
        return values
