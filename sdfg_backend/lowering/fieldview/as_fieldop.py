"""Field operators."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, Ref, is_applied, members
from sdfg_backend.lowering.code import split_tasklets
from sdfg_backend.lowering.context import Context
from sdfg_backend.lowering.loops import Loop
from sdfg_backend.passes import fields

if TYPE_CHECKING:
    from sdfg_backend.lowering.builder import Builder


class OnDomain:
    """`as_fieldop(deref, domain)(field)`: the field itself, on that domain."""

    def matches(self, call: Call) -> bool:
        return is_applied(call, "as_fieldop") and call.fun.args[0] is Ref("deref")

    def translate(self, call: Call, ctx: Context, builder: Builder) -> None:
        builder.lower(call.args[0], ctx)


class AsFieldop:
    """`as_fieldop(stencil)(fields...)`: one map, which stores each of the stencil's results."""

    def matches(self, call: Call) -> bool:
        return is_applied(call, "as_fieldop")

    def translate(self, call: Call, ctx: Context, builder: Builder) -> None:
        function = fields.stencil(call)
        stencil, inner = builder.stencil(function.params, call.args, ctx)
        stores = [
            store
            for target, result in zip(ctx.targets, members(function.body), strict=True)
            for store in stencil.stores(target, stencil.lower(result, inner), inner)
        ]
        ranges = builder.ranges(ctx.box)
        tasklets = split_tasklets(stencil.finished(stores), frozenset(ranges), builder.register)
        builder.add_loop(Loop(ranges, tasklets), ctx)
