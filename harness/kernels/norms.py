"""What the norms of every numerics share: their operands, and the additions that fused_rms_norm puts around one."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.devices.base import Device, DeviceArray
from harness.devices.modules import Module
from harness.kernels.movement import convert
from harness.kernels.plans import free_team_each
from harness.kernels.strides import Strides, TorchView
from harness.ops import Slices
from harness.ops.dtypes import accumulator
from harness.ops.manner import packed_strides
from harness.ops.norms import NormCall
from harness.ops.samples import rows_shape


@dataclass(frozen=True)
class NormOperands:
    device: Device
    call: NormCall
    tensors: Mapping[str, TorchView]  # by role

    @property
    def slices(self) -> Slices:
        return Slices(*rows_shape(self.call), 1)

    @property
    def sizes(self) -> dict[str, int]:
        rows, length = rows_shape(self.call)
        return {"rows": rows, "length": length}

    @property
    def mixed(self) -> bool:
        """Whether a parameter has another dtype than the input."""
        return any(spec.dtype != self.call.dtype for spec in self.call.tensors.values())

    def values(self, role: str, dtype: str) -> DeviceArray | None:
        return convert(self.device, self.tensors[role].values, dtype) if role in self.tensors else None

    def strides(self, role: str) -> Strides:
        """Of a tensor that is broadcast to the input's shape."""
        given, shape = self.tensors[role], self.call.axes.shape(role)
        strides = given.strides if given.values.shape == shape else packed_strides(shape)
        return (0,) * (len(self.call.input.shape) - len(shape)) + strides

    def plus(self, x: DeviceArray, bias: str | None = None, residual: bool = False) -> DeviceArray:
        """x plus the parameter with the role `bias`, plus the residual, where the call has them. Rounded once."""
        dtype = self.call.dtype
        terms = {
            "bias": self.values(bias, accumulator(dtype)) if bias else None,
            "residual": self.values("residual", dtype) if residual else None,
        }
        if all(term is None for term in terms.values()):
            return x
        y, teams = self.device.empty(x.shape, dtype), free_team_each(self.slices, dtype)
        self.device.launch(Module("residual.cu", dtype), "add_rows", teams, x=x, y=y, **terms, **self.sizes)
        return y
