"""Each translator of field expressions, with a builder that notes what it hands on."""

import dace
import pytest
from dace.sdfg.state import ConditionalBlock

from sdfg_backend import passes
from sdfg_backend.ir.nodes import Call, Ref, TableOffset, call
from sdfg_backend.ir.types import INT64
from sdfg_backend.lowering import fieldview as t
from sdfg_backend.lowering.builder import Builder
from sdfg_backend.lowering.context import Context
from sdfg_backend.lowering.fieldview.scalars import scalar_code
from sdfg_backend.lowering.registry import Registry
from sdfg_backend.lowering.values import Element, Subscript
from sdfg_backend.passes import bounds, fields
from sdfg_backend.passes.boxes import Box
from tests.support import gtir as g
from tests.support.stages import COLUMNS, assignments, one_statement, running_sum, text


class Recorder(Builder):
    """Lowers nothing that a translator hands on, and draws no loop."""

    def __init__(self, value, domain=COLUMNS, until="normalize", target="out", **params):
        source = one_statement(value, domain, target, **params)
        super().__init__(passes.apply(source, until=until), Registry())
        self.handed_on, self.loops = [], []
        for param in self.program.params:
            if fields.is_field(Ref(param.name, param.type)):
                self.argument(param.name, param.type)
        (stmt,) = assignments(self.program)
        self.expr, self.sdfg = stmt.expr, dace.SDFG("test")
        targets = tuple(self.fields[ref.name] for ref in stmt.target.args)
        self.ctx = Context(self.sdfg, self.fields, targets, tuple(map(Box.of, stmt.domain.args)))

    def lower(self, expr, ctx):
        self.handed_on.append((expr, ctx))

    def add_loop(self, loop, ctx):
        self.loops.append(loop)

    def translate(self, translator, expr=None):
        expr = expr or self.expr.args[0]
        assert translator().matches(expr)
        translator().translate(expr, self.ctx, self)
        return self

    def requests(self):
        return [
            (text(expr), *(target.name for target in ctx.targets), text(ctx.box.as_expr()))
            for expr, ctx in self.handed_on
        ]


def at(array, levels=0):
    return Element(array, (Subscript("i0_I", 0), Subscript("i1_K", levels)))


def test_as_fieldop_is_one_loop_over_the_box():
    value = g.stencil(lambda x, y: g.op.minus(g.deref(x, g.K, 1), g.deref(y)), "a", "b")
    (loop,) = Recorder(value).translate(t.AsFieldop).loops
    (tasklet,) = loop.tasklets
    assert loop.ranges == {"i0_I": (0, 10), "i1_K": (0, 5)}
    assert tasklet.code == "const double x0 = in0 - in1;\nout0 = x0;"
    assert tasklet.inputs == {"in0": at("a0_a", 1), "in1": at("a1_b")}
    assert tasklet.outputs == {"out0": at("a2_out")}


def test_as_fieldop_gives_work_that_varies_along_fewer_loops_its_own_tasklet():
    value = g.stencil(lambda x, y: g.op.plus(g.op.sqrt(g.deref(x)), g.deref(y)), "a", "b")
    (loop,) = Recorder(value, a=g.field(g.I)).translate(t.AsFieldop).loops
    root, rest = loop.tasklets
    assert (root.counters, rest.counters) == ({"i0_I"}, {"i0_I", "i1_K"})
    assert ("sqrt" in root.code, "sqrt" in rest.code) == (True, False)
    assert root.outputs["out0"] in rest.inputs.values()


def test_as_fieldop_stores_each_slot_of_a_sparse_field():
    sparse = g.field(g.Edge, g.local("E2C"))
    builder = Recorder(g.gather("E2C", "a"), {g.Edge: (0, 4)}, a=g.field(g.Cell), out=sparse)
    (loop,) = builder.translate(t.AsFieldop).loops
    assert [element.subscripts[1] for element in loop.writes()] == [(None, 0), (None, 1)]


def test_a_field_on_a_domain_is_handed_on_as_it_is():
    builder = Recorder("a")
    on_domain = Call(call("as_fieldop", Ref("deref"), builder.ctx.box.as_expr()), builder.expr.args)
    builder.translate(t.OnDomain, on_domain)
    assert builder.requests() == [("a0_a", "a2_out", "⟨I: [0, 10), K: [0, 5)⟩")]


@pytest.mark.parametrize(
    ("value", "dtype", "code"),
    [("a", g.FLOAT64, "out0 = in0;"), (g.op.index(g.K), g.INT32, "int32_t(i1_K)")],
)
def test_a_leaf_becomes_a_stencil_that_reads_it(value, dtype, code):
    builder = Recorder(value, out=g.field(g.I, g.K, dtype=dtype)).translate(t.Copy)
    ((stencil, _),) = builder.handed_on
    assert code in builder.translate(t.AsFieldop, stencil).loops[0].tasklets[0].code


