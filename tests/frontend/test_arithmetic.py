"""Operators and dtypes. Each docstring names the fault that its test would find."""

import gt4py.next as gtx
import numpy as np
from gt4py.next import (
    abs,
    astype,
    float32,
    float64,
    floor,
    int8,
    int32,
    int64,
    isfinite,
    maximum,
    minimum,
    sqrt,
    where,
)

from tests.support.frontend import (
    F32,
    F64,
    I32,
    I64,
    INF,
    NAN,
    X,
    blank,
    blanks,
    expect,
    field,
    on_backend,
)


def test_negative_modulo():
    """C's remainder (sign of the dividend) is used where Python's (sign of the divisor) is due."""

    @on_backend
    @gtx.field_operator
    def op(a: I32, b: I32) -> tuple[I32, I32]:
        return a % b, a % 4

    a, b = np.int32([11, -11, 11, -11, -8]), np.int32([4, 4, -4, -4, 4])
    out = blanks(2, [X], 5, np.int32)
    op(field([X], a), field([X], b), out=out)
    expect(by_field=(out[0], a % b), by_literal=(out[1], a % 4))


def test_negative_floor_division_int():
    """Integer `//` rounds towards zero instead of downwards, or does not compile."""

    @on_backend
    @gtx.field_operator
    def op(a: I32, b: I32) -> tuple[I32, I32]:
        return a // b, a // 4

    a, b = np.int32([11, -11, 11, -11, -8]), np.int32([4, 4, -4, -4, 4])
    out = blanks(2, [X], 5, np.int32)
    op(field([X], a), field([X], b), out=out)
    expect(by_field=(out[0], a // b), by_literal=(out[1], a // 4))


def test_float32_stays_float32():
    """A float32 literal is emitted as a double and drags the expression to double precision."""

    @on_backend
    @gtx.field_operator
    def op(a: F32, s: float32, tenth: float32) -> tuple[F32, F32, F32, F32]:
        return (
            (a + float32(1.0)) - a,
            (a + s) - a,
            where(a > float32(0.1), float32(1.0), float32(0.0)),
            -a if tenth > float32(0.1) else a,
        )

    a, one = np.float32([2.0**24, 0.1, 2.0**30, 0.5]), np.float32(1.0)
    out = blanks(4, [X], 4, np.float32)
    op(field([X], a), one, np.float32(0.1), out=out)
    expect(
        literal=(out[0], (a + one) - a),
        scalar=(out[1], (a + one) - a),
        threshold=(out[2], a > np.float32(0.1)),
        scalar_condition=(out[3], a),
    )


def test_int64_keeps_all_bits():
    """64-bit integers pass through a double or a 32-bit int somewhere on the way."""

    @on_backend
    @gtx.field_operator
    def op(a: I64, small: I32, s: int64) -> tuple[I64, I64, I64, I64, I64]:
        return (
            a + s,
            maximum(abs(a), int64("9007199254740993")),
            astype(small, int64) * astype(small, int64),
            a % int64("4294967311"),
            where(small > 0, int64(2000000000), int64(1)) * int64(3),
        )

    a = np.int64([2**53 + 1, 2**62 + 3, 2**31, 7])
    small, s = np.int32([2**31 - 1, 70000, -70000, 3]), np.int64(2**53 + 3)
    out = blanks(5, [X], 4, np.int64)
    op(field([X], a), field([X], small), s, out=out)
    expect(
        scalar=(out[0], a + s),
        literal=(out[1], np.maximum(np.abs(a), 2**53 + 1)),
        widened=(out[2], small.astype(np.int64) ** 2),
        modulo=(out[3], a % 4294967311),
        literal_product=(out[4], np.where(small > 0, 6_000_000_000, 3)),
    )


def test_cast_to_narrow_integer():
    """A dtype that the frontend offers is missing from the backend's table of casts."""

    @on_backend
    @gtx.field_operator
    def op(a: I32) -> gtx.Field[gtx.Dims[X], int8]:
        return astype(a, int8)

    out = field([X], [0, 0], np.int8)
    op(field([X], [3, -4], np.int32), out=out)
    expect(out=(out, [3, -4]))


def test_nan_and_inf_through_min_max_where():
    """min/max drop a NaN depending on operand order; `where` leaks the value it did not pick."""

    @on_backend
    @gtx.field_operator
    def op(a: F64, b: F64) -> tuple[F64, F64, F64, F64]:
        return (
            minimum(a, b),
            maximum(a, b),
            where(isfinite(a), a, 0.0),
            where(a < b, float64("inf"), b - b),
        )

    a, b = np.array([NAN, 1.0, INF, -INF, 2.0]), np.array([1.0, NAN, 3.0, 3.0, -INF])
    out = blanks(4, [X], 5)
    with np.errstate(invalid="ignore"):
        op(field([X], a), field([X], b), out=out)
        expect(
            minimum=(out[0], np.minimum(a, b)),
            maximum=(out[1], np.maximum(a, b)),
            masked=(out[2], np.where(np.isfinite(a), a, 0.0)),
            inf_literal=(out[3], np.where(a < b, INF, b - b)),
        )


def test_guarded_integer_division():
    """The branch that `where` rejects is evaluated anyway and traps on a zero divisor."""

    @on_backend
    @gtx.field_operator
    def op(a: I32, b: I32) -> I32:
        return where(b != 0, a % b, -1)

    out = blank([X], 3, np.int32)
    with np.errstate(divide="ignore"):
        op(field([X], [9, 9, 9], np.int32), field([X], [4, 0, 5], np.int32), out=out)
    expect(out=(out, [1, -1, 4]))


def test_powers_roundings_and_float_remainders():
    """A power goes through a double, `floor` through an int, or `sqrt` widens a float32."""

    @on_backend
    @gtx.field_operator
    def op(n: I64, a: F64, b: F32) -> tuple[I64, F64, F64, F64, F32, F64]:
        return n**39, floor(a), a**2, a**-1, sqrt(b) * sqrt(b), astype(astype(a, float32), float64)

    n, a, b = np.int64([3, -3, 1, 0]), np.array([1e30, -2.5, 0.1, NAN]), np.float32([2, 3, 5, 7])
    out = tuple(blank([X], 4, t) for t in (np.int64, float, float, float, np.float32, float))
    op(field([X], n), field([X], a), field([X], b), out=out)
    expect(
        integer_power=(out[0], n**39),
        floor=(out[1], np.floor(a)),
        square=(out[2], a * a),
        root=(out[4], np.sqrt(b) * np.sqrt(b)),
        rounded=(out[5], a.astype(np.float32)),
    )
    np.testing.assert_allclose(out[3].asnumpy(), 1 / a, rtol=1e-15)


def test_static_arguments_mean_what_passed_ones_do():
    """Constants are folded by other rules than those of the generated code."""

    @gtx.field_operator
    def op(
        a: I32, b: F32, n: int32, m: int32, s: float32, flag: bool
    ) -> tuple[I32, I32, I32, F32, I32]:
        return a + n % m, a + n // m, a + n * n, b + (s + float32(1.0) - s), a if not flag else -a

    @on_backend
    @gtx.program
    def prog(
        a: I32,
        b: F32,
        n: int32,
        m: int32,
        s: float32,
        flag: bool,
        out: tuple[I32, I32, I32, F32, I32],
    ):
        op(a, b, n, m, s, flag, out=out)

    for program in (prog, prog.with_compilation_options(static_params=("n", "m", "s", "flag"))):
        out = (*blanks(3, [X], 1, np.int32), blank([X], 1, np.float32), blank([X], 1, np.int32))
        scalars = np.int32(-70001), np.int32(4), np.float32(2.0**24), True
        program(field([X], [1], np.int32), field([X], [1], np.float32), *scalars, out)
        expect(
            modulo=(out[0], [4]),
            quotient=(out[1], [-17500]),
            wrapped=(out[2], [70001**2 - 2**32 + 1]),
            absorbed=(out[3], [1]),
            negated=(out[4], [-1]),
        )
