"""One call on the caller's own tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch

from harness.api.in_process import Kernel, instruction_set_note, name_of, sides_here
from harness.api.results import Result
from harness.cases.case import given_case
from harness.errors import InvalidCall, Unsupported, UsageError, brief, one_of, suggest
from harness.evaluate.evaluation import evaluate
from harness.ops import OPERATIONS, Call, Inputs
from harness.ops.cutting import take
from harness.ops.indices import check_inputs
from harness.ops.infer import named_arguments
from harness.ops.manner import UPSTREAM
from harness.ops.seeded import draw_upstream, seeded
from harness.report.limits import MaxError, broken_limits, check_limits, faults_of
from harness.runner.request import check_options
from harness.sides.given import bind_given, is_tensor, placement_of, spec_of, values_of, wanting_gradients
from harness.sides.torch_modules import ModuleFunction, left_to_the_module
from harness.sides.user_functions import UserFunctions
from harness.store.settings import Settings

_OFFERED = [name for name, entry in OPERATIONS.items() if entry.torch]
_SAMPLED_ELEMENTS = 1 << 17  # under a limit, a larger case is diagnosed on this much of it
_SAMPLED_ROWS = 4000  # its least probe budget: enough to name another function, and too little to read a tree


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


class _Options(NamedTuple):
    """The keywords of `compare` that are not the operation's."""

    reference: str | Path | Kernel = "torch"
    forward_only: bool = False
    arrays: str | None = None
    upstream: Any = None
    usage: str = "plain"
    overwrites: Sequence[str] | None = None
    diagnose: bool = True
    probe_budget: int | None = None


