"""The CUDA schedule: a group of loops is one kernel, in which a thread has part of one column."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import dace
import sympy

from sdfg_backend.ir.builtins import FAR
from sdfg_backend.ir.nodes import Expr, Literal
from sdfg_backend.lowering.code import POINTER
from sdfg_backend.lowering.graph import append
from sdfg_backend.lowering.loops import Loop, MapNest
from sdfg_backend.lowering.program_visitor import OPERATIONS_HEADER, Lowered
from sdfg_backend.lowering.symbols import array_symbol, dace_type, symbol
from sdfg_backend.lowering.values import Element
from sdfg_backend.passes import bounds, scalars
from sdfg_backend.passes.cost import CostModel
from sdfg_backend.targets import cuda_codegen  # noqa: F401  (registers itself with DaCe)
from sdfg_backend.targets.cuda_columns import into_registers, offset, walks
from sdfg_backend.targets.cuda_grid import Axis, Grid, block_shape
from sdfg_backend.targets.cuda_thread import Thread
from sdfg_backend.targets.groups import Group, Grouper
from sdfg_backend.targets.machine import Machine
from sdfg_backend.targets.tiles import TileSchedule

_LEVELS = 4  # for each thread, if they share anything
_GATHER = re.compile(rf"\b({POINTER}\d+)\[([^][]*)\]")


def cost_model(layout: str) -> CostModel:
    """In the time that it takes to store a value and load it again, a GPU does dozens of sums."""
    return CostModel(cached_store=64, memory_store=64, along_columns=False)


def _overlaps(group: Group, counter: str) -> bool:
    return any(halo[counter] != (0, 0) for halo in group.halos)


class _ColumnGrouper(Grouper):
    """A thread may recompute a few levels, but never another thread's column."""

    def group(self, loops: Sequence[Loop], tiled: tuple[str, ...]) -> Group | None:
        group = super().group(loops, tiled)
        return None if not group or any(_overlaps(group, c) for c in tiled) else group

    def cut(self, group: Group, free: Sequence[str]) -> Group:
        """A group of whole columns, with all of the `free` counters shared out if they can be."""
        vertical = {counter for loop in group.loops for counter in loop.ranges} - {*group.tiled}
        regroup = super().group if len(vertical) == 1 else self.group
        return regroup(group.loops, tuple(free)) or group


