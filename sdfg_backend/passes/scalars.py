"""Typed scalar expressions: each constructor checks its operands and folds constants."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np

from sdfg_backend.ir import builtins
from sdfg_backend.ir.builtins import OPERATIONS
from sdfg_backend.ir.errors import LoweringError
from sdfg_backend.ir.nodes import Expr, Literal, Ref, call
from sdfg_backend.ir.types import BOOL, FLOAT64, INT64, SCALAR_TYPES, ScalarType

TRUE, FALSE = Literal(True, BOOL), Literal(False, BOOL)


def is_scalar(value: object) -> bool:
    return isinstance(value, Expr) and isinstance(value.type, ScalarType)


def constant(value: Any, type: ScalarType) -> Literal:
    with np.errstate(all="ignore"):
        return Literal(np.asarray(value).astype(type.name).item(), type)


def missing(type: ScalarType) -> Literal:
    """What a read outside a field gives."""
    return constant(math.nan if type.is_float else 0, type)


def cast(value: Expr, type: ScalarType) -> Expr:
    if value.type == type:
        return value
    if isinstance(value, Literal):
        return constant(np.dtype(value.type.name).type(value.value), type)
    return call("cast_", value, Ref(type.name), type=type)


def common_type(name: str, operands: tuple[Expr, ...]) -> ScalarType:
    """Only integers convert unasked, because GT4Py mixes their widths in index arithmetic."""
    types = list(dict.fromkeys(operand.type for operand in operands))
    if len(types) == 1:
        return types[0]
    if all(type.is_integer for type in types):
        widest = SCALAR_TYPES[np.result_type(*(type.name for type in types)).name]
        if widest.is_integer:
            return widest
    raise LoweringError(f"'{name}' needs operands of one type, got {' and '.join(map(str, types))}")


def select(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    type = common_type("if_", (then, otherwise))
    then, otherwise = cast(then, type), cast(otherwise, type)
    if isinstance(condition, Literal):
        return then if condition.value else otherwise
    return then if then is otherwise else call("if_", condition, then, otherwise, type=type)


def operate(name: str, *operands: Expr) -> Expr:
    """Apply a row of the table of operations."""
    operation = OPERATIONS[name]
    if name == "power" and (simpler := _simplify_power(*operands)):
        return simpler
    type = common_type(name, operands)
    if operation.operands == builtins.FLOAT and type.is_integer:
        type = FLOAT64
    allowed = {
        builtins.ANY: True,
        builtins.NUMBER: type != BOOL,
        builtins.FLOAT: type.is_float,
        builtins.BITS: not type.is_float,
        builtins.TRUTH: type == BOOL,
    }
    if not allowed[operation.operands]:
        raise LoweringError(f"'{name}' takes {operation.operands}, got {type}")
    operands = tuple(cast(operand, type) for operand in operands)
    result = BOOL if operation.is_test else type
    values = [operand.value for operand in operands if isinstance(operand, Literal)]
    truncates = name == "divides" and type.is_integer
    if operation.numpy and len(values) == len(operands) and not truncates:
        with np.errstate(all="ignore"):
            arrays = [np.array(value, type.name) for value in values]
            return constant(getattr(np, operation.numpy)(*arrays), result)
    if name in ("and_", "or_") and type == BOOL and values:
        other = next(operand for operand in operands if not isinstance(operand, Literal))
        return other if values[0] == (name == "and_") else Literal(values[0], BOOL)
    return call(name, *operands, type=result)


def _simplify_power(base: Expr, exponent: Expr) -> Expr | None:
    """A power has the type of its base, and small whole ones are products."""
    if BOOL in (base.type, exponent.type):
        return None
    if base.type.is_integer and exponent.type.is_float:
        return cast(operate("power", cast(base, FLOAT64), exponent), base.type)
    if base.type != exponent.type:
        wide = INT64 if base.type.is_integer else base.type
        return cast(operate("power", cast(base, wide), cast(exponent, wide)), base.type)
    if not isinstance(exponent, Literal):
        return None
    if exponent.value in (0, 1, 2, 3, 4):
        return folded("multiplies", *[base] * int(exponent.value) or [constant(1, base.type)])
    return operate("sqrt", base) if exponent.value == 0.5 else None


def folded(name: str, *operands: Expr) -> Expr:
    """A binary operation over any number of operands, from the left."""
    return reduce(lambda a, b: operate(name, a, b), operands)


def conjunction(conditions: Any, name: str = "and_") -> Expr:
    """The `and_` (or `or_`) of some conditions, the same node in whichever order they come."""
    in_order = sorted(conditions, key=lambda condition: condition.rank)
    return folded(name, TRUE if name == "and_" else FALSE, *in_order)
