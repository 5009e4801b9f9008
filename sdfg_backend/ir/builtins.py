"""The table of GTIR's builtins. A new scalar builtin needs one row here and nothing else."""

from __future__ import annotations

from dataclasses import dataclass

from sdfg_backend.ir.types import SCALAR_TYPES

# What the operands may be. They all have one type, which is also the result's unless it is a test.
ANY, NUMBER, FLOAT, BITS, TRUTH = "values", "numbers", "floats", "integers or booleans", "booleans"


@dataclass(frozen=True)
class Operation:
    """A function of scalars, with the meaning that it has in NumPy."""

    arity: int
    operands: str
    cpp: str
    cost: int = 1  # roughly in vector additions
    numpy: str | None = None  # given only where every machine rounds alike, to fold constants
    integer_cpp: str | None = None
    is_test: bool = False
    infix: str | None = None
    trivial: float | None = None  # a first operand for which its vector version does no work
    is_vectorised: bool = True


def _arithmetic(sign: str, numpy: str, wrapping: str) -> Operation:
    integer_cpp = f"sb::{wrapping}({{0}}, {{1}})"
    return Operation(2, NUMBER, f"{{0}} {sign} {{1}}", 1, numpy, integer_cpp, infix=sign)


def _binary(operands: str, sign: str, numpy: str, is_test: bool = False) -> Operation:
    return Operation(2, operands, f"{{0}} {sign} {{1}}", 1, numpy, is_test=is_test, infix=sign)


def _library(name: str) -> Operation:
    return Operation(1, FLOAT, f"{name}({{0}})", 60, is_vectorised=False)


OPERATIONS: dict[str, Operation] = {
    "plus": _arithmetic("+", "add", "add"),
    "minus": _arithmetic("-", "subtract", "subtract"),
    "multiplies": _arithmetic("*", "multiply", "multiply"),
    "divides": Operation(2, NUMBER, "{0} / {1}", 6, "divide", "sb::quotient({0}, {1})", infix="/"),
    "floordiv": Operation(
        2,
        NUMBER,
        "sb::floor_divide({0}, {1})",
        40,
        "floor_divide",
        "sb::integer_floor_divide({0}, {1})",
        infix="//",
    ),
    "mod": Operation(
        2,
        NUMBER,
        "sb::modulo({0}, {1})",
        40,
        "remainder",
        "sb::integer_modulo({0}, {1})",
        infix="%",
    ),
    "fmod": Operation(2, NUMBER, "std::fmod({0}, {1})", 40, "fmod", "sb::remainder({0}, {1})"),
    "power": Operation(
        2, NUMBER, "sb::pow({0}, {1})", 80, None, "sb::integer_power({0}, {1})", trivial=1.0
    ),
    "minimum": Operation(2, ANY, "sb::minimum({0}, {1})", 2, "minimum"),
    "maximum": Operation(2, ANY, "sb::maximum({0}, {1})", 2, "maximum"),
    "neg": Operation(1, NUMBER, "-{0}", 1, "negative", "sb::negate({0})"),
    "abs": Operation(1, NUMBER, "std::fabs({0})", 1, "absolute", "sb::magnitude({0})"),
    "eq": _binary(ANY, "==", "equal", True),
    "not_eq": _binary(ANY, "!=", "not_equal", True),
    "less": _binary(ANY, "<", "less", True),
    "less_equal": _binary(ANY, "<=", "less_equal", True),
    "greater": _binary(ANY, ">", "greater", True),
    "greater_equal": _binary(ANY, ">=", "greater_equal", True),
    "and_": _binary(BITS, "&", "bitwise_and"),
    "or_": _binary(BITS, "|", "bitwise_or"),
    "xor_": _binary(BITS, "^", "bitwise_xor"),
    "not_": Operation(1, TRUTH, "!{0}", 1, "logical_not"),
    "isnan": Operation(1, FLOAT, "{0} != {0}", 1, "isnan", is_test=True),
    "isinf": Operation(1, FLOAT, "std::fabs({0}) == INFINITY", 2, "isinf", is_test=True),
    "isfinite": Operation(1, FLOAT, "std::fabs({0}) < INFINITY", 2, "isfinite", is_test=True),
    "floor": Operation(1, NUMBER, "std::floor({0})", 1, "floor", "{0}"),
    "ceil": Operation(1, NUMBER, "std::ceil({0})", 1, "ceil", "{0}"),
    "trunc": Operation(1, NUMBER, "std::trunc({0})", 1, "trunc", "{0}"),
    "sqrt": Operation(1, FLOAT, "std::sqrt({0})", 10, "sqrt"),
    "log": Operation(1, FLOAT, "sb::log({0})", 30, trivial=1.0),
    "exp": Operation(1, FLOAT, "sb::exp({0})", 30, trivial=0.0),
    # Grids' geometry cancels sines to near zero, where a vector version's last bit flips signs.
    **{
        name: _library(f"std::{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "cbrt")
    },
    **{
        f"arc{name}": _library(f"std::a{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "gamma": _library("sb::gamma"),
}

# The builtins that give a program its structure, with their numbers of arguments (None: any).
FORMS: dict[str, tuple[int, ...] | None] = {
    "as_fieldop": (1, 2),
    "broadcast": (2,),
    "can_deref": (1,),
    "cartesian_domain": None,
    "cast_": (2,),
    "concat_where": (3,),
    "deref": (1,),
    "get_domain_range": (2,),
    "if_": (3,),
    "index": (1,),
    "lift": (1,),
    "list_get": (2,),
    "make_const_list": (1,),
    "make_tuple": None,
    "map_list": (1,),
    "map_tuple": (1,),
    "named_range": (3,),
    "neighbors": (2,),
    "reduce": (2,),
    "scan": (3,),
    "shift": None,
    "tree_map_tuple": (1,),
    "tuple_get": (2,),
    "unstructured_domain": None,
}

BUILTINS = frozenset({*OPERATIONS, *FORMS, *SCALAR_TYPES})

# Domain inference adds these. Each takes a table, a range of its columns and a range of its rows,
# and gives the start and stop of the indices found there, and whether there are any.
TABLE_REACH = ("table_start", "table_stop", "table_any")

# An index beyond every field, which GTIR's infinite bounds become.
FAR = 2**60
