"""ICON4Py's programs, with the arguments that its components pass on a global grid.

Scalars, flags and bounds are the defaults of the dycore, the diffusion and muphys. Field values are
random within plausible ranges, but do not form a balanced state.
"""

import ast
import functools
import importlib
import importlib.util
import pathlib
import sys
from typing import Any

import numpy as np
from gt4py.next.ffront import program_ast

from benchmarks import mesh
from benchmarks.inputs import Fill, Recipe, uniform
from benchmarks.settings import Settings

ATMOSPHERE = "icon4py.model.atmosphere"
TUNED = (
    "apply_diffusion_to_vn",
    "calculate_nabla2_and_smag_coefficients_for_vn",
    "compute_horizontal_velocity_quantities_and_fluxes",
    "apply_divergence_damping_and_update_vn",
    "compute_advection_in_horizontal_momentum",
    "compute_perturbed_quantities_and_interpolation",
    "compute_rho_theta_pgrad_and_update_vn",
    "vertically_implicit_solver_at_predictor_step",
)
DTIME = 60.0
#: What the components bind when they compile, apart from bounds.
CONSTANTS = {
    "divdamp_order": 24,
    "divdamp_type": 3,
    "igradp_method": 3,
    "rayleigh_type": 2,
    "type_shear": 2,
    "advection_explicit_weight_parameter": 0.25,
    "advection_implicit_weight_parameter": 0.75,
    "max_nudging_coefficient": 0.1,
    "dbl_eps": sys.float_info.epsilon,
    "nudgezone_diff": 0.4,
    "fac_bdydiff_v": 0.011,
}
HALF_LEVELS = (
    "half_levels|^(next|current)_w$|^wgtfac_|ddqz_z_half|vertical_wind_advective_tendency"
    "|rayleigh_damping_factor|^temporal_extrapolation"
)


