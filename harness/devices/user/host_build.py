"""Builds a user's kernel for the host, twice: with products fused into sums as nvcc may, and without."""

import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from harness.devices.cache import cached
from harness.devices.compiler import HEADER_DIR, find_compiler
from harness.devices.user import card_limits
from harness.devices.user.host_text import REFUSAL, HostText
from harness.devices.user.options import Options
from harness.devices.user.source import KernelSource
from harness.devices.user.tokens import Token, rendered
from harness.errors import UsageError

CHECKING_DIR = HEADER_DIR / "checking"
FUSED, UNFUSED = "fused.so", "unfused.so"
UNWATCHED = "unwatched.so"  # FUSED without the hooks, and several times as quick

# addr2line 2.40 misreads the file names of DWARF 5.
_COMMON = ["-w", "-gdwarf-4", "-g1", "-fwrapv", "-fno-tree-vectorize", "-fno-threadsafe-statics", "-ffunction-sections"]
_COMMON += ["-fdata-sections", "-fsanitize=thread", "-fstack-usage", f"-I{HEADER_DIR}"]
_GCC = ["--param=tsan-distinguish-volatile=1", "--param=tsan-instrument-func-entry-exit=0", "-fpermissive"]
_GCC += ["--param=avoid-fma-max-bits=0"]  # tuned for some processors, GCC would not fuse a running sum
_GCC += ["-fno-lifetime-dse"]  # or a constructor would drop the poison of the members that it leaves unset
# The scheduler tells how far a lane has come by the address of its code, which must follow the source.
_GCC += ["-fno-reorder-blocks", "-fno-thread-jumps", "-fno-tree-tail-merge", "-fno-crossjumping"]
_GCC += ["-fno-optimize-sibling-calls", "-fno-diagnostics-show-caret", "-fdiagnostics-color=never"]
_CLANG = ["-mllvm", "-tsan-distinguish-volatile", "-mllvm", "-tsan-instrument-func-entry-exit=0"]
_CLANG += ["-mllvm", "-tsan-instrument-read-before-write", "-mllvm", "-disable-block-placement", "-fno-slp-vectorize"]
_CLANG += ["-fno-optimize-sibling-calls", "-fno-caret-diagnostics", "-Wno-c++11-narrowing"]
# The checks of alignment and indices would part a product from its sum, so only one build has them.
_OF_BUILD = {
    UNFUSED: ["-ffp-contract=off", "-fsanitize=alignment,bounds,integer-divide-by-zero"],
    FUSED: ["-ffp-contract=fast"],
    UNWATCHED: ["-ffp-contract=fast", "-fno-sanitize=thread", "-g0"],
}
_ERROR = re.compile(r"^(.+?):(\d+):\d+: (?:fatal )?error(.*)", re.MULTILINE)
_UNDEFINED = re.compile(r"(?:([^/\s]+:\d+): )?undefined reference to `(.*)'")
_REPAIRS = 4
_PROVIDED = re.compile(r"\w+|(cuda|cublas|std|math|float|limits|assert|string|time|cooperative_groups)[\w/]*\.h")
_CHOOSING = 'Give every template argument. To choose an overload, add its first parameter types: "softmax(float*)".'


