"""What cross_sweep.py crosses for the operations around a language model's head, and for attention."""

from typing import Any, NamedTuple

Row = dict[str, Any]


class Plan(NamedTuple):
    sizes: dict[str, list[Row]]  # by size class
    options: dict[str, tuple[Any, ...]]
    dealt: tuple[Row, ...]  # each of these is given to some case that the pairs need anyway
    apart: tuple[Row, ...]  # each of these hides other faults, so it gets a case of its own
    small: tuple[Row, ...]  # likewise, in the small class alone
    has_products: bool = True


def _each(key: str, *values: Any, **others: Any) -> tuple[Row, ...]:
    return tuple({key: value} | others for value in values)


def _sizes(key: str, *pairs: tuple[list[int], int]) -> list[Row]:
    return [{"shape": shape, key: size} for shape, size in pairs]


_FLAG, _REDUCTIONS = (False, True), ("none", "sum", "mean")
_LAYOUTS = _each("layout", "sliced", "transposed", "offset")
_USAGES = _each("usage", "no_grad", "sum_backward")
_SCALED = {"loss_scale": 1024}
_RARE_MANNERS = ({"usage": "twice"}, {"layout": "mixed"})

_ROWS = {
    "small": list(_each("shape", [12, 23], [2, 8, 64])),
    "thousands": list(_each("shape", [2, 2, 2051], [3, 4096])),
    "vocabulary": list(_each("shape", [1, 2, 32000], [2, 50257], [1, 151936])),
    "many rows": list(_each("shape", [65538, 2])),
}
_OF_ROWS = (*_LAYOUTS, _SCALED, *_each("values", "levels", "peaked"), _USAGES[1])
_APART = (_USAGES[0], {"values": "masked"})
_LOGITS = (*_RARE_MANNERS, *_each("values", "large", "very_negative", "one_finite", "non_finite", "zeros"))

_LINEAR_SIZES = {
    "small": _sizes("out_features", ([12, 23], 17), ([2, 8, 64], 32), ([1, 64], 48)),
    "long sums": _sizes("out_features", ([8, 4096], 24), ([5, 2051], 33), ([1, 14336], 16)),
    "tiles": _sizes("out_features", ([2, 150, 136], 260), ([256, 128], 384)),
    "vocabulary": _sizes("out_features", ([4, 16], 32000), ([3, 24], 50257)),
    "many rows": _sizes("out_features", ([66002, 8], 5), ([4100, 32], 40)),
}
_HEAD_SIZES = {
    "small": _sizes("classes", ([12, 23], 29), ([16, 32], 64)),
    "thousands": _sizes("classes", ([33, 64], 2051), ([64, 32], 4096), ([9, 2056], 300)),
    "vocabulary": _sizes("classes", ([6, 16], 32000), ([5, 16], 50257), ([3, 8], 151936)),
    "many rows": _sizes("classes", ([4100, 16], 130), ([2064, 32], 256), ([66002, 8], 5)),
}
# The keys are those of a case with more keys than queries. One query against many keys is a step of decoding.
_ATTENTION_SIZES = {
    "small": _sizes("keys", ([2, 4, 13, 24], 23), ([2, 4, 16, 64], 32)),
    "tiles": _sizes("keys", ([2, 4, 133, 80], 259), ([1, 4, 256, 128], 384), ([1, 4, 70, 256], 97)),
    "long": _sizes("keys", ([1, 4, 1030, 16], 1100), ([2, 4, 1, 64], 4099), ([1, 4, 5, 16], 33000)),
}
_MASKS = ("none", "causal", "boolean", "additive")

