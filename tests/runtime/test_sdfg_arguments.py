"""A saved SDFG compiles and runs with DaCe alone."""

import os
import subprocess
import sys

import dace
import numpy as np
import pytest
from dace.codegen.compiler import load_precompiled_sdfg

import sdfg_backend
from sdfg_backend import ArgumentError, Field, sdfg_arguments
from tests.support import golden, golden_sdfgs
from tests.support import gtir as g
from tests.support.evaluator import evaluate

# Another process, so that none of our hooks in DaCe's code generator take part.
COMPILE = """
import dace
sdfg = dace.SDFG.from_file("program.sdfg")
sdfg.build_folder = "build"
sdfg.compile()
"""
CASES = [("cell_smoothing", "lowered"), ("tridiagonal_solve", "cpu"), ("vorticity", "cpu")]


@pytest.mark.parametrize(("name", "stage"), CASES)
def test_dace_compiles_a_saved_sdfg_to_the_evaluators_results(name, stage, tmp_path):
    program, sdfg = golden.load(name), golden_sdfgs.fresh(name, stage)
    sdfg.save(str(tmp_path / "program.sdfg"))
    environment = os.environ | {"DACE_BUILD_CACHE_DIR": str(tmp_path.parent / "dace")}
    subprocess.run([sys.executable, "-c", COMPILE], cwd=tmp_path, env=environment, check=True)
    compiled = load_precompiled_sdfg(tmp_path / "build")
    order = "c" if stage == "cpu" else "strided"
    for seed in (0, 1):
        actual, expected = (golden.arguments(program, seed, order) for _ in range(2))
        evaluate(program, **expected.values, offset_provider=expected.tables)
        args = actual.values.values()
        keywords = sdfg_arguments(program, *args, offset_provider=actual.tables, sdfg=sdfg)
        with dace.config.set_temporary("compiler", "allow_view_arguments", value=True):
            compiled(**keywords)
        for label, memory in actual.memory.items():
            # DaCe's flags let the compiler fuse products and use reciprocals.
            tolerance = 1e-4 if memory.dtype == np.float32 else 1e-9
            np.testing.assert_allclose(memory, expected.memory[label], tolerance, tolerance)


@pytest.mark.parametrize("name", golden.NAMES)
def test_one_set_of_arguments_serves_every_schedule(name):
    program = golden.load(name)
    call = golden.arguments(program)
    keywords = sdfg_arguments(program, *call.values.values(), offset_provider=call.tables)
    for stage in golden_sdfgs.STAGES:
        assert golden_sdfgs.saved(name, stage).arglist().keys() <= keywords.keys()


TABLES = g.table("C2E", g.Cell, g.Edge, 2, skip_value=-1) | g.table("E2V", g.Edge, g.Vertex, 1)
TWO_HOPS = g.program(
    g.assign(
        "out",
        g.neighbor_sum(g.gather("C2E", g.shifted(g.fop.neg("a"), "E2V", 0))),
        {g.Cell: (g.get(g.op.get_domain_range("out", g.Cell), 0), g.op.divides("n", 2))},
    ),
    tables=TABLES,
    a=g.field(g.Vertex),
    out=g.field(g.Cell),
    n=g.INT32,
)
PROVIDER = {
    "C2E": np.int32([[0, 5], [3, -1], [-1, 2], [5, 5]]),
    "E2V": Field(np.int32([[9], [8], [6], [4], [7], [0], [1]]), start=(-1, 0)),
}


@pytest.mark.parametrize(("n", "starts", "stops"), [(7, {2, 4}, {4, 8}), (4, {3, 7}, {4, 8})])
def test_table_ranges_cover_only_the_rows_that_are_reached(n, starts, stops):
    out = Field(np.zeros(3), start=(1,))
    keywords = sdfg_arguments(TWO_HOPS, np.zeros(10), out, n, offset_provider=PROVIDER)
    assert {v for key, v in keywords.items() if key.startswith("table_start")} == starts
    assert {v for key, v in keywords.items() if key.startswith("table_stop")} == stops


@pytest.mark.parametrize(
    ("args", "tables", "message"),
    [
        ((np.zeros(3), 1), PROVIDER, "no value for 'n'"),
        ((np.zeros(3, "f4"), np.zeros(3), 1), PROVIDER, "'a': expected field.*got .* float32"),
        ((np.zeros(3), np.zeros(3), 2**31), PROVIDER, "'n': expected a scalar that fits int32"),
        ((np.zeros(3), np.zeros(3), 1), {}, "lacks the table 'C2E'"),
        ((np.zeros(3), np.zeros(3), 1), PROVIDER | {"C2E": np.int32([[0]])}, "'C2E': expected"),
    ],
)
def test_arguments_of_the_wrong_type_are_refused(args, tables, message):
    with pytest.raises(ArgumentError, match=message):
        sdfg_arguments(TWO_HOPS, *args, offset_provider=tables)


def test_an_array_in_another_layout_than_the_schedules_is_refused():
    program = golden.load("laplacian")
    args = golden.arguments(program, order="fortran").values.values()
    sdfg_arguments(program, *args, sdfg=sdfg_backend.lower(program, "cpu", layout="gt4py"))
    with pytest.raises(ArgumentError, match=r"'phi': .* contiguous along K"):
        sdfg_arguments(program, *args, sdfg=sdfg_backend.lower(program, "cpu"))
