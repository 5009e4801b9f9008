"""Decide which fields of a statement are stored, and in which loop each is computed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sdfg_backend.ir.nodes import Expr, Ref, call
from sdfg_backend.ir.types import HORIZONTAL, Dimension
from sdfg_backend.passes import bounds, fields
from sdfg_backend.passes.boxes import Box
from sdfg_backend.passes.cost import CostModel, Costs
from sdfg_backend.passes.domains import Domains
from sdfg_backend.passes.reads import HERE, Offset, composed, crosses_table, point_count

_CHEAP = 6  # a few loads and additions, or one division
_MAX_SPLIT_USES = 3  # a choice with more readers is stored, or each would be cut up again
_MAX_NESTED_SHIFTS = 12  # the lowering recurses once for each


def horizontal(box: Box) -> tuple[Dimension, ...]:
    return tuple(dim for dim in box.dims if dim.kind == HORIZONTAL)


@dataclass(eq=False)
class Piece:
    """On `box`, `result` (a stored field, or the number of an output) takes the value `source`."""

    result: Any
    source: Any
    box: Box
    phase: int = 0  # how many passes over the whole mesh follow this one
    level: int = 0  # how many loops must come first within the phase
    delay: int = 0  # above zero for an output that waits until its old values have been read
    needs: dict[tuple[Expr, Offset], None] = field(default_factory=dict)

    @property
    def loop(self) -> tuple[Any, ...]:
        """Pieces for which this is equal share one loop. The first four parts give the order."""
        scan = self.source if fields.is_scan(self.source) else None
        return self.delay, -self.phase, horizontal(self.box), self.level, self.box, scan


class Stored(NamedTuple):
    box: Box
    reason: str


Uses = dict[tuple[Piece, Offset], None]


class Plan:
    """One round of decisions, from the outputs back to the inputs.

    Whether two pieces share a loop is known only afterwards, so a round takes that, and the
    fields that cost a mere load, from the `previous` one.
    """

    def __init__(
        self,
        domains: Domains,
        costs: Costs,
        model: CostModel,
        delays: Mapping[int, int],
        buffered: Container[int],
        previous: Plan | None = None,
    ) -> None:
        self.domains, self._own_cost, self._model = domains, costs.own, model
        self._cost = costs.from_memory(previous.stored if previous else ())
        self._levels = {(p.result, p.box): p.level for p in previous.pieces} if previous else {}
        self.stored: dict[Any, Stored] = {}
        self.recomputed: dict[Expr, str] = {}
        self.in_output: dict[Expr, int] = {}  # stored fields that need no temporary
        self.pieces: dict[Piece, None] = {}
        self._uses: dict[Expr, Uses] = defaultdict(dict)
        self._nesting: dict[Expr, int] = defaultdict(int)
        for number, (value, box, target) in enumerate(domains.outputs):
            buffer = call("buffer", bounds.number(number), type=target.type)
            source = buffer if number in buffered else value
            self._add(Piece(number, source, box, delay=delays.get(number, 0)))
            if number in buffered:
                self.stored[buffer] = Stored(box, "it replaces values that are still to be read")
                self._add(Piece(buffer, value, box))
        for node in domains.order:
            if uses := self._uses.pop(node, None):
                self._visit(node, uses)
        for leaf, uses in self._uses.items():
            self._read_from_memory(leaf, uses)
        self._assign_levels()

    def _add(self, piece: Piece) -> Uses:
        if (
            isinstance(piece.result, int)
            and piece.source is self.domains.outputs[piece.result].target
        ):
            return {}
        piece.level = self._levels.get((piece.result, piece.box), piece.level)
        self.pieces[piece] = self._uses[piece.source][piece, HERE] = None
        return {(piece, HERE): None}

    @staticmethod
    def _read_from_memory(node: Expr, uses: Uses) -> None:
        for piece, offset in uses:
            piece.needs[node, offset] = None

    def _visit(self, node: Any, uses: Uses) -> None:
        if fields.is_scan_result(node):
            self._store(node, uses, self.domains.boxes[node.args[1]], "a scan computes it")
            self._uses[node.args[1]].update(uses)
            return
        if reason := "it is a scan" if fields.is_scan(node) else self._reason_to_store(node, uses):
            box = self.domains.boxes[node]
            if not fields.is_scan(node):
                self._store(node, uses, box, reason)
            phase = max(piece.phase + self._is_far(piece, offset, box) for piece, offset in uses)
            level = min((piece.level for piece, _ in uses if piece.box == box), default=0)
            uses = self._add(Piece(node, node, box, phase, level))
            self._nesting[node] = 0
            del self._uses[node]
        if fields.is_choice(node):
            for piece, _ in uses:
                del self.pieces[piece]
                for branch, box in zip(node.args[1:], piece.box.halves(node.args[0]), strict=True):
                    if not box.is_empty:
                        source = self.domains.resolve(branch)
                        self._add(Piece(piece.result, source, box, piece.phase, 0, piece.delay))
            return
        arguments = fields.arguments(node)
        for read in self.domains.reads(fields.stencil(node).body):
            if not read.is_table:
                source = self.domains.resolve(arguments[read.name])
                nesting = self._nesting[node] + bool(read.offset)
                self._nesting[source] = max(self._nesting[source], nesting)
                for piece, offset in uses:
                    self._uses[source][piece, composed(offset, read.offset, read.type.axes)] = None

    def _store(self, node: Expr, uses: Uses, box: Box, reason: str) -> None:
        self.stored[node] = Stored(box, reason)
        self._read_from_memory(node, uses)
        # A tile can recompute its neighbours' part of a temporary, but not of an output.
        if any(c[0].source.kind == HORIZONTAL and not crosses_table(o) for _, o in uses for c in o):
            return
        for piece, _ in uses:
            if piece.source is node and isinstance(piece.result, int) and not piece.delay:
                output = self.domains.outputs[piece.result]
                if piece.box == output.box == box and output.target.type == node.type:
                    self.in_output[node] = piece.result
                    del self.pieces[piece]
                    return

    @staticmethod
    def _is_far(reader: Piece, offset: Offset, box: Box) -> bool:
        return crosses_table(offset) or horizontal(reader.box) != horizontal(box)

    def _reason_to_store(self, node: Any, uses: Uses) -> str | None:
        model, box = self._model, self.domains.boxes[node]
        if fields.is_choice(node):
            is_passed_on = all(piece.source is node for piece, _ in uses)
            return None if is_passed_on and len(uses) <= _MAX_SPLIT_USES else "it has regions"
        if self._nesting[node] > _MAX_NESTED_SHIFTS:
            return "it lies under many shifts"
        if node.type.local or not node.args or not self._own_cost[node]:
            return None
        cost = self._cost[node]
        if model.along_columns and cost > _CHEAP:
            if box.dims and not horizontal(box) and any(horizontal(p.box) for p, _ in uses):
                return "it varies only with height"
            if any(fields.is_scan(p.source) and p.box.dims == box.dims for p, _ in uses):
                return "it feeds a scan, and is cheaper to compute along the column"
        if len(uses) == 1 and point_count(next(iter(uses))[1]) == 1:
            return None
        counts: dict[Any, int] = defaultdict(int)
        for loop, offset in {(piece.loop, offset) for piece, offset in uses}:
            counts[loop] += point_count(offset)
        times = max(
            sum(count for other, count in counts.items() if not loop[4].is_apart_from(other[4]))
            for loop in counts
        )
        is_far = any(self._is_far(piece, offset, box) for piece, offset in uses)
        storing = (model.memory_store if is_far else model.cached_store) + times
        if (times - 1) * cost > storing:
            return f"{times} evaluations at a cost of {cost} would outweigh storing it ({storing})"
        if (len(counts) - 1) * cost > model.max_copied_cost:
            return f"{len(counts)} loops would each hold a copy of its code"
        if times > 1:
            self.recomputed[node] = (
                f"{times} evaluations at a cost of {cost} are cheaper than storing it ({storing})"
            )
        return None

    def producers(self) -> dict[Any, list[Piece]]:
        result = defaultdict(list)
        for piece in self.pieces:
            result[piece.result].append(piece)
        return result

    def _assign_levels(self) -> None:
        """Put each piece in the earliest loop that can hold it."""
        producers = self.producers()
        for piece in reversed(self.pieces):
            piece.level = 0
            for node, offset in () if piece.delay else piece.needs:
                if isinstance(node, Ref):
                    continue
                for other in producers[node.args[1] if fields.is_scan_result(node) else node]:  # type: ignore[attr-defined]
                    if other.phase == piece.phase:
                        # A value can be handed on within a loop that computes all of it.
                        in_loop = not offset and other.source is node and other.box == piece.box
                        after = not in_loop or fields.is_scan(piece.source)
                        piece.level = max(piece.level, other.level + after)
