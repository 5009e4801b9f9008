"""The Python API, for use without GT4Py."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sdfg_backend.ir.flat import FlatProgram
from sdfg_backend.ir.program import Program
from sdfg_backend.runtime.build import Job
from sdfg_backend.runtime.compiled import CompiledProgram
from sdfg_backend.runtime.options import Options
from sdfg_backend.runtime.workspace import Workspace
from sdfg_backend.targets.machine import Machine, detect

if TYPE_CHECKING:
    import dace


def lower(
    program: Program,
    target: str | None = None,
    optimize: bool = True,
    layout: str | None = None,
    machine: Machine | None = None,
) -> dace.SDFG:
    """The program's SDFG, scheduled for `machine` (by default this one) if there is a `target`."""
    from sdfg_backend.runtime import pipeline

    options = Options(target or "cpu", optimize, layout)
    return pipeline.standalone_sdfg(program, options, (machine or detect()) if target else None)


def compile(
    program: Program,
    target: str = "cpu",
    optimize: bool = True,
    layout: str | None = None,
    *,
    arch: str | None = None,
    fma: bool = True,
    workspace: Workspace | None = None,
) -> CompiledProgram:
    """Build the program, or find it in the cache."""
    options = Options(target, optimize, layout, arch, fma)
    return CompiledProgram(Job(FlatProgram(program), options), workspace)
