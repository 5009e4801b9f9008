"""Translators for field expressions, in order of priority."""

from sdfg_backend.lowering.fieldview.as_fieldop import AsFieldop, OnDomain
from sdfg_backend.lowering.fieldview.concat_where import ConcatWhere
from sdfg_backend.lowering.fieldview.if_ import If
from sdfg_backend.lowering.fieldview.index import Copy
from sdfg_backend.lowering.fieldview.let import Let
from sdfg_backend.lowering.fieldview.scan import ScanResults
from sdfg_backend.lowering.fieldview.tuples import MakeTuple
from sdfg_backend.lowering.registry import Registry

FIELD_TRANSLATORS = Registry(
    Let(), ScanResults(), MakeTuple(), OnDomain(), AsFieldop(), ConcatWhere(), If(), Copy()
)
