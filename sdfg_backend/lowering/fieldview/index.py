"""Fields that need no computing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sdfg_backend.lowering.context import Context
from sdfg_backend.passes import fields

if TYPE_CHECKING:
    from sdfg_backend.lowering.builder import Builder


class Copy:
    """`index(axis)`, or a field in memory: its value at each point is stored."""

    def matches(self, call: Any) -> bool:
        return fields.is_leaf(call)

    def translate(self, call: Any, ctx: Context, builder: Builder) -> None:
        body = fields.deref(fields.iterator("source", call))
        builder.lower(fields.fieldop(body, {"source": call}, call.type), ctx)
