"""Translators for the bodies of stencils, in order of priority."""

from sdfg_backend.lowering.iterator.deref import CanDeref, Deref, Lift
from sdfg_backend.lowering.iterator.if_ import If
from sdfg_backend.lowering.iterator.lists import ListGet, MakeConstList
from sdfg_backend.lowering.iterator.map_ import MapList
from sdfg_backend.lowering.iterator.math import Cast, Math
from sdfg_backend.lowering.iterator.neighbors import Neighbors
from sdfg_backend.lowering.iterator.reduce import Reduce
from sdfg_backend.lowering.iterator.shift import Shift
from sdfg_backend.lowering.iterator.tuples import MakeTuple, TupleGet
from sdfg_backend.lowering.registry import Registry

STENCIL_TRANSLATORS = Registry(
    Deref(),
    CanDeref(),
    Shift(),
    Lift(),
    Neighbors(),
    MapList(),
    Reduce(),
    ListGet(),
    MakeConstList(),
    If(),
    MakeTuple(),
    TupleGet(),
    Cast(),
    Math(),
)
