"""Nothing recurses as deep as a program is long."""

import sys

import pytest

import sdfg_backend
from sdfg_backend import passes
from sdfg_backend.ir.nodes import is_call
from sdfg_backend.ir.walk import postorder
from tests.support import gtir as g
from tests.support.stages import assignments, one_statement


@pytest.fixture(autouse=True)
def default_recursion_limit():
    """Importing GT4Py raises the limit."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    yield
    sys.setrecursionlimit(before)


def additions(program):
    nodes = postorder(stmt.expr for stmt in assignments(program))
    return sum(is_call(node, "plus") for node in nodes)


def test_ten_thousand_chained_lets_become_one_tasklet():
    body = g.expr("x")
    for _ in range(10_000):
        body = g.let(body, x=g.op.plus("x", 1.0))
    value = g.stencil(lambda it: g.let(body, x=g.deref(it)), "a")
    (state,) = sdfg_backend.lower(one_statement(value)).states()
    (tasklet,) = (node for node in state.nodes() if hasattr(node, "code"))
    assert tasklet.code.as_string.count(" + 1.0;") == 10_000


@pytest.mark.parametrize("optimize", [True, False])
def test_a_chain_of_a_thousand_operators_passes(optimize):
    value = "a"
    for n in range(1000):
        value = g.fop.plus(value, n + 0.5)
    program = passes.apply(one_statement(value), optimize)
    assert (additions(program), len(assignments(program))) == (1000, 1)


def test_a_chain_of_shifts_is_cut_into_loops_that_lower():
    value = "a"
    for _ in range(100):
        value = g.shifted(g.fop.neg(value), g.I, 1)
    sdfg = sdfg_backend.lower(one_statement(value))
    reads = [e.data for s in sdfg.states() for e in s.edges() if e.data.data == "a0_a"]
    assert str(reads[-1].subset) == "100:110"
