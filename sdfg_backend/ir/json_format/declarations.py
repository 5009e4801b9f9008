"""Reads a program's dimensions, neighbour tables and types."""

from __future__ import annotations

from typing import Any

from sdfg_backend.ir.json_format.document import Document
from sdfg_backend.ir.json_format.literals import read_literal
from sdfg_backend.ir.types import (
    INT32,
    INT64,
    KINDS,
    LOCAL,
    MAX_RANK,
    SCALAR_TYPES,
    Dimension,
    FieldType,
    ListType,
    ScalarType,
    TableType,
    TupleType,
    Type,
)

MAX_WIDTH = 1024


class Declarations:
    def __init__(self, doc: Document) -> None:
        self.doc = doc
        dimensions, tables = doc.section("dimensions"), doc.section("tables")
        self.dimensions = {name: self._declared(dimensions, name) for name in dimensions}
        self.tables = {name: self._table(tables, name) for name in sorted(tables)}

    def _declared(self, holder: Any, key: str) -> Dimension:
        name = key
        if isinstance(holder[key], dict):
            holder, key = self.doc.record(holder[key], "name kind"), "kind"
            name = self.doc.name(holder, "name")
        kinds = {kind: kind for kind in KINDS}
        return Dimension(name, self.doc.lookup(holder, key, "kind of dimension", kinds))

    def _table(self, holder: Any, key: str) -> TableType:
        doc = self.doc
        table = doc.get(holder, key, dict)
        doc.record(table, "source local target width", "dtype skip_value")
        dims = {role: self.dimension(table, role) for role in ("source", "local", "target")}
        for role, dim in dims.items():
            if (dim.kind == LOCAL) != (role == "local"):
                kind = LOCAL if role == "local" else "horizontal or vertical"
                raise doc.expected(table, role, f"a {kind} dimension")
        if not 0 <= doc.get(table, "width", int) <= MAX_WIDTH:
            raise doc.expected(table, "width", f"a width of 0 to {MAX_WIDTH}")
        dtype = self.dtype(table, "dtype") if "dtype" in table else INT32
        if not dtype.is_integer:
            raise doc.expected(table, "dtype", "an integer dtype")
        if (skip_value := table.get("skip_value")) is not None:
            doc.get(table, "skip_value", int)
            read_literal(doc, table, "skip_value", INT64)
        return TableType(**dims, width=table["width"], dtype=dtype, skip_value=skip_value)

    def dimension(self, holder: Any, key: Any) -> Dimension:
        return self.doc.lookup(holder, key, "dimension", self.dimensions)

    def dtype(self, holder: Any, key: Any) -> ScalarType:
        return self.doc.lookup(holder, key, "dtype", SCALAR_TYPES)

    def param_type(self, holder: Any, key: Any) -> Type:
        if isinstance(value := holder[key], list):
            return TupleType(tuple([self.param_type(value, n) for n in range(len(value))]))
        if not isinstance(value, dict):
            return self.dtype(holder, key)
        names = self.doc.get(self.doc.record(value, "field dtype"), "field", list)
        dims = tuple(self.dimension(names, n) for n in range(len(names)))
        if len(dims) > MAX_RANK:
            raise self.doc.error(names, None, f"a field has at most {MAX_RANK} dimensions")
        if len(set(dims)) < len(dims):
            raise self.doc.error(names, None, "this field has one dimension twice")
        if sum(dim.kind == LOCAL for dim in dims) > 1:
            raise self.doc.error(names, None, "a field has at most one local dimension")
        return FieldType(dims, self.dtype(value, "dtype"))

    def element_type(self, holder: Any, key: Any) -> Type:
        """What a temporary holds at each point."""
        if isinstance(value := holder[key], list):
            return TupleType(tuple([self.element_type(value, n) for n in range(len(value))]))
        if not isinstance(value, dict):
            return self.dtype(holder, key)
        dim = self.dimension(self.doc.record(value, "list dtype"), "list")
        if dim.kind != LOCAL:
            raise self.doc.expected(value, "list", "a local dimension")
        return ListType(dim, self.dtype(value, "dtype"))
