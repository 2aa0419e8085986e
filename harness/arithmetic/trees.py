"""Explicit summation trees: reading one from a black box, adding by it, and finding the tree of any order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from harness.arithmetic.orders import Order, Place, chain, padded
from harness.arithmetic.rounding import Array

Nested: TypeAlias = "int | tuple[Nested, ...]"  # a term's number, or subtrees that are added first to last
Pair: TypeAlias = tuple[int, int]
# For arrays of terms i, j and k: are j and k added to each other before either meets i?
# The answers may have a second axis, with one for each row of a kernel whose rows differ.
Questions: TypeAlias = Callable[[Array, Array, Array], Array]
MOST_TERMS = 2100  # of a tree that is read whole. Of a longer sum only the loops are read


class NotATree(Exception):
    """The answers fit no tree of additions in one type."""


@dataclass(frozen=True)
class Tree(Order):
    """Nodes below `count` are the terms. Node count + n is the sum of pairs[n], and the last is the root."""

    count: int
    pairs: tuple[Pair, ...]

    words = "in a fixed order with no regular pattern"

    def __hash__(self) -> int:
        return hash((self.count, self.pairs[-8:]))

    @cached_property
    def _chains(self) -> dict[int, tuple[int, list[int]]]:
        """The tree as chains of additions onto one running sum. By each one's last node: its round, and its terms."""
        chains: dict[int, tuple[int, list[int]]] = {}
        for node, pair in enumerate(self.pairs, self.count):
            ranked = sorted((chains[n][0], -chains[n][1][0], n) if n in chains else (0, -n, n) for n in pair)
            (low, _, other), (high, _, spine) = ranked
            _, links = chains.pop(spine, (0, [spine]))
            links.append(other)
            chains[node] = (max(high, low + 1), links)
        return chains

    @cached_property
    def _rounds(self) -> list[tuple[Array, Array]]:
        """Chains of like length that can be added at once: their results' nodes, and their terms'. -1 is a zero."""
        groups: dict[Pair, dict[int, list[int]]] = {}
        for node, (turn, links) in self._chains.items():
            groups.setdefault((turn, len(links).bit_length()), {})[node] = links
        rounds = []
        for _, group in sorted(groups.items()):
            longest = max(map(len, group.values()))
            table = np.array([links + [-1] * (longest - len(links)) for links in group.values()])
            rounds.append((np.array(list(group)), table))
        return rounds

    def add(self, terms: Array, place: Place) -> Array:
        if terms.shape[-1] != self.count:  # it was read from a sum of another length. NaN matches nothing
            return np.full(terms.shape[:-1], np.nan, terms.dtype)
        nodes = padded(terms, 0, self.count)
        for results, table in self._rounds:
            nodes[..., results] = chain(nodes[..., table])
        return nodes[..., -2]

    def nested(self) -> Nested:
        done: dict[int, Nested] = {}
        least: dict[int, int] = {}
        for node, (_, links) in sorted(self._chains.items()):
            least[node] = min(least.get(link, link) for link in links)
            first_two = sorted(links[:2], key=lambda link: least.get(link, link))  # their order changes nothing
            done[node] = tuple(done.pop(link, link) for link in (*first_two, *links[2:]))
        return done.get(2 * self.count - 2, 0)

    @cached_property
    def subtrees(self) -> frozenset[int]:
        """The terms under each addition, as bit masks. Two trees with the same ones give the same bits."""
        masks = [1 << term for term in range(self.count)]
        for a, b in self.pairs:
            masks.append(masks[a] | masks[b])
        return frozenset(masks[self.count :])


class _Node:
    """Stands in for a float, to record the additions of an order."""

    def __init__(self, number: int, pairs: list[Pair], count: int) -> None:
        self.number, self.pairs, self.count = number, pairs, count

    def __add__(self, other: Any) -> "_Node":
        if not isinstance(other, _Node):  # padding
            return self
        self.pairs.append((self.number, other.number))
        return _Node(self.count + len(self.pairs) - 1, self.pairs, self.count)

    __radd__ = __add__


def tree_of(order: Order, count: int, inner: int = 1) -> Tree | None:
    """The tree of an order's first row. None if it does more than add, as a compensated sum does."""
    pairs: list[Pair] = []
    terms = np.array([[_Node(term, pairs, count) for term in range(count)]], object)
    try:
        root = order.add(terms, Place(np.zeros(1, int), inner))[0].number
    except (AttributeError, TypeError, ValueError):
        return None
    used, waiting = set(), [root]
    while waiting:
        if (node := waiting.pop()) >= count:
            used.add(node)
            waiting += pairs[node - count]
    renumbered = {node: new for new, node in enumerate(sorted(used), count)}
    kept = (pairs[node - count] for node in sorted(used))
    return Tree(count, tuple((renumbered.get(a, a), renumbered.get(b, b)) for a, b in kept))


@dataclass
class _Split:
    """A set of terms, split around its first two: both sides of their smallest common subtree, and the rest."""

    terms: Array
    parts: tuple["_Split", ...] = ()  # the first term's side, the second's, and the rest with the first as a stand-in


def _split_all(open_splits: list[_Split], ask: Questions) -> Iterator[_Split]:
    """Asks the questions of every open set in one call."""
    a, b = (np.concatenate([np.full(len(s.terms) - 2, s.terms[n]) for s in open_splits]) for n in (0, 1))
    others = np.concatenate([split.terms[2:] for split in open_splits])
    answers = ask(np.concatenate([b, a]), np.concatenate([a, b]), np.concatenate([others, others]))
    with_a, with_b = answers.reshape(2, -1)
    if (with_a & with_b).any():
        raise NotATree
    start = 0
    for split in open_splits:
        rest, span = split.terms[2:], slice(start, start + len(split.terms) - 2)
        sides = ((0, with_a[span]), (1, with_b[span]), (0, ~(with_a[span] | with_b[span])))
        split.parts = tuple(_Split(np.append(rest[side], split.terms[pivot])) for pivot, side in sides)
        start = span.stop
        yield from split.parts


def read_tree(count: int, ask: Questions) -> Tree:
    """Takes about 2 n log n questions in log n rounds, as a quicksort does. Raises NotATree."""
    rng, root = np.random.default_rng(0), _Split(np.arange(count))
    splits, rounds = [root], 0
    while splits := [split for split in splits if len(split.terms) > 2]:
        rounds, largest = rounds + 1, max(len(split.terms) for split in splits)
        if rounds > 8 * count.bit_length() or (rounds == 6 and largest > max(count - 8, 32)):
            raise NotATree  # a tree's answers would have split the terms by now
        for split in splits:
            rng.shuffle(split.terms)
        splits = list(_split_all(splits, ask))
    pairs: list[Pair] = []
    standing_for = list(range(count))

    def assemble(split: _Split) -> int:
        """Adds the set's additions to `pairs`, and returns its root. Later splits know that by the first term."""
        if len(split.terms) == 1:
            return standing_for[int(split.terms[0])]
        sides = [assemble(part) for part in split.parts[:2]] or [standing_for[term] for term in split.terms]
        pairs.append((sides[0], sides[1]))
        standing_for[split.terms[0]] = node = count + len(pairs) - 1
        return assemble(split.parts[2]) if split.parts else node

    assemble(root)
    return Tree(count, tuple(pairs))
