"""One cold CUDA build for `gpu_figures`. It writes figures.json."""

import dataclasses
import json
import os
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import gt4py.next as gtx

from benchmarks import cases
from benchmarks.inputs import Case
from benchmarks.settings import Settings


def _case(name: str) -> Case:
    """The fields are in GT4Py's layout, and zero, as no kernel runs."""
    recipe = dataclasses.replace(cases.recipe(name, Settings()), fills={"": lambda rng, shape: 0})
    return cases.allocate(recipe, None, Settings())


def _build(case: Case, backend: Any) -> tuple[Any, float]:
    """GT4Py's artifact, and the processor seconds that it took, compilers included."""
    program = case.program.with_backend(backend)
    variant = {name: [value] for name, value in case.static.items()}
    with mock.patch.object(type(backend), "load_artifact") as load:
        before = sum(os.times()[:4])
        program.compile(offset_provider=case.offset_provider, **variant)
        gtx.wait_for_compilation()
        return load.call_args.args[-1], sum(os.times()[:4]) - before


def ours(name: str) -> dict[str, float]:
    """Launches and bytes are those of a real call, made on the stand-in for the CUDA runtime."""
    import sdfg_backend
    from sdfg_backend.runtime.cuda_toolchain import CudaToolchain
    from sdfg_backend.runtime.options import Options
    from tests.support import emulation

    CudaToolchain(Options("cuda")).support()  # built once for all programs
    case = _case(name)
    seconds = _build(case, sdfg_backend.run_gpu)[1]
    with emulation.emulated() as device:
        device.state.only_counts = True
        compiled = _build(case, device.gt4py_backend())[0].load()
        arguments = case.kwargs.values()
        size = compiled.scratch_bytes(*arguments, offset_provider=case.offset_provider)
        compiled(*arguments, offset_provider=case.offset_provider)
        return {"launches": device.state.launches, "temporary MB": size / 1e6, "build s": seconds}


def peer(name: str) -> dict[str, float]:
    """Each kernel counts as one launch. Its copies and fills by the CUDA runtime do not count."""
    import dace
    from icon4py.model.common import model_backends, model_options

    case = _case(name)
    model_backends.GPU = gtx.DeviceType.CUDA  # which it finds out only from CuPy
    backend = model_options.customize_backend(case.program, {"device": model_backends.GPU})
    artifact, seconds = _build(case, backend)
    sdfg = dace.SDFG.from_json(json.loads(artifact.sdfg_json))
    maps = [node for node, _ in sdfg.all_nodes_recursive() if isinstance(node, dace.nodes.MapEntry)]
    size = sum(
        int(array.total_size) * array.dtype.bytes
        for _, _, array in sdfg.arrays_recursive()
        if array.transient and array.storage == dace.StorageType.GPU_Global
        if not isinstance(array, dace.data.View)
    )
    launches = sum(node.schedule == dace.ScheduleType.GPU_Device for node in maps)
    return {"launches": launches, "temporary MB": size / 1e6, "build s": seconds}


if __name__ == "__main__":
    sys.setrecursionlimit(100_000)  # GT4Py recurses as deep as a program is long
    figures = (ours if sys.argv[1] == "ours" else peer)(sys.argv[2])
    Path("figures.json").write_text(json.dumps(figures))
