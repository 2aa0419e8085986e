"""Orders of summation, built from one another as a kernel's loops are nested.

Chain, Halve, Pairs and Bisect add terms directly. Lanes, Tiles and Parts cut the terms into groups, and have one order
within a group and one across the groups. Leftover handles what does not fill a block. The rest wrap another order.

Each adds up the last axis of an array whose first axis is the rows. Terms need only `+`, so the same code
adds floats of any width and builds the tree that explain draws.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from harness.arithmetic.rounding import Array, cast, fused_chain

Deal: TypeAlias = Callable[..., Array]  # Lanes._dealt

Ends: TypeAlias = Literal["padded", "single", "rounds", "first_lane", "backwards"]
Head: TypeAlias = Literal["", "single", "first_lane", "masked", "own_lanes", "round"]

# What becomes of the terms at the end of a row that do not fill a vector.
ENDS: dict[Ends, str] = {
    "padded": "",
    "single": " and then the leftover terms",
    "rounds": " while all lanes get one, and then single terms",
    "first_lane": " and then the leftover terms in the first lane",
    "backwards": ", from the last vector to the first",
}
# What becomes of the terms before a row's first aligned address.
HEADS: dict[Head, str] = {
    "": "",
    "single": "singly",
    "first_lane": "in the first lane",
    "masked": "as a masked vector",
    "own_lanes": "singly, in the lanes that their addresses give",
    "round": "in one round of single terms",
}
_FUSED = {"": "", "all": ", fusing each product", "leftover": ", fusing the products of the last partial block"}


class Place(NamedTuple):
    """Where rows stand in their tensor. Alignment and leftover columns make some orders and functions depend on it."""

    rows: Array  # each row's number
    inner: int = 1  # the distance between neighbouring terms in memory
    kept: Array | None = None  # (rows, terms): false where a term is skipped

    def only(self, chosen: Array) -> "Place":
        return Place(self.rows[chosen], self.inner, None if self.kept is None else self.kept[chosen])

    def in_leftover_column(self, block: int) -> Array:
        return np.asarray(self.rows % self.inner >= self.inner - self.inner % block)


def chain(terms: Array) -> Array:
    count, step = terms.shape[-1], terms.strides[-1]
    if count > 8 and any(size >= 8 and 0 < gap < step for size, gap in zip(terms.shape, terms.strides, strict=True)):
        return np.asarray(np.add.reduce(terms, -1, terms.dtype))  # in order, along any axis but the fastest in memory
    if count > 8 and terms.size < 256 * count:  # accumulate is slow on many short rows
        return np.add.accumulate(terms, -1, dtype=terms.dtype)[..., -1]
    total = terms[..., 0] if count else np.zeros(terms.shape[:-1], terms.dtype)
    for place in range(1, count):
        total = total + terms[..., place]
    return total


def padded(terms: Array, before: int, after: int, filler: float = 0) -> Array:
    if not before + after:
        return terms
    result = np.full((*terms.shape[:-1], before + terms.shape[-1] + after), filler, terms.dtype)
    result[..., before : before + terms.shape[-1]] = terms
    return result


def in_runs(terms: Array, size: int) -> tuple[Array, Array]:
    """The whole runs as (..., runs, size), and the leftover terms."""
    runs = terms.shape[-1] // size
    return terms[..., : runs * size].reshape(*terms.shape[:-1], runs, size), terms[..., runs * size :]


def tiles_of(terms: Array, size: int) -> list[Array]:
    """The whole tiles and then the partial one, each as (..., tiles, terms)."""
    whole, rest = in_runs(terms, size)
    return [tiles for tiles in (whole, rest[..., None, :]) if tiles.size]


class Order:
    """Each kind is a frozen dataclass, and storing.py stores it by name. An ABC would slow every isinstance."""

    @property
    def words(self) -> str:
        """Completes "adds ..."."""
        raise NotImplementedError

    @property
    def inner_words(self) -> str:
        """For use inside the words of another order."""
        return f"({self.words})" if "," in self.words else self.words

    def add(self, terms: Array, place: Place) -> Array:
        raise NotImplementedError

    def dot(self, a: Array, b: Array, place: Place) -> Array:
        return self.add(a * b, place)


@dataclass(frozen=True)
class Chain(Order):
    words = "first to last"

    def add(self, terms: Array, place: Place) -> Array:
        return chain(terms)


@dataclass(frozen=True)
class Halve(Order):
    """A warp's shuffles at distances 16 to 1, or a register folded onto itself."""

    words = "upper half onto lower half"

    def add(self, terms: Array, place: Place) -> Array:
        count = terms.shape[-1]
        terms = padded(terms, 0, (1 << max(count - 1, 0).bit_length()) - count)
        if count <= 8:  # NumPy is slow along a short last axis
            columns = [terms[..., column] for column in range(terms.shape[-1])]
            while half := len(columns) // 2:
                columns = [a + b for a, b in zip(columns[:half], columns[half:], strict=True)]
            return columns[0]
        while half := terms.shape[-1] // 2:
            terms = terms[..., :half] + terms[..., half:]
        return terms[..., 0]


