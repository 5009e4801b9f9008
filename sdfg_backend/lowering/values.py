"""What GTIR expressions become while they are lowered."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sdfg_backend.ir.nodes import Expr
from sdfg_backend.ir.types import Dimension, FieldType, ScalarType


class Extent(NamedTuple):
    """Where an array starts along one axis, and its size there, as SymPy expressions."""

    start: Any
    size: Any


class Field(NamedTuple):
    """An array in the SDFG. Its memlets use GTIR's indices, whatever its origin."""

    name: str
    type: FieldType
    extents: tuple[Extent, ...]


class Subscript(NamedTuple):
    """A loop counter plus `offset`, or the offset alone."""

    counter: str | None
    offset: int


class Element(NamedTuple):
    """What a memlet moves. An axis without a subscript is moved whole, to be indexed by data."""

    array: str
    subscripts: tuple[Subscript | None, ...] = ()


@dataclass(frozen=True, eq=False)
class Operand:
    """A scalar in a tasklet. `template` is C++ over `args`, and over `element` as `{memory}`."""

    template: str
    type: ScalarType
    args: tuple[Operand, ...] = ()
    counters: frozenset[str] = frozenset()  # the loops along which it varies
    element: Element | None = None


class Coordinate(NamedTuple):
    """A position along one dimension."""

    base: Operand
    offset: int = 0
    exists: Operand | None = None  # false once a table on the way had no neighbour
    is_unchecked: bool = False  # whether data moved it, so that it may lie outside any field


Position = dict[Dimension, Coordinate]


class Iterator(NamedTuple):
    """A position in an array, in `index(dimension)`, or in a field that a stencil body computes."""

    source: Field | Dimension | Expr
    position: Position
    exists: Operand | None = None


class Slot(NamedTuple):
    """One entry of a list. `if_exists` is cheaper than `value`, and equal where it exists."""

    value: Any
    if_exists: Any
    exists: Operand | None = None


class List(NamedTuple):
    """A neighbour list. Its entries are made on demand, as a constant list has any number."""

    slot: Callable[[int], Slot]


Value = Any  # an Operand, an Iterator, a List, or a tuple of Operands
