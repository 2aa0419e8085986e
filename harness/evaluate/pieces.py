"""The exact value of a case of any size, a few samples at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from harness.ops import Call, Inputs
from harness.ops.cutting import take
from harness.ops.values import Piece, Value

PIECE_ELEMENTS = 1 << 17  # so that a piece's arrays stay in the processor's cache
_THREADED_ELEMENTS, _THREADS = 1 << 23, 2

Found = TypeVar("Found")
_Cuts = dict[int, slice]  # by the input's axis


def _cuts(call: Call, axes: tuple[int, ...], elements: int) -> Iterator[_Cuts]:
    """Groups of samples, which cover `elements` of the input between them."""
    if not axes or elements <= PIECE_ELEMENTS:
        yield {}
        return
    size = call.input.shape[axes[0]]
    step = max(1, size * PIECE_ELEMENTS // elements)
    for start in range(0, size, step):
        for inner in _cuts(call, axes[1:], elements // size * step):
            yield {axes[0]: slice(start, min(start + step, size)), **inner}


def _divided(call: Call, name: str, value: Value, divisor: Any) -> Value:
    if divisor == 1 or (name in call.outputs and name != call.main_output):
        return value
    if divisor == 0 and name in call.gradients:  # a mean over nothing leaves its ignored rows at 0
        return value.each(lambda part: np.where(part == 0, 0, part / divisor))
    return Value(value.exact / divisor, *(part * abs(1 / divisor) for part in value[1:]))


def over_pieces(call: Call, inputs: Inputs, meaning: Any, look: Callable[[Piece], Found]) -> Iterator[Found]:
    """What `look` finds in each piece of each output. It may be called from several threads."""
    work = np.longdouble if "float64" in (call.dtype, call.input.dtype) else np.float64
    if (own := call.pieces(inputs, work)) is not None:
        with np.errstate(all="ignore"):
            yield from map(look, own)
        return
    summed, divisor = call.as_sum(inputs) if meaning is None else (call, 1)  # another meaning has another divisor
    divisor, totals = work(divisor), dict[str, Value]()

    @np.errstate(all="ignore")
    def of_group(cuts: _Cuts) -> tuple[list[Found], dict[str, Value]]:
        part, its_inputs = summed, inputs
        for axis, cut in cuts.items():
            part, its_inputs = take(part, its_inputs, axis, np.arange(cut.start, cut.stop))
        found, shared = [], {}
        for name, value in part.exact(its_inputs, work, meaning).items():
            axes, value = call.axes_of(name), _divided(call, name, value, divisor)
            if cuts.keys() <= set(axes):
                place = tuple(slice(None) if axis is None else cuts.get(axis, slice(None)) for axis in axes)
                found.append(look(Piece(name, place, value)))
            else:
                shared[name] = value
        return found, shared

    groups = _cuts(call, call.sample_axes if meaning is None else (), call.input.size)
    with ThreadPoolExecutor(_THREADS) as threads, np.errstate(all="ignore"):
        is_large = call.input.size > _THREADED_ELEMENTS
        for found, shared in threads.map(of_group, groups) if is_large else map(of_group, groups):
            yield from found
            totals |= {name: totals[name].plus(value) if name in totals else value for name, value in shared.items()}
        for name, value in totals.items():
            yield look(Piece(name, (), value))
