"""The values of a program's bounds and guards, for arguments that are known."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sdfg_backend.ir.builtins import TABLE_REACH
from sdfg_backend.ir.nodes import Call, Expr, Literal, Ref, is_call
from sdfg_backend.ir.program import Program
from sdfg_backend.ir.types import Dimension
from sdfg_backend.ir.walk import postorder
from sdfg_backend.passes import scalars
from sdfg_backend.passes.boxes import Box


@dataclass(frozen=True)
class Folder:
    """`extent` gives the start and stop of a field or table, and `reach` all of `TABLE_REACH`."""

    program: Program
    arguments: Mapping[str, Any]  # the scalars, by name
    extent: Callable[[Any, Dimension], Sequence[int]]
    reach: Callable[..., Sequence[Any]]

    def __call__(self, roots: Iterable[Expr]) -> dict[Expr, Any]:
        """A literal for each node, unless NumPy might round it otherwise than compiled code."""
        values: dict[Expr, Any] = {}
        for node in postorder(roots, self._operands):
            values[node] = self._folded(node, [values[part] for part in self._operands(node)])
        return values

    def _operands(self, node: Any) -> tuple[Any, ...]:
        if not is_call(node, "tuple_get"):
            return node.children[1:]
        field, axis = node.args[1].args
        own = [temp for temp in self.program.temporaries if temp.name == field.name]
        return tuple(Box.of(temp.domain).along(axis.dim).ends[node.args[0].value] for temp in own)

    def _folded(self, node: Any, operands: list[Any]) -> Any:
        if isinstance(node, Ref) and scalars.is_scalar(node):
            return scalars.constant(self.arguments[node.name], node.type)
        if not isinstance(node, Call):
            return node
        if node.name == "tuple_get":
            field, axis = node.args[1].args
            if operands:
                return operands[0]
            return Literal(self.extent(field, axis.dim)[node.args[0].value], node.type)
        if node.name in TABLE_REACH:
            found = self.reach(operands[0].name, *operands[1:])
            return Literal(found[TABLE_REACH.index(node.name)], node.type)
        if node.name == "cast_":
            return scalars.cast(operands[0], node.type)
        if node.name == "if_":
            return scalars.select(*operands)
        is_known = all(isinstance(operand, Literal) for operand in operands)
        if node.name == "divides" and node.type.is_integer and is_known:
            a, b = (operand.value for operand in operands)
            return scalars.constant(b and abs(a) // abs(b) * (-1 if a * b < 0 else 1), node.type)
        return scalars.operate(str(node.name), *operands)
