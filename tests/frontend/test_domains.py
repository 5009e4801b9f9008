"""Ranges and scans. Each docstring names the fault that its test would find."""

import gt4py.next as gtx
import numpy as np
from gt4py.next import broadcast, int32, where
from gt4py.next.experimental import as_offset, concat_where

from tests.support.frontend import (
    NAN,
    UNTOUCHED,
    Plane,
    PlaneI32,
    X,
    Z,
    Zoff,
    blank,
    blanks,
    expect,
    field,
    on_backend,
    refused,
    whole_numbers,
)


def test_empty_domains():
    """An empty or reversed range allocates a negative size or runs one iteration anyway."""

    @gtx.field_operator
    def op(a: Plane) -> Plane:
        square = a * a
        return square(Z + 1) - square(Z - 1)

    @on_backend
    @gtx.program
    def prog(a: Plane, out: Plane, x0: int32, x1: int32, z0: int32, z1: int32):
        op(a, out=out, domain={X: (x0, x1), Z: (z0, z1)})

    a, results = whole_numbers(3, 8), {}
    cases = {
        "ordinary": (0, 3, 1, 7), "no_columns": (2, 2, 1, 7), "no_levels": (0, 3, 4, 4),
        "reversed_levels": (0, 3, 7, 1), "both_reversed": (3, 0, 7, 1),
    }  # fmt: skip
    for label, (x0, x1, z0, z1) in cases.items():
        out, want = blank([X, Z], a.shape), np.full(a.shape, float(UNTOUCHED))
        prog(field([X, Z], a), out, x0, x1, z0, z1)
        want[x0:x1, z0:z1] = (np.roll(a * a, -1, 1) - np.roll(a * a, 1, 1))[x0:x1, z0:z1]
        results[label] = (out, want)
    expect(**results)


def test_concat_where_bounds_outside_domain():
    """A split point at or past the edge leaves a branch empty; it is mis-sized or still written."""

    @on_backend
    @gtx.field_operator
    def op(a: Plane, b: Plane, split: int32) -> Plane:
        return concat_where(split > Z, a * 2.0, b + 1.0)

    a, b, results = whole_numbers(2, 9), whole_numbers(2, 9)[::-1], {}
    k = np.arange(9)
    for split in (4, 2, 7, 0, 9, -50, 50):
        out = blank([X, Z], a.shape)
        op(field([X, Z], a), field([X, Z], b), split, out=out, domain={X: (0, 2), Z: (2, 7)})
        want = np.where((k >= 2) & (k < 7), np.where(k < split, 2 * a, b + 1), UNTOUCHED)
        results[f"split {split}"] = (out, want)
    expect(**results)


def test_backward_scan_with_tuple_carry():
    """A scan runs the wrong way, or one part of the carry is overwritten before it is read."""

    @gtx.scan_operator(axis=Z, forward=False, init=(1.0, 2.0, True))
    def climb(carry: tuple[float, float, bool], v: float) -> tuple[float, float, bool]:
        return carry[1], (v if carry[2] else carry[0] + v), False

    @on_backend
    @gtx.field_operator
    def op(a: Plane) -> tuple[Plane, Plane]:
        older, newer, _flag = climb(a)
        return older, newer

    a, out = whole_numbers(3, 5), blanks(2, [X, Z], (3, 5))
    op(field([X, Z], a), out=out)
    older, newer = np.full(a.shape, 2.0), a.copy()
    for k in (3, 2, 1, 0):
        older[:, k], newer[:, k] = newer[:, k + 1], older[:, k + 1] + a[:, k]
    expect(older=(out[0], older), newer=(out[1], newer))


def test_as_offset():
    """A run-time shift is mis-lowered when it meets a fixed shift, a temporary or an origin."""

    @on_backend
    @gtx.field_operator
    def op(a: Plane, hop: PlaneI32) -> tuple[Plane, Plane]:
        doubled = a * 2.0
        return a(as_offset(Zoff, hop)), doubled(Z + 1)(as_offset(Zoff, hop))

    a, hop = whole_numbers(2, 9), np.int32([[-2, 0, 2, 1], [3, -1, -3, 2]])
    inner = {X: (0, 2), Z: (0, 4)}
    out = blanks(2, inner, (2, 4))
    op(field({X: (0, 2), Z: (-2, 7)}, a), field(inner, hop), out=out)
    at = np.arange(4) + hop + 2
    expect(
        direct=(out[0], np.take_along_axis(a, at, 1)),
        after_shift=(out[1], 2 * np.take_along_axis(a, at + 1, 1)),
    )


def test_guarded_reads_past_the_last_level():
    """A read under `where` or through `as_offset` is refused, or touches memory beyond a field."""

    @on_backend
    @gtx.field_operator
    def op(a: Plane, hop: PlaneI32) -> tuple[Plane, Plane, PlaneI32, Plane]:
        return (
            where(hop == 0, a(Z + 1), a),
            where(hop != 0, a(Z + 1), a),
            where(hop != 0, hop(Z + 1), 5),
            a(as_offset(Zoff, hop)),
        )

    memory = field({X: (0, 1), Z: (-1, 4)}, [[99.0, 1.0, 2.0, 3.0, 99.0]])
    hop = field([X, Z], [[-1, 0, 2**31 - 1, 99]], np.int32)
    out = tuple(blank([X, Z], (1, 3), t) for t in (float, float, np.int32, float))
    op(memory[:, 1:4], hop[:, :3], out=out)
    expect(
        guarded=(out[0], [[1, 3, 3]]),
        chosen=(out[1], [[2, 2, NAN]]),
        integer=(out[2], [[0, 5, 0]]),
        run_time=(out[3], [[NAN, 2, NAN]]),
    )


