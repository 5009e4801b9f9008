"""How far from its outputs' points a program reads each argument, in any of its regions."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from sdfg_backend.ir.nodes import Expr, Ref, members
from sdfg_backend.ir.program import Program, SetAt, statements
from sdfg_backend.ir.types import Dimension
from sdfg_backend.ir.walk import postorder
from sdfg_backend.passes import fields
from sdfg_backend.passes.reads import HERE, Offset, Reads, chain_to, source_of

RUN_TIME = "a run-time offset"


class Halo(NamedTuple):
    """The least and greatest constant offset, and the tables or run-time offsets on the way."""

    first: int = 0
    last: int = 0
    through: frozenset[str] = frozenset()


Halos = dict[Dimension, Halo]


def _widen(halos: Halos, reader: Halos, offset: Offset, dims: tuple[Dimension, ...]) -> None:
    for dim in dims:
        first, last, through = reader.get(source_of(offset, dim), Halo())
        for move in chain_to(offset, dim):
            first, last = (0, 0) if move.table else (n + (move.amount or 0) for n in (first, last))
            through |= {move.table or RUN_TIME} if move.table or move.amount is None else set()
        old = halos.get(dim, Halo(first, last))
        halos[dim] = Halo(min(old.first, first), max(old.last, last), old.through | through)


def halos(program: Program) -> dict[str, Halos]:
    """For each field that a normalised program reads, by name."""
    reads = Reads(program)
    found: dict[Expr, Halos] = defaultdict(dict)
    roots = [f for s in statements(program.body) if isinstance(s, SetAt) for f in members(s.expr)]
    for root in roots:
        _widen(found[root], {}, HERE, fields.axes(root))
    node: Any
    for node in reversed(list(postorder(roots, fields.inputs))):
        sources = [(source, HERE) for source in fields.inputs(node)]
        if sources and not fields.is_choice(node) and not fields.is_scan_result(node):
            arguments, own = fields.arguments(node), reads(fields.stencil(node).body)
            sources = [(arguments[read.name], read.offset) for read in own if not read.is_table]
        for source, offset in sources:
            _widen(found[source], found[node], offset, fields.axes(source))
    return {node.name: halo for node, halo in found.items() if isinstance(node, Ref)}
