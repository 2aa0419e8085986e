"""Finding the loops behind a tree that was read, so that it can be told as an engineer would."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.arithmetic.choices import SumSite
from harness.arithmetic.guesses import listed_orders, register_lanes, simple_orders
from harness.arithmetic.orders import Chain, Lanes, Leftover, Order, Parts, Place, Reversed, Tiles
from harness.arithmetic.rounding import Array
from harness.arithmetic.trees import Tree, tree_of

_DEPTH = 3


def _among(tree: Tree, terms: Array) -> Tree:
    """The tree when every other term is zero, with `terms` numbered from 0."""
    nodes: list[int | None] = [None] * tree.count
    for number, term in enumerate(terms):
        nodes[term] = number
    pairs = []
    for a, b in tree.pairs:
        left, right = nodes[a], nodes[b]
        if left is None or right is None:
            nodes.append(right if left is None else left)
        else:
            pairs.append((left, right))
            nodes.append(len(terms) + len(pairs) - 1)
    return Tree(len(terms), tuple(pairs))


def _is_subtree(tree: Tree, terms: Array) -> bool:
    return len(terms) == 1 or sum(1 << int(term) for term in terms) in tree.subtrees


def _groupings(count: int) -> Iterator[tuple[Lanes | Tiles | Parts, Array]]:
    """Ways to cut the terms into groups that are summed alone: the loop, and each term's group."""
    terms = np.arange(count)
    sizes = [size for size in range(2, count) if size <= 64 or size % 8 == 0 or size % 25 == 0]
    for size in reversed(sizes):
        yield Lanes(size), terms % size
    for size in sizes:
        yield Tiles(size), terms // size
        if (missing := -count % size) > 1 and size & (size - 1) == 0:
            yield Tiles(size, centred=True), (terms + missing // 2) // size
    for parts in range(2, min(9, count)):
        yield Parts(parts), np.repeat(np.arange(parts), [len(part) for part in np.array_split(terms, parts)])
        yield Tiles(-(-count // parts)), terms // -(-count // parts)
    for lanes in (256, 128, 64, 32, 16, 8, 4, 2):
        yield from ((Lanes(lanes, width=w), terms // w % lanes) for w in (2, 4, 8, 16) if lanes * w < count)


def _proposals(tree: Tree, lanes: int, depth: int) -> Iterator[Order]:
    if not depth:
        yield from simple_orders(lanes)
        return
    for loop, groups in _groupings(tree.count):
        members = (np.flatnonzero(groups == group) for group in range(groups.max() + 1))
        if not all(_is_subtree(tree, terms) for terms in members):
            continue
        largest = np.flatnonzero(groups == np.bincount(groups).argmax())
        within = _pattern(_among(tree, largest), lanes, depth - 1)
        across = within and _pattern(_among(tree, np.unique(groups, return_index=True)[1]), lanes, depth - 1)
        if within and across:
            yield replace(loop, within=within, across=across)
    for block in (2, 4, 8, 16, 32, 64, 3, 5, 6):
        whole = np.arange(tree.count - tree.count % block)
        is_apart = 1 < len(whole) < tree.count and _is_subtree(tree, whole)
        if is_apart and (body := _pattern(_among(tree, whole), lanes, depth - 1)):
            yield from (Leftover(block, body), Leftover(block, body, "apart"))


def _same(tree: Tree, orders: Iterator[Order]) -> Order | None:
    return next((o for o in orders if (own := tree_of(o, tree.count)) and own.subtrees == tree.subtrees), None)


def _pattern(tree: Tree, lanes: int, depth: int) -> Order | None:
    """The one with the fewest levels of loops."""
    if tree.count <= 2:
        return Chain()
    return _same(tree, (order for levels in range(depth + 1) for order in _proposals(tree, lanes, levels)))


def _listed(tree: Tree, site: SumSite) -> Iterator[Order]:
    """The first guesses that give the tree's bits on a few rows."""
    terms, place = np.random.default_rng(0).standard_normal((8, tree.count)), Place(np.zeros(8, int))
    sums, plain = tree.add(terms, place), site._replace(terms="plain")
    orders = (*listed_orders(plain, rare=False), *listed_orders(plain, rare=True))
    return (order for order in orders if np.array_equal(order.add(terms, place), sums))


def as_tiles(tree: Tree, size: int) -> Tiles | None:
    """If every tile of this size is summed alone, and as the first is."""
    terms, site = np.arange(tree.count), SumSite(size, "float32")
    if not _is_subtree(tree, terms[:size]):
        return None
    within, across = _among(tree, terms[:size]), _among(tree, terms[::size])
    order = Tiles(size, pattern_of(within, site), pattern_of(across, site._replace(count=across.count)))
    return order if _same(tree, iter([order])) else None


def pattern_of(tree: Tree, site: SumSite) -> Order:
    """Nested loops with exactly this tree, or else the tree itself."""
    lanes = register_lanes(site.dtype)
    if tree.count <= 2:
        return Chain()
    if order := _same(tree, _listed(tree, site)) or _pattern(tree, lanes, _DEPTH):
        return order
    backwards = _pattern(_among(tree, np.arange(tree.count)[::-1]), lanes, _DEPTH)
    if backwards:
        return Reversed(backwards)
    return (tree.count > 32 and as_tiles(tree, 32)) or tree
