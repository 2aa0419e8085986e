"""The part of every emitted module that picks a plan and launches it. module.py copies this source."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch


class Launch(NamedTuple):
    kernel: str
    blocks: int
    threads: int
    arguments: tuple[str | float, ...]  # a string is the name of a tensor


class Plan(NamedTuple):
    tensors: dict[str, str]  # the kernels' name for each of the function's tensors
    result: tuple[str, tuple[int, ...], str]  # its name, shape and dtype
    scratch: dict[str, tuple[int, str]]  # each buffer's size and dtype
    forward: list[Launch]
    backward: list[Launch]
    classes: int = 0  # that a label must be below
    axes: tuple[int, ...] = ()  # the order into which the input's axes are moved first


def wants_gradient(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad and torch.is_grad_enabled()


def described(function: str, arguments: Mapping[str, Any]) -> str:
    """All that a plan depends on. A * marks a tensor that wants a gradient."""
    rank = max(next(iter(arguments.values())).ndim, 1)

    def text(name: str, value: Any) -> str:
        if isinstance(value, torch.Tensor):
            layout = "" if value.is_contiguous() and value.data_ptr() % 16 == 0 else " (not packed and aligned)"
            return f"{text(name, value.dtype)}{list(value.shape)}{'*' * wants_gradient(value)}{layout}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(text(name, each) for each in value)}]"
        if name == "dim" and isinstance(value, int) and -rank <= value < 0:
            return str(value + rank)
        return str(value).removeprefix("torch.").removesuffix(".0")

    given = {name: value for name, value in arguments.items() if value is not None and name != "_stacklevel"}
    return f"{function}({', '.join(f'{name}={text(name, value)}' for name, value in given.items())})"


class Launcher(NamedTuple):
    plans: Mapping[str, Plan]
    kernel: Callable[[str], Any]  # by its name
    declined: type[Exception]

    def __call__(self, function: str, **arguments: Any) -> Any:
        plan = self.plans.get(call := described(function, arguments))
        if plan is None:
            raise self.declined(f"No kernel was shown to hold for {call}. Emit again, with this call among the cases.")
        tensors = {role: arguments[name] for name, role in plan.tensors.items()}
        if plan.classes:
            label = tensors["label"].long()
            is_outside = (label < 0) | (label >= plan.classes)
            if (is_outside & (label != arguments.get("ignore_index", 0))).any():
                raise IndexError(f"A label is outside the {plan.classes} classes.")
        if plan.axes:
            tensors["input"] = tensors["input"].permute(plan.axes).contiguous()
        return Launches.apply(self, plan, *tensors.values())  # type: ignore[no-untyped-call]

    def run(self, launches: list[Launch], tensors: Mapping[str, torch.Tensor]) -> None:
        for name, blocks, threads, arguments in launches:
            self.kernel(name)(blocks, threads, [tensors[each] if isinstance(each, str) else each for each in arguments])


class Launches(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, launcher: Launcher, plan: Plan, *given: torch.Tensor) -> torch.Tensor:
        def empty(shape: Any, dtype: str) -> torch.Tensor:
            return torch.empty(shape, dtype=getattr(torch, dtype), device=given[0].device)

        tensors = dict(zip(plan.tensors.values(), given, strict=True))
        tensors |= {name: empty(*spec) for name, spec in plan.scratch.items()}
        result = empty(*plan.result[1:])
        launcher.run(plan.forward, tensors | {plan.result[0]: result})
        if any(plan.result[0] in launch.arguments for launch in plan.backward):
            tensors[plan.result[0]] = result
        ctx.launcher, ctx.plan, ctx.names = launcher, plan, list(tensors)
        ctx.save_for_backward(*tensors.values())
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: torch.Tensor) -> Any:
        if not upstream.is_contiguous() or upstream.data_ptr() % 16:
            raise ctx.launcher.declined("The kernels were shown to hold only for a packed, aligned upstream gradient.")
        tensors = dict(zip(ctx.names, ctx.saved_tensors, strict=True))
        wanted = dict(zip(ctx.plan.tensors.values(), ctx.needs_input_grad[2:], strict=True))
        gradients = {role: torch.empty_like(tensors[role]) for role in wanted if wanted[role]}
        named = {"grad" if role == "input" else f"{role}_grad": each for role, each in gradients.items()}
        ctx.launcher.run(ctx.plan.backward, tensors | named | {"upstream": upstream})
        return None, None, *map(gradients.get, wanted)