@dataclass(frozen=True)
class Pairs(Order):
    """Neighbours first: shuffles at distances 1 to 16."""

    words = "neighbours in pairs"

    def add(self, terms: Array, place: Place) -> Array:
        while terms.shape[-1] > 1:
            terms = padded(terms, 0, terms.shape[-1] % 2)
            terms = terms[..., ::2] + terms[..., 1::2]
        return chain(terms)


@lru_cache(maxsize=64)
def _bisected(count: int, round_up: bool) -> Array:
    """Each term's leaf in a complete binary tree."""
    sizes = np.array([count])
    while sizes.max() > 1:
        first = (sizes + round_up) // 2
        sizes = np.stack([first, sizes - first], 1).reshape(-1)
    return np.flatnonzero(sizes)


@dataclass(frozen=True)
class Bisect(Order):
    round_up: bool = False  # the first half is the larger one

    @property
    def words(self) -> str:
        return f"by splitting in the middle, recursively, with the larger half {'first' if self.round_up else 'last'}"

    def add(self, terms: Array, place: Place) -> Array:
        leaves = _bisected(terms.shape[-1], self.round_up)
        spread = np.zeros((*terms.shape[:-1], leaves.max(initial=0) + 1), terms.dtype)
        spread[..., leaves] = terms
        return Pairs().add(spread, place)


@dataclass(frozen=True)
class Compensated(Order):
    """Kahan's sum, or with `at_end` Neumaier's, which keeps the lost bits apart until the last step."""

    at_end: bool = False

    @property
    def words(self) -> str:
        return f"with {'Neumaier' if self.at_end else 'Kahan'}'s compensation"

    def add(self, terms: Array, place: Place) -> Array:
        if self.at_end:
            after = np.add.accumulate(terms, -1, dtype=terms.dtype)
            before = padded(after[..., :-1], 1, 0)
            taken = after - before
            return chain(terms) + chain((before - (after - taken)) + (terms - taken))
        total = lost = np.zeros(terms.shape[:-1], terms.dtype)
        for term in np.moveaxis(terms, -1, 0):
            corrected = term - lost
            after = total + corrected
            total, lost = after, (after - total) - corrected
        return total


@dataclass(frozen=True)
class Reversed(Order):
    order: Order = Chain()

    @property
    def words(self) -> str:
        return "last to first" if self.order == Chain() else f"backwards {self.order.words}"

    def add(self, terms: Array, place: Place) -> Array:
        kept = None if place.kept is None else place.kept[:, ::-1]
        return self.order.add(terms[..., ::-1], place._replace(kept=kept))

    def dot(self, a: Array, b: Array, place: Place) -> Array:
        return self.order.dot(a[..., ::-1], b[..., ::-1], place)


@dataclass(frozen=True)
class Ascending(Order):
    words = "from the smallest term up, first to last"

    def add(self, terms: Array, place: Place) -> Array:
        return chain(np.sort(terms, -1))


