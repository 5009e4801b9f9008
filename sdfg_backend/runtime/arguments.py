"""Arrays as the entry point takes them: each packed once into an `sdfg_field`."""

from __future__ import annotations

import itertools
import struct
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdfg_backend.ir.types import MAX_RANK, FieldType, TableType
from sdfg_backend.runtime.interface import dimensions_code, element_code

_SDFG_FIELD = struct.Struct(f"P{3 * MAX_RANK + 4}q")
_MAX_INDEX = 2**48
_ids = itertools.count(1)


class ArgumentError(ValueError):
    """A call that does not fit its program. Nothing has been written."""


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "__cuda_array_interface__")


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
