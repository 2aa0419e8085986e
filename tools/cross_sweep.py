"""Writes the crossed part of configs/default.yaml. Run it as `python tools/cross_sweep.py`.

Kernels branch on size, dtype and options together. So for each operation, dtype and size class this picks a few cases
in which every pair of option values occurs, and every option value at each of the class's shapes. Layouts, usages and
families of values are dealt among them.

Baselines hold the cases' ids, so once a case is released it stays. To cross more, move the mark below what is written.
"""

import itertools
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import head_plans
import yaml

SWEEP = Path(__file__).parents[1] / "configs/default.yaml"
MARK = "# tools/cross_sweep.py wrote all that follows.\n"
DTYPES = ("float32", "float64", "float16", "bfloat16")
HALVES = DTYPES[2:]
# Samples, and the length of each. A class has odd and aligned lengths, on both sides of the usual thresholds.
SIZES = {
    "small": [(12, 23), (16, 64)],
    "thousands": [(8, 2051), (8, 4096), (4, 12288)],
    "vocabulary": [(4, 32000), (4, 50257), (2, 151936)],
    "many rows": [(66002, 3), (65600, 4)],
}
_ATTEMPTS = 40
_DEFAULTS: dict[str, Any] = {
    "out_dtype": "same",
    "label": "hard",
    "ignore_index": -100,
    "label_smoothing": 0.0,
    "use_softmax": True,
}
_DEFAULTS |= dict.fromkeys(("weight", "bias", "keepdim", "return_softmax", "norm_bias", "residual"), False)

Row = dict[str, Any]
Pair = frozenset[tuple[str, Any]]


class Plan(NamedTuple):
    options: dict[str, tuple[Any, ...]]
    dealt: dict[str, tuple[Any, ...]]  # each of these is given to some case that the pairs need anyway
    apart: tuple[Row, ...]  # each of these hides faults of other options, so it gets a case of its own
    every_shape: bool = True


_FLAG, _AXES = (False, True), ("last", "inner")
_DEALT = {"layout": ("sliced", "transposed", "offset"), "loss_scale": (1024,), "values": ("levels", "peaked")}
_APART: tuple[Row, ...] = ({"usage": "no_grad"}, {"usage": "sum_backward"})
_MASKED = (*_APART, {"values": "masked"})
_LOSS = {"weight": _FLAG, "reduction": ("none", "sum", "mean"), "ignore_index": (-100, 1), "axis": _AXES}
_SOFTMAX = Plan({"axis": _AXES, "out_dtype": ("same", "other")}, _DEALT, _MASKED)
_REDUCED = {"axis": ("last", "inner", "several", "all"), "keepdim": _FLAG}
_NORM = {"weight": (False, True, "float32"), "axis": ("last", "several")}
_FROZEN = (*_APART, {"gradients": "input", "weight": True}, {"gradients": "others", "weight": True})
PLANS = {
    "softmax": _SOFTMAX,
    "log_softmax": _SOFTMAX,
    "cross_entropy": Plan(
        _LOSS | {"label": ("hard", "soft"), "label_smoothing": (0.0, 0.1), "use_softmax": (True, False)},
        _DEALT | {"gradients": ("all",)},
        _APART,
    ),
    "nll_loss": Plan(_LOSS, _DEALT, _APART),
    "sum": Plan(_REDUCED | {"out_dtype": ("same", "other")}, _DEALT, _APART[:1]),
    "mean": Plan(_REDUCED | {"out_dtype": ("same", "other")}, _DEALT, _APART[:1]),
    "logsumexp": Plan(_REDUCED, _DEALT, (_APART[0], {"values": "masked"})),
    "layer_norm": Plan(_NORM | {"bias": _FLAG, "eps": (1e-5, 0.01)}, _DEALT, _FROZEN),
    "rms_norm": Plan(_NORM | {"eps": (None, 0.01)}, _DEALT, _FROZEN),
    # A module gets these through the functions above, so one shape of each class is enough.
    "softmax_with_cross_entropy": Plan(
        {"label": ("hard", "soft"), "ignore_index": (-100, 1), "return_softmax": _FLAG, "axis": _AXES}, {}, (), False
    ),
    "c_softmax_with_cross_entropy": Plan(
        {"nranks": (1, 2), "label_smoothing": (0.0, 0.1), "ignore_index": (-100, 1)}, {}, (), False
    ),
    "fused_rms_norm": Plan(
        {"norm_bias": _FLAG, "bias": _FLAG, "residual": _FLAG, "axis": ("last", "several")}, {}, (), False
    ),
}


