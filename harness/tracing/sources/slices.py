"""Which part of a tensor of the reference stands for which part of the candidate's. Each pair is in that order."""

import math
from functools import lru_cache
from typing import NamedTuple, TypeAlias

Pair: TypeAlias = tuple[int, int]
Shape: TypeAlias = tuple[int, ...]
Index: TypeAlias = tuple[slice, ...]


class Piece(NamedTuple):
    """Neighbouring tokens of one sample, which a call of each run has."""

    call: int  # the reference's step
    token_axis: int  # where the tokens usually are. The rows are on axis 0, or on 1 if the tokens are
    rows: Pair  # in the call
    row: Pair
    tokens: Pair  # in the call
    start: Pair
    length: int
    keys: Pair  # the tokens in this call and those that it continues
    first_key: Pair
    key_count: int  # up to the piece's end; 0 if they are not neighbours
    is_whole: bool  # it is all of the sample in both runs


class Slices(NamedTuple):
    shapes: tuple[Shape, Shape]  # to give the tensors first
    indices: tuple[Index, Index]
    is_guess: bool  # nothing but equal values can show that these parts belong together
    is_empty: bool = False  # the tensor is about other tokens than the piece's


def _aligned_ranks(ours: Shape, theirs: Shape) -> tuple[Shape, Shape]:
    if len(ours) + 1 == len(theirs):
        return (1, *ours), theirs
    return (ours, (1, *theirs)) if len(ours) == len(theirs) + 1 else (ours, theirs)


def whole(ours: Shape, theirs: Shape) -> Slices | None:
    """For calls of equal shapes. One run may keep its batch flat."""
    if ours != theirs and (math.prod(ours) != math.prod(theirs) or ours[-1:] != theirs[-1:]):
        return None
    only_ones = [size for size in ours if size != 1] == [size for size in theirs if size != 1]
    return Slices((ours, ours), ((), ()), not only_ones)


def _unflattened(sizes: list[Pair], piece: Piece) -> list[Pair]:
    flat = piece.rows[0] * piece.tokens[0], piece.rows[1] * piece.tokens[1]
    if flat not in sizes[:1] or flat in (piece.rows, piece.tokens):
        return sizes
    return [*((piece.rows, piece.tokens) if piece.token_axis else (piece.tokens, piece.rows)), *sizes[1:]]


class _Axes:
    """Gives each axis the meaning that its size in both runs allows. Equal sizes alone say nothing."""

    def __init__(self, sizes: list[Pair]) -> None:
        self.sizes, self.is_guess = sizes, False
        self.parts: dict[int, tuple[Pair, int]] = {}  # by axis: where the part starts, and its length

    def take(self, size: Pair, usual: int, start: Pair, length: int) -> bool:
        fitting = [axis for axis, each in enumerate(self.sizes) if each == size and axis not in self.parts]
        if not fitting:
            return False
        axis = usual if usual in fitting else fitting[0]
        self.is_guess |= size[0] == size[1] != length and axis != usual
        self.parts[axis] = start, length
        return True

    def take_the_last_token(self, piece: Piece) -> bool:
        """As a head does that keeps only the last token's logits."""
        if piece.token_axis >= len(self.sizes) or piece.token_axis in self.parts:
            return False
        size = self.sizes[piece.token_axis]
        if any(own not in (1, tokens) for own, tokens in zip(size, piece.tokens, strict=True)):
            return False
        ends = [start + piece.length for start in piece.start]
        has_it = all(end == tokens for end, own, tokens in zip(ends, size, piece.tokens, strict=True) if own < tokens)
        has_it |= piece.is_whole and size == (1, 1)  # it may stand for the whole sample, as a pooled one does
        ours, theirs = (end - 1 if own > 1 else 0 for end, own in zip(ends, size, strict=True))
        self.parts[piece.token_axis], self.is_guess = ((ours, theirs), int(has_it)), True
        return True

    def slices(self) -> Slices | None:
        if any(size[0] != size[1] for axis, size in enumerate(self.sizes) if axis not in self.parts):
            return None

        def index(side: int) -> Index:
            parts = (self.parts.get(axis, ((0, 0), size[side])) for axis, size in enumerate(self.sizes))
            return tuple(slice(start[side], start[side] + length) for start, length in parts)

        shapes = tuple(size[0] for size in self.sizes), tuple(size[1] for size in self.sizes)
        return Slices(shapes, (index(0), index(1)), self.is_guess, any(not n for _, n in self.parts.values()))


@lru_cache(maxsize=4096)
def sliced(ours: Shape, theirs: Shape, piece: Piece) -> Slices | None:
    """None where the shapes do not line up."""
    ours, theirs = _aligned_ranks(ours, theirs)
    if len(ours) != len(theirs):
        return None
    axes = _Axes(_unflattened(list(zip(ours, theirs, strict=True)), piece))
    has_rows = piece.rows == (1, 1) or axes.take(piece.rows, int(not piece.token_axis), piece.row, 1)
    if piece.tokens == (piece.length, piece.length) and piece.is_whole:
        axes.is_guess |= not has_rows
        return axes.slices()
    has_tokens = axes.take(piece.tokens, piece.token_axis, piece.start, piece.length)
    keys_move = piece.keys[0] != piece.keys[1] or piece.first_key[0] != piece.first_key[1]
    is_square = has_tokens and axes.sizes[-2:] == [piece.keys] * 2
    if piece.key_count and (piece.keys[0] != piece.keys[1] or (keys_move and is_square)):
        has_tokens |= axes.take(piece.keys, len(axes.sizes) - 1, piece.first_key, piece.key_count)
    if not has_tokens and not axes.take_the_last_token(piece):
        axes.is_guess = True
    return axes.slices()
