"""Origins, strides and aliasing. Each docstring names the fault that its test would find."""

import copy
import pickle

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import (
    broadcast,
    int8,
)

from tests.support.frontend import (
    F64,
    UNTOUCHED,
    Plane,
    X,
    Y,
    Z,
    array_library,
    blank,
    expect,
    field,
    on_backend,
    whole_numbers,
    wrapped,
)


def test_same_field_as_input_and_output():
    """Two parameters are assumed not to overlap, so a load is reused or moved past a store."""

    @gtx.field_operator
    def step(a: F64) -> F64:
        return a * 2.0 + 1.0

    @on_backend
    @gtx.program
    def prog(src: F64, dst: F64, later: F64):
        step(src, out=dst)
        step(src, out=later)
        step(later, out=later)

    a = whole_numbers(19)
    both, later = field([X], a), blank([X], 19)
    prog(both, both, later)
    expect(in_place=(both, 2 * a + 1), reread=(later, 8 * a + 7))


def test_swap_two_outputs():
    """One output of a statement is stored before the other output has read the old value."""

    @gtx.field_operator
    def exchange(a: F64, b: F64) -> tuple[F64, F64]:
        return b * 2.0, a * 3.0

    @on_backend
    @gtx.program
    def prog(a: F64, b: F64):
        exchange(a, b, out=(a, b))

    a, b = np.arange(4.0), np.arange(10.0, 14.0)
    fa, fb = field([X], a), field([X], b)
    prog(fa, fb)
    expect(a=(fa, 2 * b), b=(fb, 3 * a))


def test_swap_two_outputs_aliased_at_call():
    """As above, but only the call makes inputs and outputs the same, so the IR cannot show it."""

    @on_backend
    @gtx.field_operator
    def op(a: F64, b: F64) -> tuple[F64, F64]:
        return b * 2.0, a * 3.0

    a, b = np.arange(4.0), np.arange(10.0, 14.0)
    fa, fb = field([X], a), field([X], b)
    op(fa, fb, out=(fa, fb))
    expect(a=(fa, 2 * b), b=(fb, 3 * a))


def test_nonzero_and_negative_origins():
    """Arguments or temporaries are addressed as though their index range began at zero."""

    @on_backend
    @gtx.field_operator
    def op(a: Plane, b: Plane) -> Plane:
        slope = a(X + 1) - a(Z - 1)
        return slope(X - 1) * slope(Z + 1) + b

    a, b = whole_numbers(6, 6), whole_numbers(9, 5)
    out = blank({X: (-5, -1), Z: (3, 7)}, (4, 4))
    op(field({X: (-6, 0), Z: (2, 8)}, a), field({X: (-7, 2), Z: (3, 8)}, b), out=out)
    slope = a[1:, 1:] - a[:-1, :-1]
    expect(out=(out, slope[:-1, :-1] * slope[1:, 1:] + b[2:6, :4]))


def test_strided_and_transposed_arrays():
    """Strides are assumed (unit, dense, the backend's order) or remembered from the first call."""

    @on_backend
    @gtx.field_operator
    def op(a: Plane) -> Plane:
        return a * 2.0

    a = whole_numbers(4, 3)
    native, results = field([X, Z], a), {}
    xp = array_library()
    cube = np.zeros((6, 2, 5))
    cube[1:5, 1, 1:4] = a
    box = {X: (-1, 5), Y: (0, 2), Z: (-1, 4)}
    window = np.s_[1:5, 1, 1:4]
    inputs = {
        "native": native,
        "row_major": gtx.as_field([X, Z], a, allocator=xp),
        "window": field(box, cube)[window],
        "row_major_window": gtx.as_field(box, cube, allocator=xp)[window],
    }
    for label, inp in inputs.items():
        out = blank([X, Z], (4, 3))
        op(inp, out=out)
        results[label] = (out, 2 * a)
    big, want = blank(box, cube.shape), np.full(cube.shape, float(UNTOUCHED))
    op(native, out=big[window])
    want[window] = 2 * a
    expect(**results, written_window=(big, want))


def test_more_than_2_31_points():
    """Index times stride is computed in 32 bits and wraps round on a large field."""
    Bytes = gtx.Field[gtx.Dims[X, Z], int8]

    @on_backend
    @gtx.field_operator
    def op(a: Bytes) -> Bytes:
        return a + a

    n = 50_000  # 2.5 GB of address space; on a CPU only the corner's pages are ever touched
    # GT4Py's own allocator fails an assertion at this size, before any backend is involved.
    big = gtx.empty({X: n, Z: n}, dtype=np.int8, allocator=array_library())
    big.ndarray[-2:, -2:] = 1
    big.ndarray[-1, -1] = 21
    out = field({X: (n - 2, n), Z: (n - 2, n)}, np.zeros((2, 2), np.int8))
    op(big, out=out)
    expect(corner=(out, [[2, 2], [2, 42]]))


