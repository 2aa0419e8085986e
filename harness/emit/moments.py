"""Sums that carry more than one number: Welford's moments, and exponentials beside their maximum."""

from collections.abc import Callable

from harness.arithmetic.orders import Chain, Halve, Lanes, Pairs, Tiles
from harness.arithmetic.rescaling import Online
from harness.arithmetic.welford import Welford, WelfordInLanes
from harness.emit.lanes import each_term, lane_loops
from harness.emit.source import OWN_NAME, Missing, Source
from harness.emit.teams import Team
from harness.emit.terms import Adder, Terms, called

_LOWEST = {"float": "-0x1.fffffep+127f", "double": "-0x1.fffffffffffffp+1023"}


def _plus_product(a: str, b: str, c: str, fused: bool) -> str:
    return f"fused({b}, {c}, {a})" if fused else f"add({a}, mul({b}, {c}))"


def _merging(team: Team, kind: str, body: str) -> str:
    return team.source.declare("merged", f"__device__ inline {kind} {OWN_NAME}({kind} a, {kind} b) {{\n{body}\n}}")


def moments_type(source: Source, real: str) -> str:
    return source.declare("Moments", f"struct {OWN_NAME} {{ {real} count, mean, squares; }};")


def _torch_lane(team: Team, update: Welford, terms: Terms) -> str:
    """The function `of_lane`."""
    real, lanes, vector = terms.adder.type, update.lanes, update.vector
    kind = moments_type(team.source, real)
    merged = _merging(
        team,
        kind,
        f"""if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
        const {real} count = add(a.count, b.count), gap = sub(b.mean, a.mean), step = mul(divide(b.count, count), gap);
        return {{count, add(a.mean, step), fused(mul(gap, a.count), step, add(a.squares, b.squares))}};""",
    )
    return f"""const Index vectors = n / {vector}, chunks = (vectors + 15) / 16;
        int depth = 1;
        while (chunks > Index(1) << depth) ++depth;
        const auto of_lane = [&](int lane) {{
        {kind} levels[24] = {{}};  // chunks merge like the carries of a binary counter
        for (Index chunk = 0; chunk < chunks; ++chunk) {{
        for (int place = lane; place < {vector}; place += {lanes}) {{
        {kind} own = {{}};
        for (Index v = 16 * chunk; v < least(16 * chunk + 16, vectors); ++v) {{
        const {real} value = term(v * {vector} + place), gap = sub(value, own.mean);
        own.count = add(own.count, {real}(1));
        own.mean = fused(divide({real}(1), own.count), gap, own.mean);
        own.squares = fused(gap, sub(value, own.mean), own.squares);
        }}
        levels[0] = {merged}(levels[0], own);
        }}
        for (int level = 1; level < depth && (chunk + 1) % (Index(1) << level) == 0; ++level) {{
        levels[level] = {merged}(levels[level], levels[level - 1]);
        levels[level - 1] = {{}};
        }}
        }}
        for (int level = 1; level < depth; ++level) levels[0] = {merged}(levels[0], levels[level]);
        return levels[0];
        }};"""


def _step(real: str, value: str, by_reciprocal: bool, fused: bool) -> str:
    mean = "add(moments.mean, divide(gap, moments.count))"
    if by_reciprocal:
        mean = _plus_product("moments.mean", "gap", f"divide({real}(1), moments.count)", fused)
    return f"""const {real} value = {value}, gap = sub(value, moments.mean);
        moments.count = add(moments.count, {real}(1));
        moments.mean = {mean};
        moments.squares = {_plus_product("moments.squares", "gap", "sub(value, moments.mean)", fused)};"""


def _like_torch(team: Team, update: Welford, terms: Terms) -> str:
    real, lanes = terms.adder.type, update.lanes
    kind, first = moments_type(team.source, real), f"n - n % {update.vector}" if lanes else "0"
    singly = f"""{kind} moments = {{}};
        for (Index i = {first}; i < n; ++i) {{
        {_step(real, "term(i)", False, update.fused)}
        }}"""
    if not lanes:
        return f"{singly}\nreturn moments;"
    staging, own, fence = "", "of_lane(lane)", ""
    if team.threads > 1:
        own, fence = "of_lanes[lane]", "__syncthreads();"
        staging = f"""__shared__ {kind} of_lanes[{lanes}];
            if (threadIdx.x < {lanes}) of_lanes[threadIdx.x] = of_lane(threadIdx.x);
            {fence}"""
    return f"""{_torch_lane(team, update, terms)}
        {staging}
        {singly}
        for (int lane = 0; vectors && lane < {lanes}; ++lane) {{
        const {kind} own = {own};
        const {real} count = add(moments.count, own.count), share = divide(own.count, count);
        const {real} gap = sub(own.mean, moments.mean), spread = mul(mul(gap, gap), share);
        const {real} squares = add(moments.squares, fused(spread, moments.count, own.squares));
        moments = {{count, fused(share, gap, moments.mean), squares}};
        }}
        {fence}
        return moments;"""


