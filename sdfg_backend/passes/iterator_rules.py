"""How the evaluator treats the builtins of stencil bodies: iterators and neighbour lists."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import (
    Call,
    CartesianOffset,
    Expr,
    Lambda,
    Literal,
    Ref,
    TableOffset,
    call,
    is_applied,
    is_call,
)
from sdfg_backend.ir.types import BOOL, LOCAL, Dimension, ListType
from sdfg_backend.ir.walk import Task
from sdfg_backend.passes import fields, scalars
from sdfg_backend.passes.evaluator import Evaluator, Rule
from sdfg_backend.passes.field_rules import ANY_LOCAL, apply_stencil
from sdfg_backend.passes.inline import Inliner
from sdfg_backend.passes.values import (
    ITERATORS,
    Builtin,
    EitherIterator,
    FieldIterator,
    LiftedIterator,
    Value,
    expect,
    is_integer,
    is_list,
    member_wise,
)

Path = Sequence[tuple[Any, Expr]]


def _relevant(evaluator: Evaluator, path: Path, dims: Sequence[Dimension]) -> Path:
    """The shifts that matter to a field with these dimensions, or that can leave the mesh."""
    needed, kept = set(dims), []
    for offset, amount in reversed(path):
        table = evaluator.program.table(offset.name) if isinstance(offset, TableOffset) else None
        ends = table or offset
        if ends.target in needed or (table and table.skip_value is not None):
            needed = needed - {ends.target} | {ends.source}
            kept.append((offset, amount))
    return kept[::-1]


def _is_runtime(path: Path) -> bool:
    return not all(isinstance(amount, Literal) for _, amount in path)


def _emit(evaluator: Evaluator, field: Any, path: Path, dims: Sequence[Dimension]) -> Expr:
    """The expression for an iterator over `field`, as far as its position along `dims` matters."""
    path = _relevant(evaluator, path, dims)
    iterator: Expr = evaluator.iterator(field)
    if _is_runtime(path):
        # Nobody knows which points will be read, so a producer is recomputed at each read.
        iterator = Inliner(
            lambda source: evaluator.iterator(source) if fields.is_leaf(source) else None
        ).iterator(field)
    if not path:
        return iterator
    return Call(call("shift", *(part for pair in path for part in pair)), [iterator], iterator.type)


def _read(evaluator: Evaluator, field: Any, path: Path) -> Expr:
    is_constant = is_applied(field, "as_fieldop") and not field.args
    if (is_constant or field.type.local == ANY_LOCAL) and not _relevant(
        evaluator, path, field.type.axes
    ):
        return fields.stencil(field).body
    if field.type.local == ANY_LOCAL:
        raise LoweringError("a field of constant lists cannot be shifted")
    return fields.deref(_emit(evaluator, field, path, field.type.axes))


def _as_stored(evaluator: Evaluator, iterator: Value) -> Task[FieldIterator]:
    """The iterator as a position in a field, which a lifted stencil becomes when it is moved."""
    if not isinstance(iterator, LiftedIterator):
        expect(isinstance(iterator, FieldIterator), "shift", "an iterator over a field", iterator)
        return iterator
    args: list[FieldIterator] = []
    for arg in iterator.arguments:
        args.append((yield _as_stored(evaluator, arg)))
    shared = 0
    while args and all(a.path[shared:] and a.path[shared] == args[0].path[shared] for a in args):
        shared += 1
    rest = [replace(arg, path=arg.path[shared:]) for arg in args]
    field = yield apply_stencil(evaluator, iterator.function, rest)
    return FieldIterator(field, args[0].path[:shared] if args else ())


def _deref(evaluator: Evaluator, iterator: Value) -> Task[Value]:
    if isinstance(iterator, tuple):
        values = []
        for member in iterator:
            values.append((yield _deref(evaluator, member)))
        return tuple(values)
    if isinstance(iterator, EitherIterator):
        branches = yield _deref(evaluator, (iterator.then, iterator.otherwise))
        return (yield evaluator.apply(Builtin("if_"), [iterator.condition, *branches]))
    if isinstance(iterator, LiftedIterator):
        return (yield evaluator.apply(iterator.function, iterator.arguments))
    expect(isinstance(iterator, FieldIterator), "deref", "an iterator", iterator)
    return member_wise(
        lambda field: _read(evaluator, field, iterator.path), "deref", iterator.field
    )


def _can_deref(evaluator: Evaluator, iterator: Value) -> Task[Value]:
    stored = yield _as_stored(evaluator, iterator)
    if not _relevant(evaluator, stored.path, ()):
        return scalars.TRUE
    # Only the position matters, so the field is exchanged for one that needs no computing.
    anywhere = fields.index(Dimension(""))
    return call("can_deref", _emit(evaluator, anywhere, stored.path, ()), type=BOOL)


def _shift(evaluator: Evaluator, offsets: Value, *args: Value) -> Task[Value]:
    expect(
        len(args) == 1 and isinstance(args[0], ITERATORS), "shift", "one iterator", (*args, ())[0]
    )
    expect(len(offsets) % 2 == 0, "shift", "pairs of an offset and an amount", offsets)
    path = tuple(zip(offsets[::2], offsets[1::2], strict=True))
    for offset, amount in path:
        expect(isinstance(offset, TableOffset | CartesianOffset), "shift", "an offset", offset)
        expect(is_integer(amount), "shift", "an integer amount", amount)
        if isinstance(offset, TableOffset):
            _check_slot(amount, evaluator.program.table(offset.name).width, offset.name)
    if isinstance(args[0], EitherIterator):
        then = yield _shift(evaluator, offsets, args[0].then)
        otherwise = yield _shift(evaluator, offsets, args[0].otherwise)
        return replace(args[0], then=then, otherwise=otherwise)
    stored = yield _as_stored(evaluator, args[0])
    return replace(stored, path=stored.path + path)


def _check_slot(slot: Expr, width: int, table: str) -> None:
    if not isinstance(slot, Literal):
        raise LoweringError(f"a shift through '{table}' needs a constant neighbour number")
    if not 0 <= slot.value < width:
        raise LoweringError(f"'{table}' has {width} neighbours, so there is no number {slot.value}")


def _lift(evaluator: Evaluator, bound: Value, *args: Value) -> Value:
    for arg in args:
        expect(isinstance(arg, ITERATORS), "lift", "iterators", arg)
    return LiftedIterator(bound[0], args)


def _scan_in_stencil(evaluator: Evaluator, bound: Value, *args: Value) -> Task[Value]:
    if evaluator.stencil is None:
        raise LoweringError("'scan' must be the stencil of an 'as_fieldop' or be called in one")
    stored = yield _as_stored(evaluator, _lift(evaluator, (Builtin("scan", bound),), *args))
    return (yield _deref(evaluator, stored))


def _neighbors(evaluator: Evaluator, offset: Value, iterator: Value) -> Task[Value]:
    expect(isinstance(offset, TableOffset), "neighbors", "the name of a table", offset)
    table = evaluator.program.table(offset.name)
    stored = yield _as_stored(evaluator, iterator)

    def one(field: Expr) -> Expr:
        dims = [table.source, *(dim for dim in field.type.axes if dim != table.target)]
        type = ListType(Dimension(offset.name, LOCAL), field.type.element)
        return call("neighbors", offset, _emit(evaluator, field, stored.path, dims), type=type)

    return member_wise(one, "neighbors", stored.field)


def _make_const_list(evaluator: Evaluator, value: Value) -> Value:
    expect(scalars.is_scalar(value), "make_const_list", "a scalar", value)
    return call("make_const_list", value, type=ListType(None, value.type))


def _list_get(evaluator: Evaluator, index: Value, items: Value) -> Value:
    expect(is_integer(index), "list_get", "an integer index", index)

    def one(value: Value) -> Expr:
        expect(is_list(value), "list_get", "a list", value)
        if is_call(value, "make_const_list"):
            return value.args[0]
        name = value.type.dim and evaluator.program.table_of(value.type.dim)
        if name in evaluator.program.tables and isinstance(index, Literal):
            _check_slot(index, evaluator.program.table(name).width, name)
        return call("list_get", index, value, type=value.type.element)

    return member_wise(one, "list_get", items)


def _on_elements(
    evaluator: Evaluator, who: str, function: Value, lists: Sequence[Value], *leading: Expr
) -> Task[tuple[list[str], Value, Dimension | None]]:
    """Evaluate `function` on stand-ins for the lists' elements; also give the lists' dimension."""
    for value in lists or [()]:
        expect(is_list(value), who, "lists", value)
    dims = [value.type.dim for value in lists if value.type.dim]
    tables = sorted({evaluator.program.table_of(dim) for dim in dims})
    kinds = {(table.width, table.skip_value) for table in map(evaluator.program.table, tables)}
    if len(tables) > 1 and (len(kinds) > 1 or kinds.pop()[1] is not None):
        raise LoweringError(f"'{who}' mixes the neighbours of {' and '.join(tables)}")
    types = [value.type for value in leading] + [value.type.element for value in lists]
    evaluator.list_depth += 1
    names = [f"x{evaluator.list_depth}_{n}" for n in range(len(types))]
    body = yield evaluator.apply(function, list(map(Ref, names, types)))
    evaluator.list_depth -= 1
    return names, body, dims[0] if dims else None


def _map_list(evaluator: Evaluator, bound: Value, *lists: Value) -> Task[Value]:
    names, body, dim = yield _on_elements(evaluator, "map_list", bound[0], lists)

    def one(member: Value) -> Expr:
        expect(scalars.is_scalar(member), "map_list", "a function that gives scalars", member)
        return Call(call("map_list", Lambda(names, member)), lists, ListType(dim, member.type))

    return member_wise(one, "map_list", body)


def _reduce(evaluator: Evaluator, bound: Value, *lists: Value) -> Task[Value]:
    function, init = bound
    expect(scalars.is_scalar(init), "reduce", "a scalar to start from", init)
    elements = [v.type.element for v in lists if is_list(v) and is_integer(init)]
    if elements and not isinstance(elements[0], ListType) and elements[0].size > init.type.size:
        init = scalars.cast(init, elements[0]) if elements[0].is_integer else init
    names, body, dim = yield _on_elements(evaluator, "reduce", function, lists, init)
    expect(dim, "reduce", "a list that is not constant", lists[0])
    fits = scalars.is_scalar(body) and body.type == init.type
    expect(fits, "reduce", f"a function that gives {init.type}, like its initial value", body)
    return Call(call("reduce", Lambda(names, body), init), lists, init.type)


RULES: dict[str, Rule] = {
    "can_deref": _can_deref,
    "deref": _deref,
    "list_get": _list_get,
    "make_const_list": _make_const_list,
    "neighbors": _neighbors,
}
APPLIED_RULES: dict[str, Rule] = {
    "lift": _lift,
    "map_list": _map_list,
    "reduce": _reduce,
    "scan": _scan_in_stencil,
    "shift": _shift,
}
