"""Every row of the table of operations, on every dtype that it takes, against NumPy."""

import math
from functools import cache

import mpmath
import numpy as np
import pytest

import sdfg_backend
from sdfg_backend.ir import builtins
from sdfg_backend.ir.builtins import OPERATIONS
from sdfg_backend.ir.types import BOOL, SCALAR_TYPES
from tests.support import gtir as g

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# These may be 4 ULP from the true value. All others match bit for bit.
ROUNDED = {"power", "exp", "log", "cbrt", "gamma"} | {
    f"{arc}{name}{h}" for arc in ("", "arc") for name in ("sin", "cos", "tan") for h in ("", "h")
}
NUMPY_NAMES = {
    "plus": "add", "minus": "subtract", "multiplies": "multiply", "divides": "divide",
    "floordiv": "floor_divide", "neg": "negative", "eq": "equal", "not_eq": "not_equal",
    "and_": "bitwise_and", "or_": "bitwise_or", "xor_": "bitwise_xor", "not_": "logical_not",
}  # fmt: skip


def awkward(type):
    if type == BOOL:
        return np.array([False, True])
    if type.is_integer:
        low, high = np.iinfo(type.name).min, np.iinfo(type.name).max
        values = [0, 1, 2, 3, 7, 39, 64, high // 2 + 1, high - 1, high, low + 1, low, -1, -2, -7]
        return np.array([value for value in values if value >= low], type.name)
    info = np.finfo(type.name)
    sizes = [0, info.smallest_subnormal, info.tiny, 1e-9, 0.1, 0.5, 1 - info.epsneg, 1, 1.5, 2, 3]
    sizes += [math.pi, 7.25, 30, 88.5, 709.5, 2.0**31, 1e22, info.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], type.name)


def operands(type):
    """All pairs of awkward values."""
    return [array.ravel() for array in np.meshgrid(awkward(type), awkward(type))]


def rows(type):
    takes = {
        builtins.ANY: True,
        builtins.NUMBER: type != BOOL,
        builtins.FLOAT: type.is_float,
        builtins.BITS: not type.is_float,
        builtins.TRUTH: type == BOOL,
    }
    return [name for name, operation in OPERATIONS.items() if takes[operation.operands]]


def gamma(x):
    """NumPy has none, and Python's is not within 4 ULP."""
    if x == 0:
        return math.copysign(math.inf, x)
    if math.isnan(x) or (x < 0 and x == np.floor(x)):
        return math.nan
    return math.inf if x > 200 else float(mpmath.gamma(x))


def integer_result(name, a, b, bits):
    """Where NumPy gives a float or refuses, in Python's unbounded integers."""
    if name == "divides":
        return b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return pow(a, b, 2**bits) if b >= 0 else a ** (b % 2) if abs(a) == 1 else 0


def expected(name, a, b):
    if a.dtype.kind in "iu" and name in ("divides", "power"):
        bits = 8 * a.itemsize
        whole = [integer_result(name, int(x), int(y), bits) for x, y in zip(a, b, strict=True)]
        return np.array([value % 2**bits for value in whole], np.uint64).astype(a.dtype)
    if a.dtype.kind in "iu" and name in ("floor", "ceil", "trunc"):
        return a
    if name == "gamma":
        return np.array([gamma(x) for x in a.tolist()]).astype(a.dtype)
    function, args = getattr(np, NUMPY_NAMES.get(name, name)), (a, b)[: OPERATIONS[name].arity]
    if name in ROUNDED:
        return function(*(arg.astype(np.longdouble) for arg in args)).astype(a.dtype)
    return function(*args)


def differs(name, got, want):
    same = (got == want) | ((got != got) & (want != want))
    if got.dtype.kind != "f":
        return ~same
    # Which of two zeros NumPy's minimum and maximum give depends on the processor.
    if name not in ("minimum", "maximum"):
        same &= (np.signbit(got) == np.signbit(want)) | (got != got)
    if name in ROUNDED:
        same |= (got != want) & (np.abs(got - want) <= 4 * np.abs(np.spacing(want)))
    return ~same


def run(compiled, types, *inputs, cuts=()):
    """The outputs, computed in one call or in one for each piece between `cuts`."""
    outputs = [np.empty(len(inputs[0]), type.name) for type in types]
    for piece in zip(*(np.split(array, cuts) for array in (*inputs, *outputs)), strict=True):
        compiled(*piece[: len(inputs)], piece[len(inputs) :])
    return outputs


def pointwise(results, types, optimize=True, **inputs):
    statement = g.assign("out", tuple(results), g.extent("a", g.I))
    params = {name: g.field(g.I, dtype=type) for name, type in inputs.items()}
    out = tuple(g.field(g.I, dtype=type) for type in types)
    return sdfg_backend.compile(g.program(statement, **params, out=out), optimize=optimize)


