"""How many of the default sweep's packed cases get a kernel from `zeroulp emit`.

The cases are shuffled and emitted in batches, so those that are done when a run stops are a random sample. The files
of each batch then run its cases on two more seeds, which the emitter never saw. Other batch sizes are not tried.
Matrix products and attention are left out, as are unstable cases and those that the target does not compute.
"""

import argparse
import json
import math
import random
import re
import resource
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.cases.case import Case
from harness.cases.collect import collect
from harness.compare import compare
from harness.emit.emission import Emission, emission_for
from harness.ops.products.base import ProductCall
from harness.ops.seeded import generate
from harness.sides.base import Side

_SEEDS = (20260001, 20260002)
_BATCH = 200
_Z = 1.96


class Verdict(NamedTuple):
    id: str
    config: str
    missing: str  # nothing, if it passes
    seconds: float  # its share of its batch's CPU time


def counts(emission: Emission, case: Case) -> bool:
    call = case.call
    if not call or isinstance(call, ProductCall) or not call.manner.is_packed or call.instability(emission.is_on_cuda):
        return False
    try:
        emission.target.run(call, generate(call, case.variation.values, 0))
    except Exception:  # a run does not hold such a case against any candidate
        return False
    return True


def passes_afresh(emitted: Side, target: Side, case: Case) -> bool:
    assert case.call
    draws = (generate(case.call, case.variation.values, seed) for seed in _SEEDS)
    return not any(compare(emitted.run(case.call, inputs), target.run(case.call, inputs)).failing for inputs in draws)


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def verdicts_on(emission: Emission, cases: list[Case]) -> list[Verdict]:
    start = cpu_seconds()
    with tempfile.TemporaryDirectory() as folder:
        shown, left, _ = emission.run(cases, Path(folder), lambda done, total: None)
        if shown:
            emitted = emission.builds.side(Path(folder))
            failed = (case for case in cases if case.id in shown and not passes_afresh(emitted, emission.target, case))
            left |= {case.id: "FALSE SUCCESS" for case in failed}
    seconds = (cpu_seconds() - start) / len(cases)
    return [Verdict(case.id, case.config, left.get(case.id, ""), seconds) for case in cases]


def lower_bound(passed: int, count: int) -> float:
    """The lower end of Wilson's 95% interval."""
    spread = _Z * math.sqrt(passed * (count - passed) / count + _Z**2 / 4)
    return (passed + _Z**2 / 2 - spread) / (count + _Z**2)


def summary(verdicts: list[Verdict], population: int) -> Iterator[str]:
    left, count = [each for each in verdicts if each.missing], len(verdicts)
    yield from (f"{each.config}\n  {each.missing}" for each in left)
    for kind, times in Counter(re.split(r"\. |: ", each.missing)[0] for each in left).most_common():
        yield f"{times:5}  {kind}"
    passed, seconds = count - len(left), sum(each.seconds for each in verdicts)
    yield f"{passed:,} of {count:,} cases pass strictly ({passed / count:.1%}), in {seconds / count:.2f} s of CPU each."
    if count < population:
        yield f"Of all {population:,}, at least {lower_bound(passed, count):.1%} do, with 95% confidence."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--like", default="torch")
    parser.add_argument("--cases", type=int, help="stop after this many")
    parser.add_argument("--seed", type=int, default=0, help="of the shuffle")
    parser.add_argument("--log", type=Path, help="gets each batch's verdicts as JSON lines, and is resumed from")
    options = parser.parse_args()
    emission = emission_for(options.like, "cpu")
    emission.tries_other_calls = False
    lines = options.log.read_text().splitlines() if options.log and options.log.exists() else []
    known = {verdict.id: verdict for verdict in (Verdict(**json.loads(line)) for line in lines)}
    with np.errstate(all="ignore"):
        population = [case for case in collect([]).cases if counts(emission, case)]
        cases = random.Random(options.seed).sample(population, len(population))[: options.cases]
        waiting = [case for case in cases if case.id not in known]
        for first in range(0, len(waiting), _BATCH):
            verdicts = verdicts_on(emission, waiting[first : first + _BATCH])
            known |= {verdict.id: verdict for verdict in verdicts}
            if options.log:
                with options.log.open("a") as log:
                    log.writelines(json.dumps(verdict._asdict()) + "\n" for verdict in verdicts)
    print(*summary([known[case.id] for case in cases], len(population)), sep="\n")


if __name__ == "__main__":
    main()
