"""Names, scalars and refusals. Each docstring names the fault that its test would find."""

import copy
from types import SimpleNamespace

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.eve.utils import FrozenNamespace
from gt4py.next import astype, broadcast, float64, int32

from sdfg_backend import LoweringError
from tests.support.frontend import (
    F64,
    I32,
    INF,
    T2R,
    UNTOUCHED,
    OnRoad,
    OnTown,
    Road,
    Town,
    X,
    Y,
    Z,
    array_library,
    blank,
    expect,
    field,
    on_backend,
    refused,
    whole_numbers,
    wrapped,
)


def test_names_that_are_cpp_keywords():
    """A legal Python name is pasted into C++, where it is a keyword."""

    @on_backend
    @gtx.field_operator
    def op(new: F64, default: float64) -> F64:
        return new + default

    a, out = whole_numbers(3), blank([X], 3)
    op(field([X], a), 2.0, out=out)
    expect(out=(out, a + 2))


def test_deep_chain_of_stencils():
    """Inlining a chain of stencils grows as 3**depth: the build crawls or overflows the stack."""

    @gtx.field_operator
    def blur(a: F64) -> F64:
        return a(X - 1) + a + a(X + 1)

    @on_backend
    @gtx.field_operator
    def op(a: F64) -> F64:
        return blur(blur(blur(blur(blur(blur(blur(blur(a))))))))

    a, out = whole_numbers(20), blank({X: (8, 12)}, 4)
    op(field([X], a), out=out)
    for _ in range(8):
        a = a[:-2] + a[1:-1] + a[2:]
    expect(out=(out, a))


def test_python_bool_and_int_scalars():
    """Python and NumPy scalars are converted differently, or the first call's value sticks."""

    @on_backend
    @gtx.field_operator
    def op(a: I32, flag: bool, n: int32) -> I32:
        return a + n if flag else a - n

    a, results = np.int32([1, 2, 3]), {}
    for flag, n in ((True, 5), (False, -7), (np.True_, np.int32(9)), (np.False_, 2**30)):
        out = blank([X], 3, np.int32)
        op(field([X], a), flag, n, out=out)
        results[f"{flag!r}, {n!r}"] = (out, a + n if flag else a - n)
    expect(**results)


def test_names_that_sympy_dace_or_ascii_cannot_take():
    """Names are read as SymPy's constants or C's macros, or merge once they are made ASCII."""
    Höhe = gtx.Dimension("höhe */ über", kind=gtx.DimensionKind.VERTICAL)
    Column = gtx.Field[gtx.Dims[Höhe], float64]

    @gtx.field_operator
    def größe(
        aθ: Column, aφ: Column, E: float64, pi: float64, NULL: float64, _a: float64
    ) -> Column:
        return aθ(Höhe + 1) * E + aφ * pi + NULL - _a

    @on_backend
    @gtx.program
    def main(aθ: Column, aφ: Column, values: Column, S: int32, N: int32, errno: float64):
        größe(aθ, aφ, 10.0, 100.0, errno, 0.25, out=values, domain={Höhe: (S, N)})

    a, b, out = field([Höhe], [1.0, 2.0, 3.0]), field([Höhe], [4.0, 5.0, 6.0]), blank([Höhe], 3)
    main(a, b, out, 1, 2, 0.5)
    expect(out=(out, [UNTOUCHED, 530.25, UNTOUCHED]))
    with refused("main: 'aθ' is read on höhe */ über [1, 4)"):
        main(a, b, out, 0, 3, 0.5)


def test_programs_that_differ_only_in_a_constant():
    """A build is found again by the program's name or source text."""

    def adding(amount):
        constants = FrozenNamespace(amount=amount)

        @on_backend
        @gtx.field_operator
        def op(a: F64) -> F64:
            return 1.0 / (a + constants.amount)

        return op

    for amount, want in ((0.0, INF), (-0.0, -INF)):
        out = blank([X], 1)
        adding(amount)(field([X], [-0.0]), out=out)
        expect(out=(out, [want]))


