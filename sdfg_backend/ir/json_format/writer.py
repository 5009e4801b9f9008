"""Turns a source program into JSON values."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import PurePath
from typing import Any

from sdfg_backend.ir.builtins import BUILTINS
from sdfg_backend.ir.errors import Location, LoweringError
from sdfg_backend.ir.json_format.document import MAX_CONTAINERS
from sdfg_backend.ir.json_format.literals import write_literal
from sdfg_backend.ir.json_format.reader import KEYWORDS, VERSION
from sdfg_backend.ir.nodes import (
    Axis,
    Call,
    CartesianOffset,
    Expr,
    Lambda,
    Literal,
    Ref,
    TableOffset,
)
from sdfg_backend.ir.program import Program, SetAt, Step, Stmt, expressions, statements
from sdfg_backend.ir.types import Dimension, FieldType, ListType, TableType, TupleType
from sdfg_backend.ir.walk import postorder

# What lies deeper becomes a part, which bounds both the recursion here and the file's nesting.
_DEPTH = 24

At = Location | None


def _is_let(node: Any) -> bool:
    is_applied = isinstance(node, Call) and isinstance(node.fun, Lambda)
    return is_applied and len(node.fun.params) == len(node.args)


def _unused(name: str, taken: Iterable[str]) -> str:
    used = set(taken)
    return next(c for n in count(1) if (c := name if n == 1 else f"{name}#{n}") not in used)


class Writer:
    """Each method's `at` is the source location that the text around it states."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.dimensions: dict[Dimension, str] = {}
        self.files: dict[str, str] = {}
        self.parts: dict[str, Any] = {}
        self.pending: deque[tuple[str, Callable[[], Any]]] = deque()
        # A dimension or table that is spelt like one of these is written with its tag.
        self.bound = {*BUILTINS, *KEYWORDS, *program.functions}
        self.bound.update(p.name for p in program.params)
        self.bound.update(temp.name for temp in program.temporaries)
        if any(isinstance(stmt, Step) for stmt in statements(program.body)):
            raise LoweringError("only a program that has not been through the passes can be saved")
        calls: dict[Expr, int] = {}
        for node in postorder(roots := expressions(program)):
            calls[node] = isinstance(node, Call) + sum(calls[child] for child in node.children)
            self.bound.update(node.params if isinstance(node, Lambda) else ())
        if sum(calls[root] for root in roots) > MAX_CONTAINERS:
            raise LoweringError(f"a program of more than {MAX_CONTAINERS:,} calls cannot be saved")

    def document(self) -> dict[str, Any]:
        program = self.program
        params = [[param.name, self._type(param.type)] for param in program.params]
        optional = {
            "tables": {name: self._table(program.tables[name]) for name in sorted(program.tables)},
            "column_axis": program.column_axis and self._dimension(program.column_axis),
        }
        definitions = {
            "temporaries": [
                {"name": t.name, "dtype": self._type(t.dtype), "domain": self._expr(t.domain)}
                for t in program.temporaries
            ],
            "functions": {n: self._expr(program.functions[n]) for n in sorted(program.functions)},
        }
        body = self._block(program.body, None, 0)
        while self.pending:
            name, write = self.pending.popleft()
            self.parts[name] = write()
        document = {
            "version": VERSION,
            "name": program.name,
            "dimensions": {
                key: dim.kind if key == dim.name else dim._asdict()
                for dim, key in self.dimensions.items()
            },
            **optional,
            "params": params,
            **definitions,
            "body": body,
            "parts": self.parts,
            "files": {alias: file for file, alias in self.files.items() if alias != file},
        }
        return {k: v for k, v in document.items() if v or k in ("name", "params", "body")}

    def _dimension(self, dim: Dimension) -> str:
        if dim not in self.dimensions:
            self.dimensions[dim] = _unused(dim.name, self.dimensions.values())
        return self.dimensions[dim]

    def _type(self, type: Any) -> Any:
        match type:
            case TupleType(members):
                return [self._type(member) for member in members]
            case FieldType(dims, dtype):
                return {"field": [self._dimension(dim) for dim in dims], "dtype": dtype.name}
            case ListType(Dimension() as dim, element):
                return {"list": self._dimension(dim), "dtype": self._type(element)}
        return str(type)

    def _table(self, table: TableType) -> dict[str, Any]:
        dims = {"source": table.source, "local": table.local, "target": table.target}
        return {
            **{role: self._dimension(dim) for role, dim in dims.items()},
            "width": int(table.width),
            "dtype": table.dtype.name,
            **({} if table.skip_value is None else {"skip_value": int(table.skip_value)}),
        }

    def _place(self, location: At, at: At) -> str | int | None:
        if location is None:
            return None
        if at and at.file == location.file:
            return location.line
        if location.file not in self.files:
            short = PurePath(location.file).name or location.file
            self.files[location.file] = _unused(short, self.files.values())
        return f"{self.files[location.file]}:{location.line}"

    def _located(self, value: Any, location: At, at: At) -> Any:
        return value if location == at else ["@", self._place(location, at), value]

    def _part(self, write: Callable[[], Any]) -> dict[str, str]:
        name = str(len(self.parts) + 1)
        self.parts[name] = None
        self.pending.append((name, write))
        return {"part": name}

    def _block(self, body: Sequence[Stmt], at: At, depth: int) -> Any:
        if depth > _DEPTH:
            return self._part(lambda: self._block(body, at, 0))
        return [self._statement(stmt, at, depth + 2) for stmt in body]

    def _statement(self, stmt: Any, outer: At, depth: int) -> dict[str, Any]:
        at = stmt.location
        written: dict[str, Any] = {} if at == outer else {"at": self._place(at, outer)}
        if isinstance(stmt, SetAt):
            operands = {"set": stmt.target, "domain": stmt.domain, "to": stmt.expr}
            return written | {key: self._expr(node, at) for key, node in operands.items()}
        written["if"] = self._expr(stmt.condition, at)
        written["then"] = self._block(stmt.then, at, depth)
        if stmt.otherwise:
            written["else"] = self._block(stmt.otherwise, at, depth)
        return written

    def _expr(self, node: Any, at: At = None, depth: int = 0, in_shift: bool = False) -> Any:
        if not node.children:
            return self._leaf(node, in_shift)
        if depth > _DEPTH and node.height > 6:
            return self._part(lambda: self._expr(node, at))
        if isinstance(node, Lambda):
            return ["lambda", list(node.params), self._expr(node.body, at, depth + 1)]
        here = node.location
        if _is_let(node):
            return self._located(self._let(node, here, depth + 1), here, at)
        fun = {"ref": node.name} if node.name in KEYWORDS else self._expr(node.fun, here, depth + 1)
        args = [self._expr(arg, here, depth + 1, fun == "shift") for arg in node.args]
        return self._located([fun, *args], here, at)

    def _let(self, node: Any, at: At, depth: int) -> list[Any]:
        bindings = []
        while _is_let(node):
            params = node.fun.params
            names = params[0] if len(params) == 1 and params[0] != "@" else list(params)
            values = [self._expr(a, node.location, depth + 1, names == "shift") for a in node.args]
            bindings.append(self._located([names, *values], node.location, at))
            node = node.fun.body
        return ["let", bindings, self._expr(node, at, depth)]

    def _leaf(self, node: Any, in_shift: bool) -> Any:
        tables = self.program.tables
        match node:
            case Literal():
                return write_literal(node)
            case Ref():
                return node.name
            case TableOffset():
                is_plain = node.name in tables and node.name not in self.bound
                return node.name if is_plain else {"table": node.name}
            case CartesianOffset():
                name, target = self._dimension(node.source), self._dimension(node.target)
                tagged: Any = {"offset": [name, target]}
                is_plain = in_shift and name == target
            case Axis():
                name = self._dimension(node.dim)
                tagged, is_plain = {"axis": name}, not in_shift
        return name if is_plain and name not in self.bound and name not in tables else tagged
