"""The orders that a sum's shape suggests: PyTorch's, which is the default, and a GPU's, as a first guess."""

import math
from dataclasses import replace
from itertools import groupby

from harness.arithmetic.guesses import register_lanes
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.orders import Accumulator, Chain, Halve, Lanes, Order, Runs
from harness.arithmetic.program import Assignment, Choice, SumSite
from harness.arithmetic.rescaling import Online
from harness.diagnose.model import AnyModel
from harness.kernels.plans import WARP, Pieces, free_lanes, pack_size
from harness.ops import Slices

_TWO_PASS_TERMS = 256  # fast.cuh's kTwoPassClasses


def torch_order(shape: tuple[int, ...], axes: tuple[int, ...], dtype: str, halves: bool) -> Order:
    """`dtype` is the accumulator's, and `halves` says that the terms are stored in a half type."""
    long = [axis for axis, size in enumerate(shape) if size != 1]
    groups = [math.prod(shape[a] for a in group) for reduced, group in groupby(long, axes.__contains__) if reduced]
    if len(groups) < 2:
        return TorchSum(register_lanes(dtype), halves)
    return Runs(groups[-1], TorchSum(register_lanes(dtype), side_by_side=False))


def team_order(lanes: int, width: int) -> Lanes:
    """Threads that each load `width` terms at a time, and then meet by shuffles."""
    join = Halve() if lanes <= WARP else Runs(WARP, Halve(), Halve())
    return Lanes(lanes, join, width, "single", Halve()) if width > 1 else Lanes(lanes, join)


def row_team(count: int, dtype: str) -> Order:
    return team_order(free_lanes(count, 1, dtype, columns=False), pack_size(dtype))


def team_of_pieces(count: int, inner: int, dtype: str) -> Lanes | Runs:
    """A team for each piece of a sum, and another for the pieces, sized as zeroulp's own kernels size them."""
    columns, pieces = inner > 1, Pieces.of(Slices(1, count, inner), dtype)
    lanes = pieces.geometry.block[columns]
    within = Lanes(lanes) if columns else team_order(lanes, pack_size(dtype))
    if pieces.per_slice == 1:
        return within
    lanes = free_lanes(pieces.per_slice, inner, "float64", columns)
    return Runs(pieces.width, within, Lanes(lanes, within=Accumulator("float64")))


def of_exponentials(team: Lanes | Runs, count: int) -> Order:
    """The same team's sum of exp(x - max), which is online unless the row is short."""
    if isinstance(team, Runs):
        assert isinstance(team.within, Lanes)
        return Online(replace(team, within=of_exponentials(team.within, team.size)), "once")
    if count <= _TWO_PASS_TERMS:
        return Lanes(team.count, team.join)
    return Online(replace(team, pack=team.pack and Chain()))


def with_teams_resized(model: AnyModel, simpler: AnyModel, assignment: Assignment) -> Assignment:
    """An order that was the simpler call's first guess becomes this call's."""

    def first_guesses(each: AnyModel) -> dict[Choice, Order]:
        sites = ((choice, d.options) for choice, d in each.program(assignment, each.outputs).decisions.items())
        return {choice: next(each.guesses(choice, site)) for choice, site in sites if isinstance(site, SumSite)}

    if not any(choice.kind == "order" for choice in assignment):
        return assignment
    before = first_guesses(simpler)
    kept = (choice for choice in before if assignment.get(choice) == before[choice])
    after = first_guesses(model)
    return {**assignment, **{choice: after[choice] for choice in kept if choice in after}}
