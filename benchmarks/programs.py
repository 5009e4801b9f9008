"""Stencils of the kinds that ICON lacks. Each writes `[0, ni) x [0, nj) x [0, nk)` or a mesh."""

import gt4py.next as gtx
from gt4py.next import float32, float64, int32, neighbor_sum, where
from gt4py.next.experimental import concat_where

X = gtx.Dimension("I")
Y = gtx.Dimension("J")
K = gtx.Dimension("K", gtx.DimensionKind.VERTICAL)
Cell = gtx.Dimension("Cell")
Edge = gtx.Dimension("Edge")
Vertex = gtx.Dimension("Vertex")
C2EDim = gtx.Dimension("C2E", gtx.DimensionKind.LOCAL)
E2CDim = gtx.Dimension("E2C", gtx.DimensionKind.LOCAL)
E2VDim = gtx.Dimension("E2V", gtx.DimensionKind.LOCAL)
V2EDim = gtx.Dimension("V2E", gtx.DimensionKind.LOCAL)
C2E = gtx.FieldOffset("C2E", source=Edge, target=(Cell, C2EDim))
E2C = gtx.FieldOffset("E2C", source=Cell, target=(Edge, E2CDim))
E2V = gtx.FieldOffset("E2V", source=Vertex, target=(Edge, E2VDim))
V2E = gtx.FieldOffset("V2E", source=Edge, target=(Vertex, V2EDim))

Plane = gtx.Field[gtx.Dims[X, Y], float64]
Box = gtx.Field[gtx.Dims[X, Y, K], float64]
Box32 = gtx.Field[gtx.Dims[X, Y, K], float32]
Cells = gtx.Field[gtx.Dims[Cell, K], float64]
Edges = gtx.Field[gtx.Dims[Edge, K], float64]
EdgeWeights = gtx.Field[gtx.Dims[Edge], float64]
C2EWeights = gtx.Field[gtx.Dims[Cell, C2EDim], float64]
V2EWeights = gtx.Field[gtx.Dims[Vertex, V2EDim], float64]


@gtx.field_operator
def _laplacian(f: Box) -> Box:
    return f(X - 1) + f(X + 1) + f(Y - 1) + f(Y + 1) - 4.0 * f


@gtx.field_operator
def _limited(flux: Box, slope: Box) -> Box:
    return where(flux * slope < 0.0, 0.0, flux)


@gtx.field_operator
def _horizontal_diffusion(f: Box, coefficient: Box) -> Box:
    lap = _laplacian(f)
    east = _limited(lap - lap(X + 1), f(X + 1) - f)
    north = _limited(lap - lap(Y + 1), f(Y + 1) - f)
    return f + coefficient * (east - east(X - 1) + north - north(Y - 1))


@gtx.program
def horizontal_diffusion(
    f: Box, coefficient: Box, out: Box, ni: int32, nj: int32, nk: int32
) -> None:
    """Fourth-order diffusion whose up-gradient fluxes are cut off."""
    _horizontal_diffusion(f, coefficient, out=out, domain={X: (0, ni), Y: (0, nj), K: (0, nk)})


@gtx.scan_operator(axis=K, forward=True, init=(0.0, 0.0))
def _eliminate(
    above: tuple[float, float], lower: float, diagonal: float, upper: float, rhs: float
) -> tuple[float, float]:
    scale = 1.0 / (diagonal - lower * above[0])
    return upper * scale, (rhs - lower * above[1]) * scale


@gtx.scan_operator(axis=K, forward=False, init=0.0)
def _substitute(below: float, upper: float, rhs: float) -> float:
    return rhs - upper * below


@gtx.field_operator
def _tridiagonal_solve(lower: Box, diagonal: Box, upper: Box, rhs: Box) -> Box:
    reduced_upper, reduced_rhs = _eliminate(lower, diagonal, upper, rhs)
    return _substitute(reduced_upper, reduced_rhs)


@gtx.program
def tridiagonal_solve(
    lower: Box, diagonal: Box, upper: Box, rhs: Box, out: Box, ni: int32, nj: int32, nk: int32
) -> None:
    """The Thomas algorithm in every column."""
    _tridiagonal_solve(
        lower, diagonal, upper, rhs, out=out, domain={X: (0, ni), Y: (0, nj), K: (0, nk)}
    )


@gtx.field_operator
def _heat_3d(f: Box) -> Box:
    return f + 0.1 * (_laplacian(f) + f(K - 1) + f(K + 1) - 2.0 * f)


@gtx.program
def heat_3d(f: Box, out: Box, ni: int32, nj: int32, nk: int32) -> None:
    """One seven-point step on the inner levels."""
    _heat_3d(f, out=out, domain={X: (0, ni), Y: (0, nj), K: (1, nk - 1)})


@gtx.field_operator
def _smooth(f: Box) -> Box:
    return f + 0.125 * _laplacian(f)


@gtx.field_operator
def _smoothing_chain(f: Box) -> Box:
    return _smooth(_smooth(_smooth(_smooth(f))))


@gtx.program
def smoothing_chain(f: Box, out: Box, ni: int32, nj: int32, nk: int32) -> None:
    """Four five-point sweeps, where inlining everything would read 625 values a point."""
    _smoothing_chain(f, out=out, domain={X: (0, ni), Y: (0, nj), K: (0, nk)})


