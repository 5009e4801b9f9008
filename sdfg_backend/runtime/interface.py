"""A program's fields and scalars as its entry point takes them. Python and C++ both follow this."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from functools import cache
from typing import Any

from sdfg_backend.ir import signature
from sdfg_backend.ir.program import Program
from sdfg_backend.ir.signature import Leaf
from sdfg_backend.ir.types import FieldType, TableType


def _code(*facts: Any) -> int:
    return 1 + zlib.crc32(ascii(facts).encode())


@cache
def element_code(dtype: Any, rank: int, target: str) -> int:
    return _code(str(dtype), rank, target)


@cache
def dimensions_code(type: FieldType | TableType) -> int:
    """A table may also be passed as a field, so what only a table has goes in the upper half."""
    if isinstance(type, FieldType):
        return _code(*map(tuple, type.dims))
    return dimensions_code(type.field) + ((_code(tuple(type.target), type.skip_value) >> 3) << 33)


def field_type(leaf: Leaf) -> FieldType:
    return leaf.type.field if isinstance(leaf.type, TableType) else leaf.type


class Interface:
    """`fields` has the passed fields and then the tables. `scalars` has the other arguments."""

    def __init__(self, program: Program) -> None:
        self.leaves = signature.leaves(program)
        names = signature.table_names(program)
        self.tables = [Leaf(label, name, program.tables[label]) for label, name in names.items()]
        self.fields = self._with(True, self.leaves) + self.tables
        self.scalars = self._with(False, self.leaves)
        self.function = signature.mangle("sdfg_run", program.name)

    def tables_after(self, table: TableType) -> list[Leaf]:
        """Those whose rows are the entries of `table`."""
        return [leaf for leaf in self.tables if leaf.type.source == table.target]

    @staticmethod
    def _with(field: bool, leaves: Iterable[Leaf]) -> list[Leaf]:
        return [leaf for leaf in leaves if isinstance(leaf.type, FieldType) == field]
