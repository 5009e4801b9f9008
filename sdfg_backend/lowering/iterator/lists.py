"""Making lists, and taking them apart."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, Literal, is_call
from sdfg_backend.ir.types import BOOL
from sdfg_backend.lowering.context import StencilContext
from sdfg_backend.lowering.values import List, Slot, Value

if TYPE_CHECKING:
    from sdfg_backend.lowering.iterator.visitor import StencilBuilder


class MakeConstList:
    """`make_const_list(value)`: the same value for every neighbour."""

    def matches(self, call: Call) -> bool:
        return is_call(call, "make_const_list")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        value = builder.lower(call.args[0], ctx)
        return List(lambda number: Slot(value, value))


class ListGet:
    """`list_get(index, list)`. An index that depends on data picks among all entries."""

    def matches(self, call: Call) -> bool:
        return is_call(call, "list_get")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        index, items = call.args
        entries = builder.lower(items, ctx)
        if isinstance(index, Literal) or not items.type.dim:
            return entries.slot(index.value if items.type.dim else 0).value
        result = builder.missing(call.type)
        for number in range(builder.program.width(items.type.dim)):
            is_chosen = builder.make(f"{{0}} == {number}", BOOL, builder.lower(index, ctx))
            result = builder.select(is_chosen, entries.slot(number).value, result)
        return result
