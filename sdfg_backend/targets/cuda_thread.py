"""What one thread of a kernel does, drawn as tests, loops over levels and tasklets."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dace
from dace.properties import CodeBlock
from dace.sdfg.state import ConditionalBlock, ControlFlowRegion

from sdfg_backend.lowering.code import Tasklet
from sdfg_backend.lowering.graph import Declarations, append
from sdfg_backend.lowering.loops import Loop, Sweep, add_maps, add_sweep
from sdfg_backend.lowering.values import Element
from sdfg_backend.targets import cuda_columns
from sdfg_backend.targets.cuda_columns import Walk
from sdfg_backend.targets.groups import Halo

_NO_START = Tasklet("", {}, {}, frozenset())


class Thread:
    """`tiles` has the start and size of the thread's tile along each counter that is shared out.

    `hull` gives the range along a counter that covers some loops.
    """

    def __init__(
        self,
        declarations: Declarations,
        tiles: Mapping[str, tuple[Any, int]],
        hull: Callable[[Sequence[Loop], str], tuple[Any, Any]],
    ) -> None:
        self._declarations, self._tiles, self._hull = declarations, tiles, hull
        self.sdfg: dace.SDFG = declarations.new_sdfg("thread")

    def _span(self, counter: str, sides: tuple[int, int]) -> tuple[Any, Any]:
        first, size = self._tiles[counter]
        return first + sides[0], first + size + sides[1]

    def _has_work(self, loop: Loop, halo: Halo) -> list[str]:
        """The tests of whether any of a loop's points are the thread's."""
        tests = []
        for counter, (start, stop) in loop.ranges.items():
            if counter in self._tiles:
                first, last = self._span(counter, halo[counter])
                tests += [f"{start} < {last}", f"{first} < {stop}"]
            is_one_point = counter in self._tiles and last - first == 1
            if not is_one_point and not ((stop - start).is_Integer and stop - start > 0):
                tests.append(f"{start} < {stop}")
        return tests

    def _add(self, region: Any, *tasklets: Tasklet) -> None:
        if tasklets[-1].outputs:
            add_maps(region, [], tasklets, self._declarations)

    def add_nest(self, loop: Loop, halo: Halo, inner: Sequence[str]) -> None:
        """A loop by itself, all of whose range along `inner` is the thread's."""
        region = _only_if(self.sdfg, self._has_work(loop, halo))
        for counter in inner:
            if not loop.sweep or counter != loop.sweep.counter:
                region = add_sweep(region, Sweep(counter, True, _NO_START), *loop.ranges[counter])
        if loop.sweep:
            self._add(region, loop.sweep.start)
            region = add_sweep(region, loop.sweep, *loop.ranges[loop.sweep.counter])
        self._add(region, *loop.tasklets)

    def add_walk(self, walk: Walk, windows: Sequence[Sequence[Element]]) -> None:
        counter = walk.counter
        assert counter
        tests = list(map(self._has_work, walk.loops, walk.halos))
        common = [test for test in tests[0] if all(test in own for own in tests)]
        tests = [[test for test in own if test not in common] for own in tests]
        region = _only_if(self.sdfg, common)
        self._add(region, cuda_columns.clearing(windows))
        bodies = []
        for loop, own in zip(walk.loops, tests, strict=True):
            hoisted = [t for t in loop.tasklets[:-1] if counter not in t.counters]
            bodies.append([t for t in loop.tasklets if t not in hoisted])
            before = _only_if(region, own) if hoisted else region
            for tasklet in hoisted:
                self._add(before, tasklet)
            self._add(region, loop.sweep.start if loop.sweep else _NO_START)

        limits = [self._hull(walk.loops, counter)]
        if counter in self._tiles:
            before, beyond = zip(*(halo[counter] for halo in walk.halos), strict=True)
            limits.append(self._span(counter, (min(before), max(beyond))))
            (start, stop), (first, last) = limits
            ends = f"Max({start}, {first})", f"Min({stop}, {last})"
        else:
            ends = limits[0]
        levels = add_sweep(region, Sweep(counter, walk.is_forward, _NO_START), *ends)
        # nvcc would unroll it, and spend registers that more threads use better.
        levels.unroll, levels.unroll_factor = not walk.step, 1
        for loop, halo, body in zip(walk.loops, walk.halos, bodies, strict=True):
            across = loop._replace(ranges={c: r for c, r in loop.ranges.items() if c != counter})
            own = [test for test in self._has_work(across, halo) if test not in common]
            spans = [loop.ranges[counter]]
            spans += [self._span(counter, halo[counter])] if counter in self._tiles else []
            for (start, stop), (first, last) in zip(spans, limits, strict=True):
                own += [f"{start} <= {counter}"] * (start != first)
                own += [f"{counter} < {stop}"] * (stop != last)
            self._add(_only_if(levels, own), *body)
        self._add(levels, cuda_columns.ageing(windows))


def _only_if(region: Any, tests: Sequence[str]) -> Any:
    if not tests:
        return region
    block = append(region, ConditionalBlock("inside"))
    branch = ControlFlowRegion("then", sdfg=block.sdfg)
    block.add_branch(CodeBlock(" and ".join(tests)), branch)
    return branch
