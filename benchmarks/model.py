"""A whole model: ICON4Py's driver on the Jablonowski-Williamson baroclinic wave.

Run as a module, under `mpirun` if you like, this prints its times as one line of JSON.
"""

import dataclasses
import json
import pathlib
import statistics
import tempfile
import time
from importlib.metadata import entry_points
from typing import Any
from unittest import mock

import click
import numpy as np
from grid_generator import generate_grid
from icon4py.model.atmosphere.diffusion.diffusion import DiffusionConfig
from icon4py.model.atmosphere.dycore.solve_nonhydro import NonHydrostaticConfig
from icon4py.model.atmosphere.subgrid_scale_physics.muphys.config import MuphysConfig
from icon4py.model.atmosphere.tracer_advection import tracer_advection as advection
from icon4py.model.common import model_backends, model_options
from icon4py.model.common.config import config_io
from icon4py.model.common.decomposition import definitions as decomposition
from icon4py.model.common.states.tracer_states import TracerConfig
from icon4py.model.driver import driver, driver_utils
from icon4py.model.driver.config import ExperimentConfig

FILE = click.Path(dir_okay=False, path_type=pathlib.Path)


def _experiment(levels: int, steps: int, moist: bool) -> Any:
    wave, midnight = {"config": {"type": "jablonowski_williamson"}}, "2020-01-01T00:00:00"
    text = json.dumps(
        {
            **{name: {} for name in ("geometry", "metrics", "interpolation")},
            **dict.fromkeys(("topography", "initial_condition"), wave),
            "prescribed_tendencies": {"data_path": None},
            "vertical_grid": {
                "num_levels": levels,
                "model_top_height": 35e3,
                "rayleigh_damping_height": 25e3,
            },
            "driver": {
                "experiment_name": "wave",
                "output_path": "output",
                "profiling_options": None,
                "dtime": 300,
                "ndyn_substeps": 5,
                **dict.fromkeys(("start_of_simulation", "start_of_timestepping"), midnight),
                "end_of_simulation": {"type": "numsteps", "value": steps},
            },
        }
    )
    dry = dataclasses.replace(
        config_io.read_yaml_str(text, ExperimentConfig),
        nonhydrostatic=NonHydrostaticConfig(),
        diffusion=DiffusionConfig(),
    )
    if not moist:
        return dry
    return dry.with_overrides(
        driver={"do_prep_adv": True},
        tracer_config=TracerConfig.all(),
        muphys=MuphysConfig(),
        tracer_advection=advection.AdvectionConfig(
            advection.HorizontalAdvectionType.LINEAR_2ND_ORDER,
            advection.HorizontalAdvectionLimiter.POSITIVE_DEFINITE,
            advection.VerticalAdvectionType.PPM_3RD_ORDER,
            advection.VerticalAdvectionLimiter.SEMI_MONOTONIC,
        ),
    )


def _backend(name: str) -> Any:
    if name == "sdfg_factory":
        import sdfg_backend

        chosen = {"backend_factory": sdfg_backend.make_backend, "device": model_backends.CPU}
    elif ours := entry_points(group="gt4py.next.backends", name=name):
        chosen = ours[name].load()
    else:
        chosen = model_backends.BACKENDS[name]
    return model_options.customize_backend(None, chosen)


def _whole(field: Any, parts: Any, process: Any) -> np.ndarray:
    """A field over the whole globe, from the points that each rank owns."""
    if process.is_single_rank():
        return field.asnumpy()
    dim = field.domain.dims[0]
    owned = parts.owner_mask(dim)
    pieces = process.comm.allgather((parts.global_index(dim)[owned], field.asnumpy()[owned]))
    indices, values = map(np.concatenate, zip(*pieces, strict=True))
    return values[np.argsort(indices)]


@click.command(context_settings={"show_default": True})
@click.argument("backend", type=click.Choice(["sdfg_cpu", "sdfg_factory", "dace_cpu", "gtfn_cpu"]))
@click.option("--grid", default="R2B4")
@click.option("--levels", type=click.IntRange(min=10), default=40)
@click.option("--steps", type=click.IntRange(min=2), default=6)
@click.option("--moist", is_flag=True, help="Add tracer advection and the muphys microphysics.")
@click.option("--mpi", is_flag=True, help="Share the grid out. Needs GHEX, mpi4py and pymetis.")
@click.option("--save", type=FILE, help="Write the final state to this .npz file.")
@click.option("--compare", type=FILE, help="Give the differences from a saved state.")
def main(
    backend: Any, grid: str, levels: int, steps: int, moist: bool, mpi: bool, **files: Any
) -> None:
    """Seconds to the end of the first step, and the median of the later steps."""
    backend, config = _backend(backend), _experiment(levels, steps, moist)
    process = decomposition.get_process_properties(decomposition.get_runtype(with_mpi=mpi))
    with tempfile.TemporaryDirectory() as folder:
        generate_grid(grid).to_netcdf(path := pathlib.Path(folder, "grid.nc"))
        allocator = model_backends.get_allocator(backend)
        grids = driver_utils.create_grid_manager(path, config.vertical_grid, allocator, process)
    step, marks = driver.Icon4pyDriver._integrate_one_time_step, [time.perf_counter()]

    def timed(*args: Any, **states: Any) -> None:
        marks.append(time.perf_counter())
        step(*args, **states)
        marks.append(time.perf_counter())

    with mock.patch.object(driver.Icon4pyDriver, "_integrate_one_time_step", timed):
        states, model = driver.run_driver(
            config=config, grid_manager=grids, process_props=process, backend=backend
        )
    fields = vars(states.prognostics.current) | dict(states.tracers.current.active_fields())
    final = {name: _whole(f, model.decomposition_info, process) for name, f in fields.items()}
    if process.rank:
        return
    result = {"start s": marks[2] - marks[0], "step s": statistics.median(np.diff(marks)[3::2])}
    if files["save"]:
        np.savez(files["save"], **final)
    if files["compare"]:
        with np.load(files["compare"]) as other:
            result["differences, as shares of the range"] = {
                name: np.abs(final[name] - values).max() / (np.ptp(values) or 1.0)
                for name, values in other.items()
            }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
