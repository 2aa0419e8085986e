"""The points on which two libraries' softmax and losses can be different functions under one name."""

from typing import Literal, NamedTuple

PADDLE_CPU_CLAMP = -64.0
PADDLE_LOG_OF_ZERO = -1e20


class Meaning(NamedTuple):
    """The defaults are PyTorch's. The other values are Paddle's."""

    clamp: float | None = None  # the least that x - max may be
    log_of_zero: float | None = None
    ignored: Literal["dropped", "counted"] = "dropped"
    weight: Literal["per_class", "per_sample"] = "per_class"
    smoothing: Literal["uniform", "float32"] = "uniform"
    denominator: Literal["standard", "samples", "targets", "unignored_elements"] = "standard"
    empty_mean: Literal["nan", "zero"] = "nan"
    gradient: Literal["derivative", "p_minus_q"] = "derivative"
