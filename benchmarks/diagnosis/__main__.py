"""Prints the diagnosis's figures. Name some sections, or none for all. Exits with 1 if a proof was wrong."""

import argparse
import importlib.util
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import harness.backends.pinned_torch  # noqa: F401
from benchmarks.diagnosis.random_programs import verdicts
from harness.cases.case import Case
from harness.cases.collect import collect
from harness.cases.lines import read_line
from harness.evaluate.evaluation import OWN_FAULT, evaluate
from harness.evaluate.sides import Sides
from harness.ops.dtypes import FLOATS, HALVES
from harness.ops.slices import SliceCall
from harness.store.results import Result
from harness.store.settings import Settings

PEERS = Path(__file__).with_name("peers")
FAULTS = Path(__file__).parents[2] / "tests" / "diagnose" / "faults"


def mismatches(candidate: str | Path, cases: Iterable[Case], probe_budget: int | None = None) -> list[Result]:
    sides = Sides.set_up(Settings(str(candidate), device="cpu", probe_budget=probe_budget))
    results = (list(evaluate(sides, case, ["fast"]))[-1].result for case in cases)
    return [result for result in results if result.status == "mismatch"]


def report(title: str, results: Sequence[Result]) -> None:
    evidence = Counter(result.evidence for result in results)
    faults = sum(note.startswith(OWN_FAULT) for result in results for note in result.experiments)
    shares = ", ".join(f"{evidence[word]} {word}" for word in ("proven", "indicated", "none"))
    print(
        f"{title}: {len(results)} mismatches, {shares}" + (f"; {faults} faults of our own" if faults else ""),
        flush=True,
    )


def random_programs(options: argparse.Namespace) -> int:
    wrong = 0
    for dtype in FLOATS:
        found = list(verdicts(dtype, range(options.first_seed, options.first_seed + options.seeds)))
        right, false = sum(verdict.right for verdict in found), [verdict.seed for verdict in found if verdict.wrong]
        print(
            f"random, {dtype}: {right} of {len(found)} proven with the right causes; wrong proofs: {false}", flush=True
        )
        wrong += len(false)
    return wrong


def planted(options: argparse.Namespace) -> int:
    """A module's name starts with its fault's cause. One made of PyTorch's operators has their roundings too."""
    cases, wrong, everything = collect([FAULTS.with_suffix(".yaml")]).cases[:: options.every], 0, []
    for module in sorted(FAULTS.glob("*__*.py")):
        cause, results = module.stem.partition("__")[0], mismatches(module, cases)
        everything += results
        report(f"{module.stem}, main cause right in {sum(result.cause == cause for result in results)}", results)
        for result in results:
            proven = set(result.causes.split("+")) if result.evidence == "proven" else {cause}
            if (cause == "semantics") != ("semantics" in proven):
                wrong += 1
                print(f"  WRONG {result.config}: {result.message}")
    report("planted", everything)
    return wrong


def peers(options: argparse.Namespace) -> int:
    softmax, losses = (collect([PEERS / name]).cases[:: options.every] for name in ("softmax.yaml", "losses.yaml"))
    for package, title, module, cases, budget in (
        ("onnxruntime", "ONNX Runtime, softmax and log_softmax", "onnx_softmax.py", softmax, None),
        ("jax", "JAX, softmax and log_softmax", "jax_losses.py", softmax, None),
        ("jax", "JAX, cross entropy", "jax_losses.py", losses, None),
        ("liger_kernel", "Liger, cross entropy", "liger.py", losses[:6], 1000),
    ):
        if importlib.util.find_spec(package):
            report(title, results := mismatches(PEERS / module, cases, budget))
            if budget:
                print(
                    *sorted({f"  {f.evidence}: {f._replace(detail='').sentence}" for r in results for f in r.findings}),
                    sep="\n",
                )
    return 0


def default_sweep(candidate: str, options: argparse.Namespace) -> int:
    cases = [case for case in collect([]).cases if isinstance(case.call, SliceCall)][:: options.every]
    if candidate == "paddle":  # its nll_loss corrupts the heap, and would end this process
        print(f"Left out: {sum(case.call.op == 'nll_loss' for case in cases if case.call)} cases of nll_loss")
        cases = [case for case in cases if case.call and case.call.op != "nll_loss"]
    start, results = time.process_time(), mismatches(candidate, cases)
    report(f"{candidate}, float32 and float64", [result for result in results if result.dtype not in HALVES])
    report(f"{candidate}, all, in {time.process_time() - start:.0f} s of CPU", results)
    return 0


def long_row(options: argparse.Namespace) -> int:
    case = read_line('paddle.nn.functional.cross_entropy(Tensor([1, 50257],"float32"), Tensor([1],"int64"))')
    start, results = time.process_time(), mismatches("kernels", [case])
    report(f"50,257 classes, in {time.process_time() - start:.1f} s of CPU", results)
    return 0


SECTIONS: dict[str, Callable[[argparse.Namespace], int]] = {
    "random": random_programs,
    "planted": planted,
    "peers": peers,
    "fast": lambda options: default_sweep("kernels", options),
    "paddle": lambda options: default_sweep("paddle", options),
    "long": long_row,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--seeds", type=int, default=100, help="random kernels for each dtype")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--every", type=int, default=1, help="take only every n-th case of a sweep")
    options = parser.parse_args()
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"{', '.join(sorted(unknown))} is not a section. Use {', '.join(SECTIONS)}.")
    return int(sum(SECTIONS[name](options) for name in options.sections or SECTIONS) > 0)


if __name__ == "__main__":
    sys.exit(main())
