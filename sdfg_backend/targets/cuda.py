"""The CUDA schedule: a group of loops is one kernel, in which a thread has part of one column."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import dace
import sympy
from dace.properties import CodeBlock
from dace.sdfg.state import ConditionalBlock, ControlFlowRegion, LoopRegion

from sdfg_backend.ir.nodes import Expr, Literal
from sdfg_backend.lowering.code import Tasklet
from sdfg_backend.lowering.graph import append
from sdfg_backend.lowering.loops import Level, Loop, MapNest, add_maps, add_sweep
from sdfg_backend.lowering.program_visitor import OPERATIONS_HEADER, Lowered
from sdfg_backend.lowering.symbols import dace_type, symbol
from sdfg_backend.lowering.values import Element
from sdfg_backend.passes import bounds
from sdfg_backend.passes.cost import CostModel
from sdfg_backend.targets import cuda_codegen  # noqa: F401  (registers itself with DaCe)
from sdfg_backend.targets.cuda_grid import Axis, Grid, block_shape
from sdfg_backend.targets.groups import Group, Grouper, Halo
from sdfg_backend.targets.machine import Machine
from sdfg_backend.targets.tiles import TileSchedule

_LEVELS = 4  # for each thread, if they share anything
_MAX_UNROLLED_LINES = 600
_MAX_REGISTER_ELEMENTS = 16


def cost_model(layout: str) -> CostModel:
    """In the time that it takes to store a value and load it again, a GPU does dozens of sums."""
    return CostModel(cached_store=32, memory_store=64, along_columns=False)


class _ColumnGrouper(Grouper):
    """A thread may recompute a few levels, but never another thread's column."""

    def group(self, loops: Sequence[Loop], tiled: tuple[str, ...]) -> Group | None:
        group = super().group(loops, tiled)
        halos = group.halos if group else ()
        return None if any(sides != (0, 0) for h in halos for sides in h.values()) else group

    def cut(self, loops: Sequence[Loop], tiled: tuple[str, ...]) -> Group | None:
        """Loops that make a group of whole columns, with their levels shared out too."""
        return super().group(loops, tiled)


