"""Comparing the gradients that cross each step's boundary, and replacing them as in the forward pass."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TypeAlias

import torch

from harness.ops.dtypes import Array
from harness.store.traces import Gap, Remark
from harness.tracing.models.records import Bytes, Gradient, Step, Value, Values
from harness.tracing.models.values import bytes_of, digest, tensor_of
from harness.tracing.sources.differences import Boundary, Difference
from harness.tracing.sources.gaps import Match, epsilon_of, match
from harness.tracing.sources.pairing import Paired, Pairing, counterpart
from harness.tracing.sources.slices import Piece
from harness.tracing.unseen import unseen

_Key: TypeAlias = tuple[int, str, str]  # a step, a kind and a path
_REORDERED = 4  # epsilons, relative. Adding the same parts in another order moves a sum no further


def summed(values: list[Value], arrays: list[Array], signs: tuple[int, ...] = ()) -> tuple[Value, Array]:
    """First to last, as autograd adds them."""
    with unseen():
        total = tensor_of(values[0], arrays[0])
        for value, array, sign in zip(values[1:], arrays[1:], signs or [1] * len(arrays), strict=False):
            total = torch.add(total, tensor_of(value, array), alpha=sign)
        data = bytes_of(total)
    return values[0]._replace(digest=digest(data)), data


def _outputs(step: Step) -> Values:
    return step.outputs | {f"{path} afterwards": value for path, value in step.written.items()}


class BackwardComparison:
    def __init__(self, pairing: Pairing, replaces: bool, note: Callable[[Difference], None]) -> None:
        self.compared = 0
        self.theirs: dict[_Key, list[Gradient]] = defaultdict(list)
        self.ours: dict[_Key, list[Gradient]] = defaultdict(list)
        self.small: dict[
            str, Array
        ] = {}  # the bytes of the candidate's parameters' gradients, where both runs keep them
        self._pairing, self._replaces, self._note, self._data = pairing, replaces, note, pairing.reference.data
        self._parts: dict[_Key, list[Array]] = defaultdict(list)  # of a gradient that is not whole yet
        self._uneven: dict[Paired, Paired] = {}  # for a step: one inside it whose gradient comes in other parts
        self._tainted: set[Paired | None] = set()
        self._differences: list[Difference] = []
        self._misfits: dict[Remark, None] = {}
        for gradient in pairing.reference.gradients:
            self.theirs[gradient.step, gradient.kind, gradient.path].append(gradient)

    def _their_series(self, pair: Paired, gradient: Gradient) -> list[tuple[Piece | None, list[Gradient]]]:
        part = _outputs if gradient.kind == "upstream" else lambda step: step.inputs
        series = []
        for piece, step in pair.partners:
            path = counterpart(gradient.path, part(pair.step), part(step)) if gradient.path in part(pair.step) else None
            series.append((piece, self.theirs.get((step.id, gradient.kind, path[0]), []) if path else []))
        return series

    def compare(self, gradient: Gradient, data: Bytes) -> Array | None:
        key = gradient.step, gradient.kind, gradient.path
        count = len(self.ours[key])
        self.ours[key].append(gradient)
        if gradient.kind in ("parameter", "total"):
            if gradient.value.digest in data and data[gradient.value.digest].nbytes <= 1 << 16:
                self.small[gradient.value.digest] = data[gradient.value.digest].copy()
            return None
        if (pair := self._pairing.paired.get(gradient.step)) is None or gradient.kind == "cut":
            return None
        series = self._their_series(pair, gradient)
        if all(each and each[0].parts == gradient.parts and count < len(each) for _, each in series):
            return self._one_part(pair, gradient, data, count, series)
        rounds = count // gradient.parts
        if all(
            each and each[0].parts != gradient.parts and (rounds + 1) * each[0].parts <= len(each) for _, each in series
        ):
            return self._by_the_sum(
                pair, gradient, data, [(p, s[rounds * s[0].parts :][: s[0].parts]) for p, s in series]
            )
        return None

    def _one_part(
        self,
        pair: Paired,
        gradient: Gradient,
        data: Bytes,
        count: int,
        series: list[tuple[Piece | None, list[Gradient]]],
    ) -> Array | None:
        found = match(gradient.value, data, [(piece, each[count].value) for piece, each in series], self._data)
        if found and found.gap and gradient.parts > 1 and any(each.value == gradient.value for each in series[0][1]):
            self._mark_uneven(pair)  # the same parts in another order
            return None
        hooked_by = self._pairing.nearest(gradient.hooked_by)
        if (theirs := series[0][1][count].hooked_by) >= 0:
            hooked_by = hooked_by or self._pairing.theirs.get(theirs)
        return self._take(pair, gradient, data, found, hooked_by)

    def _by_the_sum(
        self, pair: Paired, gradient: Gradient, data: Bytes, series: list[tuple[Piece | None, list[Gradient]]]
    ) -> Array | None:
        """The runs give this gradient in different numbers of parts, as a compiled module and its source do."""
        self._mark_uneven(pair)
        key, value = (gradient.step, gradient.kind, gradient.path), gradient.value
        if value.digest not in data or not all(each.value.digest in self._data for _, own in series for each in own):
            self._tainted.add(pair.parent)
            return None
        self._parts[key].append(data[value.digest].copy())
        if len(self._parts[key]) < gradient.parts:
            return None
        parts = self._parts.pop(key)
        total, array = summed([value] * len(parts), parts)
        sums = [(p, summed([g.value for g in own], [self._data[g.value.digest] for g in own])) for p, own in series]
        found = match(total, {total.digest: array}, [(p, s[0]) for p, s in sums], {s[0].digest: s[1] for _, s in sums})
        target = self._take(pair, gradient._replace(value=total, parts=1), {total.digest: array}, found, None)
        if target is None or len(parts) == 1:
            return target
        return summed([value] * len(parts), [target, *parts[:-1]], (-1,) * len(parts))[1]  # the others have gone on

    def _mark_uneven(self, pair: Paired) -> None:
        if pair.parent:
            self._uneven[pair.parent] = self._uneven.get(pair, pair)

    def _take(
        self, pair: Paired, gradient: Gradient, data: Bytes, found: Match | None, hooked_by: Paired | None
    ) -> Array | None:
        is_upstream = gradient.kind == "upstream"
        if found is None or (found.is_guess and found.gap and not pair.is_confirmed):
            self._misfits[Remark(pair.step.module, "has a gradient that does not line up with the reference's")] = None
            self._tainted.add(pair if is_upstream else pair.parent)
            return None
        self.compared += 1
        if found.gap:
            maker = pair.parent if is_upstream else pair
            boundary: Boundary = "upstream" if is_upstream else "gradient"
            difference = Difference.of(maker, pair, boundary, gradient.path, gradient.value, found, data)
            difference.may_be_inherited = maker in self._tainted or bool(maker and maker.is_tainted)
            difference.is_whole = gradient.parts == 1
            if is_upstream and hooked_by:
                difference.blamed = hooked_by
            elif maker in self._uneven and found.gap.relative <= _REORDERED * epsilon_of(gradient.value.dtype):
                difference.blamed, difference.through = self._uneven[maker], "parts"
            self._add(difference)
            if not (self._replaces and found.is_mended):
                self._tainted.add(pair if is_upstream else pair.parent)
        return found.target if self._replaces else None

    def _add(self, difference: Difference) -> None:
        self._differences.append(difference)
        self._note(difference)

    def finish(self) -> list[Remark]:
        """Compares what no later step depends on. Gives what could not be paired."""
        has_run = [any(kind != "cut" for _, kind, _ in side) for side in (self.ours, self.theirs)]
        if has_run[0] != has_run[1]:
            return [Remark("", f"has a backward pass only in the {'candidate' if has_run[0] else 'reference'}")]
        if not has_run[0]:
            return []
        self._cuts()
        self._unchanged_in_one_run()
        lone = self._lone_gradients()
        return [*lone, *self._parameters(bool(lone)), *self._misfits]

    def _cuts(self) -> None:
        """A step that lets no gradient through in one run. Those around it lack a part, which nothing replaced."""
        outer = set[Paired]()
        for pair in reversed(self._pairing.paired.values()):
            sides = (self.ours, pair.step), (self.theirs, pair.theirs)
            for path, value in pair.step.inputs.items():
                for (cut, step), (whole, other) in (sides, sides[::-1]):
                    hands_on = other.inputs.get(path) in other.outputs.values() and not whole.get(
                        (other.id, "cut", path)
                    )
                    lets_through = hands_on or whole.get((other.id, "input", path))
                    if cut.get((step.id, "cut", path)) and lets_through and pair not in outer:
                        outer.update([pair, *pair.ancestors()])
                        for difference in self._differences:
                            is_around = difference.blamed in outer and difference.blamed is not pair
                            difference.may_be_inherited |= is_around or difference.through == "parts"
                        self._add(Difference(pair, pair, "cut", path, value, Gap(), is_the_candidates=cut is self.ours))

    def _unchanged_in_one_run(self) -> None:
        """A step that only hands its input on has no gradient to compare, so the other's fault shows outside it."""
        for pair in reversed(self._pairing.paired.values()):
            ours, theirs = _changes(self.ours, pair.step), _changes(self.theirs, pair.theirs)
            if (ours, theirs) in ((True, None), (None, True)) and _only_hands_on(pair):
                outer = next((each for each in pair.ancestors() if not _only_hands_on(each)), None)
                for difference in self._differences:
                    if outer and difference.blamed is outer:
                        difference.blamed = pair

    def _lone_gradients(self) -> list[Remark]:
        """Steps that one run's backward pass reached more often."""
        counts = [Counter[int](), Counter[int]()]
        for side, own in zip((self.ours, self.theirs), counts, strict=True):
            for (step, kind, _), series in side.items():
                if kind == "upstream":
                    own[step] = max(own[step], len(series))
        remarks = []
        for pair in self._pairing.paired.values():
            ours, theirs = counts[0][pair.step.id], counts[1][pair.theirs.id]
            if ours != theirs and not _only_hands_on(pair):
                remarks.append(
                    Remark(
                        pair.step.module, f"gets more gradients in the {'candidate' if ours > theirs else 'reference'}"
                    )
                )
        return remarks

    def _parameters(self, some_are_lacking: bool) -> list[Remark]:
        """Each step's part of a parameter's gradient first. The total then differs only where it is added up."""
        names, nearest = self._pairing.names.tensors, self._pairing.nearest
        ours = _of_parameters(self.ours, nearest, lambda name: names.get(name, name))
        theirs, remarks, explained = _of_parameters(self.theirs, self._their_nearest, str), [], set[str]()
        for key in sorted(ours, key=lambda key: key[1] == "total"):
            (_, kind, name), own, others = key, ours[key], theirs.get(key, [])
            pair, is_total = nearest(own[0].step), kind == "total"
            if pair is None or (is_total and name in explained):
                continue
            found = self._parameter_match(own, others)
            self.compared += found is not None
            if is_total and not others:
                remarks.append(Remark(own[0].path, "gets a gradient only in the candidate"))
            elif is_total and (found is None or (found.gap and not pair.lines_up)):
                remarks.append(Remark(own[0].path, "has a gradient over other tokens, or of another shape"))
            elif found and found.gap and pair.lines_up:
                explained.add(name)
                found = found if len(own) == 1 else found._replace(target=None)
                difference = Difference.of(pair, pair, "parameter", own[0].path, own[0].value, found, self.small)
                is_tainted = pair in self._tainted or pair.is_tainted
                difference.may_be_inherited = is_tainted or (is_total and some_are_lacking)
                self._add(difference)
        lacking = [key[2] for key in theirs if key[1] == "total" and key not in ours]
        return remarks + [Remark(name, "gets a gradient only in the reference") for name in lacking]

    def _their_nearest(self, step: int) -> Paired | None:
        while step >= 0 and step not in self._pairing.theirs:
            step = self._pairing.reference.steps[step].parent
        pair = self._pairing.theirs.get(step)
        while pair and (inner := [child for child in pair.children if child.theirs.id == step]):  # past any wrapper
            pair = inner[0]
        return pair

    def _parameter_match(self, ours: list[Gradient], theirs: list[Gradient]) -> Match | None:
        if len(ours) != len(theirs):
            return None
        if Counter(each.value for each in ours) == Counter(each.value for each in theirs):
            return Match()
        found = [match(a.value, self.small, [(None, b.value)], self._data) for a, b in zip(ours, theirs, strict=True)]
        return None if None in found else next((each for each in found if each and each.gap), Match())


def _of_parameters(
    side: dict[_Key, list[Gradient]], nearest: Callable[[int], Paired | None], rename: Callable[[str], str]
) -> dict[tuple[Paired | None, str, str], list[Gradient]]:
    """By the nearest paired step, which a total has none of."""
    grouped: dict[tuple[Paired | None, str, str], list[Gradient]] = {}
    for (step, kind, path), series in side.items():
        if kind in ("parameter", "total"):
            grouped.setdefault((nearest(step) if kind == "parameter" else None, kind, rename(path)), []).extend(series)
    return grouped


def _changes(side: dict[_Key, list[Gradient]], step: Step) -> bool | None:
    """Whether the step's inputs get other gradients than its outputs got. None if it has none of its own."""
    given, got = (
        {each.value.digest for path in values for each in side.get((step.id, kind, path), ())}
        for kind, values in (("input", step.inputs), ("upstream", step.outputs))
    )
    return given != got if given else None


def _only_hands_on(pair: Paired) -> bool:
    """In one run at least, so that there its output has no gradient of its own."""
    return any(set(step.outputs.values()) <= set(step.inputs.values()) for step in (pair.step, pair.theirs))
