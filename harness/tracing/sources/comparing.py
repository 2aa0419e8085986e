"""Comparing the candidate with a stored trace as it runs.

Each tensor that crosses a boundary is compared, and then replaced by the reference's, so a difference at the next
boundary comes from the code between the two. Where a value cannot be replaced, the code that gets it is tainted, and
its differences may be inherited.
"""

from collections import Counter
from collections.abc import Callable

from harness.ops.dtypes import Array
from harness.store.traces import Gap, Remark
from harness.tracing.models.files import StoredTrace
from harness.tracing.models.records import Bytes, Gradient, Listener, Replacements, Step, Value, Values
from harness.tracing.sources.backward import BackwardComparison
from harness.tracing.sources.differences import Boundary, Difference
from harness.tracing.sources.gaps import Match, match
from harness.tracing.sources.names import Names
from harness.tracing.sources.operands import compare_operand
from harness.tracing.sources.pairing import Paired, Pairing, counterpart
from harness.tracing.sources.tokens import masks_any
from harness.tracing.sources.weights import WeightComparison

_KEPT_CALLS = 2  # of one place, whose arguments are kept for the diagnosis
PARTS: dict[str, Callable[[Step], Values]] = {
    "input": lambda step: step.inputs,
    "output": lambda step: step.outputs,
    "written": lambda step: step.written,
}


