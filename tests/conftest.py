"""Keeps a run of the tests out of the user's cache, and off most of their cores."""

import os
import tempfile

from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable",
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_configure(config):
    # The workers of xdist start later, and so inherit both variables.
    if os.environ.get("OMP_NUM_THREADS") != "1":
        os.environ["OMP_NUM_THREADS"] = "2"
    if not os.environ.get("SDFG_BACKEND_CACHE_DIR"):
        folder = tempfile.TemporaryDirectory(prefix="sdfg-backend-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["SDFG_BACKEND_CACHE_DIR"] = folder.name
