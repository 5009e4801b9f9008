"""The entry point of a library: what `include/entry.cpp` must know to check and run a program."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from types import SimpleNamespace
from typing import Any

import numpy as np

from sdfg_backend.ir.nodes import Call, Expr, TableOffset
from sdfg_backend.ir.program import MAYBE_READ, READ, WRITE, Program, Step, statements
from sdfg_backend.ir.signature import Leaf, mangle
from sdfg_backend.ir.types import ScalarType, TableType
from sdfg_backend.lowering.fieldview.scalars import scalar_code
from sdfg_backend.lowering.graph import IDENTIFIER
from sdfg_backend.lowering.program_visitor import Lowered, step_switch
from sdfg_backend.lowering.symbols import array_symbol
from sdfg_backend.passes import scalars
from sdfg_backend.passes.boxes import Box
from sdfg_backend.runtime.interface import Interface, dimensions_code, element_code, field_type
from sdfg_backend.runtime.options import Options
from sdfg_backend.targets.codegen import Generated
from sdfg_backend.targets.layout import LAYOUTS, memory_order, unit_axis
from sdfg_backend.targets.scratch import Scratch

_MODES = {WRITE: "sb::WRITE", READ: "sb::READ", MAYBE_READ: "sb::MAYBE_READ"}
_REACH = SimpleNamespace(name="reach", cpp="sb::Reach")  # the type of a C++ variable


def _quoted(text: str) -> str:
    """A C string. All that is not plainly harmless is an octal escape."""
    data = text.encode(errors="replace")
    return (
        '"' + "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\{b:03o}" for b in data) + '"'
    )


def _braces(items: Iterable[Any]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def _table(type: str, name: str, rows: Sequence[Iterable[Any]]) -> str:
    body = "".join(f"  {_braces(row)},\n" for row in rows or [()])
    return f"static const sb::{type} {name}[] = {{\n{body}}};"


def declaration(interface: Interface) -> str:
    """The documented C function, which takes the arguments in the program's order."""
    parameters = [
        f"{leaf.type.cpp} {leaf.name}"
        if leaf in interface.scalars
        else f"const sdfg_field *{leaf.name}"
        for leaf in (*interface.leaves, *interface.tables)
    ]
    return (
        f"int {interface.function}(\n    "
        + ",\n    ".join([*parameters, "sdfg_context *context"])
        + ")"
    )


def header(program: Program) -> str:
    interface = Interface(program)

    def type_of(leaf: Leaf) -> str:
        type = field_type(leaf)
        if isinstance(type, ScalarType):
            return type.name
        return f"{type.dtype}[{', '.join(mangle('', dim.name)[1:] for dim in type.dims)}]"

    types = "".join(
        f" *   {leaf.name}: {type_of(leaf)}\n" for leaf in (*interface.leaves, *interface.tables)
    )
    return f"""#pragma once
#include <stdbool.h>
#include "sdfg_backend.h"

/* Checks its arguments and runs the program. Returns an sdfg_status; unless that is SDFG_OK,
 * context->message says why. After SDFG_SCRATCH_TOO_SMALL, supply context->needed_bytes.
{types} */
#ifdef __cplusplus
extern "C"
#endif
{declaration(interface)};
"""


