"""Finding fresh inputs on which a named choice decides an output. Only programs are run, so the inputs stay fresh."""

import zlib
from collections.abc import Callable
from functools import partial

import numpy as np

from harness.arithmetic.choices import Choice
from harness.arithmetic.describe import deed
from harness.diagnose.changes import key_of
from harness.diagnose.counting import ENOUGH, decided
from harness.diagnose.draws import alike
from harness.diagnose.lab import Lab
from harness.diagnose.model import AnyModel
from harness.diagnose.samples import interpreter_for
from harness.diagnose.verify import Contest
from harness.ops import Inputs
from harness.ops.seeded import generate, seeded

_MOST_DRAWS, _MOST_ELEMENTS, _FEWEST_ROWS = 512, 1 << 21, 160  # to look through, for one contest
_WAYS = 3  # ordinary inputs, and the two ways of Model.sharpened. The one that decides most is drawn most
_MOST_LIKE_THE_CASE = 64
_BATCH_ELEMENTS = 1 << 20
_FIRST_SEED = 1 << 20  # beyond those of the other draws

_Scores = list[tuple[int, int, int]]  # the results that a draw decides, its way and its seed


def _draw(lab: Lab, model: AnyModel, choice: Choice, way: int, seed: int) -> Inputs:
    ordinary = generate(model.call, lab.values, seed)
    return model.sharpened(choice, ordinary, way, seeded(seed + 1)) if way else ordinary


def _scored(model: AnyModel, contest: Contest, draw: Callable[[int, int], Inputs], seed: int, most: int) -> _Scores:
    """Looks through at most `most` draws. The best come first."""
    (named, rival), names = contest.programs, list(contest.claim.fresh[0].outputs)
    rng, found, left = np.random.default_rng(seed), _Scores(), most
    count, tries, wins = max(2 * ENOUGH // model.samples, _WAYS), np.zeros(_WAYS), np.zeros(_WAYS)
    while left and wins.sum() < ENOUGH:
        count = min(count, left, max(_BATCH_ELEMENTS // model.call.input.size, _WAYS))
        rates = ((wins + 0.3) / (tries + 1)) ** 2
        ways = rng.choice(_WAYS, count, p=rates / rates.sum()) if tries.any() else np.arange(count) % _WAYS
        keys = list(zip(ways.tolist(), (_FIRST_SEED + rng.integers(1 << 40, size=count)).tolist(), strict=True))
        interpreter = interpreter_for(model, [draw(*key) for key in keys])
        scores = decided(model, named, rival, interpreter.run(named, names), interpreter.run(rival, names))
        found += [(score, *key) for score, key in zip(scores.tolist(), keys, strict=True) if score]
        tries, wins = tries + np.bincount(ways, minlength=_WAYS), wins + np.bincount(ways, scores, _WAYS)
        left, count = left - count, 2 * count
        if tries.sum() >= left and not wins.any():
            break
    return sorted(found, reverse=True)


def _best(scores: _Scores, draw: Callable[[int, int], Inputs], missing: int) -> tuple[list[Inputs], int]:
    """As few as decide the missing results, and how many are missing even so."""
    draws = []
    for score, way, seed in scores:
        if missing > 0:
            draws.append(draw(way, seed))
            missing -= score
    return draws, missing


def deciding_draws(lab: Lab, model: AnyModel, case: Inputs, contest: Contest, series: int) -> list[Inputs]:
    """As few as give the contest the evidence that it lacks, or else all that were found."""
    choice, own, rival = contest.key
    most = min(_MOST_DRAWS, max(_MOST_ELEMENTS // model.call.input.size, -(-_FEWEST_ROWS // model.samples)))
    most = max(most // (2 if contest.is_detail else 1), _WAYS)
    # Each contest has seeds of its own, so that no draw is counted twice.
    seed = zlib.crc32(f"{series} {choice.stage} {deed(choice, own)} {deed(choice, rival)}".encode())
    draws, missing = list[Inputs](), contest.missing
    if not choice.rare:
        draw, names = partial(_draw, lab, model, choice), tuple(contest.claim.fresh[0].outputs)
        key = key_of(model.call), frozenset(contest.programs[0].assignment.items()), contest.key, names, series
        draws, missing = _best(lab.remember(key, partial(_scored, model, contest, draw, seed, most)), draw, missing)
    if missing > 0 and not contest.is_detail and contest.matters_to_the_case:  # it may need values like the case's

        def like_the_case(way: int, seed: int) -> Inputs:
            return alike(case, seed)

        scores = _scored(model, contest, like_the_case, seed + 1, min(most, _MOST_LIKE_THE_CASE))
        draws += _best(scores, like_the_case, missing)[0]
    return draws
