"""Making iterators, and reading through them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, is_applied, is_call
from sdfg_backend.ir.types import BOOL
from sdfg_backend.lowering.context import StencilContext
from sdfg_backend.lowering.values import Iterator, Value

if TYPE_CHECKING:
    from sdfg_backend.lowering.iterator.visitor import StencilBuilder


class Deref:
    """`deref(iterator)`: the value there, or NaN (0) where a neighbour was skipped."""

    def matches(self, call: Call) -> bool:
        return is_call(call, "deref")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        iterator = builder.lower(call.args[0], ctx)
        return builder.or_missing(iterator.exists, builder.read(iterator))


class CanDeref:
    """`can_deref(iterator)`: whether every neighbour on the way exists."""

    def matches(self, call: Call) -> bool:
        return is_call(call, "can_deref")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        return builder.lower(call.args[0], ctx).exists or builder.literal(True, BOOL)


class Lift:
    """`lift(stencil)(iterators...)`: an iterator over a field that is recomputed at each read.

    The passes give a lifted stencil only unshifted iterators, under their own names.
    """

    def matches(self, call: Call) -> bool:
        return is_applied(call, "lift")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        return Iterator(call.fun.args[0].body, ctx.position)
