"""The types of GTIR values."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

HORIZONTAL, LOCAL, VERTICAL = "horizontal", "local", "vertical"
KINDS = (HORIZONTAL, LOCAL, VERTICAL)
MAX_RANK = 6


class Dimension(NamedTuple):
    name: str
    kind: str = HORIZONTAL

    def __str__(self) -> str:
        return self.name


def ordered(dims: Iterable[Dimension]) -> tuple[Dimension, ...]:
    """Distinct dimensions in GT4Py's order, in which a staggered one sorts as its base does."""
    return tuple(
        sorted(set(dims), key=lambda d: (KINDS.index(d.kind), d.name.removeprefix("_Staggered"), d))
    )


@dataclass(frozen=True, slots=True)
class ScalarType:
    """A NumPy dtype, by name."""

    name: str

    @property
    def is_float(self) -> bool:
        return self.name.startswith("float")

    @property
    def is_integer(self) -> bool:
        return "int" in self.name

    @property
    def size(self) -> int:
        return 1 if self.name == "bool" else int(self.name.lstrip("floatuin")) // 8

    @property
    def cpp(self) -> str:
        special = {"bool": "bool", "float32": "float", "float64": "double"}
        return special.get(self.name, f"{self.name}_t")

    def __str__(self) -> str:
        return self.name


_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SCALAR_TYPES = {name: ScalarType(name) for name in ("bool", "float32", "float64", *_INTEGERS)}
BOOL, INT32, INT64 = SCALAR_TYPES["bool"], SCALAR_TYPES["int32"], SCALAR_TYPES["int64"]
FLOAT32, FLOAT64 = SCALAR_TYPES["float32"], SCALAR_TYPES["float64"]


@dataclass(frozen=True, slots=True)
class ListType:
    """One value for each neighbour. A constant list has no dimension until it meets another."""

    dim: Dimension | None
    element: ScalarType | ListType

    def __str__(self) -> str:
        return f"list[{self.dim or ''}: {self.element}]"


@dataclass(frozen=True, slots=True)
class FieldType:
    """A field. A sparse one has one local dimension among its `dims`."""

    dims: tuple[Dimension, ...]
    dtype: ScalarType

    @property
    def local(self) -> Dimension | None:
        return next((d for d in self.dims if d.kind == LOCAL), None)

    @property
    def axes(self) -> tuple[Dimension, ...]:
        """The dimensions that a domain ranges over."""
        return tuple(d for d in self.dims if d.kind != LOCAL)

    @property
    def element(self) -> ScalarType | ListType:
        """What an iterator finds at one position."""
        return ListType(self.local, self.dtype) if self.local else self.dtype

    def __str__(self) -> str:
        return f"field[{', '.join(map(str, self.dims))}: {self.dtype}]"


@dataclass(frozen=True, slots=True)
class IteratorType:
    field: FieldType

    def __str__(self) -> str:
        return f"iterator over {self.field}"


@dataclass(frozen=True, slots=True)
class TupleType:
    members: tuple[Type, ...]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.members))})"


@dataclass(frozen=True, slots=True)
class TableType:
    """A neighbour table: for each point of `source`, `width` indices into `target`."""

    source: Dimension
    local: Dimension
    target: Dimension
    width: int
    dtype: ScalarType = INT32
    skip_value: int | None = None

    @property
    def field(self) -> FieldType:
        return FieldType((self.source, self.local), self.dtype)

    def __str__(self) -> str:
        skip = "" if self.skip_value is None else f", skip {self.skip_value}"
        return f"table[{self.source} -> {self.width} {self.target}: {self.dtype}{skip}]"


Type = ScalarType | ListType | FieldType | IteratorType | TupleType
