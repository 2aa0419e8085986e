"""One rank's share of a vocabulary-parallel call, in a form that a thread or a process can run."""

from dataclasses import dataclass
from typing import Any

from harness.devices.base import poisoned_outputs
from harness.devices.gpu import gpu_device
from harness.devices.host import host_device
from harness.kernels import Collectives, c_softmax_with_cross_entropy, ring
from harness.kernels.numerics import Numerics
from harness.ops import GRADIENT, Outputs
from harness.ops.dtypes import Array


@dataclass(frozen=True)
class RankJob:
    logits: Array  # this rank's shard, and no other's
    label: Array
    loss_grad: Array
    options: dict[str, Any]  # ignore_index and label_smoothing
    numerics: str | Numerics
    ring_id: int = 0
    gpu: int | None = None  # its index; None for the host

    def run(self, group: Collectives) -> Outputs:
        device = host_device() if self.gpu is None else gpu_device()
        if self.gpu is not None:
            device.xp.cuda.Device(self.gpu).use()  # a new thread starts on GPU 0
        logits, label, loss_grad = map(device.from_host, (self.logits, self.label, self.loss_grad))
        place = {"ring_id": self.ring_id, "rank": group.rank, "nranks": group.size}
        with ring(self.ring_id, group), poisoned_outputs():
            (softmax, loss), backward = c_softmax_with_cross_entropy(
                logits, label, numerics=self.numerics, **place, **self.options
            )
            outputs = {"softmax": softmax, "loss": loss, GRADIENT: backward(loss_grad)}
        return {name: device.to_host(array) for name, array in outputs.items()}