PLANS = {
    "token_log_probs": Plan(_ROWS, {}, (*_OF_ROWS, {"values": "none_ignored"}), _APART, _LOGITS, False),
    "entropy": Plan(_ROWS, {}, (*_OF_ROWS, {"values": "masked_head"}), _APART, (*_LOGITS, {"values": "lowest"}), False),
    "kl_div": Plan(
        {size: shapes[:2] for size, shapes in _ROWS.items()},
        {"reduction": (*_REDUCTIONS, "batchmean"), "log_target": _FLAG},
        (*_LAYOUTS, _SCALED, {"gradients": "all"}, *_each("values", "close", "peaked"), _USAGES[1]),
        (_USAGES[0], {"values": "zero_targets", "log_target": False}),
        (*_RARE_MANNERS, *_each("values", "masked", "one_hot", reduction="none"), {"gradients": "others"}),
        False,
    ),
    "linear": Plan(
        _LINEAR_SIZES,
        {"bias": _FLAG},
        (*_LAYOUTS, _SCALED, *_each("values", "large_mean", "peaked", "cancelling")),
        (*_USAGES, *_each("gradients", "input", "others", bias=True)),
        (*_RARE_MANNERS, *_each("values", "non_finite", "zeros", "tiny", "levels")),
    ),
    "linear_cross_entropy": Plan(
        _HEAD_SIZES,
        {
            "linear_bias": _FLAG,
            "weight": _FLAG,
            "reduction": _REDUCTIONS,
            "ignore_index": (-100, 1),
            "label_smoothing": (0.0, 0.1),
        },
        (*_LAYOUTS, _SCALED, *_each("values", "levels", "peaked", "padded", "none_ignored", "large_mean")),
        (
            *_USAGES,
            *_each("gradients", "input", "others"),
            # What every fused head takes, and the call of a training step.
            {"linear_bias": False, "weight": False, "reduction": "mean", "ignore_index": -100, "label_smoothing": 0.0},
            {"values": "masked", "linear_bias": True, "label_smoothing": 0.0},
        ),
        (
            *_RARE_MANNERS,
            *_each("values", "large", "very_negative", "all_ignored", "zeros"),
            {"values": "zero_weights", "weight": True},
            {"label": "soft"},
            {"label": "soft", "gradients": "all", "weight": True},
        ),
    ),
    "scaled_dot_product_attention": Plan(
        _ATTENTION_SIZES,
        {"mask": _MASKS, "scale": (None, 0.3), "key_heads": (4, 2), "lengths": ("equal", "more keys", "fewer keys")},
        (
            *_LAYOUTS,
            _SCALED,
            *_each("values", "peaked", "rising", "large", "very_negative", "large_mean"),
            {"value_width": 40},
            *_each("mask_shape", "keys", "full", mask="boolean"),
            *_each("mask_shape", "batch", "full", mask="additive"),
        ),
        (
            *_USAGES,
            {"key_heads": 1},
            {"values": "masked_slices", "mask": "boolean"},
            {"values": "masked_head", "mask": "additive", "lengths": "more keys"},
        ),
        (
            *_RARE_MANNERS,
            *_each("gradients", "input", "others", mask="none"),
            *_each("values", "masked_slices", "lowest", mask="additive"),
            *_each("values", "masked_head", "masked_tail", mask="boolean"),
            {"gradients": "all", "mask": "additive"},
            {"values": "zeros"},
        ),
    ),
}
_DEFAULTS: Row = {"mask": "none", "scale": None, "key_heads": 4, "ignore_index": -100, "label_smoothing": 0.0}
_DEFAULTS |= dict.fromkeys(("bias", "linear_bias", "weight", "log_target"), False)


def is_possible(row: Row) -> bool:
    return not (row.get("label") == "soft" and row["ignore_index"] >= 0)


def as_keys(size: Row, row: Row) -> Row:
    """A row in a sweep's own words."""
    keys = {"dtype": row["dtype"], "shape": list(size["shape"])} | row | {k: v for k, v in size.items() if k != "shape"}
    lengths, queries = keys.pop("lengths", ""), keys["shape"][-2]
    if lengths in ("equal", "fewer keys") and queries > 8:
        keys["keys"] = queries if lengths == "equal" else queries * 5 // 8
    if keys.get("mask") == "causal":
        keys |= {"mask": "none", "is_causal": True}
    return {key: value for key, value in keys.items() if value != _DEFAULTS.get(key, ...)}
