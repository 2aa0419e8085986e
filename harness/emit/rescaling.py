"""Sums of exponentials that carry a maximum of their own: online ones, and the logsumexps of tiles."""

from collections.abc import Callable
from typing import TypeAlias

from harness.arithmetic.orders import Chain, Lanes, Order, Tiles
from harness.arithmetic.rescaling import OfLogs, Online
from harness.emit.lanes import each_term, lane_loops
from harness.emit.moments import merging, plus_product
from harness.emit.serial import tiles as tile_sums
from harness.emit.source import OWN_NAME, Missing
from harness.emit.teams import MOST_SHARED, Team
from harness.emit.terms import Adder, Terms, at_most, called, power_of_two

Form: TypeAlias = Callable[[str], str]  # the expression that applies a function

_LOWEST = {"float": "-0x1.fffffep+127f", "double": "-0x1.fffffffffffffp+1023"}


def _maxima(real: str) -> Adder:
    """They start at the lowest number, because -inf - -inf would spoil a masked stretch."""
    return Adder(real, "larger", _LOWEST[real], "maximum")


def _over_tiles(team: Team, tiles: Tiles, terms: Terms, kind: str, of_tile: str, at_the_end: str) -> str:
    """The body of a function. The whole team takes each tile, and leaves `own` for it in `of_tiles`. Every thread
    then works out `total` from those by itself."""
    count, is_shared = -(-terms.most // tiles.size), team.threads > 1
    if count > MOST_SHARED:
        raise Missing(f"no loops are known that rescale more than {MOST_SHARED:,} tiles")
    barrier = "__syncthreads();" if is_shared else ""
    return f"""{"__shared__ " if is_shared else ""}{kind} of_tiles[{power_of_two(count)}];{at_most(count, tiles.size)}
        for (Index first = 0; first < n; first += {tiles.size}) {{
        const Index size = least({tiles.size}, n - first);
        {of_tile}
        {"if (threadIdx.x == 0) " if is_shared else ""}of_tiles[first / {tiles.size}] = own;
        }}
        {barrier}
        {at_the_end}
        {barrier}
        return total;"""


class _Rescaling:
    def __init__(self, team: Team, online: Online, exp: Form, terms: Terms) -> None:
        self.team, self.online, self.exp, self.terms, self.real = team, online, exp, terms, terms.adder.type
        self.maxima = _maxima(self.real)

    def _rescaled(self, value: str) -> str:
        """Adds a value that is relative to `top`."""
        scale = self.exp("sub(maximum, top)")
        return f"sum = {plus_product(value, 'sum', scale, self.online.fused)};\nmaximum = top;"

    def _lane(self, lanes: Lanes) -> str:
        """Statements that leave a lane's `sum` and `maximum`."""
        real, online, exp = self.real, self.online, self.exp

        def deal(first: str, size: int, exists: str) -> str:
            tops = each_term(lambda i, _: f"top = larger(top, term({i}));")(first, size, exists)
            if lanes.pack:
                term, there = exp(f"sub(term({first} + j), top)"), exists.format(f"{first} + j")
                vector = self.terms.of(size, size, f"{there} ? {term} : {real}(0)" if there else term)
                return f"{real} top = maximum;\n{tops}\n{self._rescaled(self.team.serial.sum(lanes.pack, vector))}"
            adding = each_term(lambda i, _: self._rescaled(exp(f"sub(term({i}), top)")))(first, size, exists)
            return f"{real} top = maximum;\n{tops}\n{adding}"

        def singly(i: str, _: str) -> str:
            return f"const {real} top = larger(maximum, term({i}));\n{self._rescaled(exp(f'sub(term({i}), top)'))}"

        loops = lane_loops(
            lanes, deal if lanes.pack or online.by_vector else each_term(singly), self.terms.loads_vectors
        )
        if online.two_passes:
            first_pass = lane_loops(lanes, each_term(lambda i, _: self.maxima.take(f"term({i})")))
            return f"{{\n{first_pass}\n}}\n{loops}"
        return loops

    def _pair(self) -> str:
        return self.team.source.declare("Scaled", f"struct {OWN_NAME} {{ {self.real} maximum, sum; }};")

    def _pairs(self, across: Order) -> Adder:
        levels = {across.within, across.across} if isinstance(across, Tiles) else {across}
        is_chain = levels == {Chain()}
        if Chain() in levels and not is_chain and (self.online.fused or self.online.fused_merge):
            raise Missing(f"no loops are known that add {self.online.words}")
        real, how, kind = self.real, self.online.fused_merge, self._pair()
        first, second = "fused(a.sum, of_a, mul(b.sum, of_b))", "fused(b.sum, of_b, mul(a.sum, of_a))"
        ways = {"first": first, "second": second, "smaller": f"of_a < of_b ? {first} : {second}"}
        how = ("first" if self.online.fused else "") if is_chain else how
        body = f"""const {real} top = larger(a.maximum, b.maximum);
            const {real} of_a = {self.exp("sub(a.maximum, top)")}, of_b = {self.exp("sub(b.maximum, top)")};
            return {{top, {ways.get(how, "add(mul(a.sum, of_a), mul(b.sum, of_b))")}}};"""
        return Adder(kind, merging(self.team, kind, body), f"{kind}{{{self.maxima.zero}, 0}}", "scaled", "Merges")

    def in_lanes(self, lanes: Lanes, outer: Terms, words: str) -> str:
        real, team, terms = self.real, self.team, self.terms
        if self.online.merge != "local":
            overall = team.in_any_order(terms._replace(adder=self.maxima))
            loops = f"{self.maxima.start}\n{self._lane(lanes)}\nsum = mul(sum, {self.exp('sub(maximum, overall)')});"
            body = f"const {real} overall = {overall};\n{team.of_lanes(lanes, terms.adder.start, loops, terms)}"
            return called(team.source, "online_sum", words, outer, body)
        adder = self._pairs(lanes.across)
        loops = f"{terms.adder.start}\n{self.maxima.start}\n{self._lane(lanes)}\nscaled = {{maximum, sum}};"
        body = team.of_lanes(lanes, adder.start, loops, terms._replace(adder=adder))
        return called(team.source, "online_sum", words, outer, body, adder.type) + ".sum"

    def _tile(self, tiles: Tiles) -> tuple[str, str]:
        """The calls that give the maximum of the tile at `first`, and its sum relative to `top`."""
        team, logits = self.team, self.terms.some("size", tiles.size, "first + j")
        maximum = team.in_any_order(logits._replace(adder=self.maxima))
        if isinstance(tiles.within, Online):
            return maximum, online_sum(team, tiles.within, self.exp, logits)
        return maximum, team.sum(tiles.within, logits.of("size", tiles.size, self.exp("sub(term(first + j), top)")))

    def in_tiles(self, tiles: Tiles, outer: Terms, words: str) -> str:
        real, serial, kind, (maximum, total) = self.real, self.team.serial, self._pair(), self._tile(tiles)
        if self.online.merge == "local":
            pairs = tile_sums(tiles, self.terms, "of_tiles[j]")._replace(adder=self._pairs(tiles.across))
            end = f"const {real} total = {serial.sum(tiles.across, pairs)}.sum;"
        else:
            tops = tile_sums(tiles, self.terms, "of_tiles[j].maximum")._replace(adder=self.maxima)
            scaled = f"mul(of_tiles[j].sum, {self.exp('sub(of_tiles[j].maximum, overall)')})"
            end = f"""const {real} overall = {Team(self.team.source, 1).in_any_order(tops)};
                const {real} total = {serial.sum(tiles.across, tile_sums(tiles, self.terms, scaled))};"""
        of_tile = f"const {real} top = {maximum};\nconst {kind} own = {{top, {total}}};"
        body = _over_tiles(self.team, tiles, self.terms, kind, of_tile, end)
        return called(self.team.source, "online_sum", words, outer, body)

    def tile_after_tile(self, tiles: Tiles, outer: Terms, words: str) -> str:
        if isinstance(tiles.within, Online):
            raise Missing(f"no loops are known that add {self.online.words}")
        real, team, size, terms, (maximum, total) = self.real, self.team, tiles.size, self.terms, self._tile(tiles)
        body = f"""{terms.adder.start}
            {self.maxima.start}
            for (Index first = 0; first < n; first += {size}) {{
            const Index size = least({size}, n - first);
            const {real} top = larger(maximum, {maximum});
            const {real} of_tile = {total};
            {self._rescaled("of_tile")}
            }}
            return sum;"""
        return called(team.source, "online_sum", words, outer, body)


def online_sum(team: Team, online: Online, exp: Form, terms: Terms) -> str:
    """A call that gives the sum of exp(term - max)."""
    writer, words = _Rescaling(team, online, exp, terms.inside()), f"Adds exp(x - max) {online.words}."
    if isinstance(online.order, Lanes):
        return writer.in_lanes(online.order, terms, words)
    if online.merge == "running":
        return writer.tile_after_tile(online.order, terms, words)
    return writer.in_tiles(online.order, terms, words)


def _logsumexp(team: Team, order: Order, exp: Form, log: Form, terms: Terms) -> str:
    """A call."""
    own, real = terms.inside(), terms.adder.type
    body = f"""const {real} top = {team.in_any_order(own._replace(adder=_maxima(real)))};
        const {real} sum = {team.sum(order, own.of("n", own.most, exp("sub(term(j), top)")))};
        return add({log("sum")}, top);"""
    return called(team.source, "logsumexp_of", "", terms, body)


def logsumexp_of_tiles(team: Team, order: OfLogs, exp: Form, log: Form, terms: Terms) -> str:
    """A call."""
    if order.by_logaddexp:
        raise Missing("it uses torch.logaddexp, which has no CUDA form")
    tiles, own, real = order.order, terms.inside(), terms.adder.type
    logits = own.some("size", tiles.size, "first + j")
    if order.padded:
        logits = own.of(tiles.size, tiles.size, f"j < size ? term(first + j) : {real}(-infinity())")
    of_tile = f"const {real} own = {_logsumexp(team, tiles.within, exp, log, logits)};"
    total = _logsumexp(Team(team.source, 1), tiles.across, exp, log, tile_sums(tiles, own, "of_tiles[j]"))
    body = _over_tiles(team, tiles, own, real, of_tile, f"const {real} total = {total};")
    return called(team.source, "logsumexp_of_tiles", f"Adds exponentials {order.words}.", terms, body)
