"""Diagnoses kernels of known arithmetic on one to four rows, and judges every sentence, proven or indicated."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.diagnosis.small_kernels import EXPS, LOGS, Kernel, is_function, random_kernel
from harness.arithmetic import describe
from harness.arithmetic.choices import Choice
from harness.arithmetic.orders import Order, Place
from harness.diagnose import differences, verify
from harness.diagnose.classify import diagnose
from harness.diagnose.families.rows import ANOTHER_ORDER
from harness.diagnose.lab import Lab
from harness.findings import Diagnosis, Finding
from harness.ops import Call, TensorSpec, bind
from harness.ops.dtypes import HALVES
from harness.ops.seeded import generate
from harness.sides.functional import FunctionalSide, pytorch_side

_DRAWS = 40  # to find one on which the kernel differs from PyTorch
# Words of a sentence about a formula, and the endings that it is true of.
_FORMULAS = {
    "takes log1p": "log1p",
    "adds the maximum back": "late",
    "loses digits that grow": "late",
    "divides each exponential": "divide",
    "divides by the root": "divide",
    "multiplies by 1 / n": "reciprocal",
    "gives another mean": "reciprocal root",
    "rounds in another way even on rows of small integers": "divide power",
}


class Verdict(NamedTuple):
    seed: int
    kernel: Kernel
    diagnosis: Diagnosis
    false: list[Finding]  # those that the judge does not know to be true


def _is_its_order(kernel: Kernel, order: Order) -> bool:
    terms = np.random.default_rng(0).random((200, kernel.shape[1]), np.float32) ** 4
    return np.array_equal(order.add(terms, Place(np.arange(len(terms)))), kernel.add(terms)[:, 0])


def _is_true(finding: Finding, kernel: Kernel, orders: dict[str, list[Order]]) -> bool:
    words, work = (
        finding.candidate,
        "float32" if "in float32" in finding.detail and kernel.work in HALVES else kernel.work,
    )
    has_formula = any(key in words and kernel.ending in endings.split() for key, endings in _FORMULAS.items())
    if work == "float64":  # which hides its functions' last bits, but not a formula or a series that stops early
        is_wider = words in ("computes in float64", "adds in float64") or "as computing in a wider type" in words
        return is_wider or has_formula or (kernel.exp == "series" and words.startswith("gives other sums on rows of"))
    if (words.startswith("rounds ") and words.endswith(HALVES)) or "as when intermediate values are" in words:
        return work in HALVES or (kernel.op == "cross_entropy" and kernel.dtype in HALVES)  # nll_loss then rounds
    if words.startswith(("does not round", "nearly always gives the exact", "divides the same exponentials")):
        return work not in HALVES
    if words in orders:
        return any(_is_its_order(kernel, order) for order in orders[words])
    if words == ANOTHER_ORDER:
        return work not in HALVES or kernel.op == "sum"  # which has no step between its terms and its result
    if "as computing in a wider type" in words:
        return kernel.order == "float64"
    if words.startswith("uses ") and finding.stage in ("Exponentials", "Logarithm"):
        is_exp = finding.stage == "Exponentials"
        return is_function(words, *((EXPS[kernel.exp], "exp") if is_exp else (LOGS[kernel.log], "log")))
    if "with the root rounded to the half type" in words:
        return work in HALVES and kernel.ending == "reciprocal"
    if words.startswith("uses its own rsqrt"):
        return kernel.ending == "power"
    if words.startswith(("gives another log(n)", "gives other sums on rows of two")):
        return True  # observations, which name no mechanism
    return has_formula


def _call(kernel: Kernel) -> Call:
    x = TensorSpec(kernel.shape, kernel.dtype)
    if kernel.op == "cross_entropy":
        reduction = "mean" if kernel.shape[1] % 2 else "none"
        return bind(kernel.op, [x, TensorSpec(kernel.shape[:1], "int64")], {"reduction": reduction})
    if kernel.op == "rms_norm":
        return bind(kernel.op, [x], {"normalized_shape": kernel.shape[1:], "eps": 1e-6})
    return bind(kernel.op, [x, -1])


def verdicts(seeds: Iterable[int]) -> Iterator[Verdict]:
    """One for each seed whose kernel differs from PyTorch on some draw."""
    orders: dict[str, list[Order]] = {}

    def noting_orders(choice: Choice, value: object) -> str:
        words = describe.deed(choice, value)
        if isinstance(value, Order) and value not in orders.setdefault(words, []):
            orders[words].append(value)
        return words

    for seed in seeds:
        kernel = random_kernel(seed)
        side = FunctionalSide("cpu", {kernel.op: kernel.function}, trusted=False)
        call, lab = _call(kernel).made(gradients="none"), Lab(side, pytorch_side("cpu", "torch"))
        values = "none_ignored" if kernel.op == "cross_entropy" else "normal"
        trials = (lab.trial(call, generate(call, values, 10**6 + _DRAWS * seed + draw)) for draw in range(_DRAWS))
        if trial := next((each for each in trials if each.failing), None):
            orders.clear()
            with patch.object(differences, "deed", noting_orders), patch.object(verify, "deed", noting_orders):
                diagnosis = diagnose(lab, trial)
            yield Verdict(seed, kernel, diagnosis, [f for f in diagnosis.findings if not _is_true(f, kernel, orders)])
