"""Source GTIR to typed GTIR without functions, lets, nested tuples or the user's names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sdfg_backend.ir import signature
from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import Expr, Lambda, Literal, Ref, call
from sdfg_backend.ir.program import IfStmt, Param, Program, SetAt, Stmt, Temporary
from sdfg_backend.ir.types import BOOL, MAX_RANK, VERTICAL, FieldType, ScalarType, TupleType, Type
from sdfg_backend.ir.walk import Task, run
from sdfg_backend.passes import field_rules, fields, iterator_rules, scalars, value_rules
from sdfg_backend.passes.boxes import Box, Range
from sdfg_backend.passes.evaluator import Evaluator
from sdfg_backend.passes.values import Closure, Domain, Scope, Value, expect, flattened, member_wise

_RULE_SETS = (value_rules, field_rules, iterator_rules)


def _regrouped(type: Type, leaves: Iterator[Ref]) -> Value:
    if isinstance(type, TupleType):
        return tuple(_regrouped(member, leaves) for member in type.members)
    return next(leaves)


def _domain_expr(domain: Domain, dims: Sequence[Any]) -> Expr:
    ranges = {r[0]: Range(*r) for r in domain.ranges}
    return Box(tuple(ranges[dim] for dim in dims), frozenset()).as_expr()


class _Normalizer:
    def __init__(self, program: Program) -> None:
        rules = {name: rule for module in _RULE_SETS for name, rule in module.RULES.items()}
        applied = {n: rule for module in _RULE_SETS for n, rule in module.APPLIED_RULES.items()}
        self.evaluator = evaluator = Evaluator(program, rules, applied)
        functions = Scope({}, evaluator.globals)
        for name, function in program.functions.items():
            if not isinstance(function, Lambda):
                raise LoweringError(f"the function '{name}' is not a lambda")
            functions.names[name] = (Closure(function, functions), None)
        self.scope = Scope({}, functions)
        self.leaves = signature.leaves(program)
        for label, _, type in self.leaves:
            is_field = isinstance(type, FieldType) and len(type.dims) <= MAX_RANK
            if not (is_field or isinstance(type, ScalarType)):
                raise LoweringError(f"the parameter '{label}' cannot have the type {type}")
        self.labels = {leaf.name: leaf.label for leaf in self.leaves}
        refs = iter([Ref(leaf.name, leaf.type) for leaf in self.leaves])
        for param in program.params:
            self.scope.names[param.name] = (_regrouped(param.type, refs), None)
        self.temporaries: list[Temporary] = []

    def declare(self, temp: Temporary) -> Task[None]:
        domain = yield self.evaluator.evaluate(temp.domain, self.scope, None)
        expect(isinstance(domain, Domain), temp.name, "a domain", domain)
        refs = []
        for label, dtype in signature.split(temp.name, temp.dtype):
            name = signature.mangle(f"v{len(self.temporaries)}", label)
            type = fields.field_type([dim for dim, _, _ in domain.ranges], dtype)
            self.temporaries.append(Temporary(name, _domain_expr(domain, type.axes), dtype))
            self.labels[name] = label
            refs.append(Ref(name, type))
        self.scope.names[temp.name] = (_regrouped(temp.dtype, iter(refs)), None)

    def block(self, body: Sequence[Stmt]) -> Task[tuple[Stmt, ...]]:
        result: list[Stmt] = []
        for stmt in body:
            try:
                result += yield (self._if(stmt) if isinstance(stmt, IfStmt) else self._set_at(stmt))
            except LoweringError as error:
                raise error.at(stmt.location) from None
        return tuple(result)

    def _if(self, stmt: IfStmt) -> Task[Sequence[Stmt]]:
        condition = yield self.evaluator.evaluate(stmt.condition, self.scope, stmt.location)
        expect(scalars.is_scalar(condition) and condition.type == BOOL, "if", "a bool", condition)
        if isinstance(condition, Literal):
            return (yield self.block(stmt.then if condition.value else stmt.otherwise))
        then, otherwise = (yield self.block(stmt.then)), (yield self.block(stmt.otherwise))
        return [IfStmt(condition, then, otherwise, stmt.location)]

    def _set_at(self, stmt: Any) -> Task[Sequence[Stmt]]:
        evaluator = self.evaluator
        target = yield evaluator.evaluate(stmt.target, self.scope, stmt.location)
        domain = yield evaluator.evaluate(stmt.domain, self.scope, stmt.location)
        for part in flattened(domain):
            expect(isinstance(part, Domain), "set_at", "a domain", part)
        dims = {dim for part in flattened(domain) for dim, _, _ in part.ranges}
        vertical = [dim for dim in dims if dim.kind == VERTICAL]
        evaluator.vertical = vertical[0] if len(vertical) == 1 else None
        value = yield evaluator.evaluate(stmt.expr, self.scope, stmt.location)
        outputs: list[tuple[Expr, Expr, Expr]] = []

        def pair(value: Value, domain: Value, target: Value) -> None:
            if isinstance(target, tuple):
                domains = domain if isinstance(domain, tuple) else (domain,) * len(target)
                for members in (value, domains):
                    fits = isinstance(members, tuple) and len(members) == len(target)
                    expect(fits, "set_at", f"a tuple of {len(target)}, like its target", members)
                for triple in zip(value, domains, target, strict=True):
                    pair(*triple)
            else:
                member_wise(
                    lambda *x: outputs.append(self._output(*x)), "set_at", value, domain, target
                )

        evaluator.location = stmt.location
        pair(field_rules.as_field(evaluator, value, "set_at"), domain, target)
        parts = [call("make_tuple", *column) for column in zip(*outputs, strict=True)]
        return [SetAt(parts[0], parts[1], parts[2], stmt.location)] if outputs else []

    def _output(self, value: Any, domain: Domain, target: Value) -> tuple[Expr, Expr, Expr]:
        is_stored = isinstance(target, Ref) and fields.is_field(target)
        expect(is_stored, "set_at", "a passed field or a temporary to write to", target)
        label, type, program = self.labels[target.name], target.type, self.evaluator.program
        dims = [dim for dim, _, _ in domain.ranges]
        if set(dims) != set(type.axes):
            named = ", ".join(map(str, dims))
            raise LoweringError(f"'{label}' is a {type}, but its domain ranges over ({named})")
        value = field_rules.as_sparse(self.evaluator, value, type.local)
        tables = {t.local and program.table_of(t.local) for t in (type, value.type)}
        if value.type.dtype != type.dtype or set(value.type.axes) - set(dims) or len(tables) > 1:
            raise LoweringError(f"a {value.type} cannot be stored in '{label}', a {type}")
        return value, _domain_expr(domain, type.axes), target


def normalize(program: Program) -> Program:
    """Each statement becomes flat tuples of fields (see `fields`), domains and targets."""
    normalizer = _Normalizer(program)
    for temp in program.temporaries:
        run(normalizer.declare(temp))
    return replace(
        program,
        body=run(normalizer.block(program.body)),
        params=tuple(Param(leaf.name, leaf.type) for leaf in normalizer.leaves),
        functions={},
        temporaries=tuple(normalizer.temporaries),
    )
