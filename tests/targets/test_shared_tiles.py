"""Consecutive statements go through memory once, and still mean what they would in turn."""

import numpy as np

import sdfg_backend
from tests.support import gtir as g

PLANE, SIZE = g.field(g.I, g.J), 300
DOMAIN = {g.I: (0, SIZE), g.J: (0, SIZE)}


def two_statements(second):
    first = g.assign("b", g.fop.plus("a", 1.0), DOMAIN)
    return g.program(first, g.assign("d", second, DOMAIN), a=PLANE, b=PLANE, c=PLANE, d=PLANE)


def parallel_loops(program):
    sdfg = sdfg_backend.lower(program, "cpu")
    return sum(len(state.scope_children()[None]) > 0 for state in sdfg.states())


def test_a_statement_that_reads_the_last_ones_result_nearby_waits_for_all_of_it():
    assert parallel_loops(two_statements(g.shifted("b", g.I, 1))) == 3
    assert parallel_loops(two_statements(g.fop.neg("b"))) == 2  # one, after the state for bounds


def test_shared_tiles_are_given_up_when_two_arguments_are_one_buffer():
    program = two_statements(g.fop.plus("b", g.shifted("c", g.I, 1)))
    assert parallel_loops(program) == 2
    run = sdfg_backend.compile(program)
    a, b, c, d = np.random.default_rng(0).random((4, SIZE + 1, SIZE))
    run(a, b, c, d)
    assert np.array_equal(d[:-1], b[:-1] + c[1:])
    a += 1
    run(a, b, b, d)
    assert np.array_equal(b[:-1], a[:-1] + 1)
    assert np.array_equal(d[:-1], b[:-1] + b[1:])