@dataclass(frozen=True)
class Kept(Order):
    """The skipped terms are taken out first, and not added as zeros."""

    order: Order

    @property
    def words(self) -> str:
        return f"only the kept terms, {self.order.words}"

    def add(self, terms: Array, place: Place) -> Array:
        if place.kept is None or terms.ndim != 2:
            return self.order.add(terms, place)
        totals, counts = np.zeros(len(terms), terms.dtype), place.kept.sum(1)
        for count in np.unique(counts[counts > 0]):
            rows = counts == count
            packed = terms[rows][place.kept[rows]].reshape(-1, count)
            totals[rows] = self.order.add(packed, Place(place.rows[rows]))
        return totals


@dataclass(frozen=True)
class Accumulator(Order):
    """An order in another type than its terms'."""

    dtype: str
    order: Order = Chain()
    # What else is that wide. log: the sum's reciprocal or log, as in ggml. statistic: the whole mean or variance, as
    # in torch.var. These are not formulas: they come close to any kernel, and a search must still try other orders.
    until: Literal["sum", "log", "statistic"] = "sum"

    @property
    def words(self) -> str:
        if self.until == "log":
            return f"in {self.dtype}, and keeps the sum that wide for its reciprocal or its log"
        if self.dtype in ("float64", "longdouble") and self.order == Chain():  # too wide for its order to show
            return "in float64" if self.dtype == "float64" else "in a type wider than float64"
        return f"in {self.dtype}, {self.order.words}"

    def add(self, terms: Array, place: Place) -> Array:
        return self.order.add(cast(terms, self.dtype), place).astype(terms.dtype)

    def dot(self, a: Array, b: Array, place: Place) -> Array:
        if self.order != Lanes(1, fused="all"):
            return self.add(a * b, place)
        return fused_chain(a, b, np.zeros(a.shape[:-1], a.dtype), self.dtype)


