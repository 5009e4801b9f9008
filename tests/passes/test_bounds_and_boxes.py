"""Symbolic bounds and boxes, against their values for all small values of the symbols."""

import operator
from itertools import product

from hypothesis import given, seed
from hypothesis import strategies as st

from sdfg_backend.ir.nodes import Axis, Literal, Ref, call
from sdfg_backend.ir.types import BOOL, INT64
from sdfg_backend.passes import bounds
from sdfg_backend.passes.boxes import Box, hull
from tests.support import gtir as g

M, N, FLAG = Ref("m", INT64), Ref("n", INT64), Ref("flag", BOOL)
WORLDS = [dict(zip((M, N, FLAG), v, strict=True)) for v in product(*[(-2, 0, 1, 3)] * 2, (0, 1))]
FUNCTIONS = {
    **{"plus": operator.add, "minus": operator.sub, "minimum": min, "maximum": max},
    **{"less": operator.lt, "and_": operator.and_, "or_": operator.or_, "not_": operator.not_},
    "if_": lambda condition, a, b: a if condition else b,
}


def value(expr, world):
    if isinstance(expr, Literal | Ref):
        return world[expr] if isinstance(expr, Ref) else expr.value
    return FUNCTIONS[expr.name](*(value(arg, world) for arg in expr.args))


def spanned(ranges, world):
    return set(product(*(range(value(r.start, world), value(r.stop, world)) for r in ranges)))


def points(box, world):
    return spanned(box.ranges, world) if all(value(c, world) for c in box.guard) else set()


def integer(name, *args):
    return call(name, *args, type=INT64)


numbers = st.integers(-2, 3).map(bounds.number)
expressions = st.recursive(
    numbers | st.sampled_from([M, N]),
    lambda inner: (
        st.builds(integer, st.sampled_from(["minimum", "maximum"]), inner, inner)
        | st.builds(integer, st.sampled_from(["plus", "minus"]), inner, numbers | inner)
        | st.builds(integer, st.just("if_"), st.just(FLAG), inner, inner)
    ),
    max_leaves=4,
)
normal = expressions.map(bounds.as_bound)
dims = st.sampled_from([g.I, g.K])
conditions = st.just(FLAG) | st.builds(g.op.less, dims, normal)


@st.composite
def parts(draw):
    """Three parts of one box, which tend to adjoin, to overlap, and to be empty at times."""
    domain = {dim: (draw(st.sampled_from([bounds.number(-2), M])), N) for dim in (g.I, g.K)}
    found = [Box.of(g.expr(domain))]
    for _ in range(2):
        found += draw(st.sampled_from(found)).halves(draw(conditions))
    return draw(st.permutations(found))[:3]


@seed(0)
@given(expressions, st.integers(-3, 3))
def test_the_normal_form_and_a_move_keep_the_value(expr, amount):
    moved = bounds.add(bounds.as_bound(expr), amount)
    assert [value(moved, w) for w in WORLDS] == [value(expr, w) + amount for w in WORLDS]


@seed(0)
@given(normal, normal)
def test_comparisons_claim_only_what_is_true(a, b):
    for world in WORLDS:
        assert value(a, world) <= value(b, world) or not bounds.at_most(a, b)
        holds = all(value(condition, world) for condition in bounds.precedes(a, b))
        assert holds == (value(a, world) < value(b, world))


def test_equal_bounds_are_one_node():
    one, two = bounds.number(1), bounds.number(2)
    assert bounds.as_bound(integer("minus", integer("plus", two, N), one)) is bounds.add(N, 1)
    assert bounds.extreme("minimum", M, bounds.add(N, 1), N) is bounds.extreme("minimum", N, M)
    assert bounds.at_most(bounds.extreme("minimum", M, N), bounds.add(N, 1))
    assert bounds.add(g.INFINITY, -5) is g.INFINITY


@seed(0)
@given(parts(), dims, normal)
def test_a_cut_puts_each_point_on_its_side(boxes, dim, cut):
    below, above = boxes[0].halves(call("less", Axis(dim), cut))
    for world in WORLDS:
        whole = points(boxes[0], world)
        wanted = {p for p in whole if p[boxes[0].dims.index(dim)] < value(cut, world)}
        assert (points(below, world), points(above, world)) == (wanted, whole - wanted)


@seed(0)
@given(parts())
def test_the_hull_is_the_smallest_box_around_the_parts_that_are_not_empty(boxes):
    around = hull(boxes)
    for world in WORLDS:
        inside = set().union(*(points(box, world) for box in boxes))
        sides = [range(min(axis), max(axis) + 1) for axis in zip(*inside, strict=True)]
        assert points(around, world) == (set(product(*sides)) if inside else set())


@seed(0)
@given(parts())
def test_what_is_proved_of_two_boxes_is_true(boxes):
    a, b, _ = boxes
    for world in WORLDS:
        assert points(a, world) >= points(b, world) or not a.covers(b)
        assert points(a, world).isdisjoint(points(b, world)) or not a.is_apart_from(b)
        assert not (a.is_empty and points(a, world))


@seed(0)
@given(parts())
def test_a_guard_survives_as_empty_ranges(boxes):
    box = hull(boxes)
    for world in WORLDS:
        inside = points(box, world)
        assert points(Box.of(box.as_expr()), world) == inside
        assert spanned(box.closed(), world) == inside
        assert all(bool(spanned([r], world)) == bool(inside) for r in box.closed())


def test_the_halves_of_a_box_are_apart_and_join_up_again():
    box = Box.of(g.expr({g.K: (bounds.number(0), N)}))
    below, above = box.halves(g.op.less(g.K, M))
    assert below.is_apart_from(above)
    assert box.covers(below)
    assert hull([above, below]) == box