@on_backend
@gtx.field_operator
def successor(a: F64) -> F64:
    return a(X + 1)


@on_backend
@gtx.program
def advance(a: F64, out: F64, stop: int32):
    successor(a, out=out, domain={X: (0, stop)})


@pytest.fixture
def good():
    """A field that has been taken, so that the checks made only while compiling are over."""
    source = field([X], np.arange(9.0))
    successor(source, out=blank([X], 8))
    return source


def test_domain_larger_than_field(good):
    """A domain that does not fit the fields is run anyway, over memory that is not theirs."""
    # Short fields are windows on long ones, so an overrun can be seen and hurts nothing.
    out = blank([X], 8)
    with refused("'out' is written on X [0, 8), but it covers only [0, 4)"):
        advance(good, out[:4], 8)
    with refused("'a' is read on X [1, 5), but it covers only [0, 4)"):
        advance(good[:4], out, 4)
    expect(out=(out, [UNTOUCHED] * 8))


@pytest.mark.parametrize(
    ("dims", "dtype", "got"),
    [
        ([X], np.float32, "field[X: float32]"),
        ([X], np.int64, "field[X: int64]"),
        ([Y], float, "field[Y: float64]"),
        ([gtx.Dimension("X", gtx.DimensionKind.VERTICAL)], float, "X (vertical)"),
        ([X, Z], float, "field[X, Z: float64]"),
    ],
)
def test_wrong_dtype_or_dimensions(good, dims, dtype, got):
    """A field of another type is accepted and its bytes are read as the declared type."""
    out = blank([X], 2)
    with refused("successor: 'a': expected field[X") as error:
        successor(blank(dims, (9,) * len(dims), dtype), out=out)
    assert got in str(error.value)
    expect(out=(out, [UNTOUCHED] * 2))


def test_arguments_that_are_no_field_or_do_not_fit_a_scalar(good):
    """A bare array is taken for a field, or a scalar is silently cut to fit."""

    @on_backend
    @gtx.field_operator
    def op(a: F64, n: int32) -> F64:
        return a + astype(n, float64)

    op(good, 1, out=blank([X], 8))
    out = blank([X], 8)
    with refused("'a': expected a field, got ndarray"):
        op(np.arange(9.0), 1, out=out)
    with refused("'a': expected a field with a finite domain"):
        op(broadcast(field([], 1.0), (X,)), 1, out=out)
    for n in (2**32 + 4, 4.5, None, good):
        with refused("'n': expected a scalar that fits int32"):
            op(good, n, out=out)
    expect(out=(out, [UNTOUCHED] * 8))


def test_field_on_another_device(good):
    """A pointer into the other device's memory is followed."""
    host = np.arange(9.0)
    facts = {"__cuda_array_interface__": host.__array_interface__}
    on_gpu = SimpleNamespace(shape=host.shape, dtype=host.dtype, **facts)
    stray = copy.copy(good)
    object.__setattr__(stray, "_ndarray", on_gpu if array_library() is np else host)
    with refused("'a': expected field[X: float64] in") as error:
        successor(stray, out=blank([X], 8))
    assert "in host memory" in str(error.value) and "in GPU memory" in str(error.value)


def test_read_only_and_broadcast_outputs(good):
    """Memory that must not change, or one element that stands for many, is written."""
    if array_library() is not np:
        pytest.skip("only NumPy's arrays can be read-only")
    frozen = np.zeros(8)
    frozen.flags.writeable = False
    for out in (wrapped({X: 8}, frozen), broadcast(field([], 0.0), (X,))[X(0) : X(8)]):
        with refused("'out' is an output, but its array is read-only"):
            advance(good, out, 8)
    assert not frozen.any()


def test_missing_table():
    """A table that the offset provider lacks ends in a KeyError."""

    @on_backend
    @gtx.field_operator
    def op(r: OnRoad) -> OnTown:
        return r(T2R[0])

    with pytest.raises(LoweringError, match=r"test_arguments.py:\d+: .*'T2R' is missing"):
        op(blank([Road], 6), out=blank([Town], 4), offset_provider={})
