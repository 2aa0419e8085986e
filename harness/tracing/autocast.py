"""What really ran under autocast. It is observed, so no device's table of dtypes is repeated here.

Autocast converts an operator's arguments and calls that operator again. An operator that it does not know runs as
usual, but autocast may convert its parts: on a GPU, cross_entropy of half logits is log_softmax in the half type and
then nll_loss in float32. No single case computes that, so each part is one.
"""

from harness.tracing.watching import SeenCall


def _dtypes(seen: SeenCall) -> list[object]:
    given = [tensor.dtype for tensor in seen.tensors]
    return [*given, seen.arguments.get("dtype") or given[0]]


def _was_converted(seen: SeenCall) -> bool:
    return any(
        (inner.operator is seen.operator and _dtypes(inner) != _dtypes(seen)) or _was_converted(inner)
        for inner in seen.inner
    )


def as_it_ran(seen: SeenCall) -> list[SeenCall]:
    """The call itself, or the calls that ran in its place."""
    return [part for inner in seen.inner for part in as_it_ran(inner)] if _was_converted(seen) else [seen]
