"""Finding fresh inputs on which a named choice decides an output. Only programs are run, so the inputs stay fresh."""

import zlib
from collections.abc import Sequence
from functools import partial

import numpy as np

from harness.arithmetic.choices import Choice
from harness.arithmetic.describe import deed
from harness.diagnose.changes import key_of
from harness.diagnose.counting import ENOUGH, decided
from harness.diagnose.lab import Lab
from harness.diagnose.model import AnyModel
from harness.diagnose.samples import interpreter_for
from harness.diagnose.verify import Contest
from harness.ops import Inputs
from harness.ops.seeded import generate, seeded

_MOST_DRAWS, _MOST_ELEMENTS, _FEWEST_ROWS = 512, 1 << 21, 160  # to look through, for one contest
_WAYS = 3  # ordinary inputs, and the two ways of Model.sharpened. The one that decides most is drawn most
_BATCH_ELEMENTS = 1 << 20
_FIRST_SEED = 1 << 20  # beyond those of the other draws


def _draw(lab: Lab, model: AnyModel, choice: Choice, way: int, seed: int) -> Inputs:
    ordinary = generate(model.call, lab.values, seed)
    return model.sharpened(choice, ordinary, way, seeded(seed + 1)) if way else ordinary


def _scored(lab: Lab, model: AnyModel, contest: Contest, names: list[str], seed: int) -> list[tuple[int, int, int]]:
    """The results that each draw decides, with its way and its seed. The best come first."""
    (named, rival), size = contest.programs, model.call.input.size
    left = min(_MOST_DRAWS, max(_MOST_ELEMENTS // size, -(-_FEWEST_ROWS // model.samples)))
    left = max(left // (2 if contest.is_detail else 1), _WAYS)
    rng, found = np.random.default_rng(seed), list[tuple[int, int, int]]()
    count, tries, wins = max(2 * ENOUGH // model.samples, _WAYS), np.zeros(_WAYS), np.zeros(_WAYS)
    while left and wins.sum() < ENOUGH:
        count, rates = min(count, left, max(_BATCH_ELEMENTS // size, _WAYS)), (wins + 0.3) / (tries + 1)
        ways = rng.choice(_WAYS, count, p=rates**2 / (rates**2).sum()) if tries.any() else np.arange(count) % _WAYS
        keys = list(zip(ways.tolist(), (_FIRST_SEED + rng.integers(1 << 40, size=count)).tolist(), strict=True))
        interpreter = interpreter_for(model, [_draw(lab, model, contest.choice, *key) for key in keys])
        scores = decided(model, named, rival, interpreter.run(named, names), interpreter.run(rival, names))
        found += [(score, *key) for score, key in zip(scores.tolist(), keys, strict=True) if score]
        tries, wins = tries + np.bincount(ways, minlength=_WAYS), wins + np.bincount(ways, scores, _WAYS)
        left, count = left - count, 2 * count
        if tries.sum() >= left and not wins.any():
            break
    return sorted(found, reverse=True)


def deciding_draws(lab: Lab, model: AnyModel, contests: Sequence[Contest], series: int) -> list[Inputs]:
    """As few as give each contest the evidence that it lacks, or else all that were found."""
    draws = []
    for contest in contests:
        names, rivalry = list(contest.claim.fresh[0].outputs), (contest.choice, contest.rival)
        key = key_of(model.call), frozenset(contest.programs[0].assignment.items()), rivalry, tuple(names), series
        # Each contest has seeds of its own, so that no draw is counted twice.
        seed = zlib.crc32(f"{series} {contest.choice.stage} {deed(*contest.key[:2])} {deed(*rivalry)}".encode())
        found = lab.remember(key, partial(_scored, lab, model, contest, names, seed))
        needed = int(np.searchsorted(np.cumsum([score for score, *_ in found]), contest.missing)) + 1
        draws += [_draw(lab, model, contest.choice, way, seed) for _, way, seed in found[:needed]]
    return draws
