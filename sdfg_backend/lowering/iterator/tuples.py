"""The tuples of a scan's carries, which never reach the SDFG."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, is_call
from sdfg_backend.lowering.context import StencilContext
from sdfg_backend.lowering.values import Value

if TYPE_CHECKING:
    from sdfg_backend.lowering.iterator.visitor import StencilBuilder


class MakeTuple:
    def matches(self, call: Call) -> bool:
        return is_call(call, "make_tuple")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        return tuple(builder.lower(arg, ctx) for arg in call.args)


class TupleGet:
    def matches(self, call: Call) -> bool:
        return is_call(call, "tuple_get")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        return builder.lower(call.args[1], ctx)[call.args[0].value]
