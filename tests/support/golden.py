"""The golden programs, and seeded arguments for each."""

from pathlib import Path

import numpy as np

import sdfg_backend
from sdfg_backend.ir.types import FieldType, TupleType
from tests.support.oracle import Arguments, located

FOLDER = Path(__file__).parents[2] / "golden"
NAMES = sorted(path.parent.name for path in FOLDER.glob("*/program.json"))

SIZES = {"I": 19, "J": 11, "K": 7, "Cell": 37, "Edge": 53, "Vertex": 21}
SCALARS = {
    **{"ni": SIZES["I"], "nj": SIZES["J"], "nk": SIZES["K"], "levels": SIZES["K"]},
    **{"cells": SIZES["Cell"], "edges": SIZES["Edge"], "vertices": SIZES["Vertex"]},
    **{"dt": 0.3, "sponge_levels": 3},
}
SWITCHES = {"rate": (0.7, 0.0), "staggered": (True, False)}  # for even and for odd seeds
HALOS = {"phi": {"I": 2, "J": 2}, "wind": {"I": 1, "J": 1}, "half": {"K": 1}}


def load(name):
    return sdfg_backend.load(FOLDER / name / "program.json")


def arguments(program, seed=0, order="c"):
    """Seeds 0 and 1 between them take both sides of every branch."""
    rng, result = np.random.default_rng(seed), Arguments()
    sizes = SIZES | {table.local.name: table.width for table in program.tables.values()}

    def argument(label, type, halo):
        if isinstance(type, TupleType):
            return tuple(argument(f"{label}[{n}]", t, halo) for n, t in enumerate(type.members))
        if not isinstance(type, FieldType):
            return SWITCHES[label][seed % 2] if label in SWITCHES else SCALARS[label]
        starts = [-halo.get(dim.name, 0) for dim in type.dims]
        shape = [sizes[dim.name] - 2 * at for dim, at in zip(type.dims, starts, strict=True)]
        data = rng.uniform(-2, 2, shape).astype(type.dtype.name)
        return located(result.place(label, data, order, rng), starts)

    for param in program.params:
        result.values[param.name] = argument(param.name, param.type, HALOS.get(param.name, {}))
    for name, table in program.tables.items():
        entries = rng.integers(
            sizes[table.target.name], size=(sizes[table.source.name], table.width)
        )
        if table.skip_value is not None:
            entries[::4, -1] = table.skip_value
        result.tables[name] = result.place(name, entries.astype(table.dtype.name), order, rng)
    return result