def is_possible(row: Row) -> bool:
    if row.get("weight") == "float32" and row["dtype"] not in HALVES:
        return False
    if row.get("gradients") == "all" and (row["label"] != "soft" or not row["use_softmax"]):
        return False
    if row["api"] == "nll_loss" and row["axis"] == "inner" and row.get("layout") == "transposed":
        return False  # PyTorch's backward pass rejects it
    return not (row.get("label") == "soft" and row["ignore_index"] >= 0)


def pairs_of(row: Row, keys: list[str]) -> set[Pair]:
    """A module's cross_entropy never sees use_softmax=False, so such a case covers no pair of the other options."""
    pairs = {frozenset(pair) for pair in itertools.combinations([(key, row[key]) for key in keys], 2)}
    if row.get("use_softmax", True):
        return pairs
    return {pair for pair in pairs if ("use_softmax", False) in pair}


def covering(rows: list[Row], keys: list[str], rng: random.Random) -> list[Row]:
    """Few of the rows that have all their pairs between them."""
    covers = [(row, pairs_of(row, keys)) for row in rows]

    def greedily() -> list[Row]:
        rng.shuffle(covers)
        left, chosen = set[Pair]().union(*(pairs for _, pairs in covers)), []
        while left:
            row, pairs = max(covers, key=lambda cover: len(cover[1] & left))
            chosen.append(dict(row))
            left -= pairs
        return chosen

    return min((greedily() for _ in range(_ATTEMPTS)), key=len)


def group(api: str, dtype: str, size: str) -> list[Row]:
    plan, rng = PLANS[api], random.Random(f"{api} {dtype} {size}")
    factors = plan.options | {"size": tuple(SIZES[size] if plan.every_shape else SIZES[size][:1])}
    every = [
        {"api": api, "dtype": dtype} | dict(zip(factors, v, strict=True)) for v in itertools.product(*factors.values())
    ]
    possible = list(filter(is_possible, every))
    rows = covering(possible, list(factors), rng)
    for key, values in plan.dealt.items():
        for value in values:
            free = [r for r in rows if key not in r and r.get("use_softmax", True) and is_possible(r | {key: value})]
            fewest = min(map(len, free))
            plainest = [row for row in free if len(row) == fewest]
            rng.choice([row for row in plainest if row["axis"] == "last"] or plainest)[key] = value
    usual = [row for row in possible if row.get("axis") == "last" and row.get("use_softmax", True)]
    widest = [row for row in usual if row["size"] == factors["size"][-1]]
    return rows + [rng.choice(widest) | settings for settings in plan.apart]


