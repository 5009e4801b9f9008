"""Fields that are put together from regions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, is_call
from sdfg_backend.lowering.context import Context

if TYPE_CHECKING:
    from sdfg_backend.lowering.builder import Builder


class ConcatWhere:
    """`concat_where(axis < bound, a, b)`: each branch is computed on its side of the cut."""

    def matches(self, call: Call) -> bool:
        return is_call(call, "concat_where")

    def translate(self, call: Call, ctx: Context, builder: Builder) -> None:
        for branch, box in zip(call.args[1:], ctx.box.halves(call.args[0]), strict=True):
            builder.lower(branch, ctx.into(ctx.targets, (box,)))
