"""What one sum inside a kernel shows of itself: where it rounds to a half type on its way, and its order.

Each question has a small term, and two large ones that cancel. The small one survives unless it meets a large one in a
type that cannot hold both.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from harness.arithmetic.choices import SumSite
from harness.arithmetic.orders import Lanes, Tiles
from harness.arithmetic.patterns import pattern_of
from harness.arithmetic.rounding import DIGITS, working_type
from harness.arithmetic.trees import NotATree, read_tree
from harness.diagnose.changes import key_of
from harness.diagnose.families.rows import ANOTHER_ORDER
from harness.diagnose.fused.parts import InnerSum
from harness.diagnose.lab import Lab
from harness.diagnose.model import Inconclusive
from harness.findings import Finding
from harness.ops.dtypes import Array, widen
from harness.sides.base import Side

_LARGE = 2.0**15  # float16 holds it
_BEYOND_HALVES = 2.0**13  # between a large term and the small one. float32 still holds 11 bits of that
_LEFT_BY_ROUNDING = 64  # small terms: a unit in the last place of a large one, in bfloat16
_TRIPLES, _MOST_CALLS = 48, 120


def _sums(lab: Lab, side: Side, inner: InnerSum, ratio: float, i: Array, j: Array, k: Array) -> Array:
    """In small terms, for small ones at i and large ones at j and k. A negative i leaves the small one out."""
    (width, count), small, asked = inner.shape, _LARGE / ratio, np.arange(len(i)) + 2
    terms = np.zeros((-(-(len(i) + 2) // width) * width, count), np.float32)
    terms[1, 0] = terms[asked[i >= 0], i[i >= 0]] = small  # after a sum of nothing, and one of the small term alone
    terms[asked, j], terms[asked, k] = _LARGE, -_LARGE
    batches = (lab.run(side, inner.call, inner.inputs(batch, small)) for batch in terms.reshape(-1, width, count))
    nothing, alone, *results = np.concatenate([widen(inner.read(outputs)) for outputs in batches]).astype(float)
    if not 0 < abs(alone - nothing) < np.inf:
        raise Inconclusive("the sum's small term does not show in any result")
    return np.asarray((np.array(results[: len(i)]) - nothing) / (alone - nothing))


def _survives(lab: Lab, side: Side, inner: InnerSum, ratio: float, i: Array, j: Array, k: Array) -> Array:
    """Asks without the small term too: a kernel may weigh the large ones unequally, which is no rounding."""
    asked = np.concatenate([i, np.full_like(i, -1)]), np.tile(j, 2), np.tile(k, 2)
    with_small, without = _sums(lab, side, inner, ratio, *asked).reshape(2, -1)
    if (np.abs(without) > _LEFT_BY_ROUNDING).any():
        raise Inconclusive("opposite terms do not cancel in it")
    return np.asarray(np.abs(with_small - without - 1) < 0.6)


def chunk_size(lab: Lab, side: Side, inner: InnerSum) -> tuple[int, bool]:
    """After how many terms it first rounds, or 0; and whether it does so again after as many more."""
    width, count = inner.shape

    def is_rounded(starts: Sequence[int] | Array, ends: Sequence[int] | Array) -> Array:
        """Between each start and its end."""
        first, last = np.asarray(starts), np.asarray(ends)
        return ~_survives(lab, side, inner, _BEYOND_HALVES, first - 1, first, last)

    if count < 3 or not is_rounded([1], [count - 1])[0]:
        return 0, True
    whole, size = 1, count - 1
    while size - whole > 1:
        ends = np.unique(np.linspace(whole, size, max(width // 2 - 1, 1) + 2).astype(int))[1:-1]
        ends = np.union1d(ends[ends > whole], [whole + 1])
        rounded = is_rounded(np.ones_like(ends), ends)
        whole, size = max([whole, *ends[~rounded & (ends < size)]]), min([size, *ends[rounded]])
    if size == 2 and count > 4 and is_rounded([2], [3])[0]:
        size = 1
    later = np.arange(max(2 * size, 2), count, size)
    later = later[np.unique(np.linspace(0, len(later) - 1, 3).astype(int))] if len(later) else later
    inside = later[later + size <= count] if size > 2 else later[:0]
    found = is_rounded([*later - 1, *inside + 1], [*later, *inside + size - 1]) if len(later) else np.zeros(0, bool)
    return int(size), bool(found[: len(later)].all() and not found[len(later) :].any())


def _of_chunks(size: int, is_regular: bool, inner: InnerSum) -> str:
    if not size:
        return "rounds only the finished sum"
    if size == 1 and is_regular:
        return "rounds the sum to a half type after each term"
    if is_regular:
        return f"rounds the sum to a half type after each chunk of {size:,} {inner.noun}"
    return f"rounds the sum to a half type on its way, first after {size:,} {inner.noun}"


def chunks(lab: Lab, inner: InnerSum) -> tuple[Finding | None, int]:
    """The sides' difference, and how many chunks the candidate has."""
    theirs, ours = (
        lab.remember(
            ("chunks", side is lab.candidate, inner.stage, key_of(inner.call)), partial(chunk_size, lab, side, inner)
        )
        for side in (lab.candidate, lab.reference)
    )
    count = -(-inner.shape[1] // theirs[0]) if theirs[0] else 1
    if theirs == ours:
        return None, count
    experiment = "a small term is lost between two large ones that cancel, where a chunk ends between them"
    deeds = _of_chunks(*theirs, inner), _of_chunks(*ours, inner)
    return Finding("precision", inner.stage, *deeds, inner.outputs, experiment=experiment), count


def _tree_words(lab: Lab, side: Side, inner: InnerSum, ratio: float) -> str:
    """Raises NotATree."""
    count = inner.shape[1]
    tree = read_tree(count, lambda i, j, k: np.abs(_sums(lab, side, inner, ratio, i, j, k) - 1) < 0.5)
    order = pattern_of(tree, SumSite(count, working_type(inner.call.dtype)))
    if isinstance(order, Lanes) and order.count == 1 and order.pack and count % order.width == 0:
        order = Tiles(order.width, order.pack)  # the same tree, in the words of a kernel that works in chunks
    return f"adds {order.words}"


def _order(lab: Lab, inner: InnerSum) -> Finding | None:
    (width, count), sides = inner.shape, (lab.candidate, lab.reference)
    rng, ratio = np.random.default_rng(0), 2.0 ** (DIGITS[working_type(inner.call.dtype)] + 2)
    triples = np.array([rng.choice(count, 3, replace=False) for _ in range(min(_TRIPLES, 4 * width))]).T
    theirs, ours = (_survives(lab, side, inner, ratio, *triples) for side in sides)
    if np.array_equal(theirs, ours):
        return None
    deeds = [ANOTHER_ORDER, ""]
    if not inner.lacks_last and 2 * count * count.bit_length() <= _MOST_CALLS * width and lab.probe_budget is None:
        for number, side in enumerate(sides):
            with suppress(NotATree):
                deeds[number] = _tree_words(lab, side, inner, ratio)
    if deeds[0] == deeds[1]:  # two irregular trees
        deeds = ["adds in another order", ""]
    experiment = "a small term survives other pairs of large ones that cancel"
    return Finding("reduction_order", inner.stage, deeds[0], deeds[1], inner.outputs, experiment=experiment)


def order(lab: Lab, inner: InnerSum) -> Finding | None:
    if inner.shape[1] < 3:
        return None
    found = lab.remember(("order", inner.stage, key_of(inner.call)), partial(_order, lab, inner))
    return found and found._replace(outputs=inner.outputs)