def _in_lanes(team: Team, update: WelfordInLanes, terms: Terms) -> str:
    real, lanes, fused = terms.adder.type, update.order, update.fused
    assert isinstance(lanes, Lanes)
    kind = moments_type(team.source, real)
    shares = [
        f"mul({n}, divide({real}(1), whole))" if update.by_reciprocal else f"divide({n}, whole)"
        for n in ("a.count", "b.count")
    ]
    if update.weighted:
        share = f"first = {shares[0]}, second = {shares[1]}"
        mean = _plus_product("mul(first, a.mean)", "second", "b.mean", fused)
        squares = _plus_product("add(a.squares, b.squares)", "mul(mul(gap, gap), b.count)", "first", fused)
    else:
        share, mean = "second = divide(b.count, whole)", _plus_product("a.mean", "gap", "second", fused)
        squares = f"add(a.squares, {_plus_product('b.squares', 'mul(mul(gap, gap), a.count)', 'second', fused)})"
    merge = f"""const {real} count = add(a.count, b.count), whole = larger(count, {real}(1)), gap = sub(b.mean, a.mean);
        const {real} {share};
        return {{count, {mean}, {squares}}};"""
    adder = Adder(kind, _merging(team, kind, merge), f"{kind}{{}}", "moments", "Merges")
    loops = lane_loops(
        lanes, each_term(lambda i, _: _step(real, f"term({i})", update.by_reciprocal, fused)), terms.loads_vectors
    )
    return team.of_lanes(lanes, adder.start, loops, terms._replace(adder=adder))


def welford(team: Team, update: Welford | WelfordInLanes, terms: Terms) -> str:
    """A call that gives a struct with `mean` and `squares`."""
    own = terms.inside()
    body = _like_torch(team, update, own) if isinstance(update, Welford) else _in_lanes(team, update, own)
    words = f"The mean and the sum of squared deviations by Welford's update, {update.words}."
    return called(team.source, "welford", words, terms, body, moments_type(team.source, terms.adder.type))


class _Rescaling:
    def __init__(self, team: Team, online: Online, exp: Callable[[str], str], terms: Terms) -> None:
        self.team, self.online, self.exp, self.terms, self.real = team, online, exp, terms, terms.adder.type
        self.lowest = _LOWEST[self.real]
        self.maxima = Adder(self.real, "larger", self.lowest, "maximum")

    def _rescaled(self, value: str) -> str:
        """Adds a value that is relative to `top`."""
        scale = self.exp("sub(maximum, top)")
        return f"sum = {_plus_product(value, 'sum', scale, self.online.fused)};\nmaximum = top;"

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

    def _pairs(self, is_chain: bool) -> Adder:
        real, how = self.real, self.online.fused_merge
        kind = self.team.source.declare("Scaled", f"struct {OWN_NAME} {{ {real} maximum, sum; }};")
        first, second = "fused(a.sum, of_a, mul(b.sum, of_b))", "fused(b.sum, of_b, mul(a.sum, of_a))"
        ways = {"first": first, "second": second, "smaller": f"of_a < of_b ? {first} : {second}"}
        how = ("first" if self.online.fused else "") if is_chain else how
        body = f"""const {real} top = larger(a.maximum, b.maximum);
            const {real} of_a = {self.exp("sub(a.maximum, top)")}, of_b = {self.exp("sub(b.maximum, top)")};
            return {{top, {ways.get(how, "add(mul(a.sum, of_a), mul(b.sum, of_b))")}}};"""
        return Adder(kind, _merging(self.team, kind, body), f"{kind}{{{self.lowest}, 0}}", "scaled", "Merges")

    def in_lanes(self, lanes: Lanes, outer: Terms, words: str) -> str:
        real, team, terms = self.real, self.team, self.terms
        if self.online.merge != "local":
            overall = team.in_any_order(terms._replace(adder=self.maxima))
            loops = f"{self.maxima.start}\n{self._lane(lanes)}\nsum = mul(sum, {self.exp('sub(maximum, overall)')});"
            body = f"const {real} overall = {overall};\n{team.of_lanes(lanes, terms.adder.start, loops, terms)}"
            return called(team.source, "online_sum", words, outer, body)
        levels = (lanes.across.within, lanes.across.across) if isinstance(lanes.across, Tiles) else (lanes.across,)
        if not set(levels) <= {Halve(), Pairs()} and set(levels) != {Chain()} and self.online.fused:
            raise Missing(f"no loops are known that add {self.online.words}")
        adder = self._pairs(set(levels) == {Chain()})
        loops = f"{terms.adder.start}\n{self.maxima.start}\n{self._lane(lanes)}\nscaled = {{maximum, sum}};"
        body = team.of_lanes(lanes, adder.start, loops, terms._replace(adder=adder))
        return called(team.source, "online_sum", words, outer, body, adder.type) + ".sum"

    def in_tiles(self, tiles: Tiles, outer: Terms, words: str) -> str:
        real, team, size = self.real, self.team, tiles.size
        if self.online.merge != "running" or isinstance(tiles.within, Online):
            raise Missing(f"no loops are known that add {self.online.words}")
        logits = self.terms.some("size", size, "first + j")._replace(adder=self.maxima)
        terms = self.terms.of("size", size, self.exp("sub(term(first + j), top)"))
        body = f"""{terms.adder.start}
            {self.maxima.start}
            for (Index first = 0; first < n; first += {size}) {{
            const Index size = least({size}, n - first);
            const {real} top = larger(maximum, {team.in_any_order(logits)});
            const {real} of_tile = {team.sum(tiles.within, terms)};
            {self._rescaled("of_tile")}
            }}
            return sum;"""
        return called(team.source, "online_sum", words, outer, body)


def online_sum(team: Team, online: Online, exp: Callable[[str], str], terms: Terms) -> str:
    """A call that gives the sum of exp(term - max)."""
    writer, words = _Rescaling(team, online, exp, terms.inside()), f"Adds exp(x - max) {online.words}."
    if isinstance(online.order, Lanes):
        return writer.in_lanes(online.order, terms, words)
    return writer.in_tiles(online.order, terms, words)
