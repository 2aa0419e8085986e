"""The two files that `zeroulp emit` writes."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from harness.emit import launcher
from harness.emit.launcher import Plan
from harness.emit.source import Source, comment
from harness.files import replacing
from harness.ops import OPERATIONS
from harness.ops.registry import REQUIRED

KERNELS, CANDIDATE = "kernels.cu", "candidate.py"
MARK = "Written by zeroulp emit"

_MODULE = '''"""{mark}. It launches {kernels}, and declines every call that PLANS does not list."""

from functools import cache
from pathlib import Path
{launcher}

@cache
def kernel(name):
    return zeroulp.cuda.kernel(Path(__file__).with_name("{kernels}"), name)


# The calls for which the kernels were shown to give the target's bits.
PLANS = {{
{plans}
}}
launch = Launcher(PLANS, kernel, zeroulp.Unsupported)
{functions}'''


def _plan_lines(call: str, plan: Plan) -> Iterator[str]:
    yield f"    {call!r}: Plan("
    for name, value in plan._asdict().items():
        if name in ("forward", "backward") and value:
            yield from (f"        {name}=[", *(f"            Launch{tuple(each)!r}," for each in value), "        ],")
        elif value or name not in Plan._field_defaults:
            yield f"        {name}={value!r},"
    yield "    ),"


def _function(name: str) -> str:
    parameters = OPERATIONS[name].torch[0].parameters
    signature = ", ".join(
        word if default is REQUIRED else f"{word}={default!r}" for word, default in parameters.items()
    )
    return f'\n\ndef {name}({signature}):\n    return launch("{name}", **locals())\n'


def kernels_of(plans: Iterable[Plan]) -> list[str]:
    return list(dict.fromkeys(launch.kernel for plan in plans for launch in (*plan.forward, *plan.backward)))


def write_files(folder: Path, source: Source, target: str, plans: Mapping[str, Plan], functions: Iterable[str]) -> None:
    name = "".join(each if each.isalnum() or each in "._-" else "_" for each in Path(target).name)
    header = comment(
        f"{MARK}: the bits of {name}, for the calls that {CANDIDATE} lists. "
        "Tensors are packed, and aligned to 16 bytes. "
        "Every rounding is spelled out, so --fmad changes nothing. Do not build it with --use_fast_math."
    )
    body = (
        inspect.getsource(launcher).partition("\n\n")[2].replace("import torch\n", "import torch\n\nimport zeroulp\n")
    )
    module = _MODULE.format(
        mark=MARK,
        kernels=KERNELS,
        launcher=body,
        plans="\n".join(line for call, plan in plans.items() for line in _plan_lines(call, plan)).replace("'", '"'),
        functions="".join(map(_function, functions)).replace("'", '"'),
    )
    for file, text in ((KERNELS, source.text(header, kernels_of(plans.values()))), (CANDIDATE, module)):
        with replacing(folder / file) as opened:
            opened.write(text)
