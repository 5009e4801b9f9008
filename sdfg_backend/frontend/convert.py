"""GT4Py's GTIR and types as ours."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gt4py.next import common
from gt4py.next.iterator import ir as itir
from gt4py.next.type_system import type_specifications as ts

from sdfg_backend.ir import nodes, program, signature
from sdfg_backend.ir.builtins import FAR
from sdfg_backend.ir.errors import Location, LoweringError
from sdfg_backend.ir.types import (
    BOOL,
    INT32,
    INT64,
    SCALAR_TYPES,
    Dimension,
    FieldType,
    ListType,
    ScalarType,
    TableType,
    TupleType,
    Type,
)
from sdfg_backend.ir.walk import Task, run


def dimension(dim: Any) -> Dimension:
    return Dimension(str(dim.value), str(dim.kind.value))


def scalar_type(dtype: Any) -> ScalarType:
    name = np.dtype(dtype).name
    if name not in SCALAR_TYPES:
        raise LoweringError(f"the dtype {name} is not supported")
    return SCALAR_TYPES[name]


def table_type(table: Any, name: str = "a table") -> TableType:
    if isinstance(table, common.Connectivity) and not common.Domain.is_finite(table.domain):
        raise LoweringError(
            f"only neighbour tables in memory are supported, not a {table.__class__.__name__}"
        )
    type = table.__gt_type__() if hasattr(table, "__gt_type__") else table
    if not hasattr(type, "max_neighbors"):
        raise LoweringError(
            f"{name} must be a neighbour connectivity, got {table.__class__.__name__}"
        )
    source, local = map(dimension, type.domain)
    skip = None if type.skip_value is None else int(type.skip_value)
    dtype = scalar_type(type.dtype.scalar_type)
    return TableType(source, local, dimension(type.codomain), int(type.max_neighbors), dtype, skip)


def _type(type: Any) -> Any:
    if isinstance(type, ts.ScalarType) and type.kind.name.lower() in SCALAR_TYPES:
        return SCALAR_TYPES[type.kind.name.lower()]
    if isinstance(type, ts.ListType):
        return ListType(dimension(type.offset_type), _type(type.element_type))
    if isinstance(type, ts.FieldType) and isinstance(type.dtype, ts.ScalarType):
        return FieldType(tuple(map(dimension, type.dims)), _type(type.dtype))
    if isinstance(type, ts.TupleType | ts.NamedCollectionType):
        return TupleType(tuple(map(_type, type.types)))
    raise LoweringError(f"values of type {type} are not supported")


def _location(node: Any) -> Location | None:
    return Location(node.location.filename, node.location.line) if node.location else None


def _literal(node: Any) -> nodes.Literal:
    type = _type(node.type)
    if type == BOOL:
        return nodes.Literal(node.value == "True", type)
    return nodes.Literal(float(node.value) if type.is_float else int(node.value), type)


def _extremum(node: nodes.Call) -> nodes.Call:
    """GT4Py starts `max_over` from the least finite float, which would hide a true -inf."""
    function, init = node.args
    sign = {nodes.Ref("maximum"): -1, nodes.Ref("minimum"): 1}.get(function)
    if sign and isinstance(init, nodes.Literal) and init.type.is_float:
        with np.errstate(over="ignore"):
            is_limit = (
                np.dtype(init.type.name).type(init.value) == sign * np.finfo(init.type.name).max
            )
        if is_limit:
            return nodes.Call(node.fun, [function, nodes.Literal(sign * math.inf, init.type)])
    return node


class _Converter:
    def __init__(self) -> None:
        self.names: dict[str, nodes.Ref] = {}
        self.offsets: set[str] = set()

    def leaf(self, node: Any) -> nodes.Expr:
        kind = type(node)
        if kind is itir.SymRef:
            if node.id not in self.names:
                self.names[str(node.id)] = nodes.Ref(str(node.id))
            return self.names[node.id]
        if kind is itir.Literal:
            return _literal(node)
        if kind is itir.AxisLiteral:
            return nodes.Axis(dimension(node))
        if kind is itir.CartesianOffset:
            return nodes.CartesianOffset(dimension(node.domain), dimension(node.codomain))
        if kind is itir.InfinityLiteral:
            return nodes.Literal(FAR if node.name == "POSITIVE" else -FAR, INT64)
        if kind is itir.OffsetLiteral and isinstance(node.value, str):
            self.offsets.add(str(node.value))
            return nodes.TableOffset(str(node.value))
        if kind is itir.OffsetLiteral:
            return nodes.Literal(int(node.value), INT32 if abs(node.value) < 2**31 else INT64)
        raise LoweringError(f"GTIR's {kind.__name__} is not supported", _location(node))

    def expr(self, node: Any) -> Task[nodes.Expr]:
        kind = type(node)
        if kind is itir.Lambda or kind is itir.FunctionDefinition:
            return nodes.Lambda([str(p.id) for p in node.params], (yield self.expr(node.expr)))
        if kind is not itir.FunCall:
            return self.leaf(node)
        parts = []
        for part in (node.fun, *node.args):
            is_compound = type(part) is itir.FunCall or type(part) is itir.Lambda
            parts.append((yield self.expr(part)) if is_compound else self.leaf(part))
        call = nodes.Call(parts[0], parts[1:], None, _location(node))
        return _extremum(call) if call.name == "reduce" and len(call.args) == 2 else call

    def block(self, body: Sequence[Any]) -> Task[tuple[program.Stmt, ...]]:
        result: list[program.Stmt] = []
        for stmt in body:
            if isinstance(stmt, itir.IfStmt):
                branches = (
                    (yield self.block(stmt.true_branch)),
                    (yield self.block(stmt.false_branch)),
                )
                result.append(
                    program.IfStmt((yield self.expr(stmt.cond)), *branches, _location(stmt))
                )
            else:
                parts = [run(self.expr(part)) for part in (stmt.expr, stmt.domain, stmt.target)]
                result.append(program.SetAt(parts[0], parts[1], parts[2], _location(stmt)))
        return tuple(result)


def _local_dims(types: Sequence[Type]) -> set[Dimension]:
    leaves = (leaf for type in types for _, leaf in signature.split("", type))
    return {leaf.local for leaf in leaves if isinstance(leaf, FieldType) and leaf.local}


def convert(
    source: Any, types: Sequence[Any], offset_provider: Mapping[str, Any], column_axis: Any = None
) -> program.Program:
    """Only the functions and tables that the program can reach are kept."""
    converter = _Converter()
    try:
        params = [
            program.Param(str(p.id), _type(t)) for p, t in zip(source.params, types, strict=True)
        ]
        temporaries = [
            program.Temporary(str(temp.id), run(converter.expr(temp.domain)), _type(temp.dtype))
            for temp in source.declarations
        ]
    except LoweringError as error:
        raise error.at(_location(source)) from None
    body = run(converter.block(source.body))
    definitions = {str(function.id): function for function in source.function_definitions}
    functions: dict[str, nodes.Expr] = {}
    while called := sorted(converter.names.keys() & definitions.keys() - functions.keys()):
        functions.update({name: run(converter.expr(definitions[name])) for name in called})
    local = _local_dims([param.type for param in params])
    wanted = converter.offsets | {dim.name for dim in local}
    unnamed = {dim for dim in local if dim.name not in offset_provider}
    tables = {
        name: type
        for name, table in sorted(offset_provider.items())
        if (name in wanted or unnamed) and not isinstance(table, common.Dimension)
        if (type := table_type(table, f"'{name}'")).local in unnamed or name in wanted
    }
    axis = column_axis and dimension(column_axis)
    return program.Program(
        str(source.id), tuple(params), body, functions, tuple(temporaries), tables, axis
    )
