"""Our own kernels as a side."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import devices, kernels
from harness.compare import compare
from harness.devices.base import Device, DeviceArray, poisoned_outputs
from harness.distributed.job import RankJob
from harness.distributed.processes import run_processes
from harness.distributed.threads import run_ranks
from harness.errors import RankError, Unsupported
from harness.kernels.compatible import Compatible
from harness.kernels.execute import execute
from harness.kernels.numerics import Numerics
from harness.kernels.torch_build import Layout
from harness.ops import Call, Inputs, Outputs
from harness.ops.dtypes import Array
from harness.ops.losses import LossCall
from harness.ops.manner import UPSTREAM
from harness.ops.slices import shard_widths
from harness.sides.base import Side
from harness.sides.module_files import fingerprint_of
from harness.sides.plan import other_values
from harness.sides.usage import use

Arrays = dict[str, DeviceArray]
Forward = tuple[Arrays, Callable[[DeviceArray], Arrays]]


@dataclass(frozen=True)
class OwnKernels(Side):
    device: Device
    numerics: Numerics
    processes: bool = False  # a real process for each rank, not a thread
    timeout: float = 120.0  # for those processes

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        others = other_values(call, inputs)
        tensors = self._placed(call, inputs.tensors)
        upstream = self._placed(call, {UPSTREAM: inputs.upstream})[UPSTREAM]

        def forward(given: Arrays) -> Forward:
            if isinstance(call, LossCall) and call.sharded:
                return self._sharded(call, given, inputs.upstream)
            outputs, backward = execute(self.device, call, given, self.numerics)

            def gradients(g: DeviceArray) -> Arrays:
                found = backward.by_role(g, list(call.gradients.values())) if call.gradients else {}
                return {name: found[role] for name, role in call.gradients.items()}

            return outputs, gradients

        def read(array: DeviceArray) -> Array:
            return np.array(self.device.to_host(array), order="C", copy=True if others else None)

        with poisoned_outputs():
            return use(forward, tensors, upstream, others and self._placed(call, others), read)

    def fingerprint(self) -> str:
        files = sorted(path for package in (kernels, devices) for path in Path(package.__path__[0]).rglob("*"))
        return fingerprint_of([path for path in files if path.suffix in (".py", ".cu", ".cuh", ".h")])

    def _placed(self, call: Call, arrays: Mapping[str, Array]) -> Arrays:
        placed = {}
        for role, array in arrays.items():
            if placement := call.manner.placement(role, array.shape):
                placed[role] = placement.view(
                    self.device.from_host(placement.store(array)), array.shape, self.device.xp
                )
            else:  # under `twice` a write must not reach the values that it is compared with
                placed[role] = self.device.from_host(array.copy() if call.manner.usage == "twice" else array)
        return placed

    def _sharded(self, call: LossCall, tensors: Arrays, upstream: Array) -> Forward:
        """Each rank runs both passes at once, on a packed copy of its shard."""
        self._check_address(call, tensors["input"])
        x, label = (np.ascontiguousarray(self.device.to_host(tensors[role])) for role in ("input", "label"))
        options: dict[str, Any] = {"ignore_index": call.ignore_index, "label_smoothing": call.smoothing}
        cuts = np.cumsum(shard_widths(call.slices.classes, call.nranks))[:-1]
        jobs = [
            RankJob(shard.copy(), label, upstream, options, self.numerics, call.arguments["ring_id"], gpu)
            for shard, gpu in zip(np.split(x, cuts, axis=-1), self._gpus(call.nranks), strict=True)
        ]
        ranks = (
            run_processes(jobs, self.timeout)
            if self.processes
            else run_ranks(call.nranks, lambda group: jobs[group.rank].run(group))
        )
        for rank, outputs in enumerate(ranks):
            if compare({"loss": outputs["loss"]}, {"loss": ranks[0]["loss"]}).failing:
                raise RankError(f"rank {rank} ended with another loss than rank 0.")

        def joined(name: str) -> DeviceArray:
            return self.device.from_host(np.concatenate([outputs[name] for outputs in ranks], -1))

        outputs = {"softmax": joined("softmax"), "loss": self.device.from_host(ranks[0]["loss"])}
        return outputs, lambda _: {name: joined(name) for name in call.gradients}

    def _check_address(self, call: LossCall, x: DeviceArray) -> None:
        if not (isinstance(self.numerics, Compatible) and x.flags.c_contiguous):
            return
        order_at = partial(self.numerics.build.forward_order, Layout.of_loss(call), call.dtype, call.dtype, True)
        if order_at(self.device.address(x)) != order_at(0):
            raise Unsupported("PyTorch's order on a GPU depends on where rows this long lie, which no rank can know.")

    def _gpus(self, nranks: int) -> Sequence[int | None]:
        if self.device.name == "host":
            return [None] * nranks
        runtime = self.device.xp.cuda.runtime
        if not self.processes:
            return [runtime.getDevice()] * nranks
        if runtime.getDeviceCount() < nranks:
            raise Unsupported(f"{nranks} NCCL processes need a GPU each, and there are {runtime.getDeviceCount()}.")
        return range(nranks)
