"""The two orders of dimensions in memory that programs are compiled for."""

from __future__ import annotations

from collections.abc import Sequence

from sdfg_backend.ir.types import HORIZONTAL, LOCAL, VERTICAL, Dimension

C, GT4PY = "c", "gt4py"
LAYOUTS = (C, GT4PY)


def memory_order(dims: Sequence[Dimension], layout: str) -> list[int]:
    """The axes of a field, from the largest stride to the smallest."""
    if layout == C:
        return list(range(len(dims)))
    kinds = (HORIZONTAL, VERTICAL, LOCAL)
    return sorted(range(len(dims)), key=lambda axis: kinds.index(dims[axis].kind))[::-1]


def unit_axis(dims: Sequence[Dimension], layout: str) -> int | None:
    """The axis along which the code takes a passed field to be contiguous. Others are free."""
    axis = memory_order(dims, layout)[-1] if dims else None
    return None if axis is None or dims[axis].kind == LOCAL else axis