@dataclass(frozen=True)
class Lanes(Order):
    """Terms dealt in turn to several running sums, as SIMD and GPU code does."""

    count: int
    across: Order = Halve()
    width: int = 1  # terms dealt at a time
    ends: Ends = "padded"
    pack: Order | None = None  # adds up the terms of one deal before the lane gets them
    within: Order = Chain()
    fused: Literal["", "all", "leftover"] = ""  # the products that are not rounded before they are added
    head: Head = ""

    @property
    def words(self) -> str:
        words = f"in {self.count} lanes" if self.count > 1 else "first to last" if self.width == 1 else "in one lane"
        if self.width > 1:
            words += f" taking vectors of {self.width}{ENDS[self.ends]}"
        elif self.ends == "backwards":
            words += ", from the last term to the first"
        if self.head:
            words += f", after the unaligned first terms {HEADS[self.head]}"
        if self.pack:
            words += f", each vector summed {self.pack.inner_words}"
        if self.within != Chain():
            words += f", each lane {self.within.inner_words}"
        words += _FUSED[self.fused]
        if self.count > 1 and self.across == WARPS:
            return f"{words}, then at distances 16 to 1 within warps and again across them"
        if self.count > 2 and self.across in (Halve(), Pairs()):
            top = 1 << (self.count - 1).bit_length() - 1
            return f"{words}, then at distances {f'{top} to 1' if self.across == Halve() else f'1 to {top}'}"
        return f"{words}, then the lanes {self.across.inner_words}" if self.count > 2 else words

    def _steps(self, terms: Array, size: int, filler: float, skipped: int = 0) -> Array:
        """As (..., steps, lanes, width), with `size` terms in each deal and the first `skipped` places empty."""
        whole = padded(terms, skipped, -(skipped + terms.shape[-1]) % (self.count * size), filler)
        return padded(whole.reshape(*terms.shape[:-1], -1, self.count, size), 0, self.width - size, filler)

    def _in_the_first_lane(self, terms: Array, filler: float) -> Array:
        spread = padded(terms[..., None], 0, self.count - 1, filler)
        return self._steps(spread.reshape(*terms.shape[:-1], -1), 1, filler)

    def _dealt(self, terms: Array, filler: float = 0, *, unaligned: int = 0) -> Array:
        """What each lane takes at each step, as (..., lanes, steps, width)."""
        count, width, parts = terms.shape[-1], self.width, []
        if self.ends == "backwards":
            empty = -count % (self.count * width) // width * width
            return self._steps(terms, width, filler, empty)[..., ::-1, :, :].swapaxes(-2, -3)
        shift = -unaligned % width
        if self.head == "masked":
            terms = padded(terms, shift, 0, filler)
        elif unaligned:
            head, terms = np.split(
                terms, [max(self.count - shift, unaligned) if self.head == "round" else unaligned], -1
            )
            if self.head == "first_lane":
                parts.append(self._in_the_first_lane(head, filler))
            else:
                parts.append(self._steps(head, 1, filler, 0 if self.head == "single" else shift))
        left = terms.shape[-1] % {"padded": 1, "rounds": self.count * width}.get(self.ends, width)
        body, tail = terms[..., : terms.shape[-1] - left], terms[..., terms.shape[-1] - left :]
        if body.size:
            parts.append(self._steps(body, width, filler))
        if left:
            is_serial = self.ends == "first_lane"
            parts.append(self._in_the_first_lane(tail, filler) if is_serial else self._steps(tail, 1, filler))
        return (parts[0] if len(parts) == 1 else np.concatenate(parts, -3)).swapaxes(-2, -3)

    def each_lanes_terms(self, terms: Array) -> Array:
        """As (..., lanes, terms), of rows that start at aligned addresses."""
        return _one_by_one(self._dealt(terms))

    def by_alignment(self, count: int, place: Place, total: Callable[[Array | slice, Deal], Array]) -> Array:
        """Calls total(rows, deal) for each set of rows that are dealt alike."""
        if not self.head or count % self.width == 0:
            return total(slice(None), self._dealt)
        heads = np.minimum(-place.rows * count % self.width, count)
        groups = [np.flatnonzero(heads == head) for head in np.unique(heads)]
        totals = [total(rows, partial(self._dealt, unaligned=int(heads[rows[0]]))) for rows in groups]
        return np.concatenate(totals)[np.argsort(np.concatenate(groups))]

    def add(self, terms: Array, place: Place) -> Array:
        def total(rows: Array | slice, deal: Deal) -> Array:
            dealt, at = deal(terms[rows]), Place(place.rows[rows], place.inner)
            steps = self.pack.add(dealt, at) if self.pack else _one_by_one(dealt)
            return self.across.add(self.within.add(steps, at), at)

        return self.by_alignment(terms.shape[-1], place, total) if terms.size else chain(terms)

    def dot(self, a: Array, b: Array, place: Place) -> Array:
        if not (self.fused and a.size):
            return self.add(a * b, place)
        count = a.shape[-1]

        def total(rows: Array | slice, deal: Deal) -> Array:
            left, right = (_one_by_one(deal(factor[rows])) for factor in (a, b))
            unfused = count // self.count if self.fused == "leftover" else 0
            sums = chain(left[..., :unfused] * right[..., :unfused])
            sums = fused_chain(left[..., unfused:], right[..., unfused:], sums)
            return self.across.add(sums, Place(place.rows[rows], place.inner))

        return self.by_alignment(count, place, total)


def _one_by_one(dealt: Array) -> Array:
    """As (..., lanes, terms), with neighbouring lanes side by side in memory."""
    by_step = dealt.swapaxes(-3, -2).swapaxes(-2, -1)  # np.moveaxis takes ten times as long
    return by_step.reshape(*by_step.shape[:-3], -1, by_step.shape[-1]).swapaxes(-1, -2)


