"""The arguments of a program's SDFG, for those who compile and call it with DaCe alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from sdfg_backend import passes
from sdfg_backend.ir.builtins import FAR, TABLE_REACH
from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import Call, TableOffset, is_call
from sdfg_backend.ir.program import Program, expressions
from sdfg_backend.ir.signature import Leaf
from sdfg_backend.ir.types import Dimension, TableType
from sdfg_backend.ir.walk import postorder
from sdfg_backend.lowering.standalone import reach_symbol
from sdfg_backend.lowering.symbols import array_symbol
from sdfg_backend.passes.folding import Folder
from sdfg_backend.runtime import gpu
from sdfg_backend.runtime.arguments import (
    ArgumentError,
    Field,
    as_scalar,
    bound,
    flattened,
    tables_in,
)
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
    interface = Interface(program)
    values = [
        *flattened(program, bound(program, args, {})),
        *tables_in(program, offset_provider or {}),
    ]
    result: dict[str, Any] = {}
    for leaf, value in zip((*interface.leaves, *interface.tables), values, strict=True):
        try:
            if leaf in interface.scalars:
                result[leaf.name] = np.dtype(leaf.type.name).type(as_scalar(value, leaf.type))
            else:
                result |= _array(leaf, value, sdfg)
        except ArgumentError as error:
            raise ArgumentError(f"{program.name}: '{leaf.label}': {error}") from None
    if interface.tables:
        result |= _TableRanges(program, interface, result).symbols()
    return result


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
        self, program: Program, interface: Interface, arguments: Mapping[str, Any]
    ) -> None:
        self._program = passes.apply(program, optimize=False)
        self._interface, self._arguments = interface, arguments
        self._tables = {leaf.label: leaf for leaf in interface.tables}

    def symbols(self) -> dict[str, Any]:
        calls: Any = [n for n in postorder(expressions(self._program)) if is_call(n, *TABLE_REACH)]
        values = Folder(self._program, self._arguments, self._extent, self._scan)(calls)
        return {reach_symbol(c): np.dtype(c.type.name).type(values[c].value) for c in calls}

    def _extent(self, field: Any, dim: Dimension) -> tuple[int, int]:
        leaf = self._tables[field.name] if isinstance(field, TableOffset) else field
        axis = field_type(leaf).dims.index(dim)
        start, size = (self._arguments[array_symbol(leaf.name, x, axis)] for x in ("start", "size"))
        return int(start), int(start + size)

    def _scan(self, label: str, *limits: Any) -> tuple[Any, ...]:
        for node in postorder(limits):
            if isinstance(node, Call):
                raise LoweringError(
                    f"a table's range cannot be found if '{node.name}' decides its rows"
                )
        left, right, first, stop = (limit.value for limit in limits)
        table = self._tables[label]
        start, array = self._extent(table, table.type.source)[0], self._arguments[table.name]
        array = array if isinstance(array, np.ndarray) else gpu.import_cupy().asnumpy(array)
        rows = array[max(first - start, 0) : max(stop - start, 0), left:right]
        if not len(rows):
            return FAR, -FAR, False
        entries = rows[rows != table.type.skip_value]
        if entries.size:
            return int(entries.min()), int(entries.max()) + 1, True
        after = self._interface.tables_after(table.type)
        spare = max((self._extent(leaf, leaf.type.source)[0] for leaf in after), default=0)
        return spare, spare + 1, False
