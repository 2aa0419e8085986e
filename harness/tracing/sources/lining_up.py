"""Pairing the candidate's calls of the model with the reference's, by the tokens that they were given.

A token is an element of the first two axes of a call's first tensor: an id, or a vector. A row of a call continues
that row of the call before it if the reference has all of those tokens in a row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from harness.errors import counted
from harness.ops.dtypes import Array
from harness.store.traces import Remark
from harness.tracing.models.records import Bytes, Step, Value
from harness.tracing.models.values import digest
from harness.tracing.sources.gaps import numbers
from harness.tracing.sources.slices import Piece


class _Token(NamedTuple):
    content: object
    call: int  # the step
    place: int  # in the call
    position: int  # in the calls that continue one another


@dataclass
class _Call:
    step: Step
    size: tuple[int, int]  # rows and tokens
    rows: list[list[tuple[int, object]]]  # each real token's place and content
    is_masked: bool


def _lead(step: Step) -> Value | None:
    return next(iter(step.inputs.values()), None)


def _real_tokens(step: Step, data: Bytes, size: tuple[int, ...]) -> Array | None:
    """By a mask among the inputs: attention_mask marks the real tokens, and a padding mask the others."""
    for path, value in list(step.inputs.items())[1:]:
        fits = len(value.shape) == 2 and value.shape[0] == size[0] and value.shape[1] >= size[1]
        is_about_rows = "padding" in path or path == "attention_mask" or size[0] != size[1]
        if "mask" in path and fits and is_about_rows and value.digest in data:
            marks = numbers(value, data[value.digest])[:, value.shape[1] - size[1] :]
            return np.asarray(marks == 0 if "padding" in path or (marks < 0).any() else marks != 0)
    return None


def masks_any(step: Step, data: Bytes) -> bool:
    shape = lead.shape if (lead := _lead(step)) else ()
    masks = (_real_tokens(step, data, size) for size in ([shape[:2], shape[1::-1]] if len(shape) > 1 else ()))
    return any(real is not None and not real.all() for real in masks)


def _call_of(step: Step, data: Bytes, token_axis: int) -> _Call | None:
    lead = _lead(step)
    if lead is None or not lead.shape or 0 in lead.shape or lead.digest not in data:
        return None
    shape = lead.shape if len(lead.shape) > 1 else (1, *lead.shape)
    if len(lead.shape) <= 2:
        contents = numbers(lead, data[lead.digest]).reshape(shape).tolist()
    else:
        contents = [[digest(cell) for cell in row] for row in data[lead.digest].reshape(*shape[:2], -1)]
    rows = contents if token_axis else list(zip(*contents, strict=True))
    size = len(rows), len(rows[0])
    real = _real_tokens(step, data, size)
    kept = [[(at, each) for at, each in enumerate(row) if real is None or real[r, at]] for r, row in enumerate(rows)]
    return _Call(step, size, kept, real is not None)


def _extend(rows: list[list[_Token]], call: _Call, position: int) -> list[list[_Token]]:
    for row, own in zip(rows, call.rows, strict=True):
        row += [_Token(content, call.step.id, place, position + place) for place, content in own]
    return rows


def _leading_run(tokens: Sequence[_Token]) -> int:
    return next((count for count, token in enumerate(tokens) if token.content != tokens[0].content), len(tokens))


class _Found(NamedTuple):
    """Tokens of one of the candidate's rows, from `skip` on, that a row of the reference has from `start` on."""

    row: int
    theirs: list[_Token]
    skip: int
    start: int
    length: int


@dataclass
class _Reference:
    """The reference's calls, read along one axis. Neighbouring calls with equally many rows may continue each other."""

    token_axis: int
    calls: dict[int, _Call] = field(default_factory=dict)
    rows: list[tuple[int, list[_Token]]] = field(default_factory=list)

    @classmethod
    def of(cls, steps: list[Step], data: Bytes, token_axis: int) -> "_Reference":
        new = cls(token_axis, {step.id: call for step in steps if (call := _call_of(step, data, token_axis))})
        for (_, count), calls in groupby(new.calls.values(), lambda call: (call.step.module, call.size[0])):
            rows, position = [list[_Token]() for _ in range(count)], 0
            for call in calls:
                _extend(rows, call, position)
                position += call.size[1]
            new.rows += enumerate(rows)
        return new