@cache
def all_operations(type, optimize):
    names = rows(type)
    results = [g.pointwise(name, *"ab"[: OPERATIONS[name].arity]) for name in names]
    types = [BOOL if OPERATIONS[name].is_test else type for name in names]
    return pointwise(results, types, optimize, a=type, b=type), types


@pytest.mark.parametrize("optimize", [True, False], ids=["optimised", "plain"])
@pytest.mark.parametrize("type", SCALAR_TYPES.values(), ids=str)
def test_every_operation_gives_what_numpy_does(type, optimize):
    a, b = operands(type)
    wrong = {}
    for name, got in zip(rows(type), run(*all_operations(type, optimize), a, b), strict=True):
        want = expected(name, a, b)
        assert got.dtype == want.dtype
        if (at := np.flatnonzero(differs(name, got, want))[:3]).size:
            wrong[name] = f"{a[at]}, {b[at]} gave {got[at]}, not {want[at]}"
    assert not wrong


def ordinary_and_awkward(type):
    noise = np.random.default_rng(0).uniform(-4, 9, (2, 1000)).astype(type.name)
    return np.random.default_rng(1).permutation(np.hstack([operands(type), noise]), axis=1).copy()


@pytest.mark.parametrize("type", [g.FLOAT32, g.FLOAT64], ids=str)
def test_a_value_does_not_depend_on_its_lane_or_on_optimisation(type):
    a, b = ordinary_and_awkward(type)
    whole = run(*all_operations(type, True), a, b)
    # Pieces of 1 to 3 points fill no vector, and so take the code for a loop's remainder.
    in_pieces = run(*all_operations(type, True), a, b, cuts=np.cumsum(np.resize([1, 2, 3], 400)))
    plain = run(*all_operations(type, False), a, b)
    for name, first, *others in zip(rows(type), whole, in_pieces, plain, strict=True):
        assert not differs(name, first, expected(name, a, b)).any(), name
        for other in others:
            assert not differs("exactly", first, other).any(), name


@pytest.mark.parametrize("type", [g.FLOAT32, g.FLOAT64], ids=str)
def test_a_costly_function_under_where_gives_what_it_gives_alone(type):
    names = [name for name, operation in OPERATIONS.items() if operation.trivial is not None]
    calls = [g.pointwise(name, *"ab"[: OPERATIONS[name].arity]) for name in names]
    # The functions take turns at three places: either branch, and both under a further choice.
    shapes = [
        lambda where, x, m, n: where(m, x, "b"),
        lambda where, x, m, n: where(m & n, "b", x),
        lambda where, x, m, n: where(m, where(n, x, "b"), where(n, "b", x)),
    ]

    class Mask(str):
        def __and__(self, other):
            return g.fop.and_(self, other)

    a, b = ordinary_and_awkward(type)
    # Long runs make whole vectors unused, and short ones mix used lanes with unused.
    m, n = np.arange(len(a)) // 40 % 2 == 0, np.random.default_rng(2).random(len(a)) < 0.6
    alone = dict(zip(rows(type), run(*all_operations(type, True), a, b), strict=True))

    def numpy_where(mask, *branches):
        return np.where(mask, *(b if isinstance(each, str) else each for each in branches))

    for shape in shapes:
        results = [shape(g.where, call, Mask("m"), Mask("n")) for call in calls]
        types = [type] * len(names)
        compiled = pointwise(results, types, a=type, b=type, m=BOOL, n=BOOL)
        for name, got in zip(names, run(compiled, types, a, b, m, n), strict=True):
            assert not differs("exactly", got, shape(numpy_where, alone[name], m, n)).any(), name


def test_every_cast_gives_what_numpy_does():
    types = list(SCALAR_TYPES.values())
    names = ["a", *(type.name + "s" for type in types[1:])]
    pairs = [(n, target) for n in range(len(types)) for target in types]
    targets = [target for _, target in pairs]
    casts = [g.astype(names[n], target) for n, target in pairs]
    compiled = pointwise(casts, targets, **dict(zip(names, types, strict=True)))
    inputs = [np.resize(awkward(type), 67) for type in types]
    for (n, target), got in zip(pairs, run(compiled, targets, *inputs), strict=True):
        source, is_defined = inputs[n], slice(None)
        if types[n].is_float and target.is_integer:
            info, whole = np.iinfo(target.name), np.trunc(source)
            is_defined = (whole >= info.min) & (whole < float(info.max + 1))
        want = source.astype(target.name)
        assert not differs("cast", got, want)[is_defined].any(), f"{types[n]} to {target}"
