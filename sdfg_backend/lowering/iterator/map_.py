"""Functions of each neighbour."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, is_applied
from sdfg_backend.lowering.context import StencilContext
from sdfg_backend.lowering.values import List, Slot, Value

if TYPE_CHECKING:
    from sdfg_backend.lowering.iterator.visitor import StencilBuilder


class MapList:
    """`map_list(function)(lists...)`: the function of each slot, unrolled."""

    def matches(self, call: Call) -> bool:
        return is_applied(call, "map_list")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        function, lists = call.fun.args[0], [builder.lower(arg, ctx) for arg in call.args]
        slots = []
        for number in range(builder.program.width(call.type.dim) if call.type.dim else 1):
            values, if_exists, exists = zip(*(each.slot(number) for each in lists), strict=True)
            value = builder.apply(function, ctx, *values)
            cheaper = value if values == if_exists else builder.apply(function, ctx, *if_exists)
            slots.append(Slot(value, cheaper, builder.all_of(exists)))
        return List(slots.__getitem__ if call.type.dim else lambda number: slots[0])
