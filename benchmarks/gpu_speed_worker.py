"""Builds or times one program with one GPU backend, for `gpu_speed`."""

import dataclasses
import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import gt4py.next as gtx
import numpy as np

from benchmarks import cases, mesh
from benchmarks.inputs import Recipe
from benchmarks.settings import Settings
from benchmarks.worker import Worker

PERIOD = 1009  # values repeat along the mesh, as drawing gigabytes of them would take minutes
CALLS = 10


def make_backend(name: str, program: Any) -> Any:
    if name == "ours":
        import sdfg_backend

        return sdfg_backend.run_gpu
    if name == "gtfn":
        from gt4py.next.program_processors.runners.gtfn import GTFNBackendFactory

        return GTFNBackendFactory(
            gpu=True, otf_workflow__unstructured_horizontal_has_unit_stride=True
        )
    from icon4py.model.common import model_backends, model_options

    return model_options.customize_backend(program, model_backends.BACKENDS["dace_gpu"])


@dataclasses.dataclass
class _Repeating(Recipe):
    """Draws a short field on the host and repeats it on the device, or leaves it short."""

    sizes: Any = None
    backend: Any = None

    def _argument(self, name: str, type_: Any, allocator: Any) -> Any:
        short = super()._argument(name, type_, None)
        if not self.backend or not isinstance(short, gtx.Field):
            return short
        ranges = dict(zip(short.domain.dims, short.domain.ranges, strict=True))
        ranges |= {dim: self.sizes[dim.value] for dim in ranges if dim.value in self.sizes}
        field = gtx.empty(gtx.domain(ranges), dtype=short.dtype, allocator=self.backend)
        xp = field.array_ns
        rows = xp.arange(field.shape[0]) % short.shape[0]
        field.ndarray[...] = xp.asarray(short.ndarray)[rows]
        return field


class DeviceWorker(Worker):
    def __init__(self, backend: Any, recipe: Recipe, settings: Settings, allocate: bool) -> None:
        short = {dim: min(size, PERIOD) for dim, size in mesh.sizes(settings.grid).items()}
        fields = vars(recipe) | {"horizontal": short}
        repeating = _Repeating(**fields, sizes=recipe.horizontal, backend=allocate and backend)
        self.case = repeating.build(None, mesh.offset_provider(settings.grid, backend), False)
        self.program = recipe.program.with_backend(backend)
        self.program = self.program.with_compilation_options(enable_jit=False)
        variant = {name: [value] for name, value in self.case.static.items()}
        self.program.compile(offset_provider=self.case.offset_provider, **variant)
        gtx.wait_for_compilation()
        self.arguments, self.arrays = tuple(self.case.kwargs.values()), self.case.arrays()
        self.in_place = bool(recipe.aliases)

    def sample(self, path: Path) -> None:
        """Call once, and keep some rows of the fields that changed for the comparison."""
        before = {label: array.copy("K") for label, array in self.arrays.items()}
        self._call()
        self.initial = {k: v for k, v in before.items() if not (v == self.arrays[k]).all()}
        rows = {label: self.arrays[label][::97] for label in self.initial}
        np.savez(path, **{k: np.array(v.tolist(), v.dtype) for k, v in rows.items()})

    def seconds(self, wait: Any) -> float:
        # A program that overwrites its input would rain its clouds out in a row of calls.
        calls = 1 if self.in_place else CALLS
        return median_seconds(self._call, wait, calls, self._restore)


def median_seconds(call: Any, wait: Any, calls: int, setup: Any = lambda: None) -> float:
    samples = []
    for _ in range(7):
        setup()
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        samples.append((time.perf_counter() - start) / calls)
    return statistics.median(samples)


def copy_bandwidth(xp: Any, wait: Any, size: int) -> float:
    """Bytes read and written in a second."""
    source, target = xp.ones(size // 8), xp.ones(size // 8)
    return 2 * source.nbytes / median_seconds(lambda: xp.copyto(target, source), wait, CALLS)


def main(action: str, backend_name: str, name: str, grid: str, place: str) -> None:
    settings = Settings(grid=grid)
    recipe = cases.recipe(name, settings)
    if place == "emulated":
        from tests.support.emulated_backend import run_gpu_once as backend

        xp, wait, copied = np, lambda: None, 2**24
    else:
        import cupy as xp  # type: ignore[no-redef]

        backend = make_backend(backend_name, recipe.program)
        wait, copied = xp.cuda.runtime.deviceSynchronize, 2**31
    worker = DeviceWorker(backend, recipe, settings, allocate=action == "time")
    if action == "time":
        worker.sample(Path(f"{name}.{backend_name}.npz"))
        figures = {"seconds": worker.seconds(wait)}
        if backend_name == "ours":
            figures |= {"bytes": worker.traffic(), "bandwidth": copy_bandwidth(xp, wait, copied)}
        Path(f"{name}.{backend_name}.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    sys.setrecursionlimit(100_000)  # GT4Py recurses as deep as a program is long
    main(*sys.argv[1:])
