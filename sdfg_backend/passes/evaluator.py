"""A partial evaluator. It inlines, types, folds, shares and splits tuples, all in one walk."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import GeneratorType
from typing import Any

from sdfg_backend.ir.builtins import BUILTINS, FORMS, OPERATIONS
from sdfg_backend.ir.errors import Location, LoweringError
from sdfg_backend.ir.nodes import Call, Expr, Lambda, Literal, Ref, call
from sdfg_backend.ir.program import Program, suggestion
from sdfg_backend.ir.types import BOOL, SCALAR_TYPES, Dimension
from sdfg_backend.ir.walk import Task
from sdfg_backend.passes import fields, scalars
from sdfg_backend.passes.reads import Reads
from sdfg_backend.passes.values import (
    Builtin,
    Closure,
    Scope,
    Value,
    describe,
    flattened,
    is_positional,
)

MAX_CALLS = 1_000_000

# A rule takes the evaluator and the values of a builtin's arguments. One that calls a function
# is a generator, and yields `evaluator.apply(...)`.
Rule = Callable[..., Any]


class Evaluator:
    def __init__(
        self, program: Program, rules: Mapping[str, Rule], applied_rules: Mapping[str, Rule]
    ) -> None:
        self.program, self.reads = program, Reads(program)
        self._rules, self._applied_rules = rules, applied_rules
        builtins = {name: (SCALAR_TYPES.get(name) or Builtin(name), None) for name in BUILTINS}
        self.globals = Scope(dict(builtins), None)
        self.fields: dict[str, Expr] = {}
        self._names: dict[Expr, str] = {}
        self._first: dict[Expr, Expr] = {}
        self._from_scans: set[Expr] = set()
        self._calls = 0
        self.location: Location | None = None
        self.stencil: object = None  # stands for the stencil whose body is being evaluated
        self.list_depth = 0
        self.scan_count = 0
        self.vertical: Dimension | None = None  # of the statement's domain

    def name_of(self, field: Expr) -> str:
        if field not in self._names:
            name = fields.leaf_name(field) if fields.is_leaf(field) else f"f{len(self._names)}"
            self._names[field], self.fields[name] = name, field
        return self._names[field]

    def iterator(self, field: Expr) -> Ref:
        return fields.iterator(self.name_of(field), field)

    def located(self, field: Call) -> Expr:
        """`field`, marked with the line that first computed it."""
        if field not in self._first:
            self._first[field] = Call(field.fun, field.args, field.type, self.location)
            if fields.is_scan(field) or any(map(self._is_from_scan, fields.inputs(field))):
                self._from_scans.add(self._first[field])
        return self._first[field]

    def _is_from_scan(self, field: Expr) -> bool:
        return fields.is_scan_result(field) or field in self._from_scans

    @property
    def may_read_scans(self) -> bool:
        return self.stencil is not None and self.scan_count > 0

    def keeping_scans(self, folded: Expr, operands: Sequence[Expr]) -> Expr:
        """A scan starts where it is read, so no such read may be folded away with an operand."""
        if not self.may_read_scans or all(operand in folded.children for operand in operands):
            return folded
        for operand in operands:
            lost = self.reads(operand).keys() - self.reads(folded).keys()
            if any(self._is_from_scan(self.fields[r.name]) for r in lost if not r.is_table):
                unused = scalars.cast(operand, folded.type)
                folded = call("if_", scalars.TRUE, folded, unused, type=folded.type)
        return folded

    def evaluate(self, expr: Expr, scope: Scope, where: Location | None) -> Task[Value]:
        if not isinstance(expr, Call):
            return self._atom(expr, scope)
        self._calls += 1
        where = expr.location or where
        try:
            if self._calls > MAX_CALLS:
                raise LoweringError(f"the program expands to more than {MAX_CALLS:,} calls")
            values: list[Value] = []
            for part in expr.children:
                if isinstance(part, Call):
                    values.append((yield self.evaluate(part, scope, where)))
                else:
                    values.append(self._atom(part, scope))
                if expr.name == "if_" and self._is_decided(values) and len(expr.args) == 3:
                    return (yield self.evaluate(expr.args[2 - values[1].value], scope, where))
            self.location = where
            return (yield self.apply(values[0], values[1:]))
        except LoweringError as error:
            raise error.at(where, expr) from None

    def _is_decided(self, values: list[Value]) -> bool:
        is_constant = (
            len(values) == 2 and isinstance(values[1], Literal) and not self.may_read_scans
        )
        return is_constant and values[1].type == BOOL and values[0] == Builtin("if_")

    def _atom(self, expr: Expr, scope: Scope) -> Value:
        if isinstance(expr, Lambda):
            return Closure(expr, scope)
        if isinstance(expr, Literal):
            return scalars.constant(expr.value, expr.type) if expr.type.size == 4 else expr
        if not isinstance(expr, Ref):
            return expr
        found = scope.find(expr.name)
        if found is None:
            raise LoweringError(
                f"'{expr.name}' is not defined{suggestion(expr.name, scope.visible())}"
            )
        value, stencil = found
        if stencil not in (None, self.stencil) and any(map(is_positional, flattened(value))):
            raise LoweringError(
                f"a scan or a shifted 'lift' uses '{expr.name}' of the stencil around it;"
                " pass it as an argument"
            )
        return value

    def apply(self, function: Value, args: Sequence[Value]) -> Task[Value]:
        where = self.location
        if isinstance(function, Closure):
            params = function.function.params
            if len(params) != len(args):
                raise LoweringError(
                    f"a function of ({', '.join(params)}) is called with {len(args)} arguments"
                )
            names = {name: (arg, self.stencil) for name, arg in zip(params, args, strict=True)}
            result = yield self.evaluate(
                function.function.body, Scope(names, function.scope), where
            )
            self.location = where
            return result
        if not isinstance(function, Builtin):
            raise LoweringError(f"{describe(function)} cannot be called")
        name = function.name
        if function.bound is not None:
            result = self._applied_rules[name](self, function.bound, *args)
        else:
            counts = (OPERATIONS[name].arity,) if name in OPERATIONS else FORMS[name]
            if counts and len(args) not in counts:
                wanted = " or ".join(map(str, counts))
                raise LoweringError(f"'{name}' takes {wanted} arguments, got {len(args)}")
            if name in self._applied_rules:
                return Builtin(name, tuple(args))
            result = self._rules[name](self, *args)
        return (yield result) if isinstance(result, GeneratorType) else result
