"""What a call needs from CuPy: scratch memory on the caller's device, and waiting for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sdfg_backend.runtime.workspace import Context, Pool

MISSING_CUPY = (
    "running on a GPU needs CuPy: install sdfg-backend[cuda12] or sdfg-backend[cuda13], "
    "whichever matches your CUDA driver"
)


class DeviceError(RuntimeError):
    """The GPU reported an error, or cannot be used."""


def import_cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        raise DeviceError(MISSING_CUPY) from error
    if cupy.cuda.runtime.is_hip:
        raise DeviceError("AMD GPUs are not supported: the GPU target generates CUDA only")
    return cupy


@contextmanager
def _cuda() -> Iterator[Any]:
    cupy = import_cupy()
    try:
        yield cupy
    except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.memory.OutOfMemoryError) as error:
        raise DeviceError(f"the GPU cannot be used: {error}") from error


def architecture() -> str | None:
    """That of the current device, if there is one."""
    try:
        with _cuda() as cupy:
            return f"sm_{cupy.cuda.Device().compute_capability}"
    except DeviceError:
        return None


class DevicePool(Pool):
    """Contexts for each device. Until a call needs scratch, CuPy is not asked for anything."""

    def __init__(self) -> None:
        self._on_device: dict[int | None, list[Context]] = defaultdict(list)
        self._current_device: Any = lambda: None

    def take(self) -> Context:
        try:
            return self._on_device[self._current_device()].pop()
        except IndexError:
            context = Context()
            context.device = self._current_device()
            return context

    def give_back(self, context: Context) -> None:
        # Kernels may still be using its scratch, but the default stream orders the next ones.
        self._on_device[context.device].append(context)

    def allocate(self, size: int) -> Any:
        # CuPy hands freed memory on to later work of the stream that allocated it.
        with _cuda() as cupy, cupy.cuda.Stream.null:
            return cupy.empty(size, "uint8")

    def grow(self, context: Context) -> None:
        with _cuda() as cupy:
            context.device = cupy.cuda.runtime.getDevice()
        self._current_device = cupy.cuda.runtime.getDevice
        super().grow(context)

    def wait(self) -> None:
        with _cuda() as cupy:
            cupy.cuda.Stream.null.synchronize()
