import re
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import torch

from harness.arithmetic.choices import SumSite
from harness.arithmetic.describe import draw
from harness.arithmetic.guesses import simple_orders
from harness.arithmetic.library_orders import NllCascade, TorchSum
from harness.arithmetic.orders import Chain, Halve, Lanes, Pairs, Place, Tiles
from harness.arithmetic.patterns import pattern_of
from harness.arithmetic.rescaling import Online
from harness.arithmetic.rounding import fma, fma_by_libm
from harness.arithmetic.trees import NotATree, read_tree, tree_of
from harness.diagnose.families.softmax.probes import triples
from tests.support import ROOT, needs_avx2

RNG = np.random.default_rng(0)


def questions_for(total, count):
    return lambda i, j, k: total(triples(count, i, j, k, 1, np.float32(0.7 * 2**-24))) > 1


def read(order, count):
    return read_tree(count, questions_for(lambda terms: order.add(terms, Place(np.arange(len(terms)))), count))


@pytest.mark.parametrize("multiply_add", [fma, fma_by_libm])
def test_an_fma_rounds_once(multiply_add):
    a, b = 1 + RNG.random((2, 70))

    errors = multiply_add(a, b, -a * b)

    assert errors.tolist() == [Fraction(x) * Fraction(y) - Fraction(x * y) for x, y in zip(a, b, strict=True)]


@needs_avx2
@pytest.mark.parametrize("shape", [(3, 7, 1), (3, 133, 1), (2, 1100, 1), (2, 70, 37), (2, 19, 5)], ids=str)
def test_the_order_of_torch_sum_is_torchs(shape):
    x = RNG.standard_normal(shape).astype(np.float32)
    rows = x.transpose(0, 2, 1).reshape(-1, shape[1])

    sums = TorchSum(8).add(rows, Place(np.arange(len(rows)), shape[2]))

    assert np.array_equal(sums, torch.from_numpy(x).sum(1).flatten())


def test_the_order_of_nll_loss_skips_the_carries_of_ignored_samples():
    losses, kept = RNG.random((20, 300), np.float32), RNG.random((20, 300)) > 0.3
    pairs = zip(torch.from_numpy(losses), torch.from_numpy(np.where(kept, 0, -100)), strict=True)

    totals = NllCascade().add(losses * kept, Place(np.zeros(20, int), 1, kept))

    assert totals.tolist() == [torch.nn.functional.nll_loss(-x[:, None], t, reduction="sum") for x, t in pairs]


@pytest.mark.parametrize(
    ("order", "words"),
    [
        (Lanes(32, Halve()), "in 32 lanes, then at distances 16 to 1"),
        (Lanes(7, Chain()), "in 7 lanes, then the lanes first to last"),
        (Tiles(24, Pairs(), Chain()), "in tiles of 24, each neighbours in pairs, then the tiles first to last"),
    ],
)
def test_a_tree_that_is_read_from_a_black_box_is_told_by_its_loops(order, words):
    assert pattern_of(read(order, 133), SumSite(133, "float32")).words == words


def test_a_tree_with_no_pattern_replays_and_is_drawn():
    def total(t):
        return (t[:, 4] + t[:, 1] + t[:, 6]) + ((t[:, 0] + t[:, 5]) + (t[:, 2] + t[:, 3]))

    tree, terms = read_tree(7, questions_for(total, 7)), RNG.standard_normal((200, 7)).astype(np.float32)

    assert np.array_equal(tree.add(terms, Place(np.arange(200))), total(terms))
    assert pattern_of(tree, SumSite(7, "float32")).words == "in a fixed order with no regular pattern"
    assert list(draw(tree_of(Lanes(3, Chain()), 7).nested())) == ["+", "├─ 0 + 3 + 6", "├─ 1 + 4", "└─ 2 + 5"]


def test_a_wide_accumulator_is_not_read_as_a_tree():
    with pytest.raises(NotATree):
        read_tree(9, questions_for(lambda terms: terms.sum(1, np.float64).astype(np.float32), 9))


def test_answers_that_split_nothing_end_the_reading_early():
    rounds = []

    with pytest.raises(NotATree):
        read_tree(1000, lambda i, j, k: rounds.append(len(i)) or np.zeros(len(i), bool))

    assert len(rounds) == 5


def test_the_judge_imports_no_candidate():
    code = "import sys, harness.arithmetic.describe, harness.arithmetic.interpreter, harness.arithmetic.patterns, "
    code += "harness.arithmetic.writing; print(*{n.split('.')[1] for n in sys.modules if n.startswith('harness.')})"

    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split() == ["arithmetic"]


def test_the_diagnosis_takes_no_launch_plan_from_our_kernels():
    folders = (ROOT / "harness" / name for name in ("arithmetic", "diagnose", "ops"))
    texts = (path.read_text() for folder in folders for path in folder.rglob("*.py"))

    imported = {
        module for text in texts for module in re.findall(r"from (harness\.(?:kernels|devices)\S*) import", text)
    }

    assert imported == {"harness.devices.nvidia_math"}  # NVIDIA's functions, held to a card's recordings


@pytest.mark.parametrize("ends", ["padded", "single", "aligned"])
@pytest.mark.parametrize(("count", "lanes", "width"), [(3, 4, 4), (133, 8, 1), (1001, 8, 4), (1024, 16, 8)])
def test_lanes_add_as_a_loop_over_their_terms_does(count, lanes, width, ends):
    terms = RNG.random((4, count), np.float32)

    def by_a_loop(row):
        head = min(-row * count % width, count) if ends == "aligned" else 0
        tail = count if ends == "padded" else count - (count - head) % width
        sums = [np.float32(0)] * lanes
        for start, end, size in ((0, head, 1), (head, tail, width), (tail, count, 1)):
            for place in range(start, end):
                sums[(place - start) // size % lanes] += terms[row, place]
        return sum(sums)

    aligned = ends == "aligned"
    order = Lanes(lanes, Chain(), width, "single" if aligned else ends, head="single" if aligned else "")
    assert order.add(terms, Place(np.arange(4))).tolist() == [*map(by_a_loop, range(4))]


def test_an_fma_takes_a_reversed_axis_of_one():
    a = np.ones((3, 1))[:, ::-1]

    assert fma(a, a, a).tolist() == [[2.0]] * 3


def test_an_online_sum_merges_in_the_tree_that_it_names():
    x, place = np.zeros((6, 256), np.float32), Place(np.arange(6))
    terms = RNG.random(x.shape, np.float32)  # every maximum is 0, so nothing is rescaled and only the tree shows

    for join in (Halve(), Pairs(), Chain(), Tiles(32, Halve(), Halve()), Tiles(32, Pairs(), Chain())):
        online = Online(Lanes(256, join), "local")
        merged = online._in_pairs(join, terms, x, lambda z, _: np.exp(z), place)

        assert np.array_equal(merged, join.add(terms, place)), join.words


def test_no_two_simple_orders_have_the_same_words():
    assert len({order.words for order in simple_orders(8)}) == len(simple_orders(8))
