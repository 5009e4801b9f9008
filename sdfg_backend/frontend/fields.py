"""GT4Py's fields and connectivities as arguments."""

from __future__ import annotations

from typing import Any

from gt4py.next import common

from sdfg_backend.frontend import convert
from sdfg_backend.ir.types import FieldType, ScalarType, TableType
from sdfg_backend.runtime.arguments import ArgumentError, Field


def as_field(value: Any) -> Field:
    """Describe a field, and leave the description on it, where the next call finds it at once."""
    if known := getattr(value, "sdfg_description", None):
        return known
    if not isinstance(value, common.Field):
        raise ArgumentError(f"expected a field, got {value.__class__.__name__}")
    if not common.Domain.is_finite(value.domain):
        raise ArgumentError(f"expected a field with a finite domain, got {value.domain}")
    array, domain = value.ndarray, value.domain
    if array.shape != domain.shape:  # a broadcast field keeps one element along some dimensions
        array = value.array_ns.broadcast_to(array, domain.shape)
    type: FieldType | TableType
    if isinstance(value, common.Connectivity) and len(domain.dims) == 2:
        type = convert.table_type(value)
    else:
        type = FieldType(tuple(map(convert.dimension, domain.dims)), ScalarType(array.dtype.name))
    field = Field(array, [r.start for r in domain.ranges], type)
    value.__dict__.update(sdfg_description=field, sdfg_field=field.sdfg_field)
    return field