class Schedule(TileSchedule):
    max_halo = 2
    grouper_type = _ColumnGrouper
    grouper: _ColumnGrouper

    def __init__(self, lowered: Lowered, layout: str, fuse: bool, machine: Machine) -> None:
        super().__init__(lowered, layout, fuse)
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

    def draw(self, region: Any, group: Group) -> None:
        swept = {loop.sweep.counter for loop in group.loops if loop.sweep}
        free = self.loop_order({c for loop in group.loops for c in loop.ranges} - swept)
        if set(free) != set(group.tiled):
            group = self.grouper.cut(group, free)
        sizes = self._tile_sizes(group, bool(swept))
        single = {c for c, size in sizes.items() if size == 1 and not _overlaps(group, c)}
        starts = {c: symbol(c) if c in single else self.tile_start(c) for c in sizes}
        column = walks(group, single, self._shared_buffers(group))
        owners, windows = into_registers(column, group.local, single)
        for name, array in owners.items():
            self.arrays[name] = dace.data.Scalar(
                self.arrays[array].dtype, transient=True, storage=dace.StorageType.Register
            )
        thread = Thread(self.declarations, {c: (starts[c], sizes[c]) for c in sizes}, self._range)
        for walk, own in zip(column, windows, strict=True):
            walk.loops = list(map(self.with_strides, walk.loops))
            if walk.counter:
                thread.add_walk(walk, own)
            else:
                inner = self.loop_order(walk.loops[0].ranges.keys() - single)
                thread.add_nest(walk.loops[0], walk.halos[0], inner)
        loops = [loop for walk in column for loop in walk.loops]
        self._launch(
            region, thread.sdfg, replace(group, loops=loops), self._grid(group, sizes), starts
        )

    def _tile_sizes(self, group: Group, has_scan: bool) -> dict[str, int]:
        sizes = dict.fromkeys(self.loop_order(group.tiled), 1)
        # Along the last counter lie the threads of a warp.
        levels = [c for c in list(sizes)[:-1] if c not in self.horizontal]
        is_plain = not has_scan and all(sizes.keys() == loop.ranges.keys() for loop in group.loops)
        reads = (e for loop in group.loops for e in loop.reads() if e.subscripts)
        if (
            levels
            and is_plain
            and any(offset(e, levels[0]) != 0 or None in e.subscripts for e in reads)
        ):
            start, stop = self._hull(group.loops, levels[0])
            sizes[levels[0]] = 1 if stop is bounds.add(start, 1) else _LEVELS
        return sizes

    def _shared_buffers(self, group: Group) -> set[tuple[str, str]]:
        """The inputs and outputs that a call lets be one buffer: those alike, and no hazard."""
        fields, passed = self.lowered.fields, self.lowered.arguments
        hazards = group.hazards(passed)
        outputs = passed & {e.array for loop in group.loops for e in loop.writes()}
        inputs = passed & {e.array for loop in group.loops for e in loop.reads()} - outputs
        alike = {(a, b) for a in inputs for b in outputs if fields[a].type == fields[b].type}
        self.hazards |= hazards
        self._may_alias.update(*(alike - hazards))
        return alike - hazards

    def _grid(self, group: Group, sizes: Mapping[str, int]) -> Grid:
        leaving = [
            loop
            for loop in group.loops
            if any(e.subscripts and e.array not in group.local for e in loop.writes())
        ]
        axes = [Axis(c, *self._hull(leaving or group.loops, c), n) for c, n in sizes.items()]
        reads = [element for loop in group.loops for element in loop.reads()]
        shifted = [c for c in sizes if c in self.horizontal and any(offset(e, c) for e in reads)]
        sharing = [c for c, size in sizes.items() if size > 1] + shifted
        lines = sum(t.code.count("\n") + 1 for loop in group.loops for t in loop.tasklets)
        return Grid(block_shape(axes, sharing[::-1], lines), self.horizontal, self._define)

    def _launch(self, region: Any, sdfg: dace.SDFG, group: Group, grid: Grid, starts: Any) -> None:
        def whole(elements: Iterable[Element]) -> list[Element]:
            ranks = {e.array: len(e.subscripts) for e in elements if e.array in self.lowered.fields}
            return [Element(array, (None,) * rank) for array, rank in ranks.items()]

        loops = group.loops
        reads = whole(e for loop in loops for e in loop.reads() if e.array not in group.local)
        writes = whole(e for loop in loops for e in loop.writes())
        definitions = {starts[c].name: start for c, start in grid.tile_starts().items()}
        nest = MapNest(append(region, dace.SDFGState("kernel")), grid.levels(), self.declarations)
        nest.add_nested(sdfg, reads, writes, {}, definitions)

    def _bound(self, value: Any) -> Expr:
        """A loop's bound, in terms of the program's arguments."""
        amount, term = value.as_coeff_Add()
        base = bounds.number(0) if term == 0 else self.lowered.definitions[term.name]
        return bounds.add(base, int(amount))

    def _hull(self, loops: Sequence[Loop], counter: str) -> tuple[Expr, Expr]:
        """The bounds of an empty loop can be anything, so they must not widen the others' range."""
        ranges = [tuple(map(self._bound, loop.ranges[counter])) for loop in loops]
        if len(set(ranges)) > 1:
            for n, loop in enumerate(loops):
                tests = (bounds.precedes(*map(self._bound, r)) for r in loop.ranges.values())
                has_points = scalars.conjunction(frozenset().union(*tests))
                ends = zip(ranges[n], map(bounds.number, (FAR, -FAR)), strict=True)
                ranges[n] = tuple(scalars.select(has_points, *pair) for pair in ends)
        starts, stops = zip(*ranges, strict=True)
        return bounds.extreme("minimum", *starts), bounds.extreme("maximum", *stops)

    def _range(self, loops: Sequence[Loop], counter: str) -> tuple[Any, Any]:
        if len({loop.ranges[counter] for loop in loops}) == 1:
            return loops[0].ranges[counter]
        # If all are empty, the ends must be close, as a counter may have only 32 bits.
        start, stop = self._hull(loops, counter)
        any_points, zero = scalars.operate("less", start, stop), bounds.number(0)
        start, stop = (self._define(scalars.select(any_points, end, zero)) for end in (start, stop))
        return start, stop

    def _define(self, value: Expr) -> Any:
        """A symbol that the host computes, which spares each thread the work, and SymPy too."""
        if isinstance(value, Literal):
            return sympy.Integer(value.value)
        name = self._defined.setdefault(value, f"g{len(self._defined)}")
        self.lowered.definitions[name] = value
        self.declarations.symbols[name] = dace_type(value.type)
        return symbol(name, dace_type(value.type))


def narrow_indices(lowered: Lowered) -> None:
    """Let threads index with 32 bits. Only our entry point checks that a call's sizes allow it."""
    names = {f"{counter}{part}" for counter in lowered.dims for part in ("", "_tile")}
    names.update(
        array_symbol(name, what, axis)
        for name in lowered.arguments
        for axis in range(len(lowered.fields[name].extents))
        for what in ("start", "size", "stride")
    )
    for sdfg in lowered.sdfg.all_sdfgs_recursive():
        node = sdfg.parent_nsdfg_node
        if node and sdfg.parent.entry_node(node):
            for tasklet, _ in sdfg.all_nodes_recursive():
                if isinstance(tasklet, dace.nodes.Tasklet):
                    tasklet.code.code = _GATHER.sub(r"\1[int32_t(\2)]", tasklet.code.code)
            for name in names & sdfg.symbols.keys():
                sdfg.symbols[name] = dace.int32
                if name in node.symbol_mapping:
                    node.symbol_mapping[name] = dace.symbolic.int32(node.symbol_mapping[name])
