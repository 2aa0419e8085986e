"""A kernel of a user's .cu file, which runs wherever its arrays are."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.devices.gpu import current_arch, gpu_device
from harness.devices.user.arrays import view_of
from harness.devices.user.gpu_kernel import GpuKernel
from harness.devices.user.host_build import build_for_host
from harness.devices.user.host_kernel import HostKernel
from harness.devices.user.launch import Parameter, checked_launch
from harness.devices.user.options import Options, parse_options
from harness.devices.user.source import kernel_source
from harness.errors import LaunchError, UsageError, brief


class Kernel:
    """Made by `zeroulp.cuda.kernel`. It is built at its first launch on each device."""

    def __init__(self, path: Path, name: str, options: Options) -> None:
        self.source = kernel_source(path, name, options)
        self._host: HostKernel | UsageError | None = None
        self._gpus: dict[int, GpuKernel] = {}

    def __repr__(self) -> str:
        return f"<CUDA kernel {self.name} of {self.source.path}>"

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def files(self) -> list[Path]:
        """The .cu file and those of its project's headers that it includes."""
        return self.source.file.files

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """As the host's compiler sees them. Asking builds the kernel for the host."""
        return self._on_host().parameters

    def __call__(self, grid: Any, block: Any, args: Sequence[Any], *, shared_mem: int = 0) -> None:
        """Launch, as CuPy's RawKernel does. `shared_mem` is the size of extern shared memory in bytes."""
        if not isinstance(args, tuple | list):
            raise LaunchError(f"{self.name}: the arguments must come as one tuple, but got {brief(args)}.")
        places = {view.gpu for view in map(view_of, args) if view}
        if len(places) > 1:
            where = sorted("the host" if gpu is None else f"GPU {gpu}" for gpu in places)
            raise LaunchError(f"{self.name}: its arrays are on {' and on '.join(where)}. Put them on one device.")
        gpu = next(iter(places), None)
        if gpu is None:
            host = self._on_host()
            host.launch(checked_launch(self.name, host.parameters, grid, block, args, shared_mem))
        else:
            with gpu_device().xp.cuda.Device(gpu):
                built = self._on_gpu(gpu)
                built.launch(checked_launch(self.name, built.parameters, grid, block, args, shared_mem))

    def _on_host(self) -> HostKernel:
        if self._host is None:
            try:
                self._host = HostKernel(self.source, build_for_host([self.source]))
            except UsageError as error:
                self._host = error  # or every case of a sweep would compile it again
        if isinstance(self._host, UsageError):
            raise UsageError(str(self._host))
        return self._host

    def _on_gpu(self, gpu: int) -> GpuKernel:
        if gpu not in self._gpus:
            cupy, (path, name, options, *_) = gpu_device().xp, self.source
            self._gpus[gpu] = GpuKernel(kernel_source(path, name, options, current_arch(cupy)), cupy)
        return self._gpus[gpu]

    def is_current(self) -> bool:
        """Whether its files are as they were when it read them."""
        return self.source.file.is_current()


_known: dict[tuple[Path, str, Options], Kernel] = {}


def load_kernel(file: str | os.PathLike[str], name: str, options: Sequence[str], caller_folder: Path) -> Kernel:
    """A relative file is looked for beside the caller, and then in the current folder."""
    if not isinstance(file, str | os.PathLike) or not isinstance(name, str):
        raise UsageError(
            f'kernel takes a file and a name, such as ("softmax.cu", "softmax"), not {brief((file, name))}.'
        )
    if "\n" in str(file):
        raise UsageError("kernel takes the path of a .cu file, not its text.")
    places = list(dict.fromkeys((folder / file).resolve() for folder in (caller_folder, Path.cwd())))
    path = next(filter(Path.is_file, places), None)
    if path is None:
        raise UsageError(f"The CUDA source {file} was not found. Looked for {' and '.join(map(str, places))}.")
    key = (path, name.strip(), parse_options(options, caller_folder))
    if key not in _known or not _known[key].is_current():
        _known[key] = Kernel(*key)
    return _known[key]


def files_read() -> set[Path]:
    """Every file that a kernel of this process was made from, and that is still there."""
    return {file for kernel in _known.values() for file in kernel.files if file.exists()}
