"""Scratch memory. All programs share it, and it grows only for a larger call or another thread."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from sdfg_backend.runtime.arguments import ArgumentError, Field

_ALIGNMENT = 64
CHECK_ONLY = 2  # as in `sdfg_flag`


class Context(ctypes.Structure):
    """`sdfg_context`, which also keeps its scratch memory alive."""

    _fields_ = (
        ("scratch", ctypes.c_void_p),
        ("scratch_bytes", ctypes.c_int64),
        ("needed_bytes", ctypes.c_int64),
        ("flags", ctypes.c_int64),
        ("culprit", ctypes.c_int64),
        ("message", ctypes.c_char * 512),
    )

    def __init__(self) -> None:
        super().__init__()
        self.address = ctypes.addressof(self)  # a number is quicker to pass than a structure

    def use(self, memory: Any) -> None:
        field = Field(memory)
        if (
            len(field.shape) != 1
            or (field.shape[0] and field.strides != (1,))
            or field.is_read_only
        ):
            raise ArgumentError(
                f"a workspace is a writable, contiguous array of bytes, got {field}"
            )
        self.memory, skipped = field, -field.address % _ALIGNMENT
        self.scratch = field.address + skipped
        self.scratch_bytes = max(0, field.shape[0] - skipped)


def with_padding(size: int) -> int:
    """The bytes that hold `size` of scratch, wherever they begin."""
    return size + _ALIGNMENT - 1 if size else 0


class Pool:
    """A context for each call that is under way."""

    flags = 0

    def __init__(self) -> None:
        self._idle: list[Context] = []
        self.give_back = self._idle.append

    def take(self) -> Context:
        try:
            return self._idle.pop()
        except IndexError:
            return Context()

    def allocate(self, size: int) -> Any:
        return np.empty(size, np.uint8)

    def wait(self) -> None:
        """A call on the CPU has finished when it returns."""

    def grow(self, context: Context) -> None:
        context.use(np.empty(0, np.uint8))  # frees the old memory before the new is taken
        context.use(self.allocate(with_padding(context.needed_bytes)))


class Workspace:
    """A buffer of the caller's that replaces the pool. It serves one call at a time.

    `needed_bytes` is the size of a buffer that would have served every call so far.
    """

    def __init__(self, buffer: Any = None) -> None:
        self._context, self._lock = Context(), threading.Lock()
        self._target: str | None = None
        self.flags = self.needed_bytes = 0
        if buffer is not None:
            self.use(buffer)

    def use(self, buffer: Any) -> None:
        """Take a one-dimensional array of bytes, on the programs' device, as the scratch memory."""
        with self._lock:
            self.bind(Field(buffer).target)
            self._context.use(buffer)

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Within this, any thread's calls are checked and count in `needed_bytes`, but not run."""
        before, self.flags = self.flags, CHECK_ONLY
        try:
            yield
        finally:
            self.flags = before

    def bind(self, target: str) -> None:
        if self._target not in (None, target):
            raise ArgumentError(
                "a workspace and its programs must be on one device,"
                f" but they are on {self._target} and {target}"
            )
        self._target = target

    def take(self) -> Context:
        self._lock.acquire()
        return self._context

    def give_back(self, context: Context) -> None:
        self.needed_bytes = max(self.needed_bytes, with_padding(context.needed_bytes))
        self._lock.release()

    def grow(self, context: Context) -> None:
        program = context.message.decode(errors="replace").rpartition(" needs ")[0]
        raise ArgumentError(
            f"the workspace is too small: {program} needs {with_padding(context.needed_bytes)}"
            f" bytes, but it has {context.scratch_bytes} that can be used"
        )
