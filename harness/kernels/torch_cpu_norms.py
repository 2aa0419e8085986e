"""layer_norm and rms_norm as PyTorch's CPU build computes them: AVX2, one thread."""

from collections.abc import Collection

from harness.devices.base import DeviceArray
from harness.devices.modules import Module
from harness.errors import Unsupported
from harness.kernels.compatible_reductions import sum_to_size
from harness.kernels.movement import convert
from harness.kernels.norms import NormOperands
from harness.kernels.numerics import Arrays, Gradients
from harness.kernels.plans import ceil_div, free_team_each, thread_each
from harness.kernels.strides import Strides, TorchView, broadcast_strides, result_strides
from harness.kernels.torch_build import TorchBuild
from harness.kernels.torch_cpu_sum import register_elements, register_lanes
from harness.ops.dtypes import accumulator

_CHUNK = 16  # torch_cpu_layer_norm.cu's kChunk
_MOMENTS_BYTES = 80  # and its Moments


def layer_norm(norm: NormOperands) -> tuple[Arrays, Gradients]:
    """PyTorch packs the input and the gradient first, so their strides play no part."""
    device, dtype, (rows, length, _) = norm.device, norm.call.dtype, norm.slices
    module, teams = Module("torch_cpu_layer_norm.cu", dtype), free_team_each(norm.slices, dtype)
    x, wide = norm.tensors["input"].values, accumulator(dtype)
    weight, bias = norm.values("weight", wide), norm.values("bias", wide)
    means, y = device.empty(rows, wide), device.empty(x.shape, dtype)
    saved = {"x": x, "scales": device.empty(rows, wide), **norm.sizes}
    depth = max(1, (ceil_div(length // register_elements(dtype), _CHUNK) - 1).bit_length())
    levels = {"depth": depth, "scratch": device.empty((rows, depth, _MOMENTS_BYTES // means.itemsize), wide)}
    device.launch(module, "row_moments", thread_each(rows), means=means, epsilon=norm.call.epsilon, **levels, **saved)
    device.launch(module, "layer_norm_forward", teams, means=means, weight=weight, bias=bias, y=y, **saved)

    def gradients(g: TorchView, wanted: Collection[str]) -> Arrays:
        shared = {"g": g.values, "mixed": norm.mixed, **saved}
        lines = {"slopes": device.empty(rows, wide), "offsets": device.empty(rows, wide), "weight": weight}
        results = {"input": device.empty(x.shape, dtype)}
        if length:
            device.launch(module, "gradient_lines", thread_each(rows), means=means, **lines, **shared)
            device.launch(module, "layer_norm_backward", teams, dx=results["input"], **lines, **shared)
        if "weight" in wanted or "bias" in wanted:
            results["weight"], results["bias"] = device.empty(length, dtype), device.empty(length, dtype)
            sums = {"weight_grad": results["weight"], "bias_grad": results["bias"]}
            threads = thread_each(ceil_div(length, 2 * register_lanes(dtype)))
            device.launch(module, "parameter_gradients", threads, means=means, **sums, **shared)
        return results

    return {"out": y}, gradients


def _with_additions(norm: NormOperands) -> TorchView:
    """(input + input_bias) + residual, as two operators."""
    x = norm.tensors["input"]
    for role in ("input_bias", "residual"):
        if role in norm.tensors:
            total = norm.plus(x.values, residual=True) if role == "residual" else norm.plus(x.values, role)
            x = TorchView(total, result_strides(total.shape, x.strides, norm.strides(role)))
    return x


class RmsNorm:
    """PyTorch has no kernel for it, but a chain of operators, whose sums follow their operands' strides."""

    def __init__(self, norm: NormOperands, build: TorchBuild) -> None:
        call = norm.call
        if call.dtype != "float64" and any(spec.dtype == "float64" for spec in call.tensors.values()):
            raise Unsupported(f"torch-cpu has no rms_norm of {call.dtype} with float64 parameters. Use fast numerics.")
        self.norm, self.build, self.device, self.wide = norm, build, norm.device, accumulator(call.dtype)
        self.shape, self.leading, self.trailing = call.input.shape, call.sample_axes, call.reduced_axes
        self.total = _with_additions(norm)
        self.x, self.weight = self.total.converted(self.device, self.wide), norm.values("weight", self.wide)
        self.scales = self.device.empty(norm.slices.outer, self.wide)

    def forward(self) -> Arrays:
        terms = TorchView(self._products(self.x.values), self._strides(self.x.strides))
        squares = self.build.reduce(self.device, terms, self.trailing, self.wide, mean=False)
        y = self._rows("rms_norm_forward", "y", squares=squares, epsilon=self.norm.call.epsilon, **self._saved)
        out = self.norm.plus(convert(self.device, y, self.norm.call.dtype), "bias")
        return {"out": out, "residual_out": self.total.values}

    def gradients(self, upstream: TorchView, wanted: Collection[str]) -> Arrays:
        call, g, x = self.norm.call, upstream.converted(self.device, self.wide), self.x
        weighted = g.strides if self.weight is None else self._strides(g.strides, self.norm.strides("weight"))
        terms = TorchView(self._products(g.values, weight=self.weight), self._strides(weighted, x.strides))
        dots = sum_to_size(self.device, self.build, terms, self.trailing, drops_axes=False)
        dx = self._rows("rms_norm_backward", "dx", dots=dots, g=g.values, **self._saved)
        dx, of_scales = convert(self.device, dx, call.dtype), broadcast_strides(self.shape, self.trailing)
        results = {"input": dx, "residual": dx}
        if "weight" in wanted:
            strides = self._strides(g.strides, self._strides(x.strides, of_scales))
            results["weight"] = self._over_rows(TorchView(self._products(g.values, scales=self.scales), strides))
        if "bias" in wanted:
            results["bias"] = self._over_rows(upstream if call.tensors["bias"].dtype == call.dtype else g)
        if "input_bias" in wanted:
            results["input_bias"] = self._over_rows(TorchView(dx, self._strides(weighted, of_scales)))
        return results

    @property
    def _saved(self) -> dict[str, DeviceArray | None]:
        return {"x": self.x.values, "weight": self.weight, "scales": self.scales}

    def _strides(self, *operands: Strides) -> Strides:
        return result_strides(self.shape, *operands)

    def _rows(self, kernel: str, output: str, **arguments: object) -> DeviceArray:
        result, teams = self.device.empty(self.shape, self.wide), free_team_each(self.norm.slices, self.wide)
        module = Module("torch_cpu_rms_norm.cu", self.wide)
        self.device.launch(module, kernel, teams, **{output: result}, **arguments, **self.norm.sizes)
        return result

    def _products(self, a: DeviceArray, weight: DeviceArray = None, scales: DeviceArray = None) -> DeviceArray:
        return self._rows("products", "terms", a=a, weight=weight, b=self.x.values, scales=scales)

    def _over_rows(self, terms: TorchView) -> DeviceArray:
        return sum_to_size(self.device, self.build, terms, self.leading, drops_axes=True)
