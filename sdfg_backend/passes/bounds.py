"""Index arithmetic in one normal form, so that equal bounds are one node and can be compared.

A bound is an int64 expression: a constant, a term plus a constant, or a `minimum`, `maximum` or
`if_` of bounds.
"""

from __future__ import annotations

from functools import lru_cache, reduce

from sdfg_backend.ir.builtins import FAR
from sdfg_backend.ir.nodes import Call, Expr, Literal, call, is_call
from sdfg_backend.ir.types import BOOL, INT64
from sdfg_backend.passes import scalars

# A taller bound is treated as an opaque term, which keeps recursion shallow and rewriting cheap.
_MAX_HEIGHT = 12
_remembered = lru_cache(maxsize=8192)


def number(value: int) -> Literal:
    return Literal(max(-FAR, min(FAR, value)), INT64)


def _is_open(bound: Expr, *names: str) -> bool:
    return bound.height <= _MAX_HEIGHT and is_call(bound, *names)


def split(bound: Expr) -> tuple[Expr | None, int]:
    """A bound's term and the constant added to it."""
    if isinstance(bound, Literal):
        return None, bound.value
    if isinstance(bound, Call) and bound.name == "plus" and isinstance(bound.args[1], Literal):
        return bound.args[0], bound.args[1].value
    return bound, 0


def operands(bound: Expr, name: str) -> list[Expr]:
    """The members of a chain of `minimum` or of `maximum`."""
    if not _is_open(bound, name):
        return [bound]
    return [member for arg in bound.children[1:] for member in operands(arg, name)]


def as_bound(value: Expr) -> Expr:
    """Bring a user's integer expression to normal form."""
    if isinstance(value, Literal):
        return number(value.value)
    if _is_open(value, "plus", "minus", "minimum", "maximum") and value.type.size >= 4:
        assert isinstance(value, Call)
        a, b = map(as_bound, value.args)
        if value.name in ("minimum", "maximum"):
            return extreme(value.name, a, b)
        if isinstance(b, Literal):
            return add(a, b.value if value.name == "plus" else -b.value)
        if isinstance(a, Literal) and value.name == "plus":
            return add(b, a.value)
    if _is_open(value, "cast_") and value.type == INT64 and value.children[1].type.is_integer:
        return as_bound(value.children[1])
    return scalars.cast(value, INT64)


@_remembered
def add(bound: Expr, amount: int) -> Expr:
    if amount == 0:
        return bound
    if _is_open(bound, "minimum", "maximum", "if_"):
        assert isinstance(bound, Call) and bound.name
        moved = [add(arg, amount) for arg in bound.args[-2:]]
        if bound.name == "if_":
            return scalars.select(bound.args[0], *moved)
        return extreme(bound.name, *moved)
    term, offset = split(bound)
    if term is None:
        return bound if abs(offset) == FAR else number(offset + amount)
    return call("plus", term, number(offset + amount), type=INT64) if offset + amount else term


@_remembered
def at_most(a: Expr, b: Expr) -> bool:
    """Whether `a <= b` can be proved."""
    if a is b or a is number(-FAR) or b is number(FAR):
        return True
    if _is_open(a, "maximum", "if_") and all(at_most(x, b) for x in a.children[-2:]):
        return True
    if _is_open(b, "minimum", "if_") and all(at_most(a, x) for x in b.children[-2:]):
        return True
    if _is_open(a, "minimum") and any(at_most(x, b) for x in a.children[1:]):
        return True
    if _is_open(b, "maximum") and any(at_most(a, x) for x in b.children[1:]):
        return True
    (term_a, offset_a), (term_b, offset_b) = split(a), split(b)
    return term_a is term_b and offset_a <= offset_b


def extreme(name: str, *bounds: Expr) -> Expr:
    """The `minimum` or `maximum` of some bounds, without those that cannot be it."""

    def beats(a: Expr, b: Expr) -> bool:
        return at_most(a, b) if name == "minimum" else at_most(b, a)

    kept: list[Expr] = []
    for bound in sorted({m for b in bounds for m in operands(b, name)}, key=lambda b: b.rank):
        if not any(beats(other, bound) for other in kept):
            kept = [other for other in kept if not beats(bound, other)] + [bound]
    return reduce(lambda a, b: call(name, a, b, type=INT64), kept)


@_remembered
def precedes(a: Expr, b: Expr) -> frozenset[Expr]:
    """`a < b` as conditions that must all hold. Moving both sides alike gives the same ones."""
    conditions: set[Expr] = set()
    for start in operands(a, "maximum"):
        for stop in operands(b, "minimum"):
            if at_most(stop, start):
                return frozenset([scalars.FALSE])
            if not at_most(add(start, 1), stop):
                shift = -split(start)[1] if split(start)[0] else -split(stop)[1]
                conditions.add(call("less", add(start, shift), add(stop, shift), type=BOOL))
    return frozenset(conditions)
