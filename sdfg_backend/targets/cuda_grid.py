"""How the tiles of a kernel are dealt out to blocks and threads."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import dace
import sympy
from dace.symbolic import CMod, int64, int_floor

from sdfg_backend.ir.nodes import Expr, Literal
from sdfg_backend.ir.types import INT32
from sdfg_backend.lowering.loops import Level
from sdfg_backend.lowering.symbols import symbol
from sdfg_backend.passes import bounds
from sdfg_backend.passes.scalars import cast, operate

_WARP = 32
_LONG_LINES = 150  # longer code needs many registers, and smaller blocks then fill a GPU better


class Axis(NamedTuple):
    """The range of a counter, in tiles of `size`, of which a block has `threads`."""

    counter: str
    start: Expr
    stop: Expr
    size: int
    threads: int = 1

    def blocks(self) -> Expr:
        step = self.size * self.threads
        length = operate("minus", bounds.add(self.stop, step - 1), self.start)
        return operate(
            "floordiv", operate("maximum", length, bounds.number(0)), bounds.number(step)
        )


def block_shape(axes: Sequence[Axis], sharing: Sequence[str], lines: int) -> list[Axis]:
    """Warps lie along the last axis. A block stacks them along one where they read the same."""
    if not axes:
        return []
    *outer, last = axes
    total, rows = 128 if lines > _LONG_LINES else 256, 1
    stackable = [n for counter in sharing for n, a in enumerate(outer) if a.counter == counter]
    for n in stackable[:1]:
        tiles = outer[n].blocks()
        count = tiles.value if isinstance(tiles, Literal) else 0
        rows = min((4, 2, 1), key=lambda rows: -count % rows) if count < 64 else 4
        outer[n] = outer[n]._replace(threads=rows)
    # Allocators align index 0, so a warp that starts at a multiple reads whole cache lines.
    misalignment = operate("mod", last.start, bounds.number(_WARP))
    last = last._replace(start=operate("minus", last.start, misalignment), threads=_WARP)
    warps = last.blocks()
    across = max(1, warps.value) * _WARP if isinstance(warps, Literal) else total
    across = min(across, total // rows)
    if outer and rows == 1:  # short rows would leave blocks small
        outer[-1] = outer[-1]._replace(threads=total // across)
    return [*outer, last._replace(threads=across)]


class Grid:
    """Blocks are numbered along x alone, since a grid's y and z end at 65,535.

    Those over one set of columns come in a row, and so find its tables and coefficients in cache.
    `define` gives a symbol or a number with the value of an expression.
    """

    def __init__(
        self, axes: Sequence[Axis], horizontal: Container[str], define: Callable[[Expr], Any]
    ) -> None:
        self._axes, self._define = axes, define
        self._fastest_first = sorted(axes, key=lambda axis: axis.counter not in horizontal)[::-1]

    def levels(self) -> list[Level]:
        zero, one = sympy.Integer(0), sympy.Integer(1)
        counts = [axis.blocks() for axis in self._axes] or [bounds.number(1)]
        blocks = self._define(cast(reduce(partial(operate, "multiplies"), counts), INT32))
        threads = {
            f"{axis.counter}_thread": (zero, sympy.Integer(axis.threads))
            for axis in self._axes
            if axis.threads > 1
        }
        return [
            Level({"block": (zero, blocks)}, "blocks", dace.ScheduleType.GPU_Device),
            Level(threads or {"thread": (zero, one)}, "threads", dace.ScheduleType.GPU_ThreadBlock),
        ]

    def tile_starts(self) -> dict[str, Any]:
        """Where a thread's tile begins along each counter."""
        starts, rest = {}, symbol("block", dace.int32)
        for axis in self._fastest_first:
            own, count = rest, self._define(cast(axis.blocks(), INT32))
            if count in (0, 1):
                own = 0
            elif axis is not self._fastest_first[-1]:
                own = CMod(rest, count, evaluate=False)
                rest = int_floor(rest, count, evaluate=False)
            thread = symbol(f"{axis.counter}_thread", dace.int32) if axis.threads > 1 else 0
            tiles = (own and int64(own)) * axis.threads + thread
            starts[axis.counter] = self._define(axis.start) + tiles * axis.size
        return starts
