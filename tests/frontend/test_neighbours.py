"""Tables and skip values. Each docstring names the fault that its test would find."""

import gc

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import astype, float64, int32, max_over, min_over, neighbor_sum

from tests.support.frontend import (
    INF,
    NAN,
    R2T,
    ROAD_TOWNS,
    T2R,
    TOWN_ROADS,
    UNTOUCHED,
    OnRoad,
    OnTown,
    PerExit,
    R2TDim,
    Road,
    T2RDim,
    Town,
    array_library,
    blank,
    blanks,
    expect,
    field,
    gather,
    on_backend,
    refused,
    table,
    whole_numbers,
)


def test_a_whole_sparse_field_can_be_written():
    """GT4Py makes no domain for it, or a skipped neighbour is read as index -1."""

    @on_backend
    @gtx.field_operator
    def op(r: OnRoad, w: PerExit) -> tuple[PerExit, OnTown]:
        return r(T2R) * w, neighbor_sum(w, axis=T2RDim)

    r, w = whole_numbers(6), whole_numbers(4, 3)
    out = blank([Town, T2RDim], (4, 3)), blank([Town], 4)
    tables = {"T2R": table([Town, T2RDim], Road, TOWN_ROADS)}
    op(field([Road], r), field([Town, T2RDim], w), out=out, offset_provider=tables)
    expect(
        sparse=(out[0], gather(r, TOWN_ROADS, NAN) * w),
        dense=(out[1], (w * (TOWN_ROADS >= 0)).sum(axis=1)),
    )


def test_skip_values_in_reductions():
    """A missing neighbour is read as index -1, counted as 0, or its NaN weight gets in."""

    @on_backend
    @gtx.field_operator
    def op(r: OnRoad, w: PerExit) -> tuple[OnTown, OnTown, OnTown, OnTown]:
        return (
            neighbor_sum(r(T2R) * w, axis=T2RDim),
            neighbor_sum(r(T2R) + 1.0, axis=T2RDim),
            max_over(r(T2R), axis=T2RDim),
            min_over(-r(T2R), axis=T2RDim),
        )

    r = np.array([-3.0, -5.0, -7.0, -11.0, -13.0, NAN])
    w = np.where(TOWN_ROADS >= 0, whole_numbers(4, 3), NAN)
    roads = field({Road: (-1, 6)}, [NAN, *r])[1:]  # NaN just before element 0, too
    out = blanks(4, [Town], 4)
    tables = {"T2R": table([Town, T2RDim], Road, TOWN_ROADS)}
    op(roads, field([Town, T2RDim], w), out=out, offset_provider=tables)
    expect(
        weighted=(out[0], np.nansum(r[TOWN_ROADS] * w, axis=1)),
        plus_one=(out[1], gather(r + 1.0, TOWN_ROADS, 0.0).sum(axis=1)),
        max_over=(out[2], gather(r, TOWN_ROADS, -INF).max(axis=1)),
        min_over=(out[3], gather(-r, TOWN_ROADS, INF).min(axis=1)),
    )


def test_max_over_nan():
    """`max_over` loses a NaN that is not the last neighbour."""

    @on_backend
    @gtx.field_operator
    def op(r: OnRoad) -> OnTown:
        return max_over(r(T2R), axis=T2RDim)

    r, rows = np.array([-5.0, NAN, 1.0, 2.0]), np.int32([[0, 0, 0], [1, 2, 3], [2, 3, 1]])
    out = blank([Town], 3)
    op(field([Road], r), out=out, offset_provider={"T2R": table([Town, T2RDim], Road, rows)})
    expect(out=(out, r[rows].max(axis=1)))


def test_connectivity_changes_between_calls():
    """A later call runs with an earlier call's table, or with code specialised for it."""

    @on_backend
    @gtx.field_operator
    def op(r: OnRoad) -> OnTown:
        return neighbor_sum(r(T2R), axis=T2RDim)

    r = 10.0 ** np.arange(6)
    roads = field({Road: (-1, 6)}, [0.5, *r])[1:]
    full, results, alive = np.abs(TOWN_ROADS), {}, []
    for label, rows in {"first": full, "other_rows": 5 - full, "with_gaps": TOWN_ROADS}.items():
        out = blank([Town], 4)
        alive.append(table([Town, T2RDim], Road, rows))
        op(roads, out=out, offset_provider={"T2R": alive[-1]})
        results[label] = (out, gather(r, rows, 0.0).sum(axis=1))
    expect(**results)


