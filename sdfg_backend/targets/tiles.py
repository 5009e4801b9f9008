"""What the targets share: laying arrays out, and drawing a group of loops as a map over tiles."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from math import prod
from operator import attrgetter
from typing import Any

import dace
import sympy
from dace.transformation import pass_pipeline

from sdfg_backend.ir.nodes import Ref
from sdfg_backend.ir.program import Step, statements
from sdfg_backend.ir.types import HORIZONTAL, ordered
from sdfg_backend.lowering.builder import close_regions
from sdfg_backend.lowering.graph import IDENTIFIER, add_branches, append
from sdfg_backend.lowering.loops import Level, Loop, MapNest
from sdfg_backend.lowering.program_visitor import Lowered, step_switch
from sdfg_backend.lowering.symbols import array_symbol, symbol
from sdfg_backend.lowering.values import Element, Subscript
from sdfg_backend.targets.groups import Group, Grouper
from sdfg_backend.targets.layout import memory_order, unit_axis
from sdfg_backend.targets.loops import ControlFlow


def _extreme(function: Any, values: Sequence[Any]) -> Any:
    """SymPy's own simplification of `Min` and `Max` takes milliseconds."""
    values = list(dict.fromkeys(values))
    numbers = [value for value in values if value.is_Integer]
    rest = [value for value in values if not value.is_Integer]
    rest += [(min if function is sympy.Min else max)(numbers)] if numbers else []
    return function(*rest, evaluate=False) if len(rest) > 1 else rest[0]


def _only_switch(group: Group) -> str | None:
    """The switch of a group's step, or None if it has loops of several."""
    first, last = group.loops[0].switch, group.loops[-1].switch
    return first if first == last else None


def _switched(region: Any, switch: str | None) -> Any:
    return add_branches(region, switch, 1)[0] if switch else region


