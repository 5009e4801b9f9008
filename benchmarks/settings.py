"""What a run is asked to measure, shared by the driver and its workers."""

import dataclasses
import pathlib
from typing import Any

import platformdirs

KEPT = pathlib.Path(platformdirs.user_cache_dir("sdfg_backend_benchmarks"))


@dataclasses.dataclass(frozen=True)
class Settings:
    grid: str = "R2B4"
    size: int = 384
    levels: int = 80
    layout: str = "c"
    runtime_bounds: bool = False
    threads: int = 1
    rounds: int = 5
    compile_limit: int = 900
    variants: bool = False


#: Other ways to run sdfg_backend, which `variants` times beside the three backends.
VARIANTS: dict[str, dict[str, Any]] = {
    "GT4Py's layout": {"layout": "gt4py"},
    "run-time bounds": {"runtime_bounds": True},
    "one thread": {"threads": 1},
}