class Comparer(Listener):
    def __init__(self, reference: StoredTrace, names: Names, offset: int | None, replaces: bool) -> None:
        self.reference, self.replaces = reference, replaces
        self.pairing = Pairing(reference, names, offset)
        self.weights = WeightComparison(reference, names)
        self.backward = BackwardComparison(self.pairing, replaces, self._note)
        self.differences: list[Difference] = []
        self.unpaired: list[Remark] = []
        self.one_sided: dict[tuple[str, str], None] = {}  # inner outputs, with the run that has them
        self.masks: dict[str, Array] = {}  # of the candidate's fused attention, by digest
        self.compared: Counter[str] = Counter()
        self._seen: Counter[tuple[str, str, str]] = Counter()
        self._wanted: set[int] = set()
        self._is_tainted = self._has_set_random_state = self._draws_differ = False

    def wants(self, step: Step) -> bool:
        """Whether a diagnosis may want to run it again."""
        return step.id in self._wanted

    def _note(self, difference: Difference) -> None:
        self.differences.append(difference)
        key = difference.place
        self._seen[key] += 1
        if self._seen[key] <= _KEPT_CALLS and difference.blamed:
            self._wanted.add(difference.blamed.step.id)

    def _take(self, at: Paired, boundary: Boundary, path: str, value: Value, found: Match, data: Bytes) -> Replacements:
        """Notes any difference, and gives the replacement."""
        maker, receiver = (at.parent, at) if boundary == "input" else (at, at if boundary == "operand" else at.parent)
        if found.gap:
            difference = Difference.of(maker, at, boundary, path, value, found, data)
            difference.may_be_inherited = maker.is_tainted if maker else self._is_tainted
            if maker:
                maker.has_forward_difference = True
            if maker and maker.writer:
                difference.blamed, difference.through = maker.writer, "writing"
            self._draws_differ |= bool(maker and (maker.step.draws != "no" or maker.theirs.draws != "no"))
            self._note(difference)
            if not (self.replaces and found.is_mended):
                self._taint(receiver)
        return {path: found.target} if self.replaces and found.target is not None else {}

    def _taint(self, pair: Paired | None) -> None:
        self._is_tainted = True
        if pair:
            pair.is_tainted = True

    def entered(self, step: Step, data: Bytes) -> Replacements:
        self.weights.update(step.state)
        if (pair := self.pairing.enter(step, data)) is None:
            return {}
        if pair.parent is None:
            self._begin_call(pair, data)
        others: Replacements = {}
        for path, value in step.inputs.items():
            found, pair.lead = pair.lead or self.pairing.match(pair, PARTS["input"], path, data), None
            if found is None or (found.is_guess and found.gap):
                pair.uncompared.append(path)
            else:
                others |= self._take(pair, "input", path, value, found, data)
        pair.uncompared += [
            path for path in pair.theirs.inputs if not counterpart(path, pair.theirs.inputs, step.inputs)
        ]
        return others | self._random_states(pair)

    def _begin_call(self, pair: Paired, data: Bytes) -> None:
        pair.is_tainted = self._is_tainted  # a cache may carry it over
        pair.masks_differ = pair.lines_up and masks_any(pair.step, data) != masks_any(pair.theirs, self.reference.data)
        self.weights.compare(pair)
        if pair.lines_up and (path := _first_unequal(pair.step.held_before, pair.theirs.held_before)):
            self._note(Difference(None, pair, "held", path, pair.step.held_before[path], Gap()))

    def _random_states(self, pair: Paired) -> Replacements:
        theirs, data = pair.theirs, self.reference.data
        if theirs.draws == "no":
            return {}
        unequal = {
            name: theirs.random.get(name)
            for name, state in pair.step.random.items()
            if state != theirs.random.get(name, state)
        }
        if not (self.replaces and pair.lines_up and all(state and state.digest in data for state in unequal.values())):
            pair.has_other_random_state = bool(unequal) or not pair.lines_up
            return {}
        self._has_set_random_state |= bool(unequal) and not self._draws_differ
        return {name: data[state.digest] for name, state in unequal.items() if state}

    def attended(self, step: Step, operands: Values, data: Bytes) -> Replacements:
        others: Replacements = {}
        if pair := self.pairing.paired.get(step.id):
            if (
                (mask := operands.get("mask"))
                and pair.lines_up
                and mask.digest in data
                and mask.digest not in self.masks
            ):
                self.masks[mask.digest] = data[mask.digest].copy()
            for role, value in operands.items():
                if found := compare_operand(pair, role, value, data, self.reference.data):
                    others |= self._take(pair, "operand", role, value, found, data)
        return others

    def wrote(self, step: Step, data: Bytes) -> Replacements:
        others: Replacements = {}
        if pair := self.pairing.paired.get(step.id):
            for path, value in step.written.items():
                if (found := self.pairing.match(pair, PARTS["written"], path, data)) and not (
                    found.is_guess and found.gap
                ):
                    others |= self._take(pair, "written", path, value, found, data)
        return others

    def left(self, step: Step, data: Bytes) -> Replacements:
        if (pair := self.pairing.paired.get(step.id)) is None:
            return {}
        self.pairing.leave(pair)
        if self._has_set_random_state and step.draws == "itself":
            self._has_set_random_state = False
            self._note(Difference(pair, pair, "random", "random state", step.random["random state"], Gap()))
        others: Replacements = {}
        for path, value in step.outputs.items():
            found = self.pairing.match(pair, PARTS["output"], path, data)
            if found and not (found.is_guess and found.gap and not pair.is_confirmed):
                others |= self._take(pair, "output", path, value, found, data)
            else:
                self._lone_output(pair, path)
        for path in pair.theirs.outputs:
            if not counterpart(path, pair.theirs.outputs, step.outputs):
                self._one_sided(pair, path, "reference")
        self.compared[step.module] += bool(step.outputs or step.written)
        self._side_effects(pair)
        return others

    def _lone_output(self, pair: Paired, path: str) -> None:
        step = pair.step
        if not counterpart(path, step.outputs, pair.theirs.outputs):
            self._one_sided(pair, path, "candidate")
            return
        self._taint(pair.parent)
        if not step.outputs[path].digest:
            reason = "cannot be read"
        elif any(value.digest not in self.reference.data for value in pair.theirs.outputs.values()):
            reason = "cannot be lined up, since the reference kept only its digest"
        else:
            reason = "does not line up with the reference's"
        self.unpaired.append(Remark(step.module, f"gives {path}, which {reason}"))

    def _one_sided(self, pair: Paired, path: str, who: str) -> None:
        """Inside the model, whatever is made of such an output is compared at the next boundary."""
        if pair.parent:
            self.one_sided[path, who] = None
        else:
            self.unpaired.append(Remark(pair.step.module, f"gives {path} only in the {who}"))

    def _side_effects(self, pair: Paired) -> None:
        step, theirs = pair.step, pair.theirs
        shared = [path for path in step.inputs if path in theirs.inputs and path not in pair.uncompared]
        lone = [path for path in shared if (path in step.written) != (path in theirs.written)]
        if lone and pair.parent:
            pair.parent.writer = pair.writer or pair
        elif lone and not self.differences:
            self._note(
                Difference(
                    pair.writer or pair, pair, "written", lone[0], step.inputs[lone[0]], Gap(), through="writing"
                )
            )
        is_first = pair.lines_up and not self.differences  # a cache keeps what was computed before any replacement
        if is_first and (path := _first_unequal(step.held_after, theirs.held_after)):
            self._note(Difference(pair, pair, "held", path, step.held_after[path], Gap()))

    def differentiated(self, gradient: Gradient, data: Bytes) -> Array | None:
        return self.backward.compare(gradient, data)


def _first_unequal(ours: Values, theirs: Values) -> str:
    for path, value in ours.items():
        if path in theirs and (found := match(value, {}, [(None, theirs[path])], {})) and found.gap:
            return path
    return ""
