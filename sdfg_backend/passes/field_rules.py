"""How the evaluator treats the builtins that make fields."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sdfg_backend.ir.builtins import FAR
from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import Axis, Expr, Literal, Ref, call, is_call
from sdfg_backend.ir.types import (
    BOOL,
    LOCAL,
    MAX_RANK,
    VERTICAL,
    Dimension,
    ListType,
    TupleType,
)
from sdfg_backend.ir.walk import Task
from sdfg_backend.passes import bounds, fields, scalars
from sdfg_backend.passes.evaluator import Evaluator, Rule
from sdfg_backend.passes.reads import source_of
from sdfg_backend.passes.value_rules import as_region
from sdfg_backend.passes.values import (
    ITERATORS,
    Builtin,
    EitherIterator,
    FieldIterator,
    Region,
    Value,
    expect,
    flattened,
    is_list,
    member_wise,
)

# The local dimension of a field of constant lists, which fits any other.
ANY_LOCAL = Dimension("", LOCAL)


def _dims(evaluator: Evaluator, body: Expr) -> list[Dimension]:
    """The dimensions along which a stencil's value varies; it is broadcast along all others."""
    dims = {source_of(r.offset, dim) for r in evaluator.reads(body) for dim in r.type.axes}
    if len(dims) >= MAX_RANK:
        raise LoweringError(f"a field has at most {MAX_RANK - 1} dimensions besides a local one")
    return list(dims)


def computed(evaluator: Evaluator, body: Value) -> Expr:
    """The field whose value at each point is `body`."""
    element = body.type if scalars.is_scalar(body) or is_list(body) else None
    is_nested = isinstance(element, ListType) and isinstance(element.element, ListType)
    expect(element and not is_nested, "as_fieldop", "a stencil that gives scalars or lists", body)
    if is_call(body, "deref") and isinstance(body.args[0], Ref):
        return evaluator.fields[body.args[0].name]
    if isinstance(element, ListType) and element.dim is None:
        element = ListType(ANY_LOCAL, element.element)
    type = fields.field_type(_dims(evaluator, body), element)
    return evaluator.located(fields.fieldop(body, evaluator.fields, type))


def as_field(evaluator: Evaluator, value: Value, who: str) -> Value:
    def one(member: Value) -> Expr:
        is_constant = scalars.is_scalar(member) or is_list(member)
        expect(is_constant or fields.is_field(member), who, "fields or scalars", member)
        return computed(evaluator, member) if is_constant else member

    if evaluator.stencil is not None:
        raise LoweringError(f"'{who}' cannot be used inside a stencil")
    return member_wise(one, who, value)


def as_sparse(evaluator: Evaluator, field: Any, local: Dimension | None) -> Expr:
    """`field` with its one value repeated along `local`, unless it has entries of its own there."""
    if local is None or field.type.local not in (None, ANY_LOCAL) or field.type.local == local:
        return field
    if not field.type.local:
        value = fields.deref(evaluator.iterator(field))
    elif fields.is_choice(field):
        raise LoweringError("a choice between constant lists has no local dimension")
    else:
        body = fields.stencil(field).body
        value = call("list_get", bounds.number(0), body, type=field.type.dtype)
    return computed(evaluator, call("make_const_list", value, type=ListType(local, value.type)))


def apply_stencil(evaluator: Evaluator, stencil: Value, args: Sequence[Value]) -> Task[Value]:
    """The field, or the tuple of fields, that a stencil makes of iterators."""
    outer, evaluator.stencil = evaluator.stencil, object()
    if isinstance(stencil, Builtin) and stencil.name == "scan" and stencil.bound:
        result = yield _scan(evaluator, args, *stencil.bound)
    else:
        body = yield evaluator.apply(stencil, args)
        result = member_wise(lambda member: computed(evaluator, member), "as_fieldop", body)
    evaluator.stencil = outer
    return result


