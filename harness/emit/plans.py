"""From a recovered program to the plan that the emitted module follows for one call."""

from collections.abc import Callable

from harness.arithmetic.choices import Assignment
from harness.arithmetic.program import Op, Program, Step
from harness.diagnose.families.softmax.model import LogitsModel
from harness.diagnose.model import AnyModel
from harness.emit.expressions import Setting, role_of
from harness.emit.forms import with_open_functions
from harness.emit.kernels import lowered
from harness.emit.launcher import Plan
from harness.emit.requests import Request
from harness.emit.source import Source
from harness.ops import Call
from harness.ops.dtypes import FLOATS
from harness.ops.losses import LossCall
from harness.ops.manner import UPSTREAM
from harness.ops.norms import NormCall


def _numbers(call: Call) -> dict[str, float]:
    if isinstance(call, NormCall):
        return {"eps": call.epsilon}
    if not isinstance(call, LossCall):
        return {}
    smoothing = {
        "smoothing": call.smoothing,
        "keep": 1 - call.smoothing,
        "spread": call.smoothing / call.slices.classes,
    }
    return {"ignore_index": call.ignore_index, **(smoothing if call.smoothing else {})}


def _moved_axes(call: Call) -> tuple[int, ...]:
    """Kernels take a row's elements at one stride, so reduced axes that lie apart are moved to the end."""
    reduced = call.reduced_axes
    between = range(min(reduced, default=0), max(reduced, default=0))
    is_apart = any(axis not in reduced and call.input.shape[axis] > 1 for axis in between)
    return (*call.sample_axes, *reduced) if is_apart else ()


def _without_idle_roundings(program: Program, stored_as: Callable[[str], str]) -> Program:
    """Those of a value that is in that type already."""
    steps, same = list[Step](), list[int]()
    for number, step in enumerate(program.steps):
        steps.append(step := step._replace(operands=tuple(same[operand] for operand in step.operands)))
        same.append(number)
        if step.op is Op.ROUND:
            op, *_, details = steps[step.operands[0]]
            held_in = stored_as(details[0]) if op is Op.INPUT else details[0] if op is Op.ROUND else ""
            same[-1] = step.operands[0] if held_in == step.details[0] else number
    outputs = {name: same[step] for name, step in program.outputs.items()}
    return program._replace(steps=steps, outputs=outputs, names={same[n]: name for n, name in program.names.items()})


def plan_for(source: Source, request: Request, model: AnyModel, assignment: Assignment) -> Plan:
    """Declares its kernels in `source`. Raises Missing."""
    call, axes = model.call, _moved_axes(model.call)
    dtypes = {name: call.spec(name).dtype for name in (*call.tensors, UPSTREAM, *model.outputs)}
    converts_to = call.dtype if isinstance(model, LogitsModel) else ""
    sizes = model.samples, model.classes, model.inner, 1 if axes else model.inner
    setting = Setting(call.op, *sizes, dtypes, converts_to, _numbers(call), list(call.outputs))

    def stored_as(name: str) -> str:
        return converts_to if converts_to and name == "x" else dtypes.get(role_of(name), "")

    program = with_open_functions(model.program(assignment, model.outputs), stored_as)
    forward, backward, scratch = lowered(source, _without_idle_roundings(program, stored_as), setting)
    has_indices = "label" in dtypes and dtypes["label"] not in FLOATS
    result = call.main_output, request.shape, call.dtype
    return Plan(request.tensors, result, scratch, forward, backward, model.classes * has_indices, axes)
