"""A global ICON grid's neighbour tables, generated once and kept in the cache folder."""

import functools
import pathlib
import tempfile
from typing import Any

import gt4py.next as gtx
import numpy as np

from benchmarks.settings import KEPT

LOCATIONS = {"C": "Cell", "E": "Edge", "V": "Vertex"}


def _generate(grid: str, path: pathlib.Path) -> None:
    # Imported here because they take seconds, which a run with a kept grid need not pay.
    from grid_generator import generate_grid
    from icon4py.model.common.decomposition.definitions import SingleNodeProcessProperties
    from icon4py.model.common.grid.vertical import VerticalGridConfig
    from icon4py.model.driver.driver_utils import create_grid_manager

    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        netcdf, draft = pathlib.Path(folder, "grid.nc"), pathlib.Path(folder, path.name)
        generate_grid(grid).to_netcdf(netcdf)
        manager = create_grid_manager(
            netcdf, VerticalGridConfig(num_levels=1), None, SingleNodeProcessProperties()
        )
        np.savez(draft, **{k: v.asnumpy() for k, v in manager.grid.connectivities.items()})
        draft.replace(path)


@functools.cache
def tables(grid: str) -> dict[str, np.ndarray]:
    path = KEPT / "grids" / f"{grid}.npz"
    if not path.exists():
        _generate(grid, path)
    return dict(np.load(path))


def sizes(grid: str) -> dict[str, int]:
    """The length of each horizontal and each local dimension, by name."""
    counts = {LOCATIONS[name[0]]: len(table) for name, table in tables(grid).items()}
    return counts | {name: table.shape[1] for name, table in tables(grid).items()}


def offset_provider(grid: str, allocator: Any) -> dict[str, Any]:
    """As ICON4Py's driver builds it: the tables around vertices keep their skip value."""
    return {
        name: gtx.as_connectivity(
            [gtx.Dimension(LOCATIONS[name[0]]), gtx.Dimension(name, gtx.DimensionKind.LOCAL)],
            gtx.Dimension(LOCATIONS[name.removesuffix("O")[-1]]),
            table,
            skip_value=-1 if table.min() < 0 else None,
            allocator=allocator,
        )
        for name, table in tables(grid).items()
    }