def _scan(
    evaluator: Evaluator, args: Sequence[Value], step: Value, forward: Value, init: Value
) -> Task[Value]:
    is_flag = isinstance(forward, Literal) and forward.type == BOOL
    expect(is_flag, "scan", "a constant direction", forward)
    first = flattened(init)
    for value in first or [init]:
        is_uniform = scalars.is_scalar(value) and not fields.iterators(value)
        expect(is_uniform, "scan", "scalars that depend on no field to start from", value)
    # A name of its own keeps equal scans apart, as each runs over the range of its own users.
    evaluator.scan_count += 1
    carry = Ref(f"carry{evaluator.scan_count}", TupleType(tuple(value.type for value in first)))

    def members_of(whole: Expr) -> Value:
        parts = enumerate(whole.type.members)
        return member_wise(lambda _: _member(whole, *next(parts)), "scan", init)

    def like(new: Value, old: Expr) -> Expr:
        fits = scalars.is_scalar(new) and new.type.is_float == old.type.is_float
        expect(fits, "scan", f"a step that gives {old.type}, like its initial value", new)
        return scalars.cast(new, old.type)

    result = yield evaluator.apply(step, [members_of(carry), *args])
    body = call("make_tuple", *flattened(member_wise(like, "scan", result, init)))
    dims = _dims(evaluator, body)
    fallback = evaluator.vertical or evaluator.program.column_axis
    vertical = [dim for dim in dims if dim.kind == VERTICAL] or ([fallback] if fallback else [])
    if len(vertical) != 1 or vertical[0].kind != VERTICAL:
        raise LoweringError("'scan' needs exactly one vertical dimension to run along")
    type = TupleType(tuple(fields.field_type([*dims, vertical[0]], v.type) for v in first))
    scan = (carry.name, forward, call("make_tuple", *first))
    return members_of(evaluator.located(fields.fieldop(body, evaluator.fields, type, scan=scan)))


def _member(whole: Expr, index: int, type: Any) -> Expr:
    return call("tuple_get", bounds.number(index), whole, type=type)


def _as_fieldop(evaluator: Evaluator, bound: Value, *args: Value) -> Task[Value]:
    # As in GT4Py, the domain that the users need replaces one that is given.
    iterators = [FieldIterator(field) for field in as_field(evaluator, args, "as_fieldop")]
    return (yield apply_stencil(evaluator, bound[0], iterators))


def _choice(
    evaluator: Evaluator, name: str, condition: Any, then: Value, otherwise: Value
) -> Value:
    def one(a: Any, b: Any) -> Expr:
        local = next((f.type.local for f in (a, b) if f.type.local not in (None, ANY_LOCAL)), None)
        a, b = (as_sparse(evaluator, field, local) for field in (a, b))
        tables = {f.type.local and evaluator.program.table_of(f.type.local) for f in (a, b)}
        if a.type.dtype != b.type.dtype or len(tables) > 1 or a.type.local == ANY_LOCAL:
            raise LoweringError(f"the branches of '{name}' differ: {a.type} and {b.type}")
        if a is b:
            return a
        axis = [condition.args[0].dim] if name == "concat_where" else []
        type = fields.field_type([*a.type.axes, *b.type.axes, *axis], a.type.element)
        return evaluator.located(call(name, condition, a, b, type=type))

    return member_wise(one, name, *as_field(evaluator, (then, otherwise), name))


def _concat_where(evaluator: Evaluator, where: Value, then: Value, otherwise: Value) -> Task[Value]:
    region: Region = as_region(where, "concat_where")
    if region.name == "less":
        cut = region.parts[1]
        if isinstance(cut, Literal) and abs(cut.value) == FAR:
            return then if cut.value > 0 else otherwise
        return _choice(evaluator, "concat_where", call("less", *region.parts), then, otherwise)
    if region.name == "not_":
        return (yield _concat_where(evaluator, region.parts[0], otherwise, then))
    result = then if region.name == "and_" else otherwise
    for part in reversed(region.parts):
        branches = (result, otherwise) if region.name == "and_" else (then, result)
        result = yield _concat_where(evaluator, part, *branches)
    return result


def _if(evaluator: Evaluator, condition: Value, then: Value, otherwise: Value) -> Value:
    expect(scalars.is_scalar(condition) and condition.type == BOOL, "if_", "a bool", condition)
    if isinstance(condition, Literal) and not evaluator.may_read_scans:
        return then if condition.value else otherwise

    def one(a: Value, b: Value) -> Value:
        if scalars.is_scalar(a) and scalars.is_scalar(b):
            return evaluator.keeping_scans(scalars.select(condition, a, b), (condition, a, b))
        if isinstance(a, ITERATORS) and isinstance(b, ITERATORS):
            return EitherIterator(condition, a, b)
        if is_list(a) and is_list(b):
            fit = a.type.element == b.type.element and len({a.type.dim, b.type.dim} - {None}) < 2
            expect(fit, "if_", f"a second branch like its first, {a.type}", b)
            return call("if_", condition, a, b, type=a.type if a.type.dim else b.type)
        return _choice(evaluator, "if_", condition, a, b)

    return member_wise(one, "if_", then, otherwise)


def _index(evaluator: Evaluator, axis: Value) -> Value:
    is_axis = isinstance(axis, Axis) and axis.dim.kind != LOCAL
    expect(is_axis, "index", "a horizontal or vertical dimension", axis)
    return fields.index(axis.dim)


RULES: dict[str, Rule] = {
    "broadcast": lambda evaluator, value, dims: as_field(evaluator, value, "broadcast"),
    "concat_where": _concat_where,
    "if_": _if,
    "index": _index,
}
APPLIED_RULES: dict[str, Rule] = {"as_fieldop": _as_fieldop}
