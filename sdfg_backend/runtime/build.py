"""Find a program's library in the cache, or build it. Finding it imports no DaCe."""

from __future__ import annotations

import hashlib
import importlib.util
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import sdfg_backend
from sdfg_backend.ir.atomic import write_files
from sdfg_backend.ir.flat import FlatProgram
from sdfg_backend.ir.program import Program
from sdfg_backend.ir.signature import mangle
from sdfg_backend.runtime import cache as build_cache
from sdfg_backend.runtime.cuda_toolchain import CudaToolchain
from sdfg_backend.runtime.options import Options
from sdfg_backend.runtime.stages import stage
from sdfg_backend.runtime.toolchain import INCLUDE, CpuToolchain, digest

LIBRARY = "program.so"
_COMPILER = ("ir", "passes", "lowering", "targets", "runtime")


def toolchain(options: Options) -> Any:
    return (CudaToolchain if options.target == "cuda" else CpuToolchain)(options)


@cache
def _compiler_version() -> str:
    """Our own sources and DaCe's version, so that no edit to either finds an old library."""
    package, hashed = Path(sdfg_backend.__file__).parent, hashlib.sha256()
    dace = importlib.util.find_spec("dace")
    assert dace and dace.origin
    files = [os.path.join(os.path.dirname(dace.origin), "version.py")]
    for name in _COMPILER:
        for folder, subfolders, names in os.walk(package / name):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
            files += [os.path.join(folder, name) for name in sorted(names)]
    for path in files:
        with open(path, "rb", buffering=0) as file:
            hashed.update(file.read())
    return sdfg_backend.__version__ + hashed.hexdigest()


def source_files(program: Program, options: Options) -> dict[str, str]:
    with stage("importing DaCe"):
        from sdfg_backend.runtime import pipeline
    scheduled = pipeline.schedule(program, options, toolchain(options).machine)
    return pipeline.sources(program, options, scheduled)


def write_sources(files: Mapping[str, str], folder: Path) -> Path:
    """Lay the files out as DaCe's code expects, and give the folder that they are in."""
    sources = folder / "src" / "code"
    sources.mkdir(parents=True)
    (folder / "include").mkdir()
    (folder / "include" / "hash.h").touch()
    for name, text in files.items():
        (sources / name).write_text(text)
    return sources


class Job:
    """One program to build with one set of options. It can be sent to another process."""

    def __init__(self, program: FlatProgram, options: Options) -> None:
        self.flat, self.options, self.toolchain = program, options, toolchain(options)
        self.key = digest(_compiler_version(), self.toolchain.identity, options, program.structure)

    def is_built(self) -> bool:
        return build_cache.find(self.key) is not None

    def library(self) -> Path:
        def build(folder: Path) -> None:
            sources = write_sources(source_files(self.flat.program(), self.options), folder)
            with stage("compiler"):
                self.toolchain.build(sources, folder / LIBRARY)

        return build_cache.obtain(self.key, build) / LIBRARY


def products(flat: FlatProgram, options: Options) -> dict[str, bytes]:
    """A program's library and its C headers, by file name."""
    from sdfg_backend.runtime.entry import header

    name = mangle("", flat.frame.name)[1:] or "program"
    name += "_program" if name == "sdfg_backend" else ""  # the shared header has that name
    return {
        f"lib{name}.so": Job(flat, options).library().read_bytes(),
        f"{name}.h": header(flat.frame).encode(),
        "sdfg_backend.h": (INCLUDE / "sdfg_backend.h").read_bytes(),
    }


def install(program: Program, options: Options, folder: Path) -> list[Path]:
    """Leave a program's `products` in `folder`."""
    return write_files(products(FlatProgram(program), options), folder)
