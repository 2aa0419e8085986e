"""Pairing the candidate's calls of the model with the reference's, by the tokens that they were given.

A row of a call continues that row of the call before it if the reference has all of those tokens in a row.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from harness.errors import counted
from harness.ops.dtypes import Array
from harness.store.traces import Remark
from harness.tracing.models.records import Bytes, Step, Value
from harness.tracing.sources.slices import Piece
from harness.tracing.sources.tokens import ModelCall, Sequences, Token, call_of, extended, lead_of, leading_run


class _Found(NamedTuple):
    """Tokens of one of the candidate's rows, from `skip` on, that a row of the reference has from `start` on."""

    row: int
    theirs: list[Token]
    skip: int
    start: int
    length: int


class Aligner:
    def __init__(self, calls: list[Step], data: Bytes, offset: int | None, token_axis: int) -> None:
        """`offset` is the place of the candidate's first token among the reference's."""
        self.unpaired: list[Remark] = []
        self._calls, self._data, self._offset = calls, data, offset
        self._waiting = {name: [c for c in calls if c.module == name] for name in {call.module for call in calls}}
        self._in_step: list[tuple[Step, dict[str, Array], Step]] | None = []  # the calls so far, while all are alike
        self._token_axis = token_axis
        self._history: list[list[Token]] = []
        self._position = 0
        self._starts: dict[int, int] = {}  # by row, where it did not begin at a sample's beginning
        self._covered: dict[tuple[int, int], set[int]] = {}  # places, by the reference's call and row
        self._spare_rows = self._most_rows = 0
        self._places: list[int] = []  # where a call's tokens are, if in several
        self._taken: dict[int, set[tuple[int, int, int]]] = {}  # what each row of the history was the first to cover

    @cached_property
    def _reference(self) -> Sequences:
        return Sequences.of(self._calls, self._data, self._token_axis)

    def pair(self, step: Step, name: str, data: Bytes) -> list[tuple[Piece | None, Step]]:
        """The reference's calls of the module `name` that this call stands for. No piece means the whole call."""
        waiting, lead = self._waiting.get(name, []), lead_of(step)
        theirs = lead_of(waiting[0]) if waiting else None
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
        calls = [self._reference.calls[piece.call].step for piece in pieces]
        if pieces and len(set(calls)) == 1 and len(pieces) == pieces[0].rows[0] and all(map(_is_in_place, pieces)):
            return [(None, calls[0])]
        return list(zip(pieces, calls, strict=True))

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
        if (call := call_of(step, data, self._token_axis)) is None or (only and call.size[1] == 1):
            return []
        history, position = self._history_so_far()
        tries = [([list[Token]() for _ in call.rows], 0)]
        if len(history) == call.size[0] and not only:
            tries.insert(0, ([list(row) for row in history], position))
        for rows, before in tries:
            found = self._find(name, call, extended(rows, call, before), before, only)
            if any(found) and (not only or all(found)):
                return self._accept(call, rows, before, found)
        return []

    def _history_so_far(self) -> tuple[list[list[Token]], int]:
        if self._in_step is None:
            return self._history, self._position
        rows, position = list[list[Token]](), 0
        for step, data, _ in self._in_step:
            if call := call_of(step, data, self._token_axis):
                if len(rows) != call.size[0]:
                    rows, position = [[] for _ in call.rows], 0
                extended(rows, call, position)
                position += call.size[1]
        return rows, position

    def _is_covered(self, token: Token, row: int) -> bool:
        if any(theirs.id == token.call for _, _, theirs in self._in_step or ()):
            return True
        return token.place in self._covered.get((token.call, row), ())

    def _beginnings(self, row: int, theirs: list[Token]) -> Iterator[int]:
        """Where a sample may begin. After padding that no mask marks, too."""
        for start, token in enumerate(theirs):
            if start and theirs[start - 1].call == token.call:
                continue
            call = self._reference.calls[token.call]
            if not start or call.size[1] > 1 or self._is_covered(theirs[start - 1], row):
                yield start
                if call.size[0] > 1 and not call.is_masked:
                    run = leading_run(theirs[start : start + call.size[1]])
                    yield from (start + count for count in (run - 1, run) if 0 < count < call.size[1])

    def _find(
        self, name: str, call: ModelCall, rows: list[list[Token]], before: int, only: Step | None
    ) -> list[_Found | None]:
        found: list[_Found | None] = []
        calls = self._reference.calls
        others = [(r, row) for r, row in self._reference.rows if row and calls[row[0].call].step.module == name]
        for own, ours in enumerate(rows):
            skips = [max(-(self._offset or 0), 0)]
            if call.size[0] > 1 and not call.is_masked and not only:
                skips += [count for count in (leading_run(ours) - 1, leading_run(ours)) if count > 0]
            tries = [
                _common(ours, skip, row, theirs, start)
                for row, theirs in others
                for start in self._starts_in(own, row, theirs, before)
                for skip in skips
            ]
            fitting = [each for each in tries if self._fits(each, ours, call, only)]
            if not fitting and not before and not only and not self._covered and call.step.held_before:
                fitting = self._after_a_cache(call, ours, others)
            found.append(max(fitting, key=lambda each: self._rank(each, own, len(ours)), default=None))
        return found

    def _starts_in(self, own: int, row: int, theirs: list[Token], before: int) -> Iterator[int]:
        if self._offset is not None:
            yield max(self._offset, 0)
        elif before and own in self._starts:
            yield self._starts[own]
        else:
            yield from self._beginnings(row, theirs)

    def _fits(self, found: _Found, ours: list[Token], call: ModelCall, only: Step | None) -> bool:
        """All of the row is found, or all that the reference has; and with something new."""
        end, theirs = found.start + found.length, found.theirs
        if not found.length or ours[found.skip + found.length - 1].call != call.step.id:
            return False
        is_all_theirs = end == len(theirs) or theirs[end].call != theirs[end - 1].call
        is_all_ours = found.skip + found.length == len(ours)
        if only:
            return is_all_ours and is_all_theirs and theirs[found.start].call == theirs[end - 1].call == only.id
        return (is_all_ours or is_all_theirs) and (call.size[0] > 1 or not self._is_covered(theirs[end - 1], found.row))

    def _after_a_cache(self, call: ModelCall, ours: list[Token], others: list[tuple[int, list[Token]]]) -> list[_Found]:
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
        return found.length, is_new, leading_run(rest) == len(rest), found.row == own

    def _accept(self, call: ModelCall, rows: list[list[Token]], before: int, found: list[_Found | None]) -> list[Piece]:
        for _, _, theirs in self._in_step or ():
            for row in range(self._reference.calls[theirs.id].size[0] if theirs.id in self._reference.calls else 0):
                self._covered[theirs.id, row] = set(range(self._reference.calls[theirs.id].size[1]))
        self._in_step = None
        self._history, self._position = rows, before + call.size[1]
        self._spare_rows = max(
            self._spare_rows, sum(1 for each, row in zip(found, call.rows, strict=True) if row and not each)
        )
        self._most_rows, pieces = max(self._most_rows, call.size[0]), list[Piece]()
        self._starts, self._taken = (self._starts, self._taken) if before else ({}, {})
        for own, (ours, each) in enumerate(zip(rows, found, strict=True)):
            if each:
                if each.start not in self._beginnings(each.row, each.theirs):
                    self._starts[own] = each.start
                self._cover(own, each)
                pieces += self._pieces(call, own, ours, each)
                ends = ours[: each.skip], ours[each.skip + each.length :]
                is_larger = call.size[0] > self._reference.calls[each.theirs[each.start].call].size[0]
                if not all(not end or (is_larger and _may_be_padding(call, end)) for end in ends):
                    self.unpaired.append(Remark(call.step.module, "has tokens that the reference did not get"))
        return pieces

    def _cover(self, own: int, found: _Found) -> None:
        """Samples begin alike, so a row may turn out to be another of them than it seemed."""
        now = {(token.call, found.row, token.place) for token in found.theirs[found.start : found.start + found.length]}
        taken = self._taken.get(own, set())
        for call, row, place in taken - now:
            self._covered[call, row].discard(place)
        new = {cell for cell in now - taken if cell[2] not in self._covered.get(cell[:2], ())}
        for call, row, place in new:
            self._covered.setdefault((call, row), set()).add(place)
        self._taken[own] = (taken & now) | new

    def _pieces(self, call: ModelCall, own: int, ours: list[Token], found: _Found) -> Iterator[Piece]:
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
            theirs = self._reference.calls[start[1].call]
            are_neighbours = all(
                end.position - begin.position + 1 == count for begin, end in zip(first, last, strict=True)
            )
            yield Piece(
                theirs.step.id,
                self._reference.token_axis,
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

    def _is_done(self, call: ModelCall, row: list[tuple[int, object]], covered: set[int]) -> bool:
        ends = [list(run) for is_covered, run in groupby(row, lambda token: token[0] in covered) if not is_covered]
        is_padded = call.size[0] > self._most_rows and not call.is_masked
        return all(is_padded and len({content for _, content in end}) == 1 for end in ends)

    def leftovers(self) -> tuple[list[Remark], list[str]]:
        """What keeps the comparison from being a pass, and notes. Other samples of a batch need no partner."""
        unpaired, theirs = list(self.unpaired), 0
        calls = self._reference.calls if self._covered else {}
        for call in (calls[each] for each in sorted({each for (each, _), own in self._covered.items() if own})):
            rows = [(row, self._covered.get((call.step.id, number))) for number, row in enumerate(call.rows)]
            theirs = max(theirs, sum(1 for row, covered in rows if row and not covered))
            if not all(self._is_done(call, row, covered) for row, covered in rows if covered):
                unpaired.append(Remark(call.step.module, "has tokens in the reference that the candidate did not get"))
        if theirs and self._spare_rows:
            unpaired.append(Remark("", "has samples in each run that the other lacks"))
        spare = (("candidate", self._spare_rows), ("reference", theirs))
        return unpaired, [f"Not compared: {counted(n, 'other sample')} in the {who}'s batch." for who, n in spare if n]


def _is_in_place(piece: Piece) -> bool:
    pairs = piece.rows, piece.row, piece.tokens, piece.start, piece.keys
    return all(ours == theirs for ours, theirs in pairs)


def _digests(step: Step) -> set[str]:
    """Those that `call_of` reads."""
    return {value.digest for at, (path, value) in enumerate(step.inputs.items()) if not at or "mask" in path}


def _are_alike(ours: Value | None, theirs: Value | None) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    return ours.shape == theirs.shape or (1, *ours.shape) == theirs.shape or ours.shape == (1, *theirs.shape)


def _may_be_padding(call: ModelCall, tokens: Sequence[Token]) -> bool:
    return not call.is_masked and leading_run(tokens) == len(tokens)


def _common(ours: list[Token], skip: int, row: int, theirs: list[Token], start: int) -> _Found:
    most = max(min(len(ours) - skip, len(theirs) - start), 0)
    length = next((n for n in range(most) if ours[skip + n].content != theirs[start + n].content), most)
    return _Found(row, theirs, skip, start, length)
