"""From a source program to C++: the whole compiler, as one list of stages."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import dace

from sdfg_backend import passes
from sdfg_backend.ir.program import Program
from sdfg_backend.lowering import program_visitor, standalone
from sdfg_backend.lowering.program_visitor import Lowered
from sdfg_backend.runtime.entry import Entry
from sdfg_backend.runtime.options import Options
from sdfg_backend.runtime.stages import stage
from sdfg_backend.targets import codegen, cpu, cuda
from sdfg_backend.targets.groups import Group
from sdfg_backend.targets.machine import Machine
from sdfg_backend.targets.scratch import place_scratch

_TARGETS = {"cpu": cpu, "cuda": cuda}


class Scheduled(NamedTuple):
    lowered: Lowered
    hazards: Collection[tuple[str, str]]
    groups: Sequence[Group]


def after_passes(program: Program, options: Options, until: str = "fuse") -> Program:
    model = _TARGETS[options.target].cost_model(options.memory_layout)
    return passes.apply(program, options.optimize, until, model)


def lower(program: Program, options: Options) -> Lowered:
    with stage("passes"):
        program = after_passes(program, options)
    with stage("lowering"), codegen.settings():
        return program_visitor.lower(program)


def schedule(program: Program, options: Options, machine: Machine) -> Scheduled:
    lowered = lower(program, options)
    with stage("schedule"), codegen.settings():
        target = _TARGETS[options.target]
        transformation = target.Schedule(lowered, options.memory_layout, options.optimize, machine)
        return Scheduled(
            lowered, transformation.apply_pass(lowered.sdfg, {}), transformation.groups
        )


def standalone_sdfg(program: Program, options: Options, machine: Machine | None) -> dace.SDFG:
    """An SDFG that DaCe can compile by itself, scheduled if there is a `machine`."""
    lowered = schedule(program, options, machine).lowered if machine else lower(program, options)
    with codegen.settings():
        standalone.define_symbols(lowered)
    return lowered.sdfg


def sources(program: Program, options: Options, scheduled: Scheduled) -> dict[str, str]:
    """The files of a library, by name. `entry.cpp` includes the host's code."""
    lowered, hazards, _ = scheduled
    with stage("code generation"), codegen.settings():
        scratch = place_scratch(lowered.sdfg)
        if options.has_narrow_indices:
            cuda.narrow_indices(lowered)
        generated = codegen.generate(lowered.sdfg)
        entry = Entry(program, lowered, options, hazards, scratch).source(generated)
    return {**generated.files, "entry.cpp": entry}
