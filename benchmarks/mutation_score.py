"""How many of the faults in mutations/ the default sweep catches. Run it as `python -m benchmarks.mutation_score`."""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.mutations import MUTANTS
from benchmarks.mutations.call import PYTORCH
from harness.api.in_process import sides_here
from harness.backends.pinned_torch import torch
from harness.cases.case import Case
from harness.cases.collect import collect
from harness.evaluate.evaluation import evaluate
from harness.store.results import Result
from harness.store.settings import Settings

_SETTINGS = Settings("<mutant>", ("compatible",), "cpu", diagnose=False)


def first_failure(cases: Sequence[Case], name: str, function: Callable[..., Any]) -> Result | None:
    """The first result that would fail the gate, with the cases in the sweep's own order."""
    with sides_here(_SETTINGS, {name: function}, None, None, None) as sides:
        for case in cases:
            *_, (result, _) = evaluate(sides, case, _SETTINGS.modes)
            if result.status in ("mismatch", "candidate_error"):
                return result
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--function", action="append", choices=list(PYTORCH), help="only these functions' faults")
    parser.add_argument("--round", type=int, choices=(1, 2, 3, 4), help="only that set")
    parser.add_argument("--verbose", action="store_true", help="also print the case that catches each")
    options = parser.parse_args()
    cases, functions = collect([]).cases, options.function or list(PYTORCH)
    for name in functions:
        if failure := first_failure(cases, name, PYTORCH[name]):
            raise SystemExit(f"PyTorch's own {name} fails {failure.config}, so a catch would show nothing.")
    totals, caught = Counter[str](), Counter[str]()
    chosen = [each for each in MUTANTS.values() if each.offers in functions and options.round in (None, each.round)]
    for mutant in chosen:
        mutant.reset()
        failure = first_failure(cases, mutant.offers, mutant.function)
        totals[mutant.area] += 1
        caught[mutant.area] += failure is not None
        if failure is None:
            print(f"Missed: {mutant.name} ({mutant.offers}). {mutant.summary}")
        elif options.verbose:
            print(f"{mutant.name}: {failure.status} on {failure.config}")
    print(", ".join(f"{area} {caught[area]} of {total}" for area, total in totals.items()))
    print(f"Caught {caught.total()} of {totals.total()} with {len(cases):,} cases, torch {torch.__version__}.")


if __name__ == "__main__":
    main()
