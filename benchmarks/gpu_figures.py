"""What can be learnt of the CUDA code without a GPU: `python -m benchmarks.gpu_figures --help`."""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import click

from benchmarks import cases, gpu_process
from benchmarks.process import Failure

COLUMNS = ("launches", "temporary MB", "registers", "spilled B", "stack B", "build s")


def _ptxas_figures(folder: Path, arch: str) -> dict[str, int]:
    (kernels,) = folder.glob("*_cuda.ptx")
    command = ["nvcc", "-cubin", f"-arch={arch}", "-Xptxas=-v", kernels.name]
    log = subprocess.check_output(command, cwd=folder, stderr=subprocess.STDOUT, text=True)

    def numbers(pattern: str) -> list[int]:
        return [int(text) for text in re.findall(pattern, log)]

    return {
        "registers": max(numbers(r"Used (\d+) registers")),
        "spilled B": sum(numbers(r"(\d+) bytes spill stores")),
        "stack B": max(numbers(r"(\d+) bytes stack frame")),
    }


def measure(backend: str, name: str, arch: str, limit: int) -> dict[str, float]:
    """The figures of a cold build in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        gpu_process.run(
            backend,
            ["benchmarks.gpu_figures_worker", backend, name],
            Path(folder),
            limit,
            CUDAARCHS=arch.removeprefix("sm_"),
            NVCC_APPEND_FLAGS=f"--keep --keep-dir={folder}",
        )
        figures = json.loads(Path(folder, "figures.json").read_text())
        return figures | _ptxas_figures(Path(folder), arch)


@click.command(context_settings={"show_default": True})
@click.argument("names", nargs=-1, metavar="[PROGRAM]...")
@click.option(
    "--backend", "backends", type=click.Choice(["ours", "dace"]), multiple=True, default=["ours"]
)
@click.option("--arch", default="sm_90")
@click.option("--limit", default=900, help="Seconds for each build.")
def main(names: tuple[str, ...], backends: Any, arch: str, limit: int) -> None:
    """Build ICON4Py's programs for a GPU, on the R2B4 grid with 80 levels, and describe the code.

    Registers and stack are those of the largest kernel. Build times are processor seconds.
    BENCHMARK_PEER_PYTHON names the interpreter for GT4Py's DaCe runner.
    """
    print(f"{'program':52}{'backend':8}" + "".join(f"{column:>14}" for column in COLUMNS))
    for name in names or cases.suites()["icon"]:
        for backend in backends:
            try:
                figures = measure(backend, name, arch, limit)
                text = "".join(f"{round(figures[column], 1):14}" for column in COLUMNS)
            except Failure as failure:
                text = str(failure)
            print(f"{name:52}{backend:8}{text}", flush=True)


if __name__ == "__main__":
    main()
