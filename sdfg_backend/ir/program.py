"""GTIR statements and programs."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from sdfg_backend.ir.errors import Location, LoweringError
from sdfg_backend.ir.nodes import Expr, Ref, TableOffset
from sdfg_backend.ir.types import Dimension, TableType, Type


@dataclass(frozen=True)
class Param:
    name: str
    type: Type


@dataclass(frozen=True)
class Temporary:
    """A field that the program owns. `dtype` is a scalar, a list or a tuple of them."""

    name: str
    domain: Expr
    dtype: Type


@dataclass(frozen=True)
class SetAt:
    """Evaluate `expr` on `domain`, then store it in `target`. All three may be tuples."""

    expr: Expr
    domain: Expr
    target: Expr
    location: Location | None = None
    sources: tuple[Location, ...] = ()  # the lines that fusion put into this statement


@dataclass(frozen=True)
class IfStmt:
    condition: Expr
    then: tuple[Stmt, ...]
    otherwise: tuple[Stmt, ...] = ()
    location: Location | None = None


WRITE, READ, MAYBE_READ = "write", "read", "maybe read"


@dataclass(frozen=True)
class Access:
    """The points of a field or table that a statement uses, if `guard` holds."""

    source: Ref | TableOffset
    mode: str
    guard: Expr
    ranges: tuple[tuple[Expr, Expr], ...]  # start and stop, for each of the field's dimensions


@dataclass(frozen=True)
class Decision:
    """Why fusion stored a field, or chose to compute it more than once."""

    location: Location | None
    storage: str | None
    reason: str


@dataclass(frozen=True)
class Step:
    """What the passes make of one of the user's statements."""

    body: tuple[Stmt, ...]
    accesses: tuple[Access, ...]
    hazards: frozenset[tuple[str, str]]  # an input and an output that must not be one buffer
    location: Location | None = None
    decisions: tuple[Decision, ...] = ()


Stmt = SetAt | IfStmt | Step


@dataclass(frozen=True)
class Program:
    name: str
    params: tuple[Param, ...]
    body: tuple[Stmt, ...]
    functions: Mapping[str, Expr] = field(default_factory=dict)
    temporaries: tuple[Temporary, ...] = ()
    tables: Mapping[str, TableType] = field(default_factory=dict)
    column_axis: Dimension | None = None  # of a scan whose arguments have no vertical dimension

    def table(self, name: str) -> TableType:
        if name not in self.tables:
            raise LoweringError(
                f"the neighbour table '{name}' is missing from the offset provider"
                + suggestion(name, self.tables)
            )
        return self.tables[name]

    def table_of(self, local: Dimension) -> str:
        """The name of the table that says which entries along a local dimension exist."""
        if local.name in self.tables:
            return local.name
        return next((n for n, table in self.tables.items() if table.local == local), local.name)

    def width(self, local: Dimension) -> int:
        return self.table(self.table_of(local)).width


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""


def statements(body: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement at any depth, in program order, each before those inside it."""
    stack = list(body)[::-1]
    while stack:
        yield (stmt := stack.pop())
        if isinstance(stmt, IfStmt):
            stack += (stmt.then + stmt.otherwise)[::-1]
        elif isinstance(stmt, Step):
            stack += stmt.body[::-1]


def expressions(program: Program) -> list[Expr]:
    """Those of the statements, in program order, then the functions and temporaries' domains."""
    found: list[Expr] = []
    for stmt in statements(program.body):
        if isinstance(stmt, SetAt):
            found += [stmt.expr, stmt.domain, stmt.target]
        elif isinstance(stmt, IfStmt):
            found.append(stmt.condition)
    return [*found, *program.functions.values(), *(temp.domain for temp in program.temporaries)]


def rewrite_assignments(
    body: tuple[Stmt, ...], rewrite: Callable[[SetAt, tuple[tuple[Expr, bool], ...]], Stmt]
) -> tuple[Stmt, ...]:
    """Rewrite each `SetAt`, given the conditions around it and the values they have there."""
    conditions: dict[int, tuple[tuple[Expr, bool], ...]] = {}
    new: dict[int, Stmt] = {}
    everything = list(statements(body))
    for stmt in everything:
        outer = conditions.get(id(stmt), ())
        if isinstance(stmt, IfStmt):
            for branch, value in ((stmt.then, True), (stmt.otherwise, False)):
                conditions.update({id(s): (*outer, (stmt.condition, value)) for s in branch})
        elif isinstance(stmt, SetAt):
            try:
                new[id(stmt)] = rewrite(stmt, outer)
            except LoweringError as error:
                raise error.at(stmt.location) from None
    for stmt in reversed(everything):
        if isinstance(stmt, IfStmt):
            then, otherwise = (tuple(new[id(s)] for s in b) for b in (stmt.then, stmt.otherwise))
            new[id(stmt)] = replace(stmt, then=then, otherwise=otherwise)
    return tuple(new[id(stmt)] for stmt in body)