class Schedule(TileSchedule):
    max_halo = 2
    grouper_type = _ColumnGrouper
    grouper: _ColumnGrouper

    def __init__(self, lowered: Lowered, layout: str, fuse: bool, machine: Machine) -> None:
        super().__init__(lowered, layout, fuse)
        self._single: set[str] = set()  # the counters of which a thread has just one value
        self._may_alias: set[str] = set()
        self._defined: dict[Expr, str] = {}
        for name in lowered.fields:
            self.arrays[name].storage = dace.StorageType.GPU_Global

    def apply_pass(self, sdfg: dace.SDFG, results: Any) -> set[tuple[str, str]]:
        hazards = super().apply_pass(sdfg, results)
        sdfg.append_global_code(OPERATIONS_HEADER.read_text(), "cuda")
        # nvcc moves a load out of a loop, or ahead of a store, only if its array has no alias.
        for _, name, descriptor in sdfg.arrays_recursive():
            if name in self.lowered.arguments:
                descriptor.may_alias = name in self._may_alias
        return hazards

    def tile_start(self, counter: str) -> Any:
        return symbol(counter) if counter in self._single else super().tile_start(counter)

    def draw(self, region: Any, group: Group) -> None:
        swept = {loop.sweep.counter for loop in group.loops if loop.sweep}
        free = self.loop_order({c for loop in group.loops for c in loop.ranges} - swept)
        if set(free) != set(group.tiled):
            group = self.grouper.cut(group.loops, tuple(free)) or group
        sizes = self._tile_sizes(group)
        self._single = {c for c, size in sizes.items() if size == 1 and not _has_halo(group, c)}
        group = self._keep_in_registers(group, sizes)
        tile = self.declarations.new_sdfg("thread")
        for loop, halo in zip(group.loops, group.halos, strict=True):
            self._draw_loop(tile, self.with_strides(loop), halo, sizes, bool(group.local))
        self._launch(region, tile, group, self._grid(group, sizes))

    def _tile_sizes(self, group: Group) -> dict[str, int]:
        sizes = dict.fromkeys(self.loop_order(group.tiled), 1)
        # Along the last counter lie the threads of a warp.
        levels = next((c for c in list(sizes)[:-1] if c not in self.horizontal), None)
        reads = (e for loop in group.loops for e in loop.reads() if e.subscripts)
        if levels and any(_offset(element, levels) != 0 for element in reads):
            start, stop = self.extent(group, levels)
            count = int(stop - start) if (stop - start).is_Integer else _LEVELS
            copies = _MAX_UNROLLED_LINES // _lines(group) if group.local else _LEVELS
            sizes[levels] = max(1, min(_LEVELS, count, copies))
        return sizes

    def _keep_in_registers(self, group: Group, sizes: Mapping[str, int]) -> Group:
        """The group, with only those arrays local of which a thread has a few elements."""
        written = {e.array: e for loop in group.loops for e in loop.writes()}

        def is_small(name: str) -> bool:
            axes = zip(written[name].subscripts, self.arrays[name].shape, strict=True)
            whole = [size for s, size in axes if s and s.counter and s.counter not in sizes]
            count = sympy.sympify(prod(whole))
            return bool(count.is_Integer and 0 < count <= _MAX_REGISTER_ELEMENTS)

        local = {name: halo for name, halo in group.local.items() if is_small(name)}
        group = Group(group.loops, group.tiled, group.halos, local)
        self.shrink(group, sizes)
        for name in local:
            self.arrays[name].storage = dace.StorageType.Register
        return group

    def _grid(self, group: Group, sizes: Mapping[str, int]) -> Grid:
        axes = [Axis(c, *map(self._bound, self.extent(group, c)), n) for c, n in sizes.items()]
        reads = [element for loop in group.loops for element in loop.reads()]
        shifted = [c for c in sizes if c in self.horizontal and any(_offset(e, c) for e in reads)]
        sharing = [c for c, size in sizes.items() if size > 1] + shifted
        return Grid(block_shape(axes, sharing[::-1], _lines(group)), self.horizontal, self._define)

    def _bound(self, value: Any) -> Expr:
        """A loop's bound, or the least or greatest of some, in terms of the program's arguments."""
        if isinstance(value, sympy.Min | sympy.Max):
            name = "minimum" if isinstance(value, sympy.Min) else "maximum"
            return bounds.extreme(name, *map(self._bound, value.args))
        offset, term = value.as_coeff_Add()
        base = bounds.number(0) if term == 0 else self.lowered.definitions[term.name]
        return bounds.add(base, int(offset))

    def _define(self, value: Expr) -> Any:
        """A symbol that the host computes, which spares each thread the work, and SymPy too."""
        if isinstance(value, Literal):
            return sympy.Integer(value.value)
        name = self._defined.setdefault(value, f"g{len(self._defined)}")
        self.lowered.definitions[name] = value
        self.declarations.symbols[name] = dace_type(value.type)
        return symbol(name, dace_type(value.type))

    def _draw_loop(
        self, region: Any, loop: Loop, halo: Halo, sizes: Mapping[str, int], unroll: bool
    ) -> None:
        """The loop's part in one tile: its tasklets, within tests and loops over the levels."""
        spans = {
            c: (self.tile_start(c) + halo[c][0], self.tile_start(c) + size + halo[c][1])
            for c, size in sizes.items()
        }
        tests = [
            f"{loop.ranges[c][0] - (stop - 1 - self.tile_start(c))} <= {self.tile_start(c)}"
            f" and {start} < {loop.ranges[c][1]}"
            for c, (start, stop) in spans.items()
        ]
        region = _only_if(region, tests)
        inner = [c for c in self.loop_order(loop.ranges) if c not in self._single]
        if loop.sweep:
            self._draw_sweep(region, loop, inner)
            return
        *parts, last = loop.tasklets
        hoisted = [t for t in parts if t.counters.isdisjoint(inner)]
        if hoisted and inner:
            for tasklet in hoisted:
                add_maps(region, [], [tasklet], self.declarations)
            parts = [t for t in parts if not t.counters.isdisjoint(inner)]
        for counter in filter(spans.__contains__, inner):
            region = _add_levels(region, counter, *spans[counter], unroll)
            start, stop = loop.ranges[counter]
            region = _only_if(region, [f"{start} <= {counter} and {counter} < {stop}"])
        self._add_maps(region, loop, [c for c in inner if c not in spans], [*parts, last])

    def _draw_sweep(self, region: Any, loop: Loop, inner: Sequence[str]) -> None:
        sweep = loop.sweep
        assert sweep
        for counter in inner:
            if counter != sweep.counter:
                region = _add_levels(region, counter, *loop.ranges[counter], unroll=False)
        if sweep.start.outputs:
            add_maps(region, [], [sweep.start], self.declarations)
        levels = add_sweep(region, sweep, *loop.ranges[sweep.counter])
        add_maps(levels, [], loop.tasklets, self.declarations)

    def _add_maps(
        self, region: Any, loop: Loop, counters: Iterable[str], tasklets: Sequence[Tasklet]
    ) -> None:
        level = Level({c: loop.ranges[c] for c in counters}, "levels", dace.ScheduleType.Sequential)
        add_maps(region, [level], tasklets, self.declarations)

    def _launch(self, region: Any, tile: dace.SDFG, group: Group, grid: Grid) -> None:
        def outside(elements: Iterable[Element]) -> list[Element]:
            ranks = {e.array: len(e.subscripts) for e in elements if e.array in self.lowered.fields}
            return [Element(a, (None,) * n) for a, n in ranks.items() if a not in group.local]

        reads = outside(e for loop in group.loops for e in loop.reads())
        writes = outside(e for loop in group.loops for e in loop.writes())
        starts = {self.tile_start(c).name: start for c, start in grid.tile_starts().items()}
        nest = MapNest(append(region, dace.SDFGState("kernel")), grid.levels(), self.declarations)
        nest.add_nested(tile, reads, writes, {}, starts)
        hazards = group.hazards(self.lowered.arguments)
        self.hazards |= hazards
        # A call lets an input share an output's memory only if they are alike and no hazard.
        fields, passed = self.lowered.fields, self.lowered.arguments
        outputs = {element.array for element in writes} & passed
        for pair in product({element.array for element in reads} & passed - outputs, outputs):
            if fields[pair[0]].type == fields[pair[1]].type and pair not in hazards:
                self._may_alias.update(pair)


def _offset(element: Element, counter: str) -> int | None:
    return next((s.offset for s in element.subscripts if s and s.counter == counter), None)


def _has_halo(group: Group, counter: str) -> bool:
    return any(halo[counter] != (0, 0) for halo in (*group.halos, *group.local.values()))


def _lines(group: Group) -> int:
    return sum(t.code.count("\n") + 1 for loop in group.loops for t in loop.tasklets)


def _only_if(region: Any, tests: Sequence[str]) -> Any:
    if not tests:
        return region
    block = append(region, ConditionalBlock("inside"))
    branch = ControlFlowRegion("then", sdfg=block.sdfg)
    block.add_branch(CodeBlock(" and ".join(tests)), branch)
    return branch


def _add_levels(region: Any, name: str, start: Any, stop: Any, unroll: bool) -> LoopRegion:
    """An array stays in registers only if the loops that index it are unrolled."""
    header = f"{name} < {stop}", name, f"{name} = {start}", f"{name} = {name} + 1"
    loop = LoopRegion("levels", *header, unroll=True, unroll_factor=0 if unroll else 1)
    return append(region, loop)
