"""Read the loop nests back from a lowered SDFG, so that a pass can draw them another way."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import dace
from dace.sdfg.state import ConditionalBlock, LoopRegion
from dace.transformation.passes.analysis import loop_analysis

from sdfg_backend.lowering.code import Tasklet
from sdfg_backend.lowering.graph import IDENTIFIER, append
from sdfg_backend.lowering.loops import Loop, Sweep
from sdfg_backend.lowering.symbols import symbol
from sdfg_backend.lowering.values import Element, Subscript


def _element(memlet: dace.Memlet, sdfg: dace.SDFG, counters: Mapping[str, Any]) -> Element:
    if isinstance(sdfg.arrays[memlet.data], dace.data.Scalar):
        return Element(memlet.data)
    subscripts: list[Subscript | None] = []
    for first, last, _ in memlet.subset:
        offset, term = first.as_coeff_Add()
        counter = getattr(term, "name", None)
        is_point = first == last and (term == 0 or counter in counters)
        subscripts.append(Subscript(counter, int(offset)) if is_point else None)
    return Element(memlet.data, tuple(subscripts))


def _tasklets(state: Any, counters: Mapping[str, Any]) -> list[Tasklet]:
    result: list[Tasklet] = []
    varies: dict[str, frozenset[str]] = {}
    for node in state.nodes():
        if isinstance(node, dace.nodes.Tasklet):
            ports = [(e.dst_conn, e.data) for e in state.in_edges(node) if e.dst_conn]
            inputs = {name: _element(data, state.sdfg, counters) for name, data in ports}
            outputs = {
                e.src_conn: _element(e.data, state.sdfg, counters) for e in state.out_edges(node)
            }
            own = {s.counter for e in inputs.values() for s in e.subscripts if s}
            own.update(IDENTIFIER.findall(node.code.as_string))
            own.update(*(varies.get(element.array, ()) for element in inputs.values()))
            along = frozenset(counter for counter in counters if counter in own)
            varies.update({element.array: along for element in outputs.values()})
            result.append(Tasklet(node.code.as_string, inputs, outputs, along))
    return result


def _wide(bound: Any) -> Any:
    return bound.xreplace({s: symbol(s.name) for s in bound.free_symbols})


def read_loop(state: Any) -> Loop | None:
    """The loop nest that a block is, if it is one."""
    if not isinstance(state, dace.SDFGState) or not state.nodes():
        return None
    ranges = {
        counter: (first, last + 1)
        for node in state.nodes()
        if isinstance(node, dace.nodes.MapEntry)
        for counter, (first, last, _) in zip(node.map.params, node.map.range, strict=True)
    }
    nested, label = _nested(state), re.match(r"(?:loop|scan)(\d+)", state.label)
    number = int(label[1]) if label else 0
    if nested is None:
        return Loop(ranges, _tasklets(state, ranges), None, number)
    *starts, region = nested.nodes()
    if not isinstance(region, LoopRegion):
        return None
    ends = (
        _wide(loop_analysis.get_init_assignment(region)),
        _wide(loop_analysis.get_loop_end(region)),
    )
    forward = bool(loop_analysis.get_loop_stride(region) > 0)
    first, last = ends if forward else ends[::-1]
    ranges[region.loop_variable] = first, last + 1
    start = _tasklets(starts[0], {})[0] if starts else Tasklet("", {}, {}, frozenset())
    return Loop(
        ranges,
        _tasklets(region.nodes()[0], ranges),
        Sweep(region.loop_variable, forward, start),
        number,
    )


def _nested(state: Any) -> dace.SDFG | None:
    return next((n.sdfg for n in state.nodes() if isinstance(n, dace.nodes.NestedSDFG)), None)


def _items(block: Any, switches: Container[str]) -> list[Any]:
    if (
        isinstance(block, ConditionalBlock)
        and (switch := block.branches[0][0].as_string) in switches
    ):
        loops = [read_loop(inner) for inner in block.branches[0][1].nodes()]
        if all(loops):
            return [loop._replace(switch=switch) for loop in loops if loop]
    return [read_loop(block) or block]


class ControlFlow:
    """A lowered SDFG's regions, each a list of blocks, with the loops among them read back.

    The steps with these `switches` give their loops up to the region around them.
    """

    def __init__(self, sdfg: dace.SDFG, switches: Container[str] = ()) -> None:
        self.regions: list[tuple[Any, list[Any]]] = []
        self.lets: list[Any] = []  # the states that hold the nested SDFGs of lets
        pending = [sdfg]
        while pending:
            region = pending.pop()
            items = [item for block in region.nodes() for item in _items(block, switches)]
            self.regions.append((region, items))
            for item in items:
                if isinstance(item, ConditionalBlock):
                    pending += [branch for _, branch in item.branches]
                elif isinstance(item, dace.SDFGState) and item.nodes():
                    self.lets.append(item)
                    pending.append(_nested(item))

    def loops(self) -> Iterator[Loop]:
        return (item for _, items in self.regions for item in items if isinstance(item, Loop))

    def redraw(self, draw: Callable[[Any, Sequence[Loop]], None]) -> None:
        """Empty each region and fill it again, calling `draw` for each run of loops."""
        for region, items in self.regions:
            region.remove_nodes_from(region.nodes())
            for are_loops, run in groupby(items, lambda item: isinstance(item, Loop)):
                if are_loops:
                    draw(region, list(run))
                else:
                    for block in run:
                        append(region, block)
