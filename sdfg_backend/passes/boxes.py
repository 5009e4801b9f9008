"""Sets of points with symbolic bounds, which stay exact when a part turns out to be empty."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from sdfg_backend.ir.builtins import FAR
from sdfg_backend.ir.nodes import Axis, Call, Expr, call, is_call
from sdfg_backend.ir.types import Dimension
from sdfg_backend.passes.bounds import at_most, extreme, number, operands, precedes
from sdfg_backend.passes.scalars import FALSE, conjunction, operate, select


class Range(NamedTuple):
    dim: Dimension
    start: Expr
    stop: Expr

    @property
    def ends(self) -> tuple[Expr, Expr]:
        return self.start, self.stop


def _nonempty(ranges: Iterable[Range]) -> frozenset[Expr]:
    return frozenset().union(*(precedes(r.start, r.stop) for r in ranges))


class Box(NamedTuple):
    """The product of `ranges` if every condition in `guard` holds, and otherwise no points.

    The guard covers the ranges' own emptiness, so a dimension can be dropped or moved freely.
    """

    ranges: tuple[Range, ...]
    guard: frozenset[Expr]

    @classmethod
    def of(cls, domain: Expr) -> Box:
        ranges = tuple(Range(r.args[0].dim, *r.args[1:]) for r in domain.args)  # type: ignore[attr-defined]
        return cls(ranges, _nonempty(ranges))

    @property
    def dims(self) -> tuple[Dimension, ...]:
        return tuple(r.dim for r in self.ranges)

    @property
    def is_empty(self) -> bool:
        return FALSE in self.guard

    def slots(self, local: Dimension, width: int) -> Box:
        """The same points, each with all its entries along a local dimension."""
        return Box((*self.ranges, Range(local, number(0), number(width))), self.guard)

    def along(self, dim: Dimension) -> Range:
        return self.ranges[self.dims.index(dim)]

    def onto(self, dims: Iterable[Dimension]) -> Box:
        return Box(tuple(map(self.along, dims)), self.guard)

    def given(self, *conditions: Expr) -> Box:
        return Box(self.ranges, self.guard.union(conditions))

    def _with(self, new: Range) -> Box:
        ranges = tuple(new if r.dim == new.dim else r for r in self.ranges)
        return Box(ranges, self.guard | _nonempty([new]))

    def halves(self, condition: Call) -> tuple[Box, Box]:
        """Where the condition of a `concat_where` or an `if_` holds, and where it does not."""
        if is_call(condition, "less") and isinstance(condition.args[0], Axis):
            dim, start, stop = self.along(condition.args[0].dim)
            cut = condition.args[1]
            below = self._with(Range(dim, start, extreme("minimum", stop, cut)))
            return below, self._with(Range(dim, extreme("maximum", start, cut), stop))
        opposite = operate("not_", condition)
        return (
            self.given(FALSE if opposite in self.guard else condition),
            self.given(FALSE if condition in self.guard else opposite),
        )

    def covers(self, other: Box) -> bool:
        return self.guard <= other.guard and all(
            at_most(mine.start, theirs.start) and at_most(theirs.stop, mine.stop)
            for mine, theirs in zip(self.ranges, other.ranges, strict=True)
        )

    def is_apart_from(self, other: Box) -> bool:
        """Whether the two provably share no point."""
        for a, b in ((self, other), (other, self)):
            if any(is_call(c, "not_") and c.children[1] in b.guard for c in a.guard):
                return True
            if any(r.dim in b.dims and at_most(r.stop, b.along(r.dim).start) for r in a.ranges):
                return True
        return False

    @property
    def extra_guard(self) -> Expr:
        """The part of the guard that the ranges do not imply."""
        return conjunction(self.guard - _nonempty(self.ranges))

    def as_expr(self) -> Expr:
        """A GTIR domain. Its first range carries the guard, so a box without one loses it."""
        ranges = list(self.ranges)
        if ranges:
            start = select(self.extra_guard, ranges[0].start, number(FAR))
            ranges[0] = ranges[0]._replace(start=start)
        named = (call("named_range", Axis(dim), start, stop) for dim, start, stop in ranges)
        return call("cartesian_domain", *named)

    def closed(self) -> tuple[Range, ...]:
        """Ranges that are all empty if one is, so that loops over them may nest in any order."""
        return tuple(
            r._replace(start=select(Box((r,), self.guard).extra_guard, r.start, number(FAR)))
            for r in self.ranges
        )


def _rejoined(a: Box, b: Box) -> Box | None:
    """The box that was cut into `a` below and `b` above, if there is one."""
    differing = [(x, y) for x, y in zip(a.ranges, b.ranges, strict=True) if x != y]
    if len(differing) == 1:
        below, above = differing[0]
        whole = Box(a.ranges, a.guard & b.guard)._with(below._replace(stop=above.stop))
        for cut in operands(below.stop, "minimum"):
            if whole.halves(call("less", Axis(below.dim), cut)) == (a, b):
                return whole
    return None


def union(boxes: Iterable[Box]) -> list[Box]:
    """The same points in fewer boxes, where that can be proved."""
    parts: list[Box] = []
    for box in dict.fromkeys(boxes):
        for other in parts:
            box = _rejoined(box, other) or _rejoined(other, box) or box
        if not any(other.covers(box) for other in parts):
            parts = [other for other in parts if not box.covers(other)] + [box]
    return parts


def hull(boxes: Iterable[Box]) -> Box:
    """The smallest box around those of the given ones that are not empty at run time."""
    if len(parts := union(boxes)) == 1:
        return parts[0]
    shared = frozenset.intersection(*(part.guard for part in parts))
    own = [conjunction(part.guard - shared) for part in parts]
    either = conjunction(set(own), "or_")
    if any(operate("not_", condition) in own for condition in own):
        either = conjunction(())

    def outermost(name: str, bounds: list[Expr], neutral: int) -> Expr:
        if len(set(bounds)) == 1:
            return bounds[0]
        return extreme(name, *map(select, own, bounds, [number(neutral)] * len(own)))

    ranges = tuple(
        Range(
            same[0].dim,
            outermost("minimum", [r.start for r in same], FAR),
            outermost("maximum", [r.stop for r in same], -FAR),
        )
        for same in zip(*(part.ranges for part in parts), strict=True)
    )
    return Box(ranges, shared | {either} - {conjunction(())})
