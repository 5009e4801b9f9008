"""The C++ compiler: how it is found, what it is told, and what is said when it fails."""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from sdfg_backend.runtime import cache as build_cache
from sdfg_backend.runtime.options import Options
from sdfg_backend.targets import machine

INCLUDE = Path(__file__).with_name("include")

# These come after the user's flags, because results depend on them.
_EXACT = (
    "-fno-fast-math",
    "-fno-unsafe-math-optimizations",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
)
# GCC would turn selects into branches before it vectorises, and then give up on the loop.
_GCC_ONLY = (
    "-fno-tree-sink",
    "-fno-tree-pre",
    "-fno-thread-jumps",
    "-fno-code-hoisting",
    "-fno-gcse",
    "-fno-schedule-insns2",
    "--param=vect-epilogues-nomask=0",
)


class BuildError(RuntimeError):
    """A compiler is missing or has failed."""


def digest(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=20).hexdigest()


def words_in(variable: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(os.environ.get(variable, "")))
    except ValueError as error:
        raise BuildError(f"cannot split {variable} into words: {error}") from None


@cache
def version_of(command: tuple[str, ...], advice: str) -> str:
    try:
        done = subprocess.run([*command, "--version"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise BuildError(f"cannot run the compiler '{shlex.join(command)}': {advice}") from None
    return done.stdout


def run_compiler(command: Sequence[str | Path], folder: Path) -> str:
    """Run a compiler in `folder`, and give what it printed."""
    words = list(map(str, command))
    done = subprocess.run(
        words,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env={**os.environ, "TMPDIR": str(folder), "LC_ALL": "C"},
    )
    if done.returncode:
        lines = done.stdout.strip().splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if "error" in line or "No space" in line), lines[-1])
        log = build_cache.log_path(digest(words, done.stdout))
        log.write_text(f"{shlex.join(words)}\n{done.stdout}")
        raise BuildError(f"{words[0]} failed: {cause[-200:]}\nThe full log is in {log}")
    return done.stdout


class CpuToolchain:
    """The host's compiler, as `CXX` and `CXXFLAGS` set it up."""

    def __init__(self, options: Options) -> None:
        self.command = words_in("CXX") or ("g++",)
        version = version_of(self.command, "install g++, or name a C++17 compiler in CXX")
        # No later flag keeps -Ofast from linking in code that flushes the process's subnormals.
        user = ["-O3" if flag == "-Ofast" else flag for flag in words_in("CXXFLAGS")]
        # Whoever names a processor builds for another machine, so nothing of this one may count.
        named = [flag for flag in user if flag.startswith(("-march=", "-mcpu="))]
        is_native = not named or named[-1].endswith("=native")
        # Virtual machines report older cores than they have, and that tuning halves the vectors.
        x86 = ["-march=native", "-mtune=generic", "-mprefer-vector-width=256"]
        native = x86 if platform.machine() == "x86_64" else ["-mcpu=native"]
        self.machine = machine.detect() if is_native else machine.Machine()
        self.flags = [
            *(("-O2", "-ftree-vectorize") if options.optimize else ("-O0",)),
            *("-std=c++17", "-fopenmp", "-fPIC", "-fno-exceptions"),
            "-fvisibility=hidden",
            *([] if named else native),
            *(() if "clang" in version else _GCC_ONLY),
            *user,
            *_EXACT,
        ]
        self.vector_remarks = "-Rpass=loop-vectorize" if "clang" in version else "-fopt-info-vec"
        features = machine.cpu_features() if is_native else ""
        self.identity = (version, self.command, self.flags, features, self.machine)

    def _support(self) -> Path:
        """A folder with what all programs share: an object file and a precompiled header."""

        def build(folder: Path) -> None:
            compiler = [*self.command, *self.flags, f"-I{INCLUDE}"]
            run_compiler([*compiler, "-O2", "-c", INCLUDE / "cpu.cpp", "-o", "support.o"], folder)
            (folder / "first.h").write_text("#include <dace/dace.h>\n")
            run_compiler([*compiler, "-x", "c++-header", "first.h", "-o", "first.h.gch"], folder)

        sources = [path.read_text() for path in sorted(INCLUDE.rglob("*.*"))]
        return build_cache.obtain(digest("support", self.identity, sources), build)

    def build(self, sources: Path, library: Path, *extra_flags: str) -> str:
        """Compile `entry.cpp` in `sources`, which includes the rest. Gives what was printed."""
        support = self._support()
        command = [*self.command, *self.flags, *extra_flags, f"-I{INCLUDE}", "-pipe", "-shared"]
        command.append("-Wl,--wrap=GOMP_parallel")
        inputs: list[str | Path] = [
            "-include",
            support / "first.h",
            "entry.cpp",
            support / "support.o",
        ]
        return run_compiler([*command, *inputs, "-o", library], sources)
