"""DaCe's CUDA code generator, taught to find temporaries in the caller's scratch."""

from __future__ import annotations

from typing import Any

from dace.codegen.target import TargetCodeGenerator
from dace.codegen.targets.cuda import CUDACodeGen

from sdfg_backend.targets.codegen import SHARED_SLOT, place_in_scratch


class CudaCode(CUDACodeGen):
    """For an SDFG without our marks, this generates code that does what its parent's does."""

    def allocate_array(self, *args: Any) -> None:
        if not place_in_scratch(self._dispatcher, *args):
            super().allocate_array(*args)

    def deallocate_array(self, *args: Any) -> None:
        if SHARED_SLOT not in args[5].location:
            super().deallocate_array(*args)

    def generate_scope(self, sdfg: Any, *args: Any) -> None:
        # A kernel makes its inputs `const`, and would repeat the word of a host SDFG around it.
        known = self._dispatcher.defined_vars
        known.enter_scope(self)
        for name in filter(known.has, () if self._in_device_code else sdfg.arrays):
            kind, type = known.get(name)
            known.add(name, kind, type.removeprefix("const "), allow_shadowing=True)
        super().generate_scope(sdfg, *args)
        known.exit_scope(self)


# DaCe makes one generator of each registered class, and two cannot claim the same schedules.
TargetCodeGenerator.unregister(CUDACodeGen)
TargetCodeGenerator.register(CudaCode, name="cuda")
