"""The arguments of a program's SDFG, for those who compile and call it with DaCe alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sdfg_backend import passes
from sdfg_backend.ir.builtins import FAR, TABLE_REACH
from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import Call, Expr, Literal, Ref, TableOffset, is_call
from sdfg_backend.ir.program import Program, SetAt, statements
from sdfg_backend.ir.signature import Leaf
from sdfg_backend.ir.types import TableType, TupleType, Type
from sdfg_backend.ir.walk import postorder
from sdfg_backend.lowering.standalone import reach_symbol
from sdfg_backend.lowering.symbols import array_symbol
from sdfg_backend.passes import scalars
from sdfg_backend.passes.boxes import Box
from sdfg_backend.runtime import gpu
from sdfg_backend.runtime.arguments import ArgumentError, Field
from sdfg_backend.runtime.interface import Interface, field_type


def sdfg_arguments(
    program: Program,
    /,
    *args: Any,
    offset_provider: Mapping[str, Any] | None = None,
    sdfg: Any = None,
) -> dict[str, Any]:
    """The keywords with which to call `lower(program, ...).compile()`, whatever its schedule.

    Types are checked, but not extents or overlaps, which DaCe takes on trust. A scheduled SDFG
    also trusts that arrays have its layout; give it as `sdfg` to have that checked.
    """
    interface, tables = Interface(program), offset_provider or {}
    values = list(_members(program.name, TupleType(tuple(p.type for p in program.params)), args))
    for table in interface.tables:
        if table.label not in tables:
            raise ArgumentError(f"the offset provider lacks the table '{table.label}'")
        values.append(tables[table.label])
    result: dict[str, Any] = {}
    for leaf, value in zip((*interface.leaves, *interface.tables), values, strict=True):
        try:
            is_scalar = leaf in interface.scalars
            result |= {leaf.name: _scalar(leaf, value)} if is_scalar else _array(leaf, value, sdfg)
        except ArgumentError as error:
            raise ArgumentError(f"{program.name}: '{leaf.label}': {error}") from None
    if tables := {leaf.label: leaf for leaf in interface.tables}:
        result |= _TableRanges(program, tables, result).symbols()
    return result


def _members(name: str, type: Type, value: Any) -> Iterator[Any]:
    if not isinstance(type, TupleType):
        yield value
    elif isinstance(value, tuple | list) and len(value) == len(type.members):
        for member, part in zip(type.members, value, strict=True):
            yield from _members(name, member, part)
    else:
        raise ArgumentError(f"{name}: expected {len(type.members)} values, for {type}")


def _scalar(leaf: Leaf, value: Any) -> Any:
    if isinstance(value, int | float | np.number | np.bool_):
        converted = scalars.constant(value, leaf.type).value
        if leaf.type.is_float or converted == value:
            return np.dtype(leaf.type.name).type(converted)
    raise ArgumentError(f"expected a scalar that fits {leaf.type}")


def _array(leaf: Leaf, value: Any, sdfg: Any) -> dict[str, Any]:
    field, type = value if isinstance(value, Field) else Field(value), field_type(leaf)
    fits = field.dtype == type.dtype.name and len(field.shape) == len(type.dims)
    if not fits or (isinstance(leaf.type, TableType) and field.shape[1] != leaf.type.width):
        raise ArgumentError(f"expected {leaf.type}, got {field}")
    if any(stride % field.dtype.itemsize for stride in field.strides):
        raise ArgumentError("its strides are not whole numbers of elements")
    strides = [stride // field.dtype.itemsize for stride in field.strides]
    compiled_for = sdfg.arrays[leaf.name].strides if sdfg else ()
    for dim, size, stride, fixed in zip(
        type.dims, field.shape, strides, compiled_for, strict=False
    ):
        if fixed == 1 != stride and size > 1:
            raise ArgumentError(f"the SDFG is scheduled for arrays that are contiguous along {dim}")
    facts = {"start": field.start, "size": field.shape, "stride": strides}
    # DaCe takes an array without axes for a scalar.
    return {leaf.name: field.array if field.shape else field.array.reshape(1)} | {
        array_symbol(leaf.name, what, axis): np.int64(number)
        for what, numbers in facts.items()
        for axis, number in enumerate(numbers)
    }


class _TableRanges:
    """Scans the tables as our entry point would. The rows of one may come from another's range."""

    def __init__(
        self, program: Program, tables: Mapping[str, Leaf], arguments: Mapping[str, Any]
    ) -> None:
        self._program = passes.apply(program, optimize=False)
        self._tables, self._arguments = tables, arguments

    def symbols(self) -> dict[str, Any]:
        body = [stmt for stmt in statements(self._program.body) if isinstance(stmt, SetAt)]
        calls = [n for n in postorder(stmt.expr for stmt in body) if is_call(n, *TABLE_REACH)]
        values: dict[Expr, Any] = {}
        for node in postorder(calls, self._operands):
            values[node] = self._folded(node, [values[part] for part in self._operands(node)])
        return {
            reach_symbol(call): np.dtype(call.type.name).type(values[call].value)  # type: ignore[arg-type]
            for call in calls
        }

    def _operands(self, node: Any) -> tuple[Any, ...]:
        if not is_call(node, "tuple_get"):
            return node.children[1:]
        field, axis = node.args[1].args
        own = [temp for temp in self._program.temporaries if temp.name == field.name]
        return tuple(Box.of(temp.domain).along(axis.dim).ends[node.args[0].value] for temp in own)

    def _folded(self, node: Any, operands: list[Any]) -> Any:
        if isinstance(node, Ref) and scalars.is_scalar(node):
            return scalars.constant(self._arguments[node.name], node.type)
        if not isinstance(node, Call):
            return node
        if node.name == "tuple_get":
            if operands:
                return operands[0]
            field, axis = node.args[1].args
            leaf = self._tables[field.name] if isinstance(field, TableOffset) else field
            start, size = self._extent(leaf.name, field_type(leaf).dims.index(axis.dim))
            return Literal(start + size * node.args[0].value, node.type)
        if node.name in TABLE_REACH:
            found = self._scan(self._tables[operands[0].name], *(x.value for x in operands[1:]))
            return Literal(found[TABLE_REACH.index(node.name)], node.type)
        if node.name == "cast_":
            return scalars.cast(operands[0], node.type)
        if node.name == "if_":
            return scalars.select(*operands)
        if node.name == "divides" and node.type.is_integer:
            a, b = (operand.value for operand in operands)
            return scalars.constant(b and abs(a) // abs(b) * (-1 if a * b < 0 else 1), node.type)
        if not isinstance(value := scalars.operate(str(node.name), *operands), Literal):
            # NumPy's result might not be the one that the SDFG computes.
            raise LoweringError(
                f"a table's range cannot be found if '{node.name}' decides its rows"
            )
        return value

    def _extent(self, name: str, axis: int) -> list[int]:
        return [int(self._arguments[array_symbol(name, what, axis)]) for what in ("start", "size")]

    def _scan(self, table: Leaf, left: int, right: int, first: int, stop: int) -> tuple[Any, ...]:
        start, array = self._extent(table.name, 0)[0], self._arguments[table.name]
        array = array if isinstance(array, np.ndarray) else gpu.import_cupy().asnumpy(array)
        rows = array[max(first - start, 0) : max(stop - start, 0), left:right]
        if not len(rows):
            return FAR, -FAR, False
        entries = rows[rows != table.type.skip_value]
        return (int(entries.min()), int(entries.max()) + 1, True) if entries.size else (0, 1, False)
