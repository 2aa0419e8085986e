"""Reading the loops of a long sum from a few hundred questions. Its whole tree would take millions.

The terms that meet the first one soonest show the innermost loop: its stride, and where it ends. One term then stands
for each of that loop's sums, and the same is asked of those. What this finds is a guess, which a replay must check.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from harness.arithmetic.choices import SumSite
from harness.arithmetic.orders import ENDS, HEADS, Chain, Lanes, Leftover, Order, Parts, Place, Reversed, Tiles
from harness.arithmetic.patterns import as_tiles, pattern_of
from harness.arithmetic.rounding import Array
from harness.arithmetic.trees import NotATree, Questions, Tree, read_tree, tree_of

Triple = tuple[int, int, int]

_FEW = 4  # terms whose whole tree is cheaper to read than their loops
_WARP = 32
_MOST_LANES = 1024  # of a tree that is checked, and told by its simplest pattern
_MOST_READ = 256  # lanes of a tree with no pattern
_CHECKS = 16
_COMMON_FACTORS, _ALL_FACTORS = (1, 3), tuple(range(1, 32, 2))  # a stride is one of these times a power of two


def _pattern(tree: Tree) -> Order:
    return pattern_of(tree, SumSite(tree.count, "float32"))


def _last(low: int, high: int, holds: Callable[[int], bool]) -> int:
    """The last number from `low` to `high` that `holds`, given that `low` does and `high` does not."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def _with_vectors(order: Order, width: int, pack: Order | None) -> Order | None:
    """The order in which each term of `order` is a vector, if it is a loop over lanes."""
    if isinstance(order, Tiles) and (within := _with_vectors(order.within, width, pack)):
        return Tiles(order.size * width, within, order.across)
    if not isinstance(order, Lanes) or (order.width > 1 and not (pack and order.pack)):
        return None
    if pack and order.pack:
        pack = Tiles(width, pack, order.pack)
    return replace(order, width=order.width * width, pack=pack)