@gtx.field_operator
def _shallow_water(depth: Plane, u: Plane, v: Plane, dt: float) -> tuple[Plane, Plane, Plane]:
    flux_x = 0.5 * (depth + depth(X - 1)) * u
    flux_y = 0.5 * (depth + depth(Y - 1)) * v
    corner_depth = 0.25 * (depth + depth(X - 1) + depth(Y - 1) + depth(X - 1)(Y - 1))
    vorticity = (v - v(X - 1) - u + u(Y - 1)) / corner_depth
    head = 9.81 * depth + 0.25 * (u * u + u(X + 1) * u(X + 1) + v * v + v(Y + 1) * v(Y + 1))
    turn_u = vorticity * 0.25 * (flux_y + flux_y(X - 1))
    turn_v = vorticity * 0.25 * (flux_x + flux_x(Y - 1))
    return (
        depth - dt * (flux_x(X + 1) - flux_x + flux_y(Y + 1) - flux_y),
        u + dt * (turn_u + turn_u(Y + 1) - head + head(X - 1)),
        v - dt * (turn_v + turn_v(X + 1) + head - head(Y - 1)),
    )


@gtx.program
def shallow_water_2d(
    depth: Plane,
    u: Plane,
    v: Plane,
    new_depth: Plane,
    new_u: Plane,
    new_v: Plane,
    dt: float,
    ni: int32,
    nj: int32,
) -> None:
    """One step in vector-invariant form on a C grid."""
    _shallow_water(depth, u, v, dt, out=(new_depth, new_u, new_v), domain={X: (0, ni), Y: (0, nj)})


@gtx.field_operator
def _vertical_advection(f: Box, w: Box, dt: float, nk: int32) -> Box:
    flux = w * where(w > 0.0, f(K - 1), f)
    inner = concat_where(K < nk - 1, flux(K + 1) - flux, -flux)  # noqa: SIM300
    return f - dt * concat_where(K < 1, flux(K + 1), inner)


@gtx.program
def vertical_advection(
    f: Box, w: Box, out: Box, dt: float, ni: int32, nj: int32, nk: int32
) -> None:
    """Upwind transport in columns that are closed at the top and the bottom."""
    _vertical_advection(f, w, dt, nk, out=out, domain={X: (0, ni), Y: (0, nj), K: (0, nk)})


@gtx.scan_operator(axis=K, forward=True, init=0.0)
def _running_sum(total: float, term: float) -> float:
    return total + term


@gtx.field_operator
def _pressure_gradient(density: Box, depth: Box) -> tuple[Box, Box]:
    pressure = _running_sum(9.81 * density * depth)
    return (pressure - pressure(X + 1)) / density, (pressure - pressure(Y + 1)) / density


@gtx.program
def pressure_gradient(
    density: Box, depth: Box, du: Box, dv: Box, ni: int32, nj: int32, nk: int32
) -> None:
    """A hydrostatic column integral that neighbouring columns read."""
    _pressure_gradient(density, depth, out=(du, dv), domain={X: (0, ni), Y: (0, nj), K: (0, nk)})


@gtx.field_operator
def _third_order_flux(
    speed: Box32, far_left: Box32, left: Box32, right: Box32, far_right: Box32
) -> Box32:
    from_left = float32(5.0) * left + float32(2.0) * right - far_left
    from_right = float32(5.0) * right + float32(2.0) * left - far_right
    return speed * where(speed > float32(0.0), from_left, from_right)


@gtx.field_operator
def _advection(f: Box32, u: Box32, v: Box32, dt: float32) -> Box32:
    west = _third_order_flux(u, f(X - 2), f(X - 1), f, f(X + 1))
    south = _third_order_flux(v, f(Y - 2), f(Y - 1), f, f(Y + 1))
    return f - dt / float32(6.0) * (west(X + 1) - west + south(Y + 1) - south)


@gtx.program
def advection_float32(
    f: Box32, u: Box32, v: Box32, out: Box32, dt: float32, ni: int32, nj: int32, nk: int32
) -> None:
    """Third-order upwind transport in single precision."""
    _advection(f, u, v, dt, out=out, domain={X: (0, ni), Y: (0, nj), K: (0, nk)})


@gtx.field_operator
def _cell_laplacian(f: Cells, grad: EdgeWeights, div: C2EWeights) -> Cells:
    slope = grad * (f(E2C[1]) - f(E2C[0]))
    return neighbor_sum(div * slope(C2E), axis=C2EDim)


@gtx.field_operator
def _biharmonic(f: Cells, grad: EdgeWeights, div: C2EWeights) -> Cells:
    return _cell_laplacian(_cell_laplacian(f, grad, div), grad, div)


@gtx.program
def mesh_biharmonic(
    f: Cells, grad: EdgeWeights, div: C2EWeights, out: Cells, cells: int32, nk: int32
) -> None:
    """The cell Laplacian twice: four neighbour operators deep."""
    _biharmonic(f, grad, div, out=out, domain={Cell: (0, cells), K: (0, nk)})


@gtx.field_operator
def _vector_laplacian(
    vn: Edges, grad: EdgeWeights, along: EdgeWeights, div: C2EWeights, rot: V2EWeights
) -> Edges:
    divergence = neighbor_sum(div * vn(C2E), axis=C2EDim)
    curl = neighbor_sum(rot * vn(V2E), axis=V2EDim)
    return grad * (divergence(E2C[1]) - divergence(E2C[0])) - along * (curl(E2V[1]) - curl(E2V[0]))


@gtx.program
def mesh_vector_laplacian(
    vn: Edges,
    grad: EdgeWeights,
    along: EdgeWeights,
    div: C2EWeights,
    rot: V2EWeights,
    out: Edges,
    edges: int32,
    nk: int32,
) -> None:
    """Gradient of the divergence less curl of the curl; the pentagons skip a neighbour."""
    _vector_laplacian(vn, grad, along, div, rot, out=out, domain={Edge: (0, edges), K: (0, nk)})


# GT4Py checks these types itself.
# mypy: ignore-errors