def test_concat_where_gives_each_branch_its_side_of_the_cut():
    builder = Recorder(g.concat_where(g.op.less(g.K, 2), "a", "b")).translate(t.ConcatWhere)
    assert builder.requests() == [
        ("a0_a", "a2_out", "⟨I: [0, 10), K: [0, 2)⟩"),
        ("a1_b", "a2_out", "⟨I: [0, 10), K: [2, 5)⟩"),
    ]


def test_if_puts_each_branch_in_a_region_of_a_conditional_block():
    builder = Recorder(g.op.if_("flag", "a", "b"), flag=g.BOOL).translate(t.If)
    (block,) = builder.sdfg.nodes()
    assert isinstance(block, ConditionalBlock)
    (test, then), (no_test, otherwise) = block.branches
    assert (text(builder.definitions[test.as_string]), no_test) == ("a3_flag", None)
    handed_on = [(expr.name, ctx.region) for expr, ctx in builder.handed_on]
    assert handed_on == [("a0_a", then), ("a1_b", otherwise)]


def test_each_member_of_a_tuple_goes_to_its_own_target_and_box():
    builder = Recorder(("b", "a"), target=("out", "b"))
    narrow = builder.ctx.box.halves(g.op.less(g.K, bounds.number(1)))[0]
    builder.ctx = builder.ctx.into(builder.ctx.targets, (builder.ctx.box, narrow))
    assert builder.translate(t.MakeTuple, builder.expr).requests() == [
        ("a1_b", "a2_out", "⟨I: [0, 10), K: [0, 5)⟩"),
        ("a0_a", "a1_b", "⟨I: [0, 10), K: [0, 1)⟩"),
    ]


def test_a_chain_of_lets_is_one_nested_sdfg_with_a_temporary_for_each():
    builder = Recorder(g.shifted(g.fop.neg("a"), g.K, 2), until="infer_domains")
    builder.translate(t.Let, builder.expr)
    (nested,) = builder.sdfg.nodes()[0].nodes()
    assert {ctx.region for _, ctx in builder.handed_on} == {nested.sdfg}
    first, second, result = (ctx.targets[0] for _, ctx in builder.handed_on)
    assert first.extents == ((0, 10), (2, 5))
    assert second.extents == ((0, 10), (0, 5))
    assert result.name == "a2_out"
    assert builder.declarations.arrays[first.name].transient


@pytest.mark.parametrize("forward", [True, False])
def test_a_scan_is_a_sweep_whose_carry_is_a_scalar(forward):
    builder = Recorder(running_sum("a", forward))
    (loop,) = builder.translate(t.ScanResults, builder.expr).loops
    (carry,) = loop.sweep.start.outputs.values()
    assert (loop.sweep.counter, loop.sweep.forward) == ("i1_K", forward)
    assert loop.sweep.start.code == "out0 = 0.0;"
    assert isinstance(builder.declarations.arrays[carry.array], dace.data.Scalar)
    assert [element.array for element in loop.reads()] == [carry.array, "a0_a"]
    assert [element.array for element in loop.writes()] == ["a2_out", carry.array]


@pytest.mark.parametrize(("member", "carries"), [(0, 1), (1, 2)])
def test_a_scan_keeps_only_the_carries_that_its_result_needs(member, carries):
    def step(carry, x):
        return g.op.plus(g.get(carry, 0), g.deref(x)), g.op.plus(g.get(carry, 0), g.get(carry, 1))

    builder = Recorder(g.get(g.scan(step, (0.0, 1.0), "a"), member))
    (loop,) = builder.translate(t.ScanResults, builder.expr).loops
    assert len(loop.sweep.start.outputs) == carries


def test_the_range_of_a_field_comes_from_its_symbols():
    builder = Recorder("a")
    ends = call("get_domain_range", builder.expr.args[0], g.expr(g.K))
    exprs = [call("tuple_get", bounds.number(end), ends, type=INT64) for end in (0, 1)]
    _, results = scalar_code(builder.program, exprs, None)
    assert results == ["a0_a_start1", "(a0_a_start1 + a0_a_size1)"]


def test_the_range_of_a_table_is_left_to_the_caller():
    def reach(call, ctx, builder):
        return builder.make(f"{call.name}_of_{call.args[0].name}", call.type)

    stop = call("table_stop", TableOffset("E2C"), *map(bounds.number, (0, 2, 0, 9)), type=INT64)
    assert scalar_code(Recorder("a").program, [stop], reach) == ([], ["table_stop_of_E2C"])
