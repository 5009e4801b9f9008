"""What a run is asked to measure, shared by the driver and its workers."""

import dataclasses
import pathlib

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
