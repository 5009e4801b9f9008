"""Source programs before and after normalisation, and those that it refuses."""

import numpy as np
import pytest

from sdfg_backend import passes
from sdfg_backend.ir.errors import Location, LoweringError
from sdfg_backend.ir.program import SetAt
from sdfg_backend.passes import fields
from tests.support import gtir as g
from tests.support.gtir import op
from tests.support.stages import LINE, MESH, normalized, one_statement, text

HERE = Location("model.py", 12)


def body(function, **params):
    (field,) = normalized(one_statement(g.stencil(function, "a"), **params))
    if fields.is_leaf(field):
        return "the field itself"
    (name,) = fields.stencil(field).params
    return text(fields.stencil(field).body).replace(name, "a")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda x: g.let(op.plus("y", "y"), y=g.deref(x)), "(deref(a) + deref(a))"),
        (lambda x: g.let(g.deref(x), dead=op.exp(g.deref(x))), "the field itself"),
        (lambda x: g.let(g.let(g.deref("y"), x=1.0), y=x), "the field itself"),
        (lambda x: op.plus(g.deref(x), op.multiplies(2.0, 3.0)), "(deref(a) + 6.0)"),
        (lambda x: op.if_(op.less(1, 2), g.deref(x), 0.0), "the field itself"),
        (lambda x: g.get((1.0, (g.deref(x), 2.0)), 1, 0), "the field itself"),
        (lambda x: op.power(g.deref(x), 2), "(deref(a) * deref(a))"),
        (lambda x: op.cast_(g.deref(x), g.FLOAT64), "the field itself"),
        (lambda x: g.deref(g.shift(x, g.I, 2), g.I, 1), "deref(shift(I, 2, I, 1)(a))"),
        # Adding zero changes the sign of -0.0, and a product with zero may be NaN.
        (lambda x: op.plus(g.deref(x), 0.0), "(deref(a) + 0.0)"),
        (lambda x: op.multiplies(g.deref(x), 0.0), "(deref(a) * 0.0)"),
    ],
)
def test_stencil_is_simplified_without_changing_its_value(before, after):
    assert body(before) == after


def test_functions_are_inlined():
    functions = {"twice": lambda v: op.plus(v, v)}
    assert body(lambda x: g.call("twice", g.deref(x)), functions=functions) == (
        "(deref(a) + deref(a))"
    )


def test_equal_fields_become_one_node():
    first, second = normalized(one_statement((g.fop.neg("a"), g.fop.neg("a")), target=("b", "out")))
    assert first is second


def test_tuples_are_split_into_their_members():
    nested = (g.field(g.I), (g.field(g.I), g.field(g.I)))
    program = passes.apply(one_statement("a", a=nested, out=nested), until="normalize")
    (stmt,) = program.body
    assert text(stmt.expr) == "make_tuple(a0_a_0, a1_a_1_0, a2_a_1_1)"
    assert text(stmt.target) == "make_tuple(a4_out_0, a5_out_1_0, a6_out_1_1)"


def test_a_constant_condition_leaves_only_its_branch():
    branches = [g.assign("out", "a", LINE)], [g.assign("a", "out", LINE)]
    source = g.program(g.if_stmt(op.less(2, 1), *branches), a=g.field(g.I), out=g.field(g.I))
    (stmt,) = passes.apply(source, until="normalize").body
    assert isinstance(stmt, SetAt)
    assert text(stmt.target) == "make_tuple(a0_a)"


def test_a_field_has_the_dimensions_of_all_its_operands():
    program = one_statement(g.fop.plus("a", "b"), a=g.field(g.K), domain=LINE | {g.K: (0, 1)})
    assert normalized(program)[0].type == g.field(g.I, g.K)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (("plus", g.deref("x"), np.float32(1)), "one type, got float64 and float32"),
        (("plus", g.deref("x")), "'plus' takes 2 arguments, got 1"),
        (("sqrtt", g.deref("x")), "'sqrtt' is not defined; did you mean 'sqrt'"),
        (("not_", g.deref("x")), "'not_' takes .* got float64"),
        (("if_", g.deref("x"), 1.0, 2.0), "'if_' needs a bool"),
        (("deref", 1.0), "'deref' needs an iterator"),
        (("tuple_get", 2, (1.0, 2.0)), "a tuple with a member 2"),
        ((g.call("reduce", "plus", 0.0), g.deref("x")), "'reduce' needs lists"),
        ((g.shift("x", "E2C", 2).fun, "x"), "'E2C' has 2 neighbours, so there is no number 2"),
        ((g.shift("x", "E2CC", 0).fun, "x"), "'E2CC' is missing .* did you mean 'E2C'"),
    ],
)
def test_a_type_error_names_the_line_of_its_call(call, message):
    value = g.stencil(g.lambda_(["x"], op.neg(g.call(*call, location=HERE))), "a")
    stmt = g.assign("out", value, LINE, Location("model.py", 99))
    with pytest.raises(LoweringError, match=rf"^model\.py:12: .*{message}"):
        passes.apply(g.program(stmt, tables=MESH, a=g.field(g.I), out=g.field(g.I)))


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (g.field(g.I, dtype=g.FLOAT32), "cannot be stored in 'out'"),
        (g.field(g.I, g.K), r"its domain ranges over \(I\)"),
        (g.FLOAT64, "a passed field or a temporary to write to"),
    ],
)
def test_a_wrong_target_names_the_line_of_its_statement(out, message):
    with pytest.raises(LoweringError, match=rf"^model\.py:12: .*{message}"):
        passes.apply(g.program(g.assign("out", "a", LINE, HERE), a=g.field(g.I), out=out))
