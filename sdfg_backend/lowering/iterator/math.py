"""Functions of scalars."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.builtins import OPERATIONS
from sdfg_backend.ir.nodes import Call, is_call
from sdfg_backend.lowering.context import StencilContext
from sdfg_backend.lowering.values import Value

if TYPE_CHECKING:
    from sdfg_backend.lowering.iterator.visitor import StencilBuilder


class Cast:
    def matches(self, call: Call) -> bool:
        return is_call(call, "cast_")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        return builder.make(f"{call.type.cpp}({{0}})", call.type, builder.lower(call.args[0], ctx))


class Math:
    """Any row of the table of operations."""

    def matches(self, call: Call) -> bool:
        return call.name in OPERATIONS

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        operation = OPERATIONS[str(call.name)]
        template = call.args[0].type.is_integer and operation.integer_cpp
        operands = (builder.lower(arg, ctx) for arg in call.args)
        return builder.make(template or operation.cpp, call.type, *operands)
