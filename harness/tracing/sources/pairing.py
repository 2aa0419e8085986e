"""Pairing the candidate's steps with the reference's, and listing those that stay alone."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from harness.ops.dtypes import Array
from harness.store.traces import Gap, Remark
from harness.tracing.models.files import StoredTrace
from harness.tracing.models.records import Bytes, Step, Value, Values
from harness.tracing.sources.gaps import Match, match
from harness.tracing.sources.lining_up import Aligner
from harness.tracing.sources.names import Names
from harness.tracing.sources.slices import Piece


@dataclass(eq=False)
class Paired:
    """A step of the candidate, and the reference's that stand for it."""

    step: Step
    parent: "Paired | None"  # the nearest that is paired. Code of the steps between counts as its own
    partners: list[tuple[Piece | None, Step]]
    children: list["Paired"] = field(default_factory=list)
    has_unpaired_children: bool = False
    has_forward_difference: bool = False
    lead: Match | None = None  # of its first input
    is_confirmed: bool = False  # its input has shown that a guess at the slices is right
    is_tainted: bool = False  # its own code has got values that differ and could not be replaced
    has_other_random_state: bool = False
    masks_differ: bool = False  # for a call of the model: only one run masks some tokens
    uncompared: list[str] = field(default_factory=list)  # inputs
    writer: "Paired | None" = None  # a step inside it that changed its input in only one run
    operands: dict[str, Gap | None] = field(default_factory=dict)  # of its attention, and its result; None if equal
    attention_result: Array | None = None  # the candidate's bytes, where they differ

    @property
    def theirs(self) -> Step:
        return self.partners[0][1]

    @property
    def lines_up(self) -> bool:
        return self.partners[0][0] is None

    @property
    def outermost(self) -> "Paired":
        return self.parent.outermost if self.parent else self

    def ancestors(self) -> Iterator["Paired"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()


def counterpart(path: str, ours: Values, theirs: Values) -> tuple[str, bool] | None:
    """Its path in the reference, and whether that is a guess. Implementations name their tensors as they like."""
    if path in theirs:
        return path, False

    def others(values: Values, known: Values) -> list[str]:
        kind = ours[path].is_float, bool(ours[path].shape)
        return [p for p, value in values.items() if p not in known and (value.is_float, bool(value.shape)) == kind]

    own, spare = others(ours, theirs), others(theirs, ours)
    if path == next(iter(ours)) and spare:
        return spare[0], False
    return (spare[own.index(path)], True) if len(own) == len(spare) else None


class Pairing:
    def __init__(self, reference: StoredTrace, names: Names, offset: int | None) -> None:
        self.reference, self.names = reference, names
        self.steps: dict[int, Step] = {}  # the candidate's
        self.paired: dict[int, Paired] = {}
        self.theirs: dict[int, Paired] = {}  # by the reference's step: the outermost that stands for it
        self._nearest: dict[int, Paired | None] = {-1: None}
        self._misfits: dict[int, str] = {}
        self._claimed: set[int] = set()  # in the present call of the model
        self._by_name: dict[tuple[int, str], list[Step]] = {}  # under each of the reference's calls
        self._call_of: dict[int, int] = {}
        known = set(names.modules.values())
        for step in reference.steps.values():
            if step.parent in self._call_of or step.module in known:
                call = self._call_of[step.id] = self._call_of.get(step.parent, step.id)
                self._by_name.setdefault((call, step.module), []).append(step)
        calls = [reference.steps[step] for step, call in self._call_of.items() if step == call]
        settings = [info.settings for info in reference.ending.modules.values()]
        is_tokens_first = any(each.get("batch_first") is False for each in settings)
        self.aligner = Aligner(calls, reference.data, offset, int(not is_tokens_first))
        self._in_a_lone_call: set[int] = set()

    def nearest(self, step: int) -> Paired | None:
        return self._nearest.get(step)

    def match(self, pair: Paired, part: Callable[[Step], Values], path: str, data: Bytes) -> Match | None:
        ours, others, is_guess = part(pair.step), list[tuple[Piece | None, Value]](), False
        for piece, step in pair.partners:
            if (found := counterpart(path, ours, part(step))) is None:
                return None
            others.append((piece, part(step)[found[0]]))
            is_guess |= found[1]
        result = match(ours[path], data, others, self.reference.data)
        return result._replace(is_guess=True) if result and is_guess else result

    def _inside(self, outer: Step, name: str, step: Step) -> Step | None:
        if outer.module == name and self.steps[step.parent].module != step.module:  # the candidate has a wrapper
            return outer
        steps = self._by_name.get((self._call_of[outer.id], name), ())
        free = [each for each in steps if outer.id < each.id <= outer.last and each.id not in self._claimed]
        return next(
            (each for each in free[1:] if each.inputs == step.inputs != free[0].inputs), free[0] if free else None
        )

    def enter(self, step: Step, data: Bytes) -> Paired | None:
        self.steps[step.id] = step
        parent = self._nearest[step.id] = self._nearest.get(step.parent)
        name, partners = self.names.modules.get(step.module), []
        if step.parent in self._in_a_lone_call:
            self._in_a_lone_call.add(step.id)
        elif name is not None and parent is None:
            self._claimed, partners = set(), self.aligner.pair(step, name, data)
            if not partners:
                self._in_a_lone_call.add(step.id)
        elif name is not None and parent:
            found = [(piece, self._inside(outer, name, step)) for piece, outer in parent.partners]
            partners = [(piece, theirs) for piece, theirs in found if theirs]
            partners = partners if len(partners) == len(found) else []
        pair = Paired(step, parent, partners)
        if not partners or (parent and not self._takes_the_same(pair, data)):
            if parent:
                parent.has_unpaired_children = True
            return None
        self.paired[step.id] = self._nearest[step.id] = pair
        for _, theirs in partners:
            self._claimed.add(theirs.id)
            self.theirs.setdefault(theirs.id, pair)
        if parent:
            parent.children.append(pair)
        return pair

    def leave(self, pair: Paired) -> None:
        """A module that is shared by two parents must not be taken from a parent that has ended."""
        for _, theirs in pair.partners:
            self._claimed.update(range(theirs.id, theirs.last + 1))

    def _takes_the_same(self, pair: Paired, data: Bytes) -> bool:
        """Whether its first input has a counterpart. An expert, for one, gets whichever tokens were routed to it."""
        if (path := next(iter(pair.step.inputs), None)) is None:
            return True
        found = pair.lead = self.match(pair, lambda step: step.inputs, path, data)
        if found and not (found.is_guess and found.gap):
            pair.is_confirmed = found.is_guess and not pair.lines_up and bool(pair.step.inputs[path].shape)
            return True
        theirs = next(iter(pair.theirs.inputs.values()), None)
        if theirs and theirs.is_float != pair.step.inputs[path].is_float and "mask" in path:
            return True  # runs pass masks in all sorts of forms
        if theirs and theirs.digest and theirs.digest not in self.reference.data:
            self._misfits[pair.step.id] = (
                "cannot be lined up, since the reference kept only digests past its disk limit"
            )
        else:
            self._misfits[pair.step.id] = "has an input that does not line up with the reference's"
        return False

    def unpaired(self) -> list[Remark]:
        """Not those inside a step that the other run takes as one, nor those that only hand values on."""
        remarks, reference = [], self.reference
        for step in _working(self.steps, self.paired):
            outer = self._nearest[step.id]
            if step.id not in self._in_a_lone_call and (outer is None or reference.children[outer.theirs.id]):
                remarks.append(Remark(step.module, self._misfits.get(step.id, "ran only in the candidate")))
        misfits = {self.names.modules[self.steps[step].module] for step in self._misfits}
        nearest: dict[int, Paired | None] = {}
        for step in reference.steps.values():
            nearest[step.id] = self.theirs.get(step.id) or nearest.get(step.parent)
        calls = [reference.steps[at] for at, call in self._call_of.items() if at == call and at not in self.theirs]
        for step in (*calls, *_working(reference.steps, self.theirs)):
            outer = nearest[step.id]
            is_one_step = outer is not None and outer.step.last == outer.step.id
            is_in_a_lone_call = outer is None and self._call_of.get(step.id, step.id) != step.id
            is_wrapped = outer is not None and step.module in self.names.wrapped
            if not (is_one_step or is_in_a_lone_call or is_wrapped or step.module in misfits):
                remarks.append(Remark(step.module, "ran only in the reference"))
        return remarks


def _working(steps: dict[int, Step], paired: Mapping[int, object]) -> Iterator[Step]:
    """The unpaired steps that give anything but their inputs, or the outputs of the steps inside them."""
    for step in steps.values():
        if step.id not in paired:
            inner = (steps[each] for each in range(step.id + 1, step.last + 1) if each in steps)
            known = {
                value.digest for values in (step.inputs, *(each.outputs for each in inner)) for value in values.values()
            }
            if step.written or not all(value.digest and value.digest in known for value in step.outputs.values()):
                yield step
