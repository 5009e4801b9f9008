"""Reductions over neighbours."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, is_applied
from sdfg_backend.lowering.context import StencilContext
from sdfg_backend.lowering.values import Value

if TYPE_CHECKING:
    from sdfg_backend.lowering.iterator.visitor import StencilBuilder


class Reduce:
    """`reduce(function, init)(lists...)`: an unrolled fold over the neighbours that exist."""

    def matches(self, call: Call) -> bool:
        return is_applied(call, "reduce")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        function, init = call.fun.args
        lists = [builder.lower(arg, ctx) for arg in call.args]
        total = builder.lower(init, ctx)
        for number in range(
            builder.program.width(next(a.type.dim for a in call.args if a.type.dim))
        ):
            _, values, exists = zip(*(each.slot(number) for each in lists), strict=True)
            folded = builder.apply(function, ctx, total, *values)
            total = builder.select(builder.all_of(exists), folded, total)
        return total
