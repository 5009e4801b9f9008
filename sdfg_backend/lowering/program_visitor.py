"""The program visitor: statements become states and control flow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import dace

from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import Expr, members
from sdfg_backend.ir.program import IfStmt, Program, SetAt, Step, Stmt, statements
from sdfg_backend.ir.signature import mangle
from sdfg_backend.ir.types import Dimension, FieldType
from sdfg_backend.ir.walk import Task, run
from sdfg_backend.lowering.builder import Builder, close_regions
from sdfg_backend.lowering.context import Context
from sdfg_backend.lowering.fieldview import FIELD_TRANSLATORS
from sdfg_backend.lowering.graph import Declarations
from sdfg_backend.lowering.symbols import dace_type
from sdfg_backend.lowering.values import Field
from sdfg_backend.passes import fields, scalars
from sdfg_backend.passes.boxes import Box

OPERATIONS_HEADER = Path(__file__).with_name("operations.h")


@dataclass(frozen=True)
class Lowered:
    """An SDFG, and what its names stand for."""

    sdfg: dace.SDFG
    program: Program
    declarations: Declarations
    definitions: dict[str, Expr]  # of the symbols that follow from the arguments
    fields: Mapping[str, Field]
    dims: Mapping[str, Dimension]  # of the loop counters
    arguments: frozenset[str]
    origins: Sequence[SetAt]  # of the loops, by number


def step_switch(number: int) -> str:
    """The symbol that is true if a step runs, by which a caller can run the steps one by one."""
    return f"step{number}"


class _ProgramVisitor:
    def __init__(self, program: Program) -> None:
        self.builder = Builder(program, FIELD_TRANSLATORS)
        steps = [stmt for stmt in statements(program.body) if isinstance(stmt, Step)]
        self.origins: list[SetAt] = []
        self._switches = {id(step): step_switch(n) for n, step in enumerate(steps) if steps[1:]}

    def block(self, body: Sequence[Stmt], ctx: Context) -> Task[None]:
        for stmt in body:
            if isinstance(stmt, SetAt):
                self._set_at(stmt, ctx)
            elif isinstance(stmt, IfStmt):
                parts = (stmt.then, stmt.otherwise) if stmt.otherwise else (stmt.then,)
                contexts = self.builder.branches(
                    self.builder.define(stmt.condition), ctx, len(parts)
                )
                for part, inner in zip(parts, contexts, strict=True):
                    yield self.block(part, inner)
            elif switch := self._switches.get(id(stmt)):
                (inner,) = self.builder.branches(self.builder.define(scalars.TRUE, switch), ctx, 1)
                yield self.block(stmt.body, inner)
            else:
                yield self.block(stmt.body, ctx)

    def _set_at(self, stmt: SetAt, ctx: Context) -> None:
        targets = tuple(ctx.fields[target.name] for target in members(stmt.target))
        boxes = tuple(map(Box.of, members(stmt.domain)))
        try:
            self.builder.lower(stmt.expr, ctx.into(targets, boxes))
        except LoweringError as error:
            raise error.at(stmt.location or next(iter(stmt.sources), None)) from None
        self.origins += [stmt] * (self.builder.loop_count - len(self.origins))


def lower(program: Program) -> Lowered:
    """Lower a program whose domains are inferred. The SDFG's derived symbols are left free."""
    visitor = _ProgramVisitor(program)
    builder = visitor.builder
    for param in program.params:
        if isinstance(param.type, FieldType):
            builder.argument(param.name, param.type)
        else:
            builder.declarations.symbols[param.name] = dace_type(param.type)  # type: ignore[arg-type]
    arguments = frozenset(builder.fields)
    for temp in program.temporaries:
        box = Box.of(temp.domain)
        builder.temporary(temp.name, fields.field_type(box.dims, temp.dtype), box)
    sdfg = dace.SDFG(mangle("program", program.name), propagate=False)
    sdfg.openmp_sections = False
    run(visitor.block(program.body, Context(sdfg, dict(builder.fields))))
    close_regions(sdfg)
    builder.declarations.declare(sdfg, arguments, also=arguments)
    sdfg.reset_cfg_list()
    sdfg.append_global_code(OPERATIONS_HEADER.read_text())
    dims = {counter: dim for dim, counter in builder.counters.items()}
    return Lowered(
        sdfg,
        program,
        builder.declarations,
        builder.definitions,
        builder.fields,
        dims,
        arguments,
        visitor.origins,
    )