class TileSchedule(pass_pipeline.Pass):
    """Redraw a lowered SDFG. A target says how in `draw`, which gets each group of loops.

    The result of the pass is the pairs of an input and an output that must not be one buffer.
    """

    max_halo = 8
    grouper_type = Grouper
    joins_statements = False

    def __init__(self, lowered: Lowered, layout: str, fuse: bool) -> None:
        self.lowered, self.layout, self.fuse = lowered, layout, fuse
        self.declarations, self.arrays = lowered.declarations, lowered.declarations.arrays
        self.horizontal = {c for c, dim in lowered.dims.items() if dim.kind == HORIZONTAL}
        self.hazards: set[tuple[str, str]] = set()
        self.groups: list[Group] = []
        self._strides: dict[str, Any] = {}

    def modifies(self) -> pass_pipeline.Modifies:
        return pass_pipeline.Modifies.Everything

    def should_reapply(self, modified: pass_pipeline.Modifies) -> bool:
        return False

    def draw(self, region: Any, group: Group) -> None:
        raise NotImplementedError

    def apply_pass(self, sdfg: dace.SDFG, results: Any) -> set[tuple[str, str]]:
        lowered = self.lowered
        steps = [stmt for stmt in statements(lowered.program.body) if isinstance(stmt, Step)]
        flow = ControlFlow(sdfg, set(map(step_switch, range(len(steps) * self.joins_statements))))
        for name, field in lowered.fields.items():
            if name not in lowered.arguments:
                self.pack(name, memory_order(field.type.dims, self.layout))
            elif (axis := unit_axis(field.type.dims, self.layout)) is not None:
                strides = list(self.arrays[name].strides)
                strides[axis] = sympy.Integer(1)
                self.restride(name, strides)
        # A caller may run the steps one by one, so what passes between them cannot be in a tile.
        accesses = (access.source for step in steps for access in step.accesses)
        between_steps = {source.name for source in accesses if isinstance(source, Ref)}
        temporaries = lowered.fields.keys() - lowered.arguments - between_steps
        self.grouper = self.grouper_type(flow.loops(), temporaries, self.max_halo)

        def draw_run(region: Any, loops: Sequence[Loop]) -> None:
            runs = [list(run) for _, run in groupby(loops, attrgetter("switch"))]
            runs = runs if self.fuse else [[loop] for loop in loops]
            groups = (group for run in runs for group in self.grouper.split(run, self.horizontal))
            for group in self.grouper.joined(groups):
                self.groups.append(group)
                self.draw(_switched(region, _only_switch(group)), group)

        flow.redraw(draw_run)
        for state in reversed(flow.lets):
            node = next(n for n in state.nodes() if isinstance(n, dace.nodes.NestedSDFG))
            shared = {*node.in_connectors, *node.out_connectors}
            node.symbol_mapping = self.declarations.declare_nested(node.sdfg, shared, {})
        close_regions(sdfg)
        self.declarations.declare(sdfg, lowered.arguments, also=lowered.arguments)
        sdfg.reset_cfg_list()
        return self.hazards

    def loop_order(self, counters: Iterable[str]) -> list[str]:
        """From the outermost loop to the one along which memory is contiguous."""
        by_dim = {self.lowered.dims[counter]: counter for counter in counters}
        dims = ordered(by_dim)
        return [by_dim[dims[axis]] for axis in memory_order(dims, self.layout)]

    def restride(self, name: str, strides: Sequence[Any]) -> None:
        self.arrays[name] = descriptor = copy.copy(self.arrays[name])
        descriptor.strides = tuple(strides)
        self._strides.update({array_symbol(name, "stride", n): s for n, s in enumerate(strides)})

    def pack(self, name: str, order: Sequence[int]) -> None:
        """Make a temporary dense, with its axes in this order."""
        shape = self.arrays[name].shape
        after = {axis: order[n + 1 :] for n, axis in enumerate(order)}
        self.restride(
            name,
            [sympy.sympify(prod(shape[a] for a in after.get(n, ()))) for n in range(len(shape))],
        )
        self.arrays[name].total_size = prod(shape)

    def with_strides(self, loop: Loop) -> Loop:
        """The loop with the strides chosen here in the reads that its tasklets index themselves."""

        def stride(match: Any) -> str:
            return f"({self._strides[match[0]]})" if match[0] in self._strides else match[0]

        tasklets = [t._replace(code=IDENTIFIER.sub(stride, t.code)) for t in loop.tasklets]
        return loop._replace(tasklets=tasklets)

    def tile_start(self, counter: str) -> Any:
        self.declarations.symbols[f"{counter}_tile"] = dace.int64
        return symbol(f"{counter}_tile")

    def shrink(self, group: Group, sizes: Mapping[str, int]) -> None:
        """Cut each of the group's local arrays down to one tile."""
        for name, halo in group.local.items():
            written = next(e for loop in group.loops for e in loop.writes() if e.array == name)
            self.arrays[name] = descriptor = copy.copy(self.arrays[name])
            shape, offset = list(descriptor.shape), list(descriptor.offset)
            for axis, subscript in enumerate(written.subscripts):
                if subscript and subscript.counter and subscript.counter in sizes:
                    before, beyond = halo[subscript.counter]
                    shape[axis] = sympy.Integer(sizes[subscript.counter] + beyond - before)
                    offset[axis] = -(self.tile_start(subscript.counter) + before)
            descriptor.shape, descriptor.offset = tuple(shape), offset
            self.pack(name, memory_order(self.lowered.fields[name].type.dims, self.layout))

    def extent(self, group: Group, counter: str) -> tuple[Any, Any]:
        """The range that the tiles must cover: that of the loops whose results leave the tile."""
        ranges = [
            loop.ranges[counter]
            for loop in group.loops
            if counter in loop.ranges
            and any(e.subscripts and e.array not in group.local for e in loop.writes())
        ] or [loop.ranges[counter] for loop in group.loops if counter in loop.ranges]
        starts, stops = zip(*ranges, strict=True)
        return _extreme(sympy.Min, starts), _extreme(sympy.Max, stops)

    def add_tiles(
        self,
        region: Any,
        group: Group,
        sizes: Mapping[str, int],
        schedule: Any,
        draw_loop: Callable[[Any, Loop], None],
    ) -> Any:
        """A map over tiles of these sizes, around an SDFG of the group's loops cut to the tile.

        The map's parameters come in the order of `sizes`. Gives the map's entry node.
        """
        tile = self.declarations.new_sdfg("tile")
        extents = {counter: self.extent(group, counter) for counter in sizes}
        clipped: dict[Any, Any] = {}

        def clip(function: Any, bound: Any, limit: Any) -> Any:
            name = clipped.setdefault((function, bound, limit), f"{tile.name}_bound{len(clipped)}")
            self.declarations.symbols[name] = dace.int64
            return symbol(name)

        reads: list[Element] = []
        writes: list[Element] = []
        regions = {_only_switch(group): tile}
        for loop, halo in zip(group.loops, group.halos, strict=True):
            if loop.switch not in regions:
                regions[loop.switch] = _switched(tile, loop.switch)
            ranges = dict(loop.ranges)
            for counter, size in sizes.items():
                (start, stop), first = ranges[counter], self.tile_start(counter) + halo[counter][0]
                is_inside = start == extents[counter][0] and halo[counter][0] >= 0
                ranges[counter] = (
                    first if is_inside else clip(sympy.Max, start, first),
                    clip(sympy.Min, stop, self.tile_start(counter) + size + halo[counter][1]),
                )
            draw_loop(regions[loop.switch], self.with_strides(loop._replace(ranges=ranges)))
            for found, elements in ((reads, loop.reads()), (writes, loop.writes())):
                outside = (e for e in elements if e.subscripts and e.array not in group.local)
                found += [wide for e in outside for wide in _widened(e, halo)]
        definitions = {name: _extreme(f, [a, b]) for (f, a, b), name in clipped.items()}
        level = Level(
            {f"{c}_tile": extents[c] for c in sizes}, "tiles", schedule, [*sizes.values()]
        )
        nest = MapNest(append(region, dace.SDFGState("tiles")), [level], self.declarations)
        inner = {c: (self.tile_start(c), self.tile_start(c) + size) for c, size in sizes.items()}
        nest.add_nested(tile, reads, writes, inner, definitions, outer=extents)
        self.hazards |= group.hazards(self.lowered.arguments)
        return nest.entries[0]


def _widened(element: Element, halo: Mapping[str, tuple[int, int]]) -> list[Element]:
    """Two elements between which lies all that a tile reads. Along other axes it may read all."""

    def side(subscript: Subscript | None, end: int) -> Subscript | None:
        if not subscript or not subscript.counter:
            return subscript
        sides = halo.get(subscript.counter)
        return subscript._replace(offset=subscript.offset + sides[end]) if sides else None

    return [
        Element(element.array, tuple(side(s, end) for s in element.subscripts)) for end in (0, 1)
    ]