@dataclass(frozen=True)
class _Check:
    function: Kernel
    call: Call
    inputs: Inputs
    options: _Options
    settings: Settings
    spelled: dict[str, Any]  # the call's arguments that are not tensors, as they were given

    @classmethod
    def of(
        cls, function: Kernel, op: str, arguments: Sequence[Any], keywords: dict[str, Any], options: _Options
    ) -> "_Check":
        if not isinstance(op, str) or op not in _OFFERED:
            raise InvalidCall(f"{brief(op)} is not an operation. {suggest(op, _OFFERED)}")
        if options.probe_budget is not None:
            check_options({"probe_budget": options.probe_budget})
        if isinstance(function, torch.nn.Module):
            keywords = left_to_the_module(function, op, arguments, keywords) | keywords
        try:
            call, tensors = bind_given(OPERATIONS[op].torch[0], arguments, keywords)
        except Unsupported as error:  # it must not read as the caller's kernel declining
            raise InvalidCall(str(error)) from None
        wanted = dict.fromkeys([*call.gradients.values(), *wanting_gradients(call, tensors)])
        call = call.made(usage=options.usage, gradients="+".join(wanted))
        call, inputs = _with_inputs(call, tensors, options.upstream)
        check_inputs(call, inputs)
        settings = Settings(
            name_of(function),
            ("compatible",),
            _device_of(tensors),
            name_of(options.reference),
            diagnose=options.diagnose,
            forward_only=options.forward_only,
            probe_budget=options.probe_budget,
        )
        if settings.recorded:
            raise UsageError(
                f"A recording such as {options.reference} holds a sweep's cases, not your tensors. Use zeroulp.run."
            )
        named = named_arguments(OPERATIONS[op].torch[0], arguments, keywords)
        if isinstance(function, torch.nn.Module):
            function = ModuleFunction(function, op, named)
        if isinstance(options.reference, torch.nn.Module):
            options = options._replace(reference=ModuleFunction(options.reference, op, named))
        return cls(function, call, inputs, options, settings, {k: v for k, v in named.items() if not is_tensor(v)})

    def undiagnosed(self) -> "_Check":
        return replace(self, settings=replace(self.settings, diagnose=False))

    def on_a_few_samples(self) -> "_Check":
        call, inputs = self.call, self.inputs
        for axis in self.call.sample_axes:
            size = call.input.shape[axis]
            count = min(size, max(_SAMPLED_ELEMENTS * size // call.input.size, 2))
            call, inputs = take(call, inputs, axis, np.arange(count) * (size // count))
        budget = max(_SAMPLED_ROWS, 32 * math.prod(call.input.shape[axis] for axis in call.sample_axes))
        settings = replace(self.settings, probe_budget=self.settings.probe_budget or budget)
        return replace(self, call=call, inputs=inputs, settings=settings)

    def run(self) -> Result:
        options, op = self.options, self.call.op
        reference = None if isinstance(options.reference, str | Path) else options.reference
        with sides_here(self.settings, self.function, reference, op, options.arrays, options.overwrites) as sides:
            (candidate,) = sides.candidates.values()
            if op in candidate.borrowed():
                raise UsageError(f"The module's {op} is PyTorch's own, so no kernel would be checked. Name yours {op}.")
            functions = [side for side in (candidate, sides.reference) if isinstance(side, UserFunctions)]
            for side in functions:
                side.built_in = self.spelled
            *_, last = evaluate(sides, given_case(self.call, self.inputs), self.settings.modes, self.inputs)
            notes = [*instruction_set_note(sides), *sides.caveats()]
        if isinstance(self.function, ModuleFunction) and not last.result.forward_only:
            notes += self.function.notes
        if last.result.status != "strict_pass":
            assumed = sorted({f"{name}={self.spelled[name]}" for side in functions for name in side.assumed})
            notes += [f"The function has no parameter for {each}, so that was taken as built in." for each in assumed]
        return Result.of(last.result, notes)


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
    overwrites: Sequence[str] | None = None,
    diagnose: bool = True,
    probe_budget: int | None = None,
    **keywords: Any,
) -> Result:
    """Runs one call through `function` and the reference, forward and backward, and explains any difference.

    Args:
        function: Your kernel, in the signature of PyTorch's `op`; or a module that has it under that name.
            An option of the call for which it has no parameter is taken to be built in.
            An nn.Module is checked with its parameters, which the call may leave out. A copy of it runs.
        op: The operation, such as "softmax" or "cross_entropy".
        *arguments, **keywords: The call, as PyTorch takes it. Tensors may be of any kind in `arrays`. They keep their
            strides, and are never changed. The input's gradient is compared, and that of any other which requires one.
        reference: "torch", "torch-cuda", "rowwise", another function or module, or the path of a .py file.
        forward_only: Compare no gradients.
        arrays: What `function` takes and returns: "torch" (the default), "numpy", "jax" or "tensorflow".
        upstream: The result's gradient. The default is random, and the same every time.
        usage: "plain", "no_grad", "sum_backward" or "twice".
        overwrites: The tensors that `function` is meant to write to, such as ["input"]. Any other write fails it.
        diagnose: Look for the cause of a difference, which calls `function` again on other inputs.
        probe_budget: The most rows that those calls may have in all.

    Returns:
        The result. An exception in `function` is its status "candidate_error".

    Raises:
        InvalidCall: The arguments are no valid call of `op`.
        UsageError: An option is wrong, or PyTorch has been altered in this process.
    """
    options = _Options(reference, forward_only, arrays, upstream, usage, overwrites, diagnose, probe_budget)
    return _Check.of(function, op, arguments, keywords, options).run()


def assert_matches(
    function: Kernel,
    op: str,
    /,
    *arguments: Any,
    max_error: MaxError = None,
    as_accurate: float | None = None,
    **keywords: Any,
) -> Result:
    """As `compare`, but raises an AssertionError with the diagnosis unless the result is a strict pass.

    Args:
        max_error: Also accept outputs within this many epsilons of the exact value. A mapping gives each dtype
            its own limit.
        as_accurate: Also accept outputs within this many times the reference's own error, or this many epsilons.
            With both limits, both must hold. No limit accepts a fault such as another function, so a residual is
            diagnosed even where it is small.
    """
    __tracebackhide__ = True  # pytest shows the caller's line
    check_limits(max_error, as_accurate)
    options = _Options(**{name: keywords.pop(name) for name in _Options._fields if name in keywords})
    check = _Check.of(function, op, arguments, keywords, options)

    def broken_by(result: Result) -> list[str]:
        return broken_limits(result.record, max_error, as_accurate, check.settings.reference_kind)

    has_limit = max_error is not None or as_accurate is not None
    if has_limit and options.diagnose and check.call.input.size > _SAMPLED_ELEMENTS:
        measured = check.undiagnosed().run()
        if not broken_by(measured):
            result = measured if measured else check.on_a_few_samples().run()
            if faults := faults_of(result.record):
                _fail(result, [f"On some of its samples it has the cause {one_of(faults)}, which no limit accepts."])
            return measured
    result = check.run()
    if broken := broken_by(result):
        _fail(result, broken if has_limit else [])
    return result


def _fail(result: Result, reasons: Sequence[str]) -> NoReturn:
    __tracebackhide__ = True
    error = AssertionError("\n".join([*reasons, str(result)]))
    error.result = result  # type: ignore[attr-defined]
    raise error
