"""Dimensions, fields and checks for tests that are written as GT4Py programs.

`BACKEND=module:name` runs them on another backend, such as `sdfg_backend:run_gpu`. Expected values
come from NumPy alone. A test checks all of its outputs before it fails, so one build tells all.
"""

import os
import pkgutil
import re
import sys
import tomllib

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import float32, float64, int32, int64

from sdfg_backend import ArgumentError
from tests.support.manual import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
BACKEND = pkgutil.resolve_name(os.environ.get("BACKEND", "sdfg_backend:run_cpu"))
gtx.config.BUILD_JOBS = 0  # these programs are built one at a time, so workers would only cost

X, Y = gtx.Dimension("X"), gtx.Dimension("Y")
Z = gtx.Dimension("Z", kind=gtx.DimensionKind.VERTICAL)
Zoff = gtx.FieldOffset("Zoff", source=Z, target=(Z,))
Town, Road = gtx.Dimension("Town"), gtx.Dimension("Road")
T2RDim = gtx.Dimension("T2R", kind=gtx.DimensionKind.LOCAL)
R2TDim = gtx.Dimension("R2T", kind=gtx.DimensionKind.LOCAL)
T2R = gtx.FieldOffset("T2R", source=Road, target=(Town, T2RDim))
R2T = gtx.FieldOffset("R2T", source=Town, target=(Road, R2TDim))

F64 = gtx.Field[gtx.Dims[X], float64]
F32 = gtx.Field[gtx.Dims[X], float32]
I32 = gtx.Field[gtx.Dims[X], int32]
I64 = gtx.Field[gtx.Dims[X], int64]
Plane = gtx.Field[gtx.Dims[X, Z], float64]
PlaneI32 = gtx.Field[gtx.Dims[X, Z], int32]
OnTown = gtx.Field[gtx.Dims[Town], float64]
OnRoad = gtx.Field[gtx.Dims[Road], float64]
PerExit = gtx.Field[gtx.Dims[Town, T2RDim], float64]

NAN, INF = np.nan, np.inf
UNTOUCHED = -777

# Gaps (-1) come first, in the middle and last. Road 5 is no town's neighbour.
TOWN_ROADS = np.array([[0, 1, 2], [-1, 0, 3], [1, -1, 4], [2, -1, -1]], dtype=np.int32)
ROAD_TOWNS = np.array([[0, 1], [0, 2], [3, 0], [1, -1], [-1, 2], [3, 1]], dtype=np.int32)


def field(domain, data, dtype=None):
    return gtx.as_field(domain, np.array(data, dtype=dtype), allocator=BACKEND)


def blank(domain, shape, dtype=np.float64):
    return field(domain, np.full(shape, UNTOUCHED, dtype=dtype))


def blanks(count, domain, shape, dtype=np.float64):
    return tuple(blank(domain, shape, dtype) for _ in range(count))


def table(domain, codomain, data):
    skip = -1 if (data < 0).any() else None
    return gtx.as_connectivity(domain, codomain, data, skip_value=skip, allocator=BACKEND)


def array_library():
    """NumPy or CuPy, whichever the backend allocates with. As an allocator it gives C order."""
    return sys.modules[type(blank([X], 1).ndarray).__module__.partition(".")[0]]


def gather(values, indices, fill):
    return np.where(indices >= 0, values[indices], fill)


def whole_numbers(*shape):
    """Floats whose sums and products are exact, so neither order nor FMA can matter."""
    return np.random.default_rng(sum(shape)).integers(-40, 40, shape).astype(np.float64)


def on_backend(definition):
    return definition.with_backend(BACKEND)


def expect(**pairs):
    """Compare each `label=(field, wanted)` exactly (NaN equals NaN); report every mismatch."""
    __tracebackhide__ = True
    wrong = [
        f"{label}: got {got.asnumpy().tolist()}, want {np.asarray(want).tolist()}"
        for label, (got, want) in pairs.items()
        if not np.array_equal(got.asnumpy(), want, equal_nan=True)
    ]
    if wrong:
        pytest.fail("\n".join(wrong))


def refused(message):
    """Expect the refusal of a call, with this text in it."""
    return pytest.raises(ArgumentError, match=re.escape(message))


def wrapped(domain, array):
    """A field on this very array. GT4Py's public constructors would copy it."""
    return gtx.common._field(array, domain=gtx.domain(domain))
