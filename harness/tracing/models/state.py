"""What a model's results depend on beside its arguments: parameters, buffers and random states."""

from collections.abc import Iterator

import torch
from torch import nn

from harness.ops.dtypes import Array
from harness.tracing.models.records import Value, Values
from harness.tracing.models.values import read, read_all, tensor_of

BUFFER = "buffer "  # comes before a buffer's name
_SMALL = 1 << 16  # bytes. So small a tensor is read every time, since not every write raises its version


def _tensors_of(name: str, module: nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    for prefix, each in module.named_modules(prefix=name):
        attributes = {}
        if torch.Tensor in map(type, vars(each).values()):
            attributes = {key: value for key, value in vars(each).items() if type(value) is torch.Tensor}
        for kind, tensors in (("", each._parameters), (BUFFER, each._buffers), (BUFFER, attributes)):
            for key, tensor in tensors.items():
                if tensor is not None and (type(tensor) is nn.Parameter or not nn.parameter.is_lazy(tensor)):
                    yield f"{kind}{prefix}.{key}" if prefix else kind + key, tensor


def state_names(model: nn.Module) -> list[str]:
    return [path.removeprefix(BUFFER) for path, _ in _tensors_of("", model)]


class StateReader:
    """Call it under `unseen`."""

    def __init__(self) -> None:
        self.names: dict[int, str] = {}  # of the parameters, by id
        self.names_by_address: dict[int, str] = {}  # which a transposed view shares
        self.updated: set[str] = set()  # since they were first read
        self._known: Values = {}
        self._large: dict[tuple[int, int, int], Value] = {}

    def forget(self) -> None:
        """For after a backward pass, since an optimiser may write through `.data`."""
        self._large.clear()

    def name_parameters(self, name: str, module: nn.Module) -> None:
        """Those that it has now. FSDP lends it others during a call."""
        for key, parameter in module._parameters.items():
            if parameter is not None:
                self.names.setdefault(id(parameter), f"{name}.{key}" if name else key)

    def _read(self, tensor: torch.Tensor) -> Value:
        if type(tensor) is not nn.Parameter or tensor.is_sparse or tensor.nbytes <= _SMALL or tensor.is_inference():
            return read(tensor)
        key = id(tensor), tensor.data_ptr(), tensor._version
        if key not in self._large:
            self._large[key] = read(tensor)
        return self._large[key]

    def changes(self, name: str, module: nn.Module) -> Values:
        """Those of the module's tensors that have not been read before with these values."""
        changed = {}
        for path, tensor in _tensors_of(name, module):
            value = self._read(tensor)
            if not path.startswith(BUFFER):
                self.names.setdefault(id(tensor), path)
                if type(tensor) is nn.Parameter and value.digest and not tensor.is_sparse:
                    self.names_by_address.setdefault(tensor.data_ptr(), path)
            if self._known.get(path) != value:
                self.updated.update([path] if path in self._known else [])
                changed[path] = self._known[path] = value
        return changed


def _generators() -> dict[str, torch.Generator]:
    generators = {"random state": torch.default_generator}
    if torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():  # type: ignore[no-untyped-call]
        generators["random state of the GPU"] = torch.cuda.default_generators[torch.cuda.current_device()]
    return generators


def random_states(data: dict[str, Array] | None = None) -> Values:
    return read_all({name: generator.get_state() for name, generator in _generators().items()}, data)


def set_random_state(name: str, value: Value, data: Array) -> None:
    _generators()[name].set_state(tensor_of(value, data).clone())
