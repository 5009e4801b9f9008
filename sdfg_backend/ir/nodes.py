"""GTIR expressions: immutable, and shared, so that equal expressions are one object."""

from __future__ import annotations

import threading
import weakref
import zlib
from collections.abc import Hashable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, Self

from sdfg_backend.ir.errors import Location
from sdfg_backend.ir.types import Dimension, ScalarType

_shared: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()
_sharing = threading.Lock()
_set, _height, _rank = object.__setattr__, attrgetter("height"), attrgetter("rank")


@lru_cache(maxsize=1024)
def _label_code(label: str) -> int:
    return zlib.crc32(ascii(label).encode())


class Expr:
    """Compare expressions with `is`. `type` is None until the program is normalised."""

    __slots__ = ("__weakref__", "children", "height", "rank", "type")
    children: tuple[Expr, ...]
    type: Any
    height: int
    rank: int  # a hash of the structure that is the same in every process, to sort by

    @classmethod
    def _share(
        cls, key: Hashable, label: str, children: tuple[Expr, ...], type: Any, **fields: Any
    ) -> Self:
        identity = (cls, key, children, type)
        if (node := _shared.get(identity)) is not None:
            return node
        node = object.__new__(cls)
        _set(node, "children", children)
        _set(node, "type", type)
        _set(node, "height", 1 + max(map(_height, children)) if children else 1)
        _set(node, "rank", hash((_label_code(label), *map(_rank, children))))
        for name, value in fields.items():
            _set(node, name, value)
        with _sharing:
            return _shared.setdefault(identity, node)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("GTIR nodes are immutable")

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return self


class Literal(Expr):
    __slots__ = ("value",)
    value: Any  # a Python bool, int or float

    def __new__(cls, value: bool | int | float, type: ScalarType) -> Self:
        # The text tells -0.0 from 0.0 and makes NaN equal to itself.
        return cls._share(repr(value), repr(value), (), type, value=value)

    def __repr__(self) -> str:
        return f"Literal({self.value!r}, {self.type})"


class Ref(Expr):
    """A parameter, a bound name, a function or a builtin."""

    __slots__ = ("name",)
    name: str

    def __new__(cls, name: str, type: Any = None) -> Self:
        return cls._share(name, name, (), type, name=name)

    def __repr__(self) -> str:
        return f"Ref({self.name!r})"


class Axis(Expr):
    __slots__ = ("dim",)
    dim: Dimension

    def __new__(cls, dim: Dimension) -> Self:
        return cls._share(dim, dim.name, (), None, dim=dim)


class TableOffset(Expr):
    """The name of a neighbour table, as `shift` and `neighbors` take it."""

    __slots__ = ("name",)
    name: str

    def __new__(cls, name: str) -> Self:
        return cls._share(name, name, (), None, name=name)


class CartesianOffset(Expr):
    """A move along `source`. It ends on another dimension if one of the two is staggered."""

    __slots__ = ("source", "target")
    source: Dimension
    target: Dimension

    def __new__(cls, source: Dimension, target: Dimension) -> Self:
        label = source.name + target.name
        return cls._share((source, target), label, (), None, source=source, target=target)


class Lambda(Expr):
    __slots__ = ("params",)
    params: tuple[str, ...]

    def __new__(cls, params: Sequence[str], body: Expr) -> Self:
        return cls._share(tuple(params), "lambda", (body,), None, params=tuple(params))

    @property
    def body(self) -> Expr:
        return self.children[0]

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return Lambda(self.params, children[0])


class Call(Expr):
    """`fun(*args)`. A call of a lambda is a let."""

    __slots__ = ("args", "fun", "location", "name")
    fun: Any
    args: tuple[Any, ...]
    location: Location | None
    name: str | None  # of the function, if that is a plain reference

    def __new__(
        cls, fun: Expr, args: Sequence[Expr], type: Any = None, location: Location | None = None
    ) -> Self:
        name = fun.name if isinstance(fun, Ref) else None
        return cls._share(
            location,
            "",
            (fun, *args),
            type,
            fun=fun,
            args=tuple(args),
            location=location,
            name=name,
        )

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return Call(children[0], children[1:], self.type, self.location)

    def __repr__(self) -> str:
        return f"Call({self.name or '...'}, {len(self.args)} arguments)"


def call(name: str, *args: Expr, type: Any = None) -> Call:
    return Call(Ref(name), args, type)


def is_call(node: object, *names: str) -> bool:
    """Whether `node` is `name(...)`."""
    return isinstance(node, Call) and node.name in names


def is_applied(node: object, *names: str) -> bool:
    """Whether `node` is `name(...)(...)`."""
    return isinstance(node, Call) and is_call(node.fun, *names)


def members(node: Any) -> tuple[Any, ...]:
    """The arguments of a `make_tuple`, or else the node alone."""
    return node.args if is_call(node, "make_tuple") else (node,)
