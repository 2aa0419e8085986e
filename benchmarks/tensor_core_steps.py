"""How many recorded steps of a tensor core our order gives. Run it as `python -m benchmarks.tensor_core_steps FILE`.

Each line of the file has a card, a type, and the float32 bits of a, b, c and d = a . b + c.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np

from harness.arithmetic.products import multiply
from harness.arithmetic.tensor_cores import CORES, Core, TensorCores
from harness.ops.dtypes import Array

Kind = tuple[str, str]  # a key of CORES, and the operands' type
Step = dict[str, Array]
_CARDS = {"A100": "Ampere", "H100": "Hopper"}
_RIGHT = dict(CORES)


def read_steps(path: Path) -> dict[Kind, list[Step]]:
    steps = defaultdict(list)
    for line in map(json.loads, path.read_text("utf-8").splitlines()):
        numbers = {name: np.array([int(word, 16) for word in line[name].split()], np.uint32) for name in "abcd"}
        steps[_CARDS[line["card"]], line["type"]].append({name: n.view(np.float32) for name, n in numbers.items()})
    return dict(steps)


def matches(kind: Kind, steps: list[Step]) -> Array:
    order = TensorCores(kind[0], "cut" if kind[1] == "tf32" else kind[1])
    return np.array([multiply(order, s["a"][None], s["b"][:, None], s["c"]).item() == s["d"].item() for s in steps])


def wrong_cores(kind: Kind) -> list[Core]:
    """One bit less, one more, and two products in a step of tf32. No recorded step reaches the least exponent."""
    core = _RIGHT[kind[0]]
    return [*(core._replace(fraction_bits=core.fraction_bits + off) for off in (-1, 1)), core._replace(products=4)]


def main() -> None:
    for kind, steps in read_steps(Path(sys.argv[1])).items():
        controls = []
        for core in wrong_cores(kind):
            with patch.dict(CORES, {kind[0]: core}):
                controls.append(int(matches(kind, steps).sum()))
        print(f"{' '.join(kind)}: {matches(kind, steps).sum()} of {len(steps)}; with a wrong constant {controls}")


if __name__ == "__main__":
    main()
