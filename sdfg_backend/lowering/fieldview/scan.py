"""Scans."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from sdfg_backend.ir.nodes import Call, is_call
from sdfg_backend.ir.walk import postorder
from sdfg_backend.lowering.code import single_tasklet
from sdfg_backend.lowering.context import Context
from sdfg_backend.lowering.loops import Loop, Sweep
from sdfg_backend.passes import fields

if TYPE_CHECKING:
    from sdfg_backend.lowering.builder import Builder


class ScanResults:
    """`make_tuple(tuple_get(i, as_fieldop(scan(step, forward, init))(fields...)), ...)`.

    One sweep over each column stores the chosen results. The carries are scalars.
    """

    def matches(self, call: Call) -> bool:
        return is_call(call, "make_tuple") and fields.is_scan_result(call.args[0])

    def translate(self, call: Call, ctx: Context, builder: Builder) -> None:
        scan = call.args[0].args[1]
        step, forward, init = scan.fun.args[0].args
        stencil, inner = builder.stencil(step.params[1:], scan.args, ctx)
        counter = builder.counter(fields.axes(scan)[-1])
        registers = [builder.register(value.type) for value in init.args]
        carries = tuple(
            stencil.make("{memory}", value.type, element=register)
            for value, register in zip(init.args, registers, strict=True)
        )
        inner = replace(inner, names={step.params[0]: carries})
        results, first = stencil.lower(step.body, inner), stencil.lower(init, inner)
        stores = [
            store
            for target, member in zip(ctx.targets, call.args, strict=True)
            for store in stencil.stores(target, results[member.args[0].value], inner)
        ]
        # A carry is kept only if a result that is stored, or one that is kept, reads it.
        following = dict(zip(carries, results, strict=True))
        live = set(
            postorder(
                [value for _, value in stores],
                lambda x: [following[x]] if x in following else x.args,
            )
        )
        kept = [n for n, carry in enumerate(carries) if carry in live]
        ranges = builder.ranges(ctx.box)
        start = single_tasklet([(registers[n], first[n]) for n in kept], frozenset())
        stores += [(registers[n], results[n]) for n in kept]
        body = single_tasklet(stencil.finished(stores), frozenset(ranges))
        builder.add_loop(Loop(ranges, [body], Sweep(counter, forward.value, start)), ctx)
