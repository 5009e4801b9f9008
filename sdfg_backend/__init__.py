"""A GT4Py backend that lowers GTIR to DaCe SDFGs.

Each name is imported when it is first used, so neither DaCe nor GT4Py is loaded unless needed.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "ArgumentError": "runtime.arguments",
    "BuildError": "runtime.toolchain",
    "CacheError": "runtime.cache",
    "CompiledProgram": "runtime.compiled",
    "DeviceError": "runtime.gpu",
    "Field": "runtime.arguments",
    "LoweringError": "ir.errors",
    "Workspace": "runtime.workspace",
    "compile": "runtime.api",
    "explain": "runtime.explain",
    "load": "ir.json_format",
    "lower": "runtime.api",
    "make_backend": "frontend",
    "save": "ir.json_format",
    "sdfg_arguments": "runtime.sdfg_arguments",
}
_DEVICES = {"run_cpu": "cpu", "run_gpu": "gpu"}
__all__ = sorted(_HOMES.keys() - {"make_backend"})


def __getattr__(name: str) -> Any:
    if name in _DEVICES:
        value = __getattr__("make_backend")(_DEVICES[name])
    elif name in _HOMES:
        value = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, value)
