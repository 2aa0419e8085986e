"""Tensors in files, as a case's values. No file is ever allowed to run code."""

import hashlib
import pickle
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.errors import InvalidCall, brief, error_text, one_of
from harness.ops import TensorSpec
from harness.ops.dtypes import NUMPY, Array
from harness.ops.manner import UPSTREAM
from harness.ops.registry import Operation

SUFFIXES = (".safetensors", ".npy", ".npz", ".pt", ".pth")
_INPUT_NAMES = ("input", "x", "logits")
_DUMPED_RESULTS = ("candidate_", "reference_")  # `explain --dump` writes these beside the inputs


class Saved(NamedTuple):
    path: Path
    digest: str  # of the tensors, so that the file may move or be written again


def is_tensor_file(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def _from_torch(path: Path) -> dict[str, Array]:
    import torch

    try:
        loaded = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise ValueError("it is damaged, or holds objects that only running its code would rebuild") from None
    tensors = loaded if isinstance(loaded, Mapping) else {"input": loaded}
    arrays = {}
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            raise ValueError(f"it holds a {type(tensor).__name__}, where a tensor or a dict of tensors is needed")
        if tensor.dtype == torch.bfloat16:
            arrays[str(name)] = tensor.detach().view(torch.int16).numpy().view(NUMPY["bfloat16"])
        else:
            arrays[str(name)] = tensor.numpy(force=True)
    return arrays


def _from_numpy(path: Path) -> dict[str, Array]:
    loaded = np.load(path, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return {"input": loaded}
    with loaded:
        return {name: np.asarray(array) for name, array in loaded.items() if not name.startswith(_DUMPED_RESULTS)}


def _from_safetensors(path: Path) -> dict[str, Array]:
    from safetensors import safe_open

    with safe_open(path, "np") as file:
        names = file.keys()
        if any(file.get_slice(name).get_dtype() == "BF16" for name in names):
            NUMPY["bfloat16"]  # NumPy knows that name only once ml_dtypes is loaded
        return {name: file.get_tensor(name) for name in names}


def read_tensors(path: Path) -> dict[str, Array]:
    """Packed arrays by their names in the file. Raises InvalidCall."""
    readers = {".safetensors": _from_safetensors, ".npy": _from_numpy, ".npz": _from_numpy}
    if not path.is_file():
        raise InvalidCall(f"{path} does not exist. A relative path starts at the file that names it.")
    try:
        arrays = readers.get(path.suffix.lower(), _from_torch)(path)
    except Exception as error:  # on a damaged file these readers raise whatever their parsers trip over
        raise InvalidCall(f"cannot read tensors from {path}: {error_text(error, 200)}.") from None
    if not arrays:
        raise InvalidCall(f"{path} holds no tensor.")
    for name, array in arrays.items():
        if array.dtype.type is np.void:
            raise InvalidCall(
                f"{brief(name)} in {path} holds raw bytes ({array.dtype.str}), which is how NumPy saves bfloat16. "
                "Save it as a .safetensors file, or with torch.save as a .pt file."
            )
    swapped = {name: a.astype(a.dtype.newbyteorder("=")) for name, a in arrays.items() if not a.dtype.isnative}
    return {name: np.require(array, requirements=("C", "W")) for name, array in (arrays | swapped).items()}


def encode_tensors(arrays: Mapping[str, Array]) -> bytes:
    """The bytes of a .safetensors file."""
    from safetensors.numpy import save

    return save(dict(arrays))


def digest_of(arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}={TensorSpec.of(array)}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:24]


def by_role(operation: Operation, path: Path, named: Mapping[str, Any]) -> dict[str, Any]:
    """A file names a tensor by any keyword of the operation, or `upstream`. A lone tensor is otherwise the input."""
    roles = {word: operation.arguments[name].role for word, name in operation.keywords.items()}
    roles |= {role: role for role in (*operation.roles, UPSTREAM)} | dict.fromkeys(_INPUT_NAMES, "input")
    found = {}
    for name, tensor in named.items():
        role = roles.get(name) or ("input" if len(named) == 1 else None)
        if role is None or role in found:
            names = one_of([*operation.roles, UPSTREAM])
            raise InvalidCall(f"{path} holds {brief(name)}, for which {operation.name} has no place. Use {names}.")
        found[role] = tensor
    return found


@lru_cache(maxsize=64)
def _summary(path: Path, stamp: object) -> tuple[str, dict[str, TensorSpec]]:
    arrays = read_tensors(path)
    return digest_of(arrays), {name: TensorSpec.of(array) for name, array in arrays.items()}


def examine(operation: Operation, path: Path) -> tuple[Saved, dict[str, TensorSpec]]:
    """The file as a source of values, and what it holds by role. A matrix that names it often reads it once."""
    try:
        path = path.resolve()
        stamp = (path.stat().st_mtime_ns, path.stat().st_size) if path.is_file() else None
    except (OSError, ValueError) as error:
        raise InvalidCall(f"cannot read tensors from {brief(str(path))}: {error_text(error, 200)}.") from None
    digest, specs = _summary(path, stamp)
    return Saved(path, digest), by_role(operation, path, specs)
