"""Diagnoses seeded block orders at vocabulary size, and holds each proven order against the kernel's own loops."""

import random
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.diagnosis.block_orders import CLASSES, OPERATIONS, Block, random_block
from harness.arithmetic.orders import Place
from harness.arithmetic.program import Op
from harness.arithmetic.storing import unpack
from harness.diagnose.classify import diagnose
from harness.diagnose.lab import Lab
from harness.findings import Diagnosis
from harness.ops import TensorSpec, bind
from harness.ops.seeded import generate
from harness.sides.functional import FunctionalSide, pytorch_side

_CHECKED_ROWS = 32


class Verdict(NamedTuple):
    seed: int
    what: str
    block: Block
    diagnosis: Diagnosis
    is_false: bool  # it names an order that is not the kernel's
    seconds: float


def _names_another_order(diagnosis: Diagnosis, block: Block, classes: int) -> bool:
    if diagnosis.evidence != "proven" or "reduction_order" not in diagnosis.causes:
        return False
    steps = unpack(diagnosis.programs)[0].steps
    order = next(step.details[0] for step in steps if step.op in (Op.REDUCE, Op.ONLINE))
    terms = np.random.default_rng(0).standard_normal((_CHECKED_ROWS, classes), np.float32)
    terms[:, :8] *= 100  # so that the ends count
    terms[:, -8:] *= 100
    return not np.array_equal(order.add(terms, Place(np.arange(_CHECKED_ROWS))), block.add(terms)[:, 0])


def verdicts(dtype: str, seeds: range) -> Iterator[Verdict]:
    """One for each seed whose kernel differs from PyTorch on its case."""
    for seed in seeds:
        rng = random.Random(seed)
        block, classes, op = random_block(rng), rng.choice(CLASSES), rng.choice(OPERATIONS)
        x = TensorSpec((rng.choice([8, 16] if dtype == "float32" else [24]), classes), dtype)
        if op == "cross_entropy":
            call = bind(op, [x, TensorSpec(x.shape[:1], "int64")], {"reduction": "none"})
        else:
            call = bind(op, [x, -1])
        call, lab = (
            call.made(gradients="none"),
            Lab(FunctionalSide("cpu", block.functions(), trusted=False), pytorch_side("cpu", "torch")),
        )
        if (trial := lab.trial(call, generate(call, "normal", seed))).failing:
            start, diagnosis = time.process_time(), diagnose(lab, trial)
            seconds, is_false = time.process_time() - start, _names_another_order(diagnosis, block, classes)
            yield Verdict(seed, f"{op} {list(x.shape)}", block, diagnosis, is_false, seconds)
