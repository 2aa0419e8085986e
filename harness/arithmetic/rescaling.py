"""Online sums of exp(x - max), which find the maximum in the same pass and rescale as it grows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Literal

import numpy as np

from harness.arithmetic.orders import (
    Accumulator,
    Chain,
    Deal,
    Halve,
    Lanes,
    Order,
    Pairs,
    Place,
    Tiles,
    chain,
    in_runs,
    padded,
    tiles_of,
)
from harness.arithmetic.rounding import Array, fma, through_torch

Exp = Callable[[Array, Place], Array]

_MERGES = {
    "running": "online, rescaling as the maximum grows",
    "local": "online, each from its own maximum and rescaled at every merge",
    "once": "each from its own maximum, rescaled once at the end",
}


def _lowest(x: Array) -> float:
    """Maxima start here, because -inf - -inf would spoil a masked stretch."""
    return float(np.finfo(x.dtype).min)


def _in_float32(exp: Exp, x: Array, place: Place) -> Array:
    return exp(x.astype(np.float32), place).astype(x.dtype)


@dataclass(frozen=True)
class Online(Order):
    """Each lane of `order`, or its one walk over the tiles, keeps a maximum beside its sum."""

    order: Lanes | Tiles
    # How tiles or lanes meet. running: each tile's terms are taken from the maximum so far. local: from the
    # tile's own, and both sums are rescaled. once: all are rescaled to the final maximum, and then added.
    merge: Literal["running", "local", "once"] = "running"
    fused: bool = False  # sum * scale + terms is one fma
    two_passes: bool = False  # each lane finds its maximum first, so only the lanes' sums are rescaled
    # Which of two sums is scaled by an fma when they merge. smaller: the one with the smaller maximum.
    fused_merge: Literal["", "first", "second", "smaller"] = ""
    by_vector: bool = False  # the maximum grows once for each vector, as it always does where vectors are summed alone
    wide: Literal["", "sum", "log"] = ""  # the sum is a float64, until when Accumulator says. Then `x` is one too

    @property
    def words(self) -> str:
        fusing = f", fusing the {self.fused_merge} sum's scaling at a merge" if self.fused_merge else ""
        if self.two_passes:
            when = "at every merge" if self.merge == "local" else "once at the end"
            return f"{self.order.words}; each lane from its own maximum, rescaled {when}{fusing}"
        order = Accumulator("float64", until=self.wide) if self.wide else self.order
        how = f"{' by an fma' if self.fused else ''}{', once for each vector' if self.by_vector else ''}"
        return f"{order.words}; {_MERGES[self.merge]}{how}{fusing}"

    def add(self, terms: Array, place: Place) -> Array:
        return self.order.add(terms, place)

    def add_exponentials(self, x: Array, exp: Exp, place: Place) -> Array:
        if self.wide:
            exp = partial(_in_float32, exp)
        if isinstance(self.order, Tiles):
            return self._tiles(self.order, x, exp, place)
        lanes = self.order

        def total(rows: Array | slice, deal: Deal) -> Array:
            at, packs = Place(place.rows[rows], place.inner), deal(x[rows], -np.inf)
            if not (lanes.pack or self.by_vector):
                packs = packs.reshape(*packs.shape[:-2], -1, 1)
            maxima = np.maximum.accumulate(reduce(np.maximum, np.moveaxis(packs, -1, 0), x.dtype.type(_lowest(x))), -1)
            if self.two_passes:
                maxima = np.broadcast_to(maxima[..., -1:], maxima.shape)
            terms = exp(packs - maxima[..., None], at)
            if lanes.pack:
                sums = lanes.pack.add(terms, at)
            else:
                sums, maxima = terms.reshape(*terms.shape[:-2], -1), np.repeat(maxima, terms.shape[-1], -1)
            sums, maxima = self._walk(sums, maxima, exp, at), maxima[..., -1]
            if self.merge == "local":
                return self._in_pairs(lanes.across, sums, maxima, exp, at)
            return lanes.across.add(sums * exp(maxima - maxima.max(-1, keepdims=True), at), at)

        return lanes.by_alignment(x.shape[-1], place, total)

    def _step(self, total: Array, scale: Array, terms: Array) -> Array:
        return fma(total, scale, terms) if self.fused else np.asarray(total * scale + terms)

    def _merged(self, a: Array, a_scale: Array, b: Array, b_scale: Array) -> Array:
        if not self.fused_merge:
            return np.asarray(a * a_scale + b * b_scale)
        fuses_a = a_scale < b_scale if self.fused_merge == "smaller" else self.fused_merge == "first"
        return np.where(fuses_a, fma(a, a_scale, b * b_scale), fma(b, b_scale, a * a_scale))

    def _walk(self, sums: Array, maxima: Array, exp: Exp, place: Place) -> Array:
        """Adds `sums` in order; each is relative to the running maximum beside it."""
        count = sums.shape[-1]
        if count == 1:
            return sums[..., 0]
        scales = exp(maxima[..., :-1] - maxima[..., 1:], place)
        rescaled = (1 + np.flatnonzero((scales != 1).reshape(-1, count - 1).any(0))).tolist()
        total = chain(sums[..., : min(rescaled, default=count)])
        for step, end in pairwise([*rescaled, count]):
            total = self._step(total, scales[..., step - 1], sums[..., step])
            if end > step + 1:  # a long walk rarely meets a new maximum, and adds quickly in between
                total = chain(np.concatenate([total[..., None], sums[..., step + 1 : end]], -1))
        return total

    def _in_pairs(self, join: Order, sums: Array, maxima: Array, exp: Exp, place: Place) -> Array:
        """Merges (maximum, sum) two at a time, rescaling both."""
        if isinstance(join, Tiles) and not join.centred:
            missing = -sums.shape[-1] % join.size
            sums = in_runs(padded(sums, 0, missing), join.size)[0]
            maxima = in_runs(padded(maxima, 0, missing, _lowest(sums)), join.size)[0]
            sums = self._in_pairs(join.within, sums, maxima, exp, place)
            return self._in_pairs(join.across, sums, maxima.max(-1), exp, place)
        if join not in (Chain(), Halve(), Pairs()):  # NaN matches nothing, and another tree would belie the words
            return np.full_like(sums[..., 0], np.nan)
        if join == Chain():
            running = np.maximum.accumulate(maxima, -1)
            return self._walk(sums * exp(maxima - running, place), running, exp, place)
        missing = (1 << (sums.shape[-1] - 1).bit_length()) - sums.shape[-1]
        sums, maxima = padded(sums, 0, missing), padded(maxima, 0, missing, _lowest(sums))
        while half := sums.shape[-1] // 2:
            a, b = (np.s_[..., :half], np.s_[..., half:]) if join == Halve() else (np.s_[..., ::2], np.s_[..., 1::2])
            top = np.maximum(maxima[a], maxima[b])
            sums = self._merged(sums[a], exp(maxima[a] - top, place), sums[b], exp(maxima[b] - top, place))
            maxima = top
        return sums[..., 0]

    def _tiles(self, tiles: Tiles, x: Array, exp: Exp, place: Place) -> Array:
        count = x.shape[-1]
        maxima = in_runs(padded(x, 0, -count % tiles.size, -np.inf), tiles.size)[0].max(-1, initial=_lowest(x))
        if self.merge == "running":
            maxima = np.maximum.accumulate(maxima, -1)
        if isinstance(tiles.within, Online):
            parts = [tiles.within.add_exponentials(each, exp, place) for each in tiles_of(x, tiles.size)]
        else:
            terms = exp(x - np.repeat(maxima, tiles.size, -1)[..., :count], place)
            parts = [tiles.within.add(each, place) for each in tiles_of(terms, tiles.size)]
        sums = np.concatenate(parts, -1)
        if self.merge == "running":
            return self._walk(sums, maxima, exp, place)
        if self.merge == "local":
            return self._in_pairs(tiles.across, sums, maxima, exp, place)
        return tiles.across.add(sums * exp(maxima - maxima.max(-1, keepdims=True), place), place)


@dataclass(frozen=True)
class OfLogs(Order):
    """Each tile's sum becomes a logsumexp of its own, and only those are combined."""

    order: Tiles
    by_logaddexp: bool = False  # one after another, and not by a second logsumexp
    padded: bool = False  # the last tile is filled up with -inf

    @property
    def words(self) -> str:
        within, across = self.order.within.inner_words, self.order.across.inner_words
        tiles = f"{'padded ' if self.padded else ''}tiles of {self.order.size}"
        joined = "logaddexp, first to last" if self.by_logaddexp else f"a second logsumexp, {across}"
        return f"in {tiles}, each {within}; the tiles' logsumexps then meet by {joined}"

    def add(self, terms: Array, place: Place) -> Array:
        return self.order.add(terms, place)

    def logsumexp(self, x: Array, exp: Exp, log: Exp, place: Place) -> Array:
        def of(values: Array, order: Order) -> Array:
            top = values.max(-1, keepdims=True, initial=_lowest(x))
            return np.asarray(log(order.add(exp(values - top, place), place)[..., None], place) + top)[..., 0]

        size = self.order.size
        filled = padded(x, 0, -x.shape[-1] % size if self.padded else 0, -np.inf)
        logs = np.concatenate([of(tiles, self.order.within) for tiles in tiles_of(filled, size)], -1)
        if not self.by_logaddexp:
            return of(logs, self.order.across)
        # torch.logaddexp has another loop for a tensor's last elements, so each draw gets calls of its own.
        draws = np.split(logs, np.flatnonzero(place.rows == 0)[1:])
        return np.concatenate([reduce(_logaddexp, draw.T) for draw in draws])


def _logaddexp(a: Array, b: Array) -> Array:
    return through_torch(lambda a, b: a.logaddexp(b), a, b)
