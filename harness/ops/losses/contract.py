"""Which shapes and dtypes each loss takes. A rule gives the fields of its LossCall."""

from collections.abc import Callable, Sequence
from typing import Any

from harness.errors import InvalidCall, one_of
from harness.ops.arguments import TensorSpec
from harness.ops.call import check_scores, checked_axis
from harness.ops.dtypes import FLOATS, LABELS
from harness.ops.infer import with_size, without_axis
from harness.ops.signature import Shape

MAX_RANKS = 256

Fields = dict[str, Any]


def _check_hard_label(label: TensorSpec, x: TensorSpec, axis: int, shapes: Sequence[Shape]) -> None:
    if label.dtype not in LABELS:
        raise InvalidCall(
            f"label has the dtype {label.dtype}. Use int64, int32 or uint8 for class indices; "
            "probabilities need soft_label=True, where the operation has it."
        )
    if label.shape not in shapes:
        raise InvalidCall(
            f"label has the shape {list(label.shape)}, which does not fit {list(x.shape)} with classes on "
            f"axis {axis}. Use {one_of(list(shape) for shape in shapes)}."
        )
    if x.shape[axis] == 0 and label.size:
        raise InvalidCall(f"the shape {list(x.shape)} has no classes on axis {axis}. Use at least one.")


def _check_soft_label(label: TensorSpec, x: TensorSpec, ignore_index: int) -> None:
    if label != x:
        raise InvalidCall(f"a soft label has its input's shape and dtype, but label is {label}. Use {x}.")
    if ignore_index > 0:
        raise InvalidCall(f"ignore_index={ignore_index} has no meaning with soft labels. Leave it at -100.")


def _check_weight(weight: TensorSpec | None, classes: int) -> None:
    if weight is not None and (weight.shape != (classes,) or weight.dtype not in FLOATS):
        raise InvalidCall(f"weight is {weight}. Use one floating value for each class: the shape [{classes}].")


def _reduced_loss(arguments: Fields, axis: int, rows: Shape) -> Fields:
    x = arguments["input"]
    _check_weight(arguments["weight"], x.shape[axis])
    loss = TensorSpec(rows if arguments["reduction"] == "none" else (), x.dtype)
    shared = {name: arguments[name] for name in ("input", "label", "weight", "reduction", "ignore_index")}
    return shared | {"axis": axis, "outputs": {"loss": loss}}


def _cross_entropy(arguments: Fields) -> Fields:
    x, label, smoothing = arguments["input"], arguments["label"], arguments["label_smoothing"]
    check_scores("input", x)
    axis = checked_axis(x, arguments["axis"])
    # Under smoothing Paddle ignores soft_label and goes by the label itself.
    soft = label.dtype in FLOATS if smoothing else arguments["soft_label"]
    kept = with_size(x.shape, axis, 1)
    if soft:
        _check_soft_label(label, x, arguments["ignore_index"])
    else:
        _check_hard_label(label, x, axis, (without_axis(x.shape, axis), kept))
    fields = _reduced_loss(arguments, axis, kept if soft or smoothing else label.shape)
    kind = "logits" if arguments["use_softmax"] else "probabilities"
    return fields | {"input_kind": kind, "soft": soft, "smoothing": smoothing}


def _nll_loss(arguments: Fields) -> Fields:
    x, label = arguments["input"], arguments["label"]
    check_scores("input", x, min_rank=2 if label.shape else 1)
    axis = min(1, len(x.shape) - 1)  # PyTorch also takes a single sample
    _check_hard_label(label, x, axis, (without_axis(x.shape, axis),))
    return _reduced_loss(arguments, axis, label.shape) | {"input_kind": "log_probabilities"}


def _fused_loss(arguments: Fields, axis: int, outputs: Sequence[str]) -> Fields:
    x, label, soft = arguments["logits"], arguments["label"], arguments.get("soft_label", False)
    check_scores("logits", x)
    axis = checked_axis(x, axis)
    kept = with_size(x.shape, axis, 1)
    if soft:
        _check_soft_label(label, x, arguments["ignore_index"])
    else:
        _check_hard_label(label, x, axis, (kept,))
    specs = {"loss": TensorSpec(kept, x.dtype), "softmax": x}
    fields = {"input": x, "axis": axis, "label": label, "soft": soft, "ignore_index": arguments["ignore_index"]}
    return fields | {"outputs": {name: specs[name] for name in outputs}}


def _softmax_with_cross_entropy(arguments: Fields) -> Fields:
    return _fused_loss(arguments, arguments["axis"], ("loss", "softmax") if arguments["return_softmax"] else ("loss",))


def _c_softmax_with_cross_entropy(arguments: Fields) -> Fields:
    rank, nranks = arguments["rank"], arguments["nranks"]
    if not 1 <= nranks <= MAX_RANKS:
        raise InvalidCall(f"nranks={nranks} is out of range. Use 1 to {MAX_RANKS}.")
    if not 0 <= rank < nranks:
        raise InvalidCall(f"rank={rank} is out of range for nranks={nranks}. Use 0 to {nranks - 1}.")
    fields = _fused_loss(arguments, -1, ("softmax", "loss"))
    return fields | {"smoothing": arguments["label_smoothing"], "nranks": nranks}


RULES: dict[str, Callable[[Fields], Fields]] = {
    "cross_entropy": _cross_entropy,
    "nll_loss": _nll_loss,
    "softmax_with_cross_entropy": _softmax_with_cross_entropy,
    "c_softmax_with_cross_entropy": _c_softmax_with_cross_entropy,
}
