"""The SDFG's symbols, and how those of an array are named."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import dace
import numpy as np

from sdfg_backend.ir.types import BOOL, ScalarType


def dace_type(type: ScalarType) -> Any:
    return dace.dtypes.dtype_to_typeclass(np.dtype(type.name).type)


def transient_type(type: ScalarType) -> Any:
    """Booleans are kept wide, or a loop that uses one would need 32 lanes to a vector."""
    return dace.int32 if type == BOOL else dace_type(type)


@lru_cache(maxsize=8192)
def symbol(name: str, dtype: Any = dace.int64) -> Any:
    """By default an index, for which DaCe's default of 32 bits would overflow on large arrays."""
    return dace.symbol(name, dtype)


def array_symbol(array: str, what: str, axis: int) -> str:
    """The name of an array's `start`, `size` or `stride` (in elements) along an axis."""
    return f"{array}_{what}{axis}"
