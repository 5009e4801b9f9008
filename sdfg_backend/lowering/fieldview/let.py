"""Names for fields."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sdfg_backend.ir.nodes import Call, Lambda, Ref
from sdfg_backend.lowering.context import Context
from sdfg_backend.passes import fields
from sdfg_backend.passes.boxes import Box

if TYPE_CHECKING:
    from sdfg_backend.lowering.builder import Builder


class Let:
    """`(λ(names) → body)(fields...)`: a nested SDFG that owns the named fields.

    Lets that follow one another share it, so nesting does not grow with a program's length.
    """

    def matches(self, call: Any) -> bool:
        return isinstance(call, Call) and isinstance(call.fun, Lambda)

    def translate(self, call: Any, ctx: Context, builder: Builder) -> None:
        lets, own = [], {}
        while self.matches(call):
            first = call.args[0].args[1] if fields.is_scan_result(call.args[0]) else call.args[0]
            box = Box.of(first.fun.args[1])
            for name, value in zip(call.fun.params, call.args, strict=True):
                own[name] = builder.temporary(name, value.type, box)
            lets.append((call, box))
            call = call.fun.body
        with builder.nested(ctx, own) as inner:
            for let, box in lets:
                targets = tuple(own[name] for name in let.fun.params)
                builder.lower(Call(Ref("make_tuple"), let.args), inner.into(targets, (box,)))
            builder.lower(call, inner)
