"""How the evaluator treats scalars, tuples, domains and the conditions of `concat_where`."""

from __future__ import annotations

from functools import partial

from sdfg_backend.ir.builtins import OPERATIONS
from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import Axis, Expr, Literal, Ref, call
from sdfg_backend.ir.types import INT64, LOCAL, ScalarType
from sdfg_backend.ir.walk import Task
from sdfg_backend.passes import bounds, fields, scalars
from sdfg_backend.passes.evaluator import Evaluator, Rule
from sdfg_backend.passes.values import (
    Domain,
    FieldIterator,
    Region,
    Value,
    expect,
    flattened,
    is_integer,
)

MAX_TUPLE_DEPTH, MAX_TUPLE_MEMBERS = 32, 10_000
_MIRRORED = {
    "less": "greater",
    "less_equal": "greater_equal",
    "greater": "less",
    "greater_equal": "less_equal",
    "eq": "eq",
    "not_eq": "not_eq",
}


def _compare(name: str, axis: Axis, bound: Expr) -> Region:
    below, through = (Region("less", (axis, bounds.add(bound, n))) for n in (0, 1))
    at = Region("and_", (Region("not_", (below,)), through))
    region = {"less": below, "greater_equal": below, "less_equal": through, "greater": through}
    positive = region.get(name, at)
    return positive if name in ("less", "less_equal", "eq") else Region("not_", (positive,))


def as_region(value: Value, who: str) -> Region:
    if not isinstance(value, Domain):
        expect(isinstance(value, Region), who, "a domain or a comparison with a dimension", value)
        return value
    parts = [
        _compare(name, Axis(dim), bound)
        for dim, start, stop in value.ranges
        for name, bound in (("greater_equal", start), ("less", stop))
    ]
    return Region("and_", tuple(parts))


def _operation(name: str, evaluator: Evaluator, *args: Value) -> Value:
    if name in _MIRRORED and isinstance(args[1], Axis):
        name, args = _MIRRORED[name], args[::-1]
    if name in _MIRRORED and isinstance(args[0], Axis):
        expect(is_integer(args[1]), name, "an integer to compare a dimension with", args[1])
        expect(args[0].dim.kind != LOCAL, name, "a dimension that is not local", args[0])
        return _compare(name, args[0], bounds.as_bound(args[1]))
    if name in ("and_", "or_", "not_") and isinstance(args[0], Region | Domain):
        return Region(name, tuple(as_region(arg, name) for arg in args))
    for arg in args:
        expect(scalars.is_scalar(arg), name, "scalars", arg)
    return evaluator.keeping_scans(scalars.operate(name, *args), args)


def _cast(evaluator: Evaluator, value: Value, type: Value) -> Value:
    expect(scalars.is_scalar(value), "cast_", "a scalar", value)
    expect(isinstance(type, ScalarType), "cast_", "a type to convert to", type)
    return scalars.cast(value, type)


def _depth(value: Value) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, tuple) else 0


def _make_tuple(evaluator: Evaluator, *members: Value) -> Value:
    if len(flattened(members)) > MAX_TUPLE_MEMBERS or _depth(members) > MAX_TUPLE_DEPTH:
        raise LoweringError(
            f"a tuple may nest {MAX_TUPLE_DEPTH} deep and have {MAX_TUPLE_MEMBERS:,} members in all"
        )
    return members


def _tuple_get(evaluator: Evaluator, index: Value, value: Value) -> Value:
    expect(isinstance(index, Literal) and is_integer(index), "tuple_get", "a constant index", index)
    if isinstance(value, FieldIterator):
        return FieldIterator(_tuple_get(evaluator, index, value.field), value.path)
    has_member = isinstance(value, tuple) and -len(value) <= index.value < len(value)
    expect(has_member, "tuple_get", f"a tuple with a member {index.value}", value)
    return value[index.value]


def _map_tuple(deep: bool, evaluator: Evaluator, bound: Value, *args: Value) -> Task[Value]:
    alike = args and all(isinstance(arg, tuple) and len(arg) == len(args[0]) for arg in args)
    expect(alike, "map_tuple", "tuples of one length", args)
    results = []
    for members in zip(*args, strict=True):
        if deep and isinstance(members[0], tuple):
            results.append((yield _map_tuple(deep, evaluator, bound, *members)))
        else:
            results.append((yield evaluator.apply(bound[0], members)))
    return tuple(results)


def _named_range(evaluator: Evaluator, axis: Value, start: Value, stop: Value) -> Value:
    is_axis = isinstance(axis, Axis) and axis.dim.kind != LOCAL
    expect(is_axis, "named_range", "a horizontal or vertical dimension", axis)
    for bound in (start, stop):
        expect(is_integer(bound), "named_range", "integer bounds", bound)
    return Domain(((axis.dim, bounds.as_bound(start), bounds.as_bound(stop)),))


def _domain(evaluator: Evaluator, *parts: Value) -> Value:
    for part in parts:
        expect(isinstance(part, Domain), "domain", "named ranges", part)
    ranges = tuple(r for part in parts for r in part.ranges)
    if len({dim for dim, _, _ in ranges}) < len(ranges):
        raise LoweringError("a domain names one dimension twice")
    return Domain(ranges)


def field_range(field: Ref, axis: Axis) -> tuple[Expr, Expr]:
    """The start and stop of a passed field or a declared temporary."""
    both = call("get_domain_range", field, axis)
    start, stop = (call("tuple_get", bounds.number(n), both, type=INT64) for n in (0, 1))
    return start, stop


def _get_domain_range(evaluator: Evaluator, value: Value, axis: Value) -> Value:
    field = next(iter(flattened(value)), value)
    expect(isinstance(axis, Axis), "get_domain_range", "a dimension", axis)
    is_stored = isinstance(field, Ref) and fields.is_field(field) and axis.dim in field.type.dims
    expect(is_stored, "get_domain_range", f"a passed field with dimension {axis.dim}", field)
    return field_range(field, axis)


RULES: dict[str, Rule] = {
    **{name: partial(_operation, name) for name in OPERATIONS},
    "cast_": _cast,
    "make_tuple": _make_tuple,
    "tuple_get": _tuple_get,
    "named_range": _named_range,
    "cartesian_domain": _domain,
    "unstructured_domain": _domain,
    "get_domain_range": _get_domain_range,
}
APPLIED_RULES: dict[str, Rule] = {
    "map_tuple": partial(_map_tuple, False),
    "tree_map_tuple": partial(_map_tuple, True),
}
