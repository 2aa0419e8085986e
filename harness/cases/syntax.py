"""The values that a config line can hold. A line is parsed into a syntax tree and read from it, never evaluated."""

import ast
import re
import warnings
from typing import Any

from harness.errors import InvalidCall, brief
from harness.ops import TensorSpec
from harness.ops.dtypes import canonical
from harness.ops.manner import Placement, packed_strides

MAX_LINE = 20_000
EXAMPLE = 'paddle.nn.functional.softmax(Tensor([2, 3],"float32"), axis=-1, )'
_PLACE = re.compile(r"Place\([\w:]*\)")  # Place(gpu:0) and list[] are the spellings that are not Python's
_NUMBERS = {"math.inf": float("inf"), "inf": float("inf"), "math.nan": float("nan"), "nan": float("nan")}
_DTYPE_WRAPPERS = ("Dtype", "VarType", "type")
_TENSOR_KEYWORDS = ("place", "is_contiguous", "strides", "offset")


class PlacedSpec(TensorSpec):
    """A tensor that the line gave strides."""

    placement: Placement


def dotted(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _whole_numbers(value: Any) -> bool:
    return isinstance(value, tuple) and all(type(number) is int and number < 2**63 for number in value)


def _tensor(node: ast.Call) -> TensorSpec:
    if len(node.args) == 2 and all(keyword.arg in _TENSOR_KEYWORDS for keyword in node.keywords):
        shape, dtype = map(value_of, node.args)
        place = {each.arg: value_of(each.value) for each in node.keywords if each.arg in ("strides", "offset")}
        if _whole_numbers(shape) and isinstance(dtype, str) and not place:
            return TensorSpec(shape, canonical(dtype))
        if _whole_numbers(shape) and isinstance(dtype, str):
            strides, offset = place.get("strides", packed_strides(shape)), place.get("offset", 0)
            if _whole_numbers(strides) and _whole_numbers((offset,)):
                spec = PlacedSpec(shape, canonical(dtype))
                spec.placement = Placement(strides, offset)
                return spec
    raise InvalidCall(f'{brief(ast.unparse(node))} is not a tensor. Write Tensor([2, 3],"float32").')


def value_of(node: ast.expr) -> Any:
    """Every kind of list comes back as a tuple."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.List | ast.Tuple):
        return tuple(map(value_of, node.elts))
    if isinstance(node, ast.Subscript) and dotted(node.value) == "list":
        return value_of(node.slice) if isinstance(node.slice, ast.Tuple) else (value_of(node.slice),)
    if isinstance(node, ast.Call):
        function = dotted(node.func)
        if function == "Tensor":
            return _tensor(node)
        if function == "tuple" and not node.keywords:
            return tuple(map(value_of, node.args))
        if function in ("paddle.Size", "torch.Size") and len(node.args) == 1:
            return value_of(node.args[0])
        if function in _DTYPE_WRAPPERS and len(node.args) == 1 and (dtype := dotted(node.args[0])):
            return canonical(dtype)
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
        number = value_of(node.operand)
        if type(number) in (int, float):
            return -number if isinstance(node.op, ast.USub) else number
    elif name := dotted(node):
        if name in _NUMBERS:
            return _NUMBERS[name]
        if name.startswith(("paddle.", "numpy.", "torch.")):
            return canonical(name)
    raise InvalidCall(
        f"{brief(ast.unparse(node))} is not a value that a config line can hold. "
        "Use a Tensor(...), a number, a list, a quoted word, True, False or None."
    )


def parse_call(line: str) -> tuple[ast.Call, str, str]:
    """The call's tree, its text, and the comment after it."""
    if len(line) > MAX_LINE:
        raise InvalidCall(f"the line has {len(line):,} characters. Use at most {MAX_LINE:,}, one call a line.")
    source = _PLACE.sub(lambda match: "_" * len(match[0].encode()), line) if "Place(" in line else line
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.replace("list[]", "[    ]"), mode="eval").body
    except SyntaxError as error:
        where = f" at column {error.offset}" if error.offset else ""
        raise InvalidCall(f"{brief(line)} does not parse{where}: {error.msg}. Write it like {EXAMPLE}") from None
    if not isinstance(tree, ast.Call) or dotted(tree.func) is None or tree.col_offset:
        raise InvalidCall(f"{brief(line)} is not one call. Write it like {EXAMPLE}")
    encoded = line.encode()
    return tree, encoded[: tree.end_col_offset].decode(), encoded[tree.end_col_offset :].decode()
