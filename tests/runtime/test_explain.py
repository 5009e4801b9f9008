import json

import sdfg_backend
from sdfg_backend.ir.errors import Location
from tests.support import gtir as g

BOX = g.field(g.I, g.J, g.K)
DOMAIN = {g.I: (0, 40), g.J: (0, 40), g.K: (0, 16)}


def at_line(line, call):
    return g.call(call.fun, *call.args, location=Location("model.py", line))


def test_a_costly_field_that_is_read_twice_is_reported_as_stored_in_a_tile():
    costly = at_line(3, g.fop.exp(g.shifted("a", g.K, 1)))
    cheap = at_line(4, g.fop.neg("b"))
    total = g.fop.plus(g.fop.minus(g.shifted("x", g.I, 1), "x"), g.shifted("y", g.J, -2))
    value = g.let(at_line(5, g.fop.multiplies(total, "y")), x=costly, y=cheap)
    program = g.program(g.assign("out", value, DOMAIN), a=BOX, b=BOX, out=BOX)
    report = sdfg_backend.explain(program)
    (kernel,) = report.kernels
    assert kernel.bytes_per_point == 24
    assert [loop.lines for loop in kernel.loops] == [["model.py:3"], ["model.py:4", "model.py:5"]]
    assert [loop.flops_per_point for loop in kernel.loops] == [1, 5]
    assert kernel.loops[1].writes == ["out"] and kernel.loops[1].is_vectorised
    fates = {field.line: (bool(field.stored_in), field.is_in_tile) for field in report.fields}
    assert fates == {"model.py:3": (True, True), "model.py:4": (False, False)}
    halos = json.loads(json.dumps(report.as_json()))["halos"]
    assert {
        name: {d: (h["first"], h["last"]) for d, h in halos[name].items()} for name in halos
    } == {
        "a": {"I": (0, 1), "K": (1, 1)},
        "b": {"J": (-2, 0)},
    }
    assert "model.py:3: stored as t0_0 in a tile, because 2 evaluations" in report.text()


def test_a_loop_that_calls_a_scalar_function_is_reported_as_not_vectorised():
    program = g.program(g.assign("out", g.fop.gamma("a"), DOMAIN), a=BOX, out=BOX)
    (kernel,) = sdfg_backend.explain(program).kernels
    assert [loop.is_vectorised for loop in kernel.loops] == [False]


def test_a_halo_names_the_tables_on_the_way():
    value = g.neighbor_sum(g.gather("E2C", g.shifted("c", g.K, -1)))
    program = g.program(
        g.assign("out", value, {g.Edge: (0, 9), g.K: (1, 4)}),
        tables=g.table("E2C", g.Edge, g.Cell, 2),
        c=g.field(g.Cell, g.K),
        out=g.field(g.Edge, g.K),
    )
    assert "c: Cell +0..+0 through E2C, K -1..-1" in sdfg_backend.explain(program).text()
