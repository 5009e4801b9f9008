"""What field translators may do to the SDFG. This is the only place that allocates transients."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import dace
import sympy

from sdfg_backend.ir.nodes import Expr, Literal, Ref, call
from sdfg_backend.ir.program import Program
from sdfg_backend.ir.signature import mangle, table_names
from sdfg_backend.ir.types import INT64, Dimension, FieldType, ScalarType
from sdfg_backend.lowering.context import Context, StencilContext
from sdfg_backend.lowering.graph import Declarations, add_branches, append
from sdfg_backend.lowering.iterator.visitor import StencilBuilder
from sdfg_backend.lowering.loops import Loop, MapNest, add_loop
from sdfg_backend.lowering.registry import Registry
from sdfg_backend.lowering.symbols import array_symbol, dace_type, symbol, transient_type
from sdfg_backend.lowering.values import Element, Extent, Field
from sdfg_backend.passes import bounds, scalars
from sdfg_backend.passes.boxes import Box


class Builder:
    def __init__(self, program: Program, translators: Registry) -> None:
        self.program, self._translators = program, translators
        self.declarations = Declarations()
        self.definitions: dict[str, Expr] = {}  # of the symbols that follow from the arguments
        self._defined: dict[Expr, str] = {}
        self.loop_count = 0
        self.counters: dict[Dimension, str] = {}
        self.fields: dict[str, Field] = {}
        self.tables = {
            label: self.argument(name, program.tables[label].field)
            for label, name in table_names(program).items()
        }

    def lower(self, expr: Expr, ctx: Context) -> None:
        """Compute a field expression where `ctx` says."""
        if not all(box.is_empty for box in ctx.boxes):
            self._translators.translate(expr, ctx, self)

    def define(self, expr: Expr, name: str | None = None) -> str:
        """A symbol with the value of a scalar expression of the program's arguments."""
        if name is None:
            name = self._defined.setdefault(expr, f"b{len(self._defined)}")
        self.definitions[name] = expr
        self.declarations.symbols[name] = dace_type(expr.type)
        return name

    def bound(self, expr: Expr) -> Any:
        """An index for a memlet or a range. All but an added constant is one symbol, for speed."""
        term, offset = bounds.split(expr)
        return symbol(self.define(term)) + offset if term else sympy.Integer(offset)

    def counter(self, dim: Dimension) -> str:
        name = self.counters.setdefault(dim, mangle(f"i{len(self.counters)}", dim.name))
        self.declarations.symbols[name] = dace.int64
        return name

    def _array(
        self, name: str, type: FieldType, extents: Sequence[Extent], is_temporary: bool
    ) -> Field:
        strides = [symbol(array_symbol(name, "stride", axis)) for axis in range(len(extents))]
        dtype = (transient_type if is_temporary else dace_type)(type.dtype)
        # The constructor would spend milliseconds asking SymPy whether the size is negative.
        self.declarations.arrays[name] = array = dace.data.Array(dtype, [1])
        if extents:
            array.shape, array.strides = tuple(extent.size for extent in extents), tuple(strides)
            array.offset = [-extent.start for extent in extents]
            array.total_size = prod(array.shape)
        array.transient, array.may_alias = is_temporary, not is_temporary
        self.fields[name] = Field(name, type, tuple(extents))
        return self.fields[name]

    def argument(self, name: str, type: FieldType) -> Field:
        def own(what: str) -> list[Any]:
            names = [array_symbol(name, what, axis) for axis in range(len(type.dims))]
            self.declarations.symbols.update(dict.fromkeys(names, dace.int64))
            return list(map(symbol, names))

        own("stride")
        return self._array(name, type, list(map(Extent, own("start"), own("size"))), False)

    def temporary(self, name: str, type: FieldType, box: Box) -> Field:
        if type.local:
            box = box.slots(type.local, self.program.width(type.local))
        starts, stops = ([box.along(dim).ends[end] for dim in type.dims] for end in (0, 1))
        lengths = map(partial(scalars.operate, "minus"), stops, starts)
        sizes = [scalars.operate("maximum", length, bounds.number(0)) for length in lengths]
        if prod(size.value if isinstance(size, Literal) else 1 for size in sizes) >= 2**31:
            # A map with constant bounds counts in 32 bits, but a symbol widens the arithmetic.
            sizes = [call("cast_", size, Ref(INT64.name), type=INT64) for size in sizes]
        for axis in range(len(sizes)):
            stride = scalars.folded("multiplies", bounds.number(1), *sizes[axis + 1 :])
            self.define(stride, array_symbol(name, "stride", axis))
        extents = [Extent(*map(self.bound, pair)) for pair in zip(starts, sizes, strict=True)]
        return self._array(name, type, extents, True)

    def register(self, type: ScalarType) -> Element:
        name = f"r{len(self.declarations.arrays)}"
        self.declarations.arrays[name] = dace.data.Scalar(
            transient_type(type), transient=True, storage=dace.StorageType.Register
        )
        return Element(name)

    def stencil(
        self, names: Sequence[str], args: Sequence[Any], ctx: Context
    ) -> tuple[StencilBuilder, StencilContext]:
        """Begin a stencil over `ctx.box`, whose iterators `names` are over the fields `args`."""
        sources = {
            name: ctx.fields[arg.name] if isinstance(arg, Ref) else arg.args[0].dim
            for name, arg in zip(names, args, strict=True)
        }
        stencil = StencilBuilder(self.program, self.tables, sources)
        return stencil, stencil.at_counters({dim: self.counter(dim) for dim in ctx.box.dims})

    def ranges(self, box: Box) -> dict[str, tuple[Any, Any]]:
        return {
            self.counter(r.dim): (self.bound(r.start), self.bound(r.stop)) for r in box.closed()
        }

    def add_loop(self, loop: Loop, ctx: Context) -> None:
        add_loop(ctx.region, loop._replace(number=self.loop_count), self.declarations)
        self.loop_count += 1

    def branches(self, condition: str, ctx: Context, count: int = 2) -> list[Context]:
        """The contexts in which the symbol `condition` holds and does not hold."""
        return [replace(ctx, region=part) for part in add_branches(ctx.region, condition, count)]

    @contextmanager
    def nested(self, ctx: Context, own: Mapping[str, Field]) -> Iterator[Context]:
        """A scope that owns some temporaries, as a nested SDFG."""
        sdfg = self.declarations.new_sdfg("let")
        yield replace(ctx, region=sdfg, fields={**ctx.fields, **own})
        close_regions(sdfg)
        reads, writes = (
            [
                Element(name, (None,) * len(self.fields[name].extents))
                for name in sorted(names & self.fields.keys() - own.keys())
            ]
            for names in accessed(sdfg)
        )
        nest = MapNest(append(ctx.region, dace.SDFGState("let")), [], self.declarations)
        nest.add_nested(sdfg, reads, writes, {})


def accessed(sdfg: dace.SDFG) -> tuple[set[str], set[str]]:
    """The arrays that an SDFG reads, and those that it writes."""
    nodes = [(state, node) for state in sdfg.states() for node in state.data_nodes()]
    return (
        {node.data for state, node in nodes if state.out_degree(node)},
        {node.data for state, node in nodes if state.in_degree(node)},
    )


def close_regions(sdfg: dace.SDFG) -> None:
    """DaCe wants a state in every region, even one that has nothing to do."""
    for region in list(sdfg.all_control_flow_regions()):
        if not region.nodes():
            append(region, dace.SDFGState("nothing"))
