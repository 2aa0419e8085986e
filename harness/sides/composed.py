"""The references that are several of PyTorch's calls. Reproducers carry this source, so it needs only torch."""

from typing import Any

import torch


def token_log_probs(logits: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    return logits.log_softmax(-1).gather(-1, index.unsqueeze(-1)).squeeze(-1)


def entropy(logits: torch.Tensor) -> torch.Tensor:
    """The validation changes no bit, and would refuse a whole batch for one NaN."""
    distribution: Any = torch.distributions.Categorical(logits=logits, validate_args=False)
    result: torch.Tensor = distribution.entropy()
    return result


def linear_cross_entropy(
    input: torch.Tensor,
    linear_weight: torch.Tensor,
    target: torch.Tensor,
    *,
    linear_bias: torch.Tensor | None = None,
    **options: Any,
) -> torch.Tensor:
    """For a PyTorch that lacks it. Without `options`, torch 2.13 takes these two steps too."""
    functional = torch.nn.functional
    return functional.cross_entropy(functional.linear(input, linear_weight, linear_bias), target, **options)
