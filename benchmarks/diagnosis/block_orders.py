"""Seeded kernels that give a long row to a block of threads, written as loops and apart from harness/arithmetic."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

Array = Any  # of NumPy, whose arithmetic has no types

CLASSES = (32000, 32001, 49152, 50257, 65536, 100277, 128256, 151936)
OPERATIONS = ("softmax", "log_softmax", "cross_entropy", "logsumexp", "sum")


def _in_turn(values: Array) -> Array:
    return np.add.accumulate(values, 0)[-1]


def _halving(values: Array) -> Array:
    while len(values) > 1:
        half = 1 << (len(values) - 1).bit_length() - 1
        values = np.concatenate([values[: len(values) - half] + values[half:], values[len(values) - half : half]])
    return values[0]


def _pairing(values: Array) -> Array:
    while len(values) > 1:
        values = np.concatenate([values[:-1:2] + values[1::2], values[len(values) // 2 * 2 :]])
    return values[0]


def _shapeless(values: Array) -> Array:
    rng, nodes = random.Random(len(values)), list(values)
    while len(nodes) > 1:
        nodes.append(nodes.pop(rng.randrange(len(nodes))) + nodes.pop(rng.randrange(len(nodes))))
    return nodes[0]


JOINS: dict[str, Callable[[Array], Array]] = {
    "in turn": _in_turn,
    "halving": _halving,
    "pairing": _pairing,
    "shapeless": _shapeless,
}


class Block(NamedTuple):
    threads: int
    width: int
    vector: str  # each element onto the thread's sum; or "accumulators", one for each; or a key of JOINS
    head: str
    tail: str
    warp: str  # a key of JOINS, or "" where all threads meet in shared memory
    across: str
    tile: int  # classes for each block, or 0
    tiles: str

    def _of_a_block(self, terms: Array, unaligned: int) -> Array:
        threads, width = self.threads, self.width
        sums = np.zeros((width if self.vector == "accumulators" else 1, threads), terms.dtype)

        def singly(part: Array, takers: int) -> None:
            for start in range(0, len(part), takers):
                sums[0, : len(part[start : start + takers])] += part[start : start + takers]

        if self.head:
            singly(terms[:unaligned], 1 if self.head == "first thread" else threads)
            terms = terms[unaligned:]
        whole = len(terms) - len(terms) % {"masked": 1, "rounds": threads * width}.get(self.tail, width)
        loads = np.pad(terms[:whole], (0, -whole % (threads * width))).reshape(-1, threads, width).swapaxes(1, 2)
        if self.vector in JOINS:
            loads = JOINS[self.vector](loads.swapaxes(0, 1))
        sums = _in_turn(np.concatenate([sums[None], loads.reshape(-1, *sums.shape)]))
        if self.tail != "after the threads":
            singly(terms[whole:], 1 if self.tail == "first thread" else threads)
        own = _in_turn(sums)
        total = JOINS[self.across](JOINS[self.warp](own.reshape(-1, 32).T) if self.warp else own)
        return _in_turn(np.append(total, terms[whole:])) if self.tail == "after the threads" else total

    def add(self, rows: Array) -> Array:
        """As (rows, 1). The rows lie end to end, from an aligned address."""
        count, totals = rows.shape[1], []
        for number, row in enumerate(rows):
            tiles = np.split(row, range(self.tile, count, self.tile)) if self.tile else [row]
            totals.append(
                JOINS[self.tiles](np.array([self._of_a_block(t, -number * count % self.width) for t in tiles]))
            )
        return np.array(totals)[:, None]

    def functions(self) -> dict[str, Callable[..., torch.Tensor]]:
        def total(terms: torch.Tensor) -> torch.Tensor:
            return torch.from_numpy(self.add(terms.numpy()))

        def log_sum(z: torch.Tensor) -> torch.Tensor:
            return total(z.exp()).log()

        def shifted(x: torch.Tensor) -> torch.Tensor:
            return x.float() - x.amax(1, keepdim=True).float()

        def softmax(x: torch.Tensor, dim: int) -> torch.Tensor:
            terms = shifted(x).exp()
            return (terms / total(terms)).to(x.dtype)

        def log_softmax(x: torch.Tensor, dim: int) -> torch.Tensor:
            return (shifted(x) - log_sum(shifted(x))).to(x.dtype)

        def cross_entropy(x: torch.Tensor, target: torch.Tensor, reduction: str = "mean") -> torch.Tensor:
            return torch.nn.functional.nll_loss(log_softmax(x, 1), target, reduction=reduction)

        def logsumexp(x: torch.Tensor, dim: int, keepdim: bool = False) -> torch.Tensor:
            return (log_sum(shifted(x))[:, 0] + x.amax(1).float()).to(x.dtype)

        def add(x: torch.Tensor, dim: int, keepdim: bool = False) -> torch.Tensor:
            return total(x.float())[:, 0].to(x.dtype)

        return dict(zip(OPERATIONS, (softmax, log_softmax, cross_entropy, logsumexp, add), strict=True))


def random_block(rng: random.Random) -> Block:
    threads, width = rng.choice([32, 64, 96, 128, 192, 256, 384, 512, 768, 1024]), rng.choice([1, 2, 4, 4, 8])
    tile = rng.choice([0, 0, 0, threads * width * rng.choice([3, 4, 8, 16]), 8192])
    return Block(
        threads,
        width,
        vector=rng.choice(["each", "each", "accumulators", "in turn", "halving", "pairing"]),
        head="" if tile else rng.choice(["", "", "singly", "first thread"]),
        tail=rng.choice(["masked", "singly", "rounds", "first thread", "after the threads"]),
        warp=rng.choice(["", "halving", "halving", "pairing", "in turn", "shapeless"]),
        across=rng.choice(["halving", "in turn", "pairing"]),
        tile=tile,
        tiles=rng.choice(["in turn", "halving", "pairing"]),
    )