def _split(length: int) -> list[int]:
    factor = next((factor for factor in range(2, 30) if length % factor == 0), 1)
    return [factor, length // factor]


def as_keys(row: Row) -> Row:
    """A row in a sweep's own words."""
    keys = dict(row)
    api, dtype, (samples, length), axis = keys["api"], keys["dtype"], keys.pop("size"), keys.pop("axis", "last")
    reduces = api in ("sum", "mean", "logsumexp")
    keys["shape"] = [samples, length]
    if axis == "inner":  # with many rows, either the outer or the inner ones alone are over 65,535
        odd = [samples, length, 2] if samples > 65535 and length % 2 else [samples // 2, length, 2]
        keys |= {"shape": [1, length, samples] if samples > 65535 and length % 2 == 0 else odd, "axis": 1}
    elif axis == "several" and reduces:
        keys |= {"shape": [_split(length)[0], samples, _split(length)[1]], "axis": [0, 2]}
    elif axis == "several":
        keys["shape"] = [samples, *_split(length)]
        keys |= {"begin_norm_axis": 1} if api == "fused_rms_norm" else {"normalized_shape": _split(length)}
    elif reduces:
        keys["axis"] = -1 if axis == "last" else None
    if api == "nll_loss":
        keys.pop("axis", None)
    if keys.get("out_dtype") == "other":
        keys["out_dtype"] = "float64" if dtype == "float32" else "float32"
    if keys.get("weight") == "float32":
        keys |= {"weight": True, "weight_dtype": "float32"}
    changed = {key: value for key, value in keys.items() if key != "api" and value != _DEFAULTS.get(key, ...)}
    return {"dtype": dtype, "shape": keys["shape"]} | changed


def _entry(keys: Row) -> str:
    return "  - " + yaml.safe_dump(keys, default_flow_style=True, sort_keys=False, width=1000)


def _dealt(rows: list[Row], spare: list[Row], extras: tuple[Row, ...], most: int, rng: random.Random) -> list[Row]:
    """Gives each of `extras` to a case with fewer than `most` so far and none of its keys, or else to a new case."""
    taken = [0] * len(rows)
    for extra in extras:
        free = [
            n for n, row in enumerate(rows) if taken[n] < most and all(row.get(k, v) == v for k, v in extra.items())
        ]
        if free:
            number = min(rng.sample(free, len(free)), key=taken.__getitem__)
            rows[number], taken[number] = rows[number] | extra, taken[number] + 1
        else:
            rows, taken = [*rows, rng.choice(spare) | extra], [*taken, 1]
    return rows


def head_group(api: str, dtype: str, size: str) -> list[Row]:
    plan, rng = head_plans.PLANS[api], random.Random(f"{api} {dtype} {size}")
    factors = {"size": range(len(plan.sizes[size])), "dtype": (dtype,)} | plan.options
    every = [dict(zip(factors, values, strict=True)) for values in itertools.product(*factors.values())]
    every = [row for row in every if head_plans.is_possible(row)]
    # Our own kernels run the cases without a product in every sweep, so their large ones are few.
    is_costly = not plan.has_products and size in ("vocabulary", "many rows")
    rows = _dealt(covering(every, list(factors), rng), every, plan.dealt, 3 if is_costly else 2, rng)
    apart = plan.apart + (plan.small if size == "small" else ())
    spare = [row for row in every if row["size"] == 0] if is_costly else every
    rows += [rng.choice([row for row in spare if head_plans.is_possible(row | extra)]) | extra for extra in apart]
    return [head_plans.as_keys(plan.sizes[size][row.pop("size")], row) for row in rows]


def documents() -> Iterator[str]:
    for api, size in itertools.product(PLANS, SIZES):
        diagnosis = "" if size == "small" else "diagnosis: quick\n"
        yield f"---\nname: {api}, {size}, crossed\napi: {api}\n{diagnosis}include:\n"
        for dtype in DTYPES:
            for row in group(api, dtype, size):
                yield _entry(as_keys(row))
    for api, plan in head_plans.PLANS.items():
        for size in plan.sizes:
            # A block for each row makes these the dearest cases of our own kernels.
            dtypes = ("bfloat16", "float32") if size == "many rows" and not plan.has_products else DTYPES
            diagnosis = "" if size == "small" and plan.has_products else "diagnosis: quick\n"
            yield f"---\nname: {api}, {size}, crossed\napi: {api}\n{diagnosis}include:\n"
            yield from (_entry(keys) for dtype in dtypes for keys in head_group(api, dtype, size))


if __name__ == "__main__":
    by_hand, _, _ = SWEEP.read_text("utf-8").partition(MARK)
    SWEEP.write_text(by_hand + MARK + "".join(documents()), "utf-8")
