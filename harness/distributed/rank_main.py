"""The program of one rank that processes.py starts."""

import os
import pickle
import sys
import threading
from datetime import timedelta
from pathlib import Path

from harness.distributed.processes import REPORTED_ERROR
from harness.errors import ZeroulpError


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(folder: Path, rank: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import torch
    import torch.distributed as dist

    from harness.distributed.torch_group import TorchGroup

    job, rings, timeout = pickle.loads((folder / f"{rank}.job").read_bytes())
    if job.gpu is not None:
        torch.cuda.set_device(job.gpu)
    backend = "gloo" if job.gpu is None else "nccl"
    # Not a file:// address: PyTorch does not unquote one, so a space in the path would be another folder.
    meeting = dist.FileStore(str(folder / "meeting"), len(rings))  # type: ignore[attr-defined]
    meeting.set_timeout(timedelta(seconds=timeout))
    dist.init_process_group(backend, None, timedelta(seconds=timeout), len(rings), rank, meeting)
    # Every process must take part in making every group, and in the same order.
    members = {ring: [other for other, its in enumerate(rings) if its == ring] for ring in sorted(set(rings))}
    groups = {ring: dist.new_group(ranks, timedelta(seconds=timeout)) for ring, ranks in members.items()}
    try:
        outputs = job.run(TorchGroup(groups[job.ring_id]))
    except ZeroulpError as error:
        (folder / f"{rank}.error").write_text(str(error), "utf-8")
        os._exit(REPORTED_ERROR)
    (folder / f"{rank}.result").write_bytes(pickle.dumps(outputs))
    dist.barrier()  # a rank that left early would cut connections that others still read from
    dist.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
