"""Moving iterators."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, Literal, TableOffset, is_applied
from sdfg_backend.ir.types import INT64
from sdfg_backend.lowering.context import StencilContext
from sdfg_backend.lowering.values import Value

if TYPE_CHECKING:
    from sdfg_backend.lowering.iterator.visitor import StencilBuilder


class Shift:
    """`shift(offset, amount, ...)(iterator)`: along a dimension, or through a table."""

    def matches(self, call: Call) -> bool:
        return is_applied(call, "shift")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        iterator = builder.lower(call.args[0], ctx)
        for offset, amount in zip(call.fun.args[::2], call.fun.args[1::2], strict=True):
            if isinstance(offset, TableOffset):
                iterator = builder.neighbor(iterator, offset.name, amount.value)
                continue
            position = dict(iterator.position)
            at = position.pop(offset.source, None)
            if at and isinstance(amount, Literal):
                position[offset.target] = at._replace(offset=at.offset + amount.value)
            elif at:
                distance = builder.lower(amount, ctx)
                base = builder.make("sb::add<int64_t>({0}, {1})", INT64, at.base, distance)
                position[offset.target] = at._replace(base=base, is_unchecked=True)
            iterator = iterator._replace(position=position)
        return iterator
