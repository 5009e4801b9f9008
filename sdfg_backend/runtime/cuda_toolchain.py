"""nvcc: how it is found, and which GPUs it builds for."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from sdfg_backend.runtime import cache as build_cache
from sdfg_backend.runtime import gpu
from sdfg_backend.runtime.options import Options
from sdfg_backend.runtime.toolchain import (
    INCLUDE,
    BuildError,
    digest,
    run_compiler,
    version_of,
    words_in,
)
from sdfg_backend.targets.machine import Machine

_ADVICE = "install the CUDA toolkit and put nvcc on the PATH, or name it in CUDACXX"
_READ_BY_NVCC = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")
_HOST_FLAGS = "-fPIC,-fvisibility=hidden,-ffp-contract=off,-ffunction-sections"


def architectures(options: Options) -> list[str]:
    """As CMake writes them: "90" is machine code and PTX, "90-real" and "90-virtual" are one."""
    named = options.arch or os.environ.get("CUDAARCHS") or "native"
    if named == "native":
        named = gpu.architecture() or Machine.gpu_arch
    names = [name.removeprefix("sm_") for name in re.split("[;, ]+", named.strip(";, "))]
    if not all(re.fullmatch(r"[0-9]{2,3}[a-z]?(-real|-virtual)?", name) for name in names):
        raise BuildError(f"CUDAARCHS is written like '90' or '80;90-real', got {named!r}")
    return names


def _code_flag(architecture: str) -> str:
    number, _, kind = architecture.partition("-")
    codes = {"real": "sm_{0}", "virtual": "compute_{0}", "": "[sm_{0},compute_{0}]"}
    return f"-gencode=arch=compute_{number},code={codes[kind].format(number)}"


class CudaToolchain:
    def __init__(self, options: Options) -> None:
        self.command = words_in("CUDACXX") or ("nvcc",)
        self._version = version_of(self.command, _ADVICE)
        names = architectures(options)
        self.machine = Machine(gpu_arch=f"sm_{names[0].partition('-')[0]}")
        self.flags = [
            *("-std=c++17", "-O2", "-DSB_CUDA", f"-Xcompiler={_HOST_FLAGS}"),
            *map(_code_flag, names),
            *(() if options.fma else ("--fmad=false",)),
        ]
        environment = [os.environ.get(name, "") for name in _READ_BY_NVCC]
        self.identity = (self._version, self.command, self.flags, environment)

    def support(self) -> Path:
        """The object file that all programs share."""

        def build(folder: Path) -> None:
            self._run(folder, "-c", INCLUDE / "cuda.cu", "-o", "support.o")

        sources = [path.read_text() for path in sorted(INCLUDE.rglob("*.*"))]
        return build_cache.obtain(digest("support", self.identity, sources), build) / "support.o"

    def _run(self, folder: Path, *words: str | Path) -> str:
        return run_compiler([*self.command, *self.flags, f"-I{INCLUDE}", *words], folder)

    def _runtime_flags(self, folder: Path) -> list[str]:
        """Link the shared runtime. A process may load hundreds of programs, which then share it.

        It goes by its full name, because the toolkit's wheels lack the link `libcudart.so`.
        """
        if not (release := re.search(r"release (\d+)", self._version)):
            raise BuildError(f"'{shlex.join(self.command)}' is not nvcc: {_ADVICE}")
        plan = self._run(folder, "--dryrun", "-c", "entry.cpp")
        words = shlex.split(plan.partition("LIBRARIES=")[2].partition("\n")[0])
        folders = [Path(word[2:]).resolve() for word in words if word.startswith("-L")]
        return [
            "-cudart=none",
            f"-l:libcudart.so.{release[1]}",
            *(f"-Xlinker=-rpath={folder}" for folder in folders if folder.name != "stubs"),
        ]

    def build(self, sources: Path, library: Path, *extra_flags: str) -> str:
        """Compile `entry.cpp` and the kernels in `sources`. Gives the compiler's output."""
        kernels = [path.name for path in sources.glob("*.cu")]
        # Dropping unused sections drops DaCe's set-up code, which would select device 0.
        link = ["-shared", "-Xlinker=--gc-sections", *self._runtime_flags(sources)]
        inputs = ["entry.cpp", *kernels, str(self.support())]
        return self._run(sources, *extra_flags, *inputs, *link, "-o", library)
