"""The benchmark's programs by name: `load("horizontal_diffusion")` gives a `Case`."""

import pkgutil
from typing import Any

from benchmarks import generated, icon, mesh
from benchmarks.inputs import Case, Recipe, uniform
from benchmarks.settings import Settings

#: The halo that each of our own programs reads.
HALOS = {
    "horizontal_diffusion": 2,
    "tridiagonal_solve": 0,
    "heat_3d": 1,
    "smoothing_chain": 4,
    "shallow_water_2d": 2,
    "vertical_advection": 0,
    "pressure_gradient": 1,
    "advection_float32": 2,
    "mesh_biharmonic": 0,
    "mesh_vector_laplacian": 0,
}
FILLS = {
    "diagonal": uniform(3.0, 4.0),
    "^(depth|density)$": uniform(0.8, 1.2),
    "coefficient": uniform(0.01, 0.03),
    "": uniform(-1.0, 1.0),
}


def suites() -> dict[str, list[str]]:
    return {
        "icon": [*icon.TUNED, "graupel_run"],
        "stencils": list(HALOS),
        "sweep": [name for name in icon.catalogue() if name not in icon.TUNED],
        "out_of_place": ["graupel_out_of_place"],
        "chains": ["chain_10", "chain_100", "chain_1000"],
        "tiny": ["arguments_6", "arguments_48"],
    }


def _cartesian(program: Any, size: int, levels: int, halo: int) -> Recipe:
    extent = (-halo, size + halo)
    scalars = {"^n[ij]$": size, "nk": levels, "dt": 0.01}
    return Recipe(program, scalars, FILLS, {"": (0, levels)}, {"I": extent, "J": extent})


def recipe(name: str, settings: Settings) -> Recipe:
    kind, _, count = name.rpartition("_")
    if kind == "chain":
        return _cartesian(generated.chain(int(count)), 16, 8, halo=int(count) // 10 + 1)
    if kind == "arguments":
        return _cartesian(generated.addition(int(count)), 2, 2, halo=0)
    if name in ("graupel_run", "graupel_out_of_place"):
        return icon.graupel(settings, in_place=name == "graupel_run")
    if name not in HALOS:
        return icon.dynamics(name, settings)
    program = pkgutil.resolve_name(f"benchmarks.programs:{name}")  # parsing them takes a second
    if name.startswith("mesh_"):
        sizes = mesh.sizes(settings.grid)
        scalars = {"cells": sizes["Cell"], "edges": sizes["Edge"], "nk": settings.levels}
        return Recipe(program, scalars, FILLS, {"": (0, settings.levels)}, sizes)
    # A plane is made wider, so that it does not fit in the caches either.
    size = settings.size * (6 if name.endswith("_2d") else 1)
    return _cartesian(program, size, settings.levels, HALOS[name])


def allocate(inputs: Recipe, allocator: Any, settings: Settings) -> Case:
    tables = mesh.offset_provider(settings.grid, allocator) if "C2E" in inputs.horizontal else {}
    return inputs.build(allocator, tables, settings.runtime_bounds)


def load(name: str, allocator: Any = None, **options: Any) -> Case:
    """Seeded inputs from `allocator` (a backend will do); `options` are those of `Settings`."""
    settings = Settings(**options)
    return allocate(recipe(name, settings), allocator, settings)