@cache
def _rewriter_text() -> str:
    """This package's own code, which decides the text that is compiled."""
    return "".join(path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.py")))


def _flags(options: Options) -> list[str]:
    flags = [*_COMMON, *(_CLANG if find_compiler().is_clang else _GCC), f"-std={options.standard}"]
    flags += [f"-DFAST_MATH={options.fast_math:d}", f"-DEXACT_ROOT={options.exact_root:d}"]
    if "#define __GNUC__ 11\n" not in find_compiler().macros:  # GCC has it from 12 on
        flags.append("-ftrivial-auto-var-init=pattern")  # for the members that local_variables.py cannot reach
    if not options.exact_divide:
        flags.append(f"-DAPPROXIMATE_DIVIDE={'fast_divide' if options.fast_math else 'full_range_divide'}")
    return flags + [flag for flag in options.preprocessor if flag.startswith("-DNDEBUG")]


def _prelude(source: KernelSource, flags: list[str]) -> Path:
    """The header that comes before the kernel. GCC precompiles it, which saves two thirds of each build."""
    compiler = find_compiler()
    headers = [*source.standard_headers, "toolkit/cuda_on_host.h"]
    if source.uses_cub:
        headers = list(dict.fromkeys(["functional", *headers, "toolkit/cub_on_host.h"]))
    text = "".join(f"#include <{header}>\n" for header in headers)

    def build(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / "prelude.h").write_text(text)
        if not compiler.is_clang:  # if this fails, the header itself serves
            output = ["-o", str(folder / "prelude.h.gch")]  # or -fstack-usage writes into the current folder
            compiler.attempt([*flags, "-c", "-x", "c++-header", str(folder / "prelude.h"), *output])

    return cached("cuda-prelude", "", [text, *compiler.ingredients, *flags], build) / "prelude.h"


def _translation_unit(expressions: list[str], text: HostText) -> str:
    names = [f"zeroulp_kernel_{number}" for number in range(len(expressions))]
    calls = (f"case {number}: return call({name}, arguments);" for number, name in enumerate(names))
    codes = (f"host::listed(decltype(zeroulp::codes_of({name}))())" for name in names)
    return "\n".join(
        [
            *(f'extern "C" [[noreturn]] void {REFUSAL}{number}();' for number in range(len(text.refusals))),
            rendered(text.tokens),
            '#line 1 "the name"',
            *(f"constexpr auto {name} = {expression};" for name, expression in zip(names, expressions, strict=True)),
            '#line 1 "the entry point"',
            f"void host::run_thread(int kernel, const char* arguments) {{ switch (kernel) {{ {' '.join(calls)} }} }}",
            'extern "C" __attribute__((visibility("default"))) const unsigned* zeroulp_parameters(int kernel) {',
            f"  const unsigned* const codes[] = {{{', '.join(codes)}}};",
            "  return codes[kernel];\n}\n",
        ]
    )


def _readable(messages: str) -> str:
    return messages.replace("zeroulp_", "").replace(f"{HEADER_DIR}/", "")


def _set_errors_aside(text: HostText, messages: str) -> bool:
    """An error in code that this kernel never uses must not stop it. False if none could be set aside."""
    reasons: dict[tuple[str, int], str] = {}
    for file, line, message in _ERROR.findall(messages):
        reasons.setdefault((file, int(line)), f"{Path(file).name}:{line}{_readable(message)}")
    refused = False
    for place, reason in reasons.items():
        if on_line := [position for position, token in enumerate(text.tokens) if _is_at(token, place)]:
            middle = on_line[len(on_line) // 2]
            refused |= text.refuse_block(middle, reason) or text.leave_out(middle, reason)
    return refused


def _is_at(token: Token, place: tuple[str, int]) -> bool:
    return (token.file, token.line) == place and not token.text.startswith(REFUSAL)


def _failure(source: KernelSource, details: list[str]) -> UsageError:
    foreign = [header for header in source.file.empty_headers if not _PROVIDED.fullmatch(header)]
    if details and all(detail.startswith("the name:") for detail in details):
        details = ["The name fits no kernel, or several. The file declares:", *source.declared, _CHOOSING]
    elif foreign and not any("cannot run on the host" in detail for detail in details):
        details.append(f"These headers were taken as empty: {', '.join(foreign[:12])}.")
    return UsageError(f"{source.name} of {source.path.name} cannot be built for the host.\n" + "\n".join(details))


def _compile(source: KernelSource, expressions: list[str], folder: Path, builds: list[str]) -> HostText:
    compiler, text = find_compiler(), HostText.of(source.tokens, not source.options.exact_divide)

    def attempt(build: str) -> subprocess.CompletedProcess[str]:
        flags = [*_flags(source.options), *_OF_BUILD[build]]
        arguments = [*flags, "-include", str(_prelude(source, flags)), "-c", "-o", str(folder / f"{build}.o")]
        return compiler.attempt([*arguments, "-x", "c++", "-"], _translation_unit(expressions, text))

    first_errors = ""
    with ThreadPoolExecutor(len(builds)) as threads:
        for _ in range(_REPAIRS + 1):
            failed = [done.stderr for done in threads.map(attempt, builds) if done.returncode]
            if not failed:
                return text
            first_errors = first_errors or failed[0]
            if not _set_errors_aside(text, failed[0]):
                break
    errors = [line for line in _readable(first_errors).splitlines() if " error: " in line or "required from" in line]
    left_out = [] if all(line.startswith("the name:") for line in errors) and errors else text.left_out[:3]
    raise _failure(source, [*left_out, *(errors[:8] or [first_errors[-2000:]])])


def _link(source: KernelSource, text: HostText, library: Path) -> None:
    kernel_object = library.with_name(f"{library.name}.o")
    runtime = find_compiler().build("cuda-runtime", ".o", '#include "checking/runtime.cpp"', ["-c", "-w"])
    # The runtime comes first, so that it has started when a __shared__ variable outside any function asks for memory.
    arguments = [str(runtime), str(kernel_object), "-Wl,--gc-sections,--no-undefined", "-o", str(library)]
    arguments += ["-Xlinker", f"--version-script={CHECKING_DIR / 'exports.map'}", "-T", str(CHECKING_DIR / "rooms.ld")]
    done = find_compiler().attempt(arguments)
    kernel_object.unlink()
    if done.returncode:
        reached = sorted({int(number) for number in re.findall(rf"{REFUSAL}(\d+)", done.stderr)})
        reasons = list(dict.fromkeys(text.refusals[number] for number in reached))
        if not any("cannot run on the host" in reason for reason in reasons):
            reasons += text.left_out[:3]
        for place, name in dict.fromkeys(_UNDEFINED.findall(done.stderr)):
            if not name.startswith(REFUSAL):
                reasons.append(f"{place or source.path.name}: {name} has no definition, so it cannot run on the host")
        raise _failure(source, reasons[:8] or [done.stderr[-2000:]])


def refuse_excess(source: KernelSource, excess: list[str]) -> None:
    if excess:
        raise UsageError(f"{source.name} of {source.path.name} cannot run on a GPU. {' '.join(excess)}")


def _largest_frame(folder: Path) -> int:
    """In bytes, from the files of -fstack-usage."""
    sizes = [size for file in folder.glob("*.su") for size in re.findall(rb"\t(\d+)\t", file.read_bytes())]
    return max(map(int, sizes), default=0)


def build_for_host(kernels: Sequence[KernelSource], fused: str = FUSED) -> Path:
    """A folder with UNFUSED in it, and with `fused` unless the options forbid fusing. The kernels are of one file."""
    if platform.system() != "Linux" or platform.machine() not in ("x86_64", "aarch64"):
        raise UsageError("Running your own CUDA source without a GPU needs Linux, on x86-64 or aarch64.")
    source, expressions = kernels[0], [each.expression for each in kernels]
    source = source._replace(tokens=source.file.needed_by(*(each.name for each in kernels)))
    compiler, builds = find_compiler(), [UNFUSED, fused] if source.options.fuse else [UNFUSED]

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            text = _compile(source, expressions, Path(scratch), builds)
            refuse_excess(source, card_limits.LOCAL.excess(_largest_frame(Path(scratch))))
            for name in builds:
                _link(source, text, Path(scratch, name))
            shutil.copytree(scratch, folder, dirs_exist_ok=True)
            folder.chmod(0o755)

    ingredients = [rendered(source.tokens), *expressions, *builds, repr(source.options), _rewriter_text()]
    return cached(source.label, "", [*ingredients, *compiler.ingredients], build)


def can_fuse() -> bool:
    """Whether this processor has fused multiply-add."""
    return bool(re.search(r"__FMA__|__ARM_FEATURE_FMA", find_compiler().macros))
