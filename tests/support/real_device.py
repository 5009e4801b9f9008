"""A real GPU behind the interface of `emulation.Device.compile`."""

import numpy as np

import sdfg_backend
from sdfg_backend.runtime import gpu
from tests.support.emulation import OnDevice, on_device


def _owner(array):
    return _owner(array.base) if isinstance(array.base, np.ndarray) else array


def compile(program, **options):
    """A call copies all the memory behind its arrays there and back, so views stay as they are."""
    cupy = gpu.import_cupy()
    built = sdfg_backend.compile(program, "cuda", fma=False, **options)

    def call(*args, offset_provider=None):
        copies = {}

        def moved(array):
            memory = _owner(array).ravel("K").view(np.uint8)
            if memory.ctypes.data not in copies:
                copies[memory.ctypes.data] = memory, cupy.asarray(memory)
            there = copies[memory.ctypes.data][1].__cuda_array_interface__["data"][0]
            return OnDevice(array, there + array.ctypes.data - memory.ctypes.data)

        tables = {name: on_device(table, moved) for name, table in (offset_provider or {}).items()}
        built(*on_device(args, moved), offset_provider=tables)
        for memory, copy in copies.values():
            memory[...] = cupy.asnumpy(copy)

    return call