def test_each_output_and_region_is_checked_by_itself():
    """Extents are checked on the hull of all accesses, which refuses good calls."""

    @gtx.field_operator
    def op(a: Plane, top: Plane, split: int32) -> tuple[Plane, Plane]:
        return concat_where(split > Z, top, a(Z - 1)), a(Z + 1)

    @on_backend
    @gtx.program
    def prog(a: Plane, top: Plane, p: Plane, q: Plane, split: int32, stop: int32):
        op(a, top, split, out=(p, q), domain=({X: (0, 2), Z: (0, 6)}, {X: (0, 2), Z: (0, stop)}))

    a, top = whole_numbers(2, 5), whole_numbers(2, 2)
    p, q = blank([X, Z], (2, 6)), blank([X, Z], (2, 5))
    fields = field([X, Z], a), field([X, Z], top), p, q
    with refused("'top' is read on Z [0, 3), but it covers only [0, 2)"):
        prog(*fields, 3, 4)
    with refused("'a' is read on Z [-1, 5), but it covers only [0, 5)"):
        prog(*fields, 0, 4)
    with refused("'a' is read on Z [1, 6), but it covers only [0, 5)"):
        prog(*fields, 2, 5)
    with refused("'q' is written on Z [0, 4), but it covers only [0, 3)"):
        prog(*fields[:3], q[:, :3], 2, 4)
    assert (p.asnumpy() == UNTOUCHED).all() and (q.asnumpy() == UNTOUCHED).all()
    prog(*fields, 2, 4)
    expect(p=(p, np.hstack([top, a[:, 1:]])), q=(q[:, :4], a[:, 1:]))


def test_where_a_scan_starts():
    """A scan starts at the field's or the statement's first level, not where it is first needed."""

    @gtx.scan_operator(axis=Z, forward=True, init=0.0)
    def down(total: float, v: float) -> float:
        return total + v

    @gtx.scan_operator(axis=Z, forward=False, init=0.0)
    def up(total: float, v: float) -> float:
        return total + v

    @on_backend
    @gtx.field_operator
    def op(a: Plane, split: int32) -> tuple[Plane, Plane, Plane, Plane, Plane]:
        shared = down(a * 2.0)
        return (
            down(a),
            concat_where(split > Z, 0.0, down(a + 1.0)),
            shared(Z - 1) + shared,
            up(a)(Z + 1),
            concat_where(split > Z, up(down(a - 1.0)), 0.0),
        )

    def backwards(values):
        return values[:, ::-1].cumsum(1)[:, ::-1]

    a = whole_numbers(11, 9)
    for split in (4, 2, 7):
        out = blanks(5, {X: (0, 11), Z: (2, 7)}, (11, 5))
        op(field([X, Z], a), split, out=out)
        shared, zeros = 2 * a[:, 1:7].cumsum(1), np.zeros((11, 9))
        expect(
            plain=(out[0], a[:, 2:7].cumsum(1)),
            in_a_branch=(out[1], np.hstack([zeros[:, 2:split], (a + 1)[:, split:7].cumsum(1)])),
            shifted=(out[2], shared[:, :-1] + shared[:, 1:]),
            backward=(out[3], backwards(a[:, 3:8])),
            both=(out[4], np.hstack([backwards((a - 1)[:, 2:split].cumsum(1)), zeros[:, split:7]])),
        )


def test_a_scan_starts_at_the_same_level_whatever_is_constant():
    """Folding an operand away also drops its reads, and with them the first levels of a scan."""

    @gtx.scan_operator(axis=Z, forward=True, init=0.0)
    def down(total: float, v: float) -> float:
        return total + v

    @gtx.field_operator
    def op(a: Plane, flag: bool) -> tuple[Plane, Plane, Plane, Plane]:
        p, q, r, s = down(a), down(a) * 1.0, down(a), down(a)
        return (
            where(broadcast(flag, (X, Z)), p(Z - 1), p),
            where((q(Z - 1) > 0.0) & flag, 0.0, q),
            where(r(Z - 1) > 0.0, 1.0, 1.0) * r,
            s(Z - 1) ** 0.0 * s,
        )

    @on_backend
    @gtx.program
    def prog(a: Plane, flag: bool, out: tuple[Plane, Plane, Plane, Plane]):
        op(a, flag, out=out)

    a = whole_numbers(3, 5)
    for static in ((), ("flag",)):
        out = blanks(4, {X: (0, 3), Z: (1, 5)}, (3, 4))
        prog.with_compilation_options(static_params=static)(field([X, Z], a), False, out)
        expect(**{f"out{n}_{static}": (each, a.cumsum(1)[:, 1:]) for n, each in enumerate(out)})
