"""Gathering from neighbours."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, is_call
from sdfg_backend.lowering.context import StencilContext
from sdfg_backend.lowering.values import List, Slot, Value

if TYPE_CHECKING:
    from sdfg_backend.lowering.iterator.visitor import StencilBuilder


class Neighbors:
    """`neighbors(table, iterator)`: the list of the values at each neighbour."""

    def matches(self, call: Call) -> bool:
        return is_call(call, "neighbors")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        iterator = builder.lower(call.args[1], ctx)

        def slot(number: int) -> Slot:
            moved = builder.neighbor(iterator, call.args[0].name, number)
            value = builder.read(moved)
            return Slot(builder.or_missing(moved.exists, value), value, moved.exists)

        return List(cache(slot))
