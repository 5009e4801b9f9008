"""What an expression can evaluate to while a program is normalised, besides a typed node."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import Axis, CartesianOffset, Expr, Lambda, Literal, TableOffset
from sdfg_backend.ir.types import Dimension, FieldType, ListType, ScalarType

Value = Any  # a typed node, a Python tuple of values, or one of the classes below


class Scope:
    """Names in sight, each with its value and the stencil that bound it."""

    __slots__ = ("names", "outer")

    def __init__(self, names: dict[str, tuple[Value, object]], outer: Scope | None) -> None:
        self.names, self.outer = names, outer

    def find(self, name: str) -> tuple[Value, object] | None:
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.outer
        if scope is None:
            return None
        # Keeping the answer here stops a long chain of lets from being searched again and again.
        self.names[name] = scope.names[name]
        return self.names[name]

    def visible(self) -> Iterator[str]:
        scope: Scope | None = self
        while scope:
            yield from scope.names
            scope = scope.outer


@dataclass(frozen=True)
class Closure:
    function: Lambda
    scope: Scope


@dataclass(frozen=True)
class Builtin:
    """A builtin function, with its first arguments if it is one that is called twice."""

    name: str
    bound: tuple[Value, ...] | None = None


@dataclass(frozen=True)
class FieldIterator:
    field: Value  # or a tuple of fields
    path: tuple[tuple[Any, Expr], ...] = ()


@dataclass(frozen=True)
class LiftedIterator:
    function: Value
    arguments: tuple[Value, ...]


@dataclass(frozen=True)
class EitherIterator:
    condition: Expr
    then: Value
    otherwise: Value


ITERATORS = (FieldIterator, LiftedIterator, EitherIterator)


@dataclass(frozen=True)
class Domain:
    ranges: tuple[tuple[Dimension, Expr, Expr], ...]


@dataclass(frozen=True)
class Region:
    """The condition of a `concat_where`: `less` of an axis and a bound, `not_`, `and_` or `or_`."""

    name: str
    parts: tuple[Any, ...]


def describe(value: Value) -> str:
    """A value's kind, for an error message."""
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    if isinstance(value, Expr) and isinstance(value.type, ScalarType | ListType | FieldType):
        return str(value.type)
    kinds: list[tuple[Any, str]] = [
        (ITERATORS, "an iterator"),
        ((Closure, Builtin), "a function"),
        ((Domain, Region), "a domain"),
        ((TableOffset, CartesianOffset), "an offset"),
        (Axis, "a dimension"),
    ]
    return next((text for kind, text in kinds if isinstance(value, kind)), "a type")


def expect(holds: object, who: str, wanted: str, value: Value) -> None:
    if not holds:
        raise LoweringError(f"'{who}' needs {wanted}, got {describe(value)}")


def is_list(value: Value) -> bool:
    return isinstance(value, Expr) and isinstance(value.type, ListType)


def is_positional(value: Value) -> bool:
    """Whether a value that a stencil has bound may differ from one point to the next."""
    is_data = isinstance(value, Expr) and isinstance(value.type, ScalarType | ListType)
    return isinstance(value, ITERATORS) or (is_data and not isinstance(value, Literal))


def is_integer(value: Value) -> bool:
    return isinstance(value, Expr) and isinstance(value.type, ScalarType) and value.type.is_integer


def flattened(value: Value) -> list[Value]:
    return (
        [x for member in value for x in flattened(member)] if isinstance(value, tuple) else [value]
    )


def member_wise(function: Callable[..., Value], who: str, *values: Value) -> Value:
    """Apply `function` to the matching members of tuples of one shape."""
    shapes = {len(value) if isinstance(value, tuple) else None for value in values}
    if shapes == {None}:
        return function(*values)
    if len(shapes) > 1:
        raise LoweringError(f"'{who}' cannot match {' with '.join(map(describe, values))}")
    return tuple(member_wise(function, who, *members) for members in zip(*values, strict=True))
