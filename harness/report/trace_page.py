"""A trace's report.html: the groups of sources, the difference by layer, and the model's tree."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.findings import CAUSES
from harness.report import trace_text
from harness.report.pages import write_page
from harness.report.trace_text import Group, groups_of
from harness.store.traces import TRACE_CAUSES, ModuleRow, Parting, Source, layers_among

_COLOURS = 6
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 1180, 12, 232  # of the plot, in its view box


@dataclass
class Node:
    row: ModuleRow
    label: str
    sources: list[tuple[int, Source]] = field(default_factory=list)  # each with its group's number
    remarks: list[str] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)
    inside: int = 0  # sources and remarks, here and below
    is_open: bool = False


def tree_of(parting: Parting, groups: list[Group]) -> Node:
    nodes, parents = dict[str, Node](), dict[str, str]()
    for row in parting.modules:
        parent = row.name.rpartition(".")[0]
        while parent and parent not in nodes:
            parent = parent.rpartition(".")[0]
        nodes[row.name] = Node(row, row.name.removeprefix(f"{parent}." if parent else "") or "the model")
        if row.name:
            parents[row.name] = parent
            nodes[parent].children.append(nodes[row.name])
    for number, group in enumerate(groups, start=1):
        for source in group.sources:
            nodes[source.module].sources.append((number, source))
    for remark in (*parting.unpaired, *parting.untold):
        if remark.module in nodes and "only in the reference" not in remark.reason:
            nodes[remark.module].remarks.append(remark.reason)
    for name, node in reversed(nodes.items()):
        node.inside += len(node.sources) + len(node.remarks)
        if name:
            nodes[parents[name]].inside += node.inside
    for name in ["", *(group.sources[0].module for group in groups)]:  # the way to each group's first source
        while True:
            nodes[name].is_open = nodes[name].is_open or not name or nodes[name].inside > len(nodes[name].sources)
            if not name:
                break
            name = parents[name]
    return nodes[""]


class Mark(NamedTuple):
    x: float
    y: float
    group: int  # 0 for the difference that is carried along
    title: str


class Plot(NamedTuple):
    marks: list[Mark]
    line: str
    ticks: list[tuple[float, str]]
    labels: list[tuple[float, str]]


def _layer_of(name: str, layers: list[str]) -> str | None:
    return next((layer for layer in layers if name == layer or name.startswith(f"{layer}.")), None)


def plot_of(parting: Parting, groups: list[Group]) -> Plot | None:
    ran = sorted((row for row in parting.modules if row.first_step >= 0), key=lambda row: row.first_step)
    layers, sizes = layers_among([row.name for row in ran]), dict[tuple[str, int], float]()
    for number, group in enumerate(groups, start=1):
        for source in group.sources:
            layer = _layer_of(source.module, layers) or source.module
            layers += [layer] * (layer not in layers)
            sizes[layer, number] = max(sizes.get((layer, number), 0), source.gap.relative)
    carried = {row.name: row.carried for row in parting.modules}
    sizes |= {(layer, 0): carried.get(layer) or 0 for layer in layers}
    sizes = {key: size for key, size in sizes.items() if 0 < size < math.inf}
    if not sizes:
        return None
    low = math.floor(math.log10(min(sizes.values())))
    high = max(math.ceil(math.log10(max(sizes.values()))), low + 1)
    xs = {layer: round(_LEFT + (at + 0.5) * (_RIGHT - _LEFT) / len(layers), 1) for at, layer in enumerate(layers)}

    def y_of(exponent: float) -> float:
        return round(_BOTTOM - (exponent - low) / (high - low) * (_BOTTOM - _TOP), 1)

    marks = [
        Mark(xs[layer], y_of(math.log10(size)), number, f"{trace_text.shown(layer)}: {size:.2g}")
        for (layer, number), size in sizes.items()
    ]
    ticks = [(y_of(each), f"1e{each}") for each in range(low, high + 1, 1 + (high - low) // 8)]
    words = {layer: layer.rpartition(".")[2] or "model" for layer in layers}
    labels, end = [], -math.inf
    for layer, word in words.items():  # as many as have room
        if xs[layer] - 4 * len(word) > end:
            labels.append((xs[layer], word))
            end = xs[layer] + 4 * len(word) + 6
    return Plot(marks, " ".join(f"{mark.x},{mark.y}" for mark in marks if not mark.group), ticks, labels)


def write_trace_page(folder: Path, parting: Parting) -> None:
    groups = groups_of(parting)
    write_page(
        folder / "report.html",
        "trace.html",
        ("report.css", "trace.css"),
        ("theme.js", "trace.js"),
        name=folder.name,
        earlier=Path(parting.against).name,
        parting=parting,
        groups=groups,
        tree=tree_of(parting, groups),
        plot=plot_of(parting, groups),
        colours=_COLOURS,
        causes=CAUSES | TRACE_CAUSES,
        text=trace_text,
        command=trace_text.run_command(folder),
    )
