"""Does a kernel give PyTorch's bits, and if not, why.

    zeroulp.assert_matches(my_softmax, "softmax", x, dim=-1)

Each name loads what it needs when it is first used, so importing this changes nothing in your process.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _shadowing  # noqa: F401  # before anything imports `harness`

# isort: split
from harness import __version__
from harness.errors import InvalidCall, Unsupported, UsageError, ZeroulpError
from harness.findings import Finding

if TYPE_CHECKING:
    from harness.api.checking import assert_matches, compare
    from harness.api.results import Result, Run
    from harness.api.running import run
    from harness.api.tracing import Trace, trace
    from harness.store.traces import Source
    from harness.tracing.capture import capture

    from . import cuda

__all__ = [
    "Finding",
    "InvalidCall",
    "Result",
    "Run",
    "Source",
    "Trace",
    "Unsupported",
    "UsageError",
    "ZeroulpError",
    "__version__",
    "assert_matches",
    "capture",
    "compare",
    "cuda",
    "run",
    "trace",
]

_HOMES = {
    "capture": "tracing.capture",
    "assert_matches": "api.checking",
    "compare": "api.checking",
    "Result": "api.results",
    "Run": "api.results",
    "run": "api.running",
    "Source": "store.traces",
    "Trace": "api.tracing",
    "trace": "api.tracing",
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name == "cuda":
            return importlib.import_module("zeroulp.cuda")
        if name not in _HOMES:
            raise AttributeError(f"module 'zeroulp' has no attribute {name!r}")
        return getattr(importlib.import_module(f"harness.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
