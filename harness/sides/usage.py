"""What a program does with a function, for every side alike. Reproducers carry this source, so it imports nothing."""

from collections.abc import Callable
from typing import Any

AGAIN, AFTER = "_again", "_after"


def use(
    forward: Callable[[dict[str, Any]], tuple[dict[str, Any], Callable[[Any], dict[str, Any]]]],
    tensors: dict[str, Any],
    upstream: Any,
    other_tensors: dict[str, Any] | None,
    read: Callable[[Any], Any],
    keeps_graph: bool = True,
) -> dict[str, Any]:
    """`forward` gives its outputs and a function from the upstream gradient to the gradients. `read` copies a tensor.

    With `other_tensors` it all happens twice, around a call on those, as when two layers share a kernel. The
    second backward pass is the first call's again, unless the function uses up what it saved.
    """
    outputs, backward = forward(tensors)
    results = {name: read(output) for name, output in outputs.items()}
    results |= {name: read(gradient) for name, gradient in backward(upstream).items()}
    if other_tensors is not None:
        again, second_backward = forward(tensors)
        _, other_backward = forward(other_tensors)
        again |= (backward if keeps_graph else second_backward)(upstream)
        other_backward(upstream)
        results |= {f"{name}_again": read(result) for name, result in again.items()}
        results |= {f"{role}_after": read(tensor) for role, tensor in (tensors | {"upstream": upstream}).items()}
    return results