class _Reader:
    """Its methods take the terms that they speak of as an array, and places in that array."""

    def __init__(self, questions: Questions, answers: dict[Triple, bool], factors: Sequence[int]) -> None:
        self.questions, self.answers, self.factors = questions, answers, factors

    def ask(self, terms: Array, triples: Sequence[Triple]) -> list[bool]:
        """For each (i, j, k): are j and k added to each other before either meets i?"""
        numbers = terms[np.array(triples, int).reshape(-1, 3)].tolist()
        keys = [(i, min(j, k), max(j, k)) for i, j, k in numbers]
        if new := [key for key in dict.fromkeys(keys) if key not in self.answers]:
            self.answers.update(zip(new, self.questions(*np.array(new).T).tolist(), strict=True))
        return [self.answers[key] for key in keys]

    def is_nearer(self, terms: Array, place: int, other: int) -> bool:
        """Whether the first term meets `place` before it meets `other`."""
        return self.ask(terms, [(other, 0, place)])[0]

    def strides(self, below: int) -> list[int]:
        strides = {factor << bits for factor in self.factors for bits in range(below.bit_length())}
        return sorted(stride for stride in strides if stride < below)

    def nearest(self, terms: Array, places: list[int]) -> int:
        """By a knockout. Of two that the first term meets at once, the lower wins."""
        while len(places) > 1:
            pairs = list(zip(places[::2], places[1::2], strict=False))
            answers = self.ask(terms, [(low, 0, high) for low, high in pairs])
            places = [pair[answer] for pair, answer in zip(pairs, answers, strict=True)] + places[2 * len(pairs) :]
        return places[0]

    def loops(self, terms: Array) -> Order:
        if len(terms) <= _FEW:
            return self.whole_tree(terms)
        stride = self.nearest(terms, self.strides(len(terms)))
        if stride == 1:
            return self._from_a_run(terms)
        while stride > 1:
            rival = self.nearest(terms, self.strides(stride))
            if order := self._from_lanes(terms, stride, rival):
                return order
            stride = rival  # it was only a loop within each lane, as an unrolled one is
        raise NotATree

    def _from_a_run(self, terms: Array) -> Order:
        """The innermost loop adds neighbours: a vector, a tile, or all the terms."""

        def is_in_the_run(place: int) -> bool:
            return not self.ask(terms, [(0, place, place + 1)])[0]

        last, beyond = len(terms) - 2, 2
        while is_in_the_run(min(beyond, last)):
            if beyond >= last:
                return Chain()
            beyond *= 2
        size = _last(beyond // 2, min(beyond, last), is_in_the_run) + 1
        firsts = terms[::size]
        across = self.loops(firsts) if len(firsts) > _MOST_LANES or size <= 16 else self.tree(firsts)
        following = size * self.nearest(firsts, self.strides(len(firsts)))
        if following + 1 >= len(terms) or self.ask(terms, [(0, following, following + 1)])[0]:
            return _tiles(size, Chain(), across, len(terms))
        if vectors := _with_vectors(across, size, None):
            return vectors
        raise NotATree

    def _from_lanes(self, terms: Array, lanes: int, rival: int) -> Order | None:
        """None if the first term's lane does not come to a sum of its own. `rival` is in another lane."""
        count, steps = len(terms), -(-len(terms) // lanes)
        whole = max(count // lanes, 2)  # a last partial round may be dealt in another way

        def is_in_the_lane(step: int) -> bool:
            return self.is_nearer(terms, step * lanes, rival)

        if not is_in_the_lane(1):
            return None
        if is_in_the_lane(whole - 1) and (whole == steps or whole > 4 or is_in_the_lane(whole)):
            within = self.loops(terms[: whole * lanes : lanes]) if whole > 2 else Chain()
            return Lanes(lanes, self.tree(terms[:lanes]), within=within)
        steps = _last(1, whole if is_in_the_lane(whole - 1) else whole - 1, is_in_the_lane) + 1
        outside = steps * lanes
        if not all(self.ask(terms, [(outside, 0, place) for place in self.strides(lanes)])):
            return None
        size = outside
        if not self.is_nearer(terms, outside - 1, outside):
            size = _last(outside - lanes, outside - 1, lambda place: self.is_nearer(terms, place, outside)) + 1
        within = Lanes(lanes, self.tree(terms[:lanes]), within=self.loops(terms[:size:lanes]))
        rest = terms[::size]
        return _tiles(size, within, self.tree(rest) if steps > 4 else self.loops(rest), count)

    def whole_tree(self, terms: Array) -> Order:
        def questions(i: Array, j: Array, k: Array) -> Array:
            return np.array(self.ask(terms, list(zip(i, j, k, strict=True))))

        return _pattern(read_tree(len(terms), questions))

    def _agrees(self, order: Order, terms: Array) -> bool:
        """On random triples, half of them of terms that lie close together."""
        rng, count = np.random.default_rng(len(terms)), len(terms)
        spans = [count, min(count, _WARP)] * (_CHECKS // 2)
        places = np.array([rng.integers(count - span + 1) + rng.choice(span, 3, replace=False) for span in spans])
        rows = np.zeros((len(places), count), np.float32)
        np.put_along_axis(rows, places, np.array([1, 2.0**30, -(2.0**30)]), 1)
        expected = order.add(rows, Place(np.zeros(len(rows), int))) != 0
        return np.array_equal(self.ask(terms, places.tolist()), expected)

    def tree(self, terms: Array) -> Order:
        """Of the lanes or the tiles, which are few enough to read whole if they have no loops."""
        count = len(terms)
        if count <= _FEW or count > _MOST_LANES:
            return self.loops(terms)
        with suppress(NotATree):
            if self._agrees(order := self.loops(terms), terms):
                return order
        if count >= 2 * _WARP and all(self.ask(terms, [(_WARP, 0, place) for place in range(1, _WARP, 3)])):
            order = Tiles(_WARP, self.tree(terms[:_WARP]), self.tree(terms[::_WARP]))
            if self._agrees(order, terms):
                return order
        if count > _MOST_READ:
            raise NotATree
        return self.whole_tree(terms)


def _tiles(size: int, within: Order, across: Order, count: int) -> Order:
    """Small tiles that are dealt to lanes are vectors, each summed alone."""
    return (size <= 16 and _with_vectors(across, size, within)) or Tiles(size, within, across)


def _tidied(order: Order, count: int) -> Order:
    """The same tree with the fewest loops. Nested halvings become one, for example."""
    if count <= _MOST_LANES and (tree := tree_of(order, count)):
        return _pattern(tree)
    if isinstance(order, Tiles):
        return Tiles(order.size, _tidied_loop(order.within, order.size), _tidied(order.across, -(-count // order.size)))
    return _tidied_loop(order, count)


def _tidied_loop(order: Order, count: int) -> Order:
    """A loop over lanes stays one, since a shorter tile has the same lanes."""
    if not isinstance(order, Lanes) or count <= 2 * order.count * order.width <= _MOST_LANES:
        return _tidied(order, count) if count <= _MOST_LANES or isinstance(order, Tiles) else order
    return replace(
        order, across=_tidied(order.across, order.count), pack=order.pack and _tidied(order.pack, order.width)
    )


def _as_threads(order: Lanes) -> Iterator[Lanes]:
    """The lanes themselves, and threads that keep a lane for each element of their vector and add those first."""
    if order.count <= _MOST_LANES or order.width > 1:
        yield order
    if order.width == 1 and order.within == Chain() and (tree := tree_of(order.across, order.count)):
        for width in (8, 4, 2):
            if order.count >= _WARP * width and not order.count % width and (tiles := as_tiles(tree, width)):
                yield Lanes(order.count // width, tiles.across, width, within=Lanes(width, tiles.within))
    if order.count > _MOST_LANES and order.width == 1:
        yield order


def _with_every_end(order: Order, count: int) -> Iterator[Order]:
    """The questions left out the ends of the row, so these are all the ways that kernels have with them."""
    if isinstance(order, Tiles):
        for within in _with_every_end(order.within, count % order.size or order.size):
            yield replace(order, within=within)
        if order.size % 8:
            yield Parts(-(-count // order.size), order.within, order.across)
        return
    if not isinstance(order, Lanes):
        yield order
        return
    for lanes in _as_threads(order):
        width, heads = lanes.width, list(HEADS)
        ends = [each for each in ENDS if each != "backwards" and (width > 1 or each == "padded")]
        yield from (
            replace(lanes, head=head, ends=end) for head, end in product(heads if count % width else heads[:1], ends)
        )
        for block in dict.fromkeys([width, 4, 8, lanes.count * width]):
            if count % block:
                yield from (Leftover(block, lanes, how) for how in ("last", "apart"))


def read_loops(count: int, questions: Questions) -> Iterator[list[Order]]:
    """Guesses at the order of `count` terms, in groups. Each further group takes more questions."""
    answers: dict[Triple, bool] = {}
    found: set[Order] = set()
    for factors, backwards in ((_COMMON_FACTORS, False), (_COMMON_FACTORS, True), (_ALL_FACTORS, False)):
        try:
            order = _tidied(
                _Reader(questions, answers, factors).loops(np.arange(count)[:: -1 if backwards else 1]), count
            )
        except NotATree:
            continue
        if order not in found:
            found.add(order)
            yield [Reversed(each) if backwards else each for each in _with_every_end(order, count)]
