"""CUDA code gives the evaluator's results bit for bit, on the stand-in and on any GPU at hand.

RANDOM_PROGRAMS_COUNT and RANDOM_PROGRAMS_SEED choose a longer or another run.
"""

import os
from functools import partial

import pytest

from sdfg_backend.runtime import gpu
from tests.support import column_programs, emulation, golden, real_device
from tests.support.oracle import assert_matches_evaluator
from tests.support.random_arguments import check
from tests.support.random_programs import generate

FIRST = int(os.environ.get("RANDOM_PROGRAMS_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("RANDOM_PROGRAMS_COUNT", 6)))


@pytest.fixture(params=["emulated", "device"])
def compile(request):
    if request.param == "device":
        if not gpu.architecture():
            pytest.skip("no GPU")
        # With CuPy's pool, compute-sanitizer would not see where an array ends.
        gpu.import_cupy().cuda.set_allocator(None)
        yield real_device.compile
    else:
        with emulation.emulated() as device:
            yield device.compile


def test_copies_for_a_device_keep_views_and_aliases():
    program = column_programs.program(1)
    with emulation.emulated():
        builds = {"copied": real_device.compile(program)}
        assert_matches_evaluator(program, builds, partial(column_programs.arguments, 1))


@pytest.mark.parametrize("name", golden.NAMES)
def test_golden_program_matches_the_evaluator(compile, name):
    program = golden.load(name)
    builds = {name: compile(program)}
    # Fields in the other orders are too small for another build, so a kernel copies them.
    for seed, order in enumerate(["fortran", "padded", "c", "strided"]):
        assert_matches_evaluator(program, builds, partial(golden.arguments, program, seed, order))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program_matches_the_evaluator(compile, seed):
    check(generate(seed), compile)


@pytest.mark.parametrize("seed", SEEDS)
def test_chain_along_the_column_matches_the_evaluator(compile, seed):
    program = column_programs.program(seed)
    builds = {"chain": compile(program, layout="c" if seed % 5 == 4 else "gt4py")}
    for call in range(6):
        assert_matches_evaluator(program, builds, partial(column_programs.arguments, call))
