"""Welford's mean and sum of squared deviations, which are merged as one value."""

from harness.arithmetic.orders import Lanes
from harness.arithmetic.welford import Welford, WelfordInLanes
from harness.emit.lanes import each_term, lane_loops
from harness.emit.source import OWN_NAME, Source
from harness.emit.teams import Team
from harness.emit.terms import Adder, Terms, called


def plus_product(a: str, b: str, c: str, fused: bool) -> str:
    return f"fused({b}, {c}, {a})" if fused else f"add({a}, mul({b}, {c}))"


def merging(team: Team, kind: str, body: str) -> str:
    return team.source.declare("merged", f"__device__ inline {kind} {OWN_NAME}({kind} a, {kind} b) {{\n{body}\n}}")


def moments_type(source: Source, real: str) -> str:
    return source.declare("Moments", f"struct {OWN_NAME} {{ {real} count, mean, squares; }};")


def _torch_lane(team: Team, update: Welford, terms: Terms) -> str:
    """The function `of_lane`."""
    real, lanes, vector = terms.adder.type, update.lanes, update.vector
    kind = moments_type(team.source, real)
    merged = merging(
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
        mean = plus_product("moments.mean", "gap", f"divide({real}(1), moments.count)", fused)
    return f"""const {real} value = {value}, gap = sub(value, moments.mean);
        moments.count = add(moments.count, {real}(1));
        moments.mean = {mean};
        moments.squares = {plus_product("moments.squares", "gap", "sub(value, moments.mean)", fused)};"""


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
        mean = plus_product("mul(first, a.mean)", "second", "b.mean", fused)
        squares = plus_product("add(a.squares, b.squares)", "mul(mul(gap, gap), b.count)", "first", fused)
    else:
        share, mean = "second = divide(b.count, whole)", plus_product("a.mean", "gap", "second", fused)
        squares = f"add(a.squares, {plus_product('b.squares', 'mul(mul(gap, gap), a.count)', 'second', fused)})"
    merge = f"""const {real} count = add(a.count, b.count), whole = larger(count, {real}(1)), gap = sub(b.mean, a.mean);
        const {real} {share};
        return {{count, {mean}, {squares}}};"""
    adder = Adder(kind, merging(team, kind, merge), f"{kind}{{}}", "moments", "Merges")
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