def test_connectivity_reuses_a_freed_id():
    """Code built for a gap-free table is chosen by `id()` for a later table that has gaps."""

    @on_backend
    @gtx.field_operator
    def op(r: OnRoad) -> OnTown:
        return neighbor_sum(r(T2R), axis=T2RDim)

    r = 10.0 ** np.arange(6)
    roads, out = field({Road: (-1, 6)}, [0.5, *r])[1:], blank([Town], 4)
    old = [table([Town, T2RDim], Road, np.abs(TOWN_ROADS)) for _ in range(6)]
    for i in range(len(old)):
        op(roads, out=out, offset_provider={"T2R": old[i]})
    freed = set(map(id, old))
    del old
    gc.collect()
    new = [table([Town, T2RDim], Road, TOWN_ROADS) for _ in range(5000)]
    # If the backend keeps its tables alive no id comes back, and any new table will do.
    chosen = next((t for t in new if id(t) in freed), new[0])
    op(roads, out=out, offset_provider={"T2R": chosen})
    expect(out=(out, gather(r, TOWN_ROADS, 0.0).sum(axis=1)))


@gtx.field_operator
def _around(r: OnRoad) -> tuple[OnTown, OnTown, OnTown]:
    doubled = r * 2.0
    return neighbor_sum(doubled(T2R), axis=T2RDim), max_over(r(T2R), axis=T2RDim), doubled(T2R[1])


@gtx.program
def around(r: OnRoad, out: tuple[OnTown, OnTown, OnTown], start: int32, stop: int32):
    _around(r, out=out, domain={Town: (start, stop)})


def check_around(program, connectivity, first_road=0, road_count=5):
    """Run on all of a table's rows, with the roads that exist numbered from `first_road`."""
    rows, towns = connectivity.asnumpy().astype(np.int64), connectivity.domain.ranges[0]
    r = -(10.0 ** np.arange(road_count))
    roads = field({Road: (first_road, first_road + road_count)}, r)
    out = blanks(3, {Town: towns}, len(rows))
    program(roads, out, towns.start, towns.stop, offset_provider={"T2R": connectivity})
    exists = rows != connectivity.skip_value
    found = np.append(r, NAN)[np.where(exists, rows - first_road, -1)]
    expect(
        total=(out[0], 2 * np.nansum(found, axis=1)),
        largest=(out[1], np.where(exists, found, -INF).max(axis=1)),
        second=(out[2], 2 * found[:, 1]),
    )


def test_skip_values_with_static_bounds():
    """With constant bounds, -1 is taken for an index when a temporary is sized."""
    static = on_backend(around).with_compilation_options(static_params=("start", "stop"))
    check_around(static, table([Town, T2RDim], Road, TOWN_ROADS))


def test_tables_with_origins_and_other_strides():
    """A table's rows, or the field that it points into, are taken to start at 0 and be dense."""
    program, domain = on_backend(around), {Town: (-2, 2), T2RDim: (0, 3)}
    for first in (0, 7, -20):
        rows = np.where(TOWN_ROADS < 0, -1, TOWN_ROADS + first)
        check_around(program, table(domain, Road, rows), first)
    whole = table([Town, T2RDim], Road, np.vstack([TOWN_ROADS + 99, TOWN_ROADS]))
    check_around(program, whole[Town(4) : Town(8)])
    backwards = array_library().asarray(TOWN_ROADS.T.copy()).T[::-1, ::-1]
    strided = gtx.common._connectivity(backwards, Road, domain=gtx.domain(domain), skip_value=-1)
    check_around(program, strided)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int64, np.uint8])
