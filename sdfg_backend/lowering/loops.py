"""A loop nest with its tasklets, and how it is drawn as maps and loop regions."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import prod
from types import MappingProxyType
from typing import Any, NamedTuple

import dace
from dace.sdfg.state import LoopRegion

from sdfg_backend.lowering.code import POINTER, Tasklet
from sdfg_backend.lowering.graph import Declarations, append
from sdfg_backend.lowering.symbols import symbol
from sdfg_backend.lowering.values import Element

Ranges = Mapping[str, tuple[Any, Any]]  # the start and stop of each loop counter
_NONE: Mapping[str, Any] = MappingProxyType({})


class Sweep(NamedTuple):
    """The loop of a scan, which runs in order, after `start` has set its carries."""

    counter: str
    forward: bool
    start: Tasklet


class Loop(NamedTuple):
    ranges: Ranges
    tasklets: Sequence[Tasklet]
    sweep: Sweep | None = None
    number: int = 0  # in the order of lowering, and kept in the label of the loop's state
    switch: str | None = None  # of its step, if a target has taken the loop out of that

    def reads(self) -> list[Element]:
        return [element for tasklet in self.tasklets for element in tasklet.inputs.values()]

    def writes(self) -> list[Element]:
        return [element for tasklet in self.tasklets for element in tasklet.outputs.values()]


class Level(NamedTuple):
    """One map of a nest."""

    ranges: Ranges
    label: str = "points"
    schedule: Any = dace.ScheduleType.Default
    steps: Sequence[int] = ()


def memlet(elements: Sequence[Element], inner: Ranges, declarations: Declarations) -> dace.Memlet:
    """What some elements of one array cover while the loops in `inner` run."""
    descriptor = declarations.arrays[elements[0].array]
    subset = []
    for axis, subscripts in enumerate(zip(*(e.subscripts for e in elements), strict=True)):
        if None in subscripts or len({s.counter for s in subscripts}) > 1:
            start = -descriptor.offset[axis]
            subset.append((start, start + descriptor.shape[axis] - 1, 1))
            continue
        counter, offsets = subscripts[0].counter, [s.offset for s in subscripts]
        first = last = symbol(counter) if counter else 0
        if counter in inner:
            first, last = inner[counter][0], inner[counter][1] - 1
        subset.append((first + min(offsets), last + max(offsets), 1))
    volume = prod(last - first + 1 for first, last, _ in subset if first != last)
    ranges = dace.subsets.Range(subset or [(0, 0, 1)])
    return dace.Memlet(data=elements[0].array, subset=ranges, volume=volume)


class MapNest:
    """Maps in one state. Nodes are placed at a depth, which counts the maps around them."""

    def __init__(self, state: Any, levels: Sequence[Level], declarations: Declarations) -> None:
        self._state, self._declarations = state, declarations
        self._levels = [level for level in levels if level.ranges]
        self._maps = [self._add_map(level) for level in self._levels]
        self.entries = [entry for entry, _ in self._maps]
        self.depth = len(self._levels)
        self._sources: dict[str, tuple[Any, int]] = {}
        self._sinks: dict[str, Any] = {}
        self._entering: dict[tuple[int, str], list[Element]] = defaultdict(list)
        self._leaving: dict[tuple[int, str], list[Element]] = defaultdict(list)

    def _add_map(self, level: Level) -> tuple[Any, Any]:
        steps = zip(level.ranges.values(), level.steps or itertools.repeat(1), strict=False)
        ranges = dace.subsets.Range([(start, stop - 1, step) for (start, stop), step in steps])
        map = dace.nodes.Map(level.label, list(level.ranges), ranges, schedule=level.schedule)
        pair = dace.nodes.MapEntry(map), dace.nodes.MapExit(map)
        self._state.add_nodes_from(pair)
        return pair

    def add_tasklets(self, tasklets: Sequence[Tasklet]) -> None:
        """Each goes as far out as its loops allow. All but the last hand their results on."""
        for tasklet in tasklets:
            needs = [
                n + 1 for n, level in enumerate(self._levels) if tasklet.counters & {*level.ranges}
            ]
            depth = (
                self.depth if tasklet is tasklets[-1] else max(needs, default=min(self.depth, 1))
            )
            node = dace.nodes.Tasklet(
                "compute",
                {name: self._connector_type(name, e) for name, e in tasklet.inputs.items()},
                {name: self._connector_type(name, e) for name, e in tasklet.outputs.items()},
                tasklet.code,
                dace.Language.CPP,
            )
            self._state.add_node(node)
            for connector, element in tasklet.inputs.items():
                self.read([element], node, connector, depth)
            for connector, element in tasklet.outputs.items():
                if tasklet is tasklets[-1]:
                    self.write([element], node, connector)
                else:
                    access = self._state.add_access(element.array)
                    self._state.add_edge(node, connector, access, None, self._memlet([element], {}))
                    self._sources[element.array] = access, depth
            self.keep_inside(node, depth)

    def _connector_type(self, connector: str, element: Element) -> Any:
        dtype = self._declarations.arrays[element.array].dtype
        if dtype == dace.bool_ and connector.startswith("in"):
            dtype = dace.uint8  # GCC does not vectorise a load of a bool
        return dace.pointer(dtype) if connector.startswith(POINTER) else dtype

    def _port_type(self, array: str) -> Any:
        """Of a map's or nested SDFG's connector. DaCe would ask SymPy, which is slow."""
        descriptor = self._declarations.arrays[array]
        is_scalar = isinstance(descriptor, dace.data.Scalar)
        return descriptor.dtype if is_scalar else dace.pointer(descriptor.dtype)

    def _memlet(self, elements: Sequence[Element], inner: Ranges) -> dace.Memlet:
        return memlet(elements, inner, self._declarations)

    def keep_inside(self, node: Any, depth: int) -> None:
        """Only an edge ties a node to its map, so one that reads nothing gets an empty one."""
        if depth and not self._state.in_degree(node):
            self._state.add_nedge(self._maps[depth - 1][0], node, dace.Memlet())

    def _port(self, array: str, depth: int) -> tuple[Any, str | None]:
        if array not in self._sources:
            self._sources[array] = self._state.add_access(array), 0
        source, source_depth = self._sources[array]
        return (
            (source, None) if source_depth == depth else (self._maps[depth - 1][0], f"OUT_{array}")
        )

    def read(
        self, elements: list[Element], node: Any, connector: str, depth: int, inner: Ranges = _NONE
    ) -> None:
        array = elements[0].array
        self._connect(*self._port(array, depth), node, connector, self._memlet(elements, inner))
        for level in range(self._sources[array][1], depth):
            self._entering[level, array] += elements

    def write(
        self, elements: list[Element], node: Any, connector: str, inner: Ranges = _NONE
    ) -> None:
        array = elements[0].array
        self._connect(
            node, connector, *self._sink(array, self.depth), self._memlet(elements, inner)
        )
        for level in range(self.depth):
            self._leaving[level, array] += elements

    def _sink(self, array: str, depth: int) -> tuple[Any, str | None]:
        if depth:
            return self._maps[depth - 1][1], f"IN_{array}"
        if array not in self._sinks:
            self._sinks[array] = self._state.add_access(array)
        return self._sinks[array], None

    def _connect(
        self, source: Any, out: str | None, sink: Any, into: str | None, data: Any
    ) -> None:
        if out and out not in source.out_connectors:
            source.add_out_connector(out, self._port_type(data.data))
        if into and into not in sink.in_connectors:
            sink.add_in_connector(into, self._port_type(data.data))
        self._state.add_edge(source, out, sink, into, data)

    def close(self, inner: Ranges = _NONE) -> None:
        """Draw the memlets through the maps. `inner` has the loops within nested SDFGs."""
        spans = [
            {
                **dict(itertools.chain(*(level.ranges.items() for level in self._levels[n:]))),
                **inner,
            }
            for n in range(self.depth)
        ]
        for (level, array), elements in self._entering.items():
            data = self._memlet(elements, spans[level])
            self._connect(*self._port(array, level), self._maps[level][0], f"IN_{array}", data)
        for (level, array), elements in self._leaving.items():
            data = self._memlet(elements, spans[level])
            self._connect(self._maps[level][1], f"OUT_{array}", *self._sink(array, level), data)
        for level, (entry, _) in enumerate(self._maps):
            self.keep_inside(entry, level)

    def add_nested(
        self,
        sdfg: dace.SDFG,
        reads: Sequence[Element],
        writes: Sequence[Element],
        inner: Ranges,
        definitions: Mapping[str, Any] = _NONE,
        outer: Ranges = _NONE,
    ) -> None:
        """Fill the nest with an SDFG, which may use these elements while its `inner` loops run.

        `outer` has what those loops cover over all iterations of the maps, if that differs.
        """
        shared = {e.array for e in (*reads, *writes)}
        mapping = self._declarations.declare_nested(sdfg, shared, definitions)
        # `add_nested_sdfg` would analyse the whole graph again for the symbols just found.
        node = dace.nodes.NestedSDFG(sdfg.name, sdfg, {}, {}, mapping)
        self._state.add_node(node)
        for array, elements in _by_array(reads).items():
            node.add_in_connector(array, self._port_type(array), force=True)
            self.read(elements, node, array, self.depth, inner)
        for array, elements in _by_array(writes).items():
            node.add_out_connector(array, self._port_type(array), force=True)
            self.write(elements, node, array, inner)
        self.keep_inside(node, self.depth)
        self.close({**inner, **outer})
        for edge in self._state.edges():
            edge.data.dynamic = bool(edge.data.data)


def _by_array(elements: Sequence[Element]) -> dict[str, list[Element]]:
    result = defaultdict(list)
    for element in elements:
        result[element.array].append(element)
    return result


def add_maps(
    region: Any,
    levels: Sequence[Level],
    tasklets: Sequence[Tasklet],
    declarations: Declarations,
    label: str = "loop",
) -> None:
    nest = MapNest(append(region, dace.SDFGState(label)), levels, declarations)
    nest.add_tasklets(tasklets)
    nest.close()


def add_sweep(region: Any, sweep: Sweep, start: Any, stop: Any) -> LoopRegion:
    name = sweep.counter
    if sweep.forward:
        header = f"{name} < {stop}", name, f"{name} = {start}", f"{name} = {name} + 1"
    else:
        header = f"{name} >= {start}", name, f"{name} = {stop - 1}", f"{name} = {name} - 1"
    return append(region, LoopRegion("sweep", *header))


def add_loop(region: Any, loop: Loop, declarations: Declarations) -> None:
    """One map over all points or, for a scan, one over the columns with a loop region inside."""
    if not loop.sweep:
        add_maps(region, [Level(loop.ranges)], loop.tasklets, declarations, f"loop{loop.number}")
        return
    columns = dict(loop.ranges)
    vertical = {loop.sweep.counter: columns.pop(loop.sweep.counter)}
    column = declarations.new_sdfg("column")
    if loop.sweep.start.outputs:
        add_maps(column, [], [loop.sweep.start], declarations)
    add_maps(
        add_sweep(column, loop.sweep, *vertical[loop.sweep.counter]),
        [],
        loop.tasklets,
        declarations,
    )
    carries = set(loop.sweep.start.outputs.values())
    reads, writes = (
        [e for e in used if e not in carries] for used in (loop.reads(), loop.writes())
    )
    nest = MapNest(
        append(region, dace.SDFGState(f"scan{loop.number}")),
        [Level(columns, "columns")],
        declarations,
    )
    nest.add_nested(column, reads, writes, vertical)
