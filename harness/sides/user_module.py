"""A user's module as a side: any of the operations, in PyTorch's signatures."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType

from harness.devices.user.kernel import files_read
from harness.errors import UsageError, error_text, one_of
from harness.ops import Call, Inputs, Outputs
from harness.sides.base import Script, Traces
from harness.sides.floats import FloatEnvironment, restore_settings
from harness.sides.functional import FUNCTION_NAMES
from harness.sides.module_files import FileWatch, fingerprint_of, loaded_libraries, own_files, own_modules, users_files
from harness.sides.module_state import state_of
from harness.sides.poison import poisoned_tensors
from harness.sides.user_functions import UserFunctions


def load_module(name: str, role: str) -> ModuleType:
    if not name.endswith(".py"):
        sys.path.append(str(Path.cwd()))
        return importlib.import_module(name)
    path = Path(name).resolve()
    spec = importlib.util.spec_from_file_location(f"zeroulp_{role}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(path)
    sys.path.append(str(path.parent))  # for the modules beside it
    # Compiled from the text: a cached .pyc can be stale after an edit within the same second.
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    return module


def _load_advice(name: str, role: str, error: BaseException) -> str:
    if not isinstance(error, FileNotFoundError if name.endswith(".py") else ModuleNotFoundError):
        return ""
    built_in = "kernels, paddle" if role == "candidate" else "torch, torch-cuda, rowwise, a recording"
    return f"\nUse {built_in}, a .py file's path, or a module in the current folder or on Python's path."


class UserModule(UserFunctions):
    def __init__(self, name: str, device: str, role: str = "candidate") -> None:
        if name.startswith("<"):
            raise UsageError(f"The {role} {name} was a function inside a program. Put it in a file to run it again.")
        known, libraries = set(sys.modules), loaded_libraries()
        self._name, self._role, self._watch = name, role, FileWatch()
        try:
            with self._watch, poisoned_tensors(device):
                module = load_module(name, role)
        except (Exception, SystemExit) as error:
            advice = _load_advice(name, role, error)
            raise UsageError(f"Cannot load the {role} {name}: {error_text(error)}{advice}") from error
        finally:
            floats = FloatEnvironment()
            restore_settings()
        found = {key: getattr(module, key) for key in FUNCTION_NAMES if callable(getattr(module, key, None))}
        if not found:
            raise UsageError(f"The {role} {name} has nothing to compare. Define {one_of(FUNCTION_NAMES)}.")
        super().__init__(device, found, getattr(module, "ARRAYS", "torch"), floats, getattr(module, "OVERWRITES", ()))
        if name.partition(".")[0] != "torch" or name.endswith(".py"):  # whoever names PyTorch itself means it
            self.note_borrowed()
        self._module, imported = module, sys.modules.keys() - known
        self.files = own_files(module, imported, [*loaded_libraries() - libraries, *self._watch.take()])
        self.files = sorted({*self.files, *files_read()})  # CUDA headers may lie anywhere
        self._fingerprint, self._reported = fingerprint_of(self.files), set(self.files)
        self._known, self._own_modules = set(sys.modules), own_modules(module, imported)
        self._state: object = state_of(self._own_modules)  # None once it has changed

    def begin_case(self, call: Call) -> Call:
        call = super().begin_case(call)
        if dynamo := sys.modules.get("torch._dynamo"):
            dynamo.reset()  # code for dynamic shapes is tuned to the first one that it met
        return call

    def run(self, call: Call, inputs: Inputs) -> Outputs:
        try:
            with self._watch:
                return super().run(call, inputs)
        finally:
            restore_settings()

    def _newly_imported(self) -> list[ModuleType]:
        """The user's modules that a call has imported. Their variables are watched from now on."""
        if len(sys.modules) == len(self._known):
            return []
        modules = own_modules(self._module, sys.modules.keys() - self._known)
        self._known, self._own_modules = set(sys.modules), [*self._own_modules, *modules]
        if self._state is not None:
            self._state = state_of(self._own_modules)
        return modules

    def traces(self) -> Traces:
        if self._state is not None and self._state != state_of(self._own_modules):
            self._state = None
        imported = [module.__file__ for module in self._newly_imported()]
        read = sorted({*users_files(self._module, [*imported, *self._watch.take()]), *files_read()} - self._reported)
        self._reported.update(read)
        files = [(str(path), fingerprint_of([path])) for path in read]
        return super().traces()._replace(files=files, keeps_state=self._state is None)

    def fingerprint(self) -> str:
        return self._fingerprint

    def offers(self) -> Sequence[str]:
        """Misspelt names too, such as `layernorm`, which no case can ever call."""
        own = [name for name, value in vars(self._module).items() if inspect.isfunction(value) and name[0] != "_"]
        missing = [name for name in FUNCTION_NAMES if name not in self.functions]
        misspelt = [name for name in own if name not in self.functions and get_close_matches(name, missing, 1, 0.85)]
        return [*self.functions, *misspelt]

    def script(self, call: Call) -> Script:
        loading = f"module = load_module({self._name!r}, {self._role!r})\n"
        script = self.script_for(call, loading, {name: f"module.{name}" for name in self.functions})
        return script._replace(definitions=[*script.definitions, inspect.getsource(load_module)])
