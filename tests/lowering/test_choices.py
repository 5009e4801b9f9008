"""Which work a choice jumps over, and that results stay the same when it does."""

from functools import partial

import numpy as np
import pytest

import sdfg_backend
from sdfg_backend.ir.types import BOOL, FLOAT64
from sdfg_backend.lowering.code import Code, statements
from tests.support import gtir as g
from tests.support.gtir import fop


def lines_of(template):
    code = Code()
    x, flag = code.make("x", FLOAT64), code.make("flag", BOOL)
    shared = code.make("-{0}", FLOAT64, x)
    return statements([code.select(flag, shared, code.make(template, FLOAT64, shared))])[0]


def test_a_function_without_a_vector_version_is_jumped_over():
    assert lines_of("std::tanh({0})") == [
        "const double x0 = -x;",
        "double y1_0{};",
        "if (!flag) {",
        "const double x3 = std::tanh(x0);",
        "y1_0 = x3;",
        "}",
        "const double x6 = flag ? x0 : y1_0;",
    ]


def test_work_that_vectorises_is_not_jumped_over():
    assert not any(line.startswith("if") for line in lines_of("sb::exp({0})"))


@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_nested_choices_around_reads_at_run_time_offsets(share):
    moved = g.stencil(lambda it, by: g.deref(it, g.K, g.deref(by)), "a", "by")
    where = partial(g.stencil, lambda c, p, q: g.op.if_(*map(g.deref, (c, p, q))))
    inner = where(fop.less("a", 0.5), fop.multiplies(moved, moved), fop.floor(fop.tanh("a")))
    value = where("mask", fop.plus(inner, moved), "a")
    program = g.program(
        g.assign("out", value, {g.I: (0, 9), g.K: (0, 20)}),
        **dict.fromkeys(("a", "out"), g.field(g.I, g.K)),
        by=g.field(g.I, g.K, dtype=g.INT32),
        mask=g.field(g.I, g.K, dtype=g.BOOL),
    )
    rng = np.random.default_rng(0)
    a, out, mask = rng.random((9, 20)), np.zeros((9, 20)), rng.random((9, 20)) < share
    levels = rng.integers(0, 20, (9, 20))
    sdfg_backend.compile(program)(a, out, (levels - np.arange(20)).astype(np.int32), mask)
    there = np.take_along_axis(a, levels, 1)
    assert np.array_equal(out, np.where(mask, np.where(a < 0.5, there**2, 0.0) + there, a))
