"""Each order as the loops of one thread. teams.py shares the outer loops among a block's threads."""

import re
import textwrap
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeAlias

from harness.arithmetic.library_orders import NllCascade, TorchSum
from harness.arithmetic.orders import (
    Accumulator,
    ByRow,
    Chain,
    Compensated,
    Halve,
    Lanes,
    Leftover,
    Order,
    Pairs,
    Parts,
    Reversed,
    Tiles,
)
from harness.arithmetic.trees import Nested, Tree, tree_of
from harness.emit.lanes import each_term, lane_loops
from harness.emit.source import OWN_NAME, Missing, Source, comment
from harness.emit.terms import Terms, adder_in, at_most, called, power_of_two

Summing: TypeAlias = Callable[[Order, Terms], str]

_MOST_IN_AN_ARRAY = 32
_MOST_IN_A_TABLE = 1 << 16
_NAMES = {Chain: "in_turn", Halve: "by_halves", Pairs: "in_pairs", TorchSum: "like_torch", NllCascade: "like_nll_loss"}


def name_of(order: Order, terms: Terms) -> str:
    if isinstance(order, Lanes):
        how = f"in_{order.count}_lanes" if order.count > 1 else "in_turn"
        how += f"_by_{order.width}" if order.width > 1 else ""
    elif isinstance(order, TorchSum) and terms.is_strided:
        how = "of_column_like_torch"
    elif isinstance(order, Tiles):
        how = f"in_tiles_of_{order.size}"
    elif isinstance(order, Accumulator):
        how = f"in_{order.dtype}"
    else:
        how = _NAMES.get(type(order), re.sub(r"(?<!^)(?=[A-Z])", "_", type(order).__name__).lower())
    return f"{'dot' if terms.factor else terms.adder.noun}_{how}"


