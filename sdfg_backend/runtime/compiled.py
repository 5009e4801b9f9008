"""A compiled program, and the way from a Python call to its entry point."""

from __future__ import annotations

import _ctypes
import ctypes
import struct
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter, itemgetter
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from sdfg_backend.ir.signature import Leaf
from sdfg_backend.ir.types import BOOL, FieldType, TableType, TupleType
from sdfg_backend.runtime import workspace as scratch
from sdfg_backend.runtime.arguments import (
    ArgumentError,
    ArrayCache,
    Field,
    as_scalar,
    bound,
    flattened,
    is_array,
    tables_in,
)
from sdfg_backend.runtime.build import Job
from sdfg_backend.runtime.gpu import DeviceError, DevicePool
from sdfg_backend.runtime.interface import Interface
from sdfg_backend.targets.layout import LAYOUTS

_OK, _WRONG_TYPE, _OTHER_LAYOUT, _BAD_ACCESS, _SCRATCH_TOO_SMALL, _DEVICE_ERROR = range(6)
_NEEDS_WIDE_INDICES = 6
_PREFER_OTHER_LAYOUT = 1
_NO_TABLES: Mapping[str, Any] = MappingProxyType({})
_ENTRY_POINT = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)
_packed = attrgetter("sdfg_field")
_BOOLS = frozenset([bool, np.bool_])
_POOLS = {"cpu": scratch.Pool(), "cuda": DevicePool()}
_arrays = ArrayCache()
_pinned: dict[Any, ctypes.CDLL] = {}


class TableTypeError(ArgumentError):
    """A neighbour table is not of the type that the program was compiled for."""


def _load(path: Path, toolchain: Any) -> Any:
    """The library's entry point. The library is unloaded when that is dropped."""
    library = ctypes.CDLL(str(path))
    function = _ENTRY_POINT(ctypes.cast(library.sdfg_call, ctypes.c_void_p).value or 0)
    # One library stays for good, or the OpenMP runtime would be unloaded under its own threads.
    if _pinned.setdefault(repr(toolchain.identity), library) is not library:
        weakref.finalize(function, _ctypes.dlclose, library._handle).atexit = False
    return function


def _picker(leaves: Sequence[Leaf], chosen: Sequence[Leaf]) -> Callable[[Sequence[Any]], Any]:
    positions = [n for n, leaf in enumerate(leaves) if leaf in chosen]
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


