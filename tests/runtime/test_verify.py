import numpy as np
import pytest

import sdfg_backend
from sdfg_backend.runtime import api
from sdfg_backend.runtime.named import Block, NamedArguments
from sdfg_backend.runtime.samples import random_arguments
from sdfg_backend.runtime.verify import verify
from tests.support import gtir as g
from tests.support.evaluator import evaluate
from tests.support.gtir import I, K, fop


def guarded_sum(dtype):
    """Reads `a` and `b` one point ahead, wherever `mask` holds."""
    total = fop.plus(fop.plus(g.shifted("a", I, 1), g.shifted("b", I, 1)), "c")
    fields = dict.fromkeys(["a", "b", "c", "out"], g.field(I, dtype=dtype))
    statement = g.assign("out", g.where("mask", total, "c"), g.extent("out", I))
    return g.program(statement, mask=g.field(I, dtype=g.BOOL), **fields)


def ones(dtype, mask, **sizes):
    sizes = {"a": 4, "b": 4, "c": 4, "out": 4} | sizes
    fields = {label: Block(np.ones(size, dtype.name), (10,)) for label, size in sizes.items()}
    return NamedArguments({"mask": Block(np.array(mask, bool), (10,)), **fields}, {}, {})


def test_a_read_outside_that_the_mask_rejects_is_no_finding():
    arguments = ones(g.FLOAT64, [1, 1, 1, 0])
    assert verify(guarded_sum(g.FLOAT64), arguments) == ([], 3, 0)
    assert arguments.fields["out"].array.tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize(("dtype", "given"), [(g.FLOAT64, "nan"), (g.INT32, "2")])
def test_a_read_outside_that_reaches_a_result_is_named(dtype, given):
    (finding,) = verify(guarded_sum(dtype), ones(dtype, [1, 1, 1, 1], a=5)).findings
    assert finding.startswith(f"A read outside 'b' reached a result: out[I=13] is {given} as given")


def test_one_fields_nan_does_not_hide_anothers():
    findings = verify(guarded_sum(g.FLOAT64), ones(g.FLOAT64, [1, 1, 1, 1])).findings
    assert [finding.split("'")[1] for finding in findings] == ["a", "b"]


@pytest.mark.parametrize(("wrong", "right"), [(-0.0, 0.0), (np.nextafter(1, 2), 1.0)])
def test_the_first_difference_is_named_however_small(monkeypatch, wrong, right):
    def faulty_compile(program, optimize=True):
        def call(out, offset_provider):
            out.array[...] = right
            out.array[0, 0] = -np.nan if optimize else np.nan
            out.array[1:, 2] = wrong if optimize else right

        return call

    monkeypatch.setattr(api, "compile", faulty_compile)
    program = g.program(g.assign("out", 0.0, g.extent("out", I, K)), out=g.field(I, K))
    arguments = NamedArguments({"out": Block(np.zeros((3, 4)), (-5, 1))}, {}, {})
    assert verify(program, arguments).findings == [
        f"The results differ: out[I=-4, K=3] is {wrong} optimised and {right} unoptimised"
        " (2 of 12 points differ)."
    ]


def evaluated(program, seed=0):
    """The points of `out` that the program changes, on random arguments."""
    arguments = random_arguments(program, seed)
    before = arguments.fields["out"].array.copy()
    arguments.call(program, lambda *args, **named: evaluate(program, *args, **named))
    after = arguments.fields["out"].array
    return arguments, after[after != before]


def test_random_fields_cover_fixed_bounds_and_halos():
    value = fop.minus(g.shifted("a", I, 2), g.shifted("a", I, -7))
    program = g.program(g.assign("out", value, {I: (1, 1000)}), a=g.field(I), out=g.field(I))
    arguments, changed = evaluated(program)
    assert (arguments.fields["a"].start, arguments.fields["a"].array.shape) == ((-6,), (1008,))
    assert np.isfinite(changed).sum() == 999


@pytest.mark.parametrize("seed", range(4))
def test_random_bounds_give_each_region_some_points(seed):
    value = g.concat_where(g.op.less(K, "cut"), "a", g.as_offset("a", K, "by"))
    fields = {"a": g.field(K), "by": g.field(K, dtype=g.INT32), "out": g.field(K)}
    bounds = dict.fromkeys(["stop", "cut", "start"], g.INT32)
    program = g.program(g.assign("out", value, {K: ("start", "stop")}), **fields, **bounds)
    arguments, changed = evaluated(program, seed)
    stop, cut, start = arguments.scalars.values()
    assert start < cut < stop
    assert np.isfinite(changed).sum() == stop - start


def test_statements_on_the_first_and_last_level_leave_the_range_wide():
    ranges = [("top", g.op.plus("top", 1)), ("top", "end"), (g.op.minus("end", 1), "end")]
    statements = [g.assign("out", 0.0, {K: bounds}) for bounds in ranges]
    _, changed = evaluated(g.program(*statements, out=g.field(K), top=g.INT32, end=g.INT32))
    assert changed.size >= 8


def test_random_tables_cover_each_hop_and_skip_some_neighbours():
    tables = g.table("E2C", g.Edge, g.Cell, 2, skip_value=-1) | g.table("C2V", g.Cell, g.Vertex, 3)
    value = g.neighbor_sum(g.gather("E2C", g.shifted("a", "C2V", 2)))
    statement = g.assign("out", value, {g.Edge: (0, 2000)})
    program = g.program(statement, tables=tables, a=g.field(g.Vertex), out=g.field(g.Edge))
    arguments, changed = evaluated(program)
    assert 200 < (arguments.tables["E2C"].array == -1).sum() < 600
    assert np.isfinite(changed).sum() == 2000


def test_the_seed_decides_the_arguments():
    first, again, other = (random_arguments(guarded_sum(g.FLOAT64), seed) for seed in (1, 1, 2))
    assert first.fields["a"].array.tolist() == again.fields["a"].array.tolist()
    assert first.fields["a"].array[0] != other.fields["a"].array[0]


def test_fields_too_large_to_make_up_are_refused():
    program = g.program(g.assign("out", 0.0, {I: (0, 2**30)}), out=g.field(I))
    with pytest.raises(sdfg_backend.ArgumentError, match="'out' would need more than"):
        random_arguments(program, 0)
