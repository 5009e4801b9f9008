"""The time that each stage of a build takes, logged for whoever turns the logger on."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

LOGGER = logging.getLogger("sdfg_backend.stages")


@contextmanager
def stage(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    LOGGER.debug("%s: %.3f s", name, time.perf_counter() - start)
