"""The points on which two libraries' softmax and losses can be different functions under one name."""

from typing import Literal, NamedTuple

from harness.ops.call import Call

PADDLE_CPU_CLAMP = -64.0
PADDLE_LOG_OF_ZERO = -1e20


class Meaning(NamedTuple):
    """The defaults are PyTorch's. diagnose/semantics.py has the words for each alternative."""

    clamp: float | None = None  # the least that x - max may be
    log_of_zero: float | None = None
    ignored: Literal["dropped", "counted", "class_zero"] = "dropped"
    weight: Literal["per_class", "unused", "per_sample", "label_only"] = "per_class"
    smoothing: Literal["uniform", "unused", "other_classes", "label_unscaled", "float32"] = "uniform"
    denominator: Literal[
        "standard", "samples", "kept", "targets", "all_weights", "elements", "unignored_elements", "one"
    ] = "standard"
    empty_mean: Literal["nan", "zero"] = "nan"
    gradient: Literal["derivative", "p_minus_q", "no_upstream"] = "derivative"


def paddle_meaning_of(call: Call, on_cpu: bool) -> Meaning:
    """What Paddle 3.3 computes for a softmax or a loss."""
    meaning: Meaning = call.paddle_meaning(on_cpu)
    return meaning
