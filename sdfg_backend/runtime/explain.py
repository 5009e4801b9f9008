"""A report of what the compiler made of a program, and why."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from sdfg_backend import passes
from sdfg_backend.ir import signature
from sdfg_backend.ir.program import Program, Step, statements
from sdfg_backend.lowering.loops import Loop
from sdfg_backend.passes.halos import Halo, halos
from sdfg_backend.runtime import build, pipeline
from sdfg_backend.runtime.options import Options
from sdfg_backend.targets.codegen import VECTOR_LABEL
from sdfg_backend.targets.groups import Group

# A statement that computes a float, other than by loading, choosing or converting one.
_FLOP = re.compile(
    r"^const (double|float) \w+ = (?!from|double\(|float\(|sb::if_used)[^?\n]*$", re.M
)


@dataclass(frozen=True)
class LoopReport:
    writes: list[str]
    over: list[str]
    is_scan: bool
    lines: list[str]
    flops_per_point: int
    is_vectorised: bool | None  # None where that does not apply, as on a GPU


@dataclass(frozen=True)
class KernelReport:
    loops: list[LoopReport]
    bytes_per_point: int  # of the arrays in memory that span all of the kernel's dimensions


@dataclass(frozen=True)
class FieldReport:
    line: str | None
    stored_in: str | None  # None if it is recomputed
    is_in_tile: bool
    reason: str


@dataclass(frozen=True)
class Report:
    program: str
    target: str
    layout: str
    kernels: list[KernelReport]
    fields: list[FieldReport]
    halos: dict[str, dict[str, dict[str, Any]]]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def text(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"{self.program}, for {self.target} in the {self.layout} layout"
        for number, kernel in enumerate(self.kernels, 1):
            yield f"\nKernel {number}: {kernel.bytes_per_point} bytes a point to and from memory"
            for loop in kernel.loops:
                facts = [f"{loop.flops_per_point} flops a point"]
                facts += {True: ["vectorised"], False: ["not vectorised"], None: []}[
                    loop.is_vectorised
                ]
                kind = "scan" if loop.is_scan else "loop"
                over, writes = ", ".join(loop.over), ", ".join(loop.writes)
                yield f"  {kind} over ({over}) writes {writes}: {', '.join(facts)}"
                places = (line.rpartition(":") for line in loop.lines)
                for file, same in groupby(places, itemgetter(0)):
                    yield f"      {file}:{', '.join(number for _, _, number in same)}"
        if self.fields:
            yield "\nStored and recomputed fields"
        for field in self.fields:
            place = " in a tile" if field.is_in_tile else " in memory"
            fate = f"stored as {field.stored_in}{place}" if field.stored_in else "recomputed"
            yield f"  {field.line or 'a field'}: {fate}, because {field.reason}"
        yield "\nHalos"
        for label, dims in self.halos.items():
            parts = [
                f"{dim} {halo['first']:+}..{halo['last']:+}"
                + "".join(f" through {t}" for t in halo["through"])
                for dim, halo in dims.items()
            ]
            yield f"  {label}: {', '.join(parts) or 'none'}"


def _vectorised_loops(files: dict[str, str], toolchain: Any) -> set[int]:
    """Compile, and ask the compiler. Each vector loop's pragma is followed by its number."""
    name, code = next(iter(files.items()))
    with tempfile.TemporaryDirectory() as folder:
        sources = build.write_sources(files, Path(folder))
        remarks = toolchain.build(sources, Path(folder, build.LIBRARY), toolchain.vector_remarks)
    marks = {
        n: m[1]
        for n, line in enumerate(code.splitlines(), 1)
        if (m := re.search(rf"// {VECTOR_LABEL}(\d*)", line))
    }
    lines = re.findall(
        rf"{re.escape(name)}:(\d+):\d+: .*(?:loop vectorized|vectorized loop)", remarks
    )
    found = (
        marks[max((n for n in marks if n <= int(line)), default=min(marks))]
        for line in lines
        if marks
    )
    return {int(number) for number in found if number}


def explain(program: Program, target: str = "cpu", layout: str | None = None) -> Report:
    options = Options(target, layout=layout)
    toolchain, vectorised = build.toolchain(options), None
    lowered, _, groups = scheduled = pipeline.schedule(program, options, toolchain.machine)
    if target == "cpu":
        vectorised = _vectorised_loops(pipeline.sources(program, options, scheduled), toolchain)
    labels = {leaf.name: leaf.label for leaf in signature.leaves(program)}
    in_tile = {name for group in groups for name in group.local}

    def loop_report(loop: Loop) -> LoopReport:
        written = dict.fromkeys(e.array for e in loop.writes() if e.array in lowered.fields)
        return LoopReport(
            [labels.get(name, name) for name in written],
            [lowered.dims[counter].name for counter in loop.ranges],
            loop.sweep is not None,
            list(map(str, lowered.origins[loop.number].sources)),
            len(_FLOP.findall(loop.tasklets[-1].code)),
            None if vectorised is None else loop.number in vectorised,
        )

    def kernel_report(group: Group) -> KernelReport:
        rank, size = max(len(loop.ranges) for loop in group.loops), 0
        for side in (Loop.reads, Loop.writes):
            names = {e.array for loop in group.loops for e in side(loop)}
            for name in names & lowered.fields.keys() - group.local.keys():
                type = lowered.fields[name].type
                slots = {
                    e.subscripts[type.dims.index(type.local)] if type.local else 0
                    for loop in group.loops
                    for e in side(loop)
                    if e.array == name
                }
                size += type.dtype.size * len(slots) * (len(type.axes) >= rank)
        return KernelReport(list(map(loop_report, group.loops)), size)

    steps = [stmt for stmt in statements(lowered.program.body) if isinstance(stmt, Step)]
    decisions = [
        FieldReport(
            d.location and str(d.location),
            d.storage and labels.get(d.storage, d.storage),
            d.storage in in_tile,
            d.reason,
        )
        for step in steps
        for d in step.decisions
    ]
    reach = {
        labels[name]: {
            dim.name: {"first": halo.first, "last": halo.last, "through": sorted(halo.through)}
            for dim, halo in dims.items()
            if halo != Halo()
        }
        for name, dims in sorted(halos(passes.apply(program, until="normalize")).items())
        if name in labels
    }
    kernels = [kernel_report(group) for group in sorted(groups, key=lambda g: g.loops[0].number)]
    return Report(program.name, target, options.memory_layout, kernels, decisions, reach)
