"""The emitted kernels, built for the host many at a time: most of a lone kernel's build is the compiler's start."""

import ctypes
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from harness.devices.base import POISON_BYTE
from harness.devices.user.host_build import UNWATCHED, build_for_host
from harness.devices.user.host_kernel import HostKernel, is_watched
from harness.devices.user.launch import checked_launch
from harness.devices.user.options import Options
from harness.devices.user.source import KernelSource, kernel_source
from harness.emit.module import CANDIDATE, KERNELS, kernels_of
from harness.errors import UsageError
from harness.sides.functional import FUNCTION_NAMES, FunctionalSide
from harness.sides.user_module import load_module

_GROUP = 16


class BuiltKernel(HostKernel):
    """Under `inspected` it is examined as any user's kernel is. Otherwise it runs with no hooks, on the arrays
    themselves, which is safe once a launch of the same sizes was examined."""

    def __call__(self, blocks: int, threads: int, arguments: Sequence[Any]) -> None:
        launch = checked_launch(self.name, self.parameters, blocks, threads, arguments, 0)
        for parameter, array in launch.arrays:
            if not parameter.constant:  # fresh memory often still holds the target's answer
                ctypes.memset(array.begin, POISON_BYTE, array.end - array.begin)
        if is_watched():
            self.launch(launch)
        else:
            assert self._fused
            self._fused.run_in_place(launch)


def _built_together(sources: Sequence[KernelSource]) -> list[BuiltKernel | UsageError]:
    try:
        folder = build_for_host(sources, UNWATCHED)
        return [BuiltKernel(source, folder, number, UNWATCHED) for number, source in enumerate(sources)]
    except UsageError as error:  # one kernel's fault, or a card's limit on shared memory held against them all
        half = len(sources) // 2
        return _built_together(sources[:half]) + _built_together(sources[half:]) if half else [error]


class Builds:
    """Kernels of equal text share a build, whichever file they are in."""

    def __init__(self) -> None:
        self._by_text: dict[str, BuiltKernel | UsageError] = {}

    def kernels(self, path: Path, names: Iterable[str]) -> dict[str, BuiltKernel | UsageError]:
        sources = [kernel_source(path, name, Options()) for name in names]
        texts = {source.name: " ".join(token.text for token in source.tokens) for source in sources}
        new = [source for source in sources if texts[source.name] not in self._by_text]
        for group in (new[start : start + _GROUP] for start in range(0, len(new), _GROUP)):
            self._by_text.update(zip((texts[source.name] for source in group), _built_together(group), strict=True))
        return {name: self._by_text[text] for name, text in texts.items()}

    def side(self, folder: Path) -> FunctionalSide:
        """The module that was written to this folder, on the host."""
        module: Any = load_module(str(folder / CANDIDATE), "emitted")
        kernels = self.kernels(folder / KERNELS, kernels_of(module.PLANS.values()))

        def kernel(name: str) -> BuiltKernel:
            if isinstance(built := kernels[name], UsageError):
                raise built
            return built

        module.launch = module.launch._replace(kernel=kernel)
        functions = {name: getattr(module, name) for name in FUNCTION_NAMES if hasattr(module, name)}
        return FunctionalSide("cpu", functions, trusted=False)
