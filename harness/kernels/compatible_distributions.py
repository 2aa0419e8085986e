"""token_log_probs, entropy and kl_div in PyTorch's steps, around the softmax and the sums of one of its builds."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from harness.devices.base import Device, DeviceArray
from harness.devices.modules import Module
from harness.kernels.compatible_reductions import logsumexp, sum_to_size
from harness.kernels.numerics import Arrays, Backward, Gradients
from harness.kernels.plans import thread_each
from harness.kernels.strides import TorchView, broadcast_strides, result_strides
from harness.kernels.torch_build import TorchBuild
from harness.ops.manner import packed_strides
from harness.ops.slices import SliceCall

Softmax = Callable[[Device, SliceCall, DeviceArray, bool], tuple[DeviceArray, Backward]]


@dataclass(frozen=True)
class DistributionSteps:
    device: Device
    build: TorchBuild
    call: SliceCall
    softmax: Softmax

    @property
    def _module(self) -> Module:
        return Module("compatible_distributions.cu", self.call.dtype, torch_cuda=self.build.cuda)

    def _each_element(self, kernel: str, **arguments: Any) -> DeviceArray:
        out = self.device.empty(self.call.input.shape, self.call.dtype)
        self.device.launch(self._module, kernel, thread_each(out.size), out=out, count=out.size, **arguments)
        return out

    def _rescaled(self, x: DeviceArray, sign: float = 1.0, divisor: int = 1) -> DeviceArray:
        out, numbers = self.device.empty(x.size, self.call.dtype), {"sign": sign, "divisor": divisor, "count": x.size}
        self.device.launch(self._module, "rescale", thread_each(x.size), x=x, out=out, **numbers)
        return out

    def token_log_probs(self, x: DeviceArray, index: DeviceArray) -> tuple[DeviceArray, Backward]:
        rows, classes, _ = self.call.slices
        y, backward = self.softmax(self.device, self.call, x, True)
        out = self.device.empty(rows, self.call.dtype)
        self.device.launch(
            self._module, "pick", thread_each(rows), y=y, index=index, out=out, rows=rows, classes=classes
        )
        return out, lambda g: backward(self._each_element("scatter", g=g, index=index, classes=classes))

    def entropy(self, x: TorchView) -> tuple[DeviceArray, Backward]:
        """As torch.distributions.Categorical: -sum(softmax(y) * clamp(y)), where y = x - logsumexp(x)."""
        device, build, call = self.device, self.build, self.call
        shape, axes, classes = call.input.shape, call.reduced_axes, call.slices.classes
        normalisers, through_normalisers = logsumexp(device, build, x, axes)
        log_p = self._each_element("normalise_logits", x=x.values, normalisers=normalisers, classes=classes)
        p, through_softmax = self.softmax(device, call, log_p, False)
        strides = result_strides(shape, x.strides, broadcast_strides(shape, axes))
        terms = TorchView(self._each_element("entropy_terms", log_p=log_p, p=p), strides)

        def backward(g: DeviceArray) -> DeviceArray:
            shared = {"log_p": log_p, "g": g, "classes": classes}
            first = through_softmax(self._each_element("entropy_probabilities_gradient", **shared))
            dy = self._each_element("entropy_logits_gradient", p=p, through_softmax=first, **shared)
            sums = sum_to_size(device, build, TorchView(dy, packed_strides(shape)), axes, drops_axes=False)
            return self._each_element("add_tensors", a=dy, b=through_normalisers(self._rescaled(sums, sign=-1.0)))

        return self._rescaled(build.reduce(device, terms, axes, call.dtype, mean=False), sign=-1.0), backward

    def kl_div(
        self, x: DeviceArray, target: TorchView, log_target: bool, reduction: str, divisor: int
    ) -> tuple[DeviceArray, Gradients]:
        device, call, shape = self.device, self.call, self.call.input.shape
        shared: dict[str, Any] = {"x": x, "target": target.values, "log_target": log_target}
        loss = self._each_element("kl_terms", **shared)
        if reduction != "none":
            terms = TorchView(loss, result_strides(shape, target.strides))
            loss = self.build.reduce(device, terms, tuple(range(len(shape))), call.dtype, mean=reduction == "mean")
        if reduction == "batchmean":
            loss = self._rescaled(loss, divisor=divisor)

        def gradients(g: TorchView, wanted: Collection[str]) -> Arrays:
            results = {role: device.empty(shape, call.dtype) for role in wanted}
            ends = {"dx": results.get("input"), "target_grad": results.get("label"), "reduced": reduction != "none"}
            of_terms = g.values if divisor == 1 else self._rescaled(g.values, divisor=divisor)
            device.launch(self._module, "kl_gradients", thread_each(x.size), g=of_terms, count=x.size, **shared, **ends)
            return results

        return loss, gradients
