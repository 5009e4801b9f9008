"""Write a field as one stencil body, recomputing its producers wherever they are read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import Call, Expr, Lambda, Ref, call, is_call
from sdfg_backend.ir.types import INT64, IteratorType
from sdfg_backend.ir.walk import postorder, substitute
from sdfg_backend.passes import fields, scalars


class Inliner:
    """`stored(field)` gives the iterator over a field in memory, or None to recompute the field.

    `resolve` skips the choices that are already decided.
    """

    def __init__(
        self,
        stored: Callable[[Expr], Ref | None],
        resolve: Callable[[Expr], Expr] = lambda field: field,
    ) -> None:
        self._stored, self._resolve = stored, resolve
        self.bodies: dict[Expr, Expr] = {}
        self._lifted: dict[Expr, Expr] = {}

    def body(self, field: Expr) -> Expr:
        """The stencil body that computes `field`, even if that is stored."""

        def producers(node: Expr) -> list[Expr]:
            sources = () if node in self.bodies else map(self._resolve, fields.inputs(node))
            return [source for source in sources if not self._stored(source)]

        for node in postorder([field], producers):
            if node not in self.bodies:
                self.bodies[node] = self._expand(node)
        return self.bodies[field]

    def value(self, field: Expr) -> Expr:
        """`field` at the current position."""
        field = self._resolve(field)
        if stored := self._stored(field):
            return fields.deref(stored)
        return self.bodies.get(field) or self.body(field)

    def iterator(self, field: Expr) -> Expr:
        field = self._resolve(field)
        if stored := self._stored(field):
            return stored
        if field not in self._lifted:
            body = self.value(field)
            used = fields.iterators(body)
            function = call("lift", Lambda([ref.name for ref in used], body))
            self._lifted[field] = Call(function, used, IteratorType(field.type))
        return self._lifted[field]

    def _expand(self, node: Any) -> Expr:
        if fields.is_scan_result(node):
            raise LoweringError(
                "the result of a scan cannot be shifted by a run-time offset, because that leaves"
                " the scan's range undefined; store it in a field with a statement of its own"
            )
        if fields.is_choice(node):
            return self._choose(node)
        arguments = fields.arguments(node)

        def replacement(part: Any) -> Expr | None:
            if is_call(part, "deref") and isinstance(part.args[0], Ref):
                return self.value(arguments[part.args[0].name])
            if isinstance(part, Ref) and isinstance(part.type, IteratorType):
                return self.iterator(arguments[part.name])
            if isinstance(part, Call) and is_call(part.fun, "lift"):
                # A lift from normalisation reads only leaves, and keeps their names.
                return Call(
                    part.fun, [self.iterator(arguments[a.name]) for a in part.args], part.type
                )
            return None

        return substitute(fields.stencil(node).body, replacement)

    def _choose(self, node: Call) -> Expr:
        condition, then, otherwise = node.args
        if node.name == "concat_where":
            axis, cut = condition.args
            index = fields.index(axis.dim)
            condition = scalars.operate("less", scalars.cast(self.value(index), INT64), cut)
        return call(
            "if_", condition, self.value(then), self.value(otherwise), type=node.type.element
        )
