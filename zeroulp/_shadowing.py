"""zeroulp's code lives in a package named `harness`, and projects often have a module of that name."""

import sys
from importlib.util import find_spec
from pathlib import Path


def _found_instead() -> str | None:
    """The file that `import harness` would give, if it is not ours. It is not run to find out."""
    if "harness" in sys.modules:
        file = getattr(sys.modules["harness"], "__file__", None)
    else:
        file = spec.origin if (spec := find_spec("harness")) else None
    return None if file is None or Path(file).with_name("ops").joinpath("ops.yaml").is_file() else str(file)


if _other := _found_instead():
    raise ImportError(
        f"{_other} hides zeroulp's own package of the name `harness`. Rename it, or keep its folder off Python's path: "
        "under pytest, add an __init__.py to that folder and import it as, say, `tests.harness`."
    )
