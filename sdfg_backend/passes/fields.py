"""The field expressions of normalised GTIR.

A field is one of:

- a reference to a parameter or temporary, or `index(axis)`;
- `as_fieldop(λ(names) → body)(fields)`, whose body gives one scalar or list;
- `tuple_get(i, as_fieldop(scan(λ(carry, names) → make_tuple(...), forward, init))(fields))`;
- a choice: `concat_where(axis < bound, a, b)` or `if_(scalar, a, b)`.

Within a program each field has one name, which all stencils use for their iterator over it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from sdfg_backend.ir.errors import Location
from sdfg_backend.ir.nodes import Axis, Call, Expr, Lambda, Ref, call, is_applied, is_call
from sdfg_backend.ir.types import INT32, Dimension, FieldType, IteratorType, ListType, Type, ordered
from sdfg_backend.ir.walk import postorder


def is_field(value: object) -> bool:
    return isinstance(value, Expr) and isinstance(value.type, FieldType)


def is_leaf(node: Expr) -> bool:
    return isinstance(node, Ref) or is_call(node, "index")


def leaf_name(leaf: Any) -> str:
    return leaf.name if isinstance(leaf, Ref) else f"index {leaf.args[0].dim.name}"


def index(dim: Dimension) -> Call:
    return call("index", Axis(dim), type=FieldType((dim,), INT32))


def is_choice(node: Expr) -> bool:
    return is_call(node, "concat_where", "if_")


def is_scan(node: Any) -> bool:
    return is_applied(node, "as_fieldop") and is_call(node.fun.args[0], "scan")


def is_scan_result(node: Expr) -> bool:
    return is_call(node, "tuple_get")


def inputs(node: Any) -> tuple[Expr, ...]:
    """The fields that `node` is computed from."""
    if is_leaf(node):
        return ()
    return node.args[1:] if is_choice(node) or is_scan_result(node) else node.args


def axes(node: Expr) -> tuple[Dimension, ...]:
    return (node.type.members[0] if is_scan(node) else node.type).axes


def stencil(node: Any) -> Lambda:
    return node.fun.args[0].args[0] if is_scan(node) else node.fun.args[0]


def arguments(node: Any) -> dict[str, Expr]:
    """The fields of an `as_fieldop`, by the names that its stencil knows them by."""
    return dict(zip(stencil(node).params[is_scan(node) :], node.args, strict=True))


def field_type(dims: Sequence[Dimension], element: Any) -> FieldType:
    if isinstance(element, ListType):
        assert element.dim and not isinstance(element.element, ListType)
        return FieldType(ordered([*dims, element.dim]), element.element)
    return FieldType(ordered(dims), element)


def iterator(name: str, field: Expr) -> Ref:
    return Ref(name, IteratorType(field.type))


def deref(iterator: Expr) -> Call:
    return call("deref", iterator, type=iterator.type.field.element)


def iterators(body: Expr) -> list[Ref]:
    """The iterators that a stencil's body names."""

    def children(node: Any) -> Sequence[Expr]:
        return node.args if is_applied(node, "lift") else node.children

    nodes = postorder([body], children)
    return [n for n in nodes if isinstance(n, Ref) and isinstance(n.type, IteratorType)]


def fieldop(
    body: Expr,
    fields: Mapping[str, Expr],
    type: Type | None,
    *domain: Expr,
    scan: Sequence[Any] = (),
    location: Location | None = None,
) -> Call:
    """Close `body` over the `fields` that it names. `scan` is a carry's name, forward and init."""
    names = [ref.name for ref in iterators(body)]
    function: Expr = Lambda([*scan[:1], *names], body)
    if scan:
        function = call("scan", function, *scan[1:])
    return Call(call("as_fieldop", function, *domain), [fields[n] for n in names], type, location)
