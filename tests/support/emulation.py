"""The CUDA target without a GPU: its sources, entry point and checks, run on the host.

Only nvcc, the CUDA runtime and CuPy are replaced, by what is in `cuda_stand_in` and here.
"""

import contextlib
import ctypes
import dataclasses
import functools
import os
import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

import sdfg_backend
from sdfg_backend.runtime import cache, compiled, gpu
from sdfg_backend.runtime.toolchain import digest

STAND_IN = Path(__file__).with_name("cuda_stand_in")
LIBRARY = "libcudart.so.0"


class State(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            *("backwards", "device", "device_of_arrays", "device_count", "launch_error"),
            *("only_counts", "launches", "host_copies", "most_blocks"),
        )
    )


class OnDevice:
    """A NumPy array's memory, or a copy of it at `address`, presented as a GPU's."""

    def __init__(self, array, address=None):
        self.array, self.__cuda_array_interface__ = array, array.__array_interface__
        if address is not None:
            self.__cuda_array_interface__["data"] = address, not array.flags.writeable


def on_device(value, move=OnDevice):
    """An argument of a compiled program, with each of its arrays presented as a GPU's."""
    if isinstance(value, tuple):
        return tuple(on_device(member, move) for member in value)
    if isinstance(value, sdfg_backend.Field):
        return sdfg_backend.Field(move(value.array), value.start, value.type)
    return move(value) if isinstance(value, np.ndarray) else value


@functools.cache
def _built():
    def build(folder):
        flags = ["g++", "-std=c++17", "-fPIC", "-ffp-contract=off"]
        library = [STAND_IN / "runtime.cpp", "-shared", f"-Wl,-soname,{LIBRARY}", "-o", LIBRARY]
        subprocess.run([*flags, *library], cwd=folder, check=True)
        (folder / "first.h").write_text("#include <cmath>\n")
        subprocess.run([*flags, "-x", "c++-header", "first.h"], cwd=folder, check=True)

    sources = [path.read_text() for path in sorted(STAND_IN.iterdir())]
    folder = cache.obtain(digest("stand-in", sources), build)
    return folder, ctypes.CDLL(str(folder / LIBRARY))


class Device:
    """`state` steers the stand-in and counts its work. `allocations` has (device, bytes) pairs."""

    def __init__(self, patches):
        self._patches, self.allocations = patches, []
        folder, library = _built()
        self.state = State.in_dll(library, "state")
        ctypes.memset(ctypes.byref(self.state), 0, ctypes.sizeof(State))
        self.state.device_count = 2
        command = shlex.join([str(STAND_IN / "nvcc"), str(folder)])
        patches.enter_context(mock.patch.dict(os.environ, CUDACXX=command, CUDAARCHS="90"))
        patches.enter_context(mock.patch.dict(compiled._POOLS, cuda=gpu.DevicePool()))
        patches.enter_context(mock.patch.object(gpu, "import_cupy", self._cupy))

    def _cupy(self):
        def empty(size, dtype):
            self.allocations.append((self.state.device, size))
            return OnDevice(np.full(size, 0xFF, dtype))  # NaNs, so that a stale read shows

        runtime = SimpleNamespace(getDevice=lambda: self.state.device, CUDARuntimeError=OSError)
        memory = SimpleNamespace(OutOfMemoryError=MemoryError)
        stream = SimpleNamespace(null=mock.MagicMock())
        cuda = SimpleNamespace(runtime=runtime, memory=memory, Stream=stream)
        return SimpleNamespace(
            empty=empty,
            asarray=lambda array: OnDevice(array.copy()),
            asnumpy=lambda copy: copy.array,
            cuda=cuda,
        )

    def compile(self, program, **options):
        """As `sdfg_backend.compile`, for NumPy arrays. Each call runs in both orders of threads."""
        built = sdfg_backend.compile(program, "cuda", **options)

        def call(*args, offset_provider=None, **named):
            tables = {name: on_device(table) for name, table in (offset_provider or {}).items()}
            named = {name: on_device(value) for name, value in named.items()}
            self.in_both_orders(
                (*args, *named.values()),
                lambda: built(*on_device(args), offset_provider=tables, **named),
            )

        return call

    def in_both_orders(self, arguments, run):
        """Run, put the arguments' arrays back, run backwards, and require the same bytes."""
        arrays = [array for array in _arrays(arguments) if array.flags.writeable]
        before = [array.copy() for array in arrays]
        self.state.backwards = False
        run()
        forwards = [array.copy() for array in arrays]
        for array, values in zip(arrays, before, strict=True):
            array[...] = values
        self.state.backwards = True
        run()
        for array, values in zip(arrays, forwards, strict=True):
            assert array.tobytes() == values.tobytes(), "the result depends on the threads' order"

    def gt4py_backend(self, both_orders=False):
        """`run_gpu` with GT4Py's layout in host memory, which it then takes for a GPU's."""
        from sdfg_backend.frontend import backend, fields

        def field(array, *rest):
            return sdfg_backend.Field(OnDevice(array), *rest)

        run = backend._Executable.run

        def run_twice(executable, args, named, *rest):
            arguments = (*args, *named.values())
            self.in_both_orders(arguments, lambda: run(executable, args, named, *rest))

        self._patches.enter_context(mock.patch.object(fields, "Field", field))
        if both_orders:
            self._patches.enter_context(mock.patch.object(backend._Executable, "run", run_twice))
        allocator = sdfg_backend.make_backend("cpu", layout="gt4py").allocator
        return dataclasses.replace(sdfg_backend.make_backend("gpu"), allocator=allocator)


def _arrays(value):
    if isinstance(value, tuple | list):
        return [array for member in value for array in _arrays(member)]
    if isinstance(value, sdfg_backend.Field | OnDevice):
        return _arrays(value.array)
    value = getattr(value, "ndarray", value)
    # A field of gigabytes, which tests leave mostly unmapped, is not copied.
    return [value] if isinstance(value, np.ndarray) and value.nbytes < 2**30 else []


@contextlib.contextmanager
def emulated():
    with contextlib.ExitStack() as patches:
        yield Device(patches)
