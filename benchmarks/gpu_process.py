"""Runs one of the GPU tools' workers to its end, in its backend's environment."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from benchmarks.process import ROOT, Failure


def run(backend: str, words: list[str], folder: Path, limit: float, **variables: str) -> None:
    """`python -m` with these words. Its builds go to `folder`, in which it also runs."""
    python = sys.executable
    if backend != "ours":
        python = os.path.abspath(os.environ.get("BENCHMARK_PEER_PYTHON", python))
    variables |= {
        "PATH": f"{os.path.dirname(python)}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "PYTHONHASHSEED": "0",
        # Installers compile no bytecode for -O.
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(ROOT / ".envs" / ".bytecode"),
        "GT4PY_BUILD_JOBS_MODE": "serial",
        "GT4PY_BUILD_CACHE_LIFETIME": "persistent",
        "GT4PY_BUILD_CACHE_DIR": str(folder),
        "SDFG_BACKEND_CACHE_DIR": str(folder),
    }
    with subprocess.Popen(
        [python, "-O", "-m", *words],
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as child:
        try:
            log = child.communicate(timeout=limit)[0]
        except subprocess.TimeoutExpired:
            raise Failure(f"not finished within {max(0, limit):.0f} s") from None
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)  # the group holds its compilers too
    if child.returncode:
        raise Failure((log.strip() or f"exit status {child.returncode}").splitlines()[-1][:200])
