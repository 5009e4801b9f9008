"""A small program that needs scratch memory, with its arguments and its result in NumPy."""

import numpy as np

from tests.support import gtir as g


def program(factor=2.0, name="columns"):
    """The sum of each column's running total and that of the next column, scaled."""
    total = g.scan(lambda carry, a: g.op.plus(carry, g.deref(a)), 0.0, "a")
    both = g.let(g.fop.plus("total", g.shifted("total", g.I, 1)), total=total)
    statement = g.assign("out", g.fop.multiplies(both, factor), g.extent("out", g.I, g.K))
    return g.program(statement, name=name, a=g.field(g.I, g.K), out=g.field(g.I, g.K))


def arguments(columns=5, levels=4, seed=0):
    return np.random.default_rng(seed).random((columns + 1, levels)), np.zeros((columns, levels))


def result(a, factor=2.0):
    total = a.cumsum(axis=1)
    return (total[:-1] + total[1:]) * factor