@on_backend
@gtx.field_operator
def scaled(a: Plane, b: Plane) -> Plane:
    return a * 2.0 + b(Z + 1)


def test_broadcast_sliced_and_reversed_fields():
    """A stride of zero or below, or an address that is not aligned, is mishandled."""
    xp, a, b = array_library(), whole_numbers(4, 3), whole_numbers(4, 4)
    box = {X: 4, Z: 3}
    views = {
        "reversed": wrapped(box, xp.asarray(a)[::-1, ::-1]),
        "every_other": wrapped(box, xp.asarray(whole_numbers(8, 6))[::2, ::2]),
        "repeated": wrapped(box, xp.broadcast_to(xp.asarray(a[:1]), (4, 3))),
        "broadcast": broadcast(field([X], a[:, 0]), (X, Z))[Z(0) : Z(3)],
        "sliced": field({X: (-1, 5), Z: (-2, 4)}, whole_numbers(6, 6))[1:5, 2:5],
    }
    results = {}
    for label, view in views.items():
        out = wrapped(box, xp.zeros((4, 3))[::-1, ::-1])
        scaled(view, field([X, Z], b), out=out)
        results[label] = (out, 2 * np.broadcast_to(view.asnumpy(), (4, 3)) + b[:, 1:])
    expect(**results)


@pytest.mark.parametrize("shape", [(5, 6), (300, 70)])
def test_overlapping_views_as_input_and_output(shape):
    """Only equal pointers count as aliases, so a shifted view is overwritten before it is read."""
    (rows, levels), data, results = shape, whole_numbers(*shape), {}
    views = {
        "first": np.s_[:-1, :-1],
        "down": np.s_[1:, :-1],
        "up": np.s_[:-1, 1:],
        "flipped": np.s_[:0:-1, :0:-1],
    }
    for label, written in views.items():
        memory, want = field([X, Z], data), data.copy()
        a = wrapped({X: rows - 1, Z: levels - 1}, memory.ndarray[1:, 1:])
        scaled(a, memory, out=wrapped(a.domain, memory.ndarray[written]))
        want[written] = 2 * data[1:, 1:] + data[:-1, 1:]
        results[label] = (memory, want)
    expect(**results)


def test_aliasing_across_statements():
    """Statements are merged because their names differ, although their memory does not."""

    @gtx.field_operator
    def below(a: Plane) -> Plane:
        return a(Z - 1) + 1.0

    @on_backend
    @gtx.program
    def prog(a: Plane, b: Plane, c: Plane, d: Plane):
        below(a, out=b, domain={X: (0, 3), Z: (1, 6)})
        below(c, out=d, domain={X: (0, 3), Z: (2, 5)})

    results = {}
    for pattern in ("0123", "0112", "0120", "0121", "0011", "0110", "0101", "0000"):
        arrays = [whole_numbers(3, 6) + 100 * n for n in range(4)]
        fields = [field([X, Z], array) for array in arrays]
        prog(*(fields[int(n)] for n in pattern))
        a, b, c, d = (arrays[int(n)] for n in pattern)
        b[:, 1:6] = a[:, 0:5] + 1
        d[:, 2:5] = c[:, 1:4] + 1
        results |= {f"{pattern}: {n}": (fields[n], arrays[n]) for n in range(4)}
    expect(**results)


def test_copied_and_pickled_fields():
    """What was noted about a field at one call, its address above all, travels with its copies."""
    a, b = whole_numbers(4, 3), whole_numbers(4, 4)
    originals = field([X, Z], a), field([X, Z], b), blank([X, Z], (4, 3))
    scaled(*originals[:2], out=originals[2])
    for duplicate in (copy.deepcopy, lambda fields: pickle.loads(pickle.dumps(fields))):
        first, second, out = duplicate(originals)
        first.ndarray[...] = 1.0
        scaled(first, copy.copy(second), out=out)
        expect(copy=(out, 2 + b[:, 1:]), original=(originals[2], 2 * a + b[:, 1:]))


def test_outputs_are_stored_in_order_when_one_is_named_twice_and_aliased():
    """Copying the outputs back field by field lets the second overwrite the third."""

    @gtx.field_operator
    def op(a: F64) -> tuple[F64, F64, F64]:
        return a + 1.0, a + 2.0, a + 3.0

    @on_backend
    @gtx.program
    def prog(a: F64, p: F64, q: F64):
        op(a, out=(p, q, p), domain=({X: (0, 3)}, {X: (1, 4)}, {X: (2, 3)}))

    out = blank([X], 4)
    prog(field([X], np.zeros(4)), out, out)
    expect(out=(out, [1.0, 2.0, 3.0, 2.0]))