class Serial:
    """Its methods other than `sum` give the body of a function, which sees `Terms.inside`."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def sum(self, order: Order, terms: Terms) -> str:
        """A call."""
        words = f"{terms.adder.verb} {order.words}."
        return called(self.source, name_of(order, terms), words, terms, self._body(order, terms.inside()))

    def _body(self, order: Order, terms: Terms) -> str:
        match order:
            case Chain():
                return self._chain(terms)
            case Halve() | Pairs():
                return self._binary_tree(order, terms)
            case Lanes():
                return self._lanes(order, terms)
            case Tiles():
                return f"{self.tile_sum(order, terms, self.sum)}\nreturn {self.sum(order.across, tiles(order, terms))};"
            case Parts():
                return self._parts(order, terms)
            case Leftover() | Reversed() | Accumulator():
                return self.around(order, terms, self.sum)
            case ByRow():
                return self.by_row(order, terms, self.sum)
            case Compensated():
                return self._compensated(order, terms)
            case TorchSum():
                return self._torch_sum(order, terms)
            case NllCascade():
                return self._nll_cascade(terms)
        return self._by_table(order, terms)

    def _chain(self, terms: Terms) -> str:
        adder = terms.adder
        start, first = (adder.start, 0) if adder.is_number else (f"{adder.type} {adder.noun} = term(0);", 1)
        return f"{start}\nfor (Index i = {first}; i < n; ++i) {adder.take('term(i)')}\nreturn {adder.noun};"

    def _binary_tree(self, order: Order, terms: Terms) -> str:
        size, (kind, add, zero, noun, _) = power_of_two(terms.most), terms.adder
        if size <= _MOST_IN_AN_ARRAY:
            loops = f"for (int gap = {size // 2}; gap > 0; gap /= 2) {{\nfor (int i = 0; i < gap; ++i)"
            if order == Pairs():
                loops = f"for (int gap = 1; gap < {size}; gap *= 2) {{\nfor (int i = 0; i < {size}; i += 2 * gap)"
            return f"""{kind} partial[{size}];{at_most(size)}
                for (int i = 0; i < {size}; ++i) partial[i] = i < n ? term(i) : {zero};
                {loops} partial[i] = {add}(partial[i], partial[i + gap]);
                }}
                return partial[0];"""
        depth = size.bit_length() - 1
        leaf = "leaf" if order == Pairs() else f"__brev(leaf) >> {32 - depth}"
        return f"""{kind} waiting[{depth + 1}];  // the finished subtree of each height
            for (unsigned leaf = 0; leaf < {size}; ++leaf) {{{at_most(size)}
            const Index i = {leaf};
            {kind} {noun} = i < n ? term(i) : {zero};
            int height = 0;
            for (; leaf >> height & 1; ++height) {noun} = {add}(waiting[height], {noun});
            waiting[height] = {noun};
            }}
            return waiting[{depth}];"""

    def lane_sum(self, lanes: Lanes, terms: Terms) -> tuple[str, str]:
        """The declaration of a lane's sum, and the statements that fill it for the lane `lane`."""
        adder, within, width = terms.adder, lanes.within, lanes.width
        looped = partial(lane_loops, lanes, loads_vectors=terms.loads_vectors)
        if terms.factor:
            return adder.start, looped(each_term(lambda i, _: _product_step(lanes, terms, i)))
        if within == Chain() and not lanes.pack:
            return adder.start, looped(each_term(lambda i, _: adder.take(f"term({i})")))
        if within == Chain():

            def packed(first: str, size: int, exists: str) -> str:
                if size == 1 and not exists:
                    return adder.take(f"term({first})")
                vector = terms.some(size, size, f"{first} + j", exists.format(f"{first} + j"))
                return adder.take(self.sum(lanes.pack or Chain(), vector))

            return adder.start, looped(packed)
        if isinstance(within, Lanes) and within == Lanes(width, within.across) and not lanes.pack:
            loops = looped(each_term(lambda i, k: f"slots[{k}] = {adder.add}(slots[{k}], term({i}));"))
            total = self.sum(within.across, terms.of(width, width, "slots[j]"))
            return adder.start, f"{adder.type} slots[{width}] = {{}};\n{loops}\n{adder.noun} = {total};"
        if lanes.head or lanes.pack or (lanes.ends != "padded" and (width > 1 or lanes.ends != "single")):
            raise Missing(f"no loops are known that add {lanes.words}")
        size = lanes.count * width
        place = f"j * {size} + lane" if width == 1 else f"j / {width} * {size} + lane * {width} + j % {width}"
        count = f"(n + {size - 1}) / {size}" + (f" * {width}" if width > 1 else "")
        own = terms.some(count, -(-terms.most // size) * width, place, f"{place} < n")
        return adder.start, f"{adder.noun} = {self.sum(within, own)};"

    def each_lane(self, start: str, loops: str, noun: str) -> str:
        return f"const auto of_lane = [&](Index lane) {{\n{start}\n{loops}\nreturn {noun};\n}};"

    def _lanes(self, lanes: Lanes, terms: Terms) -> str:
        start, loops = self.lane_sum(lanes, terms)
        if lanes.count == 1:
            return f"const int lane = 0;\n{start}\n{loops}\nreturn {terms.adder.noun};"
        total = self.sum(lanes.across, terms.of(lanes.count, lanes.count, "of_lane(j)"))
        return f"{self.each_lane(start, loops, terms.adder.noun)}\nreturn {total};"

    def tile_sum(self, order: Tiles, terms: Terms, summing: Summing) -> str:
        size = order.size
        if order.centred:
            first = f"tile * {size} - ({size} - n % {size}) % {size} / 2"
            own = terms.some(size, size, "first + j", "first + j >= 0 && first + j < n")
        else:
            first, own = f"tile * {size}", terms.some(f"least({size}, n - first)", min(size, terms.most), "first + j")
        return f"""const auto of_tile = [&](Index tile) {{
            const Index first = {first};
            return {summing(order.within, own)};
            }};"""

    def _parts(self, order: Parts, terms: Terms) -> str:
        count = order.count
        own = terms.some(f"n / {count} + (part < n % {count})", -(-terms.most // count), "first + j")
        return f"""const auto of_part = [&](Index part) {{
            const Index first = part * (n / {count}) + least(part, n % {count});
            return {self.sum(order.within, own)};
            }};
            return {self.sum(order.across, terms.of(f"least(n, {count})", count, "of_part(j)"))};"""

    def around(self, order: Leftover | Reversed | Accumulator, terms: Terms, summing: Summing) -> str:
        """Of an order that leaves most of the work to another."""
        adder = terms.adder
        if isinstance(order, Reversed):
            return f"return {summing(order.order, terms.some('n', terms.most, 'n - 1 - j'))};"
        if isinstance(order, Accumulator) and terms.factor:
            if order.dtype not in ("float16", "bfloat16"):
                return f"return {summing(order.order, terms)};"
            step = f"sum = as_{order.dtype}(fused(term(i), factor(i), sum));"
            return f"{adder.start}\nfor (Index i = 0; i < n; ++i) {step}\nreturn sum;"
        if isinstance(order, Accumulator):
            own = adder_in(order.dtype)
            value = f"{own.type if own.add == 'add' else f'as_{order.dtype}'}(term(j))"
            converted = terms.of("n", terms.most, value)._replace(adder=own, kept=terms.kept)
            return f"return {adder.type}({summing(order.order, converted)});"
        body = summing(order.body, terms._replace(count="whole", kept=""))
        whole = f"const Index whole = n - n % {order.block};"
        if order.how == "apart":
            rest = self.sum(Chain(), terms.some("n - whole", order.block, "whole + j"))
            return f"{whole}\nreturn {adder.add}({body}, {rest});"
        step = "sum = fused(term(i), factor(i), sum);" if terms.factor else adder.take("term(i)")
        return f"{whole}\n{adder.type} sum = {body};\nfor (Index i = whole; i < n; ++i) {step}\nreturn sum;"

    def by_row(self, order: ByRow, terms: Terms, summing: Summing) -> str:
        table = self._table("kOrderOfRow", "Which order each row takes.", order.chosen)
        *others, last = (summing(each, terms) for each in order.orders)
        chosen = f"const int order = {table}[row % {len(order.chosen)}];"
        return "\n".join(
            [chosen, *(f"if (order == {n}) return {each};" for n, each in enumerate(others)), f"return {last};"]
        )

    def _table(self, name: str, words: str, numbers: Iterable[int]) -> str:
        rows = textwrap.fill(", ".join(map(str, numbers)), 116)
        return self.source.declare(name, f"{comment(words)}\n__device__ const int {OWN_NAME}[] = {{\n{rows}\n}};")

    def _compensated(self, order: Compensated, terms: Terms) -> str:
        kind = terms.adder.type
        if terms.adder.add != "add":
            raise Missing("no loops are known for a compensated sum in a half type")
        step = f"""const {kind} corrected = sub(term(i), lost), after = add(sum, corrected);
            lost = sub(sub(after, sum), corrected);"""
        if order.at_end:
            step = f"""const {kind} value = term(i), after = add(sum, value), taken = sub(after, sum);
                lost = add(lost, add(sub(sum, sub(after, taken)), sub(value, taken)));"""
        result = "add(sum, lost)" if order.at_end else "sum"
        return (
            f"{kind} sum = 0, lost = 0;\nfor (Index i = 0; i < n; ++i) {{\n{step}\nsum = after;\n}}\nreturn {result};"
        )

    def cascade(self, terms: Terms) -> str:
        """A call."""
        kind, add = terms.adder[:2]
        body = f"""int bits = 4;
            while (n > Index(1) << (4 * bits + 3)) ++bits;
            {kind} levels[4] = {{}};
            for (Index done = 1; done <= n; ++done) {{
            levels[0] = {add}(levels[0], term(done - 1));
            for (int level = 1; level < 4; ++level) {{
            if (done & ((Index(1) << level * bits) - 1)) break;
            levels[level] = {add}(levels[level], levels[level - 1]);
            levels[level - 1] = 0;
            }}
            }}
            return {add}({add}({add}(levels[0], levels[1]), levels[2]), levels[3]);"""
        words = "Adds runs of 16 terms, then runs of 16 of those, on four levels. A very long sum has longer runs."
        return called(self.source, "cascade", words, terms, body)

    def _four_cascades(self, terms: Terms) -> str:
        """A call."""
        own, take = terms.inside(), terms.adder.take
        quarter = self.cascade(own.some("n / 4", terms.most, "4 * j + k"))
        body = f"""const auto quarter = [&](int k) {{ return {quarter}; }};
            {own.adder.type} sum = quarter(0);
            for (Index i = n - n % 4; i < n; ++i) {take("term(i)")}
            for (int k = 1; k < 4; ++k) {take("quarter(k)")}
            return sum;"""
        return called(self.source, "four_cascades", "Deals the terms in turn to four cascades.", terms, body)

    def short_torch_sum(self, order: TorchSum, terms: Terms) -> str:
        return f"if (n < {order.lanes * (1 + order.halves)}) return {self._four_cascades(terms)};"

    def _torch_sum(self, order: TorchSum, terms: Terms) -> str:
        lanes, loaded, four = order.lanes, order.lanes * (1 + order.halves), self._four_cascades(terms)
        if terms.is_strided and order.side_by_side:
            return f"""const Index block = inner >= {loaded} ? {4 * lanes} : 4;  // columns that go side by side
                return row % inner < inner - inner % block ? {self.cascade(terms)} : {four};"""
        if terms.is_strided or terms.most < loaded:
            return f"return {four};"
        own = terms.of(f"n / {loaded}", terms.most, vector_term(order, terms, "j", "lane"))
        return f"""{self.short_torch_sum(order, terms)}
            {terms.adder.start}
            for (Index i = n - n % {loaded}; i < n; ++i) {terms.adder.take("term(i)")}
            for (int lane = 0; lane < {lanes}; ++lane) {{
            {terms.adder.take(self._four_cascades(own))}
            }}
            return sum;"""

    def _nll_cascade(self, terms: Terms) -> str:
        kind, add = terms.adder[:2]
        return f"""{kind} levels[8] = {{}};
            for (Index i = 0; i < n; ++i) {{
            {"if (!kept(i)) continue;" if terms.kept else ""}
            levels[0] = {add}(levels[0], term(i));
            for (int level = 0; level < 7 && (i >> 4 * level & 15) == 0; ++level) {{
            levels[level + 1] = {add}(levels[level + 1], levels[level]);
            levels[level] = 0;
            }}
            }}
            {terms.adder.start}
            for (int level = 0; level < 8; ++level) {terms.adder.take("levels[level]")}
            return sum;"""

    def _by_table(self, order: Order, terms: Terms) -> str:
        """It holds for one count only, and for an order that is the same in every row."""
        tree = order if isinstance(order, Tree) else None
        if tree is None and terms.most <= _MOST_IN_A_TABLE:
            tree = tree_of(order, terms.most)
        if tree is None or tree.count != terms.most:
            raise Missing(f"no loops are known that add {order.words}")
        steps, depth = _postfix(tree.nested())
        words = f"A tree of {tree.count} terms. A number puts that term on a stack, and -1 adds the top two."
        table = self._table("kTree", words, steps)
        return f"""{terms.adder.type} stack[{depth}];
            int size = 0;
            for (const int step : {table}) {{
            if (step >= 0) {{
            stack[size++] = step < n ? term(step) : {terms.adder.zero};
            }} else {{
            --size;
            stack[size - 1] = {terms.adder.add}(stack[size - 1], stack[size]);
            }}
            }}
            return stack[0];"""


def _postfix(tree: Nested) -> tuple[list[int], int]:
    """The steps, and the depth of the stack that they need."""
    if isinstance(tree, int):
        return [tree], 1
    first, *others = map(_postfix, tree)
    steps = [*first[0], *(step for own, _ in others for step in (*own, -1))]
    return steps, max(first[1], *(1 + depth for _, depth in others))


def _product_step(lanes: Lanes, terms: Terms, i: str) -> str:
    fused = f"fused(term({i}), factor({i}), sum)"
    if lanes.fused == "all":
        return f"sum = {fused};"
    if lanes.width > 1:
        raise Missing(f"no loops are known that add {lanes.words}")
    return f"sum = {i} < n - n % {lanes.count} ? add(sum, mul(term({i}), factor({i}))) : {fused};"


def tiles(order: Tiles, terms: Terms, value: str = "of_tile(j)") -> Terms:
    return terms.of(f"(n + {order.size - 1}) / {order.size}", -(-terms.most // order.size), value)


def vector_term(order: TorchSum, terms: Terms, vector: str, lane: str) -> str:
    """What one load gives a lane."""
    place = f"{vector} * {order.lanes * (1 + order.halves)} + {lane}"
    return f"{terms.adder.add}(term({place}), term({place} + {order.lanes}))" if order.halves else f"term({place})"
