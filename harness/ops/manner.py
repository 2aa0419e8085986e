"""How a program makes a call: where its tensors lie in memory, and what it does with the result."""

from typing import Any, NamedTuple

import numpy as np

from harness.ops.dtypes import Array

LAYOUTS = ("packed", "transposed", "sliced", "offset", "mixed", "others_sliced")
USAGES = ("plain", "no_grad", "sum_backward", "twice")
GRADIENTS = ("input", "all", "others")
UPSTREAM = "upstream"  # the upstream gradient's name among the tensors
_SPARE_COLUMNS = 3
# Layouts that differ by tensor: the input's, and that of the others. The upstream gradient is packed.
_BY_TENSOR = {"mixed": ("sliced", "transposed"), "others_sliced": ("packed", "sliced")}


def packed_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= max(size, 1)
    return tuple(reversed(strides))


class Placement(NamedTuple):
    """A tensor's place in its storage, in elements."""

    strides: tuple[int, ...]
    offset: int = 0

    def span(self, shape: tuple[int, ...]) -> int:
        """Elements of storage. Never fewer than packed, so that a kernel which ignores strides stays inside it."""
        last = sum(max(size - 1, 0) * stride for size, stride in zip(shape, self.strides, strict=True))
        packed = packed_strides((1, *shape))[0]
        return self.offset + max(last + 1, packed)

    def is_packed(self, shape: tuple[int, ...]) -> bool:
        pairs = zip(shape, self.strides, packed_strides(shape), strict=True)
        return 0 in shape or (not self.offset and all(size == 1 or own == packed for size, own, packed in pairs))

    def view(self, storage: Any, shape: tuple[int, ...], xp: Any = np) -> Any:
        strides = tuple(stride * storage.itemsize for stride in self.strides)
        return xp.lib.stride_tricks.as_strided(storage[self.offset :], shape, strides)

    def store(self, array: Array) -> Array:
        """Storage that holds `array` in this place. The gaps hold a large value, or class 0 among indices."""
        storage = np.full(self.span(array.shape), 0 if array.dtype.kind in "iu" else 77, array.dtype)
        self.view(storage, array.shape)[...] = array
        return storage


def _transposed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A matrix's transpose, or channels last. Where that would move nothing, every other element of a larger tensor."""
    if len(shape) >= 2:
        axis = min(1, len(shape) - 2)
        *others, last = packed_strides((*shape[:axis], *shape[axis + 1 :], shape[axis]))
        strides = (*others[:axis], last, *others[axis:])
        if not Placement(strides).is_packed(shape):
            return strides
    return tuple(2 * stride for stride in packed_strides(shape))


def _sliced(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Rows of a wider tensor. With more axes the last row is left out too, as in `logits[:, :-1, :vocabulary]`."""
    if len(shape) < 2:
        return (_SPARE_COLUMNS,) * len(shape)
    return packed_strides((*shape[:-2], shape[-2] + 1, shape[-1] + _SPARE_COLUMNS))


class Manner(NamedTuple):
    layout: str = "packed"
    usage: str = "plain"
    gradients: str = ""  # the operation's own choice; else one of GRADIENTS, none, or roles joined by +
    placements: tuple[tuple[str, Placement], ...] = ()  # by role, where a line or a capture gave strides

    @property
    def is_packed(self) -> bool:
        return self.layout == "packed" and not self.placements and self.usage != "sum_backward"

    def placement(self, role: str, shape: tuple[int, ...]) -> Placement | None:
        """None for a packed tensor. Given strides also serve any smaller shape of the same rank."""
        if role == UPSTREAM and self.usage == "sum_backward":
            return Placement((0,) * len(shape))
        for name, given in self.placements:
            if name == role and len(given.strides) == len(shape):
                return given
        layout = self.layout
        if layout in _BY_TENSOR:
            of_input, of_others = _BY_TENSOR[layout]
            layout = {"input": of_input, UPSTREAM: "packed"}.get(role, of_others)
        if layout == "packed":
            return None
        if layout == "offset":
            return Placement(packed_strides(shape), 1)
        return Placement(_transposed(shape) if layout == "transposed" else _sliced(shape))


PLAIN = Manner()
