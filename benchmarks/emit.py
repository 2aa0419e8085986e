"""How many of the default sweep's packed cases get a kernel from `zeroulp emit`, on a seeded sample.

Each case that gets one is then run on two more seeds, which emit never saw. Unstable cases are left out, and so are
those that the target does not compute.
"""

import argparse
import random
import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.cases.case import Case
from harness.cases.collect import collect
from harness.compare import compare
from harness.emit.emission import Emission, emission_for
from harness.emit.module import CANDIDATE
from harness.ops.seeded import generate
from harness.sides.user_module import UserModule

_SEEDS = (20260001, 20260002)


def sample(emission: Emission, seed: int) -> Iterator[Case]:
    cases = collect([]).cases
    random.Random(seed).shuffle(cases)
    for case in cases:
        if case.call and case.call.manner.is_packed and not case.call.instability(emission.is_on_cuda):
            try:
                emission.target.run(case.call, generate(case.call, case.variation.values, 0))
            except Exception:  # a run does not hold such a case against any candidate
                continue
            yield case


def what_is_left(emission: Emission, case: Case) -> str:
    """Nothing for a strict pass."""
    assert case.call
    with tempfile.TemporaryDirectory() as folder:
        if left := emission.run([case], Path(folder), lambda done, total: None).left:
            return left[case.id]
        emitted = UserModule(str(Path(folder, CANDIDATE)), emission.device)
        for seed in _SEEDS:
            inputs = generate(case.call, case.variation.values, seed)
            if compare(emitted.run(case.call, inputs), emission.target.run(case.call, inputs)).failing:
                return "FALSE SUCCESS"
    return ""


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--like", default="torch")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu-seconds", type=float, default=360, help="no case is begun after so many")
    options, passed, count = parser.parse_args(), 0, 0
    first = emission_for(options.like)
    for case in sample(first, options.seed):
        if (before := cpu_seconds()) > options.cpu_seconds:
            break
        emission = Emission(first.target, first.name, first.device, first.is_on_cuda)
        emission.lab = first.lab  # it remembers the programs of simpler calls
        left = what_is_left(emission, case)
        passed, count = passed + (not left), count + 1
        print(f"{cpu_seconds() - before:5.1f} s  {'LEFT' if left else 'pass'}  {case.config}  {left}", flush=True)
    print(f"{passed} of {count} cases pass strictly, in {cpu_seconds():.0f} s of CPU.")


if __name__ == "__main__":
    main()
