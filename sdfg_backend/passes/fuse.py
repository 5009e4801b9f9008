"""Fusion: each statement becomes a few loops, which pass fields on through temporaries."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from sdfg_backend.ir.nodes import Call, Expr, Ref, call
from sdfg_backend.ir.program import (
    Decision,
    IfStmt,
    Program,
    SetAt,
    Step,
    Stmt,
    Temporary,
    rewrite_assignments,
)
from sdfg_backend.passes import fields, scalars
from sdfg_backend.passes.boxes import Box
from sdfg_backend.passes.cost import CostModel, Costs
from sdfg_backend.passes.domains import Domains, reached
from sdfg_backend.passes.inline import Inliner
from sdfg_backend.passes.plan import Piece, Plan
from sdfg_backend.passes.reads import Offset, Reads, crosses_table

_ROUNDS = 3


class _Schedule:
    """A plan as a sequence of loops, with a place for each stored field."""

    def __init__(self, plan: Plan, prefix: str) -> None:
        self.plan, self.domains = plan, plan.domains
        loops = defaultdict(list)
        for piece in reversed(plan.pieces):
            loops[piece.loop].append(piece)
        self.loops = [loops[key] for key in sorted(loops, key=lambda key: key[:4])]
        self.places: dict[Any, Ref] = dict(enumerate(o.target for o in self.domains.outputs))
        self.temporaries: list[Temporary] = []
        for node in reversed(plan.stored):
            if node in plan.in_output:
                self.places[node] = self.places[plan.in_output[node]]
                continue
            self.places[node] = place = Ref(f"{prefix}_{len(self.temporaries)}", node.type)
            domain = plan.stored[node].box.onto(node.type.axes).as_expr()
            self.temporaries.append(Temporary(place.name, domain, node.type.element))

    def results(self, piece: Piece) -> list[Any]:
        if not fields.is_scan(piece.source):
            return [piece.result]
        stored = self.plan.stored
        return [n for n in stored if fields.is_scan_result(n) and n.children[2] is piece.source]

    def hazards(self) -> set[tuple[str, str]]:
        """The inputs and outputs for which, were they one field, a write would precede a read."""
        outputs = {output.target for output in self.domains.outputs}
        found, writes = set(), []
        for loop in self.loops:
            written = {self.places[result] for piece in loop for result in self.results(piece)}
            writes += [(target, loop) for target in written & outputs]
            for source, offset in {need for piece in loop for need in piece.needs}:
                for target, writer in writes if isinstance(source, Ref) else ():
                    alike = source.type == target.type
                    if alike and _is_overwritten(source, offset, loop, writer):
                        found.add((source.name, target.name))  # type: ignore[attr-defined]
        return found

    def statement(self, loop: list[Piece]) -> Stmt:
        handed_on = {piece.source for piece in loop if piece.result is piece.source}
        arguments: dict[str, Expr] = {}

        def stored(node: Any) -> Ref | None:
            if node in handed_on or not (fields.is_leaf(node) or node in self.plan.stored):
                return None
            place = self.places.get(node, node)
            arguments[name := fields.leaf_name(place)] = place
            return fields.iterator(name, place)

        inliner = Inliner(stored, self.domains.resolve)
        box, first = loop[0].box, loop[0].source
        results = [result for piece in loop for result in self.results(piece)]
        if fields.is_scan(first):
            scan = (fields.stencil(first).params[0], *first.fun.args[0].args[1:])
            whole = fields.fieldop(inliner.body(first), arguments, first.type, scan=scan)
            members = (Call(node.fun, [node.args[0], whole], node.type) for node in results)
            expr = call("make_tuple", *members)
        else:
            body = call("make_tuple", *(inliner.value(piece.source) for piece in loop))
            expr = fields.fieldop(body, arguments, None)
        target = call("make_tuple", *(self.places[result] for result in results))
        sources = sorted({at for node in inliner.bodies if (at := getattr(node, "location", None))})
        stmt = SetAt(expr, box.as_expr(), target, sources=tuple(sources))
        has_guard = not box.ranges and box.extra_guard is not scalars.TRUE
        return IfStmt(box.extra_guard, (stmt,)) if has_guard else stmt

    def decisions(self) -> tuple[Decision, ...]:
        reasons = {**self.plan.recomputed, **{n: s.reason for n, s in self.plan.stored.items()}}
        return tuple(
            Decision(
                (node.args[1] if fields.is_scan_result(node) else node).location,
                self.places[node].name if node in self.plan.stored else None,
                reasons[node],
            )
            for node in reversed(self.domains.order)
            if node in reasons
        )


def _is_overwritten(source: Expr, offset: Offset, reader: list[Piece], writer: list[Piece]) -> bool:
    if not offset and reader is writer:
        return False
    if crosses_table(offset):
        return True
    ranges = [reached(reader[0].box, offset, dim)[0] for dim in source.type.axes]
    read = Box(tuple(filter(None, ranges)), reader[0].box.guard)
    return not read.is_apart_from(writer[0].box)


def _schedule(domains: Domains, model: CostModel, prefix: str) -> _Schedule:
    """Plan, and hold back the outputs that would overwrite values still to be read."""
    costs, targets = Costs(domains, model), [output.target for output in domains.outputs]
    repeated = [n for n, target in enumerate(targets) if Counter(targets)[target] > 1]
    delays, buffered = {n: 2 + n for n in repeated}, set(repeated)
    while True:
        plan = Plan(domains, costs, model, delays, buffered)
        for _ in range(_ROUNDS - 1):
            if len({piece.loop for piece in plan.pieces}) == 1:
                break
            stored, plan = plan.stored, Plan(domains, costs, model, delays, buffered, plan)
            if stored.keys() == plan.stored.keys():
                break
        schedule = _Schedule(plan, prefix)
        hazards = schedule.hazards()
        clobbered = [n for n, ref in enumerate(targets) if (ref.name, ref.name) in hazards]
        if not clobbered:
            return schedule
        for number in clobbered:
            if number in delays:
                buffered.add(number)
            delays[number] = 2 + number * (number in repeated) if number in buffered else 1


def fuse(program: Program, model: CostModel) -> Program:
    reads, temporaries = Reads(program), list(program.temporaries)
    steps: list[Step] = []

    def rewrite(stmt: SetAt, conditions: Any) -> Step:
        domains = Domains(stmt, reads)
        schedule = _schedule(domains, model, f"t{len(steps)}")
        temporaries.extend(schedule.temporaries)
        body = tuple(map(schedule.statement, schedule.loops))
        hazards = frozenset(schedule.hazards())
        accesses = domains.accesses(conditions)
        steps.append(Step(body, accesses, hazards, stmt.location, schedule.decisions()))
        return steps[-1]

    body = rewrite_assignments(program.body, rewrite)
    return replace(program, body=body, temporaries=tuple(temporaries))
