"""The golden programs give the evaluator's results, and the evaluator gives NumPy's."""

from functools import partial

import numpy as np
import pytest

import sdfg_backend
from tests.support import golden
from tests.support.evaluator import evaluate
from tests.support.oracle import assert_matches_evaluator


@pytest.mark.parametrize("optimize", [True, False], ids=["optimised", "unoptimised"])
@pytest.mark.parametrize("name", golden.NAMES)
def test_golden_program_matches_the_evaluator(name, optimize):
    program = golden.load(name)
    builds = {name: sdfg_backend.compile(program, optimize=optimize, layout="c")}
    for seed in (0, 1):
        assert_matches_evaluator(program, builds, partial(golden.arguments, program, seed))


def evaluated(name):
    program = golden.load(name)
    call = golden.arguments(program)
    evaluate(program, **call.values, offset_provider=call.tables)
    return call.memory


def test_evaluator_shifts_from_the_origin():
    memory = evaluated("laplacian")
    phi = memory["phi"][1:-1, 1:-1]
    around = (phi[:-2, 1:-1] + phi[2:, 1:-1]) + (phi[1:-1, :-2] + phi[1:-1, 2:])
    np.testing.assert_array_equal(memory["out"], around - 4 * phi[1:-1, 1:-1])


def test_evaluator_leaves_out_skipped_neighbours():
    memory = evaluated("vorticity")
    terms = memory["vn"][memory["V2E"]] * memory["weights"][..., None]
    np.testing.assert_allclose(memory["out"], terms.sum(1, where=memory["V2E"][..., None] >= 0))


def test_evaluator_scans_solve_a_tridiagonal_system():
    memory = evaluated("tridiagonal_solve")
    x = np.pad(memory["x"], [(0, 0), (1, 1)])
    left = (
        memory["lower"] * x[:, :-2] + memory["diagonal"] * x[:, 1:-1] + memory["upper"] * x[:, 2:]
    )
    np.testing.assert_allclose(left, memory["rhs"], atol=1e-9)
