"""Short ways to a program after some of the compiler's stages."""

from sdfg_backend import passes
from sdfg_backend.ir.printer import format_expr
from sdfg_backend.ir.program import SetAt, statements
from tests.support import gtir as g

LINE = {g.I: (0, 10)}
COLUMNS = {g.I: (0, 10), g.K: (0, 5)}
MESH = g.table("C2E", g.Cell, g.Edge, 3, skip_value=-1) | g.table("E2C", g.Edge, g.Cell, 2)


def one_statement(value, domain=LINE, target="out", **params):
    """`out = value`. Unless `params` says otherwise, `a`, `b` and `out` are over `domain`."""
    fields = dict.fromkeys(["a", "b", "out"], g.field(*domain))
    return g.program(g.assign(target, value, domain), tables=MESH, **fields | params)


def normalized(program):
    """The fields that the first statement stores."""
    return passes.apply(program, until="normalize").body[0].expr.args


def assignments(program):
    return [stmt for stmt in statements(program.body) if isinstance(stmt, SetAt)]


def text(expr):
    """An expression on one line, however long."""
    *definitions, line = format_expr(expr).splitlines()
    for definition in reversed(definitions):
        line = line.replace(*definition.split(" = ", 1))
    return line


def running_sum(field, forward=True):
    return g.scan(lambda total, x: g.op.plus(total, g.deref(x)), 0.0, field, forward=forward)


def difference(field, dim=g.I):
    return g.stencil(lambda x: g.op.minus(g.deref(x, dim, 1), g.deref(x, dim, -1)), field)
