"""Source programs written in Python, in the shapes that GT4Py's front end gives them.

    from tests.support import gtir as g

    difference = g.fop.minus(g.shifted("a", g.I, 1), "a")
    program = g.program(
        g.assign("out", difference, {g.I: (0, "n")}), a=g.field(g.I), out=g.field(g.I), n=g.INT32
    )

Wherever an expression goes, a string is a reference, a float a float64 literal, an int an int32
literal, a NumPy scalar a literal of its dtype, a tuple a `make_tuple`, a dict from dimensions to
bounds a domain, and a Python function a lambda with the same parameter names.
"""

import inspect
from functools import partial

import numpy as np

from sdfg_backend.ir.builtins import FAR
from sdfg_backend.ir.nodes import Axis, Call, CartesianOffset, Lambda, Literal, Ref, TableOffset
from sdfg_backend.ir.program import IfStmt, Param, Program, SetAt, Temporary
from sdfg_backend.ir.types import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    LOCAL,
    SCALAR_TYPES,
    VERTICAL,
    Dimension,
    FieldType,
    ScalarType,
    TableType,
    TupleType,
)

__all__ = ["BOOL", "FLOAT32", "FLOAT64", "INT32", "INT64"]

I, J, K = Dimension("I"), Dimension("J"), Dimension("K", VERTICAL)  # noqa: E741
Cell, Edge, Vertex = Dimension("Cell"), Dimension("Edge"), Dimension("Vertex")
INFINITY, MINUS_INFINITY = Literal(FAR, INT64), Literal(-FAR, INT64)


def local(table_name):
    """The local dimension of a table, which has the table's name."""
    return Dimension(table_name, LOCAL)


def table(name, source, target, width, dtype=INT32, skip_value=None):
    """One entry of a program's `tables`. Join several with `|`."""
    return {name: TableType(source, local(name), target, width, dtype, skip_value)}


def field(*dims, dtype=FLOAT64):
    return FieldType(dims, dtype)


def expr(value):
    match value:
        case np.generic():
            return Literal(value.item(), SCALAR_TYPES[value.dtype.name])
        case bool() | int() | float():
            return Literal(value, {bool: BOOL, int: INT32, float: FLOAT64}[type(value)])
        case str():
            return Ref(value)
        case ScalarType():
            return Ref(value.name)
        case Dimension():
            return Axis(value)
        case tuple():
            return call("make_tuple", *value)
        case dict():
            on_mesh = value.keys() & {Cell, Edge, Vertex}
            ranges = [call("named_range", dim, *bounds) for dim, bounds in value.items()]
            return call("unstructured_domain" if on_mesh else "cartesian_domain", *ranges)
        case _ if callable(value):
            params = list(inspect.signature(value).parameters)
            return lambda_(params, value(*map(Ref, params)))
    return value


def call(fun, *args, location=None):
    return Call(expr(fun), [expr(arg) for arg in args], None, location)


def lambda_(params, body):
    return Lambda(params, expr(body))


def let(body, /, **bindings):
    """`let(fop.plus("x", "x"), x=...)`. Every value sees only the names outside the let."""
    return call(lambda_(list(bindings), body), *bindings.values())


def get(value, *path):
    """A member of a nested tuple."""
    for index in path:
        value = call("tuple_get", index, value)
    return value


# Inside a stencil.


def shift(iterator, *moves):
    """`shift(it, I, 1, "E2C", 0)`: pairs of a dimension or a table's name, and an amount."""
    args = list(moves)
    args[::2] = [
        TableOffset(way) if isinstance(way, str) else CartesianOffset(way, way)
        for way in moves[::2]
    ]
    return call(call("shift", *args), iterator)


def deref(iterator, *moves):
    return call("deref", shift(iterator, *moves) if moves else iterator)


def neighbors(table_name, iterator):
    return call("neighbors", TableOffset(table_name), iterator)


def map_list(function, *lists):
    return call(call("map_list", function), *lists)


def reduce(function, init, *lists):
    return call(call("reduce", function, init), *lists)


# On whole fields.


def stencil(function, *fields, domain=None):
    """`stencil(lambda a: deref(a, I, 1), "a")`: a function of iterators, at every point."""
    return call(call("as_fieldop", function, *([] if domain is None else [domain])), *fields)


def pointwise(function, *fields):
    """A builtin or a function of values, at every point. Scalars may stand for fields."""
    names = [f"__arg{n}" for n in range(len(fields))]
    return stencil(lambda_(names, call(function, *map(deref, names))), *fields)


def shifted(field, *moves):
    return stencil(lambda __it: deref(__it, *moves), field)


def as_offset(field, dim, amounts):
    return stencil(lambda __it, __offset: deref(__it, dim, deref(__offset)), field, amounts)


def gather(table_name, field):
    """`field(E2C)`: a sparse field of each point's neighbours."""
    return stencil(lambda __it: neighbors(table_name, __it), field)


def const_list(field):
    return pointwise("make_const_list", field)


def map_sparse(function, *sparse_fields):
    return pointwise(call("map_list", function), *sparse_fields)


def reduce_sparse(function, init, *sparse_fields):
    return pointwise(call("reduce", function, init), *sparse_fields)


def neighbor_sum(sparse_field, zero=0.0):
    return reduce_sparse("plus", zero, sparse_field)


def where(mask, true, false):
    return pointwise("if_", mask, true, false)


def concat_where(region, true, false):
    """`region` is a domain, or comparisons such as `op.less(K, 3)` joined by `and_` and `or_`."""
    return call("concat_where", region, true, false)


def astype(field, dtype):
    return pointwise(lambda val: call("cast_", val, dtype), field)


def scan(function, init, *fields, forward=True):
    """`scan(lambda total, a: op.plus(total, deref(a)), 0.0, "a")`: a carry, then iterators."""
    return stencil(call("scan", function, forward, init), *fields)


class _Builtins:
    def __init__(self, apply):
        self._apply = apply

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._apply, name)


op = _Builtins(call)  # op.plus(x, y), op.if_(c, x, y), op.index(K): any builtin, as it stands
fop = _Builtins(pointwise)  # fop.plus(a, b): a scalar builtin at every point of fields


# Statements.


def extent(target, *dims):
    """The domain that GT4Py gives an output for which the user names none."""
    ranges = {dim: call("get_domain_range", target, dim) for dim in dims}
    return {dim: (get(bounds, 0), get(bounds, 1)) for dim, bounds in ranges.items()}


def assign(target, value, domain, location=None):
    return SetAt(expr(value), expr(domain), expr(target), location)


def if_stmt(condition, then, otherwise=()):
    return IfStmt(expr(condition), tuple(then), tuple(otherwise))


def temporary(name, domain, dtype=FLOAT64):
    return Temporary(name, expr(domain), _type(dtype))


def _type(value):
    return TupleType(tuple(map(_type, value))) if isinstance(value, tuple) else value


def program(*body, name="test", tables=(), functions=(), temporaries=(), column=None, **params):
    """Statements, then each parameter's type by keyword; a tuple of types is a tuple type."""
    return Program(
        name,
        tuple(Param(label, _type(type)) for label, type in params.items()),
        body,
        {label: expr(function) for label, function in dict(functions).items()},
        tuple(temporaries),
        dict(tables),
        column,
    )
