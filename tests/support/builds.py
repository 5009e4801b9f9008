"""Watching builds: an empty cache, a count of the compiler's runs, and fresh interpreters."""

import logging
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from logging.handlers import BufferingHandler

from sdfg_backend.runtime import cache, stages
from sdfg_backend.runtime.options import Options
from sdfg_backend.runtime.toolchain import CpuToolchain
from tests.support.manual import ROOT


def use_empty_cache(folder, monkeypatch):
    """Switch to a cache without programs. It is given the shared header, which is slow to build."""
    support = CpuToolchain(Options())._support()
    place = support.relative_to(cache.root())
    monkeypatch.setenv(cache.DIR_VARIABLE, str(folder))
    cache.log_path("0")  # creates the cache's folders
    shutil.copytree(support, folder / place)


@contextmanager
def counted_builds():
    """A list that gains an item for each program that this process compiles."""
    handler, level = BufferingHandler(1000), stages.LOGGER.level
    handler.addFilter(lambda record: record.args[0] == "compiler")
    stages.LOGGER.addHandler(handler)
    stages.LOGGER.setLevel(logging.DEBUG)
    try:
        yield handler.buffer
    finally:
        stages.LOGGER.removeHandler(handler)
        stages.LOGGER.setLevel(level)


def python(*args, cwd=None, **variables):
    """What a fresh interpreter prints."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
    command = [sys.executable, *map(str, args)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
