"""Random programs give the evaluator's results bit for bit, optimised or not.

RANDOM_PROGRAMS_COUNT and RANDOM_PROGRAMS_SEED choose a longer or another run, and
RANDOM_PROGRAMS_ONLY repeats the one program that a failure names.
"""

import os

from hypothesis import HealthCheck, Phase, given, seed, settings

import sdfg_backend
from tests.support.random_arguments import check
from tests.support.random_programs import cases, generate

COUNT = int(os.environ.get("RANDOM_PROGRAMS_COUNT", 40))
SEED = int(os.environ.get("RANDOM_PROGRAMS_SEED", 0))
ONLY = os.environ.get("RANDOM_PROGRAMS_ONLY")


def test_random_programs_match_the_evaluator():
    @seed(SEED)
    @settings(
        max_examples=COUNT,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # a smaller seed is no simpler program
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(cases())
    def check_many(case):
        check(case, sdfg_backend.compile)

    if ONLY:
        check(generate(int(ONLY)), sdfg_backend.compile)
    else:
        check_many()
