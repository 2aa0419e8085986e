"""Paddle itself as a side. The two modes set its FLAGS_use_accuracy_compatible_kernel."""

import inspect
import pkgutil
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from harness.errors import Unsupported, UsageError, error_text
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import HALVES
from harness.ops.norms.call import PARAMETERS, NormCall
from harness.sides import foreign
from harness.sides.base import Script, Side
from harness.sides.floats import restore_settings
from harness.sides.plan import other_values, plan_of
from harness.sides.usage import use
from harness.store.settings import FLAG

_CPU_RANK, _LARGEST_EPSILON = 4, 0.001


def _as_paddle_takes_it(call: Call, on_cpu: bool) -> Call:
    """The same computation in Paddle's own shapes. Raises Unsupported at the limits of Paddle 3.3."""
    if on_cpu and call.op == "fused_rms_norm":
        raise Unsupported("Paddle's fused_rms_norm ends the process with an illegal instruction on some CPUs.")
    if on_cpu and (call.op == "rms_norm" or (call.dtype in HALVES and call.op in ("mean", "logsumexp", "layer_norm"))):
        raise Unsupported(f"Paddle has no {call.dtype} {call.op} on the CPU.")
    if on_cpu and call.op == "logsumexp" and len(call.input.shape) > _CPU_RANK:
        raise Unsupported(f"Paddle's logsumexp takes at most {_CPU_RANK} dimensions on the CPU.")
    if not isinstance(call, NormCall):
        return call
    if call.centred and call.epsilon > _LARGEST_EPSILON:
        raise Unsupported(f"Paddle's layer_norm refuses an epsilon above {_LARGEST_EPSILON}; PyTorch takes any.")
    changes: dict[str, Any] = {call.operation.keywords["eps"]: call.epsilon}
    for role in call.tensors.keys() & PARAMETERS:
        changes[call.operation.roles[role]] = call.spec(role)._replace(shape=(call.spec(role).size,))
    if call.centred and not call.first_axis:  # it needs a batch
        changes["x"] = call.input._replace(shape=(1, *call.input.shape))
    return call.rebind(**changes)


def through_paddle(
    request: Mapping[str, Any], values: Mapping[str, Any], upstream: Any, plan: Mapping[str, Any], others: Any
) -> dict[str, Any]:
    """From NumPy arrays to NumPy arrays. Reproducers carry this source."""
    import paddle

    paddle.set_device(request["device"])
    paddle.set_flags(request["flags"])
    function, wanted = pkgutil.resolve_name(request["function"]), plan["gradients"]

    def given(role: str, array: Any) -> Any:
        bits = array.view(np.uint16) if array.dtype.name == "bfloat16" else array  # Paddle reads uint16 as bfloat16
        tensor = paddle.to_tensor(bits)
        if role in plan["places"] and array.size and array.ndim:
            strides, offset, span = plan["places"][role]
            storage, steps = np.zeros(span, bits.dtype), [stride * bits.itemsize for stride in strides]
            np.lib.stride_tricks.as_strided(storage[offset:], bits.shape, steps)[...] = bits
            tensor = paddle.as_strided(paddle.to_tensor(storage), bits.shape, strides, offset * bits.itemsize).detach()
        tensor.stop_gradient = role not in wanted.values()
        return tensor

    def read(tensor: Any) -> Any:
        array = np.array(tensor.numpy(), order="C")
        if array.dtype != np.uint16:
            return array
        import ml_dtypes

        return array.view(ml_dtypes.bfloat16)

    def with_room(arguments: dict[str, Any]) -> Any:
        """The CPU's nll_loss writes a zero at each ignored row's index, even into the one number of a sum or mean."""
        kernel, dtype = paddle._C_ops.nll_loss, arguments["input"].dtype
        out = paddle.zeros([arguments["label"].size + 1], dtype), paddle.zeros([], dtype)
        paddle._C_ops.nll_loss = lambda *operands: kernel(*operands, out=out)
        try:
            return function(**arguments)
        finally:
            paddle._C_ops.nll_loss = kernel

    def forward(tensors: dict[str, Any]) -> Any:
        shaped = tensors | {role: tensors[role].reshape(shape) for role, shape in request["reshaped"].items()}
        arguments = {request["roles"][role]: each for role, each in shaped.items()} | request["options"]
        returned = with_room(arguments) if request["overruns_its_output"] else function(**arguments)
        outputs = dict(zip(request["outputs"], returned if isinstance(returned, tuple) else [returned], strict=False))
        if "input" in request["reshaped"]:
            outputs = {name: output.reshape(tensors["input"].shape) for name, output in outputs.items()}
        main = outputs[plan["main"]]

        def backward(upstream: Any) -> dict[str, Any]:
            if not wanted or main.size != upstream.size:
                return {}
            if (upstream.shape, upstream.dtype) != (main.shape, main.dtype):
                upstream = upstream.reshape(main.shape).astype(main.dtype)
            leaves = [tensors[role] for role in wanted.values()]
            found = paddle.grad([main], leaves, [upstream], retain_graph=True, allow_unused=True)
            return {name: gradient for name, gradient in zip(wanted, found, strict=True) if gradient is not None}

        return outputs, backward

    tensors = {role: given(role, array) for role, array in values.items()}
    others = others and {role: given(role, array) for role, array in others.items()}
    with paddle.set_grad_enabled(plan["usage"] != "no_grad"):
        return use(forward, tensors, given("upstream", upstream), others, read)


