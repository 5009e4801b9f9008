"""The CPU schedule: threads share out tiles that fit the cache, and inner loops are vectorised."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import dace
from dace.sdfg import infer_types

from sdfg_backend.lowering.code import Tasklet
from sdfg_backend.lowering.loops import Level, Loop, add_maps, add_sweep
from sdfg_backend.lowering.program_visitor import Lowered
from sdfg_backend.lowering.symbols import symbol
from sdfg_backend.lowering.values import Element, Subscript
from sdfg_backend.passes import bounds
from sdfg_backend.passes.cost import CostModel
from sdfg_backend.targets.codegen import VECTOR_LABEL
from sdfg_backend.targets.cpu_tiles import tile_sizes
from sdfg_backend.targets.groups import Group
from sdfg_backend.targets.layout import C
from sdfg_backend.targets.machine import Machine
from sdfg_backend.targets.tiles import TileSchedule


def cost_model(layout: str) -> CostModel:
    """Across columns, a load through a table is put together lane by lane, so more is stored."""
    return CostModel() if layout == C else CostModel(memory_store=8, gather=5, along_columns=False)


class Schedule(TileSchedule):
    joins_statements = True

    def __init__(self, lowered: Lowered, layout: str, fuse: bool, machine: Machine) -> None:
        super().__init__(lowered, layout, fuse)
        self.machine = machine

    def apply_pass(self, sdfg: dace.SDFG, results: Any) -> set[tuple[str, str]]:
        if self.fuse:
            return super().apply_pass(sdfg, results)
        # The reference for all of this keeps the lowered maps, with DaCe's default schedule.
        infer_types.set_default_schedule_and_storage_types(sdfg)
        return set()

    def draw(self, region: Any, group: Group) -> None:
        order = self.loop_order({c for loop in group.loops for c in loop.ranges})
        vertical = [c for c in order if c not in self.horizontal]
        if len(vertical) == 1 and order[-1] != vertical[0]:
            # Levels are then far apart in memory, and long rows are worth more than whole columns.
            cut = self.grouper.group(group.loops, tuple(order))
            group = cut if cut and all(halo[vertical[0]] == (0, 0) for halo in cut.halos) else group
        if not group.tiled:
            for loop in group.loops:
                self._draw_loop(region, self.with_strides(loop), group, {})
            return
        ranges = {counter: self.extent(group, counter) for counter in order}
        sizes = tile_sizes(group, ranges, self.horizontal, self.arrays, self.machine)
        self.shrink(group, sizes)
        self._turn_for_scans(group)
        entry = self.add_tiles(
            region,
            group,
            sizes,
            dace.ScheduleType.CPU_Multicore,
            lambda tile, loop: self._draw_loop(tile, loop, group, sizes),
        )
        entry.map.collapse = len(sizes)

    def _turn_for_scans(self, group: Group) -> None:
        """Lay a tile's array out across columns if it is mostly scans that use it."""
        votes: Counter[str] = Counter()
        swept = {
            e.array for loop in group.loops if loop.sweep for e in (*loop.reads(), *loop.writes())
        }
        for loop in group.loops:
            for element in {*loop.reads(), *loop.writes()}:
                votes[element.array] += 1 if loop.sweep else -1
        for name in group.local:
            axes = list(range(len(self.arrays[name].shape)))
            if votes[name] > 0 and self.layout == C:
                self.pack(name, axes[-1:] + axes[:-1])
            elif name in swept:
                self.restride(name, [self._hidden(stride) for stride in self.arrays[name].strides])

    def _hidden(self, stride: Any) -> Any:
        """GCC vectorises accesses with a stride that it does not know, but not with a long one."""
        if not stride.is_Integer or stride == 1:
            return stride
        self.lowered.definitions[name := f"stride{stride}"] = bounds.number(int(stride))
        self.declarations.symbols[name] = dace.int64
        return symbol(name)

    def _levels(self, ranges: Mapping[str, Any], number: object = "") -> list[Level]:
        order, sequential = self.loop_order(ranges), dace.ScheduleType.Sequential
        return [
            Level({counter: ranges[counter] for counter in order[:-1]}, "rows", sequential),
            Level(
                {counter: ranges[counter] for counter in order[-1:]},
                f"{VECTOR_LABEL}{number}",
                sequential,
            ),
        ]

    def _draw_loop(self, region: Any, loop: Loop, group: Group, sizes: Mapping[str, int]) -> None:
        if not loop.sweep:
            add_maps(
                region, self._levels(loop.ranges, loop.number), loop.tasklets, self.declarations
            )
            return
        # The sweep goes outside, so that each vector lane has a column and a carry of its own.
        columns = dict(loop.ranges)
        start, stop = columns.pop(loop.sweep.counter)
        lanes = {
            old: self._spread(old, columns, group, sizes)
            for old in loop.sweep.start.outputs.values()
            if columns
        }

        def in_lanes(tasklet: Tasklet) -> list[Tasklet]:
            inputs, outputs = ({c: lanes.get(e, e) for c, e in p.items()} for p in tasklet[1:3])
            return [tasklet._replace(inputs=inputs, outputs=outputs)]

        if loop.sweep.start.outputs:
            add_maps(region, self._levels(columns), in_lanes(loop.sweep.start), self.declarations)
        sweep = add_sweep(region, loop.sweep, start, stop)
        add_maps(
            sweep, self._levels(columns, loop.number), in_lanes(loop.tasklets[0]), self.declarations
        )

    def _spread(
        self, carry: Element, columns: Mapping[str, Any], group: Group, sizes: Mapping[str, int]
    ) -> Element:
        """An array of registers that holds a carry for each column of the tile."""
        order = self.loop_order(columns)
        sides = [
            (min(h[c][0] for h in group.halos), max(h[c][1] for h in group.halos)) for c in order
        ]
        self.arrays[carry.array] = dace.data.Array(
            self.arrays[carry.array].dtype,
            shape=[
                sizes[c] + beyond - before for c, (before, beyond) in zip(order, sides, strict=True)
            ],
            offset=[
                -self.tile_start(c) - before for c, (before, _) in zip(order, sides, strict=True)
            ],
            storage=dace.StorageType.Register,
        )
        return Element(carry.array, tuple(Subscript(counter, 0) for counter in order))
