"""Python values as a program's arguments. An array is packed once into an `sdfg_field`."""

from __future__ import annotations

import itertools
import struct
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sdfg_backend.ir.program import Program, suggestion
from sdfg_backend.ir.signature import table_names
from sdfg_backend.ir.types import BOOL, MAX_RANK, FieldType, ScalarType, TableType, TupleType
from sdfg_backend.runtime.interface import dimensions_code, element_code

_SDFG_FIELD = struct.Struct(f"P{3 * MAX_RANK + 4}q")
_MAX_INDEX = 2**48
_ids = itertools.count(1)


class ArgumentError(ValueError):
    """A call that does not fit its program. Nothing has been written."""


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "__cuda_array_interface__")


def as_scalar(value: Any, type: ScalarType) -> Any:
    """The Python number for a scalar argument. Only a float may be rounded."""
    array = np.asarray(value if isinstance(value, int | float | np.generic | np.ndarray) else None)
    kinds = "b" if type == BOOL else "biuf" if type.is_float else "biu"
    if array.shape == () and array.dtype.kind in kinds:
        with np.errstate(over="ignore"):
            converted = array.astype(type.name).item()
        if type.is_float or converted == array.item():
            return converted
    shown = repr(value) if np.isscalar(value) else f"a {value.__class__.__name__}"
    raise ArgumentError(f"expected a scalar that fits {type}, got {shown}")


def flattened(program: Program, args: Sequence[Any]) -> tuple[Any, ...]:
    """The arguments with each tuple replaced by its members."""
    flat: list[Any] = []

    def add(label: str, type: Any, value: Any) -> None:
        if not isinstance(type, TupleType):
            flat.append(value)
        elif isinstance(value, tuple | list) and len(value) == len(type.members):
            for member, part in zip(type.members, value, strict=True):
                add(label, member, part)
        else:
            raise ArgumentError(f"{program.name}: '{label}' must hold a tuple {type}")

    for param, value in zip(program.params, args, strict=True):
        add(param.name, param.type, value)
    return tuple(flat)


def bound(program: Program, args: Sequence[Any], named: Mapping[str, Any]) -> tuple[Any, ...]:
    """All arguments in the order of the parameters."""
    names = [param.name for param in program.params]
    if len(args) > len(names):
        raise ArgumentError(f"{program.name} takes {len(names)} arguments, got {len(args)}")
    for name in named.keys() - names[len(args) :]:
        problem = "given twice" if name in names else f"not a parameter{suggestion(name, names)}"
        raise ArgumentError(f"{program.name}: '{name}' is {problem}")
    if missing := [name for name in names[len(args) :] if name not in named]:
        raise ArgumentError(f"{program.name}: no value for {', '.join(map(repr, missing))}")
    return (*args, *(named[name] for name in names[len(args) :]))


def tables_in(program: Program, offset_provider: Mapping[str, Any]) -> list[Any]:
    """The program's tables, in the order in which the entry point takes them."""
    for label in sorted(program.tables.keys() - offset_provider.keys()):
        raise ArgumentError(f"{program.name}: the offset provider lacks the table '{label}'")
    return [offset_provider[label] for label in table_names(program)]


class Field:
    """An array whose indices begin at `start`, one number for each dimension.

    `array` is a NumPy array or, for a GPU, anything with `__cuda_array_interface__`.
    """

    def __init__(
        self,
        array: Any,
        start: Sequence[int] | None = None,
        type: FieldType | TableType | None = None,
    ) -> None:
        if not is_array(array):
            raise ArgumentError(f"expected an array, got {array.__class__.__name__}")
        is_on_gpu = not isinstance(array, np.ndarray)
        facts = array.__cuda_array_interface__ if is_on_gpu else array.__array_interface__
        self.array, self.type, self.target = array, type, "cuda" if is_on_gpu else "cpu"
        self.dtype, self.shape = np.dtype(facts["typestr"]), tuple(facts["shape"])
        rank = len(self.shape)
        self.start = (0,) * rank if start is None else tuple(start)
        is_index = (
            isinstance(n, int | np.integer) and abs(int(n)) < _MAX_INDEX for n in self.start
        )
        if len(self.start) != rank or not all(is_index):
            raise ArgumentError(f"expected {rank} integers as the start, got {self.start}")
        if rank > MAX_RANK:
            raise ArgumentError(f"expected at most {MAX_RANK} dimensions, got {rank}")
        dense = itertools.accumulate(self.shape[:0:-1], int.__mul__, initial=self.dtype.itemsize)
        self.strides = strides = tuple(facts.get("strides") or list(dense)[::-1][:rank])
        unused, (self.address, self.is_read_only) = (0,) * (MAX_RANK - rank), facts["data"]
        self.sdfg_field = _SDFG_FIELD.pack(
            self.address,
            *(n for numbers in (self.start, self.shape, strides) for n in (*numbers, *unused)),
            next(_ids),
            element_code(self.dtype, rank, self.target),
            dimensions_code(type) if type else 0,
            self.is_read_only,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy must not keep the address of the original's array.
        return Field, (self.array, self.start, self.type)

    def __str__(self) -> str:
        kind = self.type or f"an array of {self.dtype} with shape {self.shape}"
        return f"{kind} in {'GPU' if self.target == 'cuda' else 'host'} memory"


class ArrayCache:
    """Bare arrays that have been passed. Each is packed once, so a table also keeps its id."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, Any, bytes]] = {}

    def packed(self, array: Any) -> bytes:
        key, on_gpu = id(array), getattr(array, "__cuda_array_interface__", None)
        form = on_gpu or (array.shape, array.strides, array.dtype, array.flags.writeable)
        if not type(array).__weakrefoffset__:
            return Field(array).sdfg_field
        known = self._known.get(key)
        if not known or known[0]() is not array or known[1] != form:
            reference = weakref.ref(array, lambda _: self._known.pop(key, None))
            known = self._known[key] = reference, form, Field(array).sdfg_field
        return known[2]
