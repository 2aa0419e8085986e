"""One call of a PyTorch function, seen as a kernel sees it: a matrix of `rows` by `width`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Function = Callable[..., Tensor]


def token_log_probs(logits: Tensor, index: Tensor) -> Tensor:
    return logits.log_softmax(-1).gather(-1, index.unsqueeze(-1)).squeeze(-1)


def entropy(logits: Tensor) -> Tensor:
    distribution: Any = torch.distributions.Categorical(logits=logits, validate_args=False)
    result: Tensor = distribution.entropy()
    return result


# Each function, with the parameters that it takes by position after its input.
_SIGNATURES: dict[str, tuple[Function, str]] = {
    "softmax": (functional.softmax, "dim _stacklevel dtype"),
    "log_softmax": (functional.log_softmax, "dim _stacklevel dtype"),
    "cross_entropy": (
        functional.cross_entropy,
        "target weight size_average ignore_index reduce reduction label_smoothing",
    ),
    "nll_loss": (functional.nll_loss, "target weight size_average ignore_index reduce reduction"),
    "layer_norm": (functional.layer_norm, "normalized_shape weight bias eps"),
    "rms_norm": (functional.rms_norm, "normalized_shape weight eps"),
    "sum": (torch.sum, "dim keepdim"),
    "mean": (torch.mean, "dim keepdim"),
    "logsumexp": (torch.logsumexp, "dim keepdim"),
    "linear": (functional.linear, "weight bias"),
    "linear_cross_entropy": (functional.linear_cross_entropy, "linear_weight target"),
    "kl_div": (functional.kl_div, "target size_average reduce reduction log_target"),
    "scaled_dot_product_attention": (
        functional.scaled_dot_product_attention,
        "key value attn_mask dropout_p is_causal",
    ),
    "token_log_probs": (token_log_probs, "index"),
    "entropy": (entropy, ""),
}
_INPUT_NAMES = {"scaled_dot_product_attention": "query", "token_log_probs": "logits", "entropy": "logits"}
_ALONG_LAST = {"linear", "linear_cross_entropy", "kl_div", "scaled_dot_product_attention", "token_log_probs", "entropy"}
PYTORCH = {name: function for name, (function, _) in _SIGNATURES.items()}


class Call:
    def __init__(self, offers: str, args: tuple[Any, ...], kwargs: dict[str, Any], memory: dict[Any, Any]) -> None:
        function, parameters = _SIGNATURES[offers]
        self.offers = offers
        self.memory = memory  # lasts from one call of a mutant to the next
        self.exact = function(*args, **kwargs)
        input_name = _INPUT_NAMES.get(offers, "input")
        self.arguments = dict(zip([input_name, *parameters.split()], args, strict=False)) | kwargs
        self.input: Tensor = self.arguments[input_name]
        self.weight: Tensor | None = self.arguments.get("weight")
        ignore_index = self.arguments.get("ignore_index")
        self.ignore_index: int = -100 if ignore_index is None else ignore_index
        self.smoothing: float = self.arguments.get("label_smoothing", 0.0)
        self.reduction: str = self.arguments.get("reduction", "mean")
        size_average, reduce = self.arguments.pop("size_average", None), self.arguments.pop("reduce", None)
        if size_average is not None or reduce is not None:
            self.reduction = "sum" if size_average is False else "mean"
            if reduce is False:
                self.reduction = "none"
            self.arguments["reduction"] = self.reduction

    def run(self, **changes: Any) -> Tensor:
        """PyTorch's result with some arguments replaced."""
        return PYTORCH[self.offers](**(self.arguments | changes))

    @property
    def dims(self) -> list[int]:
        """The dimensions that make up a row, in ascending order."""
        rank = self.input.ndim
        if self.offers in _ALONG_LAST:
            return [rank - 1]
        if "target" in self.arguments:
            return [min(1, rank - 1)]
        if "normalized_shape" in self.arguments:
            return list(range(rank - len(self.arguments["normalized_shape"]), rank))
        dim = self.arguments.get("dim")
        if dim is None and self.offers.endswith("softmax"):
            return [0 if rank in (1, 3) else 1]  # PyTorch's implicit choice
        if dim is None or isinstance(dim, Sequence):
            return sorted(each % rank for each in dim or range(rank))
        return [int(dim) % rank]

    @property
    def accumulator(self) -> torch.dtype:
        """The dtype that a kernel computes in."""
        return torch.promote_types(self.exact.dtype, torch.float32)

    @property
    def along_last(self) -> bool:
        return self.dims == [self.input.ndim - 1]

    @property
    def width(self) -> int:
        return math.prod(self.input.shape[dim] for dim in self.dims)

    @property
    def rows(self) -> int:
        return self.input.numel() // self.width

    @property
    def row(self) -> Tensor:
        """Row numbers, shaped (rows, 1)."""
        return torch.arange(self.rows)[:, None]

    @property
    def column(self) -> Tensor:
        """Column numbers, shaped (width,)."""
        return torch.arange(self.width)

    @property
    def x(self) -> Tensor:
        """The input after any `dtype=` cast, as float64 rows."""
        return self.to_rows(self.input.to(self.exact.dtype))

    @property
    def y(self) -> Tensor:
        """PyTorch's output as float64 rows, where it has the input's shape."""
        return self.to_rows(self.exact)

    def to_rows(self, tensor: Tensor) -> Tensor:
        return tensor.detach().permute(self._order).reshape(self.rows, self.width).double()

    def from_rows(self, rows: Tensor) -> Tensor:
        permuted = rows.reshape([self.input.shape[dim] for dim in self._order])
        return permuted.movedim(list(range(self.input.ndim)), self._order)

    @property
    def _order(self) -> list[int]:
        return [dim for dim in range(self.input.ndim) if dim not in self.dims] + self.dims

    @property
    def target(self) -> Tensor:
        target: Tensor = self.arguments["target"]
        return target

    @property
    def has_labels(self) -> bool:
        """Whether the target holds class indices rather than probabilities."""
        return not self.target.is_floating_point()

    @property
    def ignored(self) -> Tensor:
        """Which rows are ignored, shaped (rows,)."""
        if not self.has_labels:
            return torch.zeros(self.rows, dtype=torch.bool)
        return self.target.flatten().long() == self.ignore_index

    @property
    def labels(self) -> Tensor:
        """Each row's label, with 0 for an ignored row."""
        return self.target.flatten().long().masked_fill(self.ignored, 0)

    @property
    def class_weights(self) -> Tensor:
        if self.weight is None:
            return torch.ones(self.width, dtype=torch.float64)
        return self.weight.detach().double()

    @property
    def row_weights(self) -> Tensor:
        """The weight of each row's label, with 0 for an ignored row."""
        return self.class_weights[self.labels].masked_fill(self.ignored, 0)

    @property
    def denominator(self) -> float:
        """What the sum of the rows' losses is divided by."""
        if self.reduction != "mean":
            return 1.0
        return float(self.row_weights.sum()) if self.has_labels else float(self.rows)
