"""Tuples of fields."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, is_call
from sdfg_backend.lowering.context import Context

if TYPE_CHECKING:
    from sdfg_backend.lowering.builder import Builder


class MakeTuple:
    """`make_tuple(fields...)`: each member goes to its own target, on its own box."""

    def matches(self, call: Call) -> bool:
        return is_call(call, "make_tuple")

    def translate(self, call: Call, ctx: Context, builder: Builder) -> None:
        for member, target, box in zip(call.args, ctx.targets, ctx.boxes, strict=True):
            builder.lower(member, ctx.into((target,), (box,)))
