"""Scalars that follow from the arguments alone: bounds, sizes and conditions, as C++."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sdfg_backend.ir.builtins import TABLE_REACH
from sdfg_backend.ir.nodes import Call, Expr, TableOffset, is_call
from sdfg_backend.ir.signature import table_names
from sdfg_backend.ir.types import INT64
from sdfg_backend.lowering.code import statements
from sdfg_backend.lowering.context import StencilContext
from sdfg_backend.lowering.iterator import STENCIL_TRANSLATORS
from sdfg_backend.lowering.iterator.visitor import StencilBuilder
from sdfg_backend.lowering.registry import Registry
from sdfg_backend.lowering.symbols import array_symbol
from sdfg_backend.lowering.values import Operand, Value
from sdfg_backend.passes.boxes import Box

if TYPE_CHECKING:
    from sdfg_backend.ir.program import Program


class FieldRange:
    """`tuple_get(0 or 1, get_domain_range(field, axis))`: where a field starts or stops."""

    def matches(self, call: Call) -> bool:
        return is_call(call, "tuple_get") and is_call(call.args[1], "get_domain_range")

    def translate(self, call: Call, ctx: StencilContext, builder: StencilBuilder) -> Value:
        is_stop, (field, axis), program = call.args[0].value, call.args[1].args, builder.program
        if isinstance(field, TableOffset):
            name, type = table_names(program)[field.name], program.table(field.name).field
        else:
            name, type = field.name, field.type
        for temp in program.temporaries:
            if temp.name == name:
                return builder.lower(Box.of(temp.domain).along(axis.dim).ends[is_stop], ctx)
        start, size = (array_symbol(name, x, type.dims.index(axis.dim)) for x in ("start", "size"))
        return builder.make(f"({start} + {size})" if is_stop else start, INT64)


# Gives the operand for one of the `TABLE_REACH` builtins.
Reach = Callable[[Call, StencilContext, StencilBuilder], Operand]


class TableReach:
    """The range of a table's entries. Who scans the table depends on who calls the SDFG."""

    def __init__(self, reach: Reach) -> None:
        self.translate = reach

    def matches(self, call: Call) -> bool:
        return is_call(call, *TABLE_REACH)


def scalar_code(
    program: Program, exprs: Sequence[Expr], reach: Reach
) -> tuple[list[str], list[str]]:
    """Lines of C++, and after them the text of each expression."""
    translators = Registry(FieldRange(), TableReach(reach), *STENCIL_TRANSLATORS.translators)
    builder = StencilBuilder(program, {}, {}, translators)
    lines, results, _ = statements([builder.lower(expr, builder.at({})) for expr in exprs])
    return lines, results
