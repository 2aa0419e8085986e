"""Each package imports only those below it, inside functions too. docs/architecture.md has the same list."""

import ast
import re
from graphlib import TopologicalSorter

from tests.support import ROOT

LAYERS = [
    *("errors", "files", "backends", "ops", "compare", "findings", "cases", "devices", "kernels", "distributed"),
    *("arithmetic", "store", "sides", "diagnose", "evaluate", "emit", "tracing", "report", "runner", "api", "cli"),
]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "harness").rglob("*.py")
}


def imports_of(source, typing_too=True):
    def walk(node):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import"
            yield from (name if (name := f"{node.module}.{a.name}") in FILES else node.module for a in node.names)
        elif typing_too or not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            for child in ast.iter_child_nodes(node):
                yield from walk(child)

    return set(walk(ast.parse(source)))


def layer_of(module):
    return LAYERS.index(module.split(".")[1]) if "." in module else -1


def upward(module, source):
    return sorted(name for name in imports_of(source) & FILES.keys() if layer_of(name) > layer_of(module))


def test_no_package_imports_one_above_it():
    found = {module: names for module, path in FILES.items() if (names := upward(module, path.read_text()))}

    assert found == {}


def test_an_import_inside_a_function_is_seen():
    source = "def model():\n    from harness.diagnose import lab"

    assert upward("harness.ops.call", source) == ["harness.diagnose.lab"]


def test_no_modules_import_each_other():
    graph = {module: imports_of(path.read_text(), typing_too=False) & FILES.keys() for module, path in FILES.items()}

    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)


def test_operations_devices_and_kernels_never_import_torch():
    free = [module for module in FILES if re.match(r"harness\.(ops|devices|kernels)\b", module)]

    assert [module for module in free if "torch" in imports_of(FILES[module].read_text())] == []


def test_the_architecture_page_lists_the_layers_in_this_order():
    table = (ROOT / "docs/architecture.md").read_text().partition("| in `harness/`")[2].partition("\n\n")[0]
    first_cells = " ".join(re.findall(r"^\|([^|]*)\|", table, re.MULTILINE))

    assert re.findall(r"`(\w+)(?:/|\.py)`", first_cells) == LAYERS


def test_each_of_these_words_names_one_class():
    names = [
        node.name for path in FILES.values() for node in ast.parse(path.read_text()).body if hasattr(node, "bases")
    ]

    assert [name for name in ("Order", "Tree", "Variation", "Placed", "Norm", "Run") if names.count(name) > 1] == []