def test_tables_of_other_dtypes(dtype):
    """Entries are read as 32-bit signed integers, by the code or by the check of a call."""
    first = {np.int8: 100, np.int16: 30000, np.int64: 2**40, np.uint8: 200}[dtype]
    gap = -1 if np.iinfo(dtype).min else first
    rows = np.where(TOWN_ROADS < 0, gap, TOWN_ROADS.astype(np.int64) + first).astype(dtype)
    program, connectivity = on_backend(around), table([Town, T2RDim], Road, rows)
    check_around(program, connectivity, first)
    with refused(f"'r' is read on Road [{first}, {first + 5})"):
        check_around(program, connectivity, first, road_count=4)


def test_table_without_any_neighbour():
    """An empty reach sizes a temporary negatively, or element 0 of an empty field is read."""
    program, nothing = on_backend(around), table([Town, T2RDim], Road, np.full((4, 3), -1, "i4"))
    for first_road, road_count in ((0, 5), (9, 5), (0, 0)):
        check_around(program, nothing, first_road, road_count)


def test_two_hops():
    """A skip in the first hop is followed into the second table."""

    @on_backend
    @gtx.field_operator
    def op(t: OnTown) -> tuple[OnTown, OnTown]:
        ends = neighbor_sum(t(R2T), axis=R2TDim)
        return neighbor_sum(ends(T2R), axis=T2RDim), t(R2T[1])(T2R[0])

    t = 10.0 ** np.arange(4)
    tables = {
        "T2R": table([Town, T2RDim], Road, TOWN_ROADS),
        "R2T": table([Road, R2TDim], Town, ROAD_TOWNS),
    }
    out = blanks(2, [Town], 4)
    op(field([Town], t), out=out, offset_provider=tables)
    ends = gather(t, ROAD_TOWNS, 0.0).sum(axis=1)
    expect(
        total=(out[0], gather(ends, TOWN_ROADS, 0.0).sum(axis=1)),
        single=(out[1], gather(gather(t, ROAD_TOWNS[:, 1], NAN), TOWN_ROADS[:, 0], NAN)),
    )


def test_table_passed_as_a_field():
    """A connectivity is a field of integers too, and is refused or misread as one."""

    @on_backend
    @gtx.field_operator
    def op(rows: gtx.Field[gtx.Dims[Town, T2RDim], int32], r: OnRoad) -> OnTown:
        return neighbor_sum(astype(rows, float64) * r(T2R), axis=T2RDim)

    r, tables = whole_numbers(5), {"T2R": table([Town, T2RDim], Road, TOWN_ROADS)}
    out = blank([Town], 4)
    # GT4Py cannot tell a connectivity's type as an argument, which it asks only at the first call.
    for rows in (blank([Town, T2RDim], (4, 3), np.int32), tables["T2R"]):
        op(rows, field([Road], r), out=out, offset_provider=tables)
    expect(out=(out, (TOWN_ROADS * gather(r, TOWN_ROADS, 0.0)).sum(axis=1)))


def test_neighbours_that_do_not_fit_are_refused():
    """A table with too few rows, or a sparse field with too few columns, is read past its end."""

    @on_backend
    @gtx.field_operator
    def op(r: OnRoad, w: PerExit) -> OnTown:
        return neighbor_sum(r(T2R) * w, axis=T2RDim)

    r, w, out = field([Road], np.ones(5)), field([Town, T2RDim], np.ones((4, 3))), blank([Town], 4)
    whole = table([Town, T2RDim], Road, TOWN_ROADS)
    with refused("'T2R' is read on Town [0, 4), but it covers only [0, 3)"):
        op(r, w, out=out, offset_provider={"T2R": whole[Town(0) : Town(3)]})
    with refused("'w' is read on T2R [0, 3), but it covers only [0, 2)"):
        op(r, w[:, :2], out=out, offset_provider={"T2R": whole})
    with refused("'T2R'"):
        shifted = table({Town: (0, 4), T2RDim: (1, 4)}, Road, TOWN_ROADS)
        op(r, w, out=out, offset_provider={"T2R": shifted})
    with refused("'r' is read on Road [-5, 5)"):
        stray = table([Town, T2RDim], Road, np.where(TOWN_ROADS == 3, -5, TOWN_ROADS))
        op(r, w, out=out, offset_provider={"T2R": stray})
    expect(out=(out, [UNTOUCHED] * 4))