class Entry:
    """`prepare` computes a list of integers from the arguments, and the tables point into it."""

    def __init__(
        self,
        source: Program,
        lowered: Lowered,
        options: Options,
        hazards: Collection[tuple[str, str]],
        scratch: Sequence[Scratch],
    ) -> None:
        self._interface, self._lowered, self._options = Interface(source), lowered, options
        self._name, self._hazards, self._scratch = source.name, hazards, scratch
        self._steps = [stmt for stmt in statements(lowered.program.body) if isinstance(stmt, Step)]
        accessed = {access.source.name for step in self._steps for access in step.accesses}
        self._declared = [temp for temp in lowered.program.temporaries if temp.name in accessed]
        self._fields = self._interface.fields + [
            Leaf(temp.name.partition("_")[2], temp.name, lowered.fields[temp.name].type)
            for temp in self._declared
        ]
        self._numbers = {leaf.name: n for n, leaf in enumerate(self._fields)}
        self._tables = {leaf.label: self._numbers[leaf.name] for leaf in self._interface.tables}
        self._values: dict[Expr, int] = {}

    def _value(self, expr: Expr) -> int:
        return self._values.setdefault(expr, len(self._values))

    def _parameter(self, leaf: Leaf) -> list[Any]:
        type, layout = field_type(leaf), self._options.memory_layout
        is_table = isinstance(leaf.type, TableType)
        layouts = sorted(LAYOUTS, key=lambda other: other != layout)
        axes = [unit_axis(type.dims, each) for each in layouts]
        missing = np.array(scalars.missing(type.dtype).value, type.dtype.name).tobytes()
        return [
            _quoted(leaf.label),
            _braces(_quoted(dim.name) for dim in type.dims),
            element_code(type.dtype.name, len(type.dims), self._options.target),
            dimensions_code(leaf.type),
            f"{np.frombuffer(missing.ljust(8, bytes(1)), np.uint64)[0]}ULL",
            len(type.dims),
            type.dtype.size,
            leaf.type.width if is_table else 0,
            "false" if leaf in self._interface.fields else "true",
            *(-1 if axis is None else axis for axis in axes),
            _braces(memory_order(type.dims, layout)),
        ]

    def _step_tables(self) -> list[str]:
        steps, accesses, hazards = [], [], []  # type: ignore[var-annotated]
        for step in self._steps:
            first_access, first_hazard = len(accesses), len(hazards)
            for access in step.accesses:
                numbers = self._tables if isinstance(access.source, TableOffset) else self._numbers
                ends = (_braces(self._value(r[end]) for r in access.ranges) for end in (0, 1))
                accesses.append(
                    [
                        numbers[access.source.name],
                        _MODES[access.mode],
                        self._value(access.guard),
                        *ends,
                    ]
                )
            written = {access.source.name for access in step.accesses if access.mode == WRITE}
            for pair in sorted(step.hazards.union(self._hazards)):
                if pair[1] in written:
                    hazards.append([self._numbers[name] for name in pair])
            steps.append([first_access, len(accesses), first_hazard, len(hazards)])
        return [
            _table("Step", "steps", steps),
            _table("Access", "accesses", accesses),
            _table("Hazard", "hazards", hazards),
        ]

    def _argument_texts(self) -> dict[str, str]:
        """C++ for each symbol and array of the SDFG that comes straight from an argument."""
        texts = {leaf.name: f"scalars.{leaf.name}" for leaf in self._interface.scalars}
        for n, leaf in enumerate(self._interface.fields):
            type = field_type(leaf)
            texts[leaf.name] = f"({type.dtype.cpp} *)fields[{n}].data"
            for axis in range(len(type.dims)):
                for what, unit in (
                    ("start", ""),
                    ("size", ""),
                    ("stride", f" / {type.dtype.size}"),
                ):
                    texts[array_symbol(leaf.name, what, axis)] = f"fields[{n}].{what}[{axis}]{unit}"
        return texts

    def _reach(self, call: Call, ctx: Any, builder: Any) -> Any:
        table = self._lowered.program.table(call.args[0].name)
        skip = "false, 0" if table.skip_value is None else f"true, {table.skip_value % 2**64}ULL"
        entries = f"{table.dtype.size}, {str(np.dtype(table.dtype.name).kind == 'i').lower()}"
        fixed = f"fields[{self._tables[call.args[0].name]}], {entries}, {skip}"
        ranges = (builder.lower(arg, ctx) for arg in call.args[1:])
        # Tables cannot be staged, so the spare point must be a row of each that may come next.
        after = self._interface.tables_after(table)
        starts = [f"fields[{self._numbers[leaf.name]}].start[0]" for leaf in after]
        spare = reduce("sb::maximum({}, {})".format, starts or ["0"])
        text = f"sb::reach({fixed}, {{0}}, {{1}}, {{2}}, {{3}}, {spare})"
        found = builder.make(text, _REACH, *ranges)
        return builder.make(f"{{0}}.{call.name}", call.type, found)

    def _prepare(self, texts: dict[str, str]) -> list[str]:
        extents = {}
        for temp in self._declared:
            number, box = self._numbers[temp.name], Box.of(temp.domain)
            type = self._fields[number].type
            if type.local:
                box = box.slots(type.local, self._lowered.program.width(type.local))
            for axis, dim in enumerate(type.dims):
                extents[number, axis] = tuple(map(self._value, box.along(dim).ends))
        lines, results = scalar_code(self._lowered.program, list(self._values), self._reach)
        lines += [f"values[{n}] = {text};" for n, text in enumerate(results)]
        lines += [
            f"values[{len(results) + n}] = {each.bytes};" for n, each in enumerate(self._scratch)
        ]
        for (number, axis), (start, stop) in extents.items():
            lines.append(f"fields[{number}].start[{axis}] = values[{start}];")
            lines.append(f"fields[{number}].size[{axis}] = values[{stop}] - values[{start}];")
        return [IDENTIFIER.sub(lambda name: texts.get(name[0], name[0]), line) for line in lines]

    def source(self, generated: Generated) -> str:
        interface, name, texts = self._interface, self._lowered.sdfg.name, self._argument_texts()
        sizes = (word for each in self._scratch for word in IDENTIFIER.findall(each.bytes))
        for symbol in (*generated.arguments, *sizes):
            if symbol in self._lowered.definitions:
                texts[symbol] = f"values[{self._value(self._lowered.definitions[symbol])}]"
        texts.update(
            {step_switch(n): f"only_step < 0 || only_step == {n}" for n in range(len(self._steps))}
        )
        tables = [
            _table("Parameter", "parameters", list(map(self._parameter, self._fields))),
            *self._step_tables(),
        ]
        prepare = self._prepare(texts)
        first_size = len(self._values)
        temporaries = [
            [s.slot, str(s.is_per_thread).lower(), first_size + n]
            for n, s in enumerate(self._scratch)
        ]
        tables.append(_table("Temporary", "temporaries", temporaries))
        counts = (
            len(interface.fields),
            len(self._fields),
            len(self._steps),
            len(temporaries),
            first_size + len(temporaries),
        )
        indent = "\n  "
        arguments = f",{indent}  ".join(["&state", *(texts[a] for a in generated.arguments)])
        scratch = "state.scratch = frame.scratch, state.thread_bytes = frame.thread_bytes;"
        is_narrow = str(self._options.has_narrow_indices).lower()
        return f"""#include "{next(iter(generated.files))}"
#include "entry.h"

struct Scalars {{{"".join(f"{indent}{leaf.type.cpp} {leaf.name};" for leaf in interface.scalars)}
}};

{chr(10).join(tables)}

__attribute__((cold))
static void prepare(sdfg_field *fields, const void *packed, int64_t *values) {{
  const Scalars &scalars = *static_cast<const Scalars *>(packed);
  {indent.join(prepare)}
}}

static void run(const sdfg_field *fields, const sb::Frame &frame, int only_step) {{
  const Scalars &scalars = *static_cast<const Scalars *>(frame.scalars);
  const int64_t *values = frame.values;
  {name}_state_t state{{}};
  {scratch if temporaries else ""}
  __program_{name}_internal({arguments});
}}

#pragma GCC visibility push(default)
extern "C" int sdfg_call(const sdfg_field *fields, const void *scalars, sdfg_context *context) {{
  static const sb::Program program = {{{_quoted(self._name)}, {", ".join(map(str, counts))},
      parameters, steps, accesses, hazards, temporaries, prepare, run, {is_narrow}}};
  return sb::call(program, fields, scalars, context);
}}

extern "C" {declaration(interface)} {{
  const sdfg_field fields[] = {_braces([*(f"*{leaf.name}" for leaf in interface.fields), "{}"])};
  const Scalars scalars = {_braces(leaf.name for leaf in interface.scalars)};
  return sdfg_call(fields, &scalars, context);
}}
#pragma GCC visibility pop
"""
