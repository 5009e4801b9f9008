"""The cost model by which fusion chooses between storing a field and recomputing it.

Costs are for one point, in units of about one vector addition.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

from sdfg_backend.ir.builtins import OPERATIONS
from sdfg_backend.ir.nodes import Call, Expr, is_applied
from sdfg_backend.ir.program import Program
from sdfg_backend.ir.walk import postorder
from sdfg_backend.passes import fields
from sdfg_backend.passes.domains import Domains
from sdfg_backend.passes.reads import crosses_table, point_count

_CEILING = 10_000


@dataclass(frozen=True)
class CostModel:
    """What a target tells fusion about itself."""

    cached_store: int = 7  # of a field whose readers are near, so that a tile of it stays in cache
    memory_store: int = 16  # of one that is read through a table, and so goes through memory
    gather: int = 1  # of a load through a table; any other costs 1
    # Whether loops run along columns. A scan then works across the layout, so its inputs are
    # best computed beforehand, and what varies only with height cannot be hoisted.
    along_columns: bool = True
    max_copied_cost: int = 400  # of the code that is repeated for regions that do not overlap


def operations(body: Expr, program: Program) -> Iterator[tuple[Call, int]]:
    """The scalar operations of a stencil, each with the number of times it runs for one point."""

    def children(visit: tuple[Any, int]) -> list[tuple[Expr, int]]:
        node, count = visit
        width = 1
        if is_applied(node, "map_list", "reduce"):
            dim = next((arg.type.dim for arg in node.args if arg.type.dim), None)
            width = program.width(dim) if dim else 1
        return [(child, count * (1 if n else width)) for n, child in enumerate(node.children)]

    for node, count in postorder([(body, 1)], children):
        if isinstance(node, Call) and (node.name in OPERATIONS or node.name in ("if_", "cast_")):
            yield node, count


class Costs:
    """What it costs to recompute each field of a statement."""

    def __init__(self, domains: Domains, model: CostModel) -> None:
        self._domains, self._model = domains, model
        self.own: dict[Expr, int] = {}
        for node in domains.order:
            if is_applied(node, "as_fieldop"):
                found = operations(fields.stencil(node).body, domains.program)
                varying = [(op, count) for op, count in found if node.args]
                self.own[node] = sum(_cost(op) * count for op, count in varying)

    def from_memory(self, stored: Container[Expr]) -> dict[Expr, int]:
        """The cost of each field with its producers, back to those that are in memory."""
        domains, total = self._domains, dict(self.own)
        for node in reversed(self.own):
            arguments = fields.arguments(node)
            for read in domains.reads(fields.stencil(node).body):
                if not read.is_table:
                    source = domains.resolve(arguments[read.name])
                    each = 1 if source in stored else total.get(source, 1)
                    each += self._model.gather - 1 if crosses_table(read.offset) else 0
                    total[node] = min(_CEILING, total[node] + each * point_count(read.offset))
        return total


def _cost(operation: Call) -> int:
    return OPERATIONS[operation.name].cost if operation.name in OPERATIONS else 1
