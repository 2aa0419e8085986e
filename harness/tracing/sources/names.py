"""Which module or weight of the reference stands for each of the candidate's."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from harness.errors import UsageError, brief
from harness.tracing.models.records import ModuleInfo

NameMap: TypeAlias = Mapping[str, str] | Callable[[str], str]
_MOST_WRAPPERS = 4


def is_within(name: str, outer: str) -> bool:
    return not outer or name == outer or name.startswith(f"{outer}.")


def parent_of(name: str) -> str:
    return name.rpartition(".")[0]


def _renamer(names: NameMap | None, known: list[str]) -> Callable[[str], str]:
    if callable(names):
        return lambda name: name and str(names(name) or name)
    if names is None or names == {}:
        return lambda name: name
    if not isinstance(names, Mapping) or not all(isinstance(each, str) for pair in names.items() for each in pair):
        raise UsageError(f"names={brief(names)} is no map of names. Use one such as {{'blocks': 'layers'}}.")
    keys = sorted(filter(None, names), key=len, reverse=True)
    pattern = re.compile(rf"(?<![^.])(?:{'|'.join(map(re.escape, keys)) or '(?!)'})(?![^.])")
    for key in keys:
        if not any(f".{key}." in f".{name}." for name in known):
            raise UsageError(f"names has {brief(key)}, which this model lacks. Map its names to the earlier trace's.")
    return lambda name: ".".join(filter(None, pattern.sub(lambda match: names[match[0]], name).split(".")))


@dataclass(eq=False)
class _Node:
    names: list[str] = field(default_factory=list)  # as the model has them
    children: dict[str, "_Node"] = field(default_factory=dict)

    @classmethod
    def of(cls, names: Iterable[str], rename: Callable[[str], str]) -> "_Node":
        root = cls()
        for name in names:
            node = root
            for word in filter(None, rename(name).split(".")):
                node = node.children.setdefault(word, cls())
            node.names.append(name)
        return root

    @cached_property
    def below(self) -> frozenset[str]:
        children = self.children.items()
        return frozenset([*self.children, *(f"{word}.{name}" for word, child in children for name in child.below)])

    def chains(self, depth: int = _MOST_WRAPPERS) -> Iterator[list["_Node"]]:
        """Each way down from here, of which all but the end may be wrappers."""
        yield [self]
        for child in self.children.values() if depth else ():
            yield from ([self, *chain] for chain in child.chains(depth - 1) if chain[-1].children)


def _unwrapped(ours: _Node, theirs: _Node) -> tuple[list[_Node], list[_Node]]:
    """Goes down on one side or both, if that gives more names in common and no other way gives as many."""
    if ours.below == theirs.below or not (ours.below and theirs.below):
        return [ours], [theirs]
    ways = [(chain, [theirs]) for chain in ours.chains()] + [([ours], chain) for chain in theirs.chains()][1:]
    lone = [[c for c in node.chains() if all(len(n.children) == 1 for n in c[:-1])][1:] for node in (ours, theirs)]
    if ours.children.keys() != theirs.children.keys():
        ways += [(first, second) for first in lone[0] for second in lone[1]]
    common = [len(first[-1].below & second[-1].below) for first, second in ways]
    return ways[common.index(max(common))] if common.count(max(common)) == 1 else ways[0]


class Names:
    def __init__(
        self,
        ours: Mapping[str, ModuleInfo],
        theirs: Mapping[str, ModuleInfo],
        tensors: tuple[Iterable[str], Iterable[str]],
        names: NameMap | None,
    ) -> None:
        """`tensors` are the names of each side's parameters and buffers."""
        self.modules: dict[str, str] = {}
        self.tensors: dict[str, str] = {}
        self.wrapped: set[str] = set()  # the reference's modules that their wrappers stand for
        self._infos = ours, theirs
        known = list(dict.fromkeys([*ours, *tensors[0]]))
        trees = _Node.of(known, _renamer(names, known)), _Node.of(dict.fromkeys([*theirs, *tensors[1]]), str)
        self._pair(*trees, is_root=True)

    def _pair(self, our_node: _Node, their_node: _Node, is_root: bool = False) -> None:
        chains = _unwrapped(our_node, their_node)
        ours, theirs = (
            [name for node in chain for name in node.names if name in infos and infos[name].is_followed]
            for chain, infos in zip(chains, self._infos, strict=True)
        )
        if is_root:  # a wrapper of the whole model may call it in any way, and any number of times
            ours, theirs = ours[-1:], theirs[-1:]
        if theirs:
            self.modules |= dict.fromkeys(ours, theirs[0])
            self.wrapped.update(theirs[1:])
        if not our_node.children and their_node.names:
            self.tensors |= dict.fromkeys(our_node.names, their_node.names[0])
        for word, child in chains[0][-1].children.items():
            if other := chains[1][-1].children.get(word):
                self._pair(child, other)
