"""The stencil visitor: a stencil's body becomes operands, which read fields through memlets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sdfg_backend.ir.nodes import Call, Expr, Lambda, Literal, Ref, is_applied
from sdfg_backend.ir.program import Program
from sdfg_backend.ir.types import BOOL, INT32, INT64, LOCAL, Dimension, ScalarType
from sdfg_backend.ir.walk import postorder
from sdfg_backend.lowering.code import Code
from sdfg_backend.lowering.context import StencilContext
from sdfg_backend.lowering.iterator import STENCIL_TRANSLATORS
from sdfg_backend.lowering.masking import masked
from sdfg_backend.lowering.registry import Registry
from sdfg_backend.lowering.symbols import array_symbol
from sdfg_backend.lowering.values import (
    Coordinate,
    Element,
    Field,
    Iterator,
    List,
    Operand,
    Position,
    Slot,
    Subscript,
    Value,
)
from sdfg_backend.passes import scalars


def _operands(node: Expr) -> list[Expr]:
    """The calls that a node needs the values of at its own position, with its own names."""
    if not isinstance(node, Call) or is_applied(node, "lift"):
        return []
    parts = (*node.fun.args, *node.args) if isinstance(node.fun, Call) else node.args
    return [part for part in parts if isinstance(part, Call) and part.type]


class StencilBuilder(Code):
    """`sources` has the array, or the dimension of the `index`, that each iterator is over."""

    def __init__(
        self,
        program: Program,
        tables: Mapping[str, Field],
        sources: Mapping[str, Any],
        translators: Registry = STENCIL_TRANSLATORS,
    ) -> None:
        super().__init__()
        self.program, self._tables, self._sources = program, tables, sources
        self._translators = translators
        self._contexts: dict[Any, StencilContext] = {}
        self._counters: set[Operand] = set()

    def at_counters(self, counters: Mapping[Dimension, str]) -> StencilContext:
        bases = {
            d: Operand(name, INT64, counters=frozenset([name])) for d, name in counters.items()
        }
        self._counters.update(bases.values())
        return self.at({dim: Coordinate(base) for dim, base in bases.items()})

    def at(self, position: Position) -> StencilContext:
        return self._contexts.setdefault(frozenset(position.items()), StencilContext(position, {}))

    def lower(self, expr: Expr, ctx: StencilContext) -> Value:
        if isinstance(expr, Literal):
            return self.literal(expr.value, expr.type)
        if isinstance(expr, Ref):
            if expr.name in self._sources:
                return Iterator(self._sources[expr.name], ctx.position)
            return ctx.names.get(expr.name) or self.make(expr.name, expr.type)
        known = ctx.known
        if expr not in known:
            # Operands come first, so translators find them ready and never recurse far.
            for node in postorder([expr], lambda n: [x for x in _operands(n) if x not in known]):
                known[node] = self._translators.translate(node, ctx, self)
        return known[expr]

    def apply(self, function: Lambda, ctx: StencilContext, *args: Value) -> Value:
        names = {**ctx.names, **dict(zip(function.params, args, strict=True))}
        return self.lower(function.body, StencilContext(ctx.position, names))

    def missing(self, type: ScalarType) -> Operand:
        return self.literal(scalars.missing(type).value, type)

    def or_missing(self, exists: Operand | None, value: Value) -> Value:
        if exists is None:
            return value
        if isinstance(value, Operand):
            return self.select(exists, value, self.missing(value.type))

        def slot(number: int) -> Slot:
            own = value.slot(number)
            return Slot(
                self.or_missing(exists, own.value),
                self.or_missing(exists, own.if_exists),
                own.exists,
            )

        return List(cache(slot))

    def index(self, at: Coordinate) -> Operand:
        return self.make(f"{{0}} + {at.offset}", INT64, at.base) if at.offset else at.base

    def _load(self, field: Field, position: Position, slot: int = 0) -> tuple[Operand, Any]:
        """An element, and whether it lies inside the field. If not, some other one is read."""
        subscripts: list[Subscript | None] = []
        args: list[Operand] = []
        terms, inside = [], []
        for axis, (dim, (start, size)) in enumerate(
            zip(field.type.dims, field.extents, strict=True)
        ):
            at = position.get(dim)
            if dim.kind == LOCAL or at is None:
                subscripts.append(Subscript(None, slot))
            elif at.base in self._counters:
                subscripts.append(Subscript(at.base.template, at.offset))
            else:
                subscripts.append(None)
                index, distance = self.index(at), f"({{{len(args)}}} - ({start}))"
                if at.exists or at.is_unchecked:
                    index, distance = (
                        self.make(f"{{0}} - ({start})", INT64, index),
                        f"{{{len(args)}}}",
                    )
                    fits = self.make(f"({{0}} >= 0) & ({{0}} < {size})", BOOL, index)
                    inside += [fits] if at.is_unchecked else []
                    valid = self.all_of([at.exists, fits if at.is_unchecked else None])
                    index = self.select(valid, index, self.literal(0, INT64))
                terms.append(f"{distance} * {array_symbol(field.name, 'stride', axis)}")
                args.append(index)
        template = f"{{memory}}[{' + '.join(terms)}]" if terms else "{memory}"
        element = Element(field.name, tuple(subscripts))
        return self.make(template, field.type.dtype, *args, element=element), self.all_of(inside)

    def neighbor(self, iterator: Iterator, table: str, slot: int) -> Iterator:
        type, position = self.program.table(table), dict(iterator.position)
        if type.source not in position:  # then nothing that is read varies along the target
            position.pop(type.target, None)
            return iterator._replace(position=position)
        entry, inside = self._load(self._tables[table], position, slot)
        before = position.pop(type.source)
        index = self.make("int64_t({0})", INT64, entry)
        exists = inside
        if type.skip_value is not None:
            skip = scalars.constant(type.skip_value, INT64).value
            exists = self.all_of([inside, self.make(f"{{0}} != {skip}", BOOL, index)])
        position[type.target] = Coordinate(
            index, 0, self.all_of([before.exists, exists]), before.is_unchecked
        )
        return Iterator(iterator.source, position, self.all_of([iterator.exists, exists]))

    def read(self, iterator: Iterator) -> Value:
        """The value at an iterator, which is arbitrary if the iterator has left the mesh."""
        source, position, _ = iterator
        if isinstance(source, Expr):
            return self.lower(source, self.at(position))
        if isinstance(source, Dimension):
            return self.make("int32_t({0})", INT32, self.index(position[source]))

        def element(slot: int = 0) -> Operand:
            value, inside = self._load(source, position, slot)
            return self.or_missing(inside, value)

        if not source.type.local:
            return element()
        table = self.program.table_of(source.type.local)
        has_table = (
            table in self.program.tables and self.program.table(table).source in source.type.dims
        )

        def slot(number: int) -> Slot:
            exists = has_table and self.neighbor(Iterator(source, position), table, number).exists
            return Slot(element(number), element(number), exists or None)

        return List(cache(slot))

    def finished(self, stores: Sequence[tuple[Element, Operand]]) -> list[tuple[Element, Operand]]:
        """All that a loop stores, with the work spared that none of it needs."""
        values = masked(self, [value for _, value in stores])
        return [(element, value) for (element, _), value in zip(stores, values, strict=True)]

    def stores(
        self, target: Field, value: Value, ctx: StencilContext
    ) -> list[tuple[Element, Operand]]:
        """The elements that `value` fills at the loop's own position."""
        local = target.type.local
        values = (
            [value.slot(n).value for n in range(self.program.width(local))] if local else [value]
        )
        places = (self._load(target, ctx.position, n)[0].element for n in range(len(values)))
        return list(zip(places, values, strict=True))  # type: ignore[arg-type]