class CompiledProgram:
    """Call it with the program's arguments, and its tables as `offset_provider`.

    It may be called from several threads. It compiles once more if most of a call's data is in
    the other layout.
    """

    takes_bare_arrays = True

    def __init__(self, job: Job, workspace: scratch.Workspace | None = None) -> None:
        self.job, self._program = job, job.flat.frame
        self._interface = interface = Interface(self._program)
        self._count = len(self._program.params)
        self._has_tuples = any(isinstance(param.type, TupleType) for param in self._program.params)
        self._pick_fields = _picker(interface.leaves, interface.fields)
        self._pick_scalars = _picker(interface.leaves, interface.scalars)
        flags = [leaf for leaf in interface.scalars if leaf.type == BOOL]
        self._pick_flags = _picker(interface.leaves, flags) if flags else None
        formats = "".join(np.dtype(leaf.type.name).char for leaf in interface.scalars)
        self._pack_scalars = struct.Struct(formats).pack
        self._table_labels = [leaf.label for leaf in interface.tables]
        self._pool = _POOLS[job.options.target]
        self._scratch = workspace or self._pool
        if workspace:
            workspace.bind(job.options.target)
        self._lock = threading.Lock()
        self._function = _load(job.library(), job.toolchain)
        self._functions = {job.options: self._function}

    def as_field(self, value: Any) -> Field:
        """How an argument that has not been seen before becomes a field."""
        return value if isinstance(value, Field) else Field(value)

    def __call__(
        self, /, *args: Any, offset_provider: Mapping[str, Any] = _NO_TABLES, **named: Any
    ) -> None:
        self.run(args, named, offset_provider)

    def scratch_bytes(
        self, /, *args: Any, offset_provider: Mapping[str, Any] = _NO_TABLES, **named: Any
    ) -> int:
        """Check a call without running it, and give the size of the workspace that it needs."""
        flags = _PREFER_OTHER_LAYOUT | scratch.CHECK_ONLY
        return scratch.with_padding(self.run(args, named, offset_provider, flags))

    def wait(self) -> None:
        """Return when the device has finished the calls so far."""
        self._pool.wait()

    def run(
        self,
        args: tuple[Any, ...],
        named: dict[str, Any],
        tables: Mapping[str, Any],
        flags: int = _PREFER_OTHER_LAYOUT,
    ) -> int:
        if named or len(args) != self._count:
            args = bound(self._program, args, named)
        if self._has_tuples:
            args = flattened(self._program, args)
        try:
            arrays = self._pick_fields(args)
            if self._table_labels:
                arrays += tuple(map(tables.__getitem__, self._table_labels))
            fields = b"".join(map(_packed, arrays))
        except (AttributeError, KeyError):
            arrays, fields = self._describe(args, tables)
        try:
            scalars = self._pack_scalars(*self._pick_scalars(args))
            if self._pick_flags and not _BOOLS.issuperset(map(type, self._pick_flags(args))):
                raise TypeError
        except (struct.error, OverflowError, TypeError):
            scalars = self._pack_scalars(
                *map(self._checked, self._interface.scalars, self._pick_scalars(args))
            )
        context = self._scratch.take()
        try:
            context.flags, function = flags | self._scratch.flags, self._function
            while status := function(fields, scalars, context.address):
                function = self._recover(status, function, context, arrays)
            return context.needed_bytes
        finally:
            self._scratch.give_back(context)

    def _recover(
        self, status: int, function: Any, context: scratch.Context, arrays: Sequence[Any]
    ) -> Any:
        """Give the function to call again, or raise."""
        if status == _SCRATCH_TOO_SMALL:
            self._scratch.grow(context)
            return function
        if status in (_OTHER_LAYOUT, _NEEDS_WIDE_INDICES):
            with self._lock:
                used = next(o for o, known in self._functions.items() if known is function)
                if status == _OTHER_LAYOUT:
                    other = replace(used, layout=next(n for n in LAYOUTS if n != used.layout))
                else:
                    other = replace(used, wide_indices=True)
                if other not in self._functions:
                    job = Job(self.job.flat, other)
                    self._functions[other] = _load(job.library(), job.toolchain)
                self._function = self._functions[other]
                return self._function
        if status == _WRONG_TYPE:
            leaf, got = (
                self._interface.fields[context.culprit],
                self.as_field(arrays[context.culprit]),
            )
            place = "GPU" if self.job.options.target == "cuda" else "host"
            error = TableTypeError if isinstance(leaf.type, TableType) else ArgumentError
            problem = f"expected {leaf.type} in {place} memory, got {got}"
            if isinstance(got.type, FieldType) and str(got.type) == str(leaf.type):
                problem += f", with {', '.join(f'{dim} ({dim.kind})' for dim in got.type.dims)}"
            raise error(self._about(leaf, problem))
        raise (ArgumentError if status == _BAD_ACCESS else DeviceError)(
            context.message.decode(errors="replace")
        )

    def _about(self, leaf: Leaf, problem: object) -> str:
        return f"{self._program.name}: '{leaf.label}': {problem}"

    def _describe(self, args: Sequence[Any], tables: Mapping[str, Any]) -> tuple[Any, bytes]:
        arrays = (*self._pick_fields(args), *tables_in(self._program, tables))
        parts = []
        for leaf, array in zip(self._interface.fields, arrays, strict=True):
            try:
                is_bare = self.takes_bare_arrays and is_array(array)
                parts.append(_arrays.packed(array) if is_bare else self.as_field(array).sdfg_field)
            except ArgumentError as error:
                raise ArgumentError(self._about(leaf, error)) from None
        return arrays, b"".join(parts)

    def _checked(self, leaf: Leaf, value: Any) -> Any:
        try:
            return as_scalar(value, leaf.type)
        except ArgumentError as error:
            raise ArgumentError(self._about(leaf, error)) from None
