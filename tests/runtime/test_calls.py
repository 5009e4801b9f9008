"""Calling a compiled program: arguments, layouts, threads and memory."""

import copy
import ctypes
import gc
import itertools
import pickle
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sdfg_backend
from sdfg_backend import ArgumentError, Field, Workspace
from sdfg_backend.ir.errors import Location
from sdfg_backend.ir.types import SCALAR_TYPES, Dimension
from sdfg_backend.runtime.entry import header
from tests.support import builds
from tests.support import gtir as g
from tests.support import scratch_program as columns


@pytest.fixture(scope="module")
def compiled():
    return sdfg_backend.compile(columns.program())


def check(compiled, a, out, factor=2.0):
    want = columns.result(a, factor)
    compiled(a, out)
    np.testing.assert_array_equal(out, want)


class OnGpu:
    """What the checks see of a GPU's array."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__array_interface__


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (OnGpu, "in host memory, got an array of float64 with shape (6, 4) in GPU memory"),
        (lambda a: a.astype(">f8"), "got an array of >f8"),
        (lambda a: a.astype(object), "got an array of object"),
        (lambda a: a[0], "got an array of float64 with shape (4,)"),
        (np.ndarray.tolist, "expected an array, got list"),
        (lambda a: Field(a, start=(1, 0)), "is read on I [0, 6), but it covers only [1, 7)"),
    ],
)
def test_a_wrong_array_is_named_before_anything_is_written(compiled, spoil, message):
    a, out = columns.arguments()
    with pytest.raises(ArgumentError, match=f"columns: 'a'.*{re.escape(message)}"):
        compiled(spoil(a), out)
    assert not out.any()


def test_arguments_are_bound_as_in_python(compiled):
    a, out = columns.arguments()
    for args, named, message in [
        ((a,), {}, "no value for 'out'"),
        ((a, out, out), {}, "takes 2 arguments, got 3"),
        ((a, out), {"a": a}, "'a' is given twice"),
        ((a,), {"outt": out}, "'outt' is not a parameter.*'out'"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            compiled(*args, **named)
    compiled(out=out, a=a)
    np.testing.assert_array_equal(out, columns.result(a))


def test_arrays_need_not_be_aligned(compiled):
    a, _ = columns.arguments()
    records = np.zeros(a.shape, [("flag", "u1"), ("a", "f8"), ("out", "f8")])
    records["a"] = a
    check(compiled, records["a"], records["out"][:-1])
    assert not records["flag"].any()


def test_a_copy_of_a_field_has_its_own_memory(compiled):
    a, out = columns.arguments()
    for duplicate in (copy.deepcopy, lambda field: pickle.loads(pickle.dumps(field))):
        other = duplicate(Field(out, start=(7, -2)))
        compiled(Field(a, start=(7, -2)), other)
        np.testing.assert_array_equal(other.array, columns.result(a))
    assert not out.any()


@pytest.mark.parametrize("optimize", [True, False])
def test_a_table_behind_skipped_neighbours_alone_need_not_start_at_zero(optimize):
    tables = g.table("C2E", g.Cell, g.Edge, 1, skip_value=-1) | g.table("E2V", g.Edge, g.Vertex, 1)
    total = g.neighbor_sum(g.gather("C2E", g.neighbor_sum(g.gather("E2V", "a"))))
    program = g.program(
        g.assign("out", total, {g.Cell: (0, 2)}),
        tables=tables,
        a=g.field(g.Vertex),
        out=g.field(g.Cell),
    )
    provider = {"C2E": np.int32([[-1], [-1]]), "E2V": Field(np.int32([[0]]), start=(3, 0))}
    out = np.ones(2)
    sdfg_backend.compile(program, optimize=optimize)(np.ones(1), out, offset_provider=provider)
    assert out.tolist() == [0, 0]


def test_tables_of_every_integer_dtype_are_checked_and_read():
    limits = {name: np.iinfo(name) for name, type in SCALAR_TYPES.items() if type.is_integer}
    tables = {}
    for name, info in limits.items():
        tables |= g.table(name, g.Cell, g.Edge, 2, SCALAR_TYPES[name], info.min or info.max)
    sums = tuple(g.neighbor_sum(g.gather(name, f"{name}s")) for name in tables)
    program = g.program(
        g.assign("out", sums, {g.Cell: (0, 2)}),
        tables=tables,
        out=(g.field(g.Cell),) * len(tables),
        **{f"{name}s": g.field(g.Edge) for name in tables},
    )
    provider, fields = {}, {}
    for name, info in limits.items():
        first = max(info.min + 1, -(2**40)) if info.min else min(info.max - 3, 2**40)
        provider[name] = np.array([[first + 2, first], [tables[name].skip_value, first + 1]], name)
        fields[f"{name}s"] = Field(np.array([1.0, 10.0, 100.0]), start=[first])
    compiled, out = sdfg_backend.compile(program), np.zeros((len(tables), 2))
    compiled(tuple(out), **fields, offset_provider=provider)
    assert out.tolist() == [[101, 10]] * len(tables)
    for name, field in fields.items():
        short, (first,) = Field(field.array[:2], field.start), field.start
        with pytest.raises(
            ArgumentError, match=rf"'{name}' is read on Edge \[{first}, {first + 3}\)"
        ):
            compiled(tuple(out), **{**fields, name: short}, offset_provider=provider)
    huge = {**provider, "uint64": np.full((2, 2), 2**64 - 2, np.uint64)}
    with pytest.raises(ArgumentError, match="'uint64s' is read on Edge"):
        compiled(tuple(out), **{**fields, "uint64s": Field(out[0], [-2])}, offset_provider=huge)
    with pytest.raises(ArgumentError, match="lacks the table 'int16'"):
        compiled(tuple(out), **fields)


def test_names_stay_names():
    attack = '"); } */ \\\n#error injected ??/ %s%n {0} \0 $(touch x)'
    cell, edge = Dimension("cell" + attack), Dimension("edge" + attack)
    a, scale, out, table = (name + attack for name in ("a", "scale", "out", "table"))
    total = g.let(g.fop.multiplies(attack, scale), **{attack: g.neighbor_sum(g.gather(table, a))})
    domain = g.op.unstructured_domain(g.op.named_range(cell, 0, 1))
    location = Location(attack, 1)
    program = g.program(
        g.assign(out, g.call(total.fun, *total.args, location=location), domain, location),
        name=attack,
        tables=g.table(table, cell, edge, 2),
        **{a: g.field(edge), scale: g.FLOAT64, out: g.field(cell)},
    )
    compiled, result = sdfg_backend.compile(program), np.zeros(1)
    tables = {table: np.int32([[0, 1]])}
    compiled(np.array([1.0, 2.0]), 3.0, result, offset_provider=tables)
    assert result.tolist() == [9.0]
    with pytest.raises(ArgumentError, match="#error injected \\?\\?/ %s%n"):
        compiled(np.array([1.0]), 3.0, result, offset_provider=tables)
    assert "injected ??/" not in header(program)


def test_any_mixture_of_layouts_takes_two_builds(tmp_path, monkeypatch):
    builds.use_empty_cache(tmp_path, monkeypatch)
    forms = [np.ascontiguousarray, np.asfortranarray, lambda x: np.repeat(x, 2, axis=1)[:, ::2]]
    with builds.counted_builds() as built:
        compiled = sdfg_backend.compile(columns.program())
        check(compiled, *map(np.asfortranarray, columns.arguments()))
        assert len(built) == 1, "a small call is copied instead"
        for first, second in [*itertools.product(forms, forms)] * 2:
            a, out = columns.arguments(400, 50)
            check(compiled, first(a), second(out))
    assert len(built) == 2


def test_the_number_of_threads_changes_no_bit(compiled):
    openmp = ctypes.CDLL("libgomp.so.1")
    before = openmp.omp_get_max_threads()
    try:
        for threads in (1, 2, 3, 7):
            openmp.omp_set_num_threads(threads)
            check(compiled, *columns.arguments(1001, 37))
            check(compiled, *columns.arguments(2, 3))
            assert openmp.omp_get_max_threads() == threads
    finally:
        openmp.omp_set_num_threads(before)


@pytest.mark.parametrize("workspace", [None, Workspace(np.empty(1 << 23, np.uint8))])
def test_threads_share_one_program(workspace):
    compiled = sdfg_backend.compile(columns.program(), workspace=workspace)

    def work(seed):
        a, out = columns.arguments(2000 + 100 * seed, 30, seed)
        for _ in range(10):
            check(compiled, a, out)
            check(compiled, a, a[:-1])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


def footprint():
    """Resident bytes, and the number of mappings."""
    gc.collect()
    status = Path("/proc/self/status").read_text()
    mappings = Path("/proc/self/maps").read_text().count("\n")
    return np.array([int(re.search(r"VmRSS:\s*(\d+)", status)[1]) << 10, mappings])


def test_calls_leak_nothing(compiled):
    a, out = columns.arguments()
    fields = Field(a), Field(out)
    compiled(*fields)
    before = footprint()
    for _ in range(50_000):
        compiled(*fields)
        compiled(a, out)
    assert all(footprint() - before < [500_000, 10])


def test_programs_that_are_dropped_are_unloaded(compiled):
    program, (a, out) = columns.program(3.0), columns.arguments()
    loaded = sdfg_backend.compile(program)
    library = str(loaded.job.library())
    assert library in Path("/proc/self/maps").read_text()
    del loaded
    before = footprint()
    for _ in range(1000):
        sdfg_backend.compile(program)(a, out)
    assert all(footprint() - before < [2_000_000, 10])
    assert library not in Path("/proc/self/maps").read_text()
    np.testing.assert_array_equal(out, columns.result(a, 3.0))


def test_a_repeated_call_allocates_no_scratch(compiled):
    a, _ = columns.arguments(4000, 50)
    assert compiled.scratch_bytes(a, a[:-1]) > 1_000_000
    compiled(a, a[:-1])
    tracemalloc.start()
    compiled(a, a[:-1])
    compiled(a[:100], a[:99])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20_000


def test_programs_share_a_workspace_of_the_size_that_they_ask_for():
    workspace = Workspace()
    double, triple = (
        sdfg_backend.compile(columns.program(f), workspace=workspace) for f in (2.0, 3.0)
    )
    small, (a, _) = columns.arguments(), columns.arguments(90, 20)
    before = a.copy()
    with workspace.measuring():
        double(a, a[:-1])
        triple(*small)
    size = workspace.needed_bytes
    assert size == double.scratch_bytes(a, a[:-1]) > triple.scratch_bytes(*small)
    workspace.use(np.empty(size - 64, np.uint8))
    with pytest.raises(ArgumentError, match=f"workspace is too small: columns needs {size} bytes"):
        double(a, a[:-1])
    assert (a == before).all() and not small[1].any()
    for margin in (1, 64):
        memory = np.full(size + 128, 0xA5, np.uint8)
        workspace.use(memory[margin : margin + size])
        check(double, a, a[:-1])
        check(triple, *small, 3.0)
        assert (memory != 0xA5).any()
        assert (np.delete(memory, np.s_[margin : margin + size]) == 0xA5).all()


def test_a_workspace_is_writable_bytes_on_the_programs_device():
    memory = np.empty(1 << 16, np.uint8)
    for buffer in (memory[::2], memory.view(float), np.frombuffer(bytes(64), np.uint8)):
        with pytest.raises(ArgumentError, match="writable, contiguous array of bytes"):
            Workspace(buffer)
    with pytest.raises(ArgumentError, match="one device"):
        sdfg_backend.compile(columns.program(), workspace=Workspace(OnGpu(memory)))
    workspace = Workspace()
    sdfg_backend.compile(columns.program(), workspace=workspace)
    with pytest.raises(ArgumentError, match="one device"):
        workspace.use(OnGpu(memory))
