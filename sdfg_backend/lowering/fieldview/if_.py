"""A choice of fields by a scalar."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, is_call
from sdfg_backend.lowering.context import Context

if TYPE_CHECKING:
    from sdfg_backend.lowering.builder import Builder


class If:
    """`if_(scalar, a, b)`: a conditional block, of which one branch runs."""

    def matches(self, call: Call) -> bool:
        return is_call(call, "if_")

    def translate(self, call: Call, ctx: Context, builder: Builder) -> None:
        contexts = builder.branches(builder.define(call.args[0]), ctx)
        for branch, inner in zip(call.args[1:], contexts, strict=True):
            builder.lower(branch, inner)