def _vertical_offsets(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Mostly the same level, sometimes the next; never near the ends of the column."""
    offsets = rng.choice([-1, 0, 1], shape, p=[0.1, 0.8, 0.1])
    offsets[..., :4] = offsets[..., -5:] = 0
    return offsets


FILLS: dict[str, Fill] = {
    "ikoffset|vertoffset": _vertical_offsets,
    "^k$": lambda rng, shape: np.arange(shape[0]),
    "_idx|_blk|famask|l_limit|refin_ctrl": lambda rng, shape: rng.integers(0, 2, shape),
    "orientation": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
    "pg_exdist|zd_diffcoef": lambda rng, shape: rng.random(shape) * (rng.random(shape) < 0.02),
    "smag_limit": uniform(10.0, 60.0),
    "inv_ddqz": uniform(1 / 330, 1 / 270),
    "ddqz": uniform(270.0, 330.0),
    "perturbed|tendency|increment|^d2?d|geofac|rbf_vec": uniform(-0.1, 0.1),
    "weight_parameter|wgtfac": uniform(0.3, 0.7),
    "flux|^(u|v)_vert|(^|_)vn($|_)|tangential_wind": uniform(-10.0, 10.0),
    "contravariant|(^|_)w$": uniform(-3.0, 3.0),
    "theta": uniform(280.0, 320.0),
    "rho|exner": uniform(0.8, 1.2),
    "": uniform(0.1, 1.0),
}


@functools.cache
def catalogue() -> dict[str, str]:
    """The module of each dycore, diffusion and advection program, found without importing it."""
    modules = {}
    for component in ("dycore", "diffusion", "tracer_advection"):
        package = f"{ATMOSPHERE}.{component}"
        root = pathlib.Path(importlib.util.find_spec(package).origin).parent  # type: ignore[arg-type, union-attr]
        for path in sorted(root.rglob("*.py")):
            for node in ast.parse(path.read_text()).body:
                if isinstance(node, ast.FunctionDef) and any(
                    ast.unparse(d).startswith("gtx.program") for d in node.decorator_list
                ):
                    parts = path.relative_to(root).with_suffix("").parts
                    modules[node.name] = ".".join([package, *parts])
    return modules


def _horizontal_size(program: Any, sizes: dict[str, int]) -> int | None:
    """The length of the mesh dimension in the program's first explicit domain."""
    domains = program.past_stage.past_node.pre_walk_values().if_isinstance(program_ast.Dict)
    names = (key.type.dim.value for domain in domains for key in domain.keys_)
    return next((sizes[name] for name in names if name in sizes), None)


def dynamics(name: str, settings: Settings) -> Recipe:
    program = getattr(importlib.import_module(catalogue()[name]), name)
    sizes, nk = mesh.sizes(settings.grid), settings.levels
    to_surface = name == "compute_horizontal_velocity_quantities_and_fluxes"
    scalars = CONSTANTS | {
        "limited_area|is_iau_active|^skip_|at_(first|last)_substep": False,
        "^apply_|prepare_advection|lprep_adv|even_timestep|lcounterclock": True,
        # A global grid on one rank has empty boundary, nudging and halo zones.
        "start_|_start|model_top|end_edge_nudging|interior_idx|nshift|slev$|slev_|lo_bound": 0,
        "end_cell|cells_end|halo_idx": sizes["Cell"],
        "end_edge|edges_end": sizes["Edge"],
        "horizontal_end": _horizontal_size(program, sizes),
        "surface": nk + 1,
        "vertical_end": nk + 1 if to_surface else nk,
        "^nlev|elevp1": nk,
        "elev": nk - 1,
        "nflatlev": nk // 5,
        "flat_level_index_plus1": nk // 5 + 1,
        "nflat_gradp": nk // 2,
        "damping_layer|nrdmax": nk // 8,
        "slevp1|nsub$|ivadv_tracer|hi_bound": 1,
        "^dtime": DTIME,
        "cfl_w_limit": 0.65 / DTIME,
        "scalfac_exdiff": 0.25 / DTIME,
        "mean_cell_area": 5.1e14 / sizes["Cell"],
        "second_order_divdamp_factor": 0.004,
        "second_order_divdamp_scaling_coeff": 0.004 * 5.1e14 / sizes["Cell"],
        "smag_offset": 0.004,
        "iau_wgt_dyn": 0.0,
        "hdiff_smag_z$": 0.2,
        "hdiff_smag_z2": 0.4,
        "hdiff_smag_z3": 0.6,
        "hdiff_smag_z4|heights_1": 1.5,
        "": 0.5,
    }
    if name in TUNED:
        levels = {"wgtfacq": (nk - 3, nk), HALF_LEVELS: (0, nk + 1), "": (0, nk)}
    else:
        # Spare levels let every program run on the whole column, whichever way it shifts.
        levels = {"vect_a|physical_heights": (-3, nk + 4), "": (-3, nk + 3)}
    return Recipe(program, {"kstart_moist": 2} | scalars, FILLS, levels, sizes, CONSTANTS)


def graupel(settings: Settings, in_place: bool) -> Recipe:
    """A standard atmosphere up to 20 km, with a cloud in three columns of ten."""
    module = f"{ATMOSPHERE}.subgrid_scale_physics.muphys.implementations.graupel"
    cells, nk = mesh.sizes(settings.grid)["Cell"], settings.levels
    rng = np.random.default_rng(0)
    interfaces = 20e3 * np.linspace(1.0, 0.0, nk + 1) ** 1.5
    height = (interfaces[:-1] + interfaces[1:]) / 2
    kelvin = np.maximum(rng.uniform(270.0, 303.0, (cells, 1)) - 0.0065 * height, 210.0)
    pressure = 101325.0 * np.exp(-height / 7600.0)
    saturated = 380.0 * np.exp(17.27 * (kelvin - 273.15) / (kelvin - 35.86)) / pressure
    top = rng.uniform(3e3, 11e3, (cells, 1)) * (rng.random((cells, 1)) < 0.3)
    wet = height < top
    cloud = wet & (height > 1e3)

    def water(most: float, present: np.ndarray) -> Fill:
        return lambda rng, shape: rng.uniform(0.0, most, shape) * present

    fills = {
        "^dz$": lambda rng, shape: -np.diff(interfaces),
        "^te$": lambda rng, shape: kelvin,
        "^p$": lambda rng, shape: pressure,
        "^rho$": lambda rng, shape: pressure / (287.04 * kelvin),
        "q_in.v": lambda rng, shape: saturated * np.where(cloud, 1.0, 0.4),
        "q_in.c": water(1e-3, cloud & (kelvin > 245.0)),
        "q_in.r": water(5e-4, wet & (kelvin > 270.0)),
        "q_in.i": water(1e-4, cloud & (kelvin < 260.0)),
        "q_in.[sg]": water(3e-4, wet & (kelvin < 275.0)),
        "": uniform(0.0, 1e-6),
    }
    constants = {"dt": 30.0, "qnc": 50e6, "enable_masking": True, "use_aes_graupel": True}
    return Recipe(
        importlib.import_module(module).graupel_run,
        constants | {"_start": 0, "horizontal_end": cells, "vertical_end": nk},
        fills,
        {"^(p[rsig]|pre)$": (nk - 1, nk), "": (0, nk)},
        {"Cell": cells},
        constants,
        {"t_out": "te", "q_out": "q_in"} if in_place else {},
    )
