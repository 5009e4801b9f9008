"""Give every field its domain and fuse nothing: the reference for the optimised program."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from sdfg_backend.ir.nodes import Call, Expr, Lambda, Ref, call
from sdfg_backend.ir.program import Program, SetAt, Step, rewrite_assignments
from sdfg_backend.passes import fields
from sdfg_backend.passes.domains import Domains
from sdfg_backend.passes.reads import Reads


class _Lets:
    """A statement as a chain of lets, one for each field that it computes."""

    def __init__(self, domains: Domains, prefix: str) -> None:
        self.domains, self.prefix = domains, prefix
        self.bindings: list[dict[Any, Expr]] = []
        self.results: dict[Expr, dict[Expr, Expr]] = {}  # the one let of all results of a scan
        self.bound: dict[Expr, Expr] = {}

    def name(self, value: Expr) -> Ref:
        return Ref(f"{self.prefix}_{len(self.bindings)}_{len(self.bound)}", value.type)

    def refer(self, field: Expr) -> Expr:
        field = self.domains.resolve(field)
        return self.bound.get(field, field)

    def bind(self, value: Expr) -> Ref:
        self.bindings.append({(name := self.name(value)): value})
        return name

    def on(self, value: Expr, domain: Expr) -> Expr:
        return Call(call("as_fieldop", Ref("deref"), domain), [value], value.type)

    def add(self, node: Any) -> None:
        domain = self.domains.boxes[node].as_expr()
        if fields.is_choice(node):
            choice = node.with_children([node.fun, node.args[0], *map(self.refer, node.args[1:])])
            self.bound[node] = self.bind(self.on(choice, domain))
        elif fields.is_scan_result(node):
            index, scan = node.args
            self.bound[node] = self.name(node)
            member = call("tuple_get", index, self.bound[scan], type=node.type)
            self.results[scan][self.bound[node]] = member
        elif not fields.is_leaf(node):
            function = call("as_fieldop", node.fun.args[0], domain)
            value = node.with_children([function, *map(self.refer, node.args)])
            if fields.is_scan(node):
                self.bindings.append({})
                self.results[node], self.bound[node] = self.bindings[-1], value
            else:
                self.bound[node] = self.bind(value)


def _step(stmt: SetAt, domains: Domains, prefix: str) -> tuple[SetAt, ...]:
    lets = _Lets(domains, prefix)
    for node in reversed(domains.order):
        lets.add(node)
    if not domains.outputs:
        return ()
    # Even a passed field is copied first, so no output is written before all inputs are read.
    values = [
        lets.bind(lets.on(value, box.as_expr())) if isinstance(value, Ref) else lets.refer(value)
        for value, box, _ in domains.outputs
    ]
    expr: Expr = call("make_tuple", *values)
    for binding in reversed(lets.bindings):
        expr = Call(Lambda([ref.name for ref in binding], expr), list(binding.values()))
    domain = call("make_tuple", *(output.box.as_expr() for output in domains.outputs))
    target = call("make_tuple", *(output.target for output in domains.outputs))
    return (SetAt(expr, domain, target, stmt.location),)


def infer_domains(program: Program) -> Program:
    reads = Reads(program)
    steps: list[Step] = []

    def rewrite(stmt: SetAt, conditions: Any) -> Step:
        domains = Domains(stmt, reads)
        body = _step(stmt, domains, f"t{len(steps)}")
        steps.append(Step(body, domains.accesses(conditions), frozenset(), stmt.location))
        return steps[-1]

    return replace(program, body=rewrite_assignments(program.body, rewrite))
