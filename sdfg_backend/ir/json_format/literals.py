"""Literals to and from JSON, without loss."""

from __future__ import annotations

import math
from typing import Any

from sdfg_backend.ir.builtins import FAR
from sdfg_backend.ir.json_format.document import Document, quoted
from sdfg_backend.ir.nodes import Literal
from sdfg_backend.ir.types import BOOL, FLOAT32, FLOAT64, INT32, INT64, ScalarType

_BOUNDS = {"inf": FAR, "-inf": -FAR}
# The least numbers that round to infinity.
_OVERFLOW = {FLOAT32: 2**128 - 2**103, FLOAT64: 2**1024 - 2**970}


def _fits(value: int, dtype: ScalarType) -> bool:
    count = 1 << 8 * dtype.size
    least = 0 if dtype.name.startswith("u") else -count // 2
    return least <= value < least + count


def _plain_type(value: bool | int | float) -> ScalarType:
    """The type of a value that is written without one, as in GT4Py."""
    if isinstance(value, bool):
        return BOOL
    if isinstance(value, float):
        return FLOAT64
    return INT32 if _fits(value, INT32) else INT64


def read_literal(doc: Document, holder: Any, key: Any, dtype: ScalarType | None = None) -> Literal:
    value = holder[key]
    dtype = dtype or _plain_type(value)
    if dtype.is_float:
        if value in ("nan", "inf", "-inf"):
            return Literal(float(value), dtype)
        if type(value) not in (int, float):
            raise doc.expected(holder, key, 'a number, "nan", "inf" or "-inf"')
        if abs(value) < _OVERFLOW[dtype]:
            return Literal(float(value), dtype)
        word = "nan" if value != value else "inf" if value > 0 else "-inf"
        message = f'this is not a finite {dtype}; if that is meant, write {{"{dtype}": "{word}"}}'
        raise doc.error(holder, key, message)
    if dtype == BOOL:
        if not isinstance(value, bool):
            raise doc.expected(holder, key, "true or false")
    elif dtype == INT64 and value in ("inf", "-inf"):
        value = _BOUNDS[value]
    elif not _fits(doc.get(holder, key, int), dtype):
        raise doc.error(holder, key, f"{quoted(value)} does not fit in {dtype}")
    return Literal(value, dtype)


def write_literal(literal: Literal) -> Any:
    dtype = literal.type
    value: Any = (float if dtype.is_float else int if dtype.is_integer else bool)(literal.value)
    if dtype.is_float and not math.isfinite(value):
        return {dtype.name: repr(value)}
    if dtype == INT64 and abs(value) == FAR:
        return {dtype.name: "inf" if value > 0 else "-inf"}
    return value if _plain_type(value) == dtype else {dtype.name: value}
