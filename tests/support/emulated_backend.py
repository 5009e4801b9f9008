"""GT4Py backends that run the GPU's code on the stand-in for CUDA, to name as `module:attribute`.

`run_gpu` makes each call in both orders of threads, and `run_gpu_once` in one. Asking for either
replaces nvcc, CuPy and GT4Py's fields for the rest of the process.
"""

import contextlib
import functools

from tests.support.emulation import Device


@functools.cache
def __getattr__(name):
    if name not in ("run_gpu", "run_gpu_once"):
        raise AttributeError(name)
    return Device(contextlib.ExitStack()).gt4py_backend(both_orders=name == "run_gpu")
