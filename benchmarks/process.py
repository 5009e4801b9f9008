"""Starts a worker in its backend's environment, and makes requests of it."""

import contextlib
import dataclasses
import json
import os
import pathlib
import select
import signal
import subprocess
import sys
from typing import Any

from benchmarks.settings import KEPT, Settings

ROOT = pathlib.Path(__file__).parent.parent


class Failure(Exception):
    """A backend crashed, raised or ran out of time."""


def thread_variables(threads: int, pinned: bool) -> dict[str, str]:
    pinning = {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores"} if pinned else {}
    return {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1", **pinning}


class Process(contextlib.AbstractContextManager):
    """Builds go to the kept caches, or to `cache`. A worker's compilers inherit its pinning."""

    def __init__(
        self,
        backend: str,
        name: str,
        settings: Settings,
        *,
        pinned: bool,
        cache: pathlib.Path | None = None,
    ) -> None:
        if backend == "dace" and name.startswith("graupel"):
            raise Failure("not tried, as it does not compile this program within 700 s")
        self.job = backend, name, dataclasses.asdict(settings)
        self.limit: float = settings.compile_limit
        python = sys.executable
        if backend != "ours":
            python = os.path.abspath(os.environ.get("BENCHMARK_PEER_PYTHON", python))
        variables = thread_variables(settings.threads, pinned) | {
            # GT4Py and DaCe look for their environment's cmake and ninja on the path.
            "PATH": f"{os.path.dirname(python)}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "PYTHONHASHSEED": "0",
            "GT4PY_BUILD_JOBS_MODE": "serial",
            "GT4PY_BUILD_CACHE_LIFETIME": "persistent",
            "GT4PY_BUILD_CACHE_DIR": str(cache or KEPT),
        }
        if cache:
            variables["SDFG_BACKEND_CACHE_DIR"] = str(cache / "ours")
        self.log = KEPT / "logs" / f"{name}.{backend}.log"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("w") as log:
            self.child = subprocess.Popen(
                [python, "-O", "-m", "benchmarks.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.log.parent,  # where DaCe drops the graphs that it rejects
                env=os.environ | variables,
                text=True,
                process_group=0,
            )

    def __exit__(self, *_: object) -> None:
        with self.child, contextlib.suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)  # the group holds its compilers too

    def ask(self, *request: Any, limit: float | None = None) -> Any:
        assert self.child.stdin and self.child.stdout
        print(json.dumps(request), file=self.child.stdin, flush=True)
        if not select.select([self.child.stdout], [], [], limit)[0]:
            raise Failure(f"not compiled after {limit:.0f} s")
        if reply := self.child.stdout.readline():
            return json.loads(reply)
        status = self.child.wait()
        lines = self.log.read_text(errors="replace").strip().splitlines()
        cause = lines[-1][:160] if status > 0 and lines else f"exit status {status}"
        raise Failure(f"{cause} (see {self.log})")

    def compile(self) -> dict[str, float]:
        self.ask("prepare", *self.job)
        return self.ask("compile", limit=self.limit)
