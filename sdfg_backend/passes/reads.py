"""What a stencil reads, and where, relative to the point that it computes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import prod
from typing import Any, NamedTuple

from sdfg_backend.ir.nodes import Expr, Literal, TableOffset, is_applied, is_call
from sdfg_backend.ir.program import Program
from sdfg_backend.ir.types import Dimension, FieldType
from sdfg_backend.ir.walk import postorder


class Move(NamedTuple):
    """A shift: by `amount` (None if that depends on data), or through `columns` of a table."""

    source: Dimension
    target: Dimension
    amount: int | None = 0
    table: str | None = None
    columns: range = range(1)


# For each dimension in which a position differs from the start, the moves that lead there.
Offset = tuple[tuple[Move, ...], ...]
HERE: Offset = ()


def moved(offset: Offset, moves: Iterable[Move]) -> Offset:
    chains = {chain[-1].target: chain for chain in offset}
    for move in moves:
        chain = chains.pop(move.source, ())
        if chain and not move.table and not chain[-1].table:
            last, chain = chain[-1], chain[:-1]
            amount = None if None in (last.amount, move.amount) else last.amount + move.amount  # type: ignore[operator]
            move = Move(last.source, move.target, amount)
        if move != Move(move.target, move.target):
            chain = (*chain, move)
        if chain:
            chains[move.target] = chain
    return tuple(chains[dim] for dim in sorted(chains))


def restricted(offset: Offset, dims: tuple[Dimension, ...]) -> Offset:
    return tuple(chain for chain in offset if chain[-1].target in dims)


def composed(first: Offset, second: Offset, dims: tuple[Dimension, ...]) -> Offset:
    return (
        restricted(moved(first, (m for chain in second for m in chain)), dims) if first else second
    )


def chain_to(offset: Offset, dim: Dimension) -> tuple[Move, ...]:
    return next((chain for chain in offset if chain[-1].target == dim), ())


def source_of(offset: Offset, dim: Dimension) -> Dimension:
    return chain[0].source if (chain := chain_to(offset, dim)) else dim


def point_count(offset: Offset) -> int:
    return prod(len(move.columns) for chain in offset for move in chain)


def crosses_table(offset: Offset) -> bool:
    return any(move.table for chain in offset for move in chain)


class Read(NamedTuple):
    name: str  # of an iterator or a table
    type: FieldType
    offset: Offset
    is_table: bool = False
    slot: int | None = None  # of a sparse field, if only one is read


class Reads:
    """Finds the reads of stencil bodies, each with whether it is certain: not under an `if_`."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._known: dict[Expr, dict[Read, bool]] = {}

    def __call__(self, body: Expr) -> dict[Read, bool]:
        if body not in self._known:
            found: dict[Read, bool] = {}
            for node, certain in postorder([(body, True)], self._children):
                for read, inner_certain in self._own_reads(node):
                    found[read] = found.get(read, False) or (certain and inner_certain)
            self._known[body] = found
        return self._known[body]

    @staticmethod
    def _slot_source(node: Any) -> Any:
        """The iterator of `list_get(constant, deref(iterator))`."""
        if is_call(node, "list_get") and isinstance(node.args[0], Literal):
            return node.args[1].args[0] if is_call(node.args[1], "deref") else None
        return None

    def _children(self, visit: tuple[Any, bool]) -> list[tuple[Expr, bool]]:
        node, certain = visit
        if is_call(node, "if_"):
            return [(node.args[0], certain), (node.args[1], False), (node.args[2], False)]
        if source := self._slot_source(node):
            return [(source, certain)]
        return [] if is_applied(node, "lift") else [(child, certain) for child in node.children]

    def _own_reads(self, node: Any) -> Iterator[tuple[Read, bool]]:
        slot = node.args[0].value if (source := self._slot_source(node)) else None
        if not source and not is_call(node, "deref", "can_deref", "neighbors"):
            return
        base, moves = self._path(source or node.args[-1])
        field = base.type.field
        if node.name == "neighbors":
            moves.append(self._move(node.args[0], None))
        offset = HERE
        for move in moves:
            if move.table:
                yield self._table_read(move.table, offset), True
            offset = moved(offset, [move])
        if node.name == "can_deref":
            return
        if slot is None and (table := self.skipping_table(field)):
            yield self._table_read(table, offset), True
        if is_applied(base, "lift"):
            for read, certain in self(base.fun.args[0].body).items():
                inner = composed(offset, read.offset, read.type.axes)
                yield read._replace(offset=inner), certain
        else:
            yield Read(base.name, field, restricted(offset, field.axes), slot=slot), True

    def skipping_table(self, field: FieldType) -> str | None:
        """The table that marks some entries of a sparse field as absent, if there is one."""
        name = self.program.table_of(field.local) if field.local else None
        table = self.program.tables.get(name) if name else None
        return (
            name if table and table.skip_value is not None and table.source in field.dims else None
        )

    def _table_read(self, name: str, offset: Offset) -> Read:
        table = self.program.table(name)
        return Read(name, table.field, restricted(offset, (table.source,)), is_table=True)

    def _path(self, iterator: Any) -> tuple[Any, list[Move]]:
        if not is_applied(iterator, "shift"):
            return iterator, []
        pairs = iterator.fun.args
        return iterator.args[0], list(map(self._move, pairs[::2], pairs[1::2]))

    def _move(self, offset: Any, amount: Expr | None) -> Move:
        value = amount.value if isinstance(amount, Literal) else None
        if not isinstance(offset, TableOffset):
            return Move(offset.source, offset.target, value)
        table = self.program.table(offset.name)
        columns = range(table.width) if value is None else range(value, value + 1)
        return Move(table.source, table.target, 0, offset.name, columns)