class Aligner:
    def __init__(self, calls: list[Step], data: Bytes, offset: int | None) -> None:
        """`offset` is the place of the candidate's first token among the reference's."""
        self.unpaired: list[Remark] = []
        self._calls, self._data, self._offset = calls, data, offset
        self._waiting = {name: [c for c in calls if c.module == name] for name in {call.module for call in calls}}
        self._in_step: list[tuple[Step, dict[str, Array], Step]] | None = []  # the calls so far, while all are alike
        self._references: dict[int, _Reference] = {}
        self._history: list[list[_Token]] = []
        self._position = 0
        self._starts: dict[int, int] = {}  # by row, where it did not begin at a sample's beginning
        self._covered: dict[tuple[int, int], set[int]] = {}  # places, by the reference's call and row
        self._spare_rows = self._most_rows = 0
        self._axes, self._places = [1, 0], list[int]()

    def pair(self, step: Step, name: str, data: Bytes) -> list[tuple[Piece | None, Step]]:
        """The reference's calls of the module `name` that this call stands for. No piece means the whole call."""
        waiting, lead = self._waiting.get(name, []), _lead(step)
        theirs = _lead(waiting[0]) if waiting else None
        is_alike = bool(waiting) and not self._offset and self._in_step is not None and _are_alike(lead, theirs)
        pieces = (
            [] if is_alike and lead == theirs else self._by_tokens(step, name, data, waiting[0] if is_alike else None)
        )
        if is_alike and not pieces and self._in_step is not None:
            self._in_step.append(
                (step, {key: array.copy() for key, array in data.items() if key in _digests(step)}, waiting[0])
            )
            return [(None, waiting.pop(0))]
        if is_alike:
            waiting.pop(0)
        if not pieces:
            self.unpaired.append(Remark(step.module, self._why_not(lead)))
        return [(piece, self._references[piece.token_axis].calls[piece.call].step) for piece in pieces]

    def _why_not(self, lead: Value | None) -> str:
        if self._places:
            places = ", ".join(map(str, self._places[:8]))
            return f"begins with tokens that the reference has at {places}. Pass offset= to say which is meant"
        return (
            f"was called on {lead or 'no tensor'}, for which the reference has no call left with the same tokens. "
            "Give both runs the same; if one began later, pass offset=, the place of this run's first token in that one"
        )

    def _by_tokens(self, step: Step, name: str, data: Bytes, only: Step | None) -> list[Piece]:
        """With `only`, every row must be found in that call."""
        self._places = []
        for axis in self._axes:
            if axis not in self._references:
                self._references[axis] = _Reference.of(self._calls, self._data, axis)
            if (call := _call_of(step, data, axis)) is None or (only and call.size == (1, 1)):
                continue
            history, position = self._history_along(axis)
            tries = [([[] for _ in call.rows], 0)]
            if len(history) == call.size[0] and not only:
                tries.insert(0, ([list(row) for row in history], position))
            for rows, before in tries:
                found = self._find(self._references[axis], name, call, _extend(rows, call, before), before, only)
                if any(found) and (not only or all(found)):
                    return self._accept(self._references[axis], call, rows, before, found)
        return []

    def _history_along(self, axis: int) -> tuple[list[list[_Token]], int]:
        if self._in_step is None:
            return self._history, self._position
        rows, position = list[list[_Token]](), 0
        for step, data, theirs in self._in_step:
            if call := _call_of(step, data, axis):
                if len(rows) != call.size[0]:
                    rows, position = [[] for _ in call.rows], 0
                _extend(rows, call, position)
                position += call.size[1]
        return rows, position

    def _is_covered(self, token: _Token, row: int) -> bool:
        if any(theirs.id == token.call for _, _, theirs in self._in_step or ()):
            return True
        return token.place in self._covered.get((token.call, row), ())

    def _beginnings(self, reference: _Reference, row: int, theirs: list[_Token]) -> Iterator[int]:
        """Where a sample may begin. After padding that no mask marks, too."""
        for start, token in enumerate(theirs):
            if start and theirs[start - 1].call == token.call:
                continue
            call = reference.calls[token.call]
            if not start or call.size[1] > 1 or self._is_covered(theirs[start - 1], row):
                yield start
                if call.size[0] > 1 and not call.is_masked:
                    run = _leading_run(theirs[start : start + call.size[1]])
                    yield from (start + count for count in (run - 1, run) if 0 < count < call.size[1])

    def _find(
        self, reference: _Reference, name: str, call: _Call, rows: list[list[_Token]], before: int, only: Step | None
    ) -> list[_Found | None]:
        found: list[_Found | None] = []
        others = [(r, row) for r, row in reference.rows if row and reference.calls[row[0].call].step.module == name]
        for own, ours in enumerate(rows):
            skips = [max(-(self._offset or 0), 0)]
            if call.size[0] > 1 and not call.is_masked and not only:
                skips += [count for count in (_leading_run(ours) - 1, _leading_run(ours)) if count > 0]
            tries = [
                _common(ours, skip, row, theirs, start)
                for row, theirs in others
                for start in self._starts_in(reference, own, row, theirs, before)
                for skip in skips
            ]
            fitting = [each for each in tries if self._fits(each, ours, call, only)]
            if not fitting and not before and not only and not self._covered and call.step.held_before:
                fitting = self._after_a_cache(call, ours, others)
            found.append(max(fitting, key=lambda each: self._rank(each, own, len(ours)), default=None))
        return found

    def _starts_in(self, reference: _Reference, own: int, row: int, theirs: list[_Token], before: int) -> Iterator[int]:
        if self._offset is not None:
            yield max(self._offset, 0)
        elif before and own in self._starts:
            yield self._starts[own]
        else:
            yield from self._beginnings(reference, row, theirs)

    def _fits(self, found: _Found, ours: list[_Token], call: _Call, only: Step | None) -> bool:
        """All of the row is found, or all that the reference has; and with something new."""
        end, theirs = found.start + found.length, found.theirs
        if not found.length or ours[found.skip + found.length - 1].call != call.step.id:
            return False
        is_all_theirs = end == len(theirs) or theirs[end].call != theirs[end - 1].call
        is_all_ours = found.skip + found.length == len(ours)
        if only:
            return is_all_ours and is_all_theirs and theirs[found.start].call == theirs[end - 1].call == only.id
        return (is_all_ours or is_all_theirs) and (call.size[0] > 1 or not self._is_covered(theirs[end - 1], found.row))

    def _after_a_cache(self, call: _Call, ours: list[_Token], others: list[tuple[int, list[_Token]]]) -> list[_Found]:
        """The run began before the trace did. If its tokens are in several places, the cache's length may tell."""
        tries = (_common(ours, 0, row, theirs, start) for row, theirs in others for start in range(len(theirs)))
        fitting = [each for each in tries if each.length == len(ours) > 0]
        lengths = {value.shape[-2] for value in call.step.held_before.values() if len(value.shape) > 2}
        fitting = [each for each in fitting if each.theirs[each.start].position in lengths] or fitting
        if len(places := sorted({each.start for each in fitting})) > 1:
            self._places = places
            return []
        return fitting

    def _rank(self, found: _Found, own: int, count: int) -> tuple[int, ...]:
        end = found.start + found.length
        rest = [token for token in found.theirs[end:] if token.call == found.theirs[end - 1].call]
        is_new = not self._is_covered(found.theirs[end - 1], found.row)
        return found.length, is_new, _leading_run(rest) == len(rest), found.row == own

    def _accept(
        self, reference: _Reference, call: _Call, rows: list[list[_Token]], before: int, found: list[_Found | None]
    ) -> list[Piece]:
        for _, _, theirs in self._in_step or ():
            for row in range(reference.calls[theirs.id].size[0] if theirs.id in reference.calls else 0):
                self._covered[theirs.id, row] = set(range(reference.calls[theirs.id].size[1]))
        self._in_step, self._axes = None, [reference.token_axis]
        self._history, self._position = rows, before + call.size[1]
        self._spare_rows = max(
            self._spare_rows, sum(1 for each, row in zip(found, call.rows, strict=True) if row and not each)
        )
        self._most_rows, pieces = max(self._most_rows, call.size[0]), []
        self._starts = self._starts if before else {}
        for own, (ours, each) in enumerate(zip(rows, found, strict=True)):
            if each:
                if each.start not in self._beginnings(reference, each.row, each.theirs):
                    self._starts[own] = each.start
                pieces += self._pieces(reference, call, own, ours, each)
                ends = ours[: each.skip], ours[each.skip + each.length :]
                is_larger = call.size[0] > reference.calls[each.theirs[each.start].call].size[0]
                if not all(not end or (is_larger and _may_be_padding(call, end)) for end in ends):
                    self.unpaired.append(Remark(call.step.module, "has tokens that the reference did not get"))
        for piece in pieces:
            self._covered.setdefault((piece.call, piece.row[1]), set()).update(
                range(piece.start[1], piece.start[1] + piece.length)
            )
        return pieces

    def _pieces(
        self, reference: _Reference, call: _Call, own: int, ours: list[_Token], found: _Found
    ) -> Iterator[Piece]:
        pairs = list(zip(ours[found.skip :], found.theirs[found.start : found.start + found.length], strict=False))
        first = pairs[0]
        # The keys of a run that began before its trace are counted as the reference's are.
        earlier = found.start if own in self._starts else 0
        origin = found.theirs[found.start - earlier]
        base = origin.position - origin.place
        new = [(count, pair) for count, pair in enumerate(pairs, start=1) if pair[0].call == call.step.id]
        for _, run in groupby(new, lambda each: (each[1][1].call, *(token.place - each[0] for token in each[1]))):
            (_, start), *_ = members = list(run)
            count, last = members[-1]
            theirs = reference.calls[start[1].call]
            are_neighbours = all(
                end.position - begin.position + 1 == count for begin, end in zip(first, last, strict=True)
            )
            yield Piece(
                theirs.step.id,
                reference.token_axis,
                rows=(call.size[0], theirs.size[0]),
                row=(own, found.row),
                tokens=(call.size[1], theirs.size[1]),
                start=(start[0].place, start[1].place),
                length=len(members),
                keys=(
                    earlier + start[0].position - start[0].place + call.size[1],
                    start[1].position - start[1].place + theirs.size[1] - base,
                ),
                first_key=(first[0].position, origin.place),
                key_count=earlier + count if are_neighbours else 0,
                is_whole=len(members) == len(pairs) and not earlier,
            )

    def leftovers(self) -> tuple[list[Remark], list[str]]:
        """What keeps the comparison from being a pass, and notes. Other samples of a batch need no partner."""
        unpaired, theirs = list(self.unpaired), 0
        calls = self._references[self._axes[0]].calls if self._covered else {}
        for call in (calls[each] for each in sorted({each for each, _ in self._covered} & calls.keys())):
            rows = [(row, self._covered.get((call.step.id, number))) for number, row in enumerate(call.rows)]
            theirs = max(theirs, sum(1 for row, covered in rows if row and not covered))
            for row, covered in rows:
                ends = [list(run) for is_in, run in groupby(row, lambda t: t[0] in (covered or ())) if not is_in]
                tokens = [[_Token(content, 0, 0, 0) for _, content in end] for end in ends] if covered else []
                if not all(call.size[0] > self._most_rows and _may_be_padding(call, end) for end in tokens):
                    unpaired.append(
                        Remark(call.step.module, "has tokens in the reference that the candidate did not get")
                    )
        if theirs and self._spare_rows:
            unpaired.append(Remark("", "has samples in each run that the other lacks"))
        spare = (("candidate", self._spare_rows), ("reference", theirs))
        return unpaired, [f"Not compared: {counted(n, 'other sample')} in the {who}'s batch." for who, n in spare if n]


def _digests(step: Step) -> set[str]:
    """Those that `_call_of` reads."""
    return {value.digest for at, (path, value) in enumerate(step.inputs.items()) if not at or "mask" in path}


def _are_alike(ours: Value | None, theirs: Value | None) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    return ours.shape == theirs.shape or (1, *ours.shape) == theirs.shape or ours.shape == (1, *theirs.shape)


def _may_be_padding(call: _Call, tokens: Sequence[_Token]) -> bool:
    return not call.is_masked and _leading_run(tokens) == len(tokens)


def _common(ours: list[_Token], skip: int, row: int, theirs: list[_Token], start: int) -> _Found:
    most = max(min(len(ours) - skip, len(theirs) - start), 0)
    length = next((n for n in range(most) if ours[skip + n].content != theirs[start + n].content), most)
    return _Found(row, theirs, skip, start, length)
