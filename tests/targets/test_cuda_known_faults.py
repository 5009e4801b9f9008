"""The GT4Py programs for known kinds of fault, again with the GPU backend on the stand-in."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("topic", ["arithmetic", "domains", "memory", "neighbours"])
def test_known_faults_pass_in_emulation(topic):
    pytest.importorskip("gt4py")
    # GT4Py's own allocator, which the GPU backend uses, cannot make this test's empty field.
    chosen = [f"tests/frontend/test_{topic}.py", "-k", "not table_without_any_neighbour"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", *chosen],
        cwd=ROOT,
        env=os.environ | {"BACKEND": "tests.support.emulated_backend:run_gpu"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
