"""Reads statements and expressions, and checks that every name means something."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from sdfg_backend.ir.builtins import BUILTINS
from sdfg_backend.ir.errors import Location
from sdfg_backend.ir.json_format.declarations import Declarations
from sdfg_backend.ir.json_format.document import Document, quoted, unknown
from sdfg_backend.ir.json_format.literals import read_literal
from sdfg_backend.ir.nodes import Axis, Call, CartesianOffset, Expr, Lambda, Ref, TableOffset
from sdfg_backend.ir.program import IfStmt, Param, Program, SetAt, Stmt, Temporary
from sdfg_backend.ir.types import SCALAR_TYPES
from sdfg_backend.ir.walk import Task, run

VERSION = 1
KEYWORDS = ("@", "lambda", "let")

_TAGS = ("axis", "offset", "part", "ref", "table", *SCALAR_TYPES)
_OPTIONAL = "$schema description dimensions tables column_axis temporaries functions parts files"
_PLACE = re.compile(r"([^\ud800-\udfff]*):([0-9]{1,9})")
# What is inherited where no source location was stated, as opposed to a stated null.
_UNSTATED: Any = object()


class Reader:
    """Each method reads `holder[key]`. Its `at` is the source location stated around that."""

    def __init__(self, doc: Document, locate: bool) -> None:
        self.doc, self.locate = doc, locate
        top = doc.root
        if "version" not in top:
            raise doc.error(top, None, "this is not a program: it lacks the key 'version'")
        if doc.get(top, "version", int) != VERSION:
            message = f"this release reads version {VERSION}, not {quoted(top['version'])}"
            raise doc.error(top, "version", message)
        doc.record(top, "version name params body", _OPTIONAL)
        for key in ("$schema", "description"):
            doc.get(top, key, str, optional=True)
        self.declared = Declarations(doc)
        files = doc.section("files")
        self.files = {alias: doc.name(files, alias) for alias in files}
        self.parts = doc.section("parts")
        self.unused_parts = set(self.parts)
        self.scope = Counter(BUILTINS)

    def program(self) -> Program:
        doc, top, declared = self.doc, self.doc.root, self.declared
        listed = doc.get(top, "params", list)
        params = [doc.row(listed, n, 2, "a parameter, [name, type]") for n in range(len(listed))]
        listed = doc.get(top, "temporaries", list, optional=True)
        temporaries = [
            doc.record(doc.get(listed, n, dict), "name dtype domain") for n in range(len(listed))
        ]
        functions = doc.section("functions")
        self._declare([*((p, 0) for p in params), *((t, "name") for t in temporaries)])
        self.scope.update(functions.keys())
        program = Program(
            name=doc.name(top, "name"),
            params=tuple(Param(param[0], declared.param_type(param, 1)) for param in params),
            temporaries=tuple(
                Temporary(t["name"], self._root(t, "domain"), declared.element_type(t, "dtype"))
                for t in temporaries
            ),
            functions={name: self._function(functions, name) for name in sorted(functions)},
            body=run(self._block(top, "body", _UNSTATED)),
            tables=declared.tables,
            column_axis=declared.dimension(top, "column_axis") if "column_axis" in top else None,
        )
        if self.unused_parts:
            name = min(self.unused_parts)
            raise doc.error(self.parts, name, f"the part {quoted(name)} is never used")
        return program

    def _declare(self, places: list[tuple[Any, Any]]) -> list[str]:
        """Bring distinct names into scope."""
        names: dict[str, None] = {}
        for holder, key in places:
            if (name := self.doc.name(holder, key)) in names:
                raise self.doc.error(holder, key, f"the name {quoted(name)} is declared twice")
            names[name] = None
        self.scope.update(names.keys())
        return list(names)

    def _declare_all(self, holder: Any, key: Any) -> list[str]:
        names = self.doc.get(holder, key, list)
        return self._declare([(names, n) for n in range(len(names))])

    def _stated(self, holder: Any, key: Any, at: Any) -> Location | None:
        if (value := holder[key]) is None:
            return None
        if type(value) is int and 0 <= value < 10**9:
            if not isinstance(at, Location):
                raise self.doc.error(holder, key, 'a line alone needs a "file:line" around it')
            return Location(at.file, value)
        if isinstance(value, str) and (match := _PLACE.fullmatch(value)):
            return Location(self.files.get(match[1], match[1]), int(match[2]))
        raise self.doc.expected(holder, key, 'a source location: "file:line", a line or null')

    def _location(self, container: Any, at: Any) -> Location | None:
        if at is _UNSTATED:
            return self.doc.location(container) if self.locate else None
        return at

    def _part(self, use: dict[str, Any]) -> str:
        # One use for each part rules out cycles, and programs larger than their files.
        self.doc.lookup(self.doc.record(use, "part"), "part", "part", self.parts)
        if (name := use["part"]) not in self.unused_parts:
            raise self.doc.error(use, None, f"the part {quoted(name)} is used twice")
        self.unused_parts.remove(name)
        return name

    def _block(self, holder: Any, key: Any, at: Any) -> Task[tuple[Stmt, ...]]:
        if isinstance(holder[key], dict) and "part" in holder[key]:
            return (yield self._block(self.parts, self._part(holder[key]), at))
        block = self.doc.get(holder, key, list)
        body = []
        for n in range(len(block)):
            body.append((yield self._statement(self.doc.get(block, n, dict), at)))
        return tuple(body)

    def _statement(self, stmt: dict[str, Any], at: Any) -> Task[Stmt]:
        at = self._stated(stmt, "at", at) if "at" in stmt else at
        if "if" in stmt or "then" in stmt:
            self.doc.record(stmt, "if then", "else at")
            condition = yield self._expr(stmt, "if", at)
            then = yield self._block(stmt, "then", at)
            otherwise = (yield self._block(stmt, "else", at)) if "else" in stmt else ()
            return IfStmt(condition, then, otherwise, self._location(stmt, at))
        self.doc.record(stmt, "set domain to", "at")
        target = yield self._expr(stmt, "set", at)
        domain = yield self._expr(stmt, "domain", at)
        expr = yield self._expr(stmt, "to", at)
        return SetAt(expr, domain, target, self._location(stmt, at))

    def _root(self, holder: Any, key: Any) -> Expr:
        return run(self._expr(holder, key, _UNSTATED))

    def _function(self, holder: Any, key: Any) -> Lambda:
        if not isinstance(function := self._root(holder, key), Lambda):
            raise self.doc.error(holder, key, 'a function must be a ["lambda", [names], body]')
        return function

    def _expr(self, holder: Any, key: Any, at: Any) -> Task[Expr]:
        value = holder[key]
        if isinstance(value, str):
            return self._name(holder, key)
        if isinstance(value, dict):
            if "part" in value:
                return (yield self._expr(self.parts, self._part(value), at))
            return self._tagged(value)
        if isinstance(value, int | float):
            return read_literal(self.doc, holder, key)
        if not value:
            raise self.doc.error(holder, key, "expected an expression, but this is empty")
        if value[0] == "@":
            self.doc.row(holder, key, 3, '["@", location, expression]')
            return (yield self._expr(value, 2, self._stated(value, 1, at)))
        if value[0] == "lambda":
            self.doc.row(holder, key, 3, '["lambda", [names], body]')
            params = self._declare_all(value, 1)
            body = yield self._expr(value, 2, at)
            self.scope.subtract(params)
            return Lambda(params, body)
        if value[0] == "let":
            self.doc.row(holder, key, 3, '["let", [bindings], body]')
            return (yield self._let(value, at))
        fun, *args = yield from self._items(value, 0, at)
        return Call(fun, args, None, self._location(value, at))

    def _items(self, array: list[Any], start: int, at: Any) -> Task[list[Expr]]:
        items = []
        for n in range(start, len(array)):
            # Names are half of a program, and need no task of their own.
            is_name = isinstance(array[n], str)
            items.append(self._name(array, n) if is_name else (yield self._expr(array, n, at)))
        return items

    def _let(self, let: list[Any], outer: Any) -> Task[Expr]:
        bindings = self.doc.get(let, 1, list)
        chain = []
        for n in range(len(bindings)):
            binding, at = self.doc.get(bindings, n, list), outer
            if binding[:1] == ["@"]:
                self.doc.row(bindings, n, 3, '["@", location, binding]')
                binding, at = self.doc.get(binding, 2, list), self._stated(binding, 1, outer)
            several = bool(binding) and isinstance(binding[0], list)
            if len(binding) != 1 + (len(binding[0]) if several else 1):
                message = "expected a binding: [name, value], or [[names], a value for each]"
                raise self.doc.error(binding, None, message)
            values = yield from self._items(binding, 1, at)
            names = self._declare_all(binding, 0) if several else self._declare([(binding, 0)])
            chain.append((names, values, self._location(binding, at)))
        body = yield self._expr(let, 2, outer)
        for names, values, location in reversed(chain):
            self.scope.subtract(names)
            body = Call(Lambda(names, body), values, None, location)
        return body

    def _name(self, holder: Any, key: Any) -> Expr:
        name, tables, dimensions = holder[key], self.declared.tables, self.declared.dimensions
        if self.scope[name]:
            return Ref(name)
        if name in tables:
            return TableOffset(name)
        if dim := dimensions.get(name):
            in_shift = isinstance(holder, list) and holder[0] == "shift"
            return CartesianOffset(dim, dim) if in_shift else Axis(dim)
        known = [*+self.scope, *tables, *dimensions, *(KEYWORDS if key == 0 else ())]
        what = "builtin or function" if key == 0 else "name"
        raise self.doc.error(holder, key, unknown(what, name, known))

    def _tagged(self, value: dict[str, Any]) -> Expr:
        doc, dimension = self.doc, self.declared.dimension
        if len(doc.record(value, "", " ".join(_TAGS))) != 1:
            raise doc.error(value, None, "an object in an expression has exactly one key")
        (tag,) = value
        if tag == "axis":
            return Axis(dimension(value, tag))
        if tag == "offset":
            ends = doc.row(value, tag, 2, "[source dimension, target dimension]")
            return CartesianOffset(dimension(ends, 0), dimension(ends, 1))
        if tag == "table":
            return TableOffset(doc.name(value, tag))
        if tag == "ref":
            if not self.scope[name := doc.name(value, tag)]:
                raise doc.error(value, tag, unknown("name", name, +self.scope))
            return Ref(name)
        return read_literal(doc, value, tag, SCALAR_TYPES[tag])
