"""Expanding a sweep into cases, by the matrix conventions of GitHub Actions."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.cases.case import Case, Variation, make_case, rejected_case
from harness.cases.saved import examine, is_tensor_file
from harness.cases.schema import Sweep, keys_of, validate
from harness.cases.yaml_tree import Document, KeyPath, read_documents
from harness.errors import InvalidCall, Unsupported, brief, one_of
from harness.ops import OPERATIONS, TensorSpec, bind
from harness.ops.infer import family_of

MAX_COMBINATIONS = 1_000_000

Combination = dict[str, Any]


def _case(combination: Combination, held: dict[str, TensorSpec], source: str, seed: int | None, folder: Path) -> Case:
    """`held` are the tensors of the case's file, if it has one."""
    api = combination["api"]
    operation = OPERATIONS[api]
    keys = {operation.keywords.get(key, key): value for key, value in combination.items() if key in keys_of(api)}
    shape, dtype = held.get("input", ((), "float32"))
    x = TensorSpec(tuple(keys.get("shape", shape)), keys.get("dtype", dtype))
    declared = operation.arguments
    arguments = {key: v for key, v in keys.items() if key in declared and not declared[key].role and key != "dtype"}
    if keys.get("out_dtype", "same") != "same":
        arguments["dtype"] = keys["out_dtype"]
    arguments |= family_of(api).from_sweep(operation, x, keys)
    arguments |= {name: held[role] for role, name in operation.roles.items() if role in held}
    call = bind(api, (), arguments | {operation.roles["input"]: x})
    call = call.made(**{key: keys[key] for key in ("layout", "usage", "gradients") if key in keys})
    variation = Variation(**{key: keys[key] for key in Variation._fields if key in keys})
    return make_case(call, variation if seed is None else variation._replace(seed=seed), source, folder=folder)


def _entries(sweep: Sweep, name: str) -> list[tuple[KeyPath, Combination]]:
    """The `include` or `exclude` entries, from beside the matrix and from inside it."""
    return [
        ((*prefix, name, index), entry.model_dump(exclude_unset=True))
        for prefix, owner in ((("matrix",), sweep.matrix), ((), sweep))
        for index, entry in enumerate(getattr(owner, name))
    ]


class _Expansion:
    def __init__(self, document: Document) -> None:
        self.document, self.sweep = document, validate(document)
        self.matrix = self.sweep.matrix.model_dump(exclude_unset=True, exclude={"include", "exclude"})
        self.includes, self.excludes = _entries(self.sweep, "include"), _entries(self.sweep, "exclude")
        self.size = math.prod(map(len, self.matrix.values())) if self.matrix else 0
        self._check_keys()

    def _check_keys(self) -> None:
        if not self.matrix and not self.includes:
            raise self.document.error(
                (), "the sweep has no cases. Give it a matrix, such as matrix: {shape: [[4, 3]]}."
            )
        apis = self.matrix.get("api", [self.sweep.api])
        for path, keys in [(("matrix",), self.matrix), *self.includes]:
            own = [keys["api"]] if keys is not self.matrix and "api" in keys else apis
            allowed = list(dict.fromkeys(key for api in own for key in keys_of(api)))
            for key in keys:
                if key not in allowed:
                    raise self.document.error((*path, key), f"{one_of(own)} has no {key}. Use {one_of(allowed)}.")
        for path, entry in self.excludes:
            if not entry:
                raise self.document.error(path, "an empty entry would exclude everything. Name a key.")
            for key in entry.keys() - self.matrix.keys():
                keys = one_of(self.matrix or ["a matrix"])
                raise self.document.error((*path, key), f"{brief(key)} is not in the matrix. Use {keys}.")

    def combinations(self) -> Iterator[tuple[KeyPath, Combination]]:
        """An include extends each combination whose own values it agrees with, or else stands alone."""
        unused = dict(self.includes)
        for values in itertools.product(*self.matrix.values()) if self.matrix else ():
            original = dict(zip(self.matrix, values, strict=True))
            if any(all(original[key] == value for key, value in entry.items()) for _, entry in self.excludes):
                continue
            combination, fixed = dict(original), {"api": self.sweep.api, **original}
            for path, entry in self.includes:
                if all(fixed.get(key, value) == value for key, value in entry.items()):
                    combination |= entry
                    unused.pop(path, None)
            yield ("matrix",), combination
        yield from unused.items()

    def _held(self, path: KeyPath, combination: Combination, folder: Path) -> dict[str, TensorSpec]:
        """The tensors of the file that a combination names. A file that cannot be read is no case to drop."""
        if not is_tensor_file(combination.get("values", "")):
            return {}
        try:
            return examine(OPERATIONS[combination["api"]], folder / combination["values"])[1]
        except InvalidCall as error:
            raise self.document.error((*path, "values"), str(error)) from None

    def cases(self, seed: int | None, dropped: Counter[str]) -> Iterator[Case]:
        folder = Path(self.document.file).parent
        for path, own in self.combinations():
            source, combination = self.document.place(path), {"api": self.sweep.api, "seed": self.sweep.seed} | own
            held = self._held(path, combination, folder)
            if "shape" not in combination and "input" not in held:
                raise self.document.error(path, "a case has no shape. Add one, such as shape: [[4, 3]].")
            try:
                yield _case(combination, held, source, seed, folder)._replace(quick=self.sweep.diagnosis == "quick")
            except Unsupported as error:
                yield rejected_case(combination["api"], str(combination), source, "skipped", f"{source}: {error}")
            except InvalidCall as error:
                if path == ("matrix",):
                    dropped[str(error)] += 1
                else:  # asked for by name, so it is reported and not dropped
                    yield rejected_case(
                        combination["api"], str(combination), source, "invalid_config", f"{source}: {error}"
                    )


def read_sweeps(text: str, file: str, seed: int | None, dropped: Counter[str]) -> Iterator[Case]:
    """The cases of each YAML document in turn. Impossible combinations are counted in `dropped`, by reason."""
    expansions = [_Expansion(document) for document in read_documents(text, file)]
    size = 0
    for expansion in expansions:
        size += expansion.size
        if size > MAX_COMBINATIONS:
            message = f"the file comes to {size:,} combinations. Use at most {MAX_COMBINATIONS:,}, or split it."
            raise expansion.document.error(("matrix",), message)
    for expansion in expansions:
        yield from expansion.cases(seed, dropped)
