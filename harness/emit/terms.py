"""What a generated function adds up, and how such a function is declared and called."""

import re
from typing import NamedTuple

from harness.arithmetic.orders import Accumulator, Lanes, Leftover, Order, Reversed, Tiles
from harness.emit.source import OWN_NAME, Missing, Source, comment

REALS = {"float32": "float", "float64": "double"}


class Adder(NamedTuple):
    """How two values become one. It may also take their maximum, or merge two structs."""

    type: str
    add: str = "add"
    zero: str = "0"
    noun: str = "sum"  # the variable that holds the result so far
    verb: str = "Adds"

    @property
    def is_number(self) -> bool:
        return self.type in (*REALS.values(), "Index")

    @property
    def start(self) -> str:
        return f"{self.type} {self.noun} = {self.zero};"

    def take(self, value: str) -> str:
        return f"{self.noun} = {self.add}({self.noun}, {value});"


def adder_in(dtype: str) -> Adder:
    if dtype in REALS:
        return Adder(REALS[dtype])
    if dtype == "longdouble":
        raise Missing("it adds in a type wider than float64, which CUDA lacks")
    return Adder("float", f"add_in_{dtype}")


class Terms(NamedTuple):
    """The strings are C++ expressions. `term`, `factor` and `kept` are functions of a term's number."""

    count: str  # type: ignore[assignment]
    most: int  # that the count can be
    term: str
    adder: Adder
    factor: str = ""  # only for an order that fuses products
    kept: str = ""
    row: str = "row"  # as in orders.Place
    inner: str = "inner"
    is_strided: bool = False  # inner is more than 1
    loads_vectors: bool = False  # they are a whole row of packed tensors, and the order's vectors are aligned there

    def inside(self) -> "Terms":
        """As the body of a function sees them."""
        factor, kept = self.factor and "factor", self.kept and "kept"
        return self._replace(count="n", term="term", factor=factor, kept=kept, row="row", inner="inner")

    def of(self, count: object, most: int, value: str) -> "Terms":
        """Other terms, which are `value` for each j."""
        return Terms(
            str(count), most, function_of("j", value), self.adder, "", "", self.row, self.inner, self.is_strided
        )

    def some(self, count: object, most: int, place: str, condition: str = "") -> "Terms":
        """Term j is the one at `place`, or zero unless `condition` holds."""

        def moved(function: str) -> str:
            value = f"{function}({place})"
            return f"{condition} ? {value} : {self.adder.type}(0)" if condition else value

        factor = self.factor and function_of("j", moved(self.factor))
        return self.of(count, most, moved(self.term))._replace(factor=factor)


def function_of(index: str, value: str) -> str:
    plain = re.fullmatch(rf"(\w+)\({index}\)", value)
    return plain[1] if plain else f"[&](Index {index}) {{ return {value}; }}"


def fuses(order: Order) -> bool:
    """Whether its `dot` is more than `add` of the rounded products."""
    match order:
        case Lanes():
            return bool(order.fused)
        case Accumulator():
            return order.order == Lanes(1, fused="all")
        case Tiles():
            return isinstance(order.within, Lanes) and fuses(order.within) and not order.centred
        case Leftover():
            return isinstance(order.body, Lanes) and fuses(order.body) and order.how == "last"
        case Reversed():
            return fuses(order.order)
    return False


def power_of_two(count: int) -> int:
    """The least that is no smaller."""
    return 1 << max(count - 1, 0).bit_length()


def at_most(places: int, terms_in_each: int = 1) -> str:
    """The comment for a line that bounds `n`. Sizes are arguments, so nothing else would tell a reader."""
    return f"  // n must be at most {power_of_two(places) * terms_in_each}"


def called(source: Source, name: str, words: str, terms: Terms, body: str, result: str = "") -> str:
    """Declares a function whose body sees `terms.inside()`, and gives the call. It takes only what it uses."""
    used = set(re.findall(r"\w+", re.sub("//.*", "", body)))
    functions = {"term": terms.term, "factor": terms.factor, "kept": terms.kept}
    numbers = {"n": terms.count, "row": terms.row, "inner": terms.inner}
    given = {word: value for word, value in (numbers | functions).items() if word in used or word == "term"}
    kinds = {word: word.title() if word in functions else "Index" for word in given}
    text = f"""{comment(words) if words else ""}
        template <{", ".join(f"class {kinds[word]}" for word in given if word in functions)}>
        __device__ {result or terms.adder.type} {OWN_NAME}({", ".join(f"{kinds[word]} {word}" for word in given)}) {{
        {body}
        }}"""
    return f"{source.declare(name, text)}({', '.join(given.values())})"
