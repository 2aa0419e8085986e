"""Each order as the work of one block. Every thread calls these functions, and every thread gets the result."""

from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.orders import (
    Accumulator,
    ByRow,
    Chain,
    Halve,
    Kept,
    Lanes,
    Leftover,
    Order,
    Pairs,
    Reversed,
    Tiles,
)
from harness.arithmetic.rescaling import OfLogs, Online
from harness.devices.base import MAX_THREADS
from harness.emit.lanes import loop
from harness.emit.serial import Serial, name_of, tiles, vector_term
from harness.emit.source import OWN_NAME, Source
from harness.emit.terms import Adder, Terms, at_most, called, power_of_two

WARP = 32
MOST_SHARED = 2048  # values in one array


def threads_for(order: Order, count: int, is_strided: bool = False) -> int:
    """How many an order can keep busy."""
    match order:
        case Lanes():
            return order.count if order.count <= MAX_THREADS else threads_for(order.across, order.count)
        case Tiles():
            return max(threads_for(order.within, order.size), min(-(-count // order.size), 256))
        case Halve() | Pairs():
            return count if count <= MAX_THREADS else 1
        case TorchSum():
            return 1 if is_strided else 4 * order.lanes
        case Leftover():
            return threads_for(order.body, count, is_strided)
        case Reversed() | Accumulator() | Kept() | Online() | OfLogs():
            return threads_for(order.order, count, is_strided)
        case ByRow():
            return max(threads_for(each, count, is_strided) for each in order.orders)
    return 1


class Team:
    """`threads` is 1, or a power of two from a warp up."""

    def __init__(self, source: Source, threads: int) -> None:
        self.source, self.threads, self.serial = source, threads, Serial(source)

    def sum(self, order: Order, terms: Terms) -> str:
        """A call."""
        if self.threads == 1:
            return self.serial.sum(order, terms)
        if threads_for(order, terms.most, terms.is_strided) == 1:
            return self.by_one_thread(self.serial.sum(order, terms), terms.adder)
        words = f"{terms.adder.verb} {order.words}."
        return called(self.source, name_of(order, terms), words, terms, self._body(order, terms.inside()))

    def in_any_order(self, terms: Terms) -> str:
        """A call, for what does not round."""
        adder, own = terms.adder, terms.inside()
        first, step = ("0", "++i") if self.threads == 1 else ("threadIdx.x", f"i += {self.threads}")
        across = Halve() if self.threads == WARP else Tiles(WARP, Halve(), Halve())
        end = f"return {adder.noun};" if self.threads == 1 else self.joined(across, self.threads, own)
        body = f"{adder.start}\nfor (Index i = {first}; i < n; {step}) {adder.take('term(i)')}\n{end}"
        return called(self.source, f"{adder.noun}_of", "", terms, body)

    def by_one_thread(self, value: str, adder: Adder) -> str:
        return value if self.threads == 1 else self._shared_out(f"threadIdx.x == 0 ? {value} : {adder.zero}", adder)

    def _shared_out(self, value: str, adder: Adder) -> str:
        """The first thread's value, in every thread."""
        if self.threads == WARP and adder.is_number:
            return f"__shfl_sync(~0u, {value}, 0)"
        text = f"""__device__ inline {adder.type} {OWN_NAME}({adder.type} value) {{
            __shared__ {adder.type} first;
            if (threadIdx.x == 0) first = value;
            __syncthreads();
            value = first;
            __syncthreads();  // or the next call could overwrite it first
            return value;
            }}"""
        return f"{self.source.declare('of_first_thread', text)}({value})"

    def _body(self, order: Order, terms: Terms) -> str:
        match order:
            case Lanes():
                return self.of_lanes(order, *self.serial.lane_sum(order, terms), terms)
            case Tiles():
                return self._tiles(order, terms)
            case Halve() | Pairs() if terms.most <= self.threads:
                kind, _, zero, noun, _ = terms.adder
                start = f"{kind} {noun} = threadIdx.x < n ? term(threadIdx.x) : {zero};{at_most(terms.most)}"
                return f"{start}\n{self.joined(order, terms.most, terms)}"
            case TorchSum() if 4 * order.lanes <= self.threads:
                return self._torch_sum(order, terms)
            case Leftover() | Reversed() | Accumulator():
                return self.serial.around(order, terms, self.sum)
            case ByRow():  # a block has one row, so all its threads take the same branch
                return self.serial.by_row(order, terms, self.sum)
        return f"return {self.by_one_thread(self.serial.sum(order, terms), terms.adder)};"

    def of_lanes(self, lanes: Lanes, start: str, loops: str, terms: Terms) -> str:
        """The body of a function, from the statements of one lane."""
        if lanes.count > self.threads or self.threads == 1:
            total = self.sum(lanes.across, terms.of(lanes.count, lanes.count, "of_lane(j)"))
            return f"{self.serial.each_lane(start, loops, terms.adder.noun)}\nreturn {total};"
        if lanes.count < self.threads:
            loops = f"if (lane < {lanes.count}) {{\n{loops}\n}}"
        return f"const int lane = threadIdx.x;\n{start}\n{loops}\n{self.joined(lanes.across, lanes.count, terms)}"

    def joined(self, across: Order, count: int, terms: Terms) -> str:
        """The end of a body, in which the first `count` threads hold a term each, and the others zero."""
        return f"{self._join(across, count, terms)}\nreturn {self._shared_out(terms.adder.noun, terms.adder)};"

    def _join(self, across: Order, count: int, terms: Terms) -> str:
        """Leaves the result with the first thread."""
        adder, size = terms.adder, power_of_two(count)
        kind, add, noun = adder.type, adder.add, adder.noun
        if count == 1:
            return ""
        if adder.is_number and across in (Halve(), Pairs()) and count <= WARP:
            gaps = f"{size // 2}; gap > 0; gap /= 2" if across == Halve() else f"1; gap < {size}; gap *= 2"
            return f"for (int gap = {gaps}) {adder.take(f'__shfl_down_sync(~0u, {noun}, gap)')}"
        if adder.is_number and isinstance(across, Tiles) and _is_by_warps(across):
            warps = -(-count // WARP)
            return f"""{self._join(across.within, WARP, terms)}
                __shared__ {kind} of_warp[{self.threads // WARP}];
                if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = {noun};
                __syncthreads();
                if (threadIdx.x < 32) {{
                {self._across_warps(across.across, warps, terms)}
                }}"""
        staging = f"""__shared__ {kind} partial[{size}];
            {f"if (threadIdx.x < {size}) " if size < self.threads else ""}partial[threadIdx.x] = {noun};
            __syncthreads();"""
        if across == Halve():
            return f"""{staging}
                for (int gap = {size // 2}; gap > 0; gap /= 2) {{
                if (threadIdx.x < gap) partial[threadIdx.x] = {noun} = {add}({noun}, partial[threadIdx.x + gap]);
                __syncthreads();
                }}"""
        total = self.serial.sum(across, terms.of(count, count, "partial[j]"))
        return f"{staging}\nif (threadIdx.x == 0) {noun} = {total};\n{self._fence(adder)}"

    def _across_warps(self, across: Order, warps: int, terms: Terms) -> str:
        noun, zero = terms.adder.noun, terms.adder.zero
        if across in (Halve(), Pairs()):
            own = "of_warp[threadIdx.x]" if warps == WARP else f"threadIdx.x < {warps} ? of_warp[threadIdx.x] : {zero}"
            return f"{noun} = {own};\n{self._join(across, warps, terms)}"
        total = self.serial.sum(across, terms.of(warps, warps, "of_warp[j]"))
        return f"if (threadIdx.x == 0) {noun} = {total};\n{self._fence(terms.adder)}"

    def _fence(self, adder: Adder) -> str:
        """After the first thread has read shared memory. A shuffle orders no accesses, and a barrier does."""
        return "__syncwarp();" if self.threads == WARP and adder.is_number else ""

    def _tiles(self, order: Tiles, terms: Terms) -> str:
        adder, sums = terms.adder, tiles(order, terms, "of_tiles[j]")
        if sums.most > MOST_SHARED:
            of_tile = self.serial.tile_sum(order, terms, self.serial.sum)
            return f"{of_tile}\nreturn {self.sum(order.across, tiles(order, terms))};"
        if threads_for(order.within, order.size) > sums.most:  # the whole block takes each tile
            of_tile = self.serial.tile_sum(order, terms, self.sum)
            loop = f"""for (Index tile = 0; tile < {sums.count}; ++tile) {{
                const {adder.type} own = of_tile(tile);
                if (threadIdx.x == 0) of_tiles[tile] = own;
                }}"""
        else:
            of_tile = self.serial.tile_sum(order, terms, self.serial.sum)
            steps = f"tile = threadIdx.x; tile < {sums.count}; tile += {self.threads}"
            loop = f"for (Index {steps}) of_tiles[tile] = of_tile(tile);"
        return f"""{of_tile}
            __shared__ {adder.type} of_tiles[{power_of_two(sums.most)}];{at_most(sums.most, order.size)}
            {loop}
            __syncthreads();
            const {adder.type} total = {self.sum(order.across, sums)};
            __syncthreads();
            return total;"""

    def _torch_sum(self, order: TorchSum, terms: Terms) -> str:
        adder, lanes, loaded = terms.adder, order.lanes, order.lanes * (1 + order.halves)
        own = terms.of("vectors / 4", terms.most, vector_term(order, terms, "(4 * j + k)", "lane"))
        last_vectors = f"own = {adder.add}(own, {vector_term(order, terms, 'v', 'lane')});"
        fill = f"""const int k = threadIdx.x / {lanes}, lane = threadIdx.x % {lanes};
            {adder.type} own = {self.serial.cascade(own)};
            for (Index v = vectors - vectors % 4; k == 0 && v < vectors; ++v) {last_vectors}
            partial[k][lane] = own;"""
        return f"""{self.serial.short_torch_sum(order, terms)}
            const Index vectors = n / {loaded};
            __shared__ {adder.type} partial[4][{lanes}];  // four registers take the vectors in turn
            {fill if self.threads == 4 * lanes else loop(f"if (threadIdx.x < {4 * lanes})", fill)}
            __syncthreads();
            {adder.start}
            if (threadIdx.x == 0) {{
            for (Index i = vectors * {loaded}; i < n; ++i) {adder.take("term(i)")}
            for (int lane = 0; lane < {lanes}; ++lane) {{
            {adder.take(self.serial.sum(Chain(), terms.of(4, 4, "partial[j][lane]")))}
            }}
            }}
            {self._fence(adder)}
            return {self._shared_out("sum", adder)};"""


def _is_by_warps(order: Tiles) -> bool:
    return order.size == WARP and order.within in (Halve(), Pairs()) and not order.centred
