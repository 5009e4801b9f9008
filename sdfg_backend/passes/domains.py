"""Domain inference: on which points each field of a statement is needed."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from sdfg_backend.ir.builtins import TABLE_REACH
from sdfg_backend.ir.nodes import Axis, Expr, Ref, TableOffset, call, is_call, members
from sdfg_backend.ir.program import MAYBE_READ, READ, WRITE, Access, SetAt
from sdfg_backend.ir.types import BOOL, INT64, LOCAL, FieldType
from sdfg_backend.ir.walk import postorder
from sdfg_backend.passes import bounds, fields, scalars
from sdfg_backend.passes.boxes import Box, Range, hull, union
from sdfg_backend.passes.reads import HERE, Offset, Read, Reads, chain_to, source_of
from sdfg_backend.passes.value_rules import field_range

_MAX_CERTAIN_BOXES = 8


class Output(NamedTuple):
    value: Expr
    box: Box
    target: Ref


def reached(box: Box, offset: Offset, dim: Any) -> tuple[Range | None, list[Expr]]:
    """Where `offset` leads from `box` along `dim`, or None if that depends on data.

    Also gives the conditions under which some neighbour on the way exists. Where none does, the
    range is still not empty, so that a skipped read always has a point to be diverted to.
    """
    _, start, stop = box.along(source_of(offset, dim))
    exists: list[Expr] = []
    for move in chain_to(offset, dim):
        if move.amount is None:
            return None, []
        if move.table:
            columns = map(bounds.number, (move.columns.start, move.columns.stop))
            args = (TableOffset(move.table), *columns, start, stop)
            start, stop, found = (
                call(name, *args, type=type)
                for name, type in zip(TABLE_REACH, (INT64, INT64, BOOL), strict=True)
            )
            exists.append(found)
        start, stop = bounds.add(start, move.amount), bounds.add(stop, move.amount)
    return Range(dim, start, stop), exists


def _is_stored(source: Any) -> bool:
    return isinstance(source, Ref | TableOffset)


class Domains:
    """The fields of one statement, consumers first, and the box of each.

    A box holds every point at which the field may be read. Those at which it is certain to be
    read are traced too, because only they may make a call fail.
    """

    def __init__(self, stmt: SetAt, reads: Reads) -> None:
        self.reads, self.program = reads, reads.program
        self.boxes: dict[Expr, Box] = {}
        self._taken: dict[Expr, Expr] = {}
        self._needs: dict[tuple[Any, str], list[Box]] = defaultdict(list)
        parts = zip(members(stmt.expr), members(stmt.domain), members(stmt.target), strict=True)
        outputs = [Output(value, Box.of(domain), target) for value, domain, target in parts]
        outputs = [output for output in outputs if not output.box.is_empty]
        self._writes = []  # in the outputs' order, in which staged ones are copied back
        for value, box, target in outputs:
            self._pass_on(value, box, [box])
            written = self._touched(target, Read("", target.type, HERE), box, WRITE)
            self._writes.append((target, WRITE, written))
        self.order: list[Any] = []
        nodes = list(postorder([o.value for o in outputs], fields.inputs))
        self._with_regions: set[Expr] = set()
        for node in nodes:
            if is_call(node, "concat_where") or self._with_regions & {*fields.inputs(node)}:
                self._with_regions.add(node)
        for node in reversed(nodes):
            if not isinstance(node, Ref) and (node, MAYBE_READ) in self._needs:
                self._visit(node)
        self.outputs = [o._replace(value=self.resolve(o.value)) for o in outputs]

    def resolve(self, field: Expr) -> Expr:
        """`field`, or the one branch of it that is ever needed."""
        while field in self._taken:
            field = self._taken[field]
        return field

    def _visit(self, node: Any) -> None:
        box = self.boxes[node] = hull(self._needs.pop((node, MAYBE_READ)))
        certain = union(self._needs.pop((node, READ), ()))
        # A hull fills the gaps between boxes, which matters only if a region may begin in one.
        if len(certain) > (_MAX_CERTAIN_BOXES if node in self._with_regions else 1):
            certain = [hull(certain)]
        if fields.is_choice(node):
            halves = box.halves(node.args[0])
            certain_halves = (
                [part.halves(node.args[0])[side] for part in certain] for side in (0, 1)
            )
            live = [
                b
                for b in zip(node.args[1:], halves, certain_halves, strict=True)
                if not b[1].is_empty
            ]
            for branch in live:
                self._pass_on(*branch)
            if len(live) < 2:
                self._taken[node] = live[0][0] if live else node.args[1]
                return
        elif fields.is_scan_result(node):
            self._pass_on(node.args[1], box, certain)
        elif not fields.is_leaf(node):
            arguments = fields.arguments(node)
            for read, is_certain in self.reads(fields.stencil(node).body).items():
                source = TableOffset(read.name) if read.is_table else arguments[read.name]
                self._need(source, read, box, MAYBE_READ)
                for part in certain if is_certain else ():
                    self._need(source, read, part, READ)
        self.order.append(node)

    def _pass_on(self, field: Any, box: Box, certain: list[Box]) -> None:
        read = Read("", field.type.members[0] if fields.is_scan(field) else field.type, HERE)
        self._need(field, read, box, MAYBE_READ)
        for part in certain:
            if not part.is_empty:
                self._need(field, read, part, READ)

    def _need(self, source: Any, read: Read, box: Box, mode: str) -> None:
        if _is_stored(source) or not fields.is_leaf(source):
            self._needs[source, mode].append(self._touched(source, read, box, mode))

    def _touched(self, source: Any, read: Read, box: Box, mode: str) -> Box:
        ranges, guard = [], box.guard
        for dim in read.type.dims if _is_stored(source) else read.type.axes:
            if dim.kind == LOCAL:
                ranges.append(self._slots(source, read.type, read.slot))
                continue
            along, exists = reached(box, read.offset, dim)
            ranges.append(along or Range(dim, *self._anywhere(source, Axis(dim), mode)))
            guard = guard.union(exists) if mode == READ else guard
        return Box(tuple(ranges), guard)

    def _slots(self, source: Any, type: FieldType, slot: int | None) -> Range:
        assert type.local
        if slot is not None:
            return Range(type.local, bounds.number(slot), bounds.number(slot + 1))
        name = source.name if isinstance(source, TableOffset) else self.program.table_of(type.local)
        return Range(type.local, bounds.number(0), bounds.number(self.program.table(name).width))

    @staticmethod
    def _anywhere(source: Any, axis: Axis, mode: str) -> tuple[Expr, Expr]:
        """A read at a run-time offset stays inside the field, but needs it to have a point."""
        start, stop = field_range(source, axis)
        return start, stop if mode == READ else bounds.extreme(
            "maximum", stop, bounds.add(start, 1)
        )

    def accesses(self, conditions: tuple[tuple[Expr, bool], ...]) -> tuple[Access, ...]:
        """What the statement touches, given the `IfStmt`s around it. Tables have their labels."""
        outer = [c if holds else scalars.operate("not_", c) for c, holds in conditions]
        reads = [(source, mode, hull(boxes)) for (source, mode), boxes in self._needs.items()]
        result = []
        for source, mode, box in [*self._writes, *reads]:
            guard = scalars.conjunction(box.guard.union(outer))
            result.append(Access(source, mode, guard, tuple(r[1:] for r in box.ranges)))
        return tuple(result)
