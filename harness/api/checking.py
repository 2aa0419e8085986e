"""One call on the caller's own tensors."""

from pathlib import Path
from typing import Any

import torch

from harness.api.given import bind_given, is_tensor, placement_of, spec_of, values_of, wanting_gradients
from harness.api.in_process import Kernel, instruction_set_note, name_of, sides_here
from harness.api.results import Result
from harness.cases.case import given_case
from harness.cases.inputs import draw_upstream, seeded
from harness.errors import InvalidCall, Unsupported, UsageError, brief, suggest
from harness.evaluate.evaluation import evaluate
from harness.ops import OPERATIONS, Call, Inputs
from harness.ops.infer import named_arguments
from harness.ops.manner import UPSTREAM
from harness.report.limits import broken_limits, check_limits
from harness.runner.request import check_options
from harness.sides.user_functions import UserFunctions
from harness.store.settings import Settings

_OFFERED = [name for name, entry in OPERATIONS.items() if entry.torch]


def _device_of(tensors: dict[str, Any]) -> str:
    devices = {tensor.device.type if isinstance(tensor, torch.Tensor) else "cpu" for tensor in tensors.values()}
    if devices not in ({"cpu"}, {"cuda"}):
        raise InvalidCall(f"the tensors are on {' and '.join(sorted(devices))}. Put all on the CPU, or all on a GPU.")
    return devices.pop()


def _with_inputs(call: Call, tensors: dict[str, Any], upstream: Any) -> tuple[Call, Inputs]:
    values = {role: values_of(tensor) for role, tensor in tensors.items()}
    if upstream is None:
        return call, Inputs(tensors=values, upstream=draw_upstream(seeded(0), call))
    if not is_tensor(upstream) or spec_of(upstream) != call.spec(UPSTREAM):
        found = spec_of(upstream) if is_tensor(upstream) else brief(upstream)
        raise InvalidCall(f"upstream is {found}. Use the shape and dtype of the result: {call.spec(UPSTREAM)}.")
    if placement := placement_of(upstream):
        call = call.made(placements=(*call.manner.placements, (UPSTREAM, placement)))
    return call, Inputs(tensors=values, upstream=values_of(upstream))


def compare(
    function: Kernel,
    op: str,
    /,
    *arguments: Any,
    reference: str | Path | Kernel = "torch",
    forward_only: bool = False,
    arrays: str | None = None,
    upstream: Any = None,
    usage: str = "plain",
    diagnose: bool = True,
    probe_budget: int | None = None,
    **keywords: Any,
) -> Result:
    """Runs one call through `function` and the reference, forward and backward, and explains any difference.

    Args:
        function: Your kernel, in the signature of PyTorch's `op`; or a module that has it under that name.
            An option of the call for which it has no parameter is taken to be built in.
        op: The operation, such as "softmax" or "cross_entropy".
        *arguments, **keywords: The call, as PyTorch takes it. Tensors are torch, NumPy or JAX arrays. They keep their
            strides, and are never changed. The input's gradient is compared, and that of any other which requires one.
        reference: "torch", "torch-cuda", "rowwise", another function or module, or the path of a .py file.
        forward_only: Compare no gradients.
        arrays: What `function` takes and returns: "torch" (the default), "numpy" or "jax".
        upstream: The result's gradient. The default is random, and the same every time.
        usage: "plain", "no_grad", "sum_backward" or "twice".
        diagnose: Look for the cause of a difference, which calls `function` again on other inputs.
        probe_budget: The most rows that those calls may have in all.

    Returns:
        The result. An exception in `function` is its status "candidate_error".

    Raises:
        InvalidCall: The arguments are no valid call of `op`.
        UsageError: An option is wrong, or PyTorch has been altered in this process.
    """
    if not isinstance(op, str) or op not in _OFFERED:
        raise InvalidCall(f"{brief(op)} is not an operation. {suggest(op, _OFFERED)}")
    if probe_budget is not None:
        check_options({"probe_budget": probe_budget})
    try:
        call, tensors = bind_given(OPERATIONS[op].torch[0], arguments, keywords)
    except Unsupported as error:  # it must not read as the caller's kernel declining
        raise InvalidCall(str(error)) from None
    wanted = dict.fromkeys([*call.gradients.values(), *wanting_gradients(call, tensors)])
    call, inputs = _with_inputs(call.made(usage=usage, gradients="+".join(wanted)), tensors, upstream)
    call.check_inputs(inputs)
    case = given_case(call, inputs)
    named = named_arguments(OPERATIONS[op].torch[0], arguments, keywords)
    options = {name: value for name, value in named.items() if not is_tensor(value)}
    settings = Settings(
        name_of(function),
        ("compatible",),
        _device_of(tensors),
        name_of(reference),
        diagnose=diagnose,
        forward_only=forward_only,
        probe_budget=probe_budget,
    )
    if settings.recorded:
        raise UsageError(f"A recording such as {reference} holds a sweep's cases, not your tensors. Use zeroulp.run.")
    with sides_here(settings, function, None if isinstance(reference, str | Path) else reference, op, arrays) as sides:
        functions = [side for side in (*sides.candidates.values(), sides.reference) if isinstance(side, UserFunctions)]
        for side in functions:
            side.built_in = options
        *_, last = evaluate(sides, case, settings.modes, inputs)
        notes = [*instruction_set_note(sides), *sides.caveats()]
    if last.result.status != "strict_pass":
        assumed = sorted({f"{name}={options[name]}" for side in functions for name in side.assumed})
        notes += [f"The function has no parameter for {option}, so that was taken as built in." for option in assumed]
    return Result.of(last.result, notes)


def assert_matches(
    function: Kernel,
    op: str,
    /,
    *arguments: Any,
    max_error: float | None = None,
    as_accurate: float | None = None,
    **keywords: Any,
) -> Result:
    """As `compare`, but raises an AssertionError with the diagnosis unless the result is a strict pass.

    Args:
        max_error: Also accept outputs within this many epsilons of the exact value.
        as_accurate: Also accept outputs within this many times the reference's own error, or this many epsilons.
            With both limits, both must hold.
    """
    __tracebackhide__ = True  # pytest shows the caller's line
    check_limits(max_error, as_accurate)
    broken: list[str] = []
    if max_error is not None or as_accurate is not None:
        quickly: dict[str, Any] = keywords | {"diagnose": False}
        measured = compare(function, op, *arguments, **quickly)
        if not (broken := broken_limits(measured.record, max_error, as_accurate)):
            return measured
    result = compare(function, op, *arguments, **keywords)
    if broken or not result:
        error = AssertionError("\n".join([*broken, str(result)]))
        error.result = result  # type: ignore[attr-defined]
        raise error
    return result
