"""The shape of the CUDA schedule, and what nvcc makes of it."""

import re
import shutil
import subprocess

import dace
import numpy as np
import pytest

import sdfg_backend
from sdfg_backend.runtime import build
from sdfg_backend.runtime.options import Options
from tests.support import golden
from tests.support import gtir as g

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")
COLUMN = g.field(g.Cell, g.K)


def kernels(sdfg):
    """The sizes of each kernel's grid and of its blocks."""
    maps = [n.map for n, _ in sdfg.all_nodes_recursive() if isinstance(n, dace.nodes.MapEntry)]
    schedules = dace.ScheduleType.GPU_Device, dace.ScheduleType.GPU_ThreadBlock
    grids, blocks = ([m for m in maps if m.schedule == schedule] for schedule in schedules)
    return [
        (grid.range.size(), dict(zip(block.params, block.range.size(), strict=True)))
        for grid, block in zip(grids, blocks, strict=True)
    ]


def global_temporaries(sdfg):
    arrays = (array for _, _, array in sdfg.arrays_recursive())
    return sum(a.transient and a.storage == dace.StorageType.GPU_Global for a in arrays)


@pytest.mark.parametrize(
    "name, temporaries",
    [
        ("half_levels", 0),
        ("horizontal_diffusion", 0),
        ("vorticity", 0),
        ("tridiagonal_solve", 2),
    ],
)
def test_regions_stencils_and_both_sweeps_of_a_solver_are_one_kernel(name, temporaries):
    sdfg = sdfg_backend.lower(golden.load(name), "cuda")
    sdfg.validate()
    assert (len(kernels(sdfg)), global_temporaries(sdfg)) == (1, temporaries)


def test_a_scan_hands_its_result_to_a_shifted_reader_in_registers():
    total = g.scan(lambda total, a: g.op.plus(total, g.deref(a)), 0.0, "a")
    body = g.let(g.fop.minus(g.shifted("t", g.K, 1), g.shifted("t", g.K, -1)), t=total)
    statement = g.assign("out", body, {g.Cell: (0, 1000), g.K: (1, 9)})
    sdfg = sdfg_backend.lower(g.program(statement, column=g.K, a=COLUMN, out=COLUMN), "cuda")
    assert (kernels(sdfg), global_temporaries(sdfg)) == ([([4], {"i0_Cell_thread": 256})], 0)


@pytest.mark.parametrize(
    "layout, expected",
    [
        ("gt4py", ([16 * 5], {"i1_K_thread": 4, "i0_Cell_thread": 64})),
        ("c", ([500], {"i0_Cell_thread": 2, "i1_K_thread": 96})),
    ],
)
def test_warps_lie_along_the_contiguous_dimension(layout, expected):
    statement = g.assign("out", g.fop.multiplies("a", "w"), {g.Cell: (0, 1000), g.K: (0, 80)})
    program = g.program(statement, a=COLUMN, w=g.field(g.Cell), out=COLUMN)
    ((grid, block),) = kernels(sdfg_backend.lower(program, "cuda", layout=layout))
    assert (grid, list(block.items())) == (expected[0], list(expected[1].items()))


def test_only_inputs_that_may_be_an_outputs_buffer_can_alias():
    sdfg = sdfg_backend.lower(golden.load("tridiagonal_solve"), "cuda")
    assert all(array.may_alias for array in sdfg.arrays.values() if not array.transient)
    sdfg = sdfg_backend.lower(golden.load("edge_gradient"), "cuda")
    assert not any(array.may_alias for array in sdfg.arrays.values())


@needs_nvcc
@pytest.mark.parametrize("name", golden.NAMES)
def test_nvcc_builds_a_golden_program_that_neither_spills_nor_allocates(name, tmp_path):
    options, library = Options("cuda", arch="sm_90"), tmp_path / "program.so"
    sources = build.write_sources(build.source_files(golden.load(name), options), tmp_path)
    log = build.toolchain(options).build(sources, library, "-Xptxas=-v")
    assert "for 'sm_90'" in log and "warning" not in log
    assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", log)) == {"0"}
    needed = subprocess.check_output(["nm", "-D", "--undefined-only", library], text=True)
    assert "cudaLaunchKernel" in needed
    assert not re.search(r"cuda(Malloc|Free|SetDevice|\w*Synchronize|StreamCreate)", needed)


@needs_nvcc
def test_installed_library_says_that_there_is_no_gpu(tmp_path):
    program = golden.load("laplacian")
    library, header, _ = build.install(program, Options("cuda", arch="sm_90"), tmp_path)
    (tmp_path / "main.c").write_text(
        f'#include <stdio.h>\n#include "{header.name}"\n'
        "int main() {\n  sdfg_field field = {0};\n  sdfg_context context = {0};\n"
        "  int status = sdfg_run_laplacian(&field, &field, &context);\n"
        "  puts(context.message);\n  return status != SDFG_DEVICE_ERROR;\n}\n"
    )
    subprocess.run(["gcc", "main.c", library, "-o", "main"], cwd=tmp_path, check=True)
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    message = subprocess.check_output([tmp_path / "main"], env=hidden, text=True)
    assert message.startswith("laplacian: no usable NVIDIA GPU was found (cudaError")


@needs_nvcc
def test_a_host_array_is_refused():
    compiled = sdfg_backend.compile(golden.load("laplacian"), "cuda", arch="sm_90")
    with pytest.raises(
        sdfg_backend.ArgumentError, match=r"'phi': .* GPU memory, got .* host memory"
    ):
        compiled(np.zeros((4, 4, 4)), np.zeros((4, 4, 4)))