@dataclass(frozen=True)
class Tiles(Order):
    """Tiles of neighbouring terms, each summed alone."""

    size: int
    within: Order = Chain()
    across: Order = Chain()
    centred: bool = False  # the padding is shared between both ends, as in XLA's windows

    @property
    def words(self) -> str:
        if self.size == 1:
            return self.across.words
        tiles = f"tiles of {self.size}{', padded at both ends' if self.centred else ''}"
        return f"in {tiles}, each {self.within.inner_words}, then the tiles {self.across.inner_words}"

    def add(self, terms: Array, place: Place) -> Array:
        if self.centred:
            missing = -terms.shape[-1] % self.size
            terms = padded(terms, missing // 2, missing - missing // 2)
        at = Place(place.rows, place.inner)
        sums = [self.within.add(tiles, at) for tiles in tiles_of(terms, self.size)]
        return self.across.add(np.concatenate(sums, -1), at)

    def dot(self, a: Array, b: Array, place: Place) -> Array:
        if not (isinstance(self.within, Lanes) and self.within.fused) or self.centred:
            return self.add(a * b, place)
        if a.shape[-1] <= self.size:
            return self.within.dot(a, b, place)
        left, right = (in_runs(padded(factor, 0, -a.shape[-1] % self.size), self.size)[0] for factor in (a, b))
        return self.across.add(self.within.dot(left, right, place), place)


WARPS = Tiles(32, Halve(), Halve())  # shuffles within each warp, and then among the warps' sums


@dataclass(frozen=True)
class Parts(Order):
    """A fixed number of nearly equal parts, the longer ones first: ranks, or a split sum."""

    count: int
    within: Order = Chain()
    across: Order = Chain()

    @property
    def words(self) -> str:
        return f"in {self.count} parts, each {self.within.inner_words}, then the parts {self.across.inner_words}"

    def add(self, terms: Array, place: Place) -> Array:
        at = Place(place.rows, place.inner)
        sums = [self.within.add(part, at) for part in np.array_split(terms, self.count, -1) if part.size]
        return self.across.add(np.stack(sums, -1), at)


@dataclass(frozen=True)
class ByRow(Order):
    """Orders that were read row by row from one shape, for a kernel whose order depends on the row's place."""

    orders: tuple[Order, ...]
    chosen: tuple[int, ...]  # by each row

    @property
    def words(self) -> str:
        first = self.orders[0].inner_words
        return f"in {len(self.orders)} orders that depend on the row's place, the first {first}"

    def add(self, terms: Array, place: Place) -> Array:
        chosen, totals = np.array(self.chosen)[place.rows % len(self.chosen)], np.zeros(terms.shape[:-1], terms.dtype)
        for number in np.unique(chosen):
            totals[chosen == number] = self.orders[number].add(terms[chosen == number], place.only(chosen == number))
        return totals


@dataclass(frozen=True)
class Leftover(Order):
    """A vector loop over the whole blocks, and a scalar one over the rest."""

    block: int
    body: Order
    how: Literal["last", "apart"] = "last"  # onto the body's total one by one, or as a sum of their own

    @property
    def words(self) -> str:
        rest = "one by one" if self.how == "last" else "as a sum of their own"
        return f"{self.body.words}, then the terms left over from blocks of {self.block} {rest}"

    def add(self, terms: Array, place: Place) -> Array:
        whole = terms.shape[-1] - terms.shape[-1] % self.block
        if not whole:
            return chain(terms)
        total, rest = self.body.add(terms[..., :whole], Place(place.rows, place.inner)), terms[..., whole:]
        return total + chain(rest) if self.how == "apart" else chain(np.concatenate([total[..., None], rest], -1))

    def dot(self, a: Array, b: Array, place: Place) -> Array:
        if not (isinstance(self.body, Lanes) and self.body.fused) or self.how == "apart":
            return self.add(a * b, place)
        whole = a.shape[-1] - a.shape[-1] % self.block
        total = self.body.dot(a[..., :whole], b[..., :whole], place) if whole else np.zeros(a.shape[:-1], a.dtype)
        return fused_chain(a[..., whole:], b[..., whole:], total)