class RealPaddle(Side):
    def __init__(self, device: str, compatible: bool) -> None:
        self._device, self._compatible = "gpu" if device == "cuda" else "cpu", compatible
        try:
            with warnings.catch_warnings(action="ignore"):
                import paddle
            paddle.get_flags([FLAG])
            paddle.set_device(self._device)
        except (ImportError, ValueError) as error:
            raise UsageError(
                f"Paddle cannot run on {device} here ({error_text(error)}). Install the paddle extra "
                "(pip install '.[paddle]'), or a GPU build of Paddle for --device cuda."
            ) from error
        paddle.disable_signal_handler()  # its handler would turn a time-out into a crash
        self._version = str(paddle.__version__)

    def _request(self, call: Call) -> dict[str, Any]:
        if not call.operation.modules:
            raise Unsupported(f"zeroulp has {call.op} only in PyTorch's signature, and does not put it to Paddle.")
        if call.operation.modules[0] == "paddle._C_ops":
            raise Unsupported(f"Paddle's {call.op} needs a process group of GPUs, which zeroulp does not start.")
        taken = _as_paddle_takes_it(call, on_cpu=self._device == "cpu")
        return {
            "function": call.operation.spelled,
            "roles": dict(call.operation.roles),
            "options": taken.options,
            "reshaped": {role: spec.shape for role, spec in taken.tensors.items() if spec != call.tensors[role]},
            "outputs": list(call.outputs),
            "overruns_its_output": call.op == "nll_loss" and self._device == "cpu",
            "device": self._device,
            "flags": {FLAG: self._compatible},
        }

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        request, others = self._request(call), other_values(call, inputs)
        try:
            with warnings.catch_warnings(action="ignore"):
                return through_paddle(request, inputs.tensors, inputs.upstream, plan_of(call), others)
        finally:
            restore_settings()

    def fingerprint(self) -> str:
        return self._version

    def script(self, call: Call) -> Script:
        carried: list[Any] = [use, foreign.as_numpy, foreign.as_torch, through_paddle]
        body = (
            f"request = {self._request(call)!r}\n"
            "arrays = lambda tensors: tensors and {role: as_numpy(tensor) for role, tensor in tensors.items()}\n"
            "results = through_paddle(request, arrays(VALUES), as_numpy(UPSTREAM), PLAN, arrays(OTHER_VALUES))\n"
            "return {name: as_torch(array) for name, array in results.items()}"
        )
        return Script([inspect.getsource(each) for each in carried], body)
