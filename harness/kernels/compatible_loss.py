"""PyTorch's decomposition of a loss into operators, one launch for each that rounds."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from harness.devices.base import Device, DeviceArray
from harness.devices.modules import Module
from harness.kernels.compatible_reductions import sum_to_size
from harness.kernels.numerics import Arrays, Backward, Operands, smoothing_shares
from harness.kernels.plans import INPUT_KINDS, REDUCTIONS, WARP, free_team_each, one_block, team_each, thread_each
from harness.kernels.strides import Strides, TorchView, result_strides
from harness.kernels.torch_build import Layout, TorchBuild
from harness.ops import Slices
from harness.ops.losses import LossCall
from harness.ops.manner import packed_strides


@dataclass(frozen=True)
class LossSteps:
    device: Device
    build: TorchBuild
    call: LossCall
    layout: Layout  # of the whole tensor, even where this rank holds a shard
    strides: Strides | None = None  # of PyTorch's log-probabilities, unless they are packed

    def from_log_probabilities(self, operands: Operands, saved: DeviceArray) -> tuple[DeviceArray, Backward]:
        """The loss of `operands.x`. The backward pass reads `saved`: see compatible_gradient.cu."""
        y, label, weight = operands
        call, slices = self.call, self.layout.slices
        if call.soft:
            loss = self._negated(self._sum_terms(self._weighted(y, label, weight), call.reduction != "none"), None)
            return loss, lambda g: self.gradient(saved, g, slices, soft_label=label, weight=weight)

        total_weight = None
        if call.reduction == "none":
            arguments = {"label": label, "weight": weight, "ignore_index": call.ignore_index, **slices._asdict()}
            loss = self._elementwise("pick_losses", "loss", slices.samples, y=y, **arguments)
        else:
            loss, total_weight = self.build.nll_total(self.device, call, operands, self.layout)
        kept = self._kept(label, weight) if call.smoothing and call.reduction == "mean" else NO_DENOMINATOR
        if call.smoothing:
            class_sums = self._sum_terms(y if weight is None else self._weighted(y, None, weight), everything=False)
            loss = self.smoothed(loss, class_sums, label, kept)
        arguments = {"label": label, "weight": weight, "total_weight": total_weight, "first_class": 0, **kept}
        return loss, lambda g: self.gradient(saved, g, slices, **arguments)

    def logarithm(self, x: DeviceArray) -> DeviceArray:
        return self._elementwise("logarithm", "y", x.size, x=x, count=x.size)

    def smoothed(
        self, nll: DeviceArray, class_sums: DeviceArray, label: DeviceArray, kept: dict[str, Any]
    ) -> DeviceArray:
        """Blends nll_loss with the loss against a uniform target, given each slice's sum of terms."""
        uniform = self._negated(class_sums, label)
        if self.call.reduction != "none":
            uniform = self._total(uniform)
        arguments = {"nll": nll, "uniform": uniform, "count": nll.size, **kept, **self._shares}
        return self._elementwise("blend_losses", "loss", nll.size, **arguments)

    def gradient(self, saved: DeviceArray, g: DeviceArray, held: Slices, **labels: Any) -> DeviceArray:
        """The input's gradient for the classes in `held`."""
        call, dx = self.call, self.device.empty(saved.shape, self.call.dtype)
        order = self.build.backward_order(self.layout, call.dtype)
        has_sum = call.input_kind == "logits" and (call.soft or call.smoothing > 0)
        if not call.soft:
            labels |= {"ignore_index": call.ignore_index, "all_classes": self.layout.slices.classes}
        self.device.launch(
            Module("compatible_gradient.cu", call.dtype, order.columns, self.build.cuda),
            "soft_label_gradient" if call.soft else "hard_label_gradient",
            team_each(held, order.lanes, order.columns) if has_sum else free_team_each(held, call.dtype, order.columns),
            saved=saved,
            g=g,
            dx=dx,
            input_kind=INPUT_KINDS[call.input_kind],
            reduction=REDUCTIONS[call.reduction],
            smoothed=call.smoothing > 0,
            **labels,
            **self._shares,
            **held._asdict(),
            **order.arguments,
        )
        return dx

    def target_gradients(self, logs: Operands, g: TorchView, wanted: Collection[str]) -> Arrays:
        """Those of a soft label and of the class weights. `logs.x` holds the log-probabilities."""
        call, shape = self.call, self.call.torch_shape
        results = {role: self.device.empty(shape, call.dtype) for role in wanted}
        self.device.launch(
            self._module,
            "target_gradients",
            thread_each(logs.x.size),
            y=logs.x,
            soft_label=logs.label,
            weight=logs.weight,
            g=g.values,
            label_grad=results.get("label"),
            weight_terms=results.get("weight"),
            reduction=REDUCTIONS[call.reduction],
            smoothed=call.smoothing > 0,
            **self._shares,
            **self.layout.slices._asdict(),
        )
        if "weight" in wanted:
            strides = result_strides(shape, self._spread_strides(g), self.strides or packed_strides(shape))
            samples, terms = (0, *range(2, len(shape))), TorchView(results["weight"], strides)
            drops_axes = call.input_kind != "logits"  # there the weight has no axis for the batch
            results["weight"] = sum_to_size(self.device, self.build, terms, samples, drops_axes)
        return results

    def _spread_strides(self, g: TorchView) -> Strides:
        """Of the loss's gradient once autograd has negated it and spread it over the classes."""
        first, _, *plane = shape = self.call.torch_shape
        if self.call.reduction != "none":
            return (0,) * len(shape)
        samples, given = (first, *plane), [s for s, size in zip(g.strides, g.values.shape, strict=True) if size != 1]
        if len(given) != sum(size != 1 for size in samples):  # several axes were flattened to rows
            strides = packed_strides(samples)
        else:
            strides = result_strides(samples, tuple(given.pop(0) if size != 1 else 1 for size in samples))
        return strides[0], 0, *strides[1:]

    @property
    def _shares(self) -> dict[str, float]:
        return smoothing_shares(self.call, self.layout.slices.classes)

    @property
    def _module(self) -> Module:
        return Module("compatible_steps.cu", self.call.dtype, torch_cuda=self.build.cuda)

    def _elementwise(self, kernel: str, output: str, size: int, **arguments: Any) -> DeviceArray:
        result = self.device.empty(size, self.call.dtype)
        self.device.launch(self._module, kernel, thread_each(size), **{output: result}, **arguments)
        return result

    def _total(self, x: DeviceArray) -> DeviceArray:
        return self.build.sum(self.device, x, Slices(1, x.size, 1))

    def _sum_terms(self, terms: DeviceArray, everything: bool) -> DeviceArray:
        """Over the classes, or over everything, of a tensor that lies as the log-probabilities do."""
        if self.strides is None:
            return self._total(terms) if everything else self.build.sum(self.device, terms, self.layout.slices)
        placed = TorchView(terms.reshape(self.call.torch_shape), self.strides)
        axes = tuple(range(len(self.strides))) if everything else (1,)
        return self.build.reduce(self.device, placed, axes, self.call.dtype, mean=False)

    def _weighted(self, y: DeviceArray, soft_label: DeviceArray | None, weight: DeviceArray | None) -> DeviceArray:
        factors = {"soft_label": soft_label, "weight": weight, "smoothed": self.call.smoothing > 0, **self._shares}
        return self._elementwise("weigh_terms", "terms", y.size, y=y, **factors, **self.layout.slices._asdict())

    def _negated(self, sums: DeviceArray, label: DeviceArray | None) -> DeviceArray:
        call, slices = self.call, self.layout.slices
        divisor = -1
        if call.soft and call.reduction == "mean":
            divisor = slices.samples if slices.classes else 0
        arguments = {"label": label, "ignore_index": call.ignore_index, "divisor": divisor, "count": sums.size}
        return self._elementwise("negate_sums", "loss", sums.size, sums=sums, **arguments)

    def _kept(self, label: DeviceArray, weight: DeviceArray | None) -> dict[str, Any]:
        """The smoothing term's denominator: the number of kept samples, or the sum of their weights."""
        count = self.device.empty(1, "int64")
        weights = None if weight is None else self.device.empty(label.size, self.call.dtype)
        sources = {"label": label, "weight": weight, "ignore_index": self.call.ignore_index, "samples": label.size}
        self.device.launch(
            self._module, "list_kept", one_block(WARP), kept_weights=weights, kept_count=count, **sources
        )
        if weights is None:
            return NO_DENOMINATOR | {"kept_count": count}
        # The order of a sum depends on its length, so this waits for the device, as PyTorch does.
        listed = weights[: int(self.device.to_host(count)[0])]
        return NO_DENOMINATOR | {"kept_weight": self._total(listed)}


NO_DENOMINATOR: dict[str, Any] = {"kept_weight": None, "kept_count": None}
