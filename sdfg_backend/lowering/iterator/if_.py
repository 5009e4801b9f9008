"""Choices at each point."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, is_call
from sdfg_backend.lowering.context import StencilContext
from sdfg_backend.lowering.values import List, Operand, Slot, Value

if TYPE_CHECKING:
    from sdfg_backend.lowering.iterator.visitor import StencilBuilder


class If:
    """`if_(condition, a, b)`: both are computed and one is kept, which vectorises.

    That is safe, because no operation traps and no read leaves its field.
    """

    def matches(self, call: Call) -> bool:
        return is_call(call, "if_")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        condition, then, otherwise = (builder.lower(arg, ctx) for arg in call.args)
        if isinstance(then, Operand):
            return builder.select(condition, then, otherwise)

        def slot(number: int) -> Slot:
            a, b = then.slot(number), otherwise.slot(number)
            value, if_exists = (builder.select(condition, a[n], b[n]) for n in (0, 1))
            return Slot(value, if_exists, builder.all_of([a.exists, b.exists]))

        return List(cache(slot))
