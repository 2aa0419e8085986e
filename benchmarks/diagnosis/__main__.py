"""Prints the diagnosis's figures. Name some sections, or none for all. Exits with 1 if a proof was wrong."""

import argparse
import importlib.util
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count, islice
from pathlib import Path

import harness.backends.pinned_torch  # noqa: F401
import zeroulp
from benchmarks.diagnosis import long_rows, small_cases
from benchmarks.diagnosis.known_faults import causes_of, is_wrong_proof
from benchmarks.diagnosis.random_programs import verdicts
from harness.cases.case import Case
from harness.cases.collect import collect
from harness.cases.lines import read_line
from harness.evaluate.evaluation import OWN_FAULT, evaluate
from harness.evaluate.sides import Sides
from harness.ops.dtypes import FLOATS, HALVES
from harness.store.results import Result
from harness.store.settings import Settings

PEERS = Path(__file__).with_name("peers")
LIBRARIES = {
    "tensorflow": "tensorflow_ops",
    "flax": "flax_optax",
    "scipy": "scipy_special",
    "mlx": "mlx_ops",
    "mindspore": "mindspore_ops",
}
FAULTS = Path(__file__).parents[2] / "tests" / "diagnose" / "faults"


def mismatches(candidate: str | Path, cases: Iterable[Case]) -> list[Result]:
    sides = Sides.set_up(Settings(str(candidate), device="cpu"))
    results = (list(evaluate(sides, case, ["fast"]))[-1].result for case in cases)
    return [result for result in results if result.status == "mismatch"]


def in_workers(module: Path, cases: Iterable[Case], probe_budget: int | None = None) -> list[Result]:
    """For a module that may change any state, or start threads that a later fork would lose."""
    with tempfile.TemporaryDirectory() as folder:
        lines, out = [case.config for case in cases], Path(folder) / "run"
        run = zeroulp.run(case=lines, candidate=module, mode="fast", device="cpu", probe_budget=probe_budget, out=out)
    return [result.record for result in run.results if result.status == "mismatch"]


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
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        found = list(verdicts(dtype, seeds, options.forward_only))
        right, false = sum(verdict.right for verdict in found), [verdict.seed for verdict in found if verdict.wrong]
        print(
            f"random, {dtype}: {right} of {len(found)} proven with the right causes; wrong proofs: {false}", flush=True
        )
        wrong += len(false)
    return wrong


def wrong_proofs(module: Path, results: Sequence[Result]) -> int:
    true_causes = causes_of(module)
    report(f"{module.stem}, main cause true in {sum(result.cause in true_causes for result in results)}", results)
    wrong = [result for result in results if is_wrong_proof(result, true_causes)]
    for result in wrong:
        print(f"  WRONG {result.config}: {result.message}")
    return len(wrong)


def planted(options: argparse.Namespace) -> int:
    cases = collect([FAULTS.with_suffix(".yaml")]).cases[:: options.every]
    found = {module: mismatches(module, cases) for module in sorted(FAULTS.glob("*__*.py"))}
    wrong = sum(wrong_proofs(module, results) for module, results in found.items())
    first = sum(r.cause == module.stem.partition("__")[0] for module, results in found.items() for r in results)
    report(f"planted, with the planted cause first in {first} and {wrong} wrong proofs", [*chain(*found.values())])
    return wrong


def modules(options: argparse.Namespace) -> int:
    wrong, everything, cases = 0, list[Result](), collect(options.sweep).cases[:: options.every]
    for module in sorted(options.folder.glob("*.py")) if options.folder else ():
        results = in_workers(module, cases)
        wrong, everything = wrong + wrong_proofs(module, results), everything + results
    report(f"modules, with {wrong} wrong proofs", everything)
    return wrong


def peers(options: argparse.Namespace) -> int:
    softmax, losses = (collect([PEERS / name]).cases[:: options.every] for name in ("softmax.yaml", "losses.yaml"))
    for package, title, module, cases, budget in (
        ("onnxruntime", "ONNX Runtime, softmax and log_softmax", "onnx_softmax.py", softmax, None),
        ("jax", "JAX, softmax and log_softmax", "jax_losses.py", softmax, None),
        ("jax", "JAX, cross entropy", "jax_losses.py", losses, None),
        ("liger_kernel", "Liger, cross entropy", "liger.py", losses, 1000),
    ):
        if importlib.util.find_spec(package):
            report(title, results := in_workers(PEERS / module, cases, budget))
            if budget:
                print(
                    *sorted({f"  {f.evidence}: {f._replace(detail='').sentence}" for r in results for f in r.findings}),
                    sep="\n",
                )
    return 0


def libraries(options: argparse.Namespace) -> int:
    """Each distinct sentence is printed, to be read beside the library's source."""
    cases = collect([PEERS / "libraries.yaml"]).cases[:: options.every]
    for package, module in LIBRARIES.items():
        if importlib.util.find_spec(package):
            report(module, results := in_workers(PEERS / f"{module}.py", cases))
            found = {f"  {r.api}, {f.evidence}: {f.stage}: {f.candidate}" for r in results for f in r.findings}
            print(*sorted(found), sep="\n")
    return 0


def small(options: argparse.Namespace) -> int:
    found = list(islice(small_cases.verdicts(count(options.first_seed)), options.seeds))
    evidence, false = Counter(each.diagnosis.evidence for each in found), [each for each in found if each.false]
    print(f"small: {len(found)} mismatches, {dict(evidence)}, {len(false)} with a false sentence", flush=True)
    for verdict in false:
        print(f"  FALSE at seed {verdict.seed}: {verdict.false[0].sentence}")
    return len(false)


def blocks(options: argparse.Namespace) -> int:
    wrong = 0
    for dtype in ("float32", "bfloat16"):
        found = list(long_rows.verdicts(dtype, range(options.first_seed, options.first_seed + options.seeds)))
        missed = [each.seed for each in found if each.diagnosis.evidence != "proven"]
        false, slowest = [each.seed for each in found if each.is_false], max(each.seconds for each in found)
        print(
            f"blocks, {dtype}: {len(found) - len(missed)} of {len(found)} proven, in at most {slowest:.0f} s of CPU; "
            f"not proven: {missed}; wrong orders: {false}",
            flush=True,
        )
        wrong += len(false)
    return wrong


def default_sweep(candidate: str, options: argparse.Namespace) -> int:
    cases = collect([], products=False).cases[:: options.every]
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
    "modules": modules,
    "small": small,
    "blocks": blocks,
    "peers": peers,
    "libraries": libraries,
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
    parser.add_argument("--forward-only", action="store_true", help="random kernels without their gradients")
    parser.add_argument("--folder", type=Path, help="of modules whose causes are known: see known_faults.yaml")
    parser.add_argument(
        "--sweep", type=Path, action="append", default=[], help="to run them on, in place of the default sweep"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"{', '.join(sorted(unknown))} is not a section. Use {', '.join(SECTIONS)}.")
    return int(sum(SECTIONS[name](options) for name in options.sections or SECTIONS) > 0)


if __name__ == "__main__":
    sys.exit(main())
